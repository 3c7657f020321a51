"""Measuring a network on validation rows, and fitting its temperature there."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.links import training_probabilities
from .._columns.encoded import BUFFER_CELLS
from .._network.network import Evaluator, Network
from ..losses import Loss
from .examples import Examples, weighted_rows

#: The pull of the log temperature toward 0, in rows. It tames a small or error-free hold-out.
_PRIOR_STRENGTH = 10.0


class Validation:
    """Watches one network. ``temperature`` follows its weights if ``calibrate`` is set."""

    def __init__(
        self, examples: Examples, rows: Array, network: Network, loss: Loss, calibrate: bool
    ) -> None:
        self.temperature = 1.0
        #: The temperature at each measurement.
        self.temperatures: list[float] = []
        self._examples, self._rows = examples, rows
        self._loss, self._calibrate = loss, calibrate
        self._evaluate = Evaluator(network)
        self._codes = examples.codes[rows]
        self._targets = examples.labels.targets(self._codes, network.values.dtype)
        weights = np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
        self._shares = weights / weights.sum()
        small = len(rows) * network.widths[0] <= BUFFER_CELLS
        self._chunks = list(examples.features.chunks(rows)) if small else None

    def _logits(self) -> Array:
        chunks = self._chunks or self._examples.features.chunks(self._rows)
        parts = [self._evaluate(chunk) for chunk in chunks]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def measure(self) -> tuple[float, float]:
        """Return the loss, at the temperature that suits these weights, and the accuracy."""
        labels, logits = self._examples.labels, self._logits()
        self._fit_temperature(logits, steps=1)  # one a time keeps up with the epochs
        self.temperatures.append(self.temperature)
        right = labels.choose(logits) == self._codes
        logits *= 1 / self.temperature
        losses = self._loss.value(logits, self._targets, labels.softmax)
        accuracy = self._shares @ (right.all(1) if labels.multilabel else right)
        return float(self._shares @ losses), float(accuracy)

    def settle_temperature(self) -> float:
        if self._calibrate:
            self._fit_temperature(self._logits(), steps=20)
        return self.temperature

    def _fit_temperature(self, logits: Array, steps: int) -> None:
        """Newton's method on the log loss, over the logarithm of the inverse temperature."""
        if not self._calibrate:
            return
        softmax = self._examples.labels.softmax
        if softmax:
            logits = logits - np.maximum.reduce(logits, 1, keepdims=True)
        pull = _PRIOR_STRENGTH / len(logits)
        truth = float((self._shares @ (logits * self._targets)).sum())
        for _ in range(steps):
            sharpness = 1 / self.temperature
            mass = logits * sharpness
            training_probabilities(mass, mass, softmax)
            mass *= logits
            mean = np.add.reduce(mass, 1, keepdims=True) if softmax else mass
            slope = float((self._shares @ mean).sum()) - truth
            variance = (self._shares @ (mass * logits)).sum() - (self._shares @ (mean * mean)).sum()
            move = (sharpness * slope + pull * math.log(sharpness)) / (
                sharpness**2 * max(float(variance), 0) + max(sharpness * slope, 0) + pull
            )
            if not math.isfinite(move):
                break
            self.temperature *= math.exp(max(-0.5, min(0.5, move)))
            if abs(move) < 1e-3:
                break

    def base_rate_shift(self, temperature: float) -> Array:
        """Return the change of the output bias that makes mean probabilities match these rows."""
        logits = self._logits() / temperature
        shift, wanted = np.zeros(logits.shape[1], logits.dtype), self._shares @ self._targets
        for _ in range(3):
            p = logits + shift
            training_probabilities(p, p, self._examples.labels.softmax)
            # One row's worth on both sides keeps a class of few rows from moving far.
            spread, gap = self._shares @ (p * (1 - p)) + 1 / len(p), wanted - self._shares @ p
            shift += np.log(np.clip(1 + gap / spread, 0.3, 3))
        return shift * temperature

    def scoring(self, scorer: Callable[..., float]) -> Callable[[Any], float]:
        """Return a function that scores an estimator on these rows, as the user gave them."""
        examples, rows = self._examples, self._rows
        if not examples.labels.multilabel:
            # Many scorers need every class, so one that is too rare for the hold-out lends a row.
            usable = weighted_rows(len(examples.codes), examples.weights)
            classes, first = np.unique(examples.codes[usable], return_index=True)
            rows = np.concatenate([rows, usable[first[~np.isin(classes, self._codes)]]])
        X, y = (
            examples.features.table.take(rows).native,
            examples.labels.decode(examples.codes[rows]),
        )
        weighted = {}
        accepted = inspect.signature(scorer).parameters.values()
        if examples.weights is not None and any(
            p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in accepted
        ):
            weighted["sample_weight"] = examples.weights[rows]
        return lambda estimator: float(scorer(estimator, X, y, **weighted))
