"""The estimator's parameters, checked, with every name turned into an object."""

import copy
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._base.checks import check_choice, check_count, check_number, is_auto
from .._base.registry import Resolver
from .._code import opened
from ..activations import ActivationFunction
from ..callbacks import Callback, EarlyStopping
from ..initializers import Initializer
from ..layers import Dense, Dropout, GaussianNoise, Layer
from ..losses import Loss
from ..optimizers import LBFGS, Optimizer
from ..preprocessing import TableEncoder
from ..schedules import Schedule

_SHORTHAND = {"hidden_layer_sizes": "auto", "activation": "relu", "dropout": 0}
_ARCHITECTURE = (
    *_SHORTHAND,
    "layers",
    "preprocessing",
    "categorical_features",
    "n_estimators",
    "dtype",
)
_AUTO_OR_NUMBER = {
    "alpha": "[0, inf)",
    "column_shrinkage": "[0, inf)",
    "learning_rate_init": "(0, inf)",
    "validation_fraction": "(0, 1)",
}
MAX_ESTIMATORS = 10_000


@dataclass
class Settings:
    """``params`` is the estimator's own dictionary; the rest is what its entries resolve to.

    ``hidden`` is None where the recipe is to choose the width. ``scorer`` is None for the loss
    and for accuracy, which need no scorer.
    """

    params: dict[str, Any]
    hidden: list[Layer] | None
    activation: ActivationFunction
    initializer: Initializer | None
    optimizer: Optimizer
    schedule: Schedule
    loss: Loss
    callbacks: list[Any]
    scorer: Callable[..., float] | None
    encoder: TableEncoder | None
    dtype: np.dtype[Any]
    resolve: Resolver

    def value(self, name: str, automatic: Any) -> Any:
        """Return a parameter, or ``automatic`` if it is "auto"."""
        return automatic if is_auto(self.params[name]) else self.params[name]

    def stack(self, width: int) -> list[Layer]:
        """Return the hidden layers, with this width if none was given."""
        if self.hidden is not None:
            return self.hidden
        return _shorthand([width], self.activation, self.params["dropout"])

    @property
    def stoppers(self) -> list[EarlyStopping]:
        return [callback for callback in self.callbacks if isinstance(callback, EarlyStopping)]

    @property
    def watches_score(self) -> bool:
        return self.params["scoring"] not in ("loss", None)

    def architecture(self) -> dict[str, Any]:
        described = {name: _described(self.params[name]) for name in _ARCHITECTURE}
        return described | {"dtype": self.dtype.name}


def _described(value: Any) -> Any:
    """Return plain data that is equal for equal settings, in any process."""
    if isinstance(value, BaseEstimator):
        params = value.get_params(deep=False)
        return [type(value).__name__, {name: _described(item) for name, item in params.items()}]
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, str | int | float | None):
        return value
    if np.iterable(value):
        return [_described(item) for item in value]
    return getattr(value, "__name__", type(value).__name__)


def resolve_settings(params: dict[str, Any], resolve: Resolver) -> Settings:
    """Raise for the first bad parameter; otherwise return the settings."""
    _check_plain(params)

    def plugin(kind: str, name: str) -> Any:
        return resolve(kind, params[name]).resolved(resolve)

    activation, optimizer = plugin("activation", "activation"), plugin("optimizer", "solver")
    hidden = _hidden_layers(params, activation, resolve)
    noisy = params["dropout"] or any(
        (isinstance(layer, Dropout) and layer.rate) or isinstance(layer, GaussianNoise)
        for layer in hidden or ()
    )
    if isinstance(optimizer, LBFGS) and noisy:
        raise ValueError("L-BFGS needs a loss without noise. Remove dropout, or change the solver.")
    return Settings(
        params,
        hidden,
        activation,
        None if is_auto(params["initializer"]) else plugin("initializer", "initializer"),
        optimizer,
        plugin("schedule", "learning_rate"),
        plugin("loss", "loss"),
        _callbacks(params["callbacks"], params["n_estimators"]),
        _scorer(opened(params["scoring"])),
        _encoder(params["preprocessing"], params["categorical_features"]),
        _dtype(params["dtype"]),
        resolve,
    )


def _check_plain(params: Mapping[str, Any]) -> None:
    for name, interval in _AUTO_OR_NUMBER.items():
        if not is_auto(params[name]):
            check_number(name, params[name], interval)
    for name in ("batch_size", "max_iter", "n_iter_no_change"):
        if not is_auto(params[name]) and (name, params[name]) != ("n_iter_no_change", np.inf):
            check_count(name, params[name])
    if isinstance(params["learning_rate"], Real):
        raise TypeError("learning_rate is the schedule. Give the number as learning_rate_init.")
    check_number("tol", params["tol"], "[0, inf)")
    check_number("dropout", params["dropout"], "[0, 1)")
    check_number("n_estimators", params["n_estimators"], f"[1, {MAX_ESTIMATORS}]", integer=True)
    check_choice("early_stopping", params["early_stopping"], "auto", True, False)
    check_choice("calibration", params["calibration"], True, False, None)
    for name in ("shuffle", "warm_start"):
        check_choice(name, params[name], True, False)
    if not isinstance(params["verbose"], bool):
        check_count("verbose", params["verbose"], 0)
    n_jobs, seed, class_weight = params["n_jobs"], params["random_state"], params["class_weight"]
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0; got {n_jobs!r}.")
    if not isinstance(seed, np.random.RandomState | None):
        check_number("random_state", seed, "[0, 4294967295]", integer=True)
    if not isinstance(class_weight, Mapping):
        check_choice("class_weight, unless it is a dict,", class_weight, None, "balanced")


def _shorthand(sizes: list[int], activation: ActivationFunction, dropout: float) -> list[Layer]:
    noise = [Dropout(dropout)] if dropout else []
    return [layer for size in sizes for layer in (Dense(size, activation), *noise)]


def _hidden_layers(
    params: Mapping[str, Any], activation: ActivationFunction, resolve: Resolver
) -> list[Layer] | None:
    if params["layers"] is None:
        given = params["hidden_layer_sizes"]
        if is_auto(given):
            return None
        sizes = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
        for size in sizes:
            check_count("Each of hidden_layer_sizes", size)
        return _shorthand(sizes, activation, params["dropout"])
    for name, default in _SHORTHAND.items():
        if _described(params[name]) != default:
            raise ValueError(
                f"layers and {name}={params[name]!r} were both given, and {name} would be "
                "ignored. Set it in the layers instead, as in layers__0__units=64."
            )
    if isinstance(params["layers"], list | tuple):
        layers = [opened(layer) for layer in params["layers"]]
        if all(isinstance(layer, Layer) for layer in layers):
            return [copy.deepcopy(layer).resolved(resolve) for layer in layers]
    raise TypeError(f"layers must be a list of Layer objects; got {params['layers']!r}.")


def _callbacks(given: Any, n_estimators: int) -> list[Any]:
    if not isinstance(given, list | tuple | None):
        raise TypeError(f"callbacks must be a list; got {given!r}.")
    callbacks = [opened(callback) for callback in given or ()]
    for callback in callbacks:
        if isinstance(callback, Callback):
            callback.validate()
        elif isinstance(callback, type) or not callable(callback):
            raise TypeError(
                f"A callback must be a Callback object or a function; got {callback!r}."
            )
    writers = [callback for callback in callbacks if getattr(callback, "writes_file", False)]
    if n_estimators > 1 and any(writer.overwrite for writer in writers):
        raise ValueError("With overwrite=True, an ensemble's nets would overwrite each other.")
    paths = [os.path.abspath(writer.path) for writer in writers]
    if len(set(paths)) < len(paths):
        raise ValueError(f"Two callbacks would write to the same file: {paths}.")
    return callbacks


def _scorer(scoring: Any) -> Callable[..., float] | None:
    if not (callable(scoring) or isinstance(scoring, str | None)):
        raise TypeError(f'scoring must be "loss", the name of a scorer, or one; got {scoring!r}.')
    if scoring in ("loss", "accuracy", None):
        return None
    from sklearn.metrics import check_scoring  # slow to import, and seldom needed

    scorer: Callable[..., float] = check_scoring(scoring=scoring)
    return scorer


def _encoder(preprocessing: Any, categorical_features: Any) -> TableEncoder | None:
    declared = _described(categorical_features) not in ("from_dtype", None)
    if not isinstance(preprocessing, TableEncoder):
        check_choice("preprocessing, unless it is a TableEncoder,", preprocessing, "auto", None)
    if preprocessing is None:
        if declared:
            raise ValueError('categorical_features needs preprocessing="auto", not None.')
        return None
    encoder = TableEncoder(**({} if is_auto(preprocessing) else preprocessing.get_params()))
    if declared:
        encoder.categorical_features = categorical_features
    return encoder


def _dtype(dtype: Any) -> np.dtype[Any]:
    if dtype is None or dtype not in ("float32", "float64", np.float32, np.float64):
        raise ValueError(f'dtype must be "float32" or "float64"; got {dtype!r}.')
    result: np.dtype[Any] = np.dtype(dtype)
    return result
