"""What each level of a column says about the labels: its mean target, shrunk toward zero."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._base.arrays import Array
from .folds import FOLDS, MAX_LEARNED, NO_FOLD, Course

#: The shrinkages to choose from, in rows, and the one for levels that come with no table to judge.
_SHRINKAGES = np.array([0.5, 1, 2, 4, 8, 16, 32, 64, 128, 512, 4096], np.float32)
_USUAL_SHRINKAGE = 6.0
#: The output for an effect of one standard deviation of the target.
GAIN = 0.8
_COUNT_GAIN = 0.25


@dataclass
class Effects:
    """Its outputs are a level's effect on each target, then the logarithm of its count.

    ``sums``, levels x FOLDS x targets, and ``counts``, levels x FOLDS, change in place. They end in
    spare rows of zeros, so the code -1 is an unseen level. A count is at least ``least``, and the
    logarithm is centred on ``usual``.
    """

    sums: Array
    counts: Array
    shrinkage: Array
    gain: Array
    least: float = 0.0
    usual: float = 0.0

    def __post_init__(self) -> None:
        # A copy of a model must not share them, and a mapped file cannot be written to.
        self.sums, self.counts = np.array(self.sums), np.array(self.counts)

    @classmethod
    def start(cls, n_targets: int, n_levels: int) -> Self:
        n = min(n_targets, max(1, MAX_LEARNED // (FOLDS * max(1, n_levels)) - 1))
        counts = np.zeros((n_levels + 1, FOLDS), np.float32)
        sums = np.zeros((*counts.shape, n), np.float32)
        return cls(
            sums,
            counts,
            np.full(n, _USUAL_SHRINKAGE, np.float32),
            np.full(n, GAIN / 0.5, np.float32),
        )

    @property
    def width(self) -> int:
        return len(self.gain) + 1

    def names(self, prefix: str) -> list[str]:
        return [*(f"{prefix}effect{target}" for target in range(len(self.gain))), f"{prefix}count"]

    @cached_property
    def vectors(self) -> Array:
        """Each level's outputs for a row that was not learned from."""
        return self._pooled(slice(None))

    def _pooled(self, levels: slice | Array) -> Array:
        counts = self.counts[levels].mean(1)
        return self._outputs(self.sums[levels].mean(1), counts, (FOLDS - 1) / FOLDS)

    def _outputs(self, sums: Array, counts: Array, share: float = 1.0) -> Array:
        outputs = np.empty((len(counts), self.width), np.float32)
        outputs[:, :-1] = np.arcsinh(sums / (counts[:, None] + share * self.shrinkage) * self.gain)
        outputs[:, -1] = (np.log1p(np.maximum(counts, self.least)) - self.usual) * _COUNT_GAIN
        return outputs

    def outputs(self, codes: Array, folds: Array | None) -> Array:
        pooled = self.vectors.take(codes, 0)
        if folds is None:
            return pooled
        blind = self._outputs(self.sums[codes, folds], self.counts[codes, folds])
        return np.where((folds == NO_FOLD)[:, None], pooled, blind)

    def study(self, codes: Array, course: Course) -> None:
        """Learn from each observation's level, at a cost that is flat in the number of levels."""
        levels, codes = np.unique(codes, return_inverse=True)
        sums, counts = course.totals(codes, len(levels), len(self.gain))
        if levels[0] < 0:
            sums[0], counts[0] = 0, 0
        if course.occasion == "fit":
            self._tune(sums, counts, codes, course)
        if (lacking := levels[-1] + 2 - len(self.counts)) > 0:
            spare = len(self.counts) // 4 if course.occasion == "stream" else 0
            self.keep(np.arange(len(self.counts)), lacking + spare)
        old_sums, old_counts = self.sums[levels], self.counts[levels]
        if course.occasion == "warm start":
            # Where the table may hold all of a level's earlier rows, they must not count twice.
            again = (counts >= 0.9 * old_counts).all(1)
            old_sums[again], old_counts[again] = 0, 0
        self.sums[levels] = sums + old_sums
        self.counts[levels] = counts + old_counts
        self.vectors[levels] = self._pooled(levels)

    def _tune(self, sums: Array, counts: Array, codes: Array, course: Course) -> None:
        """Choose the shrinkage under which the folds predict each other best."""
        sums, targets, weights = course.blind(sums, codes)
        counts, targets = course.blind(counts, codes)[0], targets[:, : len(self.gain)]
        errors = [weights @ (targets - sums / (counts[:, None] + s)) ** 2 for s in _SHRINKAGES]
        self.shrinkage = _SHRINKAGES[np.argmin(errors, 0)]
        self.gain = (GAIN / course.spread[: len(self.gain)]).astype(np.float32)
        self.least, self.usual = float(np.quantile(counts, 0.01)), float(np.log1p(counts).mean())

    def keep(self, levels: Array, n_spare: int) -> None:
        """Keep these levels, in this order, and add spare rows."""
        self.sums = np.pad(self.sums[levels], [(0, n_spare), (0, 0), (0, 0)])
        self.counts = np.pad(self.counts[levels], [(0, n_spare), (0, 0)])
        vars(self).pop("vectors", None)
