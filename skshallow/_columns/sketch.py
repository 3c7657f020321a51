"""What a stream remembers of its numeric columns, in fixed memory."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._base.arrays import Array

_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS = 256, 64, 2**15
#: The sample is reviewed when the stream has grown by this share, or by this many rows.
_GROWTH, _LONGEST_WAIT = 0.25, 2048


@dataclass
class Sketch:
    """A fair ``sample`` of these ``columns``, and their range, over so many ``rows``.

    The sample is sorted column by column, so it holds no one's row. It was last ``reviewed``
    after that many rows.
    """

    columns: Array
    sample: Array
    low: Array
    high: Array
    rows: int = 0
    reviewed: int = 0

    @classmethod
    def empty(cls, columns: Array, low: Array, high: Array) -> Self:
        size = min(_SAMPLE_ROWS, max(_FEWEST_SAMPLE_ROWS, _SAMPLE_CELLS // max(1, len(columns))))
        return cls(columns, np.full((size, len(columns)), np.nan), low, high)

    def add(self, values: Array) -> Self:
        """Return the sketch after these rows, which hold all numeric columns."""
        if len(self.columns) < values.shape[1]:
            values = values[:, self.columns]
        low = np.fmin(self.low, np.fmin.reduce(values))
        high = np.fmax(self.high, np.fmax.reduce(values))
        rows = self.rows + len(values)
        return type(self)(self.columns, self._sampled(values), low, high, rows, self.reviewed)

    def _sampled(self, values: Array) -> Array:
        """Reservoir sampling, with a hash of each row's number for a random number."""
        sample, size = self.sample, len(self.sample)
        counts = np.arange(self.rows + 1.0, self.rows + 1 + len(values))
        slots = (np.sin(counts) * 43758.5453 % 1) * counts
        if self.rows < size:
            slots = np.where(counts <= size, counts - 1, slots)
        (taken,) = np.nonzero(slots < size)
        if len(taken):
            sample = sample.copy()
            sample[slots[taken].astype(np.intp)] = values[taken]
        return sample

    @property
    def is_due(self) -> bool:
        return self.rows - self.reviewed >= min(_GROWTH * self.reviewed, _LONGEST_WAIT)

    @property
    def trust(self) -> float:
        """How far a review moves towards the sample. Small moves average out its noise."""
        if self.reviewed < len(self.sample):
            return 1.0
        return min(1.0, 2 * (1 - self.reviewed / self.rows))

    def after_review(self) -> Self:
        sample = self.sample.copy()
        sample[: self.rows].sort(axis=0)
        return replace(self, sample=sample, reviewed=self.rows)


@dataclass
class RunningMeans:
    """How a stream that was saved in format 1 goes on. It has ``seen`` so many values a column."""

    seen: Array

    def follow(self, values: Array, center: Array, scale: Array) -> tuple[Array, Array, Self]:
        """Return the mean, the scale by mean deviation, and the counts, after these rows."""
        present = values == values
        seen = self.seen + present.sum(0)
        share = 1 / np.maximum(seen, 1)
        # Far values count as merely distant, so that an outlier cannot flatten a column.
        reach = np.where(scale > 0, 6 * scale, np.inf)
        moved = np.where(present, (values - center).clip(-reach, reach), 0)
        shift = (moved * share).sum(0)
        # For a normal distribution, the interquartile range is 1.7 mean deviations.
        spread = (np.abs(moved - shift) * present * (1.7 * share)).sum(0)
        return center + shift, scale * (self.seen * share) + spread, type(self)(seen)
