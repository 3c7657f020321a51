"""The course of training."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from matplotlib.ticker import MaxNLocator

from .._classifier import ShallowNetClassifier
from ._display import Display, literal


class TrainingCurveDisplay(Display):
    """The training and validation loss of each epoch, with the chosen epoch.

    Parameters
    ----------
    history
        An estimator's ``history_``.
    best_epoch
        The epoch to mark, if any.
    first_epoch
        The number of the history's first entry.
    score_name
        If given, ``val_score`` is drawn too, under this name, on a second axis, ``score_ax_``.
    """

    def __init__(
        self,
        history: Mapping[str, Sequence[float]],
        best_epoch: int | None = None,
        first_epoch: int = 1,
        score_name: str | None = None,
    ) -> None:
        self.history, self.best_epoch, self.first_epoch = history, best_epoch, first_epoch
        self.score_name = score_name

    @classmethod
    def from_estimator(cls, estimator: ShallowNetClassifier, *, ax: Any = None) -> Self:
        """Plot a fitted net, with the score that it watched, if any.

        Of an ensemble, pass one of ``estimators_``.
        """
        history = estimator.history_
        first_epoch = estimator.n_iter_ - len(history["loss"]) + 1
        name = None
        if estimator._fitted().members[0].monitor == "val_score":
            given = estimator.scoring
            name = (
                "score" if not isinstance(given, str) else "accuracy" if given == "loss" else given
            )
        return cls(history, estimator.best_epoch_, first_epoch, name).plot(ax=ax)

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
        handles, self.score_ax_ = ax.get_legend_handles_labels()[0], None
        if self.score_name is not None:
            self.score_ax_, label = ax.twinx(), f"Validation {literal(self.score_name)}"
            scores = self.history["val_score"]
            handles += self.score_ax_.plot(epochs, scores, "C2", marker=".", ms=3, label=label)
            self.score_ax_.set_ylabel(label)
        (self.score_ax_ or ax).legend(handles=handles, loc="center right")
        return self
