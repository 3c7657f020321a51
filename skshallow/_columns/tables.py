"""One view of the containers that X comes in: arrays, sparse matrices, frames and records."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._base.arrays import Array
from .cells import Cell, plain
from .times import Zone, zone_of

#: What a column's dtype says. Of a "text" column, only the values can tell more.
Storage: TypeAlias = Literal["number", "category", "text", "date", "duration"]
#: Each row's position in a list of values, and that list. Position -1 is a missing cell.
Distinct: TypeAlias = tuple[Array, list[Any]]
T = TypeVar("T")

#: Sparse input of at most so many columns is encoded as its dense twin.
NARROW = 128
_PLAIN_NUMBERS = {float, int, bool, type(None)}
_TIMES: dict[str, Storage] = {"M": "date", "m": "duration"}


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
        self.memo: dict[Any, Any] = {}

    def once(self, key: Any, compute: Callable[[], T]) -> T:
        """Compute something of this table, or take it from the ``memo``."""
        if key not in self.memo:
            self.memo[key] = compute()
        result: T = self.memo[key]
        return result

    def label(self, column: int) -> str:
        """Name a column for a message."""
        return f"Column {self.names[column] if self.names else int(column)!r}"

    def absent(self) -> list[int]:
        """Return the columns for which some record has no key."""
        return []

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
        try:
            if self.n_rows == 1:
                return _factorize_objects([self.first_row[column]])
            return self.once(column, lambda: self._factorize(column))
        except (TypeError, NotImplementedError) as error:
            raise TypeError(
                f"{self.label(column)}: each cell of the X argument must be a string or a "
                f"number ({error})."
            ) from error

    def plain(self, value: Any, column: int) -> Cell:
        """Return a cell of this column as plain Python."""
        try:
            return plain(value)
        except TypeError as error:
            raise TypeError(f"{self.label(column)}: {error}") from error

    @cached_property
    def storage(self) -> list[Storage]:
        raise NotImplementedError

    def numbers(self, columns: Sequence[int]) -> Array:
        """Return columns stored as "number" in one array, with NaN for missing cells."""
        return self.once(("numbers", *columns), lambda: self._numbers(columns))

    def _numbers(self, columns: Sequence[int]) -> Array:
        raise NotImplementedError

    def seconds(self, column: int) -> tuple[Array, Zone]:
        """Return a "duration" or a "date" since 1970. If it has a zone, the seconds are UTC's."""
        raise NotImplementedError

    def select(self, columns: list[int]) -> "Table":
        """Return these columns of a table that has names."""
        raise NotImplementedError

    def take(self, rows: slice | Array) -> "Table":
        """Return some rows. They keep short lists of distinct values, even of those they lack."""
        part = self._take(rows)
        for key, found in self.memo.items():
            if isinstance(key, int) and len(found[1]) <= part.n_rows:
                part.memo[key] = found[0][rows], found[1]
        return part

    def _take(self, rows: slice | Array) -> "Table":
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

    @cached_property
    def storage(self) -> list[Storage]:
        if self.matrix is not None:
            return ["number"] * self.n_columns
        if self.native.dtype.kind != "O":
            return [_TIMES.get(self.native.dtype.kind, "text")] * self.n_columns
        return list(map(_storage_of_objects, self.native.T))

    def _numbers(self, columns: Sequence[int]) -> Array:
        return np.asarray(self.native[:, columns], np.float64)

    def seconds(self, column: int) -> tuple[Array, Zone]:
        return _seconds(self.native[:, column]), None

    def select(self, columns: list[int]) -> Table:
        assert self.names is not None
        return ArrayTable(self.native[:, columns], [self.names[j] for j in columns])

    def _take(self, rows: slice | Array) -> Table:
        return ArrayTable(self.native[rows], self.names)

    @cached_property
    def first_row(self) -> Sequence[Any]:
        row = self.native[0]
        return list(row) if row.dtype.kind in _TIMES else list(row.tolist())

    def _factorize(self, column: int) -> Distinct:
        cells = self.native[:, column]
        if cells.dtype.kind in "fiubMm":
            values, codes = np.unique(cells, return_inverse=True)
            return codes, list(values)
        return _factorize_objects(cells.tolist())


def _seconds(times: Array) -> Array:
    micros = times.astype(f"{times.dtype.kind}8[us]")
    return np.where(np.isnat(micros), np.nan, micros.view(np.int64) / 1e6)


def _storage_of_objects(cells: Iterable[Any]) -> Storage:
    types = set(map(type, cells))
    fit = types <= _PLAIN_NUMBERS and not (int in types and any(map(_is_huge, cells)))
    return "number" if fit else "text"


def _is_huge(cell: Any) -> bool:
    return type(cell) is int and cell.bit_length() > 1023


def _factorize_objects(cells: Iterable[Any]) -> Distinct:
    positions: dict[Any, int] = {}
    found = [positions.setdefault(cell, len(positions)) for cell in cells]
    return np.array(found), list(positions)


class RecordTable(Table):
    """A list of dicts. Keys other than ``names`` are ignored."""

    def __init__(self, native: Sequence[Mapping[Any, Any]], names: list[Any]) -> None:
        self.native, self.names, self.memo = native, names, {}
        self.n_rows, self.n_columns = len(native), len(names)
        if len(native) > 1 and not all(issubclass(t, Mapping) for t in set(map(type, native))):
            raise TypeError("X mixes records (dicts) with rows of another type.")
        self.first_row = list(map(native[0].get, names))

    def absent(self) -> list[int]:
        wanted = set(names := self.names or [])
        lacking = [wanted.difference(row) for row in self.native if not wanted <= row.keys()]
        return sorted(map(names.index, set().union(*lacking))) if lacking else []

    @cached_property
    def _columns(self) -> list[list[Any]]:
        return [[record.get(name) for record in self.native] for name in self.names or []]

    @cached_property
    def storage(self) -> list[Storage]:
        return list(map(_storage_of_objects, self._columns))

    def _numbers(self, columns: Sequence[int]) -> Array:
        return np.array([self._columns[column] for column in columns], np.float64).T

    def _take(self, rows: slice | Array) -> Table:
        assert self.names is not None
        records = self.native[rows] if isinstance(rows, slice) else [self.native[i] for i in rows]
        return RecordTable(records, self.names)

    def _factorize(self, column: int) -> Distinct:
        return _factorize_objects(self._columns[column])


class PandasTable(Table):
    """Frames are read directly: through narwhals, each column would cost 100 microseconds."""

    @cached_property
    def storage(self) -> list[Storage]:
        dtypes = self.native.dtypes.tolist()
        kinds = {dtype: self._storage(dtype) for dtype in set(dtypes)}
        return [kinds[dtype] for dtype in dtypes]

    @staticmethod
    def _storage(dtype: Any) -> Storage:
        if dtype.name.startswith(("category", "dictionary")):
            return "category"
        if dtype.name.startswith("period"):
            return "date"
        return "number" if dtype.kind in "fiub" else _TIMES.get(dtype.kind, "text")

    def _numbers(self, columns: Sequence[int]) -> Array:
        frame = self.native if len(columns) == self.n_columns else self.native.iloc[:, columns]
        if all(isinstance(dtype, np.dtype) for dtype in frame.dtypes.tolist()):
            values: Array = frame.to_numpy()  # no copy, where the frame is one block
            if values.dtype != object:
                return values
        return np.asarray(frame.to_numpy(np.float64, na_value=np.nan))

    def seconds(self, column: int) -> tuple[Array, Zone]:
        cells, pandas = self.native.iloc[:, column], sys.modules["pandas"]
        if cells.dtype.kind == "m":
            return _seconds(pandas.TimedeltaIndex(cells).to_numpy()), None
        times = pandas.DatetimeIndex(cells if cells.dtype.kind == "M" else cells.dt.start_time)
        if times.tz is None:
            return _seconds(times.to_numpy()), None
        zone = zone_of(datetime(2000, 1, 1, tzinfo=times.tz))
        return _seconds(times.tz_convert(None).to_numpy()), zone

    def select(self, columns: list[int]) -> Table:
        return as_table(self.native.iloc[:, columns])

    def _take(self, rows: slice | Array) -> Table:
        return PandasTable(self.native.iloc[rows], self.names)

    @cached_property
    def first_row(self) -> Sequence[Any]:
        return list(self._objects[0])

    @cached_property
    def _objects(self) -> Array:
        return np.asarray(self.native.to_numpy(object))

    def _factorize(self, column: int) -> Distinct:
        if self.n_rows <= 256 and self.n_rows * self.n_columns <= 4096:  # as in a stream's batch
            return _factorize_objects(self._objects[:, column].tolist())
        codes, values = self.native.iloc[:, column].factorize()
        return codes, values.tolist()


class PolarsTable(Table):
    @cached_property
    def storage(self) -> list[Storage]:
        dtypes = self.native.dtypes
        kinds = {dtype: self._storage(dtype) for dtype in set(dtypes)}
        return [kinds[dtype] for dtype in dtypes]

    @staticmethod
    def _storage(dtype: Any) -> Storage:
        name = type(dtype).__name__
        if dtype.is_numeric() or name == "Boolean":
            return "number"
        if name in ("Categorical", "Enum"):
            return "category"
        if name in ("Date", "Datetime"):
            return "date"
        return "duration" if name == "Duration" else "text"

    def _numbers(self, columns: Sequence[int]) -> Array:
        numbers = np.empty((self.n_rows, len(columns)), order="F")
        for place, column in enumerate(columns):
            numbers[:, place] = self.native.to_series(column).to_numpy()
        return numbers

    def seconds(self, column: int) -> tuple[Array, Zone]:
        cells = self.native.to_series(column)
        return _seconds(cells.to_numpy()), getattr(cells.dtype, "time_zone", None)

    def select(self, columns: list[int]) -> Table:
        return as_table(self.native[:, columns])

    def _take(self, rows: slice | Array) -> Table:
        return PolarsTable(self.native[rows], self.names)

    @cached_property
    def first_row(self) -> Sequence[Any]:
        return list(self.native.row(0))

    def _factorize(self, column: int) -> Distinct:
        cells = self.native.to_series(column)
        polars = sys.modules["polars"]
        if self.n_rows < 2000 or not (
            self.storage[column] == "category" or cells.dtype == polars.String
        ):
            return _factorize_objects(cells.to_list())
        cells = cells.cast(str)
        values = cells.unique(maintain_order=True).drop_nulls()
        codes = cells.cast(polars.Enum(values)).to_physical().cast(int).fill_null(-1).to_numpy()
        return codes, values.to_list()


def _pandas_table(frame: Any, pandas: Any) -> Table:
    """A wide frame of sparse columns becomes a sparse matrix with names."""

    def is_sparse(dtype: Any) -> bool:
        numeric = isinstance(dtype, pandas.SparseDtype) and dtype.kind in "fiub"
        return bool(numeric and dtype.fill_value == 0)

    names = frame.columns.tolist()
    if len(names) > NARROW and all(map(is_sparse, frame.dtypes)):
        return ArrayTable(frame.sparse.to_coo().tocsr(), names)
    return PandasTable(frame, names)


def is_records(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], dict | Mapping)


def as_table(X: Any) -> Table:
    """Wrap X without copying it. Shapes that are no table get scikit-learn's usual errors."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind != "c":
        return ArrayTable(X)
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas is not None and isinstance(X, pandas.DataFrame):
        if not X.empty:
            return _pandas_table(X, pandas)
        X = np.empty(X.shape)
    elif polars is not None and isinstance(X, polars.DataFrame):
        if all(X.shape):
            return PolarsTable(X, X.columns)
        X = np.empty(X.shape)
    elif sparse.issparse(X):
        if X.format == "csr" and X.ndim == 2 and all(X.shape) and X.dtype.kind in "fiub":
            return ArrayTable(X)  # check_array would take longer than predicting a row
        return ArrayTable(check_array(X, accept_sparse="csr", ensure_all_finite=False))
    elif is_records(X):
        if names := list(
            dict.fromkeys(key for row in X if isinstance(row, Mapping) for key in row)
        ):
            return RecordTable(X, names)
        X = np.empty((len(X), 0))
    elif isinstance(X, Mapping):
        raise TypeError("X is a dict. Put a record in a list, and columns in a data frame.")
    elif type(X).__name__ == "RecordBatch":
        return as_table(X.to_pandas())
    elif isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        return as_table(frame.to_pandas())  # any other frame, such as a PyArrow table
    elif isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first, or feed its parts to partial_fit.")
    elif isinstance(X, np.ma.MaskedArray):
        cells = X.data if X.dtype.kind in "fiub" else X.data.astype(object)
        X = np.where(np.ma.getmaskarray(X), np.nan, cells)
    elif isinstance(X, list | tuple):
        if not X:
            raise ValueError("X has no rows.")
        # NumPy would turn the numbers beside a string into strings too.
        X = array if (array := np.asarray(X)).dtype.kind not in "US" else np.array(X, object)
    return ArrayTable(check_array(X, dtype=None, ensure_all_finite=False))
