"""What single cells mean, and from that, whether a column holds numbers or categories."""

import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .._base.arrays import Array
from .tables import Table

#: A cell in plain Python. None is missing.
Cell: TypeAlias = str | int | float | None

_NUMBER = re.compile(r"[-+\u2212(]?[$€£]?\s?[-+]?(\d[\d.,'\s]*|[.,]\d+)([eE][-+]?\d+)?\s?[%$€£)]?")
_CODE = re.compile(r"0\d+")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d|\d{4})"
    rf"|\d\d?\.?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} +\d\d?(?:,? \d{{4}}|(?= \d\d?:))"
)
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:{_DAY})(?:[T,: ]+\d\d?:\d\d.*)?"
    r"|\d{8}T\d{4}.*",
    re.IGNORECASE,
)
_PLACEHOLDERS = {"?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none", "missing"}
_FEW_LEVELS = 20
_AS_CATEGORY = "If its values are categories, name it in categorical_features."


def plain(value: Any) -> Cell:
    """Return a cell as composed text without outer blanks, a number, or None if missing."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", str(value).strip()) or None
    if isinstance(value, int) or value is None:
        return value
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, float | Real | Decimal):
        number = float(value)
        return None if math.isnan(number) else int(number) if number.is_integer() else number
    if isinstance(value, bytes):
        return plain(value.decode())
    if isinstance(value, list | dict | set | np.ndarray | complex):
        raise TypeError(f"Each cell of the X argument must be a string or a number; got {value!r}.")
    return None if type(value).__name__ in ("NAType", "NaTType") else str(value)


def parsed(text: str) -> float | None:
    """Return the number that a CSV reader would make of this text, if any."""
    try:
        return float(text)
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(text.lower())


def as_number(value: Any, table: Table, column: int, skip_text: bool) -> float:
    """Return a cell of a numeric column as a float, or NaN if it is missing."""
    if isinstance(value, float):
        return value
    cell = plain(value)
    if not isinstance(cell, str):
        return math.nan if cell is None else float(cell)
    if skip_text:
        return math.nan
    if (number := parsed(cell)) is None:
        raise ValueError(
            f"{table.label(column)} must hold numbers, but holds {cell!r}. Make missing cells NaN "
            'or None. Categories need preprocessing="auto", and must be categories from the start.'
        )
    return number


def read_numbers(table: Table, columns: Sequence[int], skip_text: Sequence[int] = ()) -> Array:
    """Return these columns as one array of numbers, whatever their dtypes."""
    if table.n_rows == 1:
        row = table.first_row
        return np.array([[as_number(row[j], table, j, j in skip_text) for j in columns]])
    kinds = table.kinds()
    typed = [position for position, j in enumerate(columns) if kinds[j] == "number"]
    if typed and len(typed) == len(columns):
        return table.numbers(columns)
    numbers = np.empty((table.n_rows, len(columns)), order="F")
    if typed:
        numbers[:, typed] = table.numbers([columns[position] for position in typed])
    for position, j in enumerate(columns):
        if kinds[j] != "number":
            codes, values = table.distinct(j)
            found = [as_number(value, table, j, j in skip_text) for value in values]
            numbers[:, position] = np.array([*found, math.nan])[codes]
    return numbers


def categorical_columns(table: Table, declared: Any) -> list[int]:
    """Return the columns that hold categories: by declaration, by dtype, or by holding text."""
    named = _declared_columns(table, declared)
    if table.matrix is not None:
        return sorted(named)
    columns = []
    for column, kind in enumerate(table.kinds()):
        if column in named or kind == "category" or (kind == "text" and _is_text(table, column)):
            columns.append(column)
        elif kind == "date":
            raise _date_error(table, column)
    return columns


def _declared_columns(table: Table, declared: Any) -> set[int]:
    if declared is None or (isinstance(declared, str) and declared == "from_dtype"):
        return set()
    given = np.asarray(declared, object)
    entries = [entry if isinstance(entry, str) else plain(entry) for entry in given.ravel()]
    types = set(map(type, entries)) if given.ndim == 1 else {object}
    if types == {bool} and len(entries) == table.n_columns:
        return {column for column, entry in enumerate(entries) if entry}
    if types <= {int} and all(entry in range(table.n_columns) for entry in entries):
        return {int(entry or 0) for entry in entries}
    if types == {str} and table.names and set(entries) <= set(table.names):
        return {table.names.index(entry) for entry in entries}
    raise ValueError(
        f"categorical_features must list names of X's columns, or positions below "
        f"{table.n_columns}, or be a mask of that length; got {declared!r}."
    )


def _is_text(table: Table, column: int) -> bool:
    """Return whether a column holds text. Text that is really numbers or dates is refused."""
    values = table.distinct(column)[1]
    cells = [cell for cell in map(plain, values) if cell is not None]
    if not any(isinstance(cell, str) for cell in cells):
        return False
    texts = [text for text in map(str, cells[:2000]) if text.lower() not in _PLACEHOLDERS]
    if texts and all(map(_DATE.fullmatch, texts)):
        raise _date_error(table, column)
    numeric = list(filter(_NUMBER.fullmatch, texts))
    if not numeric or _are_codes(numeric):
        return True
    has_gaps = len(texts) < min(len(cells), 2000) or any(
        isinstance(value, str) and not value.strip() for value in values
    )
    many = len(numeric) > _FEW_LEVELS
    if len(numeric) < len(texts):
        misread = many and len(numeric) >= 0.9 * len(texts)
    elif all(text.isdigit() for text in numeric):
        misread = has_gaps or (
            many and not (len(cells) == table.n_rows and _are_ids(numeric, table.n_rows))
        )
    else:
        misread = True
    if misread:
        odd = [v for v in values if isinstance(v, str) and parsed(v) is None] or numeric
        raise ValueError(
            f"{table.label(column)} holds numbers as text, such as {odd[0]!r}. Convert it to "
            "numbers: with pandas.to_numeric(errors='coerce'), or with read_csv's na_values, "
            f"decimal or thousands. {_AS_CATEGORY}"
        )
    return True


def _are_codes(texts: list[str]) -> bool:
    """Leading zeros mark codes, unless they are a stray among many numbers of any length."""
    padded = sum(map(bool, map(_CODE.fullmatch, texts)))
    return padded > 0 and (padded * _FEW_LEVELS >= len(texts) or len(set(map(len, texts))) == 1)


def _are_ids(digits: list[str], n_rows: int) -> bool:
    """Distinct integers are ids if they are long, or lie close like serial numbers."""
    if min(map(len, digits)) >= 8:
        return True
    numbers = [float(text) for text in digits]
    return max(numbers) - min(numbers) < 5 * n_rows


def _date_error(table: Table, column: int) -> ValueError:
    return ValueError(
        f"{table.label(column)} holds dates or times. Drop it, or convert it to numbers, such as "
        f"the weekday or the days since some date. {_AS_CATEGORY}"
    )
