"""Dates, clock times and durations in single cells, as seconds."""

import math
import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np

from .._base.arrays import Array
from .cells import LONGEST_VALUE

#: A time zone's name, or its seconds east of UTC. None for times that have no zone.
Zone: TypeAlias = str | int | None

HOUR, DAY = 3600, 86_400
_EPOCH = datetime(1970, 1, 1)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_WEEKDAY_NAMES = "monday tuesday wednesday thursday friday saturday sunday"
_MONTHS = {name[:n]: i + 1 for i, name in enumerate(_MONTH_NAMES.split()) for n in (3, 4, 9)}
_FILLERS = {name[:n] for name in _WEEKDAY_NAMES.split() for n in (3, 4, 9)}
_FILLERS |= {"st", "nd", "rd", "th", "of", "at", "t", "年", "月", "日"}
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4}
_ZONE_HOURS |= {"cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "jst": 9}
_HOURS = r"(\d+(?=:\d\d)|(?:1[0-2]|0?[1-9])(?= ?[ap]\.?m))"
_TIME = _HOURS + r"(?::([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?)?(?: ?([ap])\.?m\.?)?"
_ZONE = r"z|utc|msk|(?!sat|oct|sept)[a-z]{2,3}t\b"
_CLOCK = re.compile(rf"(?<!\d)(?!\d{{3}}){_TIME} ?({_ZONE})? ?([-+]\d\d:?(?:\d\d)?)?")
_SPAN = re.compile(rf"(?:(-?\d+) days?,? ?)?(?:([-+])?{_TIME})?")
_ISO_SPAN = re.compile(r"(-)?p(?:(\d+)d)?(?:t(?:(\d+)h)?(?:(\d+)m)?(?:(\d+(?:\.\d+)?)s)?)?")
_FIELD = re.compile(r"\d+|[^\W\d]+|[^-/.,:\s]")


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def _clock_seconds(hours: str, minutes: str | None, seconds: str | None, half: str | None) -> float:
    hour = int(hours) if half is None else int(hours) % 12 + 12 * (half == "p")
    return hour * HOUR + int(minutes or 0) * 60 + float((seconds or "0").replace(",", "."))


def as_span(value: Any) -> float | None:
    """Return a duration, or a clock time since midnight, in seconds. None if it is neither."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, time):
        return value.hour * HOUR + value.minute * 60 + value.second + value.microsecond / 1e6
    if not isinstance(value, str) or not 2 < len(value) <= LONGEST_VALUE:
        return None
    text = _normal(value.strip())
    if text and (match := _SPAN.fullmatch(text)):
        days, sign, *clock = match.groups()
        seconds = _clock_seconds(*clock) if clock[0] else 0
        return int(days or 0) * DAY + (-seconds if sign == "-" else seconds)
    if "t" in text and (match := _ISO_SPAN.fullmatch(text)):
        sign, *parts = match.groups()
        seconds = sum(float(n or 0) * s for n, s in zip(parts, (DAY, HOUR, 60, 1), strict=True))
        return -seconds if sign else seconds
    return None


def as_moment(value: Any, order: str | None) -> datetime | None:
    """Return a cell as a datetime, or None if it is none.

    ``order`` is "dmy", "mdy" or "ymd", for text such as 03/04/25. With None, such text counts only
    if it can be read in one way.
    """
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime.combine(value, time())
    if not isinstance(value, str) or len(value) > LONGEST_VALUE:
        return None
    if value[:8].isdigit() and value[8:9] not in "T ":
        return None  # an id, such as 20250304-0012, which Python would take for a time
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        orders = [order] if order else ["dmy", "mdy"]
        readings = {_spelt_moment(_normal(value), one) for one in orders} - {None}
        return readings.pop() if len(readings) == 1 else None


def _spelt_moment(text: str, order: str) -> datetime | None:
    seconds, offset = 0.0, None
    if clock := _CLOCK.search(text):
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
        hours, minutes, rest, half, zone, shift = clock.groups()
        seconds = _clock_seconds(hours, minutes, rest, half)
        if shift:
            digits = shift.replace(":", "")
            offset = int(digits[:3]) * HOUR + int(digits[0] + (digits[3:] or "0")) * 60
        elif zone in _ZONE_HOURS:  # others, like IST, have several meanings: the clock stands
            offset = _ZONE_HOURS[zone] * HOUR
    try:
        fields = [field for field in _FIELD.findall(text) if field not in _FILLERS]
        day = datetime(*_year_month_day(fields, text, order), tzinfo=as_tzinfo(offset))
        return day + timedelta(seconds=seconds) if seconds <= DAY else None
    except (ValueError, OverflowError):
        return None


def _year_month_day(fields: list[str], text: str, order: str) -> tuple[int, int, int]:
    """Raises ValueError unless the fields are a day, or a month with its year."""
    named = [field for field in fields if field in _MONTHS]
    digits = [field for field in fields if field not in _MONTHS]
    lengths = [len(field) for field in digits]
    if named and lengths == [4]:
        year, month, day = digits[0], named[0], "1"
    elif named:
        (month,), (day, year) = named, digits[:: -1 if lengths[:1] == [4] else 1]
    elif lengths in ([4, 2], [2, 4]) and "." not in text and "," not in text:
        (month, year), day = sorted(digits, key=len), "1"
    elif lengths[:1] == [4]:
        year, month, day = digits
    elif "/" in text or lengths[2:] == [4] or lengths == [2, 2, 2]:  # not a version, like 1.2.10
        parts = dict(zip(order, digits, strict=True))
        year, month, day = parts["y"], parts["m"], parts["d"]
    else:
        raise ValueError(text)
    full_year = int(year) + (len(year) == 2) * (2000 if year < "69" else 1900)
    if not 1500 <= full_year <= 2500 and full_year != 9999:
        raise ValueError(text)
    return full_year, _MONTHS.get(month) or int(month), int(day)


def as_tzinfo(zone: Zone) -> tzinfo | None:
    if isinstance(zone, str):
        return UTC if zone == "UTC" else ZoneInfo(zone)
    return None if zone is None else timezone(timedelta(seconds=zone))


def zone_of(moment: datetime) -> Zone:
    if (offset := moment.utcoffset()) is None:
        return None
    name = getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)
    return str(name) if name else int(offset.total_seconds())


def local_seconds(moment: datetime, zone: Zone) -> float:
    """Return the seconds since 1970 on the clock of ``zone``, or on the moment's own clock."""
    if moment.tzinfo is None:
        return datetime.__sub__(moment, _EPOCH).total_seconds()
    instant = moment.timestamp()
    return instant + _offset(instant, moment.tzinfo if zone is None else as_tzinfo(zone))


def _offset(instant: float, zone: tzinfo | None) -> float:
    if math.isnan(instant):
        return 0.0
    # Dates that stand for "never", such as 9999-12-31, would overflow.
    offset = datetime.fromtimestamp(min(max(instant, 0), 2**35), zone).utcoffset()
    return 0.0 if offset is None else offset.total_seconds()


def on_clock(instants: Array, zone: Zone) -> Array:
    """Return seconds since 1970 in UTC as seconds on the clock of a zone."""
    if not isinstance(zone, str):
        return instants + (zone or 0)
    # Clocks are changed on the quarter hour.
    quarters, places = np.unique(np.floor(instants / 900), return_inverse=True)
    clock = as_tzinfo(zone)
    offsets = np.array([_offset(900 * quarter, clock) for quarter in quarters.tolist()])
    return np.asarray(instants + offsets[places])
