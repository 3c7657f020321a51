"""64-bit hashes of cells and rows, which are equal for equal values in any process."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._base.arrays import Array, rows_within, slices
from .cells import plain
from .tables import Table

_ODD = np.uint64(0x9E3779B97F4A7C15)


def scrambled(bits: Array, salt: Any = _ODD) -> Array:
    """Mix these unsigned integers in place. ``salt`` must be odd."""
    bits ^= bits >> np.uint64(32)
    bits *= salt
    bits ^= bits >> np.uint64(29)
    return bits


def _salts(columns: Any) -> Array:
    return scrambled(scrambled(np.asarray(columns, np.uint64) + _ODD)) | np.uint64(1)


def _number_bits(values: Array) -> Array:
    numbers: Array = np.add(values, 0.0, dtype=np.float64)  # -0.0 becomes 0.0
    np.putmask(numbers, numbers != numbers, np.nan)
    return numbers.view(np.uint64)


def value_bits(values: Sequence[Any]) -> Array:
    """Return a hash of each cell. A number has the same one in any type."""

    def digest(cell: Any) -> bytes:
        if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) > 2**53):
            text = str(cell).encode(errors="surrogatepass")
            return hashlib.blake2s(text, digest_size=8).digest()
        return np.float64(np.nan if cell is None else cell).tobytes()

    return np.frombuffer(b"".join(digest(plain(value)) for value in values), np.uint64)


def cell_hashes(table: Table) -> Array:
    """Return a hash of each cell of a dense table. A column's zeros hash to zero."""
    salts = _salts(np.arange(table.n_columns))
    if table.matrix is not None:
        return scrambled(_number_bits(table.matrix), salts)
    bits = np.empty((table.n_rows, table.n_columns), np.uint64, order="F")
    numeric = [column for column, kind in enumerate(table.kinds()) if kind == "number"]
    if numeric:
        bits[:, numeric] = _number_bits(table.numbers(numeric))
    for column in set(range(table.n_columns)) - set(numeric):
        codes, values = table.distinct(column)
        bits[:, column] = value_bits([*values, None])[codes]
    return scrambled(bits, salts)


def row_hashes(table: Table) -> Array:
    """Return a hash of each row, the same for a sparse matrix and its dense twin."""
    if sparse.issparse(table.matrix):
        matrix = table.matrix
        cells = scrambled(_number_bits(matrix.data), _salts(matrix.indices))
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(cells)])
        return scrambled(np.diff(running[matrix.indptr]))
    size = rows_within(2**16 if table.matrix is not None else 2**22, table.n_columns)
    parts = (table if table.n_rows <= size else table.take(p) for p in slices(table.n_rows, size))
    return scrambled(table.gather(cell_hashes(part).sum(1) for part in parts))


def log_combinations(table: Table) -> float:
    """Return about the logarithm of how many rows the columns' values could be combined into."""
    if sparse.issparse(table.matrix):
        used = np.unique(table.matrix.indices)[:500]
        table = type(table)(table.matrix[:, used].toarray())
    total = 0.0
    for column in cell_hashes(table).T:
        shares = np.unique(column, return_counts=True)[1] / table.n_rows
        total -= float(np.log(shares @ shares))
    return total
