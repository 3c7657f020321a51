"""A column of dates as ONNX nodes. Its input is seconds since 1970: in UTC, if it has a zone."""

import numpy as np

from .._columns.kinds.date import OUTSIDE_HEIGHT, RAMP_HEIGHT, WAVE_HEIGHT, Date
from .._columns.times import DAY, Zone, on_clock
from ._graph import Graph
from ._inputs import Inputs
from ._lookup import number_codes, place_among

#: A graph knows when a zone's clocks change from 1970 until so many days later, in 2101.
_KNOWN_DAYS = 48_000
_QUARTER = 900


def _on_clock(g: Graph, instants: str, zone: Zone) -> str:
    """Return instants as seconds on the clock of a zone."""
    days = np.arange(_KNOWN_DAYS) * float(DAY)
    changing = days[:-1][np.diff(on_clock(days, zone) - days) != 0]
    moments = np.append(0.0, changing[:, None] + np.arange(_QUARTER, DAY + 1, _QUARTER))
    offsets = on_clock(moments, zone) - moments
    changes = np.diff(offsets, prepend=np.inf) != 0
    place = place_among(g, moments[changes], instants)
    return g("Add", instants, g("Gather", offsets[changes], place))


def _remainder(g: Graph, x: str, divisor: float) -> str:
    return g("Sub", x, g("Mul", g("Floor", g("Div", x, divisor)), divisor))


def _shapes(g: Graph, date: Date, seconds: str) -> str:
    """Return the waves, weekdays and ramps."""
    turns = _remainder(g, g("Div", seconds, date.periods), 1)
    angles = g.cast(g("Mul", turns, 2 * np.pi), np.float32)
    waves = g.cast(g.beside([g("Sin", angles), g("Cos", angles)]))
    in_pairs = np.arange(2 * len(date.periods)).reshape(2, -1).T.ravel()
    weekday = _remainder(g, g("Add", g("Floor", g("Div", seconds, DAY)), 3), 7)
    parts = [
        g("Mul", g.columns(waves, in_pairs), WAVE_HEIGHT),
        g.cast(g("Equal", weekday, np.arange(7))),
    ]
    if len(date.edges) > 1:
        ramps = g("Div", g("Sub", seconds, date.edges[:-1]), np.diff(date.edges))
        parts.append(g("Mul", g("Clip", ramps, 0, 1), RAMP_HEIGHT))
    return g.beside(parts)


def convert_date(g: Graph, date: Date, inputs: Inputs) -> str:
    if inputs.dtype(date.column) not in (np.float64, np.int64):
        raise inputs.refusal(
            date.column,
            "holds dates, which a graph takes as seconds since 1970. Declare it DoubleTensorType.",
        )
    given = g.cast(inputs.column(date.column))
    missing = g("IsNaN", given)
    seconds = _on_clock(g, g("Where", missing, 0, given), date.zone)
    within = g(
        "And", g("GreaterOrEqual", seconds, date.first), g("LessOrEqual", seconds, date.last)
    )
    present = g.cast(g("Not", missing))
    inside = g("Mul", g.cast(within), present)
    parts = [g("Mul", g("Sub", _shapes(g, date, seconds), date.mean), date.gain)]
    for one in date.stretches:
        starts = np.array(one.starts, np.float64)
        start = g("Floor", g("Div", seconds, one.length))
        parts.append(
            g.take(one.effects.vectors, number_codes(g, starts, np.arange(len(starts)), start))
        )
    n_waves, of_calendar = 2 * len(date.periods), np.zeros(date.width - 2, bool)
    of_calendar[: n_waves - 2 * date.n_passing] = of_calendar[n_waves : n_waves + 7] = True
    shown = g("Where", g.constant(of_calendar, bool), present, inside)
    outside = g("Mul", g("Sub", present, inside), OUTSIDE_HEIGHT)
    return g.beside([g("Mul", g.beside(parts), shown), g.cast(missing), outside])
