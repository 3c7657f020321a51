"""The saved records of labels and encodings, and how to build them from those of format 1."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._columns.effects import Effects
from .._columns.encoding import AsGiven
from .._columns.folds import Targets
from .._columns.kinds.category import Category
from .._columns.kinds.column import ColumnEncoder
from .._columns.kinds.date import Date, Stretches
from .._columns.kinds.text import Text
from .._columns.labels import Labels
from .._columns.lesson import Lesson
from .._columns.levels import Vocabulary
from .._columns.notation import Notation
from .._columns.numbers import NumberEncoding
from .._columns.table_encoding import TableEncoding
from . import numbers

RECORDS: tuple[type[Any], ...] = (
    *(Labels, AsGiven, TableEncoding, Notation, Targets, Effects),
    *(Category, Vocabulary, Date, Stretches, Text),
    *numbers.RECORDS,
)


def _categories(levels: list[dict[str, Any]], mean: Array, text_only: list[int]) -> list[Category]:
    """Format 1 kept the categorical columns in one record, and knew no effects."""
    ends = np.cumsum([one["slots"] for one in levels], dtype=np.intp)
    return [
        Category(
            one["column"],
            Vocabulary(one["values"]),
            mean[end - one["slots"] : end],
            one["complete"],
            one["padded"],
            text_only=one["column"] in text_only,
        )
        for one, end in zip(levels, ends, strict=True)
    ]


def _table(
    n_columns: int,
    numeric: list[int],
    empty: list[int],
    numbers: NumberEncoding,
    categories: list[Category],
) -> TableEncoding:
    """Format 1 knew only numbers and categories."""
    types = ["category"] * n_columns
    for column in numeric:
        types[column] = "number"
    notations = dict.fromkeys(empty, Notation(gaps="text"))
    optional = {*empty, *(numeric[place] for place in numbers.marked)}
    optional |= {one.column for one in categories if None in one.levels.values}
    encoders: list[ColumnEncoder] = list(categories)
    return TableEncoding(
        n_columns,
        types,
        numeric,
        notations,
        numbers,
        encoders,
        sorted(optional),
        Targets.start(Lesson()),
    )


#: By a record's name in format 1: a function of its fields that returns today's record.
FROM_FORMAT_1: dict[str, Callable[..., Any]] = {
    "Levels": dict,
    "CategoryEncoding": _categories,
    "TableEncoding": _table,
    **numbers.FROM_FORMAT_1,
}
