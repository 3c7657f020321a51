"""64-bit hashes of cells and rows, which are equal for equal values in any process."""

import hashlib
import struct
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from .._base.arrays import Array, rows_within, slices
from .cells import are_sentences, plain
from .tables import Table
from .times import local_seconds

_ODD = np.uint64(0x9E3779B97F4A7C15)
#: Cells that are hashed at once, within the processor's cache.
_AT_ONCE = 2**16
_SENTENCE_BONUS = 10.0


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
    """Return a hash of each cell. A number or a date has the same one in any type."""

    def digest(value: Any) -> bytes:
        cell = plain(value)
        if isinstance(cell, str) and cell[4:5] == "-" and (moment := _iso_moment(cell)):
            cell = local_seconds(moment, 0)
        if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) > 2**53):
            text = str(cell).encode(errors="surrogatepass")
            return hashlib.blake2s(text, digest_size=8).digest()
        return struct.pack("d", np.nan if cell is None else cell)

    return np.frombuffer(b"".join(map(digest, values)), np.uint64)


def _iso_moment(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def _column_bits(table: Table, column: int) -> Array:
    if table.storage[column] in ("date", "duration"):
        return _number_bits(table.seconds(column)[0])
    try:
        codes, values = table.distinct(column)
        return np.asarray(value_bits([*values, None])[codes])
    except TypeError:  # lists and the like, which the encoding refuses unless it ignores them
        return np.zeros(table.n_rows, np.uint64)


def _cell_hashes(table: Table) -> Iterator[Array]:
    """Yield a hash of each cell of a dense table, some columns at a time. Zeros hash to zero."""
    salts = _salts(np.arange(table.n_columns))
    if table.matrix is not None:
        yield scrambled(_number_bits(table.matrix), salts)
        return
    numeric = [column for column, stored in enumerate(table.storage) if stored == "number"]
    if numeric:
        numbers = table.numbers(numeric)
        for part in slices(len(numeric), rows_within(_AT_ONCE, table.n_rows)):
            yield scrambled(_number_bits(numbers[:, part]), salts[numeric[part]])
    for column in sorted(set(range(table.n_columns)) - set(numeric)):
        yield scrambled(_column_bits(table, column), salts[column])[:, None]


def row_hashes(table: Table) -> Array:
    """Return a hash of each row, the same for a sparse matrix and its dense twin."""
    if sparse.issparse(table.matrix):
        matrix = table.matrix
        cells = scrambled(_number_bits(matrix.data), _salts(matrix.indices))
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(cells)])
        return scrambled(np.diff(running[matrix.indptr]))

    def of(part: Table) -> Array:
        return scrambled(reduce(np.add, (cells.sum(1) for cells in _cell_hashes(part))))

    if table.matrix is None:
        return table.once("row_hashes", lambda: of(table)).copy()
    size = rows_within(_AT_ONCE, table.n_columns)
    return table.gather(of(table.take(part)) for part in slices(table.n_rows, size))


def _holds_sentences(table: Table, column: int) -> bool:
    try:
        values = table.distinct(column)[1]
    except TypeError:
        return False
    texts = [value for value in values[:50] if isinstance(value, str)]
    return len(values) > table.n_rows / 2 and are_sentences(texts)


def occurrences(keys: Array) -> Array:
    """Return how many equal keys come before each."""
    order = np.argsort(keys, kind="stable")
    ordered, places = keys[order], np.arange(len(keys))
    starts = np.where(np.r_[True, ordered[1:] != ordered[:-1]], places, 0)
    counts = np.empty(len(keys), np.uint64)
    counts[order] = places - np.maximum.accumulate(starts)
    return counts


def log_combinations(table: Table) -> float:
    """Return about the logarithm of how many rows the columns' values could be combined into."""
    if sparse.issparse(table.matrix):
        used = np.unique(table.matrix.indices)[:500]
        table = type(table)(table.matrix[:, used].toarray())
    # A sample cannot show how many more sentences there could be than it has.
    total = _SENTENCE_BONUS * sum(
        _holds_sentences(table, j) for j, stored in enumerate(table.storage) if stored == "text"
    )
    for column in chain.from_iterable(cells.T for cells in _cell_hashes(table)):
        shares = np.unique(column, return_counts=True)[1] / table.n_rows
        total -= float(np.log(shares @ shares))
    return total
