"""One view of the containers that X comes in: arrays, sparse matrices and data frames."""

import mmap
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._base.arrays import Array

#: What a column's dtype says. Of a "text" column, only the values can tell more.
Kind: TypeAlias = Literal["number", "category", "text", "date"]
#: Each row's position in a list of values, and that list. Position -1 is a missing cell.
Distinct: TypeAlias = tuple[Array, list[Any]]

_PLAIN_NUMBERS = {float, int, bool}


class Table:
    """Rows and columns. ``native`` is the container itself, and ``names`` a frame's labels."""

    #: The whole table as one array or CSR matrix of numbers, where it is one.
    matrix: Any = None
    #: The precision in which these rows are predicted.
    precision: type[np.floating[Any]] = np.float64

    def __init__(self, native: Any, names: list[Any] | None = None) -> None:
        self.native = native
        self.names = names
        self.n_rows: int = native.shape[0]
        self.n_columns: int = native.shape[1]
        self._distinct: dict[int, Distinct] = {}

    def label(self, column: int) -> str:
        """Name a column for a message."""
        return f"Column {self.names[column] if self.names else int(column)!r}"

    def gather(self, results: Iterable[Array]) -> Array:
        """Join the results for successive rows, without holding them all twice."""
        joined, done = np.empty(0), 0
        for result in results:
            if not done:
                joined = np.empty((self.n_rows, *result.shape[1:]), result.dtype)
            joined[done : done + len(result)] = result
            done += len(result)
        return joined

    def distinct(self, column: int) -> Distinct:
        if column not in self._distinct:
            try:
                self._distinct[column] = self._factorize(column)
            except TypeError as error:
                raise TypeError(
                    f"{self.label(column)}: each cell of the X argument must be a string or a "
                    f"number ({error})."
                ) from error
        return self._distinct[column]

    def kinds(self) -> list[Kind]:
        raise NotImplementedError

    def numbers(self, columns: Sequence[int]) -> Array:
        """Return columns of the kind "number" as one array, with NaN for missing cells."""
        raise NotImplementedError

    def take(self, rows: slice | Array) -> "Table":
        raise NotImplementedError

    @cached_property
    def first_row(self) -> Sequence[Any]:
        """The first row's cells, without the cost of going column by column."""
        raise NotImplementedError

    def _factorize(self, column: int) -> Distinct:
        raise NotImplementedError


class ArrayTable(Table):
    """A NumPy array, of numbers or objects, or a CSR matrix."""

    def __init__(self, native: Any, names: list[Any] | None = None) -> None:
        super().__init__(native, names)
        if native.dtype.kind in "fiub":
            self.matrix = native
            if native.dtype.char == "f":
                self.precision = np.float32

    def kinds(self) -> list[Kind]:
        if self.matrix is not None:
            return ["number"] * self.n_columns
        if self.native.dtype.kind in "Mm":
            return ["date"] * self.n_columns
        return [
            "number" if set(map(type, column)) <= _PLAIN_NUMBERS else "text"
            for column in self.native.T
        ]

    def numbers(self, columns: Sequence[int]) -> Array:
        return np.asarray(self.native[:, columns], np.float64)

    def take(self, rows: slice | Array) -> Table:
        return ArrayTable(self.native[rows], self.names)

    @cached_property
    def first_row(self) -> Sequence[Any]:
        return list(self.native[0])

    def _factorize(self, column: int) -> Distinct:
        cells = self.native[:, column]
        if cells.dtype != object:
            values, codes = np.unique(cells, return_inverse=True)
            return codes, list(values)
        return _factorize_objects(cells)


def _factorize_objects(cells: Iterable[Any]) -> Distinct:
    positions: dict[Any, int] = {}
    found = [positions.setdefault(cell, len(positions)) for cell in cells]
    return np.array(found), list(positions)


class PandasTable(Table):
    """Frames are read directly: through narwhals, each column would cost 100 microseconds."""

    def kinds(self) -> list[Kind]:
        dtypes = self.native.dtypes.tolist()
        kinds = {dtype: self._kind(dtype) for dtype in set(dtypes)}
        return [kinds[dtype] for dtype in dtypes]

    @staticmethod
    def _kind(dtype: Any) -> Kind:
        if dtype.name == "category":
            return "category"
        if dtype.kind in "Mm" or dtype.name.startswith("period"):
            return "date"
        return "number" if dtype.kind in "fiub" else "text"

    def numbers(self, columns: Sequence[int]) -> Array:
        frame = self.native if len(columns) == self.n_columns else self.native.iloc[:, columns]
        if all(isinstance(dtype, np.dtype) for dtype in frame.dtypes.tolist()):
            values: Array = frame.to_numpy()  # no copy, where the frame is one block
            if values.dtype != object:
                return values
        return np.asarray(frame.to_numpy(np.float64, na_value=np.nan))

    def take(self, rows: slice | Array) -> Table:
        return PandasTable(self.native.iloc[rows], self.names)

    @cached_property
    def first_row(self) -> Sequence[Any]:
        return list(self.native.to_numpy(object)[0])

    def _factorize(self, column: int) -> Distinct:
        codes, values = self.native.iloc[:, column].factorize()
        return codes, values.tolist()


class PolarsTable(Table):
    def kinds(self) -> list[Kind]:
        dtypes = self.native.dtypes
        kinds = {dtype: self._kind(dtype) for dtype in set(dtypes)}
        return [kinds[dtype] for dtype in dtypes]

    @staticmethod
    def _kind(dtype: Any) -> Kind:
        name = type(dtype).__name__
        if dtype.is_numeric() or name == "Boolean":
            return "number"
        if name in ("Categorical", "Enum"):
            return "category"
        return "date" if dtype.is_temporal() else "text"

    def numbers(self, columns: Sequence[int]) -> Array:
        numbers = np.empty((self.n_rows, len(columns)), order="F")
        for place, column in enumerate(columns):
            numbers[:, place] = self.native.to_series(column).to_numpy()
        return numbers

    def take(self, rows: slice | Array) -> Table:
        return PolarsTable(self.native[rows], self.names)

    @cached_property
    def first_row(self) -> Sequence[Any]:
        return list(self.native.row(0))

    def _factorize(self, column: int) -> Distinct:
        cells = self.native.to_series(column)
        if self.n_rows < 2000 or type(cells.dtype).__name__ not in (
            "String",
            "Categorical",
            "Enum",
        ):
            return _factorize_objects(cells.to_list())
        values = cells.drop_nulls().unique().cast(str)
        codes = cells.cast(str).cast(sys.modules["polars"].Enum(values)).to_physical()
        return codes.cast(int).fill_null(-1).to_numpy(), values.to_list()


def as_table(X: Any) -> Table:
    """Wrap X without copying it. Shapes that are no table get scikit-learn's usual errors."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind != "c":
        return ArrayTable(X)
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas is not None and isinstance(X, pandas.DataFrame):
        if not X.empty:
            return PandasTable(X, X.columns.tolist())
        X = np.empty(X.shape)
    elif polars is not None and isinstance(X, polars.DataFrame):
        if all(X.shape):
            return PolarsTable(X, X.columns)
        X = np.empty(X.shape)
    elif sparse.issparse(X):
        return ArrayTable(check_array(X, accept_sparse="csr", ensure_all_finite=False))
    elif isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        return as_table(frame.to_pandas())  # any other frame, such as a PyArrow table
    elif isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first, or feed its parts to partial_fit.")
    elif isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    elif isinstance(X, list | tuple):
        # NumPy would turn the numbers beside a string into strings too.
        X = array if (array := np.asarray(X)).dtype.kind not in "US" else np.array(X, object)
    return ArrayTable(check_array(X, dtype=None, ensure_all_finite=False))


def is_on_disk(array: Any) -> bool:
    """Return whether an array is a view of a memory-mapped file."""
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)
