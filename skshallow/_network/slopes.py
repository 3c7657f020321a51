"""One net's mean slopes between a background row and given rows: integrated gradients.

See Sundararajan et al. (2017). The background row's encoded inputs are zero on average.
"""

import numpy as np

from .._base.arrays import Array
from ..activations import ActivationFunction
from ..layers import Buffers, Dense
from .network import Network
from .passes import Passes

#: The four points, with weights, that best stand for a standard normal distribution (Max, 1960).
#: Those of Gauss and Hermite overrate the mean of a kinked function by a tenth.
_NORMAL = [(-1.5104, 0.1631), (-0.4528, 0.3369), (0.4528, 0.3369), (1.5104, 0.1631)]


def is_dense_stack(network: Network) -> bool:
    return all(type(node.layer) is Dense or node.layer.training_only for node in network.nodes)


class Path:
    """Row 0 of ``x`` is zero, and row 0 of ``logits`` is the background's.

    Without a closed form, the slopes are taken at ``n_points`` points of the straight path.
    """

    def __init__(self, network: Network, x: Array, n_points: int, spreads: Array | None) -> None:
        """``spreads`` are as in Member. Without them, the background is just the row of zeros."""
        self._x, self._n_points = x, n_points
        self._pass = batch = Passes(network, "inspect").bound(len(x))
        self._is_dense, self._spreads = is_dense_stack(network), spreads
        self._secants: list[tuple[Array, Array | None]] = []
        self._tilt: Array | None = None
        batch.x[...] = x
        for node, io in zip(network.nodes, batch.layers, strict=True):
            io.forward()
            if self._is_dense and isinstance(node.layer, Dense):
                g = node.layer.activation
                secant = self._secant(g, io) if isinstance(g, ActivationFunction) else None
                self._secants.append((io.weights[0], secant))
        self.logits = batch.logits.copy()

    def _secant(self, g: ActivationFunction, io: Buffers) -> Array:
        """Return each unit's mean of ``(g(z) - g(z0)) / (z - z0)``, and put its mean A0 in row 0.

        That is exact for one hidden layer, and DeepLIFT's rule (Shrikumar et al., 2017) for more.
        In the first layer, ``z0`` is taken to be normal, with the spread that it had in training.
        """
        assert io.z is not None
        Z, A, points, deviation = io.z, io.out, [(0.0, 1.0)], 0.0
        if self._spreads is not None and not self._secants:
            points, deviation = _NORMAL, self._spreads.sum(0, Z.dtype)
            self._tilt = np.zeros_like(Z)
        Z0 = np.array([Z[0] + point * deviation for point, _ in points])
        A0, tangents = g.function(Z0.copy()), np.broadcast_to(g.derivative(Z0.copy()), Z0.shape)
        mean, tiny = np.zeros_like(Z), np.finfo(Z.dtype).eps ** 0.6
        for (point, weight), z0, a0, tangent in zip(points, Z0, A0, tangents, strict=True):
            run, secant = Z - z0, A - a0
            secant /= run
            np.copyto(secant, tangent, where=np.abs(run, run) < tiny)
            secant *= weight
            mean += secant
            if self._tilt is not None and point:
                secant *= point
                self._tilt += secant
        A[0] = np.array([weight for _, weight in points]) @ A0
        return mean

    def slopes(self, d_logits: Array) -> tuple[Array, Array | float]:
        """Return the mean gradient of ``d_logits . logits`` by the input.

        Also return what each column's share lacks beyond its inputs times those slopes, because the
        background's own inputs vary together with the slopes.
        """
        if not self._is_dense:
            return self._sampled_slopes(d_logits), 0.0
        for W, secant in reversed(self._secants):
            d_A = d_logits
            d_logits = (d_A if secant is None else d_A * secant) @ W.T
        if self._tilt is None or self._spreads is None:
            return d_logits, 0.0
        return d_logits, -(d_A * self._tilt)[1:] @ self._spreads.T.astype(d_A.dtype)

    def _sampled_slopes(self, d_logits: Array) -> Array:
        batch, total = self._pass, np.zeros_like(self._x)
        for point in range(self._n_points):
            np.multiply(self._x, (point + 0.5) / self._n_points, batch.x)
            batch.forward()
            batch.d_logits[...] = d_logits
            batch.backward()
            total += batch.d_x
        return total / self._n_points
