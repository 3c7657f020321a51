"""scikit-learn's record of the columns that an estimator was fitted on."""

import copy
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .tables import Table, as_table

_RECORD = ("n_features_in_", "feature_names_in_", "_column_labels")


class _Blank(BaseEstimator):  # type: ignore[misc]
    """Takes the record, so that an estimator gets it only once its fit has succeeded."""


def column_record(table: Table) -> dict[str, Any]:
    """Return ``n_features_in_`` and, for a frame with string labels, ``feature_names_in_``."""
    if table.names is None:
        return {"n_features_in_": table.n_columns}
    if len(set(table.names)) < table.n_columns:
        repeated = [name for name in dict.fromkeys(table.names) if table.names.count(name) > 1]
        raise ValueError(f"X has several columns named {repeated[0]!r}. Rename or drop them.")
    blank = _Blank()
    validate_data(blank, table.native, skip_check_array=True)
    if not hasattr(blank, "feature_names_in_"):  # scikit-learn ignores labels such as 0, 1, 2
        blank._column_labels = list(map(str, table.names))
    return dict(vars(blank))


def record_of(estimator: Any) -> dict[str, Any]:
    return {name: copy.copy(vars(estimator)[name]) for name in _RECORD if name in vars(estimator)}


def keep_record(estimator: Any, record: dict[str, Any]) -> None:
    for name in _RECORD:
        vars(estimator).pop(name, None)
    vars(estimator).update(record)


def checked_table(estimator: Any, X: Any) -> Table:
    """Wrap X, with scikit-learn's errors and warnings if its columns are not the fitted ones."""
    table = as_table(X)
    names = vars(estimator).get("feature_names_in_")
    expected = None if names is None else names.tolist()
    if table.names != expected or table.n_columns != estimator.n_features_in_:
        validate_data(estimator, table.native, reset=False, skip_check_array=True)
        fitted, given = vars(estimator).get("_column_labels"), list(map(str, table.names or ()))
        if fitted and given != fitted and set(given) == set(fitted):
            raise ValueError("The columns must be in the same order as they were in fit.")
    return table
