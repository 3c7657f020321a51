"""Measuring a net on validation rows, and calibrating it there."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._base.arrays import Array, Matrix, rows_within, slices
from .._network.model import Member
from .._network.output import Output
from .._network.passes import Passes
from .data import Examples

#: The pull of the temperature toward its start, in rows. It tames a small or error-free hold-out.
#: A temperature that was fitted before is worth more than the guess of 1.
_PULL, _WARM_PULL = 10.0, 100.0
#: Inputs and logits of up to so many cells are kept; beyond that, they are computed as needed.
_KEPT_CELLS = 2**22


class _Part(NamedTuple):
    """Some of the rows. ``shares`` sum to 1 over all parts."""

    inputs: list[Matrix]
    codes: Array
    targets: Array
    shares: Array


class Validation:
    """Watches one member, whose temperature follows its weights if ``calibrates`` is set."""

    def __init__(
        self,
        member: Member,
        examples: Examples,
        output: Output,
        calibrates: bool,
        class_shift: Array | None = None,
    ) -> None:
        #: The temperature at each measurement.
        self.temperatures: list[float] = []
        self.examples, self._member, self._output = examples, member, output
        self._calibrates, self._passes = calibrates, Passes(member.network)
        self._class_shift = class_shift if class_shift is not None and class_shift.any() else None
        self._anchor = member.temperature
        self._pull = (_WARM_PULL if member.epochs else _PULL) / len(examples.rows)
        widths = member.network.widths
        n_inputs = widths[0] if isinstance(examples.encoded.matrix, np.ndarray | None) else 1
        self._size = rows_within(_KEPT_CELLS, max(n_inputs, widths[-1]))
        self._kept = list(self._parts()) if len(examples.rows) <= self._size else None

    def _parts(self) -> Iterator[_Part]:
        examples, dtype = self.examples, self._member.network.values.dtype
        total = len(examples.rows) * examples.mean_weight
        for part in slices(len(examples.rows), self._size):
            rows = examples.rows[part]
            weights = np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
            codes, inputs = examples.codes[rows], list(examples.encoded.chunks(rows))
            yield _Part(inputs, codes, self._output.labels.targets(codes, dtype), weights / total)

    def _logits(self) -> Iterator[tuple[_Part, Array]]:
        for part in self._kept or self._parts():
            logits = [self._passes.outputs(chunk) for chunk in part.inputs]
            yield part, logits[0] if len(logits) == 1 else np.concatenate(logits)

    def _reusable_logits(self) -> list[tuple[_Part, Array]] | None:
        """Return all logits, unless there are too many to keep."""
        return list(self._logits()) if self._kept else None

    def measure(self) -> tuple[float, float]:
        """Return the loss, at the temperature that suits these weights, and the accuracy."""
        labels, found = self._output.labels, self._reusable_logits()
        if self._calibrates:
            self._improve_temperature(found or self._logits())  # once keeps up with the epochs
        self.temperatures.append(self._member.temperature)
        loss = right = total = 0.0
        for part, logits in found or self._logits():
            logits *= 1 / self._member.temperature
            loss += part.shares @ self._output.losses(logits, part.targets)
            shares, shift = part.shares, self._class_shift
            if shift is not None:  # the accuracy is that of the weighted classes
                logits += shift
                shares = shares * np.exp(part.targets @ shift)
            hits = labels.choose(logits) == part.codes
            right += shares @ (hits.all(1) if labels.multilabel else hits)
            total += shares.sum()
        return float(loss), float(right / total)

    def settle_temperature(self) -> None:
        if self._calibrates:
            found = self._reusable_logits()
            for _ in range(20):
                if self._improve_temperature(found or self._logits()) < 1e-3:
                    break

    def _improve_temperature(self, found: Iterable[tuple[_Part, Array]]) -> float:
        """Take a Newton step on the log loss, over the log temperature. Return its length."""
        link, sharpness = self._output.link, 1 / self._member.temperature
        slope = variance = 0.0
        for part, logits in found:
            if self._output.labels.softmax:
                logits = logits - np.maximum.reduce(logits, 1, keepdims=True)
            mass = logits * sharpness
            link.probabilities(mass, mass)
            mass *= logits
            mean, shares = link.within_choice(mass), part.shares
            slope += float((shares @ mean).sum()) - float((shares @ (logits * part.targets)).sum())
            variance += float((shares @ (mass * logits)).sum() - (shares @ (mean * mean)).sum())
        move = (sharpness * slope + self._pull * math.log(sharpness * self._anchor)) / (
            sharpness**2 * max(variance, 0) + max(sharpness * slope, 0) + self._pull
        )
        if not math.isfinite(move):
            return 0.0
        self._member.temperature *= math.exp(max(-0.5, min(0.5, move)))
        return abs(move)

    def log_likelihoods(self) -> Array:
        """Return the log probability of the truth in each row."""
        link, temperature = self._output.link, self._member.temperature
        found = (link.log_likelihoods(z / temperature, p.targets) for p, z in self._logits())
        return np.concatenate([terms.sum(1) for terms in found])

    def restore_base_rate(self) -> None:
        """Shift the output bias until the mean probabilities match these rows."""
        temperature, bias = self._member.temperature, self._member.network.output_bias
        found, shift = list(self._logits()), np.zeros_like(bias)
        for _ in range(3):
            # One row's worth on both sides keeps a class of few rows from moving far.
            spread, gap = np.full(len(bias), 1 / len(self.examples.rows)), np.zeros(len(bias))
            for part, logits in found:
                p = logits / temperature + shift
                self._output.link.probabilities(p, p)
                spread += part.shares @ (p * (1 - p))
                gap += part.shares @ (part.targets - p)
            shift += np.log(np.clip(1 + gap / spread, 0.3, 3))
        bias += shift * temperature
