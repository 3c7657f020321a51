"""Plots, in scikit-learn's Display convention. They need the ``plot`` extra.

After plotting, each display has ``ax_`` and ``figure_``.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import MaxNLocator

from ._base.arrays import Array
from ._base.registry import Resolver
from ._classifier import ShallowNetClassifier
from .activations import ActivationFunction, list_activations
from .layers import Dense

__all__ = ["ActivationDisplay", "NetworkDisplay", "TrainingCurveDisplay"]


class _Display:
    def _axes(self, ax: Any, size: tuple[float, float] = (6.4, 4.2)) -> Any:
        self.ax_ = plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        return self.ax_


def _literal(text: object) -> str:
    """Keep matplotlib from reading a user's text as a formula."""
    return str(text).replace("$", r"\$")


class TrainingCurveDisplay(_Display):
    """The training and validation loss of each epoch, with the chosen epoch.

    Parameters
    ----------
    history
        An estimator's ``history_``.
    best_epoch
        The epoch to mark, if any.
    first_epoch
        The number of the history's first entry.
    """

    def __init__(
        self,
        history: Mapping[str, Sequence[float]],
        best_epoch: int | None = None,
        first_epoch: int = 1,
    ) -> None:
        self.history, self.best_epoch, self.first_epoch = history, best_epoch, first_epoch

    @classmethod
    def from_estimator(cls, estimator: ShallowNetClassifier, *, ax: Any = None) -> Self:
        """Plot a fitted net. Of an ensemble, pass one of ``estimators_``."""
        history = estimator.history_
        first_epoch = estimator.n_iter_ - len(history["loss"]) + 1
        return cls(history, estimator.best_epoch_, first_epoch).plot(ax=ax)

    def plot(self, ax: Any = None) -> Self:
        ax = self._axes(ax)
        epochs = self.first_epoch + np.arange(len(self.history["loss"]))
        ax.plot(epochs, self.history["loss"], marker=".", markersize=3, label="Training")
        validation = np.asarray(self.history.get("val_loss", ()))
        if len(measured := epochs[np.flatnonzero(~np.isnan(validation))]):
            ax.plot(epochs, validation, marker=".", markersize=3, label="Validation")
            if measured[-1] < epochs[-1]:
                span = measured[-1] + 0.5, epochs[-1]
                ax.axvspan(*span, color="0.93", zorder=0, label="Training on all rows")
        if self.best_epoch is not None:
            label = f"Chosen epoch ({self.best_epoch})"
            ax.axvline(self.best_epoch, color="0.3", linestyle="--", linewidth=1, label=label)
        ax.set(xlabel="Epoch", ylabel="Loss")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.legend()
        return self


class ActivationDisplay(_Display):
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
        """Plot the activations of a fitted net's hidden layers."""
        layers = estimator._fitted().members[0].network.layers
        found = [(i, getattr(layer, "activation", None)) for i, layer in enumerate(layers)]
        activations = {f"Layer {i}: {each.name}": each for i, each in found if each is not None}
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
            panel.set_title(_literal(title))
            panel.grid(alpha=0.3)
        self.axes_[0].legend()
        return self


class NetworkDisplay(_Display):
    """The units of the Dense layers, joined by lines whose colour and width show the weights.

    Parameters
    ----------
    coefs
        Each layer's matrix, inputs x units.
    input_names, output_names
        The labels of the first and the last units.
    max_units
        Of a wider layer, only so many units are drawn: those with the largest weights.
    """

    def __init__(
        self,
        coefs: Sequence[Array],
        input_names: Sequence[object],
        output_names: Sequence[object],
        max_units: int = 12,
    ) -> None:
        self.coefs, self.max_units = coefs, max_units
        self.input_names, self.output_names = input_names, output_names

    @classmethod
    def from_estimator(
        cls, estimator: ShallowNetClassifier, *, max_units: int = 12, ax: Any = None
    ) -> Self:
        """Plot a fitted net. Its inputs are the outputs of the preprocessing."""
        coefs, model = estimator.coefs_, estimator._fitted()
        network = model.members[0].network
        widths = zip(network.layers, network.widths, network.widths[1:], strict=False)
        if any(n_in != n_out and not isinstance(layer, Dense) for layer, n_in, n_out in widths):
            raise ValueError("Cannot draw a net in which a custom layer changes the width.")
        numbered = [f"x{column}" for column in range(model.encoding.n_columns)]
        columns = np.asarray(getattr(estimator, "feature_names_in_", numbered), object)
        outputs = model.labels.classes[-model.labels.n_outputs :].tolist()
        return cls(coefs, model.encoding.names(columns), outputs, max_units).plot(ax=ax)

    def _strongest_units(self) -> list[Array]:
        sizes = [np.linalg.norm(matrix, axis=1) for matrix in self.coefs]
        sizes.append(np.linalg.norm(self.coefs[-1], axis=0))
        return [np.sort(np.argsort(-size, kind="stable")[: self.max_units]) for size in sizes]

    def plot(self, ax: Any = None) -> Self:
        ax, shown = self._axes(ax, (8, 4.8)), self._strongest_units()
        heights = [(len(units) - 1) / 2 - np.arange(len(units)) for units in shown]
        lines = [
            (matrix[source, target], [(depth, y_from), (depth + 1, y_to)])
            for depth, matrix in enumerate(self.coefs)
            for source, y_from in zip(shown[depth], heights[depth], strict=True)
            for target, y_to in zip(shown[depth + 1], heights[depth + 1], strict=True)
        ]
        lines.sort(key=lambda line: abs(line[0]))  # the strong ones on top
        weights = np.array([weight for weight, _ in lines])
        largest = float(np.abs(weights).max()) or 1.0
        edges = LineCollection(
            [segment for _, segment in lines],
            array=weights,
            cmap="coolwarm",
            norm=CenteredNorm(halfrange=largest),
            linewidths=0.3 + 3 * np.abs(weights) / largest,
        )
        ax.add_collection(edges)
        self.figure_.colorbar(edges, ax=ax, label="Weight", shrink=0.7)
        for depth, ys in enumerate(heights):
            ax.scatter([depth] * len(ys), ys, 130, "white", edgecolors="0.2", zorder=3)
        for unit, y in zip(shown[0], heights[0], strict=True):
            ax.text(-0.08, y, _literal(self.input_names[unit]), ha="right", va="center")
        for unit, y in zip(shown[-1], heights[-1], strict=True):
            ax.text(len(self.coefs) + 0.08, y, _literal(self.output_names[unit]), va="center")
        totals = [len(self.coefs[0]), *(matrix.shape[1] for matrix in self.coefs)]
        kinds = ["Input", *["Hidden"] * (len(self.coefs) - 1), "Output"]
        captions = [
            f"{kind}\n{total}" if len(units) == total else f"{kind}\n{len(units)} of {total}"
            for kind, units, total in zip(kinds, shown, totals, strict=True)
        ]
        ax.set_xticks(range(len(shown)), captions)
        ax.set(xlim=(-0.2, len(self.coefs) + 0.5), yticks=[], frame_on=False)
        ax.tick_params(length=0)
        return self
