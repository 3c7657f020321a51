"""Categorical columns: their levels, and centred one-hot outputs."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._base.arrays import Array
from .cells import Cell, parsed, plain
from .tables import Table

UNSEEN = -1
MAX_TOTAL_LEVELS = 4096
#: In a column with more levels than this, those seen once are taken for ids and dropped.
_MANY_LEVELS = 32
#: The spare outputs of a stream: the least for a column, and what all columns share.
_STREAM_SLOTS, _SHARED_SLOTS = 32, 256


def _counted(table: Table, column: int, rows: Array | None) -> Counter[Cell]:
    codes, values = table.distinct(column)
    counts = np.bincount((codes if rows is None else codes[rows]) + 1, minlength=len(values) + 1)
    counted: Counter[Cell] = Counter()
    for value, count in zip([None, *values], counts.tolist(), strict=True):
        if count:
            counted[plain(value)] += count
    # A CSV reader that works in chunks can deliver both 1 and "1".
    if numbers := [level for level in counted if not isinstance(level, str | None)]:
        texts = {parsed(level): level for level in counted if isinstance(level, str)}
        for number in numbers:
            if number in texts:
                counted[texts[number]] += counted.pop(number)
    return counted


def _padded(cells: list[Any], levels: list[Cell]) -> list[str]:
    texts = {str(cell) for cell in cells if isinstance(cell, str) and cell != plain(cell)}
    known = set(levels)
    return sorted(text for text in texts if plain(text) in known)[: 4 * len(known)]


def _single(number: float) -> str:
    """Return the digits that a fraction keeps on its way through float32."""
    return f"{number:.6e}"


def _by_value(level: Cell) -> tuple[int, Any]:
    return (2, 0) if level is None else (isinstance(level, str), level)


@dataclass
class Levels:
    """One column's levels. Missing is a level too, None.

    ``slots`` is the number of outputs, more than the levels where a stream may bring new ones.
    ``complete`` says that no level of the training rows was dropped. ``padded`` are the levels'
    spellings with outer blanks or decomposed accents, which an ONNX graph cannot mend.
    """

    column: int
    values: list[Cell]
    slots: int
    complete: bool
    padded: list[str]

    @cached_property
    def _positions(self) -> dict[Cell, int]:
        return {value: position for position, value in enumerate(self.values)}

    @cached_property
    def _single_positions(self) -> dict[str, int]:
        return {_single(v): place for place, v in enumerate(self.values) if isinstance(v, float)}

    def position(self, value: Any, table: Table) -> int:
        """Return the level that a cell matches, or UNSEEN."""
        cell = plain(value)
        position = self._positions.get(cell)
        if position is not None or cell is None:
            return UNSEEN if position is None else position
        # A CSV reader gives a column the type that its few rows suggest, not the trained one.
        if isinstance(cell, str):
            number = parsed(cell)
            return UNSEEN if number is None else self._positions.get(number, UNSEEN)
        if isinstance(cell, float) and _single(cell) in self._single_positions:
            return self._single_positions[_single(cell)]
        texts = [level for level in self.values if isinstance(level, str)]
        matches = [text for text in texts if parsed(text) == cell]
        if len(matches) == 1:
            return self._positions[matches[0]]
        all_text = bool(texts) and len(texts) + (None in self._positions) == len(self.values)
        if matches or (all_text and self.complete and len(self.values) == self.slots):
            raise ValueError(
                f"{table.label(self.column)} was trained as text, but holds the number {cell!r}, "
                f"which matches {' and '.join(map(repr, matches)) or 'none of its levels'}. Read "
                "the column as text, for instance with read_csv's dtype=str."
            )
        return UNSEEN


@dataclass
class CategoryEncoding:
    """``mean`` is each output's mean in training; subtracting it makes an unseen level neutral.

    ``text_only`` lists the columns that a stream also reads as numbers, having seen no value yet.
    """

    levels: list[Levels]
    mean: Array
    text_only: list[int]

    @classmethod
    def learn(cls, table: Table, columns: list[int], rows: Array | None, max_levels: int) -> Self:
        most = min(max_levels, max(2, MAX_TOTAL_LEVELS // max(1, len(columns))))
        levels, mean = [], []
        for column in columns:
            counts = _counted(table, column, rows)
            least = 2 if len(counts) > _MANY_LEVELS else 1
            kept = sorted((level for level, n in counts.items() if n >= least), key=_by_value)
            if len(kept) > most:
                kept = sorted(sorted(kept, key=lambda level: -counts[level])[:most], key=_by_value)
            padded = _padded(table.distinct(column)[1], kept)
            levels.append(Levels(column, kept, max(1, len(kept)), len(kept) == len(counts), padded))
            total = counts.total()
            mean += [counts[level] / total for level in kept] or [0]
        return cls(levels, np.array(mean, np.float32), [])

    def with_room(self, text_only: list[int], max_levels: int) -> Self:
        """Return the start of a stream: uncentred, with spare outputs for later levels."""
        levels = [*self.levels, *(Levels(column, [], 0, True, []) for column in text_only)]
        most = min(max_levels, MAX_TOTAL_LEVELS // max(1, len(levels)))
        room = max(_STREAM_SLOTS, _SHARED_SLOTS // max(1, len(levels)))
        levels = [
            replace(one, slots=max(1, one.slots, min(most, max(room, 2 * one.slots))))
            for one in levels
        ]
        return type(self)(levels, np.zeros(sum(one.slots for one in levels), np.float32), text_only)

    def absorb(self, table: Table, rows: Array | None) -> Self:
        """Return the encoding with this batch's new levels in the spare outputs."""
        levels = []
        row = table.first_row if table.n_rows == 1 and self.levels else None
        for one in self.levels:
            cells = [plain(row[one.column])] if row else _counted(table, one.column, rows)
            new = [
                cell
                for cell in cells
                if not self._skips(one, cell) and one.position(cell, table) == UNSEEN
            ]
            if new and (one.complete or len(one.values) < one.slots):
                values = [*one.values, *sorted(new, key=_by_value)]
                complete = one.complete and len(values) <= one.slots
                del values[one.slots :]
                padded = _padded([*one.padded, *table.distinct(one.column)[1]], values)
                one = Levels(one.column, values, one.slots, complete, padded)
            levels.append(one)
        return replace(self, levels=levels) if levels != self.levels else self

    def _skips(self, one: Levels, value: Any) -> bool:
        return one.column in self.text_only and not isinstance(value, str)

    @cached_property
    def starts(self) -> Array:
        """The first output of each column."""
        return np.cumsum([0, *(one.slots for one in self.levels)])[:-1]

    @cached_property
    def owners(self) -> Array:
        """For each output, its column's place in ``levels``."""
        return np.repeat(np.arange(len(self.levels)), [one.slots for one in self.levels])

    def read(self, table: Table) -> Array:
        """Return each cell's level, shaped rows x categorical columns."""

        def position(one: Levels, value: Any) -> int:
            return UNSEEN if self._skips(one, value) else one.position(value, table)

        if table.n_rows == 1 and self.levels:
            row = table.first_row
            return np.array([[position(one, row[one.column]) for one in self.levels]], np.int16)
        codes = np.empty((table.n_rows, len(self.levels)), np.int16)
        for place, one in enumerate(self.levels):
            found, values = table.distinct(one.column)
            codes[:, place] = np.array([position(one, v) for v in [*values, None]])[found]
        return codes

    def write(self, codes: Array, out: Array) -> None:
        """Fill ``out``, shaped outputs x rows."""
        out[...] = -self.mean[:, None]
        hot = np.maximum(codes, 0) + self.starts
        out[hot, np.arange(len(codes))[:, None]] = (1 - self.mean.astype(out.dtype))[hot]
        if codes.min() == UNSEEN:
            out *= (codes.T != UNSEEN)[self.owners]

    def names(self, columns: Array) -> list[str]:
        return [
            f"{columns[one.column]}={one.values[slot] if slot < len(one.values) else f'<{slot}>'}"
            for one in self.levels
            for slot in range(one.slots)
        ]
