"""Layers that hold layers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base.arrays import Step, in_turn
from .._code import opened
from ._layer import Buffers, Layer


@dataclass(repr=False, eq=False)
class Sequential(Layer):
    """Applies ``layers`` one after the other."""

    layers: Sequence[Layer]
    chained = True

    def validate(self) -> None:
        layers = self.children() if isinstance(self.layers, list | tuple) else []
        if not layers or not all(isinstance(layer, Layer) for layer in layers):
            raise TypeError(f"{type(self).__name__} needs a list of Layers; got {self.layers!r}.")

    def children(self) -> list[Layer]:
        return [opened(layer) for layer in self.layers]

    def output_width(self, n_inputs: int) -> int:
        for layer in self.children():
            layer.validate()
            n_inputs = layer.output_width(n_inputs)
        return n_inputs

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        first, last = io.children[0], io.children[-1]
        forward = [child.forward for child in io.children]
        backward = [child.backward for child in reversed(io.children)]
        forward.append(lambda: np.copyto(io.out, last.out))
        backward.insert(0, lambda: np.copyto(last.d_out, io.d_out))
        if io.needs_d_x:
            backward.append(lambda: np.copyto(io.d_x, first.d_x))
        return in_turn(forward), in_turn(backward)


class Residual(Sequential):
    """``x + layers(x)`` (He et al., 2016). The layers must end at the width of ``x``."""

    def output_width(self, n_inputs: int) -> int:
        if (width := super().output_width(n_inputs)) != n_inputs:
            raise ValueError(
                f"Residual adds its {n_inputs} inputs to the output of its layers, which has "
                f"{width} units. Make them equal, or put a Dense({width}) in front."
            )
        return n_inputs

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        branch, d_branch = super().bind(io)

        def forward() -> None:
            branch()
            np.add(io.out, io.x, io.out)  # A = X + f(X)

        def backward() -> None:
            d_branch()
            if io.needs_d_x:
                np.add(io.d_x, io.d_out, io.d_x)  # dX = dA + f'(X) dA

        return forward, backward
