"""Single cells as plain Python values."""

import math
import unicodedata
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

#: A cell in plain Python. None is missing.
Cell: TypeAlias = str | int | float | None

#: Longer text is neither a number nor a date.
LONGEST_VALUE = 80
#: What a gap turns into as text, and what CSV readers turn into a gap. In lower case.
GAP_SPELLINGS = frozenset({"nan", "na", "n/a", "#n/a", "<na>", "nat", "null", "none"})
_PLACEHOLDERS = GAP_SPELLINGS | {"n.a.", "missing", "unknown", "\\n", "#div/0!"}
_PLACEHOLDERS |= {"0000-00-00", "0000-00-00 00:00:00"}  # MySQL's missing dates


def plain(value: Any) -> Cell:
    """Return a cell as composed text without outer blanks, a number, or None if missing."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", str(value).strip()) or None
    if isinstance(value, int) or value is None:
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return None if np.isnat(value) else str(value)
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, float | Real | Decimal):
        number = float(value)
        return None if math.isnan(number) else int(value) if number.is_integer() else number  # type: ignore[arg-type]
    if isinstance(value, bytes):
        return plain(value.decode(errors="backslashreplace"))
    if isinstance(value, list | dict | set | np.ndarray | complex):
        raise TypeError(f"Each cell of the X argument must be a string or a number; got {value!r}.")
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)


def parsed(text: str) -> float | None:
    """Return the number that a CSV reader would make of this text, if any."""
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(text.lower())


def is_word(text: str) -> bool:
    """Return whether text has no digit, so that it cannot be a misspelt number or date."""
    return not any(map(str.isdigit, text))


def are_sentences(texts: list[str]) -> bool:
    """Return whether texts have four words on average. Two characters of Chinese make a word."""
    n_words = sum(len(text.split()) + sum(c >= "\u0e00" for c in text[:99]) / 2 for text in texts)
    return n_words >= 4 * len(texts) > 0


def is_placeholder(text: str) -> bool:
    """Return whether text stands for a gap among numbers or dates: "n/a", "?", "#VALUE!"."""
    if text.lower() in _PLACEHOLDERS or not text.strip("?-._*/ \u2013\u2014"):
        return True
    return text[0] == "#" and is_word(text)
