"""The saved records of numeric columns, and how to build them from those of format 1."""

from collections.abc import Callable
from typing import Any

from .._columns.numbers import NumberEncoding
from .._columns.sparse import SparseEncoding

RECORDS: tuple[type[Any], ...] = (NumberEncoding, SparseEncoding)

#: By a record's name in format 1: a function of its fields that returns today's record.
FROM_FORMAT_1: dict[str, Callable[..., Any]] = {}
