"""Sample and class weights, and their running sums."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

from .._base.arrays import Array
from .._base.links import LINKS
from .._columns.labels import Labels


def as_weights(sample_weight: Any, n_rows: int, name: str = "sample_weight") -> Array | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"{name} is shaped {weights.shape}; expected {(n_rows,)}.")
    if not (weights.min() >= 0 and weights.max() < np.inf):
        raise ValueError(f"{name} must be finite and not negative.")
    return weights


def class_factors(class_weight: Any, labels: Labels, totals: Array) -> Array | None:
    """Return each class's weight, given the classes' total sample weights."""
    if class_weight is None:
        return None
    if labels.multilabel:
        raise ValueError("class_weight does not apply to multilabel targets. Use sample_weight.")
    if not isinstance(class_weight, Mapping):
        present = totals > 0
        return np.asarray(totals.sum() / max(1, present.sum()) / np.where(present, totals, np.inf))
    classes = labels.classes.tolist()
    unknown = [label for label in class_weight if label not in classes]
    # A fold may lack a rare class; but with a class left out too, the key is probably mistyped.
    if unknown and any(label not in class_weight for label in classes):
        raise ValueError(f"class_weight names {unknown}, but the classes are {classes}.")
    factors = [class_weight.get(label, 1.0) for label in classes]
    return as_weights(factors, len(classes), "class_weight")


def _product(*factors: Array | None) -> Array | None:
    given = [factor for factor in factors if factor is not None]
    return reduce(np.multiply, given) if given else None


@dataclass
class Tally:
    """Running sums over the rows trained on.

    ``rows`` and ``weight`` count those of non-zero weight, as the loss weighs them. ``totals`` is
    each class's part of that weight, and ``sample_totals`` its part of the sample weights.

    A loss that weighs a few rows heavily learns them by heart. So where ``class_shift`` is not
    None, the loss gives each class's rows a mean weight of 1, and the class's own weight is added
    to its logit afterwards. For the cross-entropy, both have the same optimum.
    """

    rows: int
    weight: float
    totals: Array
    sample_totals: Array
    class_shift: Array | None = None

    @classmethod
    def empty(cls, labels: Labels, shifts: bool = False) -> Self:
        n_classes, shift = len(labels.classes), np.zeros(labels.n_outputs)
        shifts = shifts and not labels.multilabel
        return cls(0, 0.0, np.zeros(n_classes), np.zeros(n_classes), shift if shifts else None)

    def add(
        self,
        labels: Labels,
        codes: Array,
        sample_weights: Array | None,
        class_weight: Any,
        repeats: Array | None = None,
    ) -> tuple[Self, Array | None]:
        """Return the tally with these rows in it, each so often, and their weights in the loss."""
        sample_totals = labels.totals(codes, _product(sample_weights, repeats))
        so_far = self.sample_totals + sample_totals
        factors = class_factors(class_weight, labels, so_far)
        weights = _product(sample_weights, None if factors is None else factors[codes])
        shift, is_plain = self.class_shift, weights is None and repeats is None
        if is_plain and (shift is None or not np.count_nonzero(shift)):
            rows, totals = len(codes), self.totals + sample_totals
            return type(self)(self.rows + rows, self.weight + rows, totals, so_far, shift), None
        weights = np.ones(len(codes)) if weights is None else weights
        counts = weights > 0 if repeats is None else (weights > 0) * repeats
        each = counts * weights if shift is None else counts
        rows, weight = self.rows + int(counts.sum()), self.weight + float(each.sum())
        tally = type(self)(rows, weight, self.totals + labels.totals(codes, each), so_far)
        if shift is None:
            return tally, weights
        means, tally.class_shift = tally.class_weights(labels, class_weight)
        return tally, weights / means[codes]

    def class_weights(self, labels: Labels, class_weight: Any) -> tuple[Array, Array]:
        """Return the mean weight of each class's rows, and the shift of the logits for that."""
        factors = class_factors(class_weight, labels, self.sample_totals)
        wanted = self.sample_totals if factors is None else self.sample_totals * factors
        known = (self.totals > 0) & (wanted > 0)
        usual = wanted.sum() / self.totals.sum() if known.any() else 1.0
        means = np.where(known, wanted / np.maximum(self.totals, 1), usual)
        shift = np.log(means / usual)
        return means, shift if labels.softmax else np.diff(shift)

    @property
    def mean_weight(self) -> float:
        return self.weight / self.rows if self.rows else 1.0

    def prior(self, labels: Labels) -> Array:
        """Return each output's mean target, as if half a row of every class had been added."""
        extra = 0.5 * min(1.0, self.mean_weight)
        n_options = 2 if labels.multilabel else len(self.totals)
        shares = (self.totals + extra) / (self.weight + extra * n_options)
        return shares[-labels.n_outputs :]

    def guessing_loss(self, labels: Labels) -> float:
        """Return the log loss of predicting the `prior`."""
        logits, prior = self.prior_logits(labels)[None], self.prior(labels)[None]
        return -float(LINKS[labels.softmax].log_likelihoods(logits, prior).sum())

    def prior_logits(self, labels: Labels) -> Array:
        return LINKS[labels.softmax].logits(self.prior(labels))
