"""Where a numeric column's values lie, judged from a sample that outliers may have got into."""

import numpy as np

from .._base.arrays import Array

#: A placeholder fills this share of a column, this many median deviations from the other values.
_PLACEHOLDER_SHARE, _PLACEHOLDER_DISTANCE = 0.02, 8
#: Far values that differ from each other need this distance.
_CLUSTER_DISTANCE = 60
_FEWEST_REAL_VALUES, _LEAST_REAL_SHARE = 6, 0.04
_LARGEST = np.finfo(np.float64).max


def _rounding_noise(center: Array, extent: Array) -> Array:
    """Return how far values may lie apart and still be one number, like 0.3 and 0.1 + 0.2."""
    single_precision = np.maximum(1e-6 * np.abs(center), np.minimum(1e-12 * extent, 1e-6))
    return np.asarray(
        np.maximum(np.minimum(single_precision, 1e-6 * extent), 1e-15 * np.abs(center))
    )


class Quantiles:
    """The sorted columns of a sample. Missing values sort last and are not counted."""

    def __init__(self, sample: Array) -> None:
        self.sorted = np.array(sample.T, np.float64, order="C")
        self.sorted.sort()
        self.counts = np.count_nonzero(self.sorted == self.sorted, axis=1)

    def __call__(self, *shares: float) -> Array:
        return self.at(np.rint(np.outer(shares, np.maximum(self.counts - 1, 0))).astype(np.intp))

    def at(self, ranks: Array) -> Array:
        return self.sorted[np.arange(len(self.sorted)), ranks]

    def drop_placeholders(self) -> None:
        """Forget frequent values far from all others, like -999, or 0 among time stamps.

        They would set the scale, and leave the real values no room. Distance is measured among
        the distinct values, where even a placeholder that fills most rows is one outlier. Values
        that differ count too, if they are very far and hold a quartile.
        """
        (columns,) = np.nonzero(self.n_distinct() > 3)
        if not len(columns):
            return
        values, counts = self.sorted[columns], self.counts[columns]
        once = values.copy()
        once[:, 1:][values[:, 1:] == values[:, :-1]] = np.nan
        distinct = Quantiles(once.T)
        least, middle, most = distinct(0.025, 0.5, 0.975)
        deviation = Quantiles(np.abs(distinct.sorted.T - middle)).at(distinct.counts // 2)
        deviation[deviation <= _rounding_noise(middle, most - least)] = np.inf
        far = (np.abs(values.T - middle) > _PLACEHOLDER_DISTANCE * deviation).T
        run = max(1, int(_PLACEHOLDER_SHARE * values.shape[1]))
        frequent = (values[:, run:] == values[:, :-run]) & far[:, run:]
        split = np.abs(self(0.25, 0.75)[:, columns] - middle).max(0) > _CLUSTER_DISTANCE * deviation
        for place in np.flatnonzero(frequent.any(1) | split):
            column, placeholders = values[place], values[place, run:][frequent[place]]
            dropped = far[place] if split[place] else np.isin(column, placeholders)
            real = column[: counts[place]][~dropped[: counts[place]]]
            if len(real) >= max(_FEWEST_REAL_VALUES, _LEAST_REAL_SHARE * counts[place]):
                self.sorted[columns[place]] = np.nan
                self.sorted[columns[place], : len(real)] = real
                self.counts[columns[place]] = len(real)

    def n_distinct(self) -> Array:
        steps = np.count_nonzero(self.sorted[:, 1:] > self.sorted[:, :-1], axis=1)
        return np.asarray(steps + (self.counts > 0))

    def center_and_scale(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Return the median and the interquartile range, given the range of all rows."""
        least, lower, median, upper, most = self(0.025, 0.25, 0.5, 0.75, 0.975)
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

    def inner_range(self) -> Array:
        """Return each column's second lowest and second highest value."""
        last = np.maximum(self.counts - 1, 0)
        return self.at(np.array([np.minimum(1, last), np.maximum(last - 1, 0)]))

    def edges(self, column: int, n_bins: int) -> Array:
        """Return the edges of bins that hold about equally many rows.

        Tied rows count for less, or a column of mostly zeros would spend all its edges on zero.
        """
        values = self.sorted[column, : self.counts[column]]
        (bounds,) = np.concatenate([[True], values[1:] > values[:-1], [True]]).nonzero()
        mass = np.sqrt(bounds[1:] - bounds[:-1]).cumsum()
        places = mass.searchsorted(np.arange(n_bins + 1) / n_bins * mass[-1])
        return np.asarray(values[bounds[places]])
