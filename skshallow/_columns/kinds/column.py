"""What a kind of column is given, and what it must provide."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ..._base.arrays import Array
from ..cells import Cell, is_placeholder, plain
from ..folds import Course
from ..levels import count_levels
from ..notation import Notation
from ..tables import Storage, Table

_SAMPLE = 1000


class Undecided(ValueError):
    """A column that only the user can decide on. One error lists all of them."""


@dataclass
class Column:
    """A column that is about to be learned, from these ``rows`` or from all.

    ``declared`` is its type, if the user gave one. It may have ``max_levels`` one-hot outputs, of
    which a ``stream`` should reserve ``room``. An encoding that ``grows`` will meet new levels.
    """

    table: Table
    index: int
    rows: Array | None
    declared: str | None
    n_targets: int
    max_levels: int
    room: int
    stream: bool
    grows: bool

    @property
    def storage(self) -> Storage:
        return self.table.storage[self.index]

    @cached_property
    def counts(self) -> Counter[Cell]:
        return count_levels(self.table, self.index, self.rows)

    @cached_property
    def sample(self) -> list[Any]:
        """Some of the distinct values, as they were given, without gaps and placeholders."""
        values = self.table.distinct(self.index)[1]
        pairs = ((value, plain(value)) for value in values[:: 1 + len(values) // _SAMPLE])
        return [
            value
            for value, cell in pairs
            if cell is not None and not (isinstance(cell, str) and is_placeholder(cell))
        ]

    @property
    def has_gaps(self) -> bool:
        return None in self.counts

    @property
    def n_repeated(self) -> int:
        """The number of rows whose value another row has too."""
        return sum(n for level, n in self.counts.items() if n > 1 and level is not None)

    def undecided(self, problem: str) -> Undecided:
        return Undecided(f"{self.table.label(self.index)} {problem}")


@dataclass
class ColumnEncoder:
    """Turns one column into a few centred outputs. Its fields are the saved format."""

    column: int

    @property
    def width(self) -> int:
        """The number of outputs, which never changes."""
        raise NotImplementedError

    def names(self, name: str) -> list[str]:
        """Name the outputs, given the column's name."""
        raise NotImplementedError

    def read(self, table: Table, folds: Array | None) -> tuple[Array, ...]:
        """Parse the column into arrays with an entry per row. Training rows have ``folds``."""
        raise NotImplementedError

    def write(self, out: Array, *parsed: Array) -> None:
        """Fill ``out``, shaped outputs x rows, from some rows of what `read` returned."""
        raise NotImplementedError

    def encode_cell(self, cell: Any, table: Table) -> Array:
        """Return the outputs for a table of one row, which holds this cell."""
        out = np.empty((self.width, 1))
        self.write(out, *self.read(table, None))
        return out[:, 0]

    def absorb(self, table: Table, rows: Array | None, n_targets: int) -> Self:
        """Return the encoder that is ready for a further batch. This one stays as it is."""
        return self

    #: Whether future rows will lack some outputs, so that training must `hide` them at times.
    hides: ClassVar[bool] = False

    def hide(self, outputs: Array) -> None:
        """Make these outputs, shaped rows x outputs, look like those of future rows."""

    @property
    def studies(self) -> bool:
        """Whether it learns from the labels."""
        return False

    def study(self, table: Table, course: Course) -> None:
        """Learn from the labels, in place."""


@dataclass
class Plan:
    """How to read a column. With a ``notation``, it is one of the numeric columns as well.

    Else it says whether the column is ``optional`` in a record, as one that had gaps is.
    """

    feature_type: str
    encoders: list[ColumnEncoder] = field(default_factory=list)
    notation: Notation | None = None
    optional: bool = True
