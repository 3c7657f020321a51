"""Numeric columns: robust scaling, a smooth clip, quantile bins and marks for missing cells.

The scaling and the clip are RealMLP's (Holzmüller et al., 2024); the piecewise-linear bins are
from Gorishniy et al. (2022).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from .._base.arrays import Array

#: Scaled values approach plus or minus this.
CLIP = 2.5
#: Beyond this many scales, the clip has long saturated, and the square must stay finite.
FAR = 1e6
BIN_HEIGHT = 0.6
MAX_TOTAL_BINS = 128
MAX_DECORRELATED = 64
_ROWS_PER_BIN = 50
_SKETCH_ROWS = 32
_RIDGE = 0.04
_LARGEST = np.finfo(np.float64).max


def squash(scaled: Array) -> Array:
    """Clip smoothly, in place: ``x / sqrt(1 + (x / CLIP)^2)``."""
    scaled.clip(-FAR, FAR, scaled)
    divisor = np.square(scaled)
    divisor *= 1 / CLIP**2
    divisor += 1
    scaled /= np.sqrt(divisor, divisor)
    return scaled


def _rounding_noise(center: Array, extent: Array) -> Array:
    """Return how far values may lie apart and still be one number, like 0.3 and 0.1 + 0.2."""
    single_precision = np.maximum(1e-6 * np.abs(center), np.minimum(1e-12 * extent, 1e-6))
    return np.asarray(
        np.maximum(np.minimum(single_precision, 1e-6 * extent), 1e-15 * np.abs(center))
    )


class _Quantiles:
    """The sorted columns of a sample. Missing values sort last and are not counted."""

    def __init__(self, sample: Array) -> None:
        self.sorted = np.array(sample.T, np.float64, order="C")
        self.sorted.sort()
        self.counts = np.count_nonzero(~np.isnan(self.sorted), axis=1)

    def __call__(self, shares: Array) -> Array:
        return self.at(np.rint(np.outer(shares, np.maximum(self.counts - 1, 0))).astype(np.intp))

    def at(self, ranks: Array) -> Array:
        return self.sorted[np.arange(len(self.sorted)), ranks]

    def center_and_scale(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Return the median and the interquartile range, given the range of all rows."""
        least, lower, median, upper, most = self(np.array([0.025, 0.25, 0.5, 0.75, 0.975]))
        center = np.nan_to_num(np.where(self.counts, median, low / 2 + high / 2))
        noise = _rounding_noise(center, np.nan_to_num(most - least))
        # Where most values are equal, the rest set the scale: 0/1 columns, counts, pixels.
        below = np.count_nonzero(self.sorted < (center - noise)[:, None], axis=1)
        above = np.count_nonzero(self.sorted > (center + noise)[:, None], axis=1)
        typical = self.at(np.where(above > below, self.counts - 1 - above // 3, below // 3))
        scale = upper - lower
        for fallback in (np.abs(typical - center) * 0.7, high / 2 - low / 2, 0):
            scale = np.where(scale > noise, scale, fallback)
        return center, np.minimum(scale, _LARGEST)


@dataclass
class NumberEncoding:
    """The outputs are the scaled columns, then the bins, then the marks for missing cells.

    ``scale`` is 0 for a constant column. ``mixing`` decorrelates the scaled columns. A bin is
    ``clip(x * slope + offset, 0, BIN_HEIGHT)`` of its ``binned`` column. ``marked`` lists the
    columns with a mark. ``mean`` is subtracted from all outputs. A stream also has ``seen``,
    each column's number of values, and ``sketch``, a fair sample of its ``rows`` rows that is
    sorted column by column.
    """

    center: Array
    scale: Array
    mixing: Array | None
    binned: Array
    slope: Array
    offset: Array
    marked: Array
    mean: Array
    seen: Array | None = None
    sketch: Array | None = None
    rows: int = 0

    @classmethod
    def learn(
        cls, sample: Array, low: Array, high: Array, gaps: Array, max_bins: int, decorrelate: bool
    ) -> Self:
        """Learn from a sample of rows, and from the range and gaps of all rows."""
        quantiles = _Quantiles(sample)
        center, scale = quantiles.center_and_scale(low, high)
        rich = np.count_nonzero(np.diff(quantiles.sorted) > 0, axis=1) > 1
        n_bins = min(max_bins, len(sample) // _ROWS_PER_BIN, MAX_TOTAL_BINS // max(1, rich.sum()))
        edges = (quantiles(np.linspace(0, 1, n_bins + 1)) - center) / _divisor(scale)
        marked = np.flatnonzero(gaps & ~np.isnan(low))
        encoding = cls._with_bins(center, scale, edges, marked)
        outputs = np.empty((encoding.width, len(sample)))
        encoding.write(sample, outputs)
        mean = outputs.mean(1)
        mixing = None
        if decorrelate and 1 < len(center) <= MAX_DECORRELATED and scale.any():
            linear = slice(len(center))
            mixing = _decorrelation(outputs[linear] - mean[linear, None])
            mean[linear] = mixing @ mean[linear]
        return replace(encoding, mixing=mixing, mean=mean.astype(np.float32))

    @classmethod
    def start_stream(cls, sample: Array, low: Array, high: Array, max_bins: int) -> Self:
        """Start from a first batch, however small. The bins are those of a normal distribution."""
        quantiles = _Quantiles(sample)
        n_bins = min(max_bins, MAX_TOTAL_BINS // max(1, len(low)))
        edges = np.outer(ndtri(np.linspace(0.01, 0.99, n_bins + 1)) / 1.35, np.ones(len(low)))
        center, scale = quantiles.center_and_scale(low, high)
        encoding = cls._with_bins(center, scale, edges, np.arange(len(low)))
        encoding.mean[len(low) :][: len(encoding.binned)] = encoding.offset.clip(0, BIN_HEIGHT)
        sketch = _sketched(np.full((_SKETCH_ROWS, len(low)), np.nan), 0, sample)
        seen = quantiles.counts.astype(np.float64)
        return replace(encoding, seen=seen, sketch=sketch, rows=len(sample))

    @classmethod
    def _with_bins(cls, center: Array, scale: Array, edges: Array, marked: Array) -> Self:
        edges = squash(edges).T
        widths = np.diff(edges)
        usable = widths > 1e-3  # narrower bins would be rounding noise in float32
        usable &= usable.sum(1, keepdims=True) > 1
        slope = BIN_HEIGHT / widths[usable]
        offset = -edges[:, :-1][usable] * slope
        mean = np.zeros(len(center) + len(slope) + len(marked), np.float32)
        bins = np.nonzero(usable)[0], slope.astype(np.float32), offset.astype(np.float32)
        return cls(center, scale, None, *bins, marked, mean)

    def absorb(self, values: Array) -> Self:
        """Return the encoding with this batch in its running mean and mean deviation."""
        assert self.seen is not None
        assert self.sketch is not None
        present = values == values
        counts = np.add.reduce(present)
        seen = self.seen + counts
        share = 1 / np.maximum(seen, 1)
        # Far values count as merely distant, so that an outlier cannot flatten a column.
        reach = 6 * self.divisor[:, 0]
        moved = np.where(present, np.minimum(np.maximum(values - self.center, -reach), reach), 0)
        shift = np.add.reduce(moved * share)
        # For a normal distribution, the interquartile range is 1.7 mean deviations.
        spread = np.add.reduce(np.abs(moved - shift) * present * (1.7 * share))
        scale = self.scale * (self.seen * share) + spread
        center, rows = self.center + shift, self.rows + len(values)
        sketch = _sketched(self.sketch, self.rows, values)
        if rows >= 8 and (rows**2).bit_length() > (self.rows**2).bit_length():
            # Means never forget an outlier or a placeholder among the first rows. So now and
            # then, a column starts anew if its quantiles tell of a far smaller scale.
            robust = _Quantiles(sketch).center_and_scale(center, center)
            inflated = (robust[1] > 0) & (scale > 10 * robust[1])
            center, scale = np.where(inflated, robust, (center, scale))
            seen = np.where(inflated, np.minimum(seen, _SKETCH_ROWS), seen)
        rest = self.mixing, self.binned, self.slope, self.offset, self.marked, self.mean
        return type(self)(center, scale, *rest, seen, sketch, rows)

    @property
    def width(self) -> int:
        return len(self.mean)

    @property
    def owners(self) -> Array:
        """For each output, the numeric column that it comes from."""
        return np.concatenate([np.arange(len(self.center)), self.binned, self.marked])

    @cached_property
    def divisor(self) -> Array:
        return _divisor(self.scale)[:, None]

    def write(self, values: Array, out: Array) -> None:
        """Fill ``out``, shaped outputs x rows. Scaling is in float64, whatever ``out`` is."""
        n_linear = len(self.center)
        n_ramps = n_linear + len(self.binned)
        scaled = np.subtract(values.T, self.center[:, None], order="C", dtype=np.float64)
        scaled /= self.divisor
        missing = np.isnan(scaled)
        np.putmask(scaled, missing, 0)
        squash(scaled)
        out[:n_linear] = scaled if self.mixing is None else self.mixing @ scaled
        if n_ramps > n_linear:
            bins = out[n_linear:n_ramps]
            scaled.astype(out.dtype, copy=False).take(self.binned, 0, bins, "clip")
            bins *= self.slope[:, None].astype(out.dtype, copy=False)
            bins += self.offset[:, None].astype(out.dtype, copy=False)
            bins.clip(0, BIN_HEIGHT, bins)
        if len(self.marked):
            out[n_ramps:] = missing[self.marked]
        out -= self.mean[:, None].astype(out.dtype, copy=False)

    def names(self, columns: Array) -> list[str]:
        first_bins = np.searchsorted(self.binned, self.binned)
        return [
            *map(str, columns),
            *(f"{columns[j]}:bin{i - first_bins[i]}" for i, j in enumerate(self.binned)),
            *(f"{columns[j]}:missing" for j in self.marked),
        ]


def _sketched(sketch: Array, n_before: int, values: Array) -> Array:
    """Reservoir sampling, with multiples of the golden ratio for random numbers."""
    counts = np.arange(n_before + 1, n_before + 1 + len(values))
    slots = counts * 0.6180339887498949 % 1 * counts
    if n_before < len(sketch):
        slots = np.where(counts <= len(sketch), counts - 1, slots)
    (taken,) = np.nonzero(slots < len(sketch))
    if len(taken):
        sketch = sketch.copy()
        sketch[slots[taken].astype(np.intp)] = values[taken]
        sketch.sort(axis=0)
    return sketch


def _divisor(scale: Array) -> Array:
    return np.where(scale > 0, scale, np.inf)


def _decorrelation(centred: Array) -> Array:
    """Return the symmetric matrix that nearly whitens these columns and keeps their total variance.

    Gradient descent is slow along the small differences between correlated columns.
    """
    variances, axes = np.linalg.eigh(centred @ centred.T / centred.shape[1])
    variances = np.maximum(variances, 0) + 1e-12
    gains = (variances / variances.mean() + _RIDGE) ** -0.45
    gains *= np.sqrt(variances.sum() / (variances * gains**2).sum())
    return np.asarray((axes * gains) @ axes.T, np.float32)
