"""Losses, computed from the logits."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ._base.arrays import Array
from ._base.checks import check_choice, check_number, is_auto
from ._base.links import LINKS
from ._base.plugin import Plugin
from ._base.registry import Registry

__all__ = ["CrossEntropy", "Focal", "Loss", "registry"]


class Loss(Plugin):
    """Base class of losses: write `value` and `gradient`.

    ``logits`` and ``targets`` are shaped rows x outputs. With ``softmax``, the outputs are three
    or more exclusive classes. Without, each is a sigmoid: one for two classes, or one per label.
    The engine applies sample weights and takes the mean.
    """

    def value(self, logits: Array, targets: Array, softmax: bool) -> Array:
        """Return the loss of each row."""
        raise NotImplementedError

    def gradient(self, logits: Array, targets: Array, softmax: bool, out: Array) -> None:
        """Write the gradient of each row's loss by its logits into ``out``."""
        raise NotImplementedError

    def soften(self, targets: Array, softmax: bool, prior: Array) -> None:
        """Change the 0/1 training targets in place. ``prior`` is each output's mean target."""


@dataclass(repr=False, eq=False)
class CrossEntropy(Loss):
    """``-sum(y * log(p))``, with label smoothing (Szegedy et al., 2016).

    Parameters
    ----------
    label_smoothing
        The share of each target that is spread over all classes. ``"auto"`` is a little where
        calibration undoes it, and else none.
    smooth_toward
        ``"uniform"`` spreads it evenly. ``"prior"`` spreads it by class frequency, which leaves
        a rare class rare.
    """

    label_smoothing: float | Literal["auto"] = 0.0
    smooth_toward: str = "uniform"

    def validate(self) -> None:
        if not is_auto(self.label_smoothing):
            check_number("label_smoothing", self.label_smoothing, "[0, 1)")
        check_choice("smooth_toward", self.smooth_toward, "uniform", "prior")

    def soften(self, targets: Array, softmax: bool, prior: Array) -> None:
        if self.label_smoothing and self.label_smoothing != "auto":
            even = 1 / targets.shape[1] if softmax else 0.5
            spread = prior.astype(targets.dtype) if self.smooth_toward == "prior" else even
            targets *= 1 - self.label_smoothing
            targets += self.label_smoothing * spread

    def value(self, logits: Array, targets: Array, softmax: bool) -> Array:
        result: Array = -np.add.reduce(LINKS[softmax].log_likelihoods(logits, targets), 1)
        return result

    def gradient(self, logits: Array, targets: Array, softmax: bool, out: Array) -> None:
        np.subtract(LINKS[softmax].probabilities(logits, out), targets, out)  # dZ = P - Y


@dataclass(repr=False, eq=False)
class Focal(Loss):
    """``-sum(y * (1 - p)^gamma * log(p))``, which heeds easy rows less (Lin et al., 2017).

    ``gamma=0`` is cross-entropy. The paper's alpha is the estimator's ``class_weight``.
    """

    gamma: float = 2.0

    def validate(self) -> None:
        check_number("gamma", self.gamma, "[0, inf)")

    def value(self, logits: Array, targets: Array, softmax: bool) -> Array:
        log_p = np.minimum(LINKS[softmax].log_likelihoods(logits, targets), 0)
        result: Array = -((-np.expm1(log_p)) ** self.gamma * log_p).sum(1)
        return result

    def gradient(self, logits: Array, targets: Array, softmax: bool, out: Array) -> None:
        # The cross-entropy gradient, times the loss's slope by -log(p).
        log_p = np.minimum(LINKS[softmax].log_likelihoods(logits, targets), -1e-12)
        miss = -np.expm1(log_p)
        LINKS[softmax].probabilities(logits, out)
        out -= targets
        out *= miss**self.gamma * (1 - self.gamma * np.exp(log_p) * log_p / miss)


registry: Registry[Loss] = Registry(
    "loss",
    Loss,
    {
        "auto": CrossEntropy("auto", "prior"),
        "cross_entropy": CrossEntropy(),
        "focal": Focal(),
        "log_loss": CrossEntropy(),
    },
    group="losses",
)
