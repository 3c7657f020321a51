"""A table's encoded rows, served in blocks: from one copy, or encoded again each time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._base.arrays import Array, Matrix, rows_within, slices
from .encoding import CHUNK_CELLS, Encoding
from .tables import Table, is_on_disk

#: An encoded copy of this many cells is always kept, even if X itself has fewer.
BUFFER_CELLS = 2**22


class Encoded:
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

    def commit(self) -> None:
        """Finish what `learn_more` began, once training on these rows has succeeded."""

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
