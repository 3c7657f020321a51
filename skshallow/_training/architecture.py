"""The parameters that further training may not change, as plain data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .. import activations
from ..preprocessing import TableEncoder

_FIXED = (
    "hidden_layer_sizes",
    "activation",
    "dropout",
    "layers",
    "preprocessing",
    "categorical_features",
    "monotonic_cst",
    "n_estimators",
)
#: For a parameter: a value, and the one that it amounts to.
_SYNONYMS = {"dropout": ("auto", 0), "categorical_features": ("from_dtype", None)}


def describe(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _described(params[name]) for name in _FIXED}


def _described(value: Any) -> Any:
    """Return plain data that is equal for equal settings, in any process."""
    if isinstance(value, BaseEstimator):
        params = value.get_params(deep=False)
        return [type(value).__name__, {name: _described(item) for name, item in params.items()}]
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return sorted(([_described(key), _described(item)] for key, item in value.items()), key=str)
    if np.iterable(value):
        return [_described(item) for item in value]
    return getattr(value, "__name__", type(value).__name__)


def _canonical(name: str, described: Any) -> Any:
    """Give a name and the object that it stands for one description."""
    if name == "preprocessing" and described is not None:
        given = {} if described == "auto" else described[1]
        return _described(TableEncoder())[1] | given
    if name == "activation" and isinstance(described, str):
        return _described(activations.registry.built_in.get(described, described))
    if name in _SYNONYMS and described == _SYNONYMS[name][0]:
        return _SYNONYMS[name][1]
    if isinstance(described, dict):
        return {key: _canonical(key, item) for key, item in described.items()}
    if isinstance(described, list):
        return [_canonical("", item) for item in described]
    return described


def same_setting(name: str, one: Any, other: Any) -> bool:
    return bool(_canonical(name, _described(one)) == _canonical(name, _described(other)))


def refuse_changes(fitted: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    for name, value in wanted.items():
        if _canonical(name, value) != _canonical(name, fitted.get(name)):
            raise ValueError(
                f"{name} has changed since this model was fitted, so its training cannot go on. "
                "Set it back, or fit afresh with warm_start=False."
            )
