"""The linear layer, and layers that only apply an activation."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from .._base.arrays import Step, constants, in_turn, product, scratch
from .._base.checks import check_choice, check_count, check_number
from ..activations import ActivationFunction, Identity
from ..initializers import Initializer
from ._layer import Buffers, Layer, Parameter


@dataclass(repr=False, eq=False)
class Dense(Layer):
    """``activation(x @ W + b)``.

    Parameters
    ----------
    units
        The number of outputs.
    activation
        A name or an object. None is linear.
    initializer
        A name or an object. None takes the one that suits the activation.
    l1, l2
        Add ``l1 * sum(|W|) + l2 * sum(W^2)`` to the loss, on top of the estimator's ``alpha``.
    use_bias
        Whether there is a ``b``.
    """

    units: int
    activation: str | ActivationFunction | None = None
    initializer: str | Initializer | None = None
    l1: float = 0.0
    l2: float = 0.0
    use_bias: bool = True
    named: ClassVar[Mapping[str, str]] = {"activation": "activation", "initializer": "initializer"}
    takes_sparse = True

    def validate(self) -> None:
        check_count("units", self.units)
        check_number("l1", self.l1, "[0, inf)")
        check_number("l2", self.l2, "[0, inf)")
        check_choice("use_bias", self.use_bias, True, False)

    def output_width(self, n_inputs: int) -> int:
        return int(self.units)

    def parameters(self, n_inputs: int) -> list[Parameter]:
        units, initializer = int(self.units), self.initializer
        W = Parameter((n_inputs, units), initializer, penalised=True, l1=self.l1, l2=self.l2)
        return [W, Parameter((units,), initializer)] if self.use_bias else [W]

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        g = self.activation
        if not isinstance(g, ActivationFunction) or type(g) is Identity:
            io.z = io.out
            return self._bind_linear(io)
        io.z = io.out if g.overwrites_input and not io.keeps_z else scratch(io.out)
        linear, d_linear = self._bind_linear(io)
        activate, d_activate = g.bind(io.z, io.out, io.d_out)  # A = g(Z), and dZ = dA * g'(Z)
        return in_turn([linear, activate]), in_turn([d_activate, d_linear])

    def _bind_linear(self, io: Buffers) -> tuple[Step, Step]:
        """``X`` is the activation of the layer below. ``dZ`` takes the place of ``dA``."""
        X, W, dW = io.folded or (io.x, io.weights[0], io.d_weights[0])
        Z, dZ = io.z, io.d_out
        assert Z is not None
        forward = [io.sparse.product(W, Z) if io.sparse else product(X, W, Z)]  # Z = X W
        backward = [io.sparse.gradient(dZ, dW) if io.sparse else product(X.T, dZ, dW)]  # dW = X' dZ
        if self.use_bias and not io.folded:
            b, db, ones = io.weights[1], io.d_weights[1], np.ones(len(Z), Z.dtype)
            b = b.reshape(()) if len(b) == 1 else b  # NumPy adds a scalar faster
            forward.append(partial(np.add, Z, b, Z))  # Z += b
            backward.append(partial(ones.dot, dZ, db))  # db = column sums of dZ
        if io.needs_d_x:
            backward.append(product(dZ, W.T, io.d_x))  # dX = dZ W'
        return in_turn(forward), in_turn(backward)


@dataclass(repr=False, eq=False)
class Activation(Layer):
    """Applies an activation, given by name or as an object."""

    activation: str | ActivationFunction
    named: ClassVar[Mapping[str, str]] = {"activation": "activation"}
    in_place = True

    def validate(self) -> None:
        if self.activation is None:
            raise ValueError("An Activation layer needs an activation; got None.")

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        assert isinstance(self.activation, ActivationFunction)
        return self.activation.bind(io.x, io.out, io.d_out)


@dataclass(repr=False, eq=False)
class PReLU(Layer):
    """A leaky rectifier that learns each unit's slope below zero (He et al., 2015)."""

    initial_slope: float = 0.25
    in_place = True

    def validate(self) -> None:
        check_number("initial_slope", self.initial_slope, "(-inf, inf)")

    def parameters(self, n_inputs: int) -> list[Parameter]:
        return [Parameter((n_inputs,), self.initial_slope)]

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        x, out, gradient = io.x, io.out, io.d_out
        zeros, below, work = scratch(x), scratch(x), scratch(x)
        ones = np.ones(len(x), x.dtype)
        zero, one = constants(x, 0, 1)

        def forward() -> None:
            np.minimum(x, zeros, out=below)
            np.multiply(below, io.weights[0], work)
            np.subtract(x, below, out)
            np.add(out, work, out)  # A = max(X, 0) + slope * min(X, 0)

        def backward() -> None:
            ones.dot(np.multiply(gradient, below, work), io.d_weights[0])  # sum(dA * min(X, 0))
            np.less(x, zero, work)
            np.multiply(work, io.weights[0] - one, work)
            np.add(work, one, work)
            np.multiply(gradient, work, gradient)  # dX = dA * (slope if X < 0 else 1)

        return forward, backward
