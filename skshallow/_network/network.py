"""A network: a tree of layers, and one flat vector that holds all their numbers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .._base.arrays import Array, Matrix, aligned
from .._base.sparse_batch import suits_sparse_product
from ..layers import Layer


@dataclass
class Slot:
    """Where one array lies in the flat vector, and what a `Parameter` declared for it.

    ``reads_input`` marks a penalised matrix that has a row for each input of the network.
    """

    start: int
    shape: tuple[int, ...]
    penalised: bool = False
    l1: float = 0.0
    l2: float = 0.0
    reads_input: bool = False

    @cached_property
    def span(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))

    def of(self, flat: Array) -> Array:
        """Return this array as a view of the weights, or of any vector laid out like them."""
        return flat[self.span].reshape(self.shape)


@dataclass
class Node:
    """A layer at its place in a network."""

    layer: Layer
    n_inputs: int
    n_outputs: int
    weights: list[Slot]
    statistics: list[Slot]
    children: list["Node"]

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all inside it, in the order of their weights."""
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def linear(self) -> tuple[Slot, Slot | None] | None:
        """The layer's first penalised matrix, with the bias that follows it, if it has them."""
        for W, b in zip(self.weights, [*self.weights[1:], None], strict=False):
            if W.penalised and len(W.shape) == 2:
                return W, b if b and b.shape == W.shape[1:] else None
        return None


@dataclass
class Network:
    """The last node gives the logits. ``values`` holds all weights, and then all statistics."""

    nodes: list[Node]
    values: Array

    def copy(self, dtype: DTypeLike | None = None) -> Self:
        values = aligned(self.values.shape, dtype or self.values.dtype)
        values[...] = self.values
        return replace(self, values=values)

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield from node.walk()

    def numbered(self) -> Iterator[tuple[str, Node]]:
        """Walk, with each layer's number: "1" is the second layer, and "1.0" its first child."""

        def within(nodes: list[Node], prefix: str) -> Iterator[tuple[str, Node]]:
            for index, node in enumerate(nodes):
                yield f"{prefix}{index}", node
                yield from within(node.children, f"{prefix}{index}.")

        return within(self.nodes, "")

    @cached_property
    def widths(self) -> list[int]:
        """The width of the input, then of each layer's output, inner layers included."""
        return [self.nodes[0].n_inputs, *(node.n_outputs for node in self.walk())]

    @cached_property
    def n_weights(self) -> int:
        return int(self.nodes[-1].weights[-1].span.stop)

    @cached_property
    def penalised(self) -> list[Slot]:
        return [slot for node in self.walk() for slot in node.weights if slot.penalised]

    @property
    def weights(self) -> Array:
        """The trained part of ``values``."""
        return self.values[: self.n_weights]

    @property
    def output_bias(self) -> Array:
        return self.values[self.nodes[-1].weights[1].span]

    def arrays(self) -> list[Array]:
        """Return views of each layer's weights and statistics, in the order of get_weights."""
        return [s.of(self.values) for node in self.walk() for s in node.weights + node.statistics]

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
            not isinstance(matrix, np.ndarray | None)
            and self.nodes[0].layer.takes_sparse
            and suits_sparse_product(matrix)
        )

    def restricted_to(self, inputs: Array, dtype: DTypeLike) -> "Network":
        """Return a copy of a net that takes sparse input, with only these rows of its matrix."""
        W = self.nodes[0].weights[0]
        rows = W.of(self.values)[inputs]
        values = np.concatenate([rows.ravel(), self.values[W.span.stop :]], dtype=dtype)

        def moved(slots: list[Slot]) -> list[Slot]:
            gap = W.span.stop - rows.size
            return [
                replace(s, shape=rows.shape) if s is W else replace(s, start=s.start - gap)
                for s in slots
            ]

        def placed(node: Node) -> Node:
            slots = moved(node.weights), moved(node.statistics)
            children = [placed(child) for child in node.children]
            return Node(node.layer, node.n_inputs, node.n_outputs, *slots, children)

        nodes = [placed(node) for node in self.nodes]
        nodes[0].n_inputs = len(inputs)
        return Network(nodes, values)
