"""A table's encoded rows, served in blocks: from one copy, or encoded again each time."""

import mmap
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn import get_config

from .._base.arrays import Array, Matrix, rows_within, slices
from .._base.threads import in_parallel
from .encoding import CHUNK_CELLS, Encoding
from .folds import NO_FOLD
from .tables import Table

#: In bytes, and in cells.
_SMALL_FILE, _WORTH_THREADS = 2**24, 2**23


def _is_large_file(array: Any) -> bool:
    """A user maps a file to keep it out of memory. joblib maps arrays only to pass them on."""
    if not isinstance(array, np.ndarray) or array.nbytes <= _SMALL_FILE:
        return False
    while isinstance(array.base, np.ndarray):
        array = array.base
    is_joblibs = "joblib_memmapping_folder" in str(getattr(array, "filename", ""))
    return isinstance(array.base, mmap.mmap) and not is_joblibs


class Encoded:
    """The encoded rows of a table. A dense block ends in a column of ones.

    Rows that the encoding learns from have ``folds``. ``pending`` is what `commit` does.
    """

    def __init__(
        self,
        table: Table,
        encoding: Encoding,
        dtype: DTypeLike,
        folds: Array | None = None,
        pending: Callable[[], None] | None = None,
    ) -> None:
        self.table, self.encoding, self.dtype, self._pending = table, encoding, dtype, pending
        self._parsed = encoding.read(table, folds)
        self._hides = folds is not None and folds.max() != NO_FOLD and encoding.hides
        if pending is None:
            table.memo.clear()
        #: All rows, or None where they would outgrow scikit-learn's ``working_memory``, or copy a
        #: large file.
        self.matrix: Matrix = None
        size = table.n_rows * (encoding.width + 1) * np.dtype(dtype).itemsize
        if encoding.keeps_sparse(self._parsed):
            self.matrix = encoding.apply(self._parsed, dtype, table)
        elif size <= get_config()["working_memory"] * 2**20 and not _is_large_file(table.matrix):
            self.matrix = self._encode(None)

    def commit(self) -> None:
        """Let a stream's encoding learn these rows' labels, once training on them has succeeded."""
        pending, self._pending = self._pending, None
        if pending is not None:
            pending()

    def _encode(self, rows: Array | None) -> Array:
        n_rows = self.table.n_rows if rows is None else len(rows)
        block = np.empty((n_rows, self.encoding.width + 1), self.dtype)

        def fill(part: slice) -> None:
            parsed = self._parsed[part if rows is None else rows[part]]
            block[part, :-1] = self.encoding.apply(parsed, self.dtype, self.table)
            block[part, -1] = 1

        spread = in_parallel if rows is None and block.size > _WORTH_THREADS else map
        list(spread(fill, slices(n_rows, self.encoding.chunk_rows)))
        return block

    def block(self, rows: Array, keep_sparse: bool) -> tuple[Matrix, Array]:
        """Return a matrix that holds these rows as training sees them, and where it holds them."""
        matrix, places = self._block(rows, keep_sparse)
        if not self._hides:
            return matrix, places
        matrix = matrix.take(places, 0)
        self.encoding.hide_some(matrix)
        return matrix, np.arange(len(rows))

    def _block(self, rows: Array, keep_sparse: bool) -> tuple[Matrix, Array]:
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
        parsed = self._parsed[rows[:: -(-len(rows) // 500)]]
        if parsed.picks is None:
            parsed.numbers = parsed.numbers[:, :200]
        return parsed.dense_numbers()[:, :200].astype(np.float64)

    def chunks(self, rows: Array, for_training: bool = False) -> Iterator[Matrix]:
        """Yield these rows without the column of ones."""
        is_sparse = sparse.issparse(self.matrix)
        size = 8192 if is_sparse else rows_within(8 * CHUNK_CELLS, self.encoding.width)
        for part in slices(len(rows), size):
            block, places = (self.block if for_training else self._block)(rows[part], is_sparse)
            yield block if is_sparse else block[places, :-1]
