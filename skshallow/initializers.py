"""Initializers draw the first weights of a layer."""

import math
from dataclasses import dataclass

import numpy as np

from ._base.arrays import Array
from ._base.checks import check_choice, check_number
from ._base.plugin import Plugin
from ._base.registry import Registry

__all__ = ["Initializer", "VarianceScaling", "registry"]


class Initializer(Plugin):
    """Base class of initializers."""

    def draw(self, n_inputs: int, units: int, rng: np.random.Generator) -> Array:
        """Return a matrix shaped ``(n_inputs, units)``."""
        raise NotImplementedError

    def draw_bias(self, n_inputs: int, units: int, rng: np.random.Generator) -> Array:
        """Return the bias that goes with such a matrix. By default it is zero."""
        return np.zeros(units)


@dataclass(repr=False, eq=False)
class VarianceScaling(Initializer):
    """Random weights with mean 0 and variance ``scale / fan``.

    The names ``glorot_*`` (Glorot and Bengio, 2010), ``he_*`` (He et al., 2015) and ``lecun_*``,
    each ending in ``uniform`` or ``normal``, are settings of this class.

    Parameters
    ----------
    scale
        2 suits rectifiers, which silence half of their inputs; 1 suits the rest.
    mode
        ``"fan_in"``, the number of inputs, or ``"fan_avg"``, the mean of inputs and units.
    distribution
        ``"uniform"`` or ``"normal"``.
    biases
        Whether biases are drawn like the matrix, as by MLPClassifier. Else they start at zero.
    """

    scale: float = 1.0
    mode: str = "fan_in"
    distribution: str = "uniform"
    biases: bool = False

    def validate(self) -> None:
        check_number("scale", self.scale, "(0, inf)")
        check_choice("mode", self.mode, "fan_in", "fan_avg")
        check_choice("distribution", self.distribution, "uniform", "normal")
        check_choice("biases", self.biases, True, False)

    def draw(self, n_inputs: int, units: int, rng: np.random.Generator) -> Array:
        return self._rows(n_inputs, n_inputs, units, rng)

    def draw_bias(self, n_inputs: int, units: int, rng: np.random.Generator) -> Array:
        return self._rows(1, n_inputs, units, rng).ravel() if self.biases else np.zeros(units)

    def _rows(self, count: int, n_inputs: int, units: int, rng: np.random.Generator) -> Array:
        fan = n_inputs if self.mode == "fan_in" else (n_inputs + units) / 2
        deviation = math.sqrt(self.scale / max(fan, 1))
        if self.distribution == "normal":
            return rng.normal(0, deviation, (count, units))
        bound = math.sqrt(3) * deviation
        return rng.uniform(-bound, bound, (count, units))


_FAMILIES = {"glorot": (1.0, "fan_avg"), "he": (2.0, "fan_in"), "lecun": (1.0, "fan_in")}

registry: Registry[Initializer] = Registry(
    "initializer",
    Initializer,
    {
        f"{family}_{distribution}": VarianceScaling(scale, mode, distribution)
        for family, (scale, mode) in _FAMILIES.items()
        for distribution in ("uniform", "normal")
    },
)
