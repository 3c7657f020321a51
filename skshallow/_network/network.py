"""The network: flat weights, buffers, and the one forward and the one backward pass."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .._base.arrays import Array, Matrix, Step, aligned, rows_within, slices
from ..layers import Activation, Buffers, Dense, Layer
from .sparse_input import SparseInput, suits_sparse_product

#: For each layer, the shapes of its arrays.
Shapes: TypeAlias = list[list[tuple[int, ...]]]

# Prediction draws no random numbers, but every layer is bound with a generator.
_UNUSED_RNG = np.random.default_rng(0)


class Kernel(NamedTuple):
    """Where a Dense layer's matrix lies in the flat weights, and that layer's own penalties."""

    span: slice
    l1: float
    l2: float


def layer_widths(layers: list[Layer], n_inputs: int) -> list[int]:
    """Return the width of the input, then of each layer's output."""
    widths = [n_inputs]
    for layer in layers:
        widths.append(layer.output_width(widths[-1]))
    return widths


def _views(flat: Array, shapes: Shapes) -> list[list[Array]]:
    views: list[list[Array]] = []
    start = 0
    for layer in shapes:
        views.append([])
        for shape in layer:
            size = math.prod(shape)
            views[-1].append(flat[start : start + size].reshape(shape))
            start += size
    return views


@dataclass
class Network:
    """The layers, the last of which gives the logits, and their numbers.

    ``values`` holds all trained weights, layer after layer, and then all statistics.
    """

    layers: list[Layer]
    widths: list[int]
    weight_shapes: Shapes
    statistic_shapes: Shapes
    values: Array

    @classmethod
    def initial(
        cls, layers: list[Layer], n_inputs: int, dtype: DTypeLike, rng: np.random.Generator
    ) -> Self:
        widths = layer_widths(layers, n_inputs)
        pairs = list(zip(layers, widths, strict=False))
        weights = [layer.initial_weights(width, rng) for layer, width in pairs]
        statistics = [layer.initial_statistics(width) for layer, width in pairs]
        arrays = [np.ravel(array) for layer in weights + statistics for array in layer]
        values = aligned((sum(map(len, arrays)),), dtype)
        np.concatenate(arrays, out=values)
        shapes = [[np.shape(array) for array in layer] for layer in weights + statistics]
        # Initializers have done their work, and need not be saved.
        kept = [
            layer.without_initializer() if isinstance(layer, Dense) else layer for layer in layers
        ]
        return cls(kept, widths, shapes[: len(layers)], shapes[len(layers) :], values)

    def copy(self, dtype: DTypeLike | None = None) -> Self:
        values = aligned(self.values.shape, dtype or self.values.dtype)
        values[...] = self.values
        return replace(self, values=values)

    @cached_property
    def n_weights(self) -> int:
        return sum(math.prod(shape) for layer in self.weight_shapes for shape in layer)

    @cached_property
    def kernels(self) -> list[Kernel]:
        kernels, start = [], 0
        for layer, shapes in zip(self.layers, self.weight_shapes, strict=True):
            if isinstance(layer, Dense):
                span = slice(start, start + math.prod(shapes[0]))
                kernels.append(Kernel(span, layer.l1, layer.l2))
            start += sum(map(math.prod, shapes))
        return kernels

    @property
    def weights(self) -> Array:
        """The trained part of ``values``."""
        return self.values[: self.n_weights]

    @property
    def output_bias(self) -> Array:
        return self.values[self.n_weights - self.widths[-1] : self.n_weights]

    def weight_views(self, flat: Array | None = None) -> list[list[Array]]:
        """Return each layer's weights, or the same views of another flat vector."""
        return _views(self.values if flat is None else flat, self.weight_shapes)

    def statistic_views(self) -> list[list[Array]]:
        return _views(self.values[self.n_weights :], self.statistic_shapes)

    def arrays(self) -> list[Array]:
        """Return views of each layer's weights and statistics, in the order of get_weights."""
        layers = zip(self.weight_views(), self.statistic_views(), strict=True)
        return [array for weights, statistics in layers for array in weights + statistics]

    def assign(self, arrays: Sequence[Any]) -> None:
        """Overwrite what `arrays` returns."""
        own = self.arrays()
        wanted, given = [array.shape for array in own], [np.shape(array) for array in arrays]
        if given != wanted:
            raise ValueError(f"The weights must be shaped {wanted}; got {given}.")
        with np.errstate(over="ignore"):
            for array, values in zip(own, arrays, strict=True):
                array[...] = values
        if not np.isfinite(self.values).all():
            raise ValueError(f"The weights must be finite in {self.values.dtype}.")

    def takes_sparse(self, matrix: Matrix) -> bool:
        """Return whether to multiply this matrix as it is, and not batch by dense batch."""
        return (
            not isinstance(matrix, np.ndarray)
            and type(self.layers[0]) is Dense
            and suits_sparse_product(matrix)
        )


class Workspace:
    """A network bound to buffers for batches of one size. With a ``gradient``, it trains.

    Fill ``input``, whose last column stays 1, or load ``sparse``. Then call `forward`; then fill
    ``d_logits`` and call `backward`, which fills ``gradient``.
    """

    def __init__(
        self,
        network: Network,
        n_rows: int,
        gradient: Array | None = None,
        rng: np.random.Generator = _UNUSED_RNG,
        sparse: SparseInput | None = None,
    ) -> None:
        dtype, training = network.values.dtype, gradient is not None
        self.sparse = sparse
        self.input = aligned((n_rows, 1 if sparse else network.widths[0] + 1), dtype)
        self.input[:, -1] = 1
        self.features = x = self.input[:, :-1]
        self.outputs: list[Array] = []
        self._forward: list[Step] = []
        self._backward: list[Step] = []
        flat_gradient = network.weights if gradient is None else gradient
        arrays = network.weight_views(), network.weight_views(flat_gradient)
        d_x, needs_d_x = np.empty_like(x, order="C"), False
        for index, (layer, weights, d_weights, statistics) in enumerate(
            zip(network.layers, *arrays, network.statistic_views(), strict=True)
        ):
            shape = n_rows, network.widths[index + 1]
            for part in layer.split() if isinstance(layer, Dense) else [layer]:
                if part.training_only and not training:
                    continue
                if index == len(network.layers) - 1:
                    # Logits are stored class by class, which makes the softmax fast.
                    out, d_out = aligned(shape[::-1], dtype).T, aligned(shape[::-1], dtype).T
                elif part is not layer and isinstance(part, Activation) and part.overwrites_input:
                    out, d_out = x, d_x
                else:
                    out = aligned(shape, dtype)
                    d_out = d_x if part.in_place else aligned(shape, dtype)
                io = Buffers(
                    x, out, d_out, d_x, weights, d_weights, statistics, training, needs_d_x, rng
                )
                first_dense = index == 0 and type(part) is Dense
                if first_dense and len(weights) == 2 and not sparse:
                    # b follows W in the flat vector, so the column of ones adds it for free.
                    size = weights[0].size + shape[1]
                    both = network.values[:size].reshape(-1, shape[1])
                    io.folded = self.input, both, flat_gradient[:size].reshape(both.shape)
                forward, backward = (sparse if first_dense and sparse else part).bind(io)
                self._forward.append(forward)
                needs_d_x = needs_d_x or bool(weights)
                if needs_d_x:
                    self._backward.insert(0, backward)
                x, d_x = out, d_out
            self.outputs.append(x)
        self.logits, self.d_logits = x, d_x

    def forward(self) -> None:
        for step in self._forward:
            step()

    def backward(self) -> None:
        for step in self._backward:
            step()


class Evaluator:
    """Runs a network over any number of rows, in chunks that stay in the cache. One per thread."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._workspaces: dict[tuple[int, bool], Workspace] = {}

    def workspace(self, n_rows: int, sparse: bool = False) -> Workspace:
        if (n_rows, sparse) not in self._workspaces:
            if len(self._workspaces) >= 4:
                del self._workspaces[next(iter(self._workspaces))]
            loader = SparseInput() if sparse else None
            self._workspaces[n_rows, sparse] = Workspace(self.network, n_rows, sparse=loader)
        return self._workspaces[n_rows, sparse]

    def _batches(self, matrix: Matrix, sparse: bool) -> Iterator[slice]:
        widths = self.network.widths
        size = max(64, min(2048, rows_within(2**15, max(widths[1:]))))
        # Up to a million multiplications, OpenBLAS has a faster kernel that packs nothing.
        small = rows_within(10**6, (widths[0] + 1) * widths[1]) // 16 * 16
        if sparse:
            size *= 4  # SciPy takes long to set up a product
        else:
            size = min(size, small if small >= 64 else rows_within(2**20, widths[0]))
        return slices(matrix.shape[0], size)

    def __call__(self, matrix: Matrix, layer: int = -1) -> Array:
        """Return a layer's output for these rows; by default, the logits."""
        sparse = self.network.takes_sparse(matrix)
        if not (sparse or isinstance(matrix, np.ndarray)) and math.prod(matrix.shape) <= 2**20:
            matrix = matrix.toarray()  # at once: SciPy is slow to slice
        result = np.empty(0)
        for rows in self._batches(matrix, sparse):
            work = self.workspace(rows.stop - rows.start, sparse)
            if work.sparse:
                work.sparse.load(matrix, rows)
            elif isinstance(matrix, np.ndarray):
                work.features[...] = matrix[rows]
            else:
                work.features[...] = matrix[rows].toarray()
            work.forward()
            output = work.outputs[layer]
            if not rows.start:
                result = np.empty_like(output, shape=(matrix.shape[0], output.shape[1]))
            result[rows] = output
        return result
