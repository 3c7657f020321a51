"""The products of a first layer with batches of a CSR matrix."""

import numpy as np
from scipy import sparse

from .arrays import Array, Matrix, Step

#: From this many columns on, a step updates only the rows of W that its batch touches.
WIDE = 4096


def suits_sparse_product(matrix: Matrix) -> bool:
    """Narrow or well-filled batches are faster as dense ones."""
    n_rows, width = matrix.shape
    return bool(width >= WIDE or (width >= 256 and matrix.nnz < 0.05 * n_rows * width))


def narrowed(matrix: Matrix, columns: Array) -> Matrix:
    """Return a CSR matrix with only these sorted columns, which include all that it touches."""
    parts = matrix.data, columns.searchsorted(matrix.indices), matrix.indptr
    return sparse.csr_array(parts, (matrix.shape[0], len(columns)))


class SparseBatch:
    """Stands for ``X``. With ``touched_only``, ``dW`` is left as ``d_rows`` of ``touched``."""

    def __init__(self, touched_only: bool = False) -> None:
        self.touched_only = touched_only
        self.touched: Array = np.empty(0, np.intp)
        self.d_rows: Array = np.empty(0)

    def load(self, matrix: Matrix, rows: slice) -> None:
        # Slicing the three arrays is several times as fast as SciPy's indexing.
        starts = matrix.indptr[rows.start : rows.stop + 1]
        cells = slice(starts[0], starts[-1])
        self._parts = matrix.data[cells], matrix.indices[cells], starts - starts[0]

    def product(self, W: Array, Z: Array) -> Step:
        """Return the step ``Z = X W``."""

        def step() -> None:
            Z[...] = sparse.csr_array(self._parts, shape=(len(Z), len(W))) @ W

        return step

    def gradient(self, dZ: Array, dW: Array) -> Step:
        """Return the step ``dW = X' dZ``."""

        def step() -> None:
            data, columns, starts = self._parts
            if not self.touched_only:
                dW[...] = sparse.csc_array(self._parts, (len(dW), len(dZ))) @ dZ
                return
            self.touched, places = np.unique(columns, return_inverse=True)
            compact = data, places.astype(starts.dtype), starts
            self.d_rows = sparse.csc_array(compact, shape=(len(self.touched), len(dZ))) @ dZ

        return step
