"""A scikit-learn scorer on the validation rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import config_context

from .._base.arrays import Array
from .._network.model import Member, Model
from .data import Examples


class Scoring:
    """Scores a member in training, on the rows as the user gave them."""

    def __init__(
        self,
        scorer: Callable[..., float],
        estimator: Any,
        model: Model,
        member: Member,
        validation: Examples,
        training: Examples,
    ) -> None:
        """``estimator`` predicts with the member itself, not with a copy."""
        self._scorer, self._estimator, self._member = scorer, estimator, member
        self._shift, rows = model.tally.class_shift, validation.rows
        if validation.encoded is training.encoded:
            rows = np.concatenate([rows, _missing_classes(validation, training)])
        codes = validation.codes[rows]
        self._rows = validation.encoded.table.take(rows).native, model.labels.decode(codes)
        weights = None if validation.weights is None else validation.weights[rows]
        if self._shift is not None and self._shift.any():
            by_class = self._shift if model.labels.softmax else np.append(0, self._shift)
            weights = np.exp(by_class)[codes] * (1 if weights is None else weights)
        self._options = {} if weights is None else {"sample_weight": weights}

    def __call__(self) -> float:
        bias = self._member.network.output_bias
        unshifted = bias.copy()
        self._member.shift_classes(self._shift)
        self._member.revision += 1
        try:
            with config_context(skip_parameter_validation=True):  # half of a small score's time
                return self._score()
        finally:
            bias[...], self._member.class_shift = unshifted, None

    def _score(self) -> float:
        try:
            return float(self._scorer(self._estimator, *self._rows, **self._options))
        except (TypeError, ValueError) as error:
            # No public interface says whether a scorer's metric takes weights.
            if not self._options or not any(x in str(error) for x in ("sample_weight", "routing")):
                raise
        self._options = {}
        return self._score()


def _missing_classes(held: Examples, training: Examples) -> Array:
    """Return a training row for each class, or value of a label, that the hold-out lacks.

    Many scorers are undefined without them.
    """
    have, offered = (each.codes[each.rows].reshape(len(each.rows), -1) for each in (held, training))
    lent = [training.rows[:0]]
    for own, others in zip(have.T, offered.T, strict=True):
        values, first = np.unique(others, return_index=True)
        lent.append(training.rows[first[~np.isin(values, own)]])
    return np.unique(np.concatenate(lent))
