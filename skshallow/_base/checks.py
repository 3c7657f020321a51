"""Checks of single settings, with errors that name the setting."""

import math
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np


@cache
def _ends(interval: str) -> list[float]:
    return [float(end) for end in interval[1:-1].split(",")]


def check_number(name: str, value: Any, interval: str, *, integer: bool = False) -> None:
    """Require a number in an interval that is written like ``"[0, 1)"``."""
    low, high = _ends(interval)
    numeric = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    if (
        numeric
        and (low <= value if interval[0] == "[" else low < value)
        and (value <= high if interval[-1] == "]" else value < high)
    ):
        return
    kind = "an integer" if integer else "a number"
    raise ValueError(f"{name} must be {kind} in {interval}; got {value!r}.")


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Require an integer of at least ``least``."""
    check_number(name, value, f"[{least}, {math.inf})", integer=True)


def check_choice(name: str, value: Any, *choices: object) -> None:
    """Require one of a few strings, booleans or None."""
    if not (isinstance(value, str | bool | np.bool_ | None) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"
