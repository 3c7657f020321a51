"""Categories: centred one-hot outputs for the common levels and, if there are many, effects."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._base.arrays import Array
from ..cells import Cell, plain
from ..effects import Effects
from ..folds import FOLDS, Course
from ..levels import UNSEEN, Vocabulary, count_levels
from ..notation import as_amount
from ..tables import Table
from ..times import as_moment
from .column import Column, ColumnEncoder, Plan

#: A column of more levels than this gets effects, and only its common levels are one-hot.
MANY_LEVELS = 48
#: In a column of more levels than this, those seen once are not one-hot.
_SOME_LEVELS = 32
#: Among many levels, a common one has this share of the rows, and so many rows.
_COMMON_SHARE, _COMMON_ROWS = 1 / 128, 50
#: Of ids with so many levels per row, those seen once will hardly come again, and are not kept.
_NEARLY_UNIQUE = 0.97
#: The most levels of a column. Beyond it, the rarest are forgotten.
MAX_VOCABULARY = 2**22
#: Further training stops short of that where the effects would have more numbers than this.
_MOST_GROWN = 10 * 2**22


def plan(column: Column) -> Plan:
    may_tell = column.n_repeated or column.has_gaps or column.grows or column.declared
    if len(column.counts) > MANY_LEVELS and not may_tell:
        return Plan("ignore")  # ids, of which none says anything about another row
    return Plan("category", [Category.start(column)], optional=column.has_gaps)


def _by_value(level: Cell) -> tuple[int, Any]:
    return (2, 0) if level is None else (isinstance(level, str), level)


def _needs_parsing(cell: Cell) -> bool:
    """Return whether a cell is a date, or a fraction with a unit: no level, and no plain number."""
    text = str(cell)
    unit = (as_amount(text, ".") or as_amount(text, ",") or (0, ""))[1]
    return bool(as_moment(text, "dmy") or as_moment(text, "mdy") or (unit and {*text} & {*".,"}))


def _respellings(values: list[Any], levels: list[Cell]) -> list[str]:
    known = Vocabulary(levels)
    texts = {str(value) for value in values if isinstance(value, str)} - known.positions.keys()
    return sorted(text for text in texts if len(known.matches(text)) == 1)[: 4 * len(levels)]


@dataclass
class Category(ColumnEncoder):
    """The first levels are one-hot, less their ``mean`` in training; any other is all zeros there.

    A stream has more means than levels, as room for later ones. ``complete`` says that every level
    so far is one-hot. ``respellings`` are other spellings of levels that training met, which an
    ONNX graph cannot work out. With ``text_only``, numbers are not levels: the column was empty at
    the start of a stream, and is read as numbers too.

    Where training goes on and new levels come to a column that has no outputs for effects, theirs
    are ``overlaid`` on the one-hot outputs.
    """

    levels: Vocabulary
    mean: Array
    complete: bool
    respellings: list[str]
    effects: Effects | None = None
    text_only: bool = False
    overlaid: bool = False

    @classmethod
    def start(cls, column: Column) -> Self:
        counts = column.counts
        total = counts.total()
        many = len(counts) > min(MANY_LEVELS, column.max_levels)
        least = 2.0 if len(counts) > _SOME_LEVELS and not column.stream else 1.0
        if many and column.n_targets and not column.stream:
            least = max(_COMMON_ROWS, _COMMON_SHARE * total)
        ranked = [level for level, _ in counts.most_common(MAX_VOCABULARY)]
        hot = [level for level in ranked[: column.max_levels] if counts[level] >= least]
        rest = ranked[len(hot) :]
        if many and not column.grows and len(counts) > _NEARLY_UNIQUE * (total - counts[None]):
            rest = [level for level in rest if counts[level] > 1]
        hot.sort(key=_by_value)
        mean = np.array([counts[level] / total for level in hot], np.float32)
        if column.stream:
            mean = np.zeros(min(column.max_levels, max(column.room, 2 * len(hot))), np.float32)
        complete = not rest and (column.stream or not many)
        levels, effects = hot, None
        if many or (column.grows and column.n_targets):
            levels = hot if column.stream else hot + rest
            effects = Effects.start(column.n_targets, max(len(mean), len(levels)))
        elif not hot:
            mean = np.zeros(1, np.float32)
        respellings = _respellings(column.table.distinct(column.index)[1][:2000], hot)
        return cls(column.index, Vocabulary(levels), mean, complete, respellings, effects)

    @classmethod
    def start_empty(cls, column: Column) -> Self:
        """Start on a column of a stream that has had no value yet."""
        mean = np.zeros(min(column.max_levels, column.room), np.float32)
        effects = Effects.start(column.n_targets, len(mean)) if column.n_targets else None
        return cls(column.index, Vocabulary([]), mean, True, [], effects, text_only=True)

    @property
    def slots(self) -> int:
        """The number of one-hot outputs."""
        return len(self.mean)

    @property
    def width(self) -> int:
        return self.slots + (self.effects.width if self.effects and not self.overlaid else 0)

    def names(self, name: str) -> list[str]:
        levels = self.levels.values[: self.slots]
        texts = ["<missing>" if v is None and "None" in levels else v for v in levels]
        texts += [f"<{slot}>" for slot in range(len(levels), self.slots)]
        effects = self.effects.names(f"{name}:") if self.effects else []
        return [*(f"{name}={text}" for text in texts), *effects][: self.width]

    @cached_property
    def overlay(self) -> Array:
        """Maps effects to one-hot outputs. The first raises all alike, which no level does."""
        assert self.effects is not None
        angles = np.outer(np.arange(self.effects.width), np.arange(self.slots) + 0.5)
        waves = np.cos(angles * np.pi / self.slots, dtype=np.float32)
        waves[-1] = 0  # the count
        return waves

    def position(self, value: Any, table: Table) -> int:
        """Return the level that a cell is, or UNSEEN."""
        if self.text_only and not (isinstance(value, str) and plain(value)):
            return UNSEEN
        matches = self.levels.matches(value)
        if len(matches) == 1:
            return matches[0]
        if self.complete and (cell := plain(value)) is not None:
            self._refuse_unclear(cell, [self.levels.values[match] for match in matches], table)
        return UNSEEN

    def _refuse_unclear(self, cell: Cell, matches: list[Cell], table: Table) -> None:
        # A CSV reader gives a column the type that its few rows suggest, not the trained one.
        kinds = set(map(type, self.levels.values)) - {type(None)}
        retyped = kinds == {str} and not isinstance(cell, str)
        is_closed = len(self.levels.values) == self.slots and self.effects is None
        if (matches and (retyped or is_closed)) or (retyped and is_closed):
            remedy = "Read the column as text, for instance with read_csv's dtype=str."
            raise ValueError(
                f"{table.label(self.column)} holds {cell!r}, which matches "
                f"{' and '.join(map(repr, matches)) or 'none of its levels, which are text'}. "
                f"{remedy if retyped else 'Spell it as in training.'}"
            )

    def _codes(self, table: Table) -> Array:
        found, values = table.distinct(self.column)
        known = {} if self.text_only else self.levels.positions
        codes = [known[v] if v in known else self.position(v, table) for v in values]
        # Only a gap that is there may be matched with a level such as "NA".
        codes.append(self.position(None, table) if found.min() < 0 else UNSEEN)
        return np.array(codes, np.int32).take(found)

    def read(self, table: Table, folds: Array | None) -> tuple[Array, ...]:
        codes = self._codes(table)
        hot = np.where(codes < self.slots, codes, UNSEEN).astype(np.int16)
        return (hot, self.effects.outputs(codes, folds)) if self.effects else (hot,)

    def _write_hot(self, hot: Array, codes: Array) -> Array:
        known = codes != UNSEEN
        np.multiply(-self.mean[:, None].astype(hot.dtype), known.astype(hot.dtype), hot)
        hot[codes[known], np.flatnonzero(known)] += 1
        return hot

    @cached_property
    def _by_level(self) -> Array:
        """The one-hot outputs of each level, then of UNSEEN. Of few levels, a look-up is faster."""
        return self._write_hot(np.empty((self.slots, self.slots + 1)), np.r_[: self.slots, UNSEEN])

    def write(self, out: Array, *parsed: Array) -> None:
        codes, hot = parsed[0], out[: self.slots]
        if self.slots <= MANY_LEVELS:
            self._by_level.astype(out.dtype, copy=False).take(codes, 1, hot, "wrap")
        else:
            self._write_hot(hot, codes)
        if self.overlaid:
            hot += (parsed[1] @ self.overlay).T
        elif self.effects:
            out[self.slots :] = parsed[1].T

    @cached_property
    def _hot_rows(self) -> dict[Any, Array]:
        """The outputs of the one-hot levels that have been asked for, if they cannot change."""
        return {}

    def encode_cell(self, cell: Any, table: Table) -> Array:
        if type(cell) is not str or self.effects:
            return self._encode_position(self.position(table.distinct(self.column)[1][0], table))
        if (row := self._hot_rows.get(cell)) is None:
            row = self._encode_position(self.position(cell, table))
            if len(self._hot_rows) < 2 * self.slots:
                self._hot_rows[cell] = row
        return row

    def _encode_position(self, position: int) -> Array:
        row = np.zeros(self.width)
        if 0 <= position < self.slots:
            row[: self.slots] = -self.mean
            row[position] += 1
        if self.effects and self.overlaid:
            row += self.effects.vectors[position] @ self.overlay
        elif self.effects:
            row[self.slots :] = self.effects.vectors[position]
        return row

    def _new_levels(self, table: Table, rows: Array | None) -> list[Cell]:
        def is_new(cell: Cell) -> bool:
            if cell in self.levels.positions or (self.text_only and not isinstance(cell, str)):
                return False
            # In short codes, such as a and A, the case is meant.
            is_code = isinstance(cell, str) and len(cell) <= 2 and cell.isalpha()
            return is_code or self.position(cell, table) == UNSEEN

        if table.n_rows == 1:
            return list(filter(is_new, [plain(table.first_row[self.column])]))
        codes, values = table.distinct(self.column)
        if not (any(map(is_new, map(plain, values))) or (codes.min() < 0 and is_new(None))):
            return []
        return sorted(filter(is_new, count_levels(table, self.column, rows)), key=_by_value)

    def absorb(self, table: Table, rows: Array | None, n_targets: int) -> Self:
        """New levels take the spare outputs. Those beyond are left to `study`."""
        room = self.slots - len(self.levels.values)
        if room <= 0 and (self.studies or not (self.effects or n_targets)):
            return self
        if not (new := self._new_levels(table, rows)):
            return self
        if self.text_only and not self.levels.values and _needs_parsing(new[0]):
            raise ValueError(
                f"{table.label(self.column)} was empty in the first batch, and now holds "
                f"{new[0]!r}. Start with a batch that has such cells, or use feature_types."
            )
        levels = [*self.levels.values, *new[:room]]
        respellings = _respellings([*self.respellings, *table.distinct(self.column)[1]], levels)
        complete = self.complete and len(new) <= room
        grown = replace(self, levels=Vocabulary(levels), complete=complete, respellings=respellings)
        if n_targets and not self.effects and len(new) > room:
            grown.effects, grown.overlaid = Effects.start(n_targets, self.slots), True
        return grown

    @property
    def studies(self) -> bool:
        return self.effects is not None and not self.complete

    def study(self, table: Table, course: Course) -> None:
        assert self.effects is not None
        if course.occasion != "fit":
            most = min(MAX_VOCABULARY, _MOST_GROWN // (FOLDS * self.effects.width))
            new = self._new_levels(table, course.rows)[: most // 2]
            if len(self.levels.values) + len(new) > most:
                self._forget_rarest(self.effects)
            for cell in new:
                self.levels.add(cell)
        codes = self._codes(table)[course.rows]
        if self.overlaid:
            codes[codes < self.slots] = UNSEEN  # the weights know these already
        self.effects.study(codes, course)

    def _forget_rarest(self, effects: Effects) -> None:
        values = self.levels.values
        ranked = np.argsort(effects.counts[self.slots : len(values)].sum(1), kind="stable")
        kept = np.r_[: self.slots, self.slots + np.sort(ranked[len(ranked) // 2 :])]
        effects.keep(kept, 1)
        self.levels = Vocabulary([values[position] for position in kept])
