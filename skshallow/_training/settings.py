"""The estimator's parameters, checked and typed. None stands for "auto"."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from sklearn.utils import check_random_state

from .._base.checks import check_choice, check_count, check_number, is_auto
from .._base.registry import Resolver
from .._code import opened
from .._columns.learning import Options
from .._network.model import Model
from ..activations import ActivationFunction
from ..callbacks import Callback, EarlyStopping
from ..initializers import Initializer
from ..layers import Layer
from ..losses import CrossEntropy, Loss
from ..optimizers import LBFGS, Optimizer
from ..preprocessing import TableEncoder
from ..schedules import FunctionSchedule, Schedule
from .architecture import describe, same_setting

MAX_ESTIMATORS = 10_000
DEFAULT_TOL = 1e-4
_HOOKS = "on_train_begin", "on_epoch_end", "on_train_end"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The fields are the parameters of the same names, unless a comment says otherwise."""

    hidden_layer_sizes: list[int] | None
    activation: ActivationFunction
    dropout: float | None
    #: None where the three fields above describe the stack.
    layers: list[Layer] | None
    initializer: Initializer | None
    solver: Optimizer | LBFGS
    schedule: Schedule
    learning_rate_init: float | None
    alpha: float | None
    column_shrinkage: float | None
    batch_size: int | None
    max_iter: int | None
    shuffle: bool
    early_stopping: bool | None
    validation_fraction: float | None
    scoring: Literal["loss", "accuracy"] | Callable[..., float]
    tol: float
    n_iter_no_change: int | None
    loss: Loss
    class_weight: Any
    calibration: bool
    callbacks: list[Any]
    #: None for no preprocessing.
    encoder: Options | None
    monotonic_cst: Any
    n_estimators: int
    n_jobs: int | None
    dtype: np.dtype[Any]
    warm_start: bool
    random_state: Any
    verbose: bool
    #: Describes the parameters that further training may not change.
    architecture: dict[str, Any]
    resolve: Resolver
    #: Wraps a model for callbacks and scorers, which expect an estimator.
    as_estimator: Callable[[Model], Any]

    @property
    def optimizer(self) -> Optimizer | None:
        """The solver, if it steps batch by batch."""
        return self.solver if isinstance(self.solver, Optimizer) else None

    @property
    def stoppers(self) -> list[EarlyStopping]:
        return [callback for callback in self.callbacks if isinstance(callback, EarlyStopping)]

    @property
    def shifts_classes(self) -> bool:
        """Whether the classes' weights act on the logits, not on the loss: see Tally."""
        return self.calibration and isinstance(self.loss, CrossEntropy)

    @property
    def demands_validation(self) -> bool:
        """Whether the user has asked for something that only validation rows can give."""
        stops = self.early_stopping or any(stopper.monitor != "loss" for stopper in self.stoppers)
        return bool(stops or self.validation_fraction)

    @property
    def wants_validation(self) -> bool:
        automatic_stop = self.early_stopping is None and not self.stoppers
        is_scored = self.scoring != "loss"
        return self.demands_validation or self.calibration or automatic_stop or is_scored

    @property
    def wins_holdout_back(self) -> bool:
        """Whether training ends on all rows. Asking for early stopping asks for the best epoch."""
        stops = self.early_stopping or self.stoppers or self.warm_start
        return self.schedule.anneals and self.optimizer is not None and not stops

    def seeds(self) -> list[int]:
        """Return a seed for each net. Unless ``random_state`` is an int, each call draws anew."""
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        return [int(seed) + (member << 32) for member in range(self.n_estimators)]


def resolve_settings(
    params: Mapping[str, Any], resolve: Resolver, as_estimator: Callable[[Model], Any]
) -> Settings:
    """Raise for the first bad parameter; otherwise return the settings."""

    def plugin(kind: str, name: str) -> Any:
        return resolve(kind, params[name]).resolved(resolve)

    def number(name: str, interval: str, integer: bool = False) -> Any:
        check_number(name, params[name], interval, integer=integer)
        return params[name]

    def auto_or_number(name: str, interval: str, integer: bool = False) -> Any:
        return None if is_auto(params[name]) else number(name, interval, integer)

    def switch(name: str, *others: str | None) -> Any:
        check_choice(name, params[name], True, False, *others)
        return None if is_auto(params[name]) else bool(params[name])

    n_estimators = number("n_estimators", f"[1, {MAX_ESTIMATORS}]", integer=True)
    endless = isinstance(params["n_iter_no_change"], float) and params["n_iter_no_change"] == np.inf
    dtype = _dtype(params["dtype"])
    settings = Settings(
        hidden_layer_sizes=_sizes(params["hidden_layer_sizes"]),
        activation=plugin("activation", "activation"),
        dropout=auto_or_number("dropout", "[0, 1)"),
        layers=_layers(params),
        initializer=None
        if is_auto(params["initializer"])
        else plugin("initializer", "initializer"),
        solver=plugin("optimizer", "solver"),
        schedule=_schedule(opened(params["learning_rate"]), resolve),
        learning_rate_init=auto_or_number("learning_rate_init", "(0, inf)"),
        alpha=auto_or_number("alpha", "[0, inf)"),
        column_shrinkage=auto_or_number("column_shrinkage", "[0, inf)"),
        batch_size=auto_or_number("batch_size", "[1, inf)", integer=True),
        max_iter=auto_or_number("max_iter", "[0, inf)", integer=True),
        shuffle=switch("shuffle"),
        early_stopping=switch("early_stopping", "auto"),
        validation_fraction=auto_or_number("validation_fraction", "[0, 1)"),
        scoring=_scoring(opened(params["scoring"])),
        tol=number("tol", "[0, inf)"),
        n_iter_no_change=auto_or_number("n_iter_no_change", "[1, inf]", integer=not endless),
        loss=plugin("loss", "loss"),
        class_weight=params["class_weight"],
        calibration=switch("calibration", None),
        callbacks=_callbacks(params["callbacks"], n_estimators),
        encoder=encoder_options(params["preprocessing"], params["categorical_features"]),
        monotonic_cst=params["monotonic_cst"],
        n_estimators=n_estimators,
        n_jobs=params["n_jobs"],
        dtype=dtype,
        warm_start=switch("warm_start"),
        random_state=params["random_state"],
        verbose=bool(params["verbose"]),
        architecture=describe(params) | {"dtype": dtype.name},
        resolve=resolve,
        as_estimator=as_estimator,
    )
    if not isinstance(params["verbose"], bool):
        check_count("verbose", params["verbose"], 0)
    _check_together(settings)
    return settings


def _check_together(settings: Settings) -> None:
    n_jobs = settings.n_jobs
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0; got {n_jobs!r}.")
    if not isinstance(settings.random_state, np.random.RandomState | None):
        check_number("random_state", settings.random_state, "[0, 4294967295]", integer=True)
    if not isinstance(settings.class_weight, Mapping):
        check_choice("class_weight, unless it is a dict,", settings.class_weight, None, "balanced")
    if settings.column_shrinkage and settings.optimizer is None:
        raise ValueError(
            "column_shrinkage acts on each step of a stochastic solver, and L-BFGS takes none. "
            "Use alpha, or Dense(l1=...), or change the solver."
        )


def _sizes(given: Any) -> list[int] | None:
    if is_auto(given):
        return None
    sizes = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    for size in sizes:
        check_count("Each of hidden_layer_sizes", size)
    return sizes


def _layers(params: Mapping[str, Any]) -> list[Layer] | None:
    if params["layers"] is None:
        return None
    for name, default in {"hidden_layer_sizes": "auto", "activation": "relu", "dropout": 0}.items():
        if not same_setting(name, params[name], default):
            raise ValueError(
                f"layers and {name}={params[name]!r} were both given, and {name} would be "
                "ignored. Set it in the layers instead, as in layers__0__units=64."
            )
    if isinstance(params["layers"], list | tuple):
        layers = [opened(layer) for layer in params["layers"]]
        if all(isinstance(layer, Layer) for layer in layers):
            return layers
    raise TypeError(f"layers must be a list of Layer objects; got {params['layers']!r}.")


def _schedule(given: Any, resolve: Resolver) -> Schedule:
    if isinstance(given, Real):
        raise TypeError("learning_rate is the schedule. Give the number as learning_rate_init.")
    if callable(given) and not isinstance(given, Schedule | type):
        given = FunctionSchedule(given)
    schedule: Schedule = resolve("schedule", given).resolved(resolve)
    return schedule


def _callbacks(given: Any, n_estimators: int) -> list[Any]:
    if not isinstance(given, list | tuple | None):
        raise TypeError(f"callbacks must be a list; got {given!r}.")
    callbacks = [opened(callback) for callback in given or ()]
    for callback in callbacks:
        if isinstance(callback, Callback):
            callback.validate()
            _refuse_unknown_hooks(type(callback))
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


def _refuse_unknown_hooks(kind: type[Callback]) -> None:
    for name in dir(kind):
        looks_like_hook = name.startswith("on_") and name.endswith(("_begin", "_start", "_end"))
        if looks_like_hook and name not in _HOOKS:
            raise TypeError(
                f"{kind.__name__}.{name} would never be called. The hooks are {', '.join(_HOOKS)}."
            )


def _scoring(scoring: Any) -> Any:
    if not (callable(scoring) or isinstance(scoring, str | None)):
        raise TypeError(f'scoring must be "loss", the name of a scorer, or one; got {scoring!r}.')
    if scoring in ("loss", "accuracy", None):  # these need no scorer
        return scoring or "loss"
    from sklearn.metrics import check_scoring  # slow to import, and seldom needed

    return check_scoring(scoring=scoring)


def encoder_options(preprocessing: Any, categorical_features: Any) -> Options | None:
    """Return what these two parameters describe."""
    declared = not same_setting("categorical_features", categorical_features, "from_dtype")
    if not isinstance(preprocessing, TableEncoder):
        check_choice("preprocessing, unless it is a TableEncoder,", preprocessing, "auto", None)
    if preprocessing is None:
        if declared:
            raise ValueError('categorical_features needs preprocessing="auto", not None.')
        return None
    encoder = TableEncoder(**({} if is_auto(preprocessing) else preprocessing.get_params()))
    if declared:
        own = encoder.categorical_features
        if not any(
            same_setting("categorical_features", own, x) for x in (None, categorical_features)
        ):
            raise ValueError("categorical_features is set here and in preprocessing. Keep one.")
        encoder.categorical_features = categorical_features
    return encoder.options()


def _dtype(dtype: Any) -> np.dtype[Any]:
    if dtype is None or dtype not in ("float32", "float64", np.float32, np.float64):
        raise ValueError(f'dtype must be "float32" or "float64"; got {dtype!r}.')
    result: np.dtype[Any] = np.dtype(dtype)
    return result
