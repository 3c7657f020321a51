"""Dates and timestamps. Clock times and durations are numbers of seconds.

A model serves dates later than those that it was trained on. So what is tied to the trained
period, as opposed to the calendar, is hidden for such dates. It is also hidden in some rows of each
epoch, from which the net learns what to do without it.
"""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import numpy as np

from ..._base.arrays import Array
from ..cells import LONGEST_VALUE, is_placeholder, is_word, parsed, plain
from ..effects import Effects
from ..folds import Course
from ..levels import UNSEEN
from ..notation import Notation
from ..tables import Table
from ..times import DAY, HOUR, Zone, as_moment, as_span, local_seconds, on_clock, zone_of
from .column import Column, ColumnEncoder, Plan

WEEK, YEAR = 7 * DAY, 365.2425 * DAY
WAVE_HEIGHT, RAMP_HEIGHT, OUTSIDE_HEIGHT = 0.7, 0.6, 1.2
#: Waves in a day and in a year. Each year's wave and each ramp takes so many rows.
_DAY_WAVES, _YEAR_WAVES, _ROWS_PER_WAVE = (1, 2, 3), (1, 2, 3, 4, 6, 12), 1000
_RAMPS, _ROWS_PER_RAMP = 24, 400
#: The lengths of the stretches of time that get effects, as levels do.
_STRETCHES = (2 * WEEK, DAY, 4 * HOUR)
#: With fewer rows, outputs whose chi-squared is no more than chance are scaled down this far.
_ROWS_TO_SPARE, _CHANCE, _LEAST_GAIN = 30_000, 2.0, 0.15
_MOSTLY = 0.9
_ORDERS = ("dmy", "mdy", "ymd")


def plan(column: Column) -> Plan | None:
    storage = column.storage
    if storage == "duration":
        return Plan("date", notation=Notation(spans=True))
    if storage == "date":
        return _plan_for_dates(column, None, column.table.seconds(column.index)[1])
    if storage != "text" and not column.declared:
        return None
    sample = [value for value in column.sample if not (isinstance(value, str) and is_word(value))]
    n_words, sample = len(column.sample) - len(sample), sample[:: 1 + len(sample) // 40]
    if not column.declared:
        if not sample or n_words > max(1, (1 - _MOSTLY) * len(column.sample)):
            return None
        if all(parsed(str(value)) is not None for value in sample):
            return None
    if sample and sum(as_span(value) is not None for value in sample) >= _MOSTLY * len(sample):
        return Plan("date", notation=Notation(gaps="words", spans=True))
    n_dates = sum(any(_moment(value, order) for order in _ORDERS) for value in sample)
    if n_dates < _MOSTLY * len(sample) and not column.declared:
        return None
    order = _order(column)
    moments = (_moment(value, order) for value in column.sample)
    zones = Counter(zone_of(moment) for moment in moments if moment and moment.tzinfo)
    return _plan_for_dates(column, order, max(zones, key=zones.__getitem__, default=None))


def _moment(value: Any, order: str | None) -> datetime | None:
    if isinstance(value, str):
        return as_moment(value.strip(), order)
    if isinstance(value, datetime):
        return value if value == value else None  # NaT is a datetime too
    value = getattr(value, "start_time", value)  # of pandas' periods
    cell = plain(value)  # such as 20250304
    return None if cell is None else as_moment(value, order) or as_moment(str(cell), order)


def _order(column: Column) -> str | None:
    """Return the order of day, month and year that fits the column, if the order matters."""
    values = column.table.distinct(column.index)[1]
    orders, example = list(_ORDERS), None
    for value in values:
        if not isinstance(value, str) or value[:4].isdigit():
            continue
        readings = {order: moment for order in orders if (moment := _moment(value, order))}
        if readings and (len(readings) < len(orders) or len(set(readings.values())) > 1):
            orders, example = list(readings), value
        if len(orders) == 1:
            return orders[0]
    if example is None:
        return None
    if not {"dmy", "mdy"} <= set(orders):
        return orders[0]  # a year of two digits comes last, if it can
    raise column.undecided(
        f"holds dates such as {example!r}, in which the day or the month may come first. Convert "
        "them, as with pandas.to_datetime(format=...)."
    )


def _plan_for_dates(column: Column, order: str | None, zone: Zone) -> Plan:
    try:
        seconds = read_seconds(column.table, column.index, order, zone)
    except ValueError as error:
        raise column.undecided(
            str(error).removeprefix(f"{column.table.label(column.index)} ")
        ) from None
    has_gaps = bool(np.isnan(seconds).any())
    return Plan("date", [Date.start(column, seconds, order, zone)], optional=has_gaps)


def read_seconds(table: Table, column: int, order: str | None, zone: Zone) -> Array:
    """Return the seconds since 1970 on the clock of ``zone``, with NaN for gaps."""

    def of_cell(value: Any) -> float:
        if moment := _moment(value, order):
            return local_seconds(moment, zone)
        cell = plain(value)
        if cell is None or (isinstance(cell, str) and (is_word(cell) or is_placeholder(cell))):
            return math.nan
        raise ValueError(
            f"{table.label(column)} must hold dates, but holds {str(cell)[:LONGEST_VALUE]!r}, "
            "which is none or can be read in two ways. Convert it, as with pandas.to_datetime."
        )

    def of_column() -> Array:
        if table.n_rows > 1 and table.storage[column] == "date":
            seconds, own = table.seconds(column)
            return seconds if own is None else on_clock(seconds, own if zone is None else zone)
        codes, values = table.distinct(column)
        return np.array([*map(of_cell, values), math.nan]).take(codes)

    return table.once(("seconds", column, order, zone), of_column)


def _period(seconds: Array) -> tuple[float, float]:
    """Return the first and the last date. A stray far in the future does not count."""
    if not len(seconds):
        return math.inf, -math.inf
    early, late = np.sort(seconds)[[len(seconds) // 100, -1 - len(seconds) // 100]]
    fence = late + max(late - early, YEAR) / 4
    return float(seconds.min()), float(seconds[seconds <= fence].max())


@dataclass
class Stretches:
    """Effects of stretches of ``length`` seconds. ``starts`` counts those since 1970, by level."""

    length: int
    starts: list[int]
    effects: Effects

    def __post_init__(self) -> None:
        self.levels = {start: level for level, start in enumerate(self.starts)}

    def codes(self, seconds: Array, learn: bool = False) -> Array:
        starts = np.floor(seconds / self.length)
        if len(starts) == 1 and not learn:
            return np.array([self.levels.get(starts[0], UNSEEN)])
        starts, places = np.unique(starts, return_inverse=True)
        for start in starts[~np.isnan(starts)].astype(np.int64).tolist() if learn else ():
            if self.levels.setdefault(start, len(self.starts)) == len(self.starts):
                self.starts.append(start)
        return np.array([self.levels.get(start, UNSEEN) for start in starts.tolist()]).take(places)


@dataclass
class Date(ColumnEncoder):
    """The outputs, of which a gap has only the last but one:

    - the calendar: a sine and then a cosine for each of the ``periods``; the weekday, one-hot
    - the trained period, from ``first`` to ``last``, and else zeros: a ramp between each two
      ``edges``; the effects of each of the ``stretches``
    - a mark for a gap, and a mark for a date outside the trained period

    ``mean`` is subtracted from the waves, weekdays and ramps, and ``gain`` then scales them.
    The last ``n_passing`` periods have not been seen to repeat, so they count as part of the
    trained period.
    """

    order: str | None
    zone: Zone
    periods: Array
    n_passing: int
    edges: Array
    first: float
    last: float
    mean: Array
    gain: Array
    stretches: list[Stretches]

    @classmethod
    def start(cls, column: Column, seconds: Array, order: str | None, zone: Zone) -> Self:
        seconds = seconds if column.rows is None else seconds[column.rows]
        seconds = seconds[~np.isnan(seconds)]
        sample = np.sort(seconds)[:: 1 + len(seconds) // 4096]
        has_clock = bool(column.stream or np.any(seconds % DAY != seconds[:1] % DAY))
        yearly = _YEAR_WAVES[: 3 if column.stream else 1 + len(seconds) // _ROWS_PER_WAVE]
        periods = [DAY / n for n in _DAY_WAVES * has_clock] + [YEAR / n for n in yearly]
        edges, n_passing = np.zeros(0), 0
        if len(sample) and not column.stream:
            n_ramps = min(_RAMPS, 2 + len(seconds) // _ROWS_PER_RAMP)
            edges = np.unique(np.quantile(sample, np.linspace(0, 1, n_ramps + 1)))
            n_passing = len(yearly) * bool(np.ptp(np.quantile(sample, [0.01, 0.99])) < 1.9 * YEAR)
        stretches = [
            Stretches(length, [], Effects.start(column.n_targets, 0))
            for length in _STRETCHES
            if column.n_targets and (has_clock or length >= DAY)
        ]
        mean = np.zeros(2 * len(periods) + 7 + len(edges[1:]), np.float32)
        shapes = np.array(periods), n_passing, edges, *_period(seconds)
        encoder = cls(column.index, order, zone, *shapes, mean, np.ones_like(mean), stretches)
        if len(sample) and not column.stream:
            encoder.mean = encoder._shapes(sample).mean(1).astype(np.float32)
        return encoder

    @property
    def width(self) -> int:
        return len(self.mean) + sum(one.effects.width for one in self.stretches) + 2

    def names(self, name: str) -> list[str]:
        cycles = [
            f"day{round(DAY / p)}" if p <= DAY else f"year{round(YEAR / p)}" for p in self.periods
        ]
        parts = [f"{cycle}_{wave}" for cycle in cycles for wave in ("sin", "cos")]
        parts += ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
        parts += [f"time{ramp}" for ramp in range(len(self.edges) - 1)]
        for one in self.stretches:
            parts += one.effects.names(f"{one.length // HOUR}h_")
        return [f"{name}:{part}" for part in (*parts, "missing", "outside")]

    def _shapes(self, seconds: Array) -> Array:
        """Return the waves, weekdays and ramps, shaped outputs x rows."""
        n_waves = 2 * len(self.periods)
        shapes = np.empty((len(self.mean), len(seconds)), np.float32)
        turns = seconds / self.periods[:, None]
        angles = ((turns - np.floor(turns)) * (2 * np.pi)).astype(np.float32)
        shapes[:n_waves:2], shapes[1:n_waves:2] = np.sin(angles), np.cos(angles)
        shapes[:n_waves] *= WAVE_HEIGHT
        # 1970 began on a Thursday.
        weekdays = (np.floor(seconds / DAY).astype(np.int64) + 3) % 7
        np.eye(7, dtype=np.float32).take(weekdays, 1, shapes[n_waves : n_waves + 7], "clip")
        if len(ramps := shapes[n_waves + 7 :]):
            steps = np.arange(len(self.edges), dtype=np.float32) * RAMP_HEIGHT
            climbed = np.interp(seconds, self.edges, steps).astype(np.float32)
            np.subtract(climbed, steps[:-1, None], ramps).clip(0, RAMP_HEIGHT, ramps)
        return shapes

    def read(self, table: Table, folds: Array | None) -> tuple[Array, ...]:
        seconds = read_seconds(table, self.column, self.order, self.zone)
        inside = (seconds >= self.first) & (seconds <= self.last)
        effects = [one.effects.outputs(one.codes(seconds), folds) for one in self.stretches]
        return seconds, inside, *effects

    def write(self, out: Array, *parsed: Array) -> None:
        seconds, inside, *effects = parsed
        missing = np.isnan(seconds)
        n_shapes = len(self.mean)
        shapes = self._shapes(np.where(missing, 0, seconds))
        shapes -= self.mean[:, None]
        shapes *= self.gain[:, None]
        shapes[:, missing] = 0
        out[:n_shapes] = shapes
        if effects:
            out[n_shapes:-2] = np.concatenate(effects, 1).T
        out[-2], out[-1] = missing, 0
        if not inside.all():
            outside = out.T[~inside]
            self.hide(outside)
            out.T[~inside] = outside

    hides = True

    def hide(self, outputs: Array) -> None:
        n_waves = 2 * len(self.periods)
        outputs[:, n_waves - 2 * self.n_passing : n_waves] = outputs[:, n_waves + 7 : -2] = 0
        outputs[:, -1] = (1 - outputs[:, -2]) * OUTSIDE_HEIGHT

    @property
    def studies(self) -> bool:
        return True

    def study(self, table: Table, course: Course) -> None:
        seconds = read_seconds(table, self.column, self.order, self.zone)[course.rows]
        first, last = _period(seconds[~np.isnan(seconds)])
        self.first, self.last = min(first, self.first), max(last, self.last)
        for one in self.stretches:
            one.effects.study(one.codes(seconds, learn=True), course)
        if course.occasion == "fit" and course.targets.size and len(seconds) < _ROWS_TO_SPARE:
            self._damp_idle(seconds, course)

    def _damp_idle(self, seconds: Array, course: Course) -> None:
        """Scale down the cycles and the trend that show no link to the labels: rows are scarce."""
        known = ~np.isnan(seconds)
        shapes = (self._shapes(seconds[known]) - self.mean[:, None]) * course.weights[known]
        targets = course.targets[known] / course.spread
        chi_squared = ((shapes @ targets) ** 2).mean(1) / ((shapes**2).sum(1) + 1e-9)
        sizes = [2] * len(self.periods) + [7, len(self.edges[1:])]
        groups = np.repeat(np.arange(len(sizes)), sizes)
        evidence = (np.bincount(groups, chi_squared) / np.bincount(groups))[groups]
        least = max(_LEAST_GAIN, len(seconds) / _ROWS_TO_SPARE)
        self.gain = (1 - _CHANCE / (evidence + 1e-9)).clip(least, 1).astype(np.float32)
