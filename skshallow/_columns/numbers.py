"""Numeric columns: robust scaling, a smooth clip, quantile bins, tails and marks for gaps.

The scaling and the clip are RealMLP's (Holzmüller et al., 2024); the piecewise-linear bins are
from Gorishniy et al. (2022).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from .._base.arrays import Array
from .quantiles import Quantiles
from .sketch import RunningMeans, Sketch

#: Scaled values approach plus or minus this.
CLIP = 2.5
#: Beyond this many scales, the clip has long saturated, and the square must stay finite.
FAR = 1e6
BIN_HEIGHT = 0.6
#: A tail's output is ``TAIL_GAIN * arcsinh(excess / CLIP)``, of what the clip has taken off.
TAIL_GAIN = 3.0
#: The bins of all columns together, unless eight columns are to have more.
MAX_TOTAL_BINS = 128
MAX_DECORRELATED = 64
_ROWS_PER_BIN = 50
#: In scales: a column has a tail if two sampled values lie beyond the first; it ends by the second.
_TAIL_FROM, _TAIL_TO = 6, 2000
_RIDGE = 0.04
#: With fewer rows for each column than this, decorrelation fades out.
_ROWS_PER_DECORRELATED = 8
#: A stream's centre or scale that is off by this factor is replaced at once.
_FAR_OFF = 8


def squash(scaled: Array) -> Array:
    """Clip smoothly, ``x / sqrt(1 + (x / CLIP)^2)``, after clipping ``scaled`` to FAR in place."""
    np.minimum(np.maximum(scaled, -FAR, out=scaled), FAR, out=scaled)
    squashed: Array = np.square(scaled)
    squashed *= 1 / CLIP**2
    squashed += 1
    return np.divide(scaled, np.sqrt(squashed, squashed), squashed)


class _Operands(NamedTuple):
    """An encoding's arrays in the shape and precision in which `write` uses them."""

    center: Array
    divisor: Array
    least: Array
    most: Array
    slope: Array
    offset: Array
    mean: Array
    mixing: Array | None


@dataclass
class NumberEncoding:
    """The outputs are the scaled and squashed columns, the bins, the tails, and the gaps' marks.

    ``scale`` is 0 for a constant column. ``mixing`` decorrelates the squashed columns. A bin is
    ``clip(x * slope + offset, 0, BIN_HEIGHT)`` of its squashed ``binned`` column. A tail is the
    logarithm, roughly, of what squashing took off its ``tailed`` column, up to the two rows of
    ``reach``. ``marked`` lists the columns with a mark. ``mean`` is subtracted from all outputs.
    ``monotonic`` is a mask of the columns. The scales of the columns in ``sketch`` follow a stream;
    where there are ``means``, they follow those, and the sketch only mends what is far off.
    """

    center: Array
    scale: Array
    mixing: Array | None
    binned: Array
    slope: Array
    offset: Array
    tailed: Array
    reach: Array
    marked: Array
    mean: Array
    monotonic: Array
    sketch: Sketch | None = None
    means: RunningMeans | None = None

    @classmethod
    def learn(
        cls,
        sample: Array,
        low: Array,
        high: Array,
        gaps: Array,
        max_bins: int,
        decorrelate: bool,
        monotonic: Array | None = None,
    ) -> Self:
        """Learn from a sample of rows, and from the range and gaps of all rows.

        ``monotonic`` is not 0 for the columns that must have outputs of their own.
        """
        quantiles = Quantiles(sample)
        center, scale, reach = _locate(quantiles, low, high)
        (rich,) = np.nonzero(quantiles.n_distinct() > 2)
        n_bins = min(_bins_for_each(len(rich), max_bins), len(sample) // _ROWS_PER_BIN)
        edges = np.tile(center, (n_bins + 1, 1))
        for column in rich.tolist() if n_bins > 1 else ():
            edges[:, column] = quantiles.edges(column, n_bins)
        edges = (edges - center) / _divisor(scale)
        tailed = np.flatnonzero(reach.any(0) & (max_bins > 0))
        marked = np.flatnonzero(gaps & ~np.isnan(low))
        encoding = cls._assemble(center, scale, edges, tailed, reach, marked, monotonic)
        outputs = np.empty((encoding.width, len(sample)))
        encoding.write(sample, outputs)
        mean = outputs.mean(1)
        mixing = None
        (mixed,) = np.nonzero((scale > 0) & ~encoding.monotonic)
        if decorrelate and len(mixed) > 1 and len(center) <= MAX_DECORRELATED:
            mixing = np.eye(len(center), dtype=np.float32)
            mixing[np.ix_(mixed, mixed)] = _decorrelation(outputs[mixed] - mean[mixed, None])
            mean[: len(center)] = mixing @ mean[: len(center)]
        return replace(encoding, mixing=mixing, mean=mean.astype(np.float32))

    @classmethod
    def start_stream(
        cls, sample: Array, low: Array, high: Array, max_bins: int, monotonic: Array | None = None
    ) -> Self:
        """Start from a first batch, however small. The bins are those of a normal distribution."""
        columns = np.arange(len(low))
        center, scale, reach = _locate(Quantiles(sample), low, high)
        n_bins = _bins_for_each(len(low), max_bins)
        edges = np.outer(ndtri(np.linspace(0.01, 0.99, n_bins + 1)) / 1.35, np.ones(len(low)))
        tailed = columns if max_bins else columns[:0]
        encoding = cls._assemble(center, scale, edges, tailed, reach, columns, monotonic)
        encoding.mean[len(low) :][: len(encoding.binned)] = encoding.offset.clip(0, BIN_HEIGHT)
        return replace(encoding, sketch=Sketch.empty(columns, low, high).add(sample).after_review())

    @classmethod
    def _assemble(
        cls,
        center: Array,
        scale: Array,
        edges: Array,
        tailed: Array,
        reach: Array,
        marked: Array,
        monotonic: Array | None,
    ) -> Self:
        edges = squash(edges).T
        widths = np.diff(edges)
        # Narrower bins would be rounding noise in float32.
        usable = widths > np.maximum(4e-4 * np.abs(edges[:, 1:]), 1e-9)
        usable &= usable.sum(1, keepdims=True) > 1
        slope = BIN_HEIGHT / widths[usable]
        return cls(
            center,
            scale,
            mixing=None,
            binned=np.nonzero(usable)[0],
            slope=slope.astype(np.float32),
            offset=(-edges[:, :-1][usable] * slope).astype(np.float32),
            tailed=tailed,
            reach=reach[:, tailed],
            marked=marked,
            mean=np.zeros(len(center) + len(slope) + len(tailed) + len(marked), np.float32),
            monotonic=np.zeros(len(center), bool) if monotonic is None else monotonic != 0,
        )

    @cached_property
    def follows(self) -> bool:
        """Whether `absorb` has anything to learn."""
        return self.sketch is not None or not self.scale.all()

    def absorb(self, values: Array) -> Self:
        """Return the encoding after one more batch.

        In a stream all scales follow the data. After `learn`, only those of the columns that were
        constant or empty do, since the weights rely on the others.
        """
        if not self.follows:
            return self
        if self.means is not None:
            center, scale, means = self.means.follow(values, self.center, self.scale)
            return replace(self, center=center, scale=scale, means=means)._sketched(values)
        return self._sketched(values)

    def _sketched(self, values: Array) -> Self:
        sketch = self.sketch
        if sketch is None:
            (idle,) = np.nonzero(self.scale == 0)
            sketch = Sketch.empty(idle, self.center[idle], self.center[idle])
        before, sketch = sketch, sketch.add(values)
        starts_to_vary = (sketch.low < sketch.high) > (before.low < before.high)
        if sketch.is_due or np.count_nonzero(starts_to_vary):
            return self._reviewed(sketch)
        following = object.__new__(type(self))
        vars(following).update(vars(self), sketch=sketch)  # with the cached operands
        return following

    def _reviewed(self, sketch: Sketch) -> Self:
        """Move the centres, scales and tails towards those of the sketch."""
        columns = sketch.columns
        center, scale, reach = self.center.copy(), self.scale.copy(), np.zeros((2, len(self.scale)))
        aim, aim_scale, reach[:, columns] = _locate(
            Quantiles(sketch.sample), sketch.low, sketch.high, sample_is_thin=True
        )
        now, now_scale = center[columns], scale[columns]
        off_by = np.maximum(now_scale, np.abs(aim - now)) / _divisor(aim_scale)
        near = (off_by < _FAR_OFF) & (aim_scale / _FAR_OFF < now_scale)
        stay = np.where(near, 1 if self.means else 1 - sketch.trust, 0)
        center[columns] = stay * now + (1 - stay) * aim
        scale[columns] = stay * now_scale + (1 - stay) * aim_scale
        reach = np.where(np.isin(self.tailed, columns), reach[:, self.tailed], self.reach)
        return replace(self, center=center, scale=scale, reach=reach, sketch=sketch.after_review())

    @property
    def width(self) -> int:
        return len(self.mean)

    @property
    def owners(self) -> Array:
        """For each output, the numeric column that it comes from."""
        return np.concatenate([np.arange(len(self.center)), self.binned, self.tailed, self.marked])

    @property
    def monotonic_outputs(self) -> Array:
        """A mask of the outputs that never fall as their monotonic column rises: all but marks."""
        mask: Array = self.monotonic[self.owners]
        mask[self.width - len(self.marked) :] = False
        return mask

    @property
    def divisor(self) -> Array:
        return _divisor(self.scale)[:, None]

    @cached_property
    def _operands(self) -> dict[Any, _Operands]:
        return {}

    def _prepare(self, dtype: Any, ndim: int) -> _Operands:
        exact = self.center, _divisor(self.scale), *self.reach
        rounded = (x.astype(dtype) for x in (self.slope, self.offset, self.mean))
        columns = [x if ndim == 1 else x[:, None] for x in (*exact, *rounded)]
        mixing = None if self.mixing is None else self.mixing.astype(np.float64)
        return self._operands.setdefault((dtype, ndim), _Operands._make([*columns, mixing]))

    def write(self, values: Array, out: Array) -> None:
        """Fill ``out``, shaped outputs x rows. Scaling is in float64, whatever ``out`` is."""
        # For one row, vectors spare NumPy the cost of broadcasting.
        values, out = (values[0], out[:, 0]) if len(values) == 1 else (values.T, out)
        key = out.dtype, out.ndim
        center, divisor, least, most, slope, offset, mean, mixing = self._operands.get(
            key
        ) or self._prepare(*key)
        scaled = np.subtract(values, center, order="C", dtype=np.float64)
        scaled /= divisor
        missing = np.isnan(scaled)
        np.putmask(scaled, missing, 0.0)
        squashed = squash(scaled)
        end = len(center)
        out[:end] = squashed if mixing is None else mixing.dot(squashed)
        if len(slope):
            bins = out[end : (end := end + len(slope))]
            squashed.astype(out.dtype, copy=False).take(self.binned, 0, bins, "clip")
            bins *= slope
            bins += offset
            bins.clip(0.0, BIN_HEIGHT, bins)
        if len(least):
            excess = np.subtract(scaled, squashed, scaled).take(self.tailed, 0)
            np.minimum(np.maximum(excess, least, out=excess), most, out=excess)
            tails = out[end : (end := end + len(least))]
            np.multiply(excess, 1 / CLIP, tails)
            np.multiply(np.arcsinh(tails, tails), TAIL_GAIN, tails)
        if len(self.marked):
            out[end:] = missing.take(self.marked, 0)
        out -= mean

    def names(self, columns: Array) -> list[str]:
        first_bins = np.searchsorted(self.binned, self.binned)
        return [
            *map(str, columns),
            *(f"{columns[j]}:bin{i - first_bins[i]}" for i, j in enumerate(self.binned)),
            *(f"{columns[j]}:tail" for j in self.tailed),
            *(f"{columns[j]}:missing" for j in self.marked),
        ]


def _bins_for_each(n_columns: int, max_bins: int) -> int:
    return min(max_bins, max(MAX_TOTAL_BINS, 8 * max_bins) // max(1, n_columns))


def _divisor(scale: Array) -> Array:
    return np.where(scale > 0, scale, np.inf)


def _locate(
    quantiles: Quantiles, low: Array, high: Array, sample_is_thin: bool = False
) -> tuple[Array, Array, Array]:
    """Return each column's centre and scale, and how many scales its tails reach down and up.

    A lone outlier makes no tail, and moves the end of one only a little. A thin sample would miss
    a tail, so there the range of all rows decides.
    """
    quantiles.drop_placeholders()
    center, scale = quantiles.center_and_scale(low, high)
    ends = np.array([low, high])
    inner = ends if sample_is_thin else quantiles.inner_range()
    outward = np.array([[-1], [1]])
    ends, inner = (np.nan_to_num(outward * (x - center) / _divisor(scale)) for x in (ends, inner))
    reach = np.where(inner > _TAIL_FROM, np.minimum(ends, 4 * inner.clip(0, _TAIL_TO / 4)), 0)
    return center, scale, outward * reach


def _decorrelation(centred: Array) -> Array:
    """Return the symmetric matrix that nearly whitens these columns and keeps their total variance.

    Gradient descent is slow along the small differences between correlated columns. But few
    rows cannot tell those from noise, which whitening would magnify.
    """
    variances, axes = np.linalg.eigh(centred @ centred.T / centred.shape[1])
    variances = np.maximum(variances, 0) + 1e-12
    ridge = _RIDGE + (_ROWS_PER_DECORRELATED * len(centred) / centred.shape[1]) ** 2
    gains = (variances / variances.mean() + ridge) ** -0.45
    gains *= np.sqrt(variances.sum() / (variances * gains**2).sum())
    return np.asarray((axes * gains) @ axes.T, np.float32)
