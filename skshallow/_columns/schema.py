"""scikit-learn's record of the columns that an estimator was fitted on."""

import copy
from collections import Counter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from .tables import RecordTable, Table, as_table, is_records

_RECORD = ("n_features_in_", "feature_names_in_", "_column_labels")


def column_record(table: Table) -> dict[str, Any]:
    """Return ``n_features_in_`` and, for a frame with string labels, ``feature_names_in_``."""
    if table.names is None:
        return {"n_features_in_": table.n_columns}
    _refuse_repeats(table.names)
    record: dict[str, Any] = {"n_features_in_": table.n_columns}
    are_text = {isinstance(name, str) for name in table.names}
    if are_text == {True}:
        return record | {"feature_names_in_": np.array(list(map(str, table.names)), object)}
    if True in are_text:
        raise TypeError(
            "Feature names are only supported if all input features have string names. Convert "
            "them, for instance with X.columns = X.columns.astype(str)."
        )
    # scikit-learn ignores labels such as 0, 1, 2.
    return record | {"_column_labels": list(map(str, table.names))}


def record_of(estimator: Any) -> dict[str, Any]:
    return {name: copy.copy(vars(estimator)[name]) for name in _RECORD if name in vars(estimator)}


def keep_record(estimator: Any, record: dict[str, Any]) -> None:
    for name in _RECORD:
        vars(estimator).pop(name, None)
    vars(estimator).update(record)


def checked_table(estimator: Any, X: Any) -> Table:
    """Wrap X. Named columns are matched by name; others get scikit-learn's errors and warnings."""
    names = vars(estimator).get("feature_names_in_")
    expected = None if names is None else names.tolist()
    if expected is not None and is_records(X):
        return RecordTable(X, expected)
    table = as_table(X)
    if table.names == expected and table.n_columns == estimator.n_features_in_:
        return table
    wanted = expected or vars(estimator).get("_column_labels")
    given = list(map(str, table.names or ()))
    if isinstance(table, RecordTable):
        if not wanted or set(wanted) - set(given):
            raise ValueError("Records need a model that was fitted on columns of those names.")
        return RecordTable(X, [(table.names or [])[given.index(name)] for name in wanted])
    places = {name: place for place, name in enumerate(given)}
    if wanted and places.keys() >= set(wanted):
        if len(places) < len(given):
            _refuse_repeats([name for name in given if name in wanted])
        return table if given == wanted else table.select([places[name] for name in wanted])
    if expected and given and sparse.issparse(table.native):
        raise ValueError(f"X lacks the column {min(set(expected) - set(given))!r}.")
    validate_data(estimator, table.native, reset=False, skip_check_array=True)
    return table


def _refuse_repeats(names: list[Any]) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"X has several columns named {name!r}. Rename or drop them.")
