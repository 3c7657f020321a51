"""Activations and their slopes."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from .._base.registry import Resolver
from .._classifier import ShallowNetClassifier
from ..activations import ActivationFunction, FunctionPair, list_activations
from ..layers import PReLU
from ._display import Display, literal


def _rectifier(slope: float) -> ActivationFunction:
    return FunctionPair(
        lambda z: np.where(z < 0, slope * z, z), lambda z: np.where(z < 0, slope, 1)
    )


class ActivationDisplay(Display):
    """Activations (solid) with their derivatives (dashed), a panel for each.

    Parameters
    ----------
    activations
        Each activation by its title.
    """

    def __init__(self, activations: Mapping[str, ActivationFunction]) -> None:
        self.activations = activations

    @classmethod
    def from_names(cls, names: Sequence[str] | None = None, *, ax: Any = None) -> Self:
        """Plot these registered activations; by default, all."""
        resolve = Resolver({})
        return cls({n: resolve("activation", n) for n in names or list_activations()}).plot(ax=ax)

    @classmethod
    def from_estimator(cls, estimator: ShallowNetClassifier, *, ax: Any = None) -> Self:
        """Plot the activations of a fitted net's hidden layers; PReLU with its mean slope."""
        network, activations = estimator._fitted().members[0].network, {}
        for number, node in network.numbered():
            if isinstance(node.layer, PReLU):
                slope = float(node.weights[0].of(network.values).mean())
                activations[f"Layer {number}: PReLU ({slope:.2f})"] = _rectifier(slope)
            elif isinstance(g := getattr(node.layer, "activation", None), ActivationFunction):
                activations[f"Layer {number}: {g.name}"] = g
        if not activations:
            raise ValueError("This net has no hidden activation.")
        return cls(activations).plot(ax=ax)

    def plot(self, ax: Any = None, limit: float = 4.0) -> Self:
        """Plot from ``-limit`` to ``limit``. The panels divide ``ax``, and are in ``axes_``."""
        count = len(self.activations)
        columns = min(count, 6)
        rows = -(-count // columns)
        ax = self._axes(ax, (2.2 * columns + 0.5, 2.0 * rows + 0.5))
        self.axes_ = [ax]
        if count > 1:
            ax.set_axis_off()
            grid = ax.get_subplotspec().subgridspec(rows, columns)
            self.axes_ = [self.figure_.add_subplot(grid[index]) for index in range(count)]
        z = np.linspace(-limit, limit, 401)
        for panel, (title, activation) in zip(self.axes_, self.activations.items(), strict=True):
            slope = np.broadcast_to(activation.derivative(z.copy()), z.shape)
            panel.plot(z, activation.function(z.copy()), label="g(z)")
            panel.plot(z, slope, "--", label="g'(z)")
            panel.set_title(literal(title))
            panel.grid(alpha=0.3)
        self.axes_[0].legend()
        return self
