"""Activation functions, and the registry of their names."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ._base.arrays import HALF, Array, Step, constants, scratch, sigmoid
from ._base.checks import check_number
from ._base.derivatives import check_derivative
from ._base.plugin import Plugin
from ._base.registry import Registry

__all__ = [
    "ELU",
    "GELU",
    "SELU",
    "ActivationFunction",
    "FunctionPair",
    "HardSigmoid",
    "HardTanh",
    "Identity",
    "InPlaceActivation",
    "LeakyReLU",
    "Logistic",
    "Mish",
    "ReLU",
    "ReLU6",
    "SiLU",
    "Softplus",
    "Softsign",
    "Tanh",
    "list_activations",
    "register_activation",
    "registry",
]

# exp(-40) is below the precision of float64, and far above float32's slow denormal numbers.
_EXP_LIMIT = 40


class ActivationFunction(Plugin):
    """Base class of activations: write `function` and `derivative`."""

    #: The initializer of a `Dense` layer that has this activation and names none.
    initializer: ClassVar[str] = "glorot_uniform"
    #: Whether `bind` also works when ``z`` and ``out`` are one array, which spares the cache.
    overwrites_input: ClassVar[bool] = False
    #: Whether the function never falls, as ``monotonic_cst`` requires. It is not inherited.
    monotonic: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A subclass of a built-in that changes the mathematics must not inherit its fast path.
        own = vars(cls)
        if "bind" not in own and ("function" in own or "derivative" in own):
            cls.bind = ActivationFunction.bind  # type: ignore[method-assign]
        if "bind" in own and "overwrites_input" not in own:
            cls.overwrites_input = False
        cls.monotonic = own.get("monotonic", False)

    @property
    def name(self) -> str:
        """What summaries, plots and errors call it."""
        return type(self).__name__

    def function(self, z: Array) -> Array:
        """Return the activation of each element."""
        raise NotImplementedError

    def derivative(self, z: Array) -> Array:
        """Return the slope at each element of the input ``z``."""
        raise NotImplementedError

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        """Return ``(forward, backward)`` for these buffers.

        ``forward()`` fills ``out`` from ``z``. ``backward()``, which follows it, multiplies
        ``gradient`` by the slope. Neither may change ``z``.
        """
        # A function that worked in place would corrupt the derivative, so it sees a copy.
        given = scratch(z)

        def forward() -> None:
            given[...] = z
            out[...] = self.function(given)

        def backward() -> None:
            given[...] = z
            np.multiply(gradient, self.derivative(given), gradient)

        return forward, backward


class InPlaceActivation(ActivationFunction):
    """Base class for the fast path: write only `bind`, with no allocation in either step."""

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        raise NotImplementedError

    def function(self, z: Array) -> Array:
        return self._evaluate(z)[0]

    def derivative(self, z: Array) -> Array:
        return self._evaluate(z)[1]

    def _evaluate(self, z: Array) -> tuple[Array, Array]:
        z = np.asarray(z)
        z = z.astype(np.result_type(z, np.float32), copy=False)
        out, slope = np.empty_like(z), np.ones_like(z)
        # The nearest fast path, which a subclass's own `function` may be calling through super().
        binds = (vars(cls).get("bind") for cls in type(self).__mro__)
        bind = next(bind for bind in binds if bind not in (None, ActivationFunction.bind))
        assert bind is not None
        for step in bind(self, z, out, slope):
            step()
        return out, slope


class FunctionPair(ActivationFunction):
    """An activation made of two plain NumPy functions of z: the value and the slope."""

    def __init__(
        self,
        value: Callable[[Array], Array],
        slope: Callable[[Array], Array],
        label: str = "FunctionPair",
    ) -> None:
        self.value = value
        self.slope = slope
        self.label = label

    @property
    def name(self) -> str:
        return self.label

    def function(self, z: Array) -> Array:
        return self.value(z)

    def derivative(self, z: Array) -> Array:
        return self.slope(z)


class Identity(InPlaceActivation):
    """``z``. Named ``"identity"`` or ``"linear"``."""

    monotonic = True

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        return partial(np.copyto, out, z), lambda: None


class Logistic(InPlaceActivation):
    """``1 / (1 + exp(-z))``. Named ``"logistic"`` or ``"sigmoid"``."""

    monotonic = True
    overwrites_input = True

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        (one,), rest = constants(z, 1), scratch(z)

        def backward() -> None:
            np.subtract(one, out, rest)
            np.multiply(gradient, rest, gradient)
            np.multiply(gradient, out, gradient)

        return partial(sigmoid, z, out), backward


class Tanh(InPlaceActivation):
    """``tanh(z)``."""

    monotonic = True
    overwrites_input = True

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        (one,), slope = constants(z, 1), scratch(z)

        def backward() -> None:
            np.square(out, slope)
            np.subtract(one, slope, slope)
            np.multiply(gradient, slope, gradient)

        return partial(np.tanh, z, out), backward


class ReLU(InPlaceActivation):
    """``max(z, 0)``."""

    monotonic = True
    overwrites_input = True
    initializer = "he_uniform"

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        # On the raw bits, the sign of `out` is the 0/1 slope, and multiplying by it keeps or
        # zeroes the gradient. That takes half the time of a boolean mask, which NumPy must cast.
        bits = np.dtype(f"u{z.itemsize}")
        out_bits, gradient_bits, slope = out.view(bits), gradient.view(bits), scratch(z).view(bits)

        def backward() -> None:
            np.sign(out_bits, slope)
            np.multiply(gradient_bits, slope, gradient_bits)

        # maximum is vectorised against an array, but not against a scalar.
        return partial(np.maximum, z, scratch(z), out=out), backward


@dataclass(repr=False, eq=False)
class LeakyReLU(InPlaceActivation):
    """``z`` above zero and ``negative_slope * z`` below (Maas et al., 2013)."""

    negative_slope: float = 0.01
    monotonic = True
    initializer = "he_uniform"

    def validate(self) -> None:
        check_number("negative_slope", self.negative_slope, "[0, 1]")

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        zero, low, one = constants(z, 0, self.negative_slope, 1)
        slope = scratch(z)

        def forward() -> None:
            np.multiply(z, low, out)
            np.maximum(z, out, out=out)

        def backward() -> None:
            np.greater(z, zero, slope)
            slope.clip(low, one, slope)
            np.multiply(gradient, slope, gradient)

        return forward, backward


def _bind_exponential(
    z: Array, out: Array, gradient: Array, alpha: float, scale: float
) -> tuple[Step, Step]:
    below, above = scratch(z), scratch(z)
    ceiling = float(np.finfo(z.dtype).max) / scale**2
    zero, floor, top, gain, depth, jump = constants(
        z, 0, -_EXP_LIMIT, ceiling, scale, scale * alpha, scale * (1 - alpha)
    )

    def forward() -> None:
        z.clip(floor, zero, below)
        np.exp(below, below)
        z.clip(zero, top, out)
        if scale != 1:
            np.multiply(out, gain, out)
        if alpha != 1:
            np.multiply(below, depth, below)
        np.subtract(below, depth, above)
        np.add(out, above, out)

    def backward() -> None:
        if alpha != 1:
            np.greater(z, zero, above)
            np.multiply(above, jump, above)
            np.add(below, above, below)
        np.multiply(gradient, below, gradient)

    return forward, backward


@dataclass(repr=False, eq=False)
class ELU(InPlaceActivation):
    """``z`` above zero and ``alpha * (exp(z) - 1)`` below (Clevert et al., 2015)."""

    alpha: float = 1.0
    monotonic = True
    initializer = "he_uniform"

    def validate(self) -> None:
        check_number("alpha", self.alpha, "[0, inf)")

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        return _bind_exponential(z, out, gradient, self.alpha, 1)


class SELU(InPlaceActivation):
    """ELU scaled so that layers keep mean 0 and variance 1 (Klambauer et al., 2017)."""

    monotonic = True
    initializer = "lecun_normal"
    alpha: ClassVar[float] = 1.6732632423543772
    scale: ClassVar[float] = 1.0507009873554805

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        return _bind_exponential(z, out, gradient, self.alpha, self.scale)


class GELU(InPlaceActivation):
    """``z/2 * (1 + tanh(sqrt(2/pi) * (z + 0.044715 z^3)))`` (Hendrycks and Gimpel, 2016).

    This is the paper's tanh form, within 0.0005 of the exact one and far faster in NumPy.
    """

    initializer = "he_uniform"
    linear: ClassVar[float] = math.sqrt(2 / math.pi)
    cubic: ClassVar[float] = 0.044715 * linear

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        bounded, square, gate = scratch(z), scratch(z), scratch(z)
        low, high, one, linear, cubic, d_linear, d_cubic = constants(
            z, -10, 10, 1, self.linear, self.cubic, 2 * self.linear, 6 * self.cubic
        )

        def forward() -> None:
            z.clip(low, high, bounded)  # the gate is exactly 0 or 1 beyond, and z^3 stays finite
            np.square(bounded, square)
            np.multiply(square, cubic, gate)
            np.add(gate, linear, gate)
            np.multiply(gate, bounded, gate)
            np.tanh(gate, gate)
            np.multiply(gate, HALF, gate)
            np.add(gate, HALF, gate)
            np.multiply(z, gate, out)

        def backward() -> None:
            np.multiply(square, d_cubic, square)
            np.add(square, d_linear, square)
            np.subtract(one, gate, bounded)
            np.multiply(bounded, out, bounded)
            np.multiply(bounded, square, bounded)
            np.add(bounded, gate, bounded)
            np.multiply(gradient, bounded, gradient)

        return forward, backward


class SiLU(InPlaceActivation):
    """``z * sigmoid(z)`` (Elfwing et al., 2017). Named ``"silu"`` or ``"swish"``."""

    initializer = "he_uniform"

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        (one,), gate, slope = constants(z, 1), scratch(z), scratch(z)

        def forward() -> None:
            sigmoid(z, gate)
            np.multiply(z, gate, out)

        def backward() -> None:
            np.subtract(one, gate, slope)
            np.multiply(slope, out, slope)
            np.add(slope, gate, slope)
            np.multiply(gradient, slope, gradient)

        return forward, backward


class Softplus(InPlaceActivation):
    """``log(1 + exp(z))``."""

    monotonic = True
    initializer = "he_uniform"

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        low, high, one = constants(z, -_EXP_LIMIT, _EXP_LIMIT, 1)
        power, total = scratch(z), scratch(z)

        def forward() -> None:
            z.clip(low, high, power)
            np.exp(power, power)
            np.add(power, one, total)
            np.log(total, out)
            np.maximum(out, z, out=out)  # beyond the clip, softplus is z

        def backward() -> None:
            np.divide(power, total, power)
            np.multiply(gradient, power, gradient)

        return forward, backward


class Mish(InPlaceActivation):
    """``z * tanh(softplus(z))`` (Misra, 2019)."""

    initializer = "he_uniform"

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        bounded, power, rest, gate = (scratch(z) for _ in range(4))
        low, high, one, two = constants(z, -_EXP_LIMIT, _EXP_LIMIT / 2, 1, 2)

        def forward() -> None:
            # With e = exp(z) and n = e (e + 2), tanh(softplus(z)) is n / (n + 2).
            z.clip(low, high, bounded)
            np.exp(bounded, power)
            np.add(power, two, gate)
            np.multiply(gate, power, gate)
            np.add(gate, two, rest)
            np.divide(gate, rest, gate)
            np.maximum(z, bounded, out=out)
            np.multiply(out, gate, out)

        def backward() -> None:
            np.add(power, one, rest)
            np.divide(power, rest, power)
            np.square(gate, rest)
            np.subtract(one, rest, rest)
            np.multiply(rest, power, rest)
            np.multiply(rest, bounded, rest)
            np.add(rest, gate, rest)
            np.multiply(gradient, rest, gradient)

        return forward, backward


class Softsign(InPlaceActivation):
    """``z / (1 + |z|)``."""

    monotonic = True

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        (one,), shrink = constants(z, 1), scratch(z)

        def forward() -> None:
            np.abs(z, shrink)
            np.add(shrink, one, shrink)
            np.divide(z, shrink, out)

        def backward() -> None:
            np.divide(gradient, shrink, gradient)
            np.divide(gradient, shrink, gradient)

        return forward, backward


def _bind_clip(z: Array, out: Array, gradient: Array, low: float, high: float) -> tuple[Step, Step]:
    inside = np.empty(z.shape, bool)

    def backward() -> None:
        np.equal(z, out, inside)
        np.multiply(gradient, inside, gradient)

    return partial(z.clip, *constants(z, low, high), out=out), backward


class ReLU6(InPlaceActivation):
    """``clip(z, 0, 6)``."""

    monotonic = True
    initializer = "he_uniform"

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        return _bind_clip(z, out, gradient, 0, 6)


class HardTanh(InPlaceActivation):
    """``clip(z, -1, 1)``."""

    monotonic = True

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        return _bind_clip(z, out, gradient, -1, 1)


class HardSigmoid(InPlaceActivation):
    """``clip(z / 6 + 1/2, 0, 1)``."""

    monotonic = True

    def bind(self, z: Array, out: Array, gradient: Array) -> tuple[Step, Step]:
        (sixth,), line = constants(z, 1 / 6), scratch(z)
        clip, mask = _bind_clip(line, out, gradient, 0, 1)

        def forward() -> None:
            np.multiply(z, sixth, line)
            np.add(line, HALF, line)
            clip()

        def backward() -> None:
            mask()
            np.multiply(gradient, sixth, gradient)

        return forward, backward


registry: Registry[ActivationFunction] = Registry(
    "activation",
    ActivationFunction,
    {
        "elu": ELU(),
        "gelu": GELU(),
        "hard_sigmoid": HardSigmoid(),
        "hard_tanh": HardTanh(),
        "identity": Identity(),
        "leaky_relu": LeakyReLU(),
        "linear": Identity(),
        "logistic": Logistic(),
        "mish": Mish(),
        "relu": ReLU(),
        "relu6": ReLU6(),
        "selu": SELU(),
        "sigmoid": Logistic(),
        "silu": SiLU(),
        "softplus": Softplus(),
        "softsign": Softsign(),
        "swish": SiLU(),
        "tanh": Tanh(),
    },
    check=lambda activation: check_derivative(activation.function, activation.derivative),
)


def register_activation(
    name: str, function: Callable[[Array], Array], derivative: Callable[[Array], Array]
) -> None:
    """Name an activation that is given as two NumPy functions of the input z.

    The name then works wherever a built-in one does, in parallel searches and saved models too.
    Registering a name again replaces it; models that are already fitted keep theirs.

    Raises
    ------
    ValueError
        If the name is built in, or ``derivative`` is not the slope of ``function``.

    Examples
    --------
    >>> register_activation("snake", lambda z: z + np.sin(z) ** 2, lambda z: 1 + np.sin(2 * z))
    """
    if not (callable(function) and callable(derivative)):
        raise TypeError("function and derivative must both be callable.")
    registry.register(name, FunctionPair(function, derivative, name))


def list_activations() -> list[str]:
    """Return the names of all activations: built in, registered and installed."""
    return registry.names()
