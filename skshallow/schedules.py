"""Schedules scale the peak rate, ``learning_rate_init``, step by step."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from ._base.checks import check_number
from ._base.plugin import Plugin
from ._base.registry import Registry

__all__ = [
    "Adaptive",
    "Automatic",
    "Clock",
    "Constant",
    "Cosine",
    "FunctionSchedule",
    "InverseScaling",
    "Linear",
    "Schedule",
    "registry",
]


@dataclass(slots=True)
class Clock:
    """How far training has come.

    Attributes
    ----------
    step
        The steps that this optimizer has taken.
    rows
        The rows seen in all finished epochs and ``partial_fit`` calls.
    plateaus
        How often progress has stalled for ``n_iter_no_change`` epochs.
    progress
        The share of this ``fit`` that is done, from 0 to 1. None under ``partial_fit``.
    """

    step: int = 0
    rows: int = 0
    plateaus: int = 0
    progress: float | None = None


@dataclass(repr=False, eq=False)
class Schedule(Plugin):
    """Base class of schedules: write `factor`.

    Parameters
    ----------
    warmup
        The rate climbs from zero over this many steps or, if below 1, this share of the fit.
        ``partial_fit`` has no end, so there a share counts as a share of 200 steps.
    """

    warmup: float = 0.0
    #: Whether the rate reaches zero at the end of the fit.
    anneals: ClassVar[bool] = False

    def validate(self) -> None:
        check_number("warmup", self.warmup, "[0, inf)")

    def factor(self, clock: Clock) -> float:
        """Return the multiple of the peak rate for the next step, before any warm-up."""
        raise NotImplementedError

    def outlasts_plateau(self, rate: float) -> bool:
        """Return whether to go on, rather than stop, when progress stalls at this rate."""
        return False


class FunctionSchedule(Schedule):
    """A plain function in the role of `factor`. ``learning_rate`` wraps a function in this."""

    def __init__(self, function: Callable[[Clock], float], warmup: float = 0.0) -> None:
        self.function = function
        self.warmup = warmup

    def factor(self, clock: Clock) -> float:
        factor = self.function(clock)
        if not 0 <= factor < math.inf:
            raise ValueError(f"The schedule must return a factor of 0 or more; got {factor!r}.")
        return factor


class Constant(Schedule):
    """The peak rate throughout."""

    def factor(self, clock: Clock) -> float:
        return 1.0


@dataclass(repr=False, eq=False)
class InverseScaling(Schedule):
    """``1 / (rows + 1) ** power_t``, as MLPClassifier's ``"invscaling"``."""

    power_t: float = 0.5

    def validate(self) -> None:
        super().validate()
        check_number("power_t", self.power_t, "[0, inf)")

    def factor(self, clock: Clock) -> float:
        return math.pow(clock.rows + 1, -self.power_t)


@dataclass(repr=False, eq=False)
class Adaptive(Schedule):
    """Divides the rate by ``divisor`` at each plateau, and stops at one below ``min_rate``."""

    divisor: float = 5.0
    min_rate: float = 1e-6

    def validate(self) -> None:
        super().validate()
        check_number("divisor", self.divisor, "(1, inf)")
        check_number("min_rate", self.min_rate, "[0, inf)")

    def factor(self, clock: Clock) -> float:
        return math.pow(self.divisor, -clock.plateaus)

    def outlasts_plateau(self, rate: float) -> bool:
        return rate > self.min_rate


class Linear(Schedule):
    """Falls in a straight line to zero at ``max_iter``."""

    anneals = True

    def factor(self, clock: Clock) -> float:
        return 1 - _progress(self, clock)


class Cosine(Schedule):
    """Falls along half a cosine wave to zero at ``max_iter`` (Loshchilov and Hutter, 2017)."""

    anneals = True

    def factor(self, clock: Clock) -> float:
        return (1 + math.cos(math.pi * _progress(self, clock))) / 2


@dataclass(repr=False, eq=False)
class Automatic(Linear):
    """The default: `Linear` in ``fit``; ``1 / sqrt(1 + rows / 1000)`` in ``partial_fit``."""

    warmup: float = 0.05

    def factor(self, clock: Clock) -> float:
        if clock.progress is None:
            return 1 / math.sqrt(1 + clock.rows / 1000)
        return super().factor(clock)


def _progress(schedule: Schedule, clock: Clock) -> float:
    if clock.progress is None:
        raise ValueError(
            f"The {type(schedule).__name__} schedule needs to know when training ends, and "
            'partial_fit has no end. Use learning_rate="auto", "constant" or "invscaling".'
        )
    return clock.progress


registry: Registry[Schedule] = Registry(
    "schedule",
    Schedule,
    {
        "adaptive": Adaptive(),
        "auto": Automatic(),
        "constant": Constant(),
        "cosine": Cosine(),
        "invscaling": InverseScaling(),
        "linear": Linear(),
    },
)
