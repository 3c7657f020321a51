"""The usual size of each sparse column's values, and a scaling by it that leaves zeros alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._base.arrays import Array, slices
from .numbers import CLIP, squash

#: Sizes that differ by a share between these are "tight", like years: their differences count.
_ROUNDING, _TIGHT = 1e-7, 0.015
_FEWEST_TIGHT = 16
#: A row of the table for a column without values.
UNSEEN = (np.inf, 0.0, 0.0, 0.0)


@dataclass
class SizeTable:
    """A row for each column: size, spread, count and gap.

    The size is the geometric mean of the non-zero magnitudes, the spread their logarithms' standard
    deviation, and the gap what NaN becomes. A column with a negative count learns no more.
    """

    rows: Array

    def __post_init__(self) -> None:
        # It is written to, so it must not be a saved model's array, or another model's.
        self.rows = np.array(self.rows)


@dataclass
class Sizes:
    """The ``table``, but with the ``latest`` rows for the ``changed`` columns.

    A batch must neither copy a million rows nor leave a trace if training fails. So its changes
    wait beside the table, and go in only when the next batch builds on them.
    """

    table: SizeTable
    changed: Array
    latest: Array

    @classmethod
    def of(cls, rows: Array) -> Self:
        return cls(SizeTable(rows), np.empty(0, np.intp), np.empty((0, len(UNSEEN))))

    @classmethod
    def learn(cls, columns: Array, values: Array, n_columns: int, stream: bool) -> Self:
        """Learn from entries. Outside a stream, only the columns without any go on learning."""
        rows = _updated(np.broadcast_to(UNSEEN, (n_columns, len(UNSEEN))), columns, values)
        rows[:, 2] *= 1 if stream else -1
        rows[:, 3] = 0  # these gaps get marks
        return cls.of(rows)

    def absorb(self, columns: Array, values: Array) -> Self:
        self.table.rows[self.changed] = self.latest
        changed, places = np.unique(columns, return_inverse=True)
        before = self.table.rows.take(changed, 0)
        latest = np.where(before[:, 2:3] < 0, before, _updated(before, places, values))
        return type(self)(self.table, changed, latest)

    def lookup(self, columns: Array) -> tuple[Array, Array, Array]:
        """Return these columns' sizes, their spreads if tight or else 0, and their gaps."""
        rows = self.table.rows.take(columns, 0)
        if len(self.changed):
            places = self.changed.searchsorted(columns)
            is_changed = self.changed.take(places, mode="clip") == columns
            rows[is_changed] = self.latest.take(places[is_changed], 0)
        size, spread, count, gap = rows.T
        tight = (spread < _TIGHT) & (spread > _ROUNDING) & (np.abs(count) >= _FEWEST_TIGHT)
        return size, spread * tight, gap

    def scaled(self, columns: Array, values: Array) -> Array:
        """Return these entries over their size, squashed; tight ones, spread around CLIP."""
        scaled = np.empty(len(values))
        for part in slices(len(values), 2**15):
            size, spread, gap = self.lookup(columns[part])
            with np.errstate(over="ignore"):
                ratios = values[part] / size
            outputs = squash(ratios)
            if len(tight := np.flatnonzero(spread)):
                deviations = squash((np.abs(ratios[tight]) - 1) / spread[tight])
                outputs[tight] = np.sign(ratios[tight]) * (CLIP + deviations)
            np.copyto(outputs, gap, where=np.isnan(outputs))
            scaled[part] = outputs
        return scaled


def _updated(rows: Array, places: Array, values: Array) -> Array:
    """Return these rows of the table after more entries, each of which has its row's place."""
    size, spread, count, gap = rows.T
    missing = np.isnan(values)
    # The width is fixed, so a gap that comes late is marked by a value that no number reaches.
    gap = np.where(np.bincount(places[missing], minlength=len(rows)), -CLIP, gap)
    places, logs = places[~missing], np.log(np.abs(values[~missing]))
    count = np.abs(count)
    total = count + np.bincount(places, minlength=len(rows))
    before, divisor = np.log(np.where(count, size, 1)), np.maximum(total, 1)
    mean = (before * count + np.bincount(places, logs, len(rows))) / divisor
    squares = count * (spread**2 + (before - mean) ** 2)
    squares += np.bincount(places, (logs - mean[places]) ** 2, len(rows))
    size = np.where(total, np.exp(mean), np.inf)
    return np.column_stack([size, np.sqrt(squares / divisor), total, gap])
