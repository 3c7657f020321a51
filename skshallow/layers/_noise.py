"""Layers that add noise while training."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._base.arrays import Array, Step
from .._base.checks import check_number
from ._layer import Buffers, Layer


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
