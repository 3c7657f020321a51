"""The encoding of a dense table: all numeric columns as one, then a list of column encoders."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._base.arrays import Array, Matrix, rows_within, slices
from .encoding import CHUNK_CELLS, INFINITY, READ_CELLS, Encoding, Parsed, refuse_cells
from .folds import Targets
from .kinds.column import ColumnEncoder
from .lesson import Lesson, Options
from .notation import Notation, read_numbers
from .numbers import NumberEncoding
from .planning import plan_columns
from .tables import Table

_SAMPLE_ROWS = 2048


@dataclass
class TableEncoding(Encoding):
    """The outputs are those of ``numbers``, for the ``numeric`` columns, then of the ``encoders``.

    A column may have several encoders, or none. ``notations`` are those that are not the usual
    one. ``optional`` lists the columns whose key a record may lack: those that had gaps in
    training or, in a stream, may yet have.
    """

    types: list[str]
    numeric: list[int]
    notations: dict[int, Notation]
    numbers: NumberEncoding
    encoders: list[ColumnEncoder]
    optional: list[int]
    targets: Targets

    @classmethod
    def start(cls, table: Table, options: Options, lesson: Lesson, stream: bool) -> Self:
        """Learn all that needs no labels. The encoders have yet to study those."""
        targets = Targets.start(lesson)
        plans = plan_columns(table, options, lesson, len(targets.total), stream)
        notations = {j: plan.notation for j, plan in enumerate(plans) if plan.notation}
        numeric, usual = list(notations), Notation()
        notations = {j: notation for j, notation in notations.items() if notation != usual}
        parsed = _read_numeric(table, numeric, notations)
        low, high, gaps = _ranges(parsed, lesson.rows, len(numeric), table.n_columns)
        refuse_cells(np.isinf(low) | np.isinf(high), numeric, table, INFINITY)
        n_rows = table.n_rows if lesson.rows is None else len(lesson.rows)
        size = min(_SAMPLE_ROWS, max(512, rows_within(READ_CELLS, table.n_columns)))
        chosen = np.arange(min(n_rows, size))
        if n_rows > size:
            chosen = np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
        sample = parsed[chosen if lesson.rows is None else lesson.rows[chosen]].dense_numbers()
        codes = None if stream else lesson.codes
        codes = codes if codes is None or lesson.rows is None else codes[lesson.rows]
        max_bins = options.bins(n_rows, len(numeric), codes)
        signs = None if lesson.monotonic is None else lesson.monotonic[numeric]
        with np.errstate(over="ignore", invalid="ignore"):
            if stream:
                numbers = NumberEncoding.start_stream(sample, low, high, max_bins, signs)
            else:
                numbers = NumberEncoding.learn(
                    sample, low, high, gaps, max_bins, options.decorrelate, signs
                )
        for place in np.flatnonzero(np.isnan(low)):  # an empty column may yet be of any type
            notations.setdefault(numeric[place], Notation(gaps="strays"))
        types = [plan.feature_type for plan in plans]
        encoders = [encoder for plan in plans for encoder in plan.encoders]
        has_gaps = dict(zip(numeric, gaps.tolist(), strict=True))
        optional = [j for j, plan in enumerate(plans) if stream or has_gaps.get(j, plan.optional)]
        return cls(table.n_columns, types, numeric, notations, numbers, encoders, optional, targets)

    def absorb(self, table: Table, rows: Array | None) -> Self:
        numbers = self.numbers
        if self.numeric and numbers.follows:
            parsed = _read_numeric(table, self.numeric, self.notations)
            for part in slices(table.n_rows if rows is None else len(rows), self.chunk_rows):
                values = self._finite(parsed[part if rows is None else rows[part]], table)
                with np.errstate(over="ignore", invalid="ignore"):
                    numbers = numbers.absorb(values)
        encoders = [
            encoder.absorb(table, rows, len(self.targets.total)) for encoder in self.encoders
        ]
        return replace(self, numbers=numbers, encoders=encoders)

    @cached_property
    def width(self) -> int:
        return self.numbers.width + sum(encoder.width for encoder in self.encoders)

    @property
    def owners(self) -> Array:
        numeric = np.array(self.numeric, np.intp)[self.numbers.owners]
        return np.concatenate([numeric, *(np.full(e.width, e.column) for e in self.encoders)])

    @property
    def feature_types(self) -> list[str]:
        return list(self.types)

    @property
    def mixing(self) -> tuple[Array, Array] | None:
        matrix = self.numbers.mixing
        return None if matrix is None else (np.arange(len(matrix)), matrix)

    @property
    def monotonic_outputs(self) -> Array:
        return np.pad(self.numbers.monotonic_outputs, (0, self.width - self.numbers.width))

    @property
    def hides(self) -> bool:
        return any(encoder.hides for encoder in self.encoders)

    def hide_some(self, block: Array) -> None:
        # Every eighth row has all such columns hidden, and another eighth each one by itself.
        # Since the rows are shuffled, they are other rows in each epoch.
        end, alone = self.numbers.width, cycle([7, 1, 5, 2, 6, 4])
        for encoder in self.encoders:
            outputs = block[:, end : (end := end + encoder.width)]
            for start in (3, next(alone)) if encoder.hides else ():
                encoder.hide(outputs[start::8])

    def keeps_sparse(self, parsed: Parsed) -> bool:
        return False

    def read(self, table: Table, folds: Array | None = None) -> Parsed:
        for column in table.absent():
            if column not in self.optional:
                raise ValueError(
                    f"{table.label(column)} is missing from a record, and had no gaps in training. "
                    "If its value is unknown, give it as None."
                )
        parsed = _read_numeric(table, self.numeric, self.notations)
        if not self.encoders:
            return parsed
        if table.matrix is not None and sparse.issparse(table.matrix):
            raise TypeError("A model with categorical columns cannot take a sparse matrix.")
        if table.n_rows == 1 and folds is None:
            row = table.first_row
            parsed.outputs = [one.encode_cell(row[one.column], table) for one in self.encoders]
        else:
            parsed.others = [encoder.read(table, folds) for encoder in self.encoders]
        return parsed

    def _finite(self, parsed: Parsed, table: Table) -> Array:
        values = parsed.dense_numbers()
        if len(values) != 1 or math.inf in (row := values.tolist()[0]) or -math.inf in row:
            refuse_cells(np.isinf(values), self.numeric, table, INFINITY)
        return values

    def apply(self, parsed: Parsed, dtype: DTypeLike, table: Table) -> Matrix:
        # Output by output, so that each NumPy loop runs over many rows, not over few columns.
        out = np.empty((self.width, parsed.numbers.shape[0]), dtype)
        end = self.numbers.width
        if self.numeric:
            with np.errstate(over="ignore", invalid="ignore"):
                self.numbers.write(self._finite(parsed, table), out[:end])
        if parsed.outputs:
            out[end:] = np.concatenate(parsed.outputs)[:, None]
        elif parsed.others:
            for encoder, arrays in zip(self.encoders, parsed.others, strict=True):
                encoder.write(out[end : (end := end + encoder.width)], *arrays)
        return out.T

    def names(self, columns: Array) -> list[str]:
        others = [name for one in self.encoders for name in one.names(str(columns[one.column]))]
        return self.numbers.names(columns[self.numeric]) + others


def _read_numeric(table: Table, numeric: Sequence[int], notations: dict[int, Notation]) -> Parsed:
    if table.matrix is not None:
        return Parsed(table.matrix, None if len(numeric) == table.n_columns else list(numeric))
    return Parsed(read_numbers(table, numeric, notations))


def _ranges(
    parsed: Parsed, rows: Array | None, n_numeric: int, n_columns: int
) -> tuple[Array, Array, Array]:
    """Return each numeric column's least and greatest value, and whether it has gaps."""
    low, high = np.full((2, n_numeric), np.nan)
    gaps = np.zeros(n_numeric, bool)
    n_rows = parsed.numbers.shape[0] if rows is None else len(rows)
    for part in slices(n_rows, rows_within(CHUNK_CELLS, n_columns)):
        values = parsed[part if rows is None else rows[part]].dense_numbers()
        values = np.ascontiguousarray(values.T) if values.shape[1] < 32 else values.T
        np.fmin(low, np.fmin.reduce(values, 1), low)
        np.fmax(high, np.fmax.reduce(values, 1), high)
        gaps |= np.isnan(values).any(1)
    return low, high, gaps
