"""A first Dense layer that multiplies CSR batches."""

import numpy as np
from scipy import sparse

from .._base.arrays import Array, Matrix, Step
from ..layers import Buffers

#: From this many columns on, a step updates only the rows of W that its batch touches.
WIDE = 4096


def suits_sparse_product(matrix: Matrix) -> bool:
    """Narrow or well-filled batches are faster as dense ones."""
    n_rows, width = matrix.shape
    return bool(width >= WIDE or (width >= 256 and matrix.nnz < 0.05 * n_rows * width))


class SparseInput:
    """With ``touched_only``, the gradient of W is left as ``d_rows`` of the rows ``touched``."""

    def __init__(self, touched_only: bool = False) -> None:
        self.touched_only = touched_only
        self.touched: Array = np.empty(0, np.intp)
        self.d_rows: Array = np.empty(0)

    def load(self, matrix: Matrix, rows: slice) -> None:
        # Slicing the three arrays is several times as fast as SciPy's indexing.
        starts = matrix.indptr[rows.start : rows.stop + 1]
        cells = slice(starts[0], starts[-1])
        self._parts = matrix.data[cells], matrix.indices[cells], starts - starts[0]

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        kernel: Array = io.weights[0]
        n_rows, width = len(io.out), len(kernel)

        def forward() -> None:
            io.out[...] = sparse.csr_array(self._parts, shape=(n_rows, width)) @ kernel
            for bias in io.weights[1:]:
                io.out += bias

        def backward() -> None:
            data, columns, starts = self._parts
            if self.touched_only:
                self.touched, places = np.unique(columns, return_inverse=True)
                compact = data, places.astype(starts.dtype), starts
                shape = len(self.touched), n_rows
                self.d_rows = sparse.csc_array(compact, shape=shape) @ io.d_out
            else:
                io.d_weights[0][...] = sparse.csc_array(self._parts, (width, n_rows)) @ io.d_out
            for d_bias in io.d_weights[1:]:
                np.add.reduce(io.d_out, out=d_bias)

        return forward, backward
