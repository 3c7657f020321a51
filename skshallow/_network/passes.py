"""The forward and the backward pass: a network bound to buffers."""

import math
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

import numpy as np

from .._base.arrays import Array, Matrix, aligned, in_turn, rows_within, slices
from .._base.sparse_batch import WIDE, SparseBatch
from ..layers import Buffers
from .network import Network, Node

#: "inspect" runs backward as far as the input, without noise, and keeps each Z.
Purpose: TypeAlias = Literal["predict", "train", "inspect"]

# Only training draws random numbers, but every layer is bound with a generator.
_UNUSED_RNG = np.random.default_rng(0)


class Passes:
    """Binds a network to buffers for each batch size that is asked for. One per thread.

    All of them write the gradient of the weights into ``gradient``. With ``touched_only``, a wide
    sparse batch leaves the first matrix's part in its SparseBatch.
    """

    def __init__(
        self,
        network: Network,
        purpose: Purpose = "predict",
        rng: np.random.Generator = _UNUSED_RNG,
        touched_only: bool = False,
    ) -> None:
        self.network, self.purpose, self.rng = network, purpose, rng
        self.gradient = network.weights
        if purpose != "predict":
            self.gradient = aligned((network.n_weights,), network.values.dtype)
        self._touched_only = touched_only and network.widths[0] >= WIDE
        self._bound: dict[tuple[int, bool], Pass] = {}

    def bound(self, n_rows: int, sparse: bool = False) -> "Pass":
        found = self._bound.get((n_rows, sparse))
        if found is None:
            if len(self._bound) >= 4:
                del self._bound[next(iter(self._bound))]
            batch = SparseBatch(self._touched_only) if sparse else None
            found = self._bound[n_rows, sparse] = Pass(self, n_rows, batch)
        return found

    def _batches(self, n_rows: int, sparse: bool) -> Iterator[slice]:
        """Cut rows into batches that stay in the cache."""
        widths = self.network.widths
        size = max(64, min(2048, rows_within(2**15, max(widths[1:]))))
        # Up to a million multiplications, OpenBLAS has a faster kernel that packs nothing.
        small = rows_within(10**6, (widths[0] + 1) * widths[1]) // 16 * 16
        if sparse:
            size *= 4  # SciPy takes long to set up a product
        else:
            size = min(size, small if small >= 64 else rows_within(2**20, widths[0]))
        return slices(n_rows, size)

    def outputs(self, matrix: Matrix, layer: int = -1) -> Array:
        """Return a layer's output for any number of rows; by default, the logits."""
        sparse = self.network.takes_sparse(matrix)
        if not (sparse or isinstance(matrix, np.ndarray)) and math.prod(matrix.shape) <= 2**20:
            matrix = matrix.toarray()  # at once: SciPy is slow to slice
        result = np.empty(0)
        for rows in self._batches(matrix.shape[0], sparse):
            batch = self.bound(rows.stop - rows.start, sparse)
            if batch.sparse:
                batch.sparse.load(matrix, rows)
            elif isinstance(matrix, np.ndarray):
                batch.x[...] = matrix[rows]
            else:
                batch.x[...] = matrix[rows].toarray()
            batch.forward()
            output = batch.layers[layer].out
            if not rows.start:
                result = np.empty_like(output, shape=(matrix.shape[0], output.shape[1]))
            result[rows] = output
        return result


class Pass:
    """A network bound to buffers for batches of one size.

    Fill ``x`` (or ``x_and_ones``, whose last column stays 1), or load ``sparse``. Call
    ``forward`` for the ``logits``. Then fill ``d_logits`` and call ``backward``.
    """

    def __init__(self, passes: Passes, n_rows: int, sparse: SparseBatch | None) -> None:
        network = passes.network
        self._values, self._gradient, self._rng = network.values, passes.gradient, passes.rng
        self._purpose, self._output = passes.purpose, network.nodes[-1]
        self._first = network.nodes[0]
        self.sparse = sparse
        shape = n_rows, 1 if sparse else network.widths[0] + 1
        self.x_and_ones = aligned(shape, network.values.dtype)
        self.x_and_ones[:, -1] = 1
        self.x = self.x_and_ones[:, :-1]
        self.d_x = np.empty_like(self.x, order="C")
        self.layers = self._chain(network.nodes, self.x, self.d_x, passes.purpose == "inspect")
        self.logits, self.d_logits = self.layers[-1].out, self.layers[-1].d_out
        self.forward = in_turn([io.forward for io in self.layers])
        self.backward = in_turn([io.backward for io in reversed(self.layers)])

    def _chain(self, nodes: list[Node], x: Array, d_x: Array, needs_d_x: bool) -> list[Buffers]:
        chain = []
        for node in nodes:
            chain.append(io := self._bind(node, x, d_x, needs_d_x))
            x, d_x, needs_d_x = io.out, io.d_out, needs_d_x or _is_trained(node)
        return chain

    def _bind(self, node: Node, x: Array, d_x: Array, needs_d_x: bool) -> Buffers:
        layer, training = node.layer, self._purpose == "train"
        shape, dtype = (len(x), node.n_outputs), x.dtype
        weights = [slot.of(self._values) for slot in node.weights]
        d_weights = [slot.of(self._gradient) for slot in node.weights]
        statistics = [slot.of(self._values) for slot in node.statistics]
        # As they stand, these buffers pass the input and its gradient through.
        io = Buffers(x, x, d_x, d_x, weights, d_weights, statistics, training, needs_d_x, self._rng)
        if layer.training_only and not training:
            return io
        if node is self._output:  # logits are stored class by class, which makes the softmax fast
            io.out, io.d_out = aligned(shape[::-1], dtype).T, aligned(shape[::-1], dtype).T
        else:
            io.out = aligned(shape, dtype)
            io.d_out = d_x if layer.in_place else aligned(shape, dtype)
        for children in [node.children] if layer.chained else [[c] for c in node.children]:
            io.children += self._chain(children, x, aligned(x.shape, dtype), needs_d_x)
        io.keeps_z = self._purpose == "inspect"
        if node is self._first and layer.takes_sparse:
            io.sparse, io.folded = self.sparse, self._folded(node)
        io.forward, backward = layer.bind(io)
        if needs_d_x or _is_trained(node):
            io.backward = backward
        return io

    def _folded(self, node: Node) -> Any:
        """b follows W in the flat vector, so the column of ones adds it for free."""
        if self.sparse or self._purpose == "inspect" or len(node.weights) != 2:
            return None
        size, shape = node.weights[1].span.stop, (-1, node.n_outputs)
        both, d_both = (flat[:size].reshape(shape) for flat in (self._values, self._gradient))
        return self.x_and_ones, both, d_both


def _is_trained(node: Node) -> bool:
    return any(inner.weights for inner in node.walk())
