"""The rows of a fit, served in blocks: from one encoded copy, or encoded again each time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ._arrays import Array, Matrix, rows_within, slices
from ._encoding import CHUNK_CELLS, Encoding
from ._tables import Table, is_on_disk
from ._targets import Labels

#: An encoded copy of this many cells is always kept, even if X itself has fewer.
BUFFER_CELLS = 2**22


class Features:
    """The encoded rows of a table. A dense block ends in a column of ones."""

    def __init__(self, table: Table, encoding: Encoding, dtype: DTypeLike) -> None:
        self.table, self.encoding, self.dtype = table, encoding, dtype
        self._raw = encoding.read(table)
        #: All rows, or None where that would outgrow both X and the buffer, or copy a file.
        self.matrix: Matrix = None
        allowed = max(BUFFER_CELLS, table.n_rows * table.n_columns)
        if encoding.keeps_sparse(self._raw):
            self.matrix = encoding.apply(self._raw, dtype, table)
        elif table.n_rows * encoding.width <= allowed and not is_on_disk(table.matrix):
            self.matrix = self._encode(None)

    def _encode(self, rows: Array | None) -> Array:
        n_rows = self.table.n_rows if rows is None else len(rows)
        block = np.empty((n_rows, self.encoding.width + 1), self.dtype)
        for part in slices(n_rows, self.encoding.chunk_rows):
            raw = self._raw[part if rows is None else rows[part]]
            block[part, :-1] = self.encoding.apply(raw, self.dtype, self.table)
        block[:, -1] = 1
        return block

    def block(self, rows: Array, keep_sparse: bool) -> tuple[Matrix, Array]:
        """Return a matrix that holds these rows, and where it holds them."""
        if isinstance(self.matrix, np.ndarray):
            return self.matrix, rows.astype(np.intp, copy=False)
        if self.matrix is None:
            block = self._encode(rows)
        elif keep_sparse:
            block = self.matrix[rows]
        else:
            block = np.ones((len(rows), self.encoding.width + 1), self.dtype)
            block[:, :-1] = self.matrix[rows].toarray()
        return block, np.arange(len(rows))

    def sample(self, rows: Array) -> Array:
        """Return the numbers of some of these rows and columns, as they were given."""
        raw = self._raw[rows[:: -(-len(rows) // 500)]]
        if raw.picks is None:
            raw.numbers = raw.numbers[:, :200]
        return raw.dense_numbers()[:, :200].astype(np.float64)

    def chunks(self, rows: Array) -> Iterator[Matrix]:
        """Yield these rows without the column of ones."""
        is_sparse = sparse.issparse(self.matrix)
        size = 8192 if is_sparse else rows_within(8 * CHUNK_CELLS, self.encoding.width)
        for part in slices(len(rows), size):
            block, places = self.block(rows[part], is_sparse)
            yield block if is_sparse else block[places, :-1]


@dataclass
class Examples:
    """Features with their labels' codes, and weights if they are not all 1."""

    features: Features
    labels: Labels
    codes: Array
    weights: Array | None


def weighted_rows(n_rows: int, weights: Array | None) -> Array:
    """Return the rows whose weight is not zero, in the smallest fast integer type."""
    rows = np.arange(n_rows, dtype=np.intp if n_rows < 2**17 or n_rows >= 2**31 else np.int32)
    return rows if weights is None else rows[weights > 0]


def split_off(codes: Array, rows: Array, fraction: float, seed: int) -> tuple[Array, Array]:
    """Return training and held-out rows, by class. Every class keeps a training row."""
    order = np.random.default_rng([seed, 1]).permutation(rows)
    by_class = codes.ndim == 1
    if by_class:
        order = order[np.argsort(codes[order], kind="stable")]
    n_held = min(len(rows) - 1, round(fraction * len(rows)))
    # Evenly spaced rows of the sorted order give each class its share.
    places = ((np.arange(n_held) + 0.5) * (len(rows) / max(1, n_held))).astype(np.intp)
    if by_class:
        places = places[(places > 0) & (codes[order[places]] == codes[order[places - 1]])]
    held = np.zeros(len(codes), bool)
    held[order[places]] = True
    return rows[~held[rows]], rows[held[rows]]
