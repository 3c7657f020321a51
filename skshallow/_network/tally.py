"""Sample and class weights, and their running sums."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._base.arrays import Array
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


def combined(weights: Array | None, factors: Array | None, codes: Array) -> Array | None:
    """Return the product of each row's sample weight and class weight; None if there is neither."""
    if factors is None:
        return weights
    return np.asarray(factors[codes] if weights is None else factors[codes] * weights)


@dataclass
class Tally:
    """Running sums over the rows trained on.

    ``rows`` and ``weight`` count those of non-zero weight, class weights included. ``totals`` is
    each class's weight, and ``sample_totals`` the same before class weights.
    """

    rows: int
    weight: float
    totals: Array
    sample_totals: Array

    @classmethod
    def empty(cls, labels: Labels) -> Self:
        return cls(0, 0.0, np.zeros(len(labels.classes)), np.zeros(len(labels.classes)))

    def add(
        self, labels: Labels, codes: Array, sample_weights: Array | None, class_weight: Any
    ) -> tuple[Self, Array | None]:
        """Return the tally with these rows in it, and the rows' weights."""
        sample_totals = labels.totals(codes, sample_weights)
        so_far = self.sample_totals + sample_totals
        factors = class_factors(class_weight, labels, so_far)
        weights = combined(sample_weights, factors, codes)
        totals = sample_totals if factors is None else sample_totals * factors
        rows = len(codes) if weights is None else int(np.count_nonzero(weights))
        weight = len(codes) if weights is None else float(weights.sum())
        tally = type(self)(self.rows + rows, self.weight + weight, self.totals + totals, so_far)
        return tally, weights

    @property
    def mean_weight(self) -> float:
        return self.weight / self.rows if self.rows else 1.0

    def prior(self, labels: Labels) -> Array:
        """Return each output's mean target, as if half a row of every class had been added."""
        extra = 0.5 * min(1.0, self.mean_weight)
        n_options = 2 if labels.multilabel else len(self.totals)
        shares = (self.totals + extra) / (self.weight + extra * n_options)
        return shares[-labels.n_outputs :]

    def log_prior(self, labels: Labels) -> Array:
        """Return the logits that predict the `prior`."""
        prior = self.prior(labels)
        return np.asarray(np.log(prior if labels.softmax else prior / np.maximum(1 - prior, 1e-16)))
