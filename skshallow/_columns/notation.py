"""How a column spells its numbers, and the reading of columns as numbers."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._base.arrays import Array
from .cells import LONGEST_VALUE, is_placeholder, is_word, parsed
from .tables import Table
from .times import as_span

#: A sign, a unit, digits with their marks, and a unit.
_AMOUNT = re.compile(
    r"([-+]?)([^-+\d.,]*(?:(?<=[a-z])\. ?)?)([-+]?)([\d.,' ]*\d(?:[eE][-+]?\d+)?)(\D*)"
)
_DIGITS = {
    decimal: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:,\d\d)*(?:[{group}' ]\d{{3}})+)"
        rf"(?:[{decimal}](\d+))?([eE][-+]?\d+)?"
    )
    for decimal, group in [(".", ","), (",", ".")]
}
#: Without a blank, it takes cents to tell "USD12.50" from a code such as "ABC12".
_CURRENCY = re.compile(r"[-+]?(?:[A-Z]{3}(?: |(?=.*[.,]\d\d$))|(?:Rs|kr|Fr)\.? ?)[-+\d.,]")
_LAST_MINUS = re.compile(r"[.,]\d+-$")
_UNIT = re.compile(r"(?:[%‰°]|(?:sq|cu|fl)\.? )?[^\W_]{0,12}(?:/[^\W_]{1,5})?\.?")
_SIGNS = str.maketrans("\u2212\u2013\u2019", "--'")


def as_amount(text: str, decimal: str) -> tuple[float, str] | None:
    """Return the number and the unit of text such as "$1,200.50", "(3)" or "12,5 kg"."""
    if len(text) > LONGEST_VALUE:
        return None
    if (decimal == "." or "." not in text) and (number := parsed(text)) is not None:
        return number, ""
    text = unicodedata.normalize("NFKC", text.replace("²", "").replace("³", "")).translate(_SIGNS)
    if text[:1] + text[-1:] == "()":  # as accountants write a loss
        text = f"-{text[1:-1]}"
    elif _LAST_MINUS.search(text):
        text = f"-{text[:-1]}"
    if not (match := _AMOUNT.fullmatch(text.removeprefix("'"))):
        return None
    sign, before, later_sign, figures, after = match.groups()
    digits, symbol, after = _DIGITS[decimal].fullmatch(figures), before.strip(), after.strip()
    if not digits or figures.count(".") == 3 or (sign and later_sign):  # three dots: an address
        return None
    # Any other prefix makes a code of it, such as "s17".
    if before and not (_is_currency_sign(symbol) or _CURRENCY.match(text)):
        return None
    if not (_is_currency_sign(after) or _UNIT.fullmatch(after)):
        return None
    whole, fraction, exponent = digits.groups("")
    number = float(f"{sign}{later_sign}0{''.join(filter(str.isdigit, whole))}.{fraction}{exponent}")
    return number, symbol + after.removesuffix(".")


def is_in_unit(given: str, unit: str) -> bool:
    """A bare number is in its column's unit, unless that multiplies: 950 is less than 1.5k."""
    return given == unit or not (given or unit in ("k", "K", "M", "B", "bn"))


def _is_currency_sign(text: str) -> bool:
    return 0 < len(text) <= 3 and unicodedata.category(text[-1]) == "Sc"


@dataclass(frozen=True)
class Notation:
    """How a numeric column reads text. ``spans`` are durations or clock times, read as seconds.

    ``gaps`` says what counts as missing: "placeholders" such as "n/a", all "words" without a digit,
    all "strays" that are no number, or any "text", even that of a number.
    """

    decimal: str = "."
    unit: str = ""
    gaps: Literal["placeholders", "words", "strays", "text"] = "placeholders"
    spans: bool = False

    def number(self, value: Any, table: Table, column: int) -> float:
        """Return a cell as a float, or NaN if it is missing."""
        if isinstance(value, float):
            return value
        cell = table.plain(value, column)
        if cell is None:
            return math.nan
        if not isinstance(cell, str):
            return float(cell) if abs(cell) < 2**1023 else math.inf
        if self.gaps == "text":
            return math.nan
        if self.spans:
            if (seconds := as_span(value)) is not None:
                return seconds
        elif (amount := as_amount(cell, self.decimal)) and is_in_unit(amount[1], self.unit):
            return amount[0]
        if (
            self.gaps == "strays"
            or is_placeholder(cell)
            or (self.gaps == "words" and is_word(cell))
        ):
            return math.nan
        wanted = "durations or clock times" if self.spans else "numbers"
        if self.unit or self.decimal != ".":
            wanted += f" such as '{f'12{self.decimal}5 {self.unit}'.strip()}'"
        raise ValueError(
            f"{table.label(column)} must hold {wanted}, but holds {cell[:LONGEST_VALUE]!r}. Make "
            'missing cells NaN or None. Other text needs preprocessing="auto" and, from the first '
            "fit on, text in the column or an entry in feature_types."
        )


_USUAL = Notation()


def read_numbers(table: Table, columns: Sequence[int], notations: Mapping[int, Notation]) -> Array:
    """Return these columns as one array of numbers, whatever their dtypes."""
    if table.n_rows == 1:
        row = table.first_row
        cells = [
            cell
            if type(cell := row[j]) is float or (type(cell) is int and abs(cell) < 2**53)
            else notations.get(j, _USUAL).number(cell, table, j)
            for j in columns
        ]
        return np.array([cells], np.float64)
    storage = table.storage
    typed = [position for position, j in enumerate(columns) if storage[j] == "number"]
    if typed and len(typed) == len(columns):
        return table.numbers(columns)
    numbers = np.empty((table.n_rows, len(columns)), order="F")
    if typed:
        numbers[:, typed] = table.numbers([columns[position] for position in typed])
    for position, j in enumerate(columns):
        notation = notations.get(j, _USUAL)
        if storage[j] == "duration" and notation.spans:
            numbers[:, position] = table.seconds(j)[0]
        elif storage[j] != "number":
            codes, values = table.distinct(j)
            found = [notation.number(value, table, j) for value in values]
            numbers[:, position] = np.array([*found, math.nan])[codes]
    return numbers
