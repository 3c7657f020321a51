"""From a table to the matrix that the network sees: a Table is read into Parsed arrays,
to which an Encoding is applied.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .._base.arrays import Array, Matrix, rows_within, slices
from .notation import read_numbers
from .tables import Table

#: Cells that are read from a table at once, and cells that are encoded at once.
READ_CELLS, CHUNK_CELLS = 2**19, 2**17


@dataclass(slots=True)
class Parsed:
    """A table as arrays. ``numbers`` may be X itself, whose numeric columns are ``picks``.

    ``others`` has what each column encoder has read or, for a single row, its ``outputs``.
    """

    numbers: Matrix
    picks: list[int] | None = None
    others: Sequence[tuple[Array, ...]] = ()
    outputs: list[Array] | None = None

    def __getitem__(self, rows: slice | Array) -> "Parsed":
        others = [tuple(array[rows] for array in arrays) for arrays in self.others]
        return Parsed(self.numbers[rows], self.picks, others, self.outputs)

    def dense_numbers(self) -> Array:
        numbers: Array = (
            self.numbers if isinstance(self.numbers, np.ndarray) else self.numbers.toarray()
        )
        return numbers if self.picks is None else numbers[:, self.picks]


@dataclass
class Encoding:
    """What was learned about the columns."""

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

    @property
    def feature_types(self) -> list[str]:
        """How each column is read."""
        return ["number"] * self.n_columns

    @property
    def mixing(self) -> tuple[Array, Array] | None:
        """The outputs that were decorrelated, and the matrix that they were multiplied by."""
        return None

    @property
    def monotonic_outputs(self) -> Array:
        """A mask of outputs that never fall as their column rises. A constrained column has no
        others but the mark for its gaps.
        """
        return np.ones(self.width, bool)

    def read(self, table: Table, folds: Array | None = None) -> Parsed:
        """Parse a table. Training rows have ``folds``: see the module of that name."""
        if table.matrix is not None:
            return Parsed(table.matrix)
        return Parsed(read_numbers(table, range(self.n_columns), {}))

    def apply(self, parsed: Parsed, dtype: DTypeLike, table: Table) -> Matrix:
        """Encode some rows. ``table`` only names the columns in errors."""
        raise NotImplementedError

    def absorb(self, table: Table, rows: Array | None) -> Self:
        """Return the encoding that is ready for a further batch. This one stays as it is."""
        return self

    @property
    def hides(self) -> bool:
        """Whether `hide_some` does anything."""
        return False

    def hide_some(self, block: Array) -> None:
        """In some rows of a training block, hide what future rows will lack."""

    def keeps_sparse(self, parsed: Parsed) -> bool:
        return not isinstance(parsed.numbers, np.ndarray)

    def chunks(self, table: Table, dtype: DTypeLike) -> Iterator[Matrix]:
        """Encode a table piece by piece, in fixed memory."""
        slab = rows_within(READ_CELLS, min(self.n_columns, 128))
        if table.matrix is None:
            slab = max(256, rows_within(2 * READ_CELLS, self.n_columns))
        for part in slices(table.n_rows, slab):
            piece = table if table.n_rows <= slab else table.take(part)
            parsed = self.read(piece)
            size = 2048 if self.keeps_sparse(parsed) else min(4096, self.chunk_rows)
            for rows in slices(piece.n_rows, size):
                yield self.apply(parsed if piece.n_rows <= size else parsed[rows], dtype, table)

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

    def apply(self, parsed: Parsed, dtype: DTypeLike, table: Table) -> Matrix:
        given = matrix = parsed.numbers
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
