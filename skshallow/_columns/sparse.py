"""Scaling of sparse matrices that keeps them sparse, at a cost that follows their non-zeros."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._base.arrays import Array, Matrix, rows_within, slices
from .encoding import INFINITY, Encoding, Parsed, refuse_cells
from .numbers import MAX_TOTAL_BINS, NumberEncoding
from .sizes import Sizes
from .tables import Table

#: Columns count as filled if over half full. Up to so many do if a quarter full, or if tight.
_MORE_FILLED = 64
#: A stream's first batch needs so many rows to tell which columns are filled.
_FEWEST_ROWS = 16
_SAMPLE_ROWS, _CHUNK_CELLS = 2048, 2**19


def _canonical(matrix: Matrix, table: Table) -> Matrix:
    """Return a float64 CSR copy without duplicate entries, explicit zeros or infinity."""
    matrix = sparse.csr_matrix(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    refuse_cells(np.isinf(matrix.data), matrix.indices, table, INFINITY)
    return matrix


def _pick(matrix: Matrix, columns: Array) -> tuple[Matrix, Array]:
    """Return these sorted columns, and their entries' places. SciPy would visit every column."""
    places = columns.searchsorted(matrix.indices)
    (entries,) = np.nonzero(columns.take(places, mode="clip") == matrix.indices)
    parts = matrix.data[entries], places[entries], entries.searchsorted(matrix.indptr)
    return sparse.csr_matrix(parts, (matrix.shape[0], len(columns))), entries


def _filled_columns(matrix: Matrix, sizes: Sizes) -> Array:
    shares = np.bincount(matrix.indices) / matrix.shape[0]
    (more,) = np.nonzero(shares >= 1 / 32)
    more = more[(shares[more] >= 1 / 4) | (sizes.lookup(more)[1] > 0)]
    fullest = more[np.argsort(-shares[more], kind="stable")[:_MORE_FILLED]]
    return np.union1d(np.flatnonzero(shares > 1 / 2), fullest)


@dataclass
class SparseEncoding(Encoding):
    """The outputs are the columns, the marks for gaps, and the filled columns' further outputs.

    The ``filled`` columns have so many values that it costs little to encode them as in a dense
    table, by ``numbers``. The others keep their zeros, and are scaled by ``sizes``. ``marked``
    columns get an output that marks NaN. ``monotonic`` lists columns. ``row_size`` is the usual
    number of outputs that are not zero.
    """

    sizes: Sizes
    filled: Array
    numbers: NumberEncoding | None
    marked: Array
    monotonic: Array
    row_size: float

    @classmethod
    def learn(
        cls,
        table: Table,
        rows: Array | None,
        stream: bool,
        max_bins: int,
        decorrelate: bool,
        monotonic: Array | None,
    ) -> Self:
        matrix = _canonical(table.matrix if rows is None else table.matrix[rows], table)
        n_rows, n_columns = matrix.shape
        row_size = matrix.nnz / n_rows
        sizes = Sizes.learn(matrix.indices, matrix.data, n_columns, stream)
        filled = np.empty(0, np.intp)
        if n_rows >= _FEWEST_ROWS or not stream:
            filled = _filled_columns(matrix, sizes)
        marked = np.setdiff1d(matrix.indices[np.isnan(matrix.data)], filled)
        numbers = None
        if len(filled):
            block = _pick(matrix, filled)[0]
            size = min(n_rows, _SAMPLE_ROWS)
            sample = block[np.sort(np.random.default_rng(0).choice(n_rows, size, False))].toarray()
            low, high = (end.toarray()[0] for end in (block.nanmin(0), block.nanmax(0)))
            gaps = np.bincount(block.indices, np.isnan(block.data), len(filled)) > 0
            # Bins are dense. Short rows have room for them, but text should keep its speed.
            room = int(MAX_TOTAL_BINS - 2 * row_size) // len(filled)
            max_bins = min(max_bins, max(1, room))
            signs = None if monotonic is None else monotonic[filled]
            with np.errstate(over="ignore", invalid="ignore"):
                numbers = (
                    NumberEncoding.start_stream(sample, low, high, max_bins, signs)
                    if stream
                    else NumberEncoding.learn(sample, low, high, gaps, max_bins, decorrelate, signs)
                )
            row_size += numbers.width - block.nnz / n_rows
        constrained = np.flatnonzero([] if monotonic is None else monotonic)
        return cls(n_columns, sizes, filled, numbers, marked, constrained, row_size)

    def absorb(self, table: Table, rows: Array | None) -> Self:
        """Return the encoding after one more batch. Use this one no more once that one absorbs."""
        matrix = self.read(table).numbers
        matrix, numbers = _canonical(matrix if rows is None else matrix[rows], table), self.numbers
        if numbers is not None and numbers.follows:
            with np.errstate(over="ignore", invalid="ignore"):
                for block in self._dense_blocks(_pick(matrix, self.filled)[0]):
                    numbers = numbers.absorb(block)
        return replace(self, sizes=self.sizes.absorb(matrix.indices, matrix.data), numbers=numbers)

    def _dense_blocks(self, picked: Matrix) -> Iterator[Array]:
        n_rows, size = picked.shape[0], rows_within(_CHUNK_CELLS, len(self.filled) + MAX_TOTAL_BINS)
        for part in slices(n_rows, size):
            yield (picked if n_rows <= size else picked[part]).toarray()

    @property
    def _further_owners(self) -> Array:
        """The columns that the outputs after the first ``n_columns`` come from."""
        if self.numbers is None:
            return self.marked
        return np.append(self.marked, self.filled[self.numbers.owners[len(self.filled) :]])

    @property
    def width(self) -> int:
        further = 0 if self.numbers is None else self.numbers.width - len(self.filled)
        return self.n_columns + len(self.marked) + further

    @property
    def places(self) -> Array:
        """Where the outputs of ``numbers`` go."""
        return np.append(self.filled, np.arange(self.n_columns + len(self.marked), self.width))

    @property
    def owners(self) -> Array:
        return np.concatenate([np.arange(self.n_columns), self._further_owners])

    @property
    def monotonic_outputs(self) -> Array:
        """A mask of the outputs that never fall as their monotonic column rises: all but marks."""
        mask = np.zeros(self.width, bool)
        mask[self.monotonic] = True
        if self.numbers is not None:
            mask[self.places] = self.numbers.monotonic_outputs
        return mask

    @property
    def mixing(self) -> tuple[Array, Array] | None:
        matrix = None if self.numbers is None else self.numbers.mixing
        return None if matrix is None else (self.filled, matrix)

    @property
    def active_columns(self) -> float:
        return max(1.0, self.row_size)

    def keeps_sparse(self, parsed: Parsed) -> bool:
        return True

    def apply(self, parsed: Parsed, dtype: DTypeLike, table: Table) -> Matrix:
        matrix = _canonical(parsed.numbers, table)
        shape = matrix.shape[0], self.width
        scaled = self.sizes.scaled(matrix.indices, matrix.data).astype(dtype)
        parts = []
        if len(self.marked):
            gaps = _pick(matrix, self.marked)[0]
            marks = np.isnan(gaps.data).astype(dtype), gaps.indices + self.n_columns, gaps.indptr
            parts.append(sparse.csr_matrix(marks, shape))
        if self.numbers is not None:
            picked, entries = _pick(matrix, self.filled)
            scaled[entries] = 0
            parts.append(self._dense_outputs(self.numbers, picked, dtype))
        matrix.data = scaled
        matrix.resize(shape)
        matrix.eliminate_zeros()
        return sum(parts, matrix)

    def _dense_outputs(self, numbers: NumberEncoding, picked: Matrix, dtype: DTypeLike) -> Matrix:
        n_rows, start = picked.shape[0], 0
        out = np.empty((n_rows, numbers.width), dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            for block in self._dense_blocks(picked):
                outputs = np.empty((numbers.width, len(block)), dtype)
                numbers.write(block, outputs)
                out[start : (start := start + len(block))] = outputs.T
        parts = out.ravel(), np.tile(self.places, n_rows), np.arange(n_rows + 1) * numbers.width
        return sparse.csr_matrix(parts, (n_rows, self.width))

    def names(self, columns: Array) -> list[str]:
        further = [] if self.numbers is None else self.numbers.names(columns[self.filled])
        marks = (f"{columns[j]}:missing" for j in self.marked)
        return [*map(str, columns), *marks, *further[len(self.filled) :]]
