"""The saved records of numeric columns, and how to build them from those of format 1."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._columns.numbers import NumberEncoding
from .._columns.sizes import Sizes, SizeTable
from .._columns.sketch import RunningMeans, Sketch
from .._columns.sparse import SparseEncoding

RECORDS: tuple[type[Any], ...] = (
    *(NumberEncoding, Sketch, RunningMeans),
    *(SparseEncoding, Sizes, SizeTable),
)

_NONE = np.empty(0, np.intp)


def _numbers(
    seen: Array | None = None, sketch: Array | None = None, rows: int = 0, **fields: Any
) -> NumberEncoding:
    """Format 1 had no tails, and a stream kept running means, a small sample and no range."""
    n_columns = len(fields["center"])
    free = np.zeros(n_columns, bool)
    numbers = NumberEncoding(**fields, tailed=_NONE, reach=np.empty((2, 0)), monotonic=free)
    if sketch is None or seen is None:
        return numbers
    low = np.fmin(np.fmin.reduce(sketch), numbers.center - numbers.scale)
    high = np.fmax(np.fmax.reduce(sketch), numbers.center + numbers.scale)
    larger = Sketch.empty(np.arange(n_columns), low, high)
    larger.sample[: len(sketch)] = sketch
    larger = replace(larger, rows=rows, reviewed=rows)
    return replace(numbers, sketch=larger, means=RunningMeans(seen))


def _sparse(
    n_columns: int,
    scale: Array,
    filled: Array,
    center: Array,
    marked: Array,
    row_size: float,
    seen: Array | None,
) -> SparseEncoding:
    """Format 1 only centred the filled columns, and had no tight ones."""
    counts = -1.0 * np.isfinite(scale) if seen is None else seen
    sizes = Sizes.of(np.column_stack([scale, counts != 0, counts, np.zeros(n_columns)]))
    numbers = None
    if len(filled):
        no_bins: dict[str, Any] = dict.fromkeys(["binned", "slope", "offset", "marked"], _NONE)
        mean = np.zeros(len(filled), np.float32)
        numbers = _numbers(center=center, scale=scale[filled], mixing=None, mean=mean, **no_bins)
    return SparseEncoding(n_columns, sizes, filled, numbers, marked, _NONE, row_size)


#: By a record's name in format 1: a function of its fields that returns today's record.
FROM_FORMAT_1: dict[str, Callable[..., Any]] = {
    "NumberEncoding": _numbers,
    "SparseEncoding": _sparse,
}
