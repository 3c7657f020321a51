"""Optimizers. The rate is not theirs: it comes from ``learning_rate`` and its schedule."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from ._base.arrays import Array, constants, scaled_adder, scaler
from ._base.checks import check_choice, check_count, check_number, is_auto
from ._base.plugin import Plugin
from ._base.registry import Registry

__all__ = ["LBFGS", "SGD", "Adagrad", "Adam", "AdamW", "Optimizer", "RMSprop", "Solver", "registry"]

Auto: TypeAlias = Literal["auto"]
#: Takes the rate and the number of this step, counted from 1.
Update: TypeAlias = Callable[[float, int], None]


class Solver(Plugin):
    """What ``solver`` takes: an `Optimizer`, which steps batch by batch, or `LBFGS`."""


class Optimizer(Solver):
    """Base class of optimizers: write `bind`.

    The engine applies three settings itself, to any optimizer that has them.

    Attributes
    ----------
    clip_value
        Each element of the gradient is clipped to this size.
    clip_norm
        Then the whole gradient is scaled down to this Euclidean norm.
    weight_decay
        Each step multiplies the penalised parameters by ``1 - rate * weight_decay``.
    """

    #: How many arrays of state, each shaped like the weights and first zero, `bind` is given.
    n_moments: ClassVar[int] = 0
    #: The peak rate for ``learning_rate_init="auto"``, before it is adapted to the data.
    default_rate: ClassVar[float] = 0.02
    #: Whether each weight's update depends on that weight alone. If so, `bind` may be given any
    #: part of the weights: cache-sized pieces, or the rows that a sparse batch touches.
    elementwise: ClassVar[bool] = False

    clip_value: float | None = None
    clip_norm: float | None = None
    weight_decay: float | Auto = 0.0

    def validate(self) -> None:
        for name in ("clip_value", "clip_norm"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), "(0, inf)")
        if not is_auto(self.weight_decay):
            check_number("weight_decay", self.weight_decay, "[0, inf)")

    def bind(self, weights: Array, gradient: Array, moments: Sequence[Array]) -> Update:
        """Return ``update(rate, step)``, which changes ``weights`` and ``moments`` in place.

        The arrays are flat, and ``gradient`` may be overwritten. ``step`` counts from 1.
        """
        raise NotImplementedError


@dataclass(repr=False, eq=False)
class SGD(Optimizer):
    """Gradient descent: ``v = momentum * v - rate * g``, then ``w += v``.

    The defaults are MLPClassifier's. ``SGD(momentum=0)`` is plain gradient descent. With
    ``nesterov``, the step is ``momentum * v - rate * g`` (Sutskever et al., 2013).
    """

    momentum: float = 0.9
    nesterov: bool = True
    clip_value: float | None = None
    clip_norm: float | None = None
    n_moments = 1
    default_rate = 0.25
    elementwise = True

    def validate(self) -> None:
        super().validate()
        check_number("momentum", self.momentum, "[0, 1]")
        check_choice("nesterov", self.nesterov, True, False)

    def bind(self, weights: Array, gradient: Array, moments: Sequence[Array]) -> Update:
        (velocity,), (momentum,) = moments, constants(weights, self.momentum)

        def update(rate: float, step: int) -> None:
            np.multiply(gradient, rate, gradient)
            if self.nesterov or not self.momentum:
                np.subtract(weights, gradient, weights)
            if self.momentum:
                np.multiply(velocity, momentum, velocity)
                np.subtract(velocity, gradient, velocity)
                move = np.multiply(velocity, momentum, gradient) if self.nesterov else velocity
                np.add(weights, move, weights)

        return update


def _bind_adaptive_step(
    weights: Array, gradient: Array, direction: Array, squares: Array, decay: float, epsilon: float
) -> Callable[[float], None]:
    """Return a step along a direction, divided by the root of the decayed sum of squares."""
    (floor,), scale = constants(weights, epsilon), scaler(weights)
    work = np.empty_like(gradient) if direction is gradient else gradient
    add_to_squares, add_to_weights = scaled_adder(work, squares), scaled_adder(work, weights)

    def step(size: float) -> None:
        np.square(gradient, work)
        scale(decay, squares)
        add_to_squares(1.0)  # v = decay * v + g^2
        np.sqrt(squares, work)
        np.add(work, floor, work)
        np.divide(direction, work, work)
        add_to_weights(-size)  # w -= size * direction / (sqrt(v) + epsilon)

    return step


@dataclass(repr=False, eq=False)
class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015), step for step as in MLPClassifier.

    ``beta_1`` and ``beta_2`` are the decays of the gradient's mean and of its mean square.
    ``epsilon`` is added to the root of the latter. ``beta_2="auto"`` is 0.95, or as much more as
    remembers the rarest class from one of its rows to the next.
    """

    beta_1: float = 0.9
    beta_2: float | Auto = 0.999
    epsilon: float = 1e-8
    clip_value: float | None = None
    clip_norm: float | None = None
    n_moments = 2
    elementwise = True

    def validate(self) -> None:
        super().validate()
        check_number("beta_1", self.beta_1, "[0, 1)")
        if not is_auto(self.beta_2):
            check_number("beta_2", self.beta_2, "[0, 1)")
        check_number("epsilon", self.epsilon, "(0, inf)")

    def bind(self, weights: Array, gradient: Array, moments: Sequence[Array]) -> Update:
        # The moments are kept as decayed sums, not means, which saves two passes a step.
        total, squares = moments
        beta_1, beta_2 = float(self.beta_1), float(self.beta_2)
        root = math.sqrt(1 - beta_2)
        scale, add_gradient = scaler(weights), scaled_adder(gradient, total)
        move = _bind_adaptive_step(weights, gradient, total, squares, beta_2, self.epsilon / root)

        def update(rate: float, step: int) -> None:
            scale(beta_1, total)
            add_gradient(1.0)  # m = beta_1 * m + g
            correction = math.sqrt(1 - beta_2**step) / (1 - beta_1**step)
            move(rate * correction * (1 - beta_1) / root)

        return update


@dataclass(repr=False, eq=False)
class AdamW(Adam):
    """Adam with ``weight_decay`` applied apart from the gradient (Loshchilov and Hutter, 2019).

    Parameters
    ----------
    weight_decay
        ``"auto"`` is 0.05 in ``fit``, and 0 in ``partial_fit``, where it would erase a rare class.
    average
        Whether ``partial_fit`` predicts with a running average of the weights.
    """

    weight_decay: float | Auto = 0.01
    average: bool = False

    def validate(self) -> None:
        super().validate()
        check_choice("average", self.average, True, False)


@dataclass(repr=False, eq=False)
class RMSprop(Optimizer):
    """``v = rho * v + (1 - rho) * g^2``, then ``w -= rate * g / (sqrt(v) + epsilon)``."""

    rho: float = 0.9
    epsilon: float = 1e-7
    clip_value: float | None = None
    clip_norm: float | None = None
    n_moments = 1
    default_rate = 0.01
    elementwise = True

    def validate(self) -> None:
        super().validate()
        check_number("rho", self.rho, "[0, 1)")
        check_number("epsilon", self.epsilon, "(0, inf)")

    def bind(self, weights: Array, gradient: Array, moments: Sequence[Array]) -> Update:
        root = math.sqrt(1 - self.rho)
        move = _bind_adaptive_step(
            weights, gradient, gradient, moments[0], self.rho, self.epsilon / root
        )
        return lambda rate, step: move(rate / root)


@dataclass(repr=False, eq=False)
class Adagrad(Optimizer):
    """``v += g^2``, then ``w -= rate * g / (sqrt(v) + epsilon)`` (Duchi et al., 2011)."""

    epsilon: float = 1e-7
    clip_value: float | None = None
    clip_norm: float | None = None
    n_moments = 1
    default_rate = 0.15
    elementwise = True

    def validate(self) -> None:
        super().validate()
        check_number("epsilon", self.epsilon, "(0, inf)")

    def bind(self, weights: Array, gradient: Array, moments: Sequence[Array]) -> Update:
        move = _bind_adaptive_step(weights, gradient, gradient, moments[0], 1, self.epsilon)
        return lambda rate, step: move(rate)


@dataclass(repr=False, eq=False)
class LBFGS(Solver):
    """SciPy's L-BFGS on the gradient of all training rows. An epoch is one iteration.

    It has no rate, batch size or ``partial_fit``, and cannot be used with noise or dropout.

    Parameters
    ----------
    max_fun
        The most evaluations of the loss.
    memory
        The number of past steps from which the curvature is estimated.
    """

    max_fun: int = 15000
    memory: int = 10

    def validate(self) -> None:
        check_count("max_fun", self.max_fun)
        check_count("memory", self.memory)


registry: Registry[Solver] = Registry(
    "optimizer",
    Solver,
    {
        "adagrad": Adagrad(),
        "adam": Adam(),
        "adamw": AdamW(),
        "auto": AdamW(beta_1=0.87, beta_2="auto", weight_decay="auto", average=True),
        "lbfgs": LBFGS(),
        "rmsprop": RMSprop(),
        "sgd": SGD(),
    },
)
