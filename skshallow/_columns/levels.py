"""The levels of a column, and which of them a cell is, however it is spelt or typed."""

import unicodedata
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._base.arrays import Array
from .cells import GAP_SPELLINGS, LONGEST_VALUE, Cell, parsed, plain
from .tables import Table
from .times import as_moment

UNSEEN = -1


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def loose(cell: Cell) -> Hashable:
    """Return what survives a change of case or type, as through a CSV file or float32."""
    if isinstance(cell, str):
        text = _folded(cell)
        if text in GAP_SPELLINGS:
            return None
        if (text[:1].isalpha() and text not in ("true", "false")) or len(text) > LONGEST_VALUE:
            return text
        if text.removeprefix("-").isdecimal():
            return int(text)
        if (number := parsed(text)) is None:
            return (text[4:5] == "-" and as_moment(cell, None)) or text
        cell = plain(number)
    return (f"{cell:.6e}",) if isinstance(cell, float) else cell


def count_levels(table: Table, column: int, rows: Array | None) -> Counter[Cell]:
    """Count a column's levels. A stray spelling counts as the usual one."""
    codes, values = table.distinct(column)
    counts = np.bincount((codes if rows is None else codes[rows]) + 1, minlength=len(values) + 1)
    counted: Counter[Cell] = Counter()
    for cell, count in zip(map(plain, [None, *values]), counts.tolist(), strict=True):
        if count:
            counted[cell] = counted.get(cell, 0) + count
    texts = [level for level in counted if isinstance(level, str)]
    # A CSV reader that works in chunks can deliver both 1 and "1".
    if texts and (numbers := [level for level in counted if not isinstance(level, str | None)]):
        twins = {loose(text): text for text in texts}
        for number in numbers:
            if loose(number) in twins:
                counted[twins[loose(number)]] += counted.pop(number)
    usual: dict[str, str] = {}
    rare = max(2, counts.sum() // 20)
    texts = [text for text in texts if len(text) <= LONGEST_VALUE]
    for text in sorted(texts, key=counted.__getitem__, reverse=True):
        first = usual.setdefault(_folded(text), text)
        if first is not text and counted[text] <= min(rare, counted[first] / 3):
            counted[first] += counted.pop(text)
    return counted


@dataclass
class Vocabulary:
    """A column's levels, each known by its position. Missing is a level too, None."""

    values: list[Cell]

    @cached_property
    def positions(self) -> dict[Cell, int]:
        return {value: position for position, value in enumerate(self.values)}

    @cached_property
    def _alike(self) -> dict[Hashable, tuple[int, ...]]:
        alike: dict[Hashable, tuple[int, ...]] = {}
        for position, key in enumerate(map(loose, self.values)):
            alike[key] = (*alike.get(key, ()), position)
        return alike

    def matches(self, value: Any) -> tuple[int, ...]:
        """Return the level that equals a cell or, if none does, those that it may stand for."""
        cell = plain(value)
        position = self.positions.get(cell)
        return self._alike.get(loose(cell), ()) if position is None else (position,)

    def add(self, cell: Cell) -> int:
        """Add a level in place, and return its position."""
        position, key = len(self.values), loose(cell)
        self._alike[key] = (*self._alike.get(key, ()), position)
        self.positions[cell] = position
        self.values.append(cell)
        return position
