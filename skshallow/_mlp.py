"""MLPClassifier's settings and weights, in our terms."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec

import numpy as np

from ._columns.encoding import AsGiven
from ._columns.labels import Labels
from ._network.model import Model
from ._network.tally import Tally
from ._training import sizing
from ._training.building import add_members
from ._training.settings import Settings
from .initializers import VarianceScaling
from .optimizers import LBFGS, SGD, Adam
from .schedules import InverseScaling

_P = ParamSpec("_P")

_MOVED = {
    "momentum": ("solver", "SGD", "momentum"),
    "nesterovs_momentum": ("solver", "SGD", "nesterov"),
    "beta_1": ("solver", "Adam", "beta_1"),
    "beta_2": ("solver", "Adam", "beta_2"),
    "epsilon": ("solver", "Adam", "epsilon"),
    "max_fun": ("solver", "LBFGS", "max_fun"),
    "power_t": ("learning_rate", "InverseScaling", "power_t"),
}
_SAME = (
    "hidden_layer_sizes",
    "activation",
    "alpha",
    "learning_rate_init",
    "max_iter",
    "shuffle",
    "random_state",
    "tol",
    "verbose",
    "warm_start",
)


def refuse_moved(names: Iterable[str], error: type[Exception]) -> None:
    """Raise, with the new spelling, for a parameter that only MLPClassifier has."""
    for name in names:
        if name in _MOVED:
            owner, plugin, setting = _MOVED[name]
            raise error(
                f"{name} is a setting of the {owner}: write {owner}={plugin}({setting}=...), or "
                f"{owner}__{setting} in set_params and in grids."
            )


def explains_moved(init: Callable[_P, None]) -> Callable[_P, None]:
    """Decorate ``__init__``, whose signature scikit-learn does not allow to hold ``**kwargs``."""

    @functools.wraps(init)
    def checked(*args: _P.args, **kwargs: _P.kwargs) -> None:
        refuse_moved(kwargs, TypeError)
        init(*args, **kwargs)

    return checked


def params_of(mlp: Any) -> dict[str, Any]:
    from sklearn.neural_network import MLPClassifier  # slow to import

    if not isinstance(mlp, MLPClassifier):
        raise TypeError(f"from_mlp takes an MLPClassifier; got {type(mlp).__name__}.")
    solvers = {
        "adam": Adam(mlp.beta_1, mlp.beta_2, mlp.epsilon),
        "sgd": SGD(mlp.momentum, mlp.nesterovs_momentum),
        "lbfgs": LBFGS(mlp.max_fun),
    }
    schedule = mlp.learning_rate if mlp.solver == "sgd" else "constant"
    stops_early = bool(mlp.early_stopping) and mlp.solver != "lbfgs"
    spread = 1 / 3 if mlp.activation == "logistic" else 1.0
    return {name: getattr(mlp, name) for name in _SAME} | {
        "n_iter_no_change": "auto" if mlp.solver == "lbfgs" else mlp.n_iter_no_change,
        "solver": solvers.get(mlp.solver, mlp.solver),
        "learning_rate": InverseScaling(power_t=mlp.power_t)
        if schedule == "invscaling"
        else schedule,
        "batch_size": 200 if mlp.batch_size == "auto" else mlp.batch_size,
        "early_stopping": stops_early,
        "validation_fraction": mlp.validation_fraction if stops_early else "auto",
        "scoring": "accuracy" if stops_early else "loss",
        "initializer": VarianceScaling(spread, "fan_avg", biases=True),
        "dropout": 0.0,
        "loss": "cross_entropy",
        "preprocessing": None,
        "calibration": False,
        "dtype": mlp.coefs_[0].dtype.name if hasattr(mlp, "coefs_") else "float32",
    }


def model_of(mlp: Any, settings: Settings) -> Model:
    if len(mlp.classes_) < 2:
        raise ValueError("This MLPClassifier was fitted on one class; at least two are needed.")
    labels = Labels(np.array(mlp.classes_), mlp.n_outputs_ > 1 and mlp.out_activation_ != "softmax")
    n_inputs = len(mlp.coefs_[0])
    model = Model(labels, AsGiven(n_inputs), [], Tally.empty(labels), settings.architecture)
    add_members(settings, model, settings.seeds(), sizing.effort(n_inputs, 1, labels.n_outputs))
    (member,) = model.members
    arrays = [array for pair in zip(mlp.coefs_, mlp.intercepts_, strict=True) for array in pair]
    member.network.assign(arrays)
    losses = [float(loss) for loss in getattr(mlp, "loss_curve_", ())]
    member.history = {"loss": losses, "learning_rate": [np.nan] * len(losses)}
    member.epochs, member.rows = len(losses) or int(mlp.n_iter_), int(mlp.t_)
    return model
