"""Layers that standardise their input."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._base.arrays import Array, Step, scratch
from .._base.checks import check_number
from ._layer import Buffers, Layer, Parameter


class _Normalization(Layer):
    """Standardises along one axis, then applies a learned scale and shift to each unit."""

    epsilon: float
    in_place = True

    def validate(self) -> None:
        check_number("epsilon", self.epsilon, "(0, inf)")

    def parameters(self, n_inputs: int) -> list[Parameter]:
        return [Parameter((n_inputs,), 1.0), Parameter((n_inputs,), 0.0)]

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
            np.multiply(standard, inverse, standard)  # S = (X - mean) / deviation
            np.multiply(standard, scale, out)
            np.add(out, shift, out)  # A = S * scale + shift
            return mean, variance

        def backward() -> None:
            ones.dot(gradient, d_shift)  # d_shift = column sums of dA
            ones.dot(np.multiply(gradient, standard, work), d_scale)  # of dA * S
            np.multiply(gradient, scale, gradient)  # dS = dA * scale
            if not moments:  # dS -= mean(dS) + S * mean(dS * S)
                along = average(np.multiply(gradient, standard, work))
                np.subtract(gradient, average(gradient), gradient)
                np.subtract(gradient, np.multiply(standard, along, work), gradient)
            np.multiply(gradient, inverse, gradient)  # dX = dS / deviation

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
