"""Which columns matter: overall, and for one row."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.ticker import PercentFormatter
from scipy import sparse

from .._base.arrays import Array
from .._classifier import ShallowNetClassifier
from .._columns.schema import checked_table
from ._display import Display, literal


class _Bars(Display):
    def _bars(
        self, ax: Any, names: Sequence[object], values: Array, most: int
    ) -> tuple[Any, Array]:
        """Label a row for each of the largest values, and one for the rest. Return those values."""
        order = np.argsort(-np.abs(values), kind="stable")
        shown, rest = (order, order[:0]) if len(order) <= most else np.split(order, [most - 1])
        labels, values = (
            [literal(names[j]) for j in shown],
            np.append(values[shown], values[rest].sum()),
        )
        labels += [f"{len(rest):,} other columns"] if len(rest) else []
        ax = self._axes(ax, (6.4, 1.4 + 0.3 * len(labels)))
        ax.set_yticks(range(len(labels)), labels)
        ax.set_ylim(len(labels) - 0.4, -0.6)
        ax.spines[["top", "right"]].set_visible(False)
        return ax, values[: len(labels)]


class FeatureImportanceDisplay(_Bars):
    """A bar for each column's importance, the largest first.

    Parameters
    ----------
    importances, feature_names
        An entry for each column.
    max_features
        The most bars. The last one sums the rest.
    """

    def __init__(
        self, importances: Array, feature_names: Sequence[object], max_features: int = 15
    ) -> None:
        self.importances, self.feature_names = importances, feature_names
        self.max_features = max_features

    @classmethod
    def from_estimator(
        cls, estimator: ShallowNetClassifier, *, max_features: int = 15, ax: Any = None
    ) -> Self:
        """Plot ``feature_importances_``."""
        names = estimator._column_names()
        return cls(estimator.feature_importances_, names, max_features).plot(ax=ax)

    def plot(self, ax: Any = None) -> Self:
        ax, values = self._bars(ax, self.feature_names, self.importances, self.max_features)
        self.bars_ = ax.barh(range(len(values)), values)
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        ax.set_xlabel("Share of the decisions")
        return self


class ExplanationDisplay(_Bars):
    """One row's reasons, as steps from the average row's logit to its own.

    Parameters
    ----------
    values, feature_names
        Each column's share, and its label.
    base_value
        The average row's logit.
    class_name
        The class whose logit this is.
    max_features
        The most steps. The last one sums the rest.
    """

    def __init__(
        self,
        values: Array,
        feature_names: Sequence[object],
        base_value: float,
        class_name: object,
        max_features: int = 10,
    ) -> None:
        self.values, self.feature_names, self.base_value = values, feature_names, base_value
        self.class_name, self.max_features = class_name, max_features

    @classmethod
    def from_estimator(
        cls,
        estimator: ShallowNetClassifier,
        X: Any,
        *,
        row: int = 0,
        label: Any = None,
        max_features: int = 10,
        ax: Any = None,
    ) -> Self:
        """Explain the row at this position of X, for the class ``label``; else the likeliest."""
        table, classes = checked_table(estimator, X), estimator.classes_.tolist()
        one = table.take(np.array([range(table.n_rows)[row]]))
        if label is not None and label not in classes:
            raise ValueError(f"label must be one of {classes}; got {label!r}.")
        reasons = estimator.explain(one.native)
        values, base = reasons.values[0], reasons.base_values[0]
        if values.ndim == 1:
            values, base = np.c_[-values, values], np.array([-base, base])
        column = np.argmax(values.sum(0) + base) if label is None else classes.index(label)
        names = reasons.feature_names
        if not sparse.issparse(one.matrix):
            names = [
                f"{name} = {_short(cell)}" for name, cell in zip(names, one.first_row, strict=True)
            ]
        return cls(values[:, column], names, base[column], classes[column], max_features).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        ax, values = self._bars(ax, self.feature_names, self.values, self.max_features)
        ends = self.base_value + np.cumsum(values)
        colors = np.where(values > 0, "C3", "C0")
        self.bars_ = ax.barh(range(len(values)), values, left=ends - values, color=colors)
        ax.bar_label(self.bars_, [f"{value:+.2f}" for value in values], padding=3)
        for x, style in (self.base_value, ":"), (ends[-1], "-"):
            ax.axvline(x, color="0.5", linestyle=style, linewidth=1, zorder=0)
        ax.use_sticky_edges = False
        ax.margins(x=0.15)
        name = literal(self.class_name)
        ax.set_xlabel(f"Logit of {name}: from {self.base_value:.2f} (average) to {ends[-1]:.2f}")
        return self


def _short(cell: object) -> str:
    text = f"{cell:.6g}" if isinstance(cell, float | np.floating) else " ".join(str(cell).split())
    return text if len(text) <= 24 else text[:23] + "\N{HORIZONTAL ELLIPSIS}"
