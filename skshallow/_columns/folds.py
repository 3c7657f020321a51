"""Learning from labels without a leak.

Whatever is learned from labels is kept in FOLDS versions, each blind to one fold of the rows. A
training row is encoded by the version that is blind to it, and any other row by all versions
together. A row's fold follows from its cells, so it stays blind when the row comes again, in a
warm start or in another pass of a stream.
"""

import math
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from .._base.arrays import Array
from .fingerprints import log_combinations, occurrences, row_hashes, scrambled, value_bits
from .lesson import Lesson
from .tables import Table

Occasion: TypeAlias = Literal["fit", "warm start", "stream"]

FOLDS = 5
#: The fold of a row that is not learned from.
NO_FOLD = -1
#: Which versions see each fold, and lastly NO_FOLD.
_SEEN_BY = 1 - np.eye(FOLDS + 1, FOLDS)
#: More classes or labels are projected to so many targets.
MAX_TARGETS = 12
#: The learned numbers of one column, over all versions. A large vocabulary learns fewer targets.
MAX_LEARNED = 2**22


def _hashed_folds(keys: Array) -> Array:
    return (scrambled(scrambled(keys + np.uint64(1))) % np.uint64(FOLDS)).astype(np.int8)


def recur_by_chance(table: Table) -> bool:
    """Return whether a batch's cells say so little that equal rows of a stream are other rows."""
    if table.n_rows < 8:
        return table.n_columns < 3
    sample = table if table.n_rows <= 256 else table.take(slice(256))
    return log_combinations(sample) <= 1.5 * math.log(sample.n_rows)


@dataclass
class Targets:
    """The labels as a few numbers. ``projection`` has a row for each class or label.

    ``total`` is the weighted sum of the targets of ``rows`` rows, whose weights sum to ``weight``.
    """

    projection: Array
    total: Array
    weight: float = 0.0
    rows: int = 0

    @classmethod
    def start(cls, lesson: Lesson) -> Self:
        labels = lesson.labels
        if labels is None:
            projection = np.zeros((0, 0))
        elif labels.n_outputs <= MAX_TARGETS:
            projection = np.eye(len(labels.classes))[:, -labels.n_outputs :]
        else:
            shape = labels.n_outputs, MAX_TARGETS
            projection = np.random.default_rng(0).normal(0, MAX_TARGETS**-0.5, shape)
        return cls(projection.astype(np.float32), np.zeros(projection.shape[1]))

    def of(self, lesson: Lesson, rows: Array) -> Array:
        if lesson.codes is None:
            return np.zeros((len(rows), 0), np.float32)
        codes = lesson.codes[rows]
        return np.asarray(codes @ self.projection if codes.ndim == 2 else self.projection[codes])


@dataclass
class Course:
    """The observations that the encoders study.

    The arrays have an entry per observation, and ``rows`` says which table row that is.
    ``targets`` are centred, and ``spread`` is the standard deviation of each.
    """

    rows: Array
    folds: Array
    weights: Array
    targets: Array
    spread: Array
    occasion: Occasion

    @classmethod
    def of(
        cls,
        table: Table,
        lesson: Lesson,
        targets: Targets,
        occasion: Occasion,
        by_chance: bool = False,
    ) -> tuple[Self, Targets]:
        """Return the course, and the targets that have taken it in."""
        rows = np.arange(table.n_rows) if lesson.rows is None else lesson.rows
        if lesson.codes is None:
            folds = np.full(len(rows), NO_FOLD, np.int8)
        elif lesson.groups is not None:
            groups = lesson.groups[rows]
            are_codes = groups.dtype.kind in "iu"
            folds = _hashed_folds(
                groups.astype(np.uint64) if are_codes else value_bits(groups.tolist())
            )
        elif by_chance:
            folds = _hashed_folds(
                np.arange(targets.rows, targets.rows + len(rows), dtype=np.uint64)
            )
        else:
            keys = row_hashes(table)[rows]
            folds = _hashed_folds(keys if lesson.copies else keys + occurrences(keys))
        weights = np.ones(len(rows)) if lesson.weights is None else lesson.weights[rows]
        values = targets.of(lesson, rows)
        weight, n_rows = targets.weight + float(weights.sum(dtype=float)), targets.rows + len(rows)
        targets = Targets(targets.projection, targets.total + weights @ values, weight, n_rows)
        values = values - (targets.total / weight).astype(np.float32)
        weights = (weights * (n_rows / weight)).astype(np.float32)
        spread = np.sqrt(weights @ values**2 / len(rows)).clip(0.05)
        return cls(rows, folds, weights, values, spread, occasion), targets

    def row_folds(self, n_rows: int) -> Array:
        """Return each table row's fold."""
        folds = np.full(n_rows, NO_FOLD, np.int8)
        folds[self.rows[::-1]] = self.folds[::-1]
        return folds

    def totals(self, codes: Array, n_codes: int, n_targets: int) -> tuple[Array, Array]:
        """Return each code's weighted sum of targets and its weight, as each version sees them."""
        places = codes * (FOLDS + 1) + self.folds % (FOLDS + 1)
        totals = np.empty((n_codes, FOLDS, n_targets + 1), np.float32)
        for place, values in enumerate([*self.targets.T[:n_targets], 1]):
            by_fold = np.bincount(places, self.weights * values, n_codes * (FOLDS + 1))
            totals[..., place] = by_fold.reshape(n_codes, -1) @ _SEEN_BY
        return totals[..., :-1], totals[..., -1]

    def blind(self, versions: Array, codes: Array) -> tuple[Array, Array, Array]:
        """For some observations: their code's value in their own version, targets and weight."""
        some = slice(None, None, 1 + len(codes) // 50_000)
        return versions[codes[some], self.folds[some]], self.targets[some], self.weights[some]
