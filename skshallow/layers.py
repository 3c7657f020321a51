"""Layers of the hidden stack. Every buffer is shaped rows x units."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from ._base.arrays import Array, Step, constants, product, scratch
from ._base.checks import check_choice, check_count, check_number
from ._base.plugin import Plugin
from .activations import ActivationFunction, Identity
from .initializers import Initializer

__all__ = [
    "Activation",
    "BatchNormalization",
    "Buffers",
    "Dense",
    "Dropout",
    "GaussianNoise",
    "Layer",
    "LayerNormalization",
    "PReLU",
]


@dataclass
class Buffers:
    """The arrays that a layer is bound to. They are made once; write into them in place.

    Attributes
    ----------
    x, out
        The layer's input, which it must not change, and its output.
    d_out, d_x
        The gradient of the loss by ``out``, which is given, and by ``x``, which ``backward`` fills.
    weights, d_weights
        The arrays of `Layer.initial_weights`, and their gradients, which ``backward`` fills.
    statistics
        The arrays of `Layer.initial_statistics`, which the layer may update while training.
    training
        False when predicting. Then ``backward`` is never called.
    needs_d_x
        False where no layer below has weights, so that ``d_x`` may be skipped.
    rng
        The source of any randomness while training.
    folded
        For a first `Dense` layer: ``x`` with a column of ones, ``[W; b]`` and its gradient.
    """

    x: Array
    out: Array
    d_out: Array
    d_x: Array
    weights: list[Array]
    d_weights: list[Array]
    statistics: list[Array]
    training: bool
    needs_d_x: bool
    rng: np.random.Generator
    folded: tuple[Array, Array, Array] | None = None


class Layer(Plugin):
    """Base class of layers: write `bind`, and whichever other method differs from the default."""

    #: Whether ``d_x`` and ``d_out`` may be one array, which saves a copy.
    in_place: ClassVar[bool] = False
    #: Whether the layer is left out when predicting.
    training_only: ClassVar[bool] = False

    def output_width(self, n_inputs: int) -> int:
        """Return the number of outputs. By default it is the number of inputs."""
        return n_inputs

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[Array]:
        """Return the arrays that the optimizer trains."""
        return []

    def initial_statistics(self, n_inputs: int) -> list[Array]:
        """Return the arrays that the layer keeps up to date itself."""
        return []

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        """Return ``(forward, backward)``, two functions without arguments that work on ``io``."""
        raise NotImplementedError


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

    def validate(self) -> None:
        check_count("units", self.units)
        check_number("l1", self.l1, "[0, inf)")
        check_number("l2", self.l2, "[0, inf)")
        check_choice("use_bias", self.use_bias, True, False)

    def split(self) -> list[Layer]:
        """Return the linear part, then the activation as a layer of its own if there is one."""
        linear = copy.copy(self)
        linear.activation = None
        if self.activation is None or type(self.activation) is Identity:
            return [linear]
        return [linear, Activation(self.activation)]

    def without_initializer(self) -> Layer:
        layer = copy.copy(self)
        layer.initializer = None
        return layer

    def output_width(self, n_inputs: int) -> int:
        return int(self.units)

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[Array]:
        assert isinstance(self.initializer, Initializer)
        kernel = np.asarray(self.initializer.draw(n_inputs, self.units, rng))
        if kernel.shape != (n_inputs, self.units):
            raise ValueError(
                f"{self.initializer!r} drew the shape {kernel.shape}, not {n_inputs, self.units}."
            )
        return [kernel, np.zeros(self.units)] if self.use_bias else [kernel]

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        x, kernel, d_kernel = io.folded or (io.x, io.weights[0], io.d_weights[0])
        out, d_out = io.out, io.d_out
        forward = [product(x, kernel, out)]
        backward = [product(x.T, d_out, d_kernel)]
        if self.use_bias and not io.folded:
            forward.append(partial(np.add, out, io.weights[1], out))
            backward.append(partial(np.ones(len(out), out.dtype).dot, d_out, io.d_weights[1]))
        if io.needs_d_x:
            backward.append(product(d_out, kernel.T, io.d_x))
        return _in_turn(forward), _in_turn(backward)


def _in_turn(steps: list[Step]) -> Step:
    def run() -> None:
        for step in steps:
            step()

    return steps[0] if len(steps) == 1 else run


@dataclass(repr=False, eq=False)
class Activation(Layer):
    """Applies an activation, given by name or as an object."""

    activation: str | ActivationFunction
    named: ClassVar[Mapping[str, str]] = {"activation": "activation"}
    in_place = True

    def validate(self) -> None:
        if self.activation is None:
            raise ValueError("An Activation layer needs an activation; got None.")

    @property
    def overwrites_input(self) -> bool:
        return isinstance(self.activation, ActivationFunction) and self.activation.overwrites_input

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        assert isinstance(self.activation, ActivationFunction)
        return self.activation.bind(io.x, io.out, io.d_out)


def _noise_source(
    io: Buffers, draw: Callable[[np.random.Generator, int], Array]
) -> Callable[[], Array]:
    """Return a function that gives a random window on one pool of noise.

    Fresh random numbers for each batch would cost more than the rest of the step.
    """
    size, shape, windows = io.x.size, io.x.shape, 16384
    pool = draw(np.random.default_rng(0), size + windows).astype(io.x.dtype)

    def window() -> Array:
        start = int(io.rng.random() * windows)
        return pool[start : start + size].reshape(shape)

    return window


@dataclass(repr=False, eq=False)
class Dropout(Layer):
    """While training, zeroes a share ``rate`` of the inputs and scales up the rest.

    From Srivastava et al. (2014).
    """

    rate: float
    in_place = True
    training_only = True

    def validate(self) -> None:
        check_number("The dropout rate", self.rate, "[0, 1)")

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        masks = _noise_source(io, lambda rng, n: (rng.random(n) >= self.rate) / (1 - self.rate))
        mask = io.x

        def forward() -> None:
            nonlocal mask
            mask = masks()
            np.multiply(io.x, mask, io.out)

        return forward, lambda: np.multiply(io.d_out, mask, io.d_x)


@dataclass(repr=False, eq=False)
class GaussianNoise(Layer):
    """While training, adds normal noise with standard deviation ``stddev``."""

    stddev: float
    in_place = True
    training_only = True

    def validate(self) -> None:
        check_number("stddev", self.stddev, "[0, inf)")

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        noise = _noise_source(io, lambda rng, n: rng.normal(0, self.stddev, n))
        return lambda: np.add(io.x, noise(), io.out), lambda: None


class _Normalization(Layer):
    """Standardises along one axis, then applies a learned scale and shift to each unit."""

    epsilon: float
    in_place = True

    def validate(self) -> None:
        check_number("epsilon", self.epsilon, "(0, inf)")

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[Array]:
        return [np.ones(n_inputs), np.zeros(n_inputs)]

    def _bind(
        self, io: Buffers, axis: int, moments: Callable[[], tuple[Array, Array]] | None = None
    ) -> tuple[Callable[[], tuple[Array, Array]], Step]:
        """Bind with the moments of ``x`` along ``axis``, or with given ones, held constant."""
        x, out, gradient = io.x, io.out, io.d_out
        (scale, shift), (d_scale, d_shift) = io.weights, io.d_weights
        standard, work = scratch(x), scratch(x)
        ones = np.ones(len(x), x.dtype)
        share = np.full(x.shape[axis], 1 / x.shape[axis], x.dtype)
        inverse = scale

        def average(values: Array) -> Array:  # a product is several times as fast as mean()
            result: Array = values.dot(share)[:, None] if axis else share.dot(values)
            return result

        def forward() -> tuple[Array, Array]:
            nonlocal inverse
            mean, variance = moments() if moments else (average(x), None)
            np.subtract(x, mean, standard)
            if variance is None:
                variance = average(np.square(standard, work))
            inverse = 1 / np.sqrt(variance + self.epsilon)
            np.multiply(standard, inverse, standard)
            np.multiply(standard, scale, out)
            np.add(out, shift, out)
            return mean, variance

        def backward() -> None:
            ones.dot(gradient, d_shift)
            ones.dot(np.multiply(gradient, standard, work), d_scale)
            np.multiply(gradient, scale, gradient)
            if not moments:
                along = average(np.multiply(gradient, standard, work))
                np.subtract(gradient, average(gradient), gradient)
                np.subtract(gradient, np.multiply(standard, along, work), gradient)
            np.multiply(gradient, inverse, gradient)

        return forward, backward


@dataclass(repr=False, eq=False)
class LayerNormalization(_Normalization):
    """Standardises each row over its units, then scales and shifts each unit (Ba et al., 2016).

    Its weights are ``[scale, shift]``. ``epsilon`` is added to the variance.
    """

    epsilon: float = 1e-3

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        return self._bind(io, axis=1)


@dataclass(repr=False, eq=False)
class BatchNormalization(_Normalization):
    """Standardises each unit over the batch, then scales and shifts it (Ioffe and Szegedy, 2015).

    Prediction uses moving averages of the mean and the variance, and so does a one-row batch,
    which has no variance. Its weights are ``[scale, shift, mean, variance, batches seen]``.

    Parameters
    ----------
    momentum
        The share of the moving averages that each batch keeps.
    epsilon
        Added to the variance.
    """

    momentum: float = 0.9
    epsilon: float = 1e-3

    def validate(self) -> None:
        super().validate()
        check_number("momentum", self.momentum, "[0, 1)")

    def initial_statistics(self, n_inputs: int) -> list[Array]:
        return [np.zeros(n_inputs), np.ones(n_inputs), np.zeros(1)]

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        mean, variance, count = io.statistics
        alone = len(io.x) == 1
        moving = (lambda: (mean, variance)) if alone or not io.training else None
        normalize, backward = self._bind(io, 0, moving)

        def forward() -> None:
            batch_mean, batch_variance = normalize()
            count[0] += 1
            # A plain average at first, so that the starting values leave no trace.
            share = max(1 - self.momentum, 1 / float(count[0]))
            if alone:
                batch_mean, batch_variance = io.x[0], np.square(io.x[0] - mean)
                share = (1 - self.momentum) / 32  # a row says less than a batch
            np.add(mean, share * (batch_mean - mean), mean)
            np.add(variance, share * (batch_variance - variance), variance)

        return forward if io.training else normalize, backward


@dataclass(repr=False, eq=False)
class PReLU(Layer):
    """A leaky rectifier that learns each unit's slope below zero (He et al., 2015)."""

    initial_slope: float = 0.25
    in_place = True

    def validate(self) -> None:
        check_number("initial_slope", self.initial_slope, "(-inf, inf)")

    def initial_weights(self, n_inputs: int, rng: np.random.Generator) -> list[Array]:
        return [np.full(n_inputs, self.initial_slope)]

    def bind(self, io: Buffers) -> tuple[Step, Step]:
        x, out, gradient = io.x, io.out, io.d_out
        zeros, below, work = scratch(x), scratch(x), scratch(x)
        ones = np.ones(len(x), x.dtype)
        zero, one = constants(x, 0, 1)

        def forward() -> None:
            np.minimum(x, zeros, out=below)
            np.multiply(below, io.weights[0], work)
            np.subtract(x, below, out)
            np.add(out, work, out)

        def backward() -> None:
            ones.dot(np.multiply(gradient, below, work), io.d_weights[0])
            np.less(x, zero, work)
            np.multiply(work, io.weights[0] - one, work)
            np.add(work, one, work)
            np.multiply(gradient, work, gradient)

        return forward, backward
