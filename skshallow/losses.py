"""Losses, computed from the logits."""

from dataclasses import dataclass

import numpy as np

from ._base.arrays import Array
from ._base.checks import check_choice, check_number
from ._base.links import log_probabilities, training_probabilities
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
        The share of each target that is spread over all classes.
    smooth_toward
        ``"uniform"`` spreads it evenly. ``"prior"`` spreads it by class frequency, which leaves
        a rare class rare.
    """

    label_smoothing: float = 0.0
    smooth_toward: str = "uniform"

    def validate(self) -> None:
        check_number("label_smoothing", self.label_smoothing, "[0, 1)")
        check_choice("smooth_toward", self.smooth_toward, "uniform", "prior")

    def soften(self, targets: Array, softmax: bool, prior: Array) -> None:
        if self.label_smoothing:
            even = 1 / targets.shape[1] if softmax else 0.5
            spread = prior.astype(targets.dtype) if self.smooth_toward == "prior" else even
            targets *= 1 - self.label_smoothing
            targets += self.label_smoothing * spread

    def value(self, logits: Array, targets: Array, softmax: bool) -> Array:
        terms = log_probabilities(logits, softmax)
        if softmax:
            terms *= targets
        else:
            terms += (targets - 1) * logits  # log(1 - p) is log(p) - logit
        result: Array = -np.add.reduce(terms, 1)
        return result

    def gradient(self, logits: Array, targets: Array, softmax: bool, out: Array) -> None:
        training_probabilities(logits, out, softmax)
        np.subtract(out, targets, out)


@dataclass(repr=False, eq=False)
class Focal(Loss):
    """``-sum(y * (1 - p)^gamma * log(p))``, which heeds easy rows less (Lin et al., 2017).

    ``gamma=0`` is cross-entropy. The paper's alpha is the estimator's ``class_weight``.
    """

    gamma: float = 2.0

    def validate(self) -> None:
        check_number("gamma", self.gamma, "[0, inf)")

    def value(self, logits: Array, targets: Array, softmax: bool) -> Array:
        log_p = self._log_true(logits, targets, softmax)
        result: Array = -((-np.expm1(log_p)) ** self.gamma * log_p).sum(1)
        return result

    def gradient(self, logits: Array, targets: Array, softmax: bool, out: Array) -> None:
        # The cross-entropy gradient, times the loss's slope by -log(p).
        log_p = np.minimum(self._log_true(logits, targets, softmax), -1e-12)
        miss = -np.expm1(log_p)
        training_probabilities(logits, out, softmax)
        out -= targets
        out *= miss**self.gamma * (1 - self.gamma * np.exp(log_p) * log_p / miss)

    @staticmethod
    def _log_true(logits: Array, targets: Array, softmax: bool) -> Array:
        """Return the log-probability of the truth: one column, or one for each sigmoid."""
        if not softmax:
            return log_probabilities(logits * (2 * targets - 1), False)
        result: Array = (log_probabilities(logits, True) * targets).sum(1, keepdims=True)
        return result


registry: Registry[Loss] = Registry(
    "loss",
    Loss,
    {
        "auto": CrossEntropy(smooth_toward="prior"),
        "cross_entropy": CrossEntropy(),
        "focal": Focal(),
        "log_loss": CrossEntropy(),
    },
    group="losses",
)
