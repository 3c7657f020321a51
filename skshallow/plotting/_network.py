"""The diagram of a net."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm

from .._base.arrays import Array
from .._classifier import ShallowNetClassifier
from ._display import Display, literal


class NetworkDisplay(Display):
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
        """Plot a fitted net. Its inputs are the outputs of the preprocessing.

        The shortcut of a Residual is not drawn.
        """
        coefs, model = estimator.coefs_, estimator._fitted()
        for node in model.members[0].network.walk():
            reshapes = node.n_inputs != node.n_outputs and not (node.linear or node.children)
            if reshapes or (len(node.children) > 1 and not node.layer.chained):
                name = type(node.layer).__name__
                raise ValueError(
                    f"Cannot draw {name}: it branches, or changes the width by itself."
                )
        columns = np.asarray(estimator._column_names(), object)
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
            ax.text(-0.08, y, literal(self.input_names[unit]), ha="right", va="center")
        for unit, y in zip(shown[-1], heights[-1], strict=True):
            ax.text(len(self.coefs) + 0.08, y, literal(self.output_names[unit]), va="center")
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
