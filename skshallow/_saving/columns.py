"""The saved records of labels and encodings, and how to build them from those of format 1."""

from collections.abc import Callable
from typing import Any

from .._columns.categories import CategoryEncoding, Levels
from .._columns.encoding import AsGiven, TableEncoding
from .._columns.labels import Labels
from . import numbers

RECORDS: tuple[type[Any], ...] = (
    Labels,
    AsGiven,
    TableEncoding,
    CategoryEncoding,
    Levels,
    *numbers.RECORDS,
)

#: By a record's name in format 1: a function of its fields that returns today's record.
FROM_FORMAT_1: dict[str, Callable[..., Any]] = {**numbers.FROM_FORMAT_1}
