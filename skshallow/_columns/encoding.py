"""From a table to the matrix that the network sees, for dense tables and for no preprocessing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._base.arrays import Array, Matrix, rows_within, slices
from .categories import CategoryEncoding
from .cells import categorical_columns, read_numbers
from .numbers import NumberEncoding
from .tables import Table

#: Cells that are read from a table at once, and cells that are encoded at once.
_READ_CELLS, CHUNK_CELLS = 2**19, 2**17
_SAMPLE_ROWS = 2048


@dataclass(slots=True)
class Raw:
    """A table as arrays. ``numbers`` may be X itself, whose numeric columns are ``picks``."""

    numbers: Matrix
    picks: list[int] | None = None
    codes: Array | None = None

    def __getitem__(self, rows: slice | Array) -> "Raw":
        return Raw(self.numbers[rows], self.picks, None if self.codes is None else self.codes[rows])

    def dense_numbers(self) -> Array:
        numbers: Array = (
            self.numbers if isinstance(self.numbers, np.ndarray) else self.numbers.toarray()
        )
        return numbers if self.picks is None else numbers[:, self.picks]


@dataclass
class Encoding:
    """What was learned about the columns. It never changes: `absorb` returns a new one."""

    n_columns: int

    @property
    def width(self) -> int:
        """The number of outputs."""
        return self.n_columns

    @property
    def owners(self) -> Array:
        """For each output, the column that it comes from."""
        return np.arange(self.n_columns)

    @property
    def active_columns(self) -> float:
        """About how many columns of a row are not zero."""
        return self.n_columns

    def read(self, table: Table) -> Raw:
        if table.matrix is not None:
            return Raw(table.matrix)
        return Raw(read_numbers(table, range(self.n_columns)))

    def apply(self, raw: Raw, dtype: DTypeLike, table: Table) -> Matrix:
        """Encode some rows. ``table`` only names the columns in errors."""
        raise NotImplementedError

    def absorb(self, table: Table, rows: Array | None) -> Self:
        """Return the encoding that a stream has after this batch."""
        return self

    def keeps_sparse(self, raw: Raw) -> bool:
        return not isinstance(raw.numbers, np.ndarray)

    def chunks(self, table: Table, dtype: DTypeLike) -> Iterator[Matrix]:
        """Encode a table piece by piece, in fixed memory."""
        slab = rows_within(_READ_CELLS, min(self.n_columns, 128))
        if table.matrix is None:
            slab = max(256, rows_within(_READ_CELLS, self.n_columns))
        for part in slices(table.n_rows, slab):
            piece = table if table.n_rows <= slab else table.take(part)
            raw = self.read(piece)
            size = 2048 if self.keeps_sparse(raw) else min(4096, self.chunk_rows)
            for rows in slices(piece.n_rows, size):
                yield self.apply(raw if piece.n_rows <= size else raw[rows], dtype, table)

    @property
    def chunk_rows(self) -> int:
        return max(16, rows_within(CHUNK_CELLS, self.width))

    def names(self, columns: Array) -> list[str]:
        return [str(name) for name in columns]


def refuse_cells(bad: Array, columns: Any, table: Table, problem: str) -> None:
    """Raise for the first of the ``bad`` cells, whose last axis runs over ``columns``."""
    if bad.any():
        raise ValueError(f"{table.label(columns[np.nonzero(bad)[-1][0]])} contains {problem}")


INFINITY = "infinity. Replace it with a finite number, or with NaN for a missing value."


class AsGiven(Encoding):
    """No preprocessing: only a cast, and a check that the values are finite."""

    def apply(self, raw: Raw, dtype: DTypeLike, table: Table) -> Matrix:
        given = matrix = raw.numbers
        if given.dtype != dtype:
            with np.errstate(over="ignore"):
                matrix = given.astype(dtype)
        dense = isinstance(matrix, np.ndarray)
        cells = matrix.ravel("K") if dense else matrix.data
        # One cheap pass; the sum of squares also overflows for values that are merely large.
        if not math.isfinite(np.vdot(cells, cells)):
            columns = range(self.n_columns) if dense else matrix.indices
            before, after = (given, matrix) if dense else (given.data, matrix.data)
            remedy = 'Use preprocessing="auto", or'
            refuse_cells(np.isnan(before), columns, table, f"NaN. {remedy} impute it.")
            refuse_cells(np.isinf(before), columns, table, INFINITY)
            too_large = f"values too large for {np.dtype(dtype)}. {remedy} scale it."
            refuse_cells(np.isinf(after), columns, table, too_large)
        return matrix


@dataclass
class TableEncoding(Encoding):
    """Numbers, then categories. ``empty`` lists the numeric columns that had no value at first."""

    numeric: list[int]
    empty: list[int]
    numbers: NumberEncoding
    categories: CategoryEncoding

    @classmethod
    def learn(cls, table: Table, rows: Array | None, settings: Any, stream: bool) -> Self:
        """Learn from these rows, or from all. ``settings`` is a TableEncoder."""
        categorical = categorical_columns(table, settings.categorical_features)
        categories = CategoryEncoding.learn(table, categorical, rows, settings.max_levels)
        numeric = sorted(set(range(table.n_columns)) - set(categorical))
        raw = _read_numeric(table, numeric, [])
        n_rows = table.n_rows if rows is None else len(rows)
        low, high = np.full((2, len(numeric)), np.nan)
        gaps = np.zeros(len(numeric), bool)
        for part in slices(n_rows, rows_within(CHUNK_CELLS, table.n_columns)):
            values = raw[part if rows is None else rows[part]].dense_numbers()
            values = np.ascontiguousarray(values.T) if values.shape[1] < 32 else values.T
            np.fmin(low, np.fmin.reduce(values, 1), low)
            np.fmax(high, np.fmax.reduce(values, 1), high)
            gaps |= np.isnan(values).any(1)
        refuse_cells(np.isinf(low) | np.isinf(high), numeric, table, INFINITY)
        size = min(_SAMPLE_ROWS, max(512, rows_within(_READ_CELLS, table.n_columns)))
        chosen = np.arange(min(n_rows, size))
        if n_rows > size:
            chosen = np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
        sample = raw[chosen if rows is None else rows[chosen]].dense_numbers()
        empty = [numeric[place] for place in np.flatnonzero(np.isnan(low))]
        with np.errstate(over="ignore", invalid="ignore"):
            if stream:
                numbers = NumberEncoding.start_stream(sample, low, high, settings.max_bins)
                may_be_text = empty if table.matrix is None else []
                categories = categories.with_room(may_be_text, settings.max_levels)
            else:
                options = settings.max_bins, settings.decorrelate
                numbers = NumberEncoding.learn(sample, low, high, gaps, *options)
        return cls(table.n_columns, numeric, empty, numbers, categories)

    def absorb(self, table: Table, rows: Array | None) -> Self:
        if self.numbers.sketch is None:
            return self
        raw = _read_numeric(table, self.numeric, self.empty)
        numbers = self.numbers
        for part in slices(table.n_rows if rows is None else len(rows), self.chunk_rows):
            values = self._finite(raw[part if rows is None else rows[part]], table)
            with np.errstate(over="ignore", invalid="ignore"):
                numbers = numbers.absorb(values)
        return replace(self, numbers=numbers, categories=self.categories.absorb(table, rows))

    @cached_property
    def width(self) -> int:
        return self.numbers.width + len(self.categories.mean)

    @property
    def owners(self) -> Array:
        categorical = np.array([one.column for one in self.categories.levels], np.intp)
        numeric = np.array(self.numeric, np.intp)
        return np.concatenate([numeric[self.numbers.owners], categorical[self.categories.owners]])

    def keeps_sparse(self, raw: Raw) -> bool:
        return False

    def read(self, table: Table) -> Raw:
        raw = _read_numeric(table, self.numeric, self.empty)
        if self.categories.levels:
            if sparse.issparse(table.matrix):
                raise TypeError("A model with categorical columns cannot take a sparse matrix.")
            raw.codes = self.categories.read(table)
        return raw

    def _finite(self, raw: Raw, table: Table) -> Array:
        values = raw.dense_numbers()
        refuse_cells(np.isinf(values), self.numeric, table, INFINITY)
        return values

    def apply(self, raw: Raw, dtype: DTypeLike, table: Table) -> Matrix:
        # Output by output, so that each NumPy loop runs over many rows, not over few columns.
        out = np.empty((self.width, raw.numbers.shape[0]), dtype)
        if self.numeric:
            with np.errstate(over="ignore", invalid="ignore"):
                self.numbers.write(self._finite(raw, table), out[: self.numbers.width])
        if raw.codes is not None:
            self.categories.write(raw.codes, out[self.numbers.width :])
        return out.T

    def names(self, columns: Array) -> list[str]:
        return self.numbers.names(columns[self.numeric]) + self.categories.names(columns)


def _read_numeric(table: Table, numeric: list[int], empty: list[int]) -> Raw:
    if table.matrix is not None:
        return Raw(table.matrix, None if len(numeric) == table.n_columns else numeric)
    return Raw(read_numbers(table, numeric, empty))
