"""Scaling of sparse matrices that keeps them sparse."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._base.arrays import Array, Matrix
from .encoding import INFINITY, Encoding, Raw, refuse_cells
from .numbers import NumberEncoding, squash
from .tables import Table


def _canonical(matrix: Matrix, table: Table) -> Matrix:
    """Return a float64 CSR copy without duplicate entries, explicit zeros or infinity."""
    matrix = sparse.csr_matrix(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    refuse_cells(np.isinf(matrix.data), matrix.indices, table, INFINITY)
    return matrix


def _log_sizes(matrix: Matrix) -> tuple[Array, Array]:
    """Return each column's sum of log magnitudes, and its number of values."""
    present = ~np.isnan(matrix.data)
    columns, width = matrix.indices[present], matrix.shape[1]
    logs = np.log(np.abs(matrix.data[present]))
    return np.bincount(columns, logs, width), np.bincount(columns, minlength=width)


@dataclass
class SparseEncoding(Encoding):
    """Divides each column by the geometric mean of its non-zero sizes, then clips smoothly.

    ``scale`` is infinite for a column without values. The ``filled`` columns are mostly
    non-zero, so centring them costs little; they are scaled as in a dense table. ``marked``
    columns get an output that marks NaN. ``seen`` counts each column's values in a stream.
    """

    scale: Array
    filled: Array
    center: Array
    marked: Array
    row_size: float
    seen: Array | None = None

    @classmethod
    def learn(cls, table: Table, rows: Array | None, stream: bool) -> Self:
        matrix = _canonical(table.matrix if rows is None else table.matrix[rows], table)
        logs, counts = _log_sizes(matrix)
        scale = np.where(counts, np.exp(logs / np.maximum(counts, 1)), np.inf)
        n_rows = matrix.shape[0]
        marked = np.unique(matrix.indices[np.isnan(matrix.data)])
        filled = np.flatnonzero((counts > n_rows / 2) & (n_rows >= 32 or not stream))
        values = matrix[:, filled].toarray()
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        with np.errstate(over="ignore", invalid="ignore"):
            dense = NumberEncoding.start_stream(values, low, high, 0)
        scale[filled] = np.where(dense.scale > 0, dense.scale, scale[filled])
        seen = counts.astype(np.float32) if stream else None
        return cls(table.n_columns, scale, filled, dense.center, marked, matrix.nnz / n_rows, seen)

    def absorb(self, table: Table, rows: Array | None) -> Self:
        if self.seen is None:
            return self
        matrix = self.read(table).numbers
        logs, counts = _log_sizes(_canonical(matrix if rows is None else matrix[rows], table))
        counts[self.filled] = 0
        new = np.flatnonzero(counts)
        scale, seen = self.scale.copy(), self.seen.copy()
        before = np.log(np.where(seen[new], scale[new], 1)) * seen[new]
        seen[new] += counts[new]
        scale[new] = np.exp((before + logs[new]) / seen[new])
        return replace(self, scale=scale, seen=seen)

    @property
    def width(self) -> int:
        return self.n_columns + len(self.marked)

    @property
    def owners(self) -> Array:
        return np.concatenate([np.arange(self.n_columns), self.marked])

    @property
    def active_columns(self) -> float:
        return max(1.0, self.row_size)

    def keeps_sparse(self, raw: Raw) -> bool:
        return True

    def apply(self, raw: Raw, dtype: DTypeLike, table: Table) -> Matrix:
        matrix = _canonical(raw.numbers, table)
        marks = matrix[:, self.marked] if len(self.marked) else None
        with np.errstate(over="ignore", invalid="ignore"):
            if n_filled := len(self.filled):
                n_rows = matrix.shape[0]
                cells = np.tile(self.center, n_rows), np.tile(self.filled, n_rows)
                starts = np.arange(n_rows + 1) * n_filled
                matrix = matrix - sparse.csr_matrix((*cells, starts), shape=matrix.shape)
            matrix.data /= self.scale[matrix.indices]
        matrix.data[np.isnan(matrix.data)] = 0
        squash(matrix.data)
        if marks is not None:
            marks.data = np.isnan(marks.data).astype(np.float64)
            matrix = sparse.hstack([matrix, marks], "csr")
        matrix.eliminate_zeros()
        return matrix.astype(dtype, copy=False)

    def names(self, columns: Array) -> list[str]:
        return [*super().names(columns), *(f"{columns[j]}:missing" for j in self.marked)]
