"""What "auto" means: the default recipe, adapted to the size and shape of the data.

The constants were tuned on public tables; docs/benchmarks.md has the method and the ablation.
"""

import copy
import math
from dataclasses import dataclass

from .._base.arrays import Array
from .._base.checks import is_auto
from .._columns.encoding import Encoding
from .._columns.table_encoding import TableEncoding
from .._network.sparse_input import WIDE
from ..activations import ActivationFunction, HardSigmoid, LeakyReLU, Logistic, ReLU, ReLU6
from ..callbacks import EarlyStopping
from ..initializers import VarianceScaling
from ..layers import Dense, Layer
from ..losses import CrossEntropy, Loss
from ..optimizers import LBFGS, Adam, Optimizer
from .settings import Settings

#: The number of rows at which the next constants hold as they stand.
ROWS = 4000
WIDTH, WIDTH_POWER = 150, 0.28
#: A stream gets the width of a table of so many rows.
STREAM_ROWS = 1000
RATE_POWER = 0.2
EPOCHS, STEPS, MOST_EPOCHS = 24, 620, 64
BATCH, BATCHES = 192, 10
SHRINKAGE, SHRINKAGE_ROWS_POWER, SHRINKAGE_COLUMNS_POWER = 0.035, -0.45, 0.17
SMOOTHING = 0.035
FIRST_SPREAD, SMOOTH_FIRST_SPREAD, OUTPUT_SCALE = 0.3, 0.7, 0.1
PATIENCE = 0.22
HELD_ROWS = 60
#: A class is rare below this share of an even split.
RARE = 0.2
#: The share of the epochs that train on all rows, and where in the schedule they take it up.
FINAL_SHARE, FINAL_FROM = 0.45, 0.15


@dataclass
class Plan:
    """The numbers of one training run.

    ``final_epochs`` of the ``epochs`` are kept for training on the hold-out too. ``stopper`` is
    the built-in stopping rule, if the user gave none. ``usual_travel`` is the recipe's own product
    of rate and steps, against which the user's settings are judged. A stream that ``averages``
    predicts with a running average of its weights.
    """

    optimizer: Optimizer
    loss: Loss
    rate: float
    batch_size: int
    merge_rest: bool
    alpha: float
    shrinkage: float = 0.0
    epochs: int = 1
    final_epochs: int = 0
    stopper: EarlyStopping | None = None
    calibrate: bool = False
    usual_rate: float = 0.0
    usual_travel: float = 0.0
    keeps_base_rate: bool = False
    averages: bool = False


def _clamp(value: float, low: float, high: float) -> float:
    return max(low, min(high, value))


def layer_stack(
    settings: Settings, encoding: Encoding, n_rows: int | None, n_outputs: int
) -> list[Layer]:
    """Return the hidden layers and the output layer, each Dense with an initializer."""
    width = WIDTH * ((n_rows or STREAM_ROWS) / ROWS) ** WIDTH_POWER
    if encoding.width > 10_000:
        width = 64  # the first matrix is what costs memory and time
    width = 16 * round(_clamp(max(width, min(2 * n_outputs, 256)), 64, 256) / 16)
    layers = [copy.copy(layer) for layer in [*settings.stack(width), Dense(n_outputs)]]
    for layer in layers:
        if not isinstance(layer, Dense) or layer.initializer is not None:
            continue
        activation = layer.activation
        if settings.initializer is not None:
            layer.initializer = settings.initializer
        elif settings.encoder is not None and layer is layers[0]:
            # Small first weights, which the known scale of the input allows, generalise best.
            # But an activation without a kink at zero is nearly linear on small inputs.
            kinked = isinstance(activation, ReLU | ReLU6 | LeakyReLU | None)
            spread = FIRST_SPREAD if kinked else SMOOTH_FIRST_SPREAD
            scale = spread**2 * encoding.width / encoding.active_columns
            layer.initializer = VarianceScaling(scale)
        elif settings.encoder is not None and layer is layers[-1]:
            layer.initializer = VarianceScaling(OUTPUT_SCALE)
        else:
            known = activation if isinstance(activation, ActivationFunction) else ActivationFunction
            layer.initializer = settings.resolve("initializer", known.initializer)
    return layers


def holdout_fraction(settings: Settings, n_rows: int) -> float:
    """Return the share of rows to hold out; 0 if nothing needs them, or too few are there."""
    params, stoppers = settings.params, settings.stoppers
    asked = params["early_stopping"] == 1 or any(s.monitor != "loss" for s in stoppers)
    useful = params["calibration"] or (is_auto(params["early_stopping"]) and not stoppers)
    if not (asked or (useful and n_rows >= 40)):
        return 0.0
    automatic = min(_clamp(HELD_ROWS / n_rows, 0.1, 0.25), 20_000 / n_rows)
    return float(settings.value("validation_fraction", automatic))


def wins_holdout_back(settings: Settings) -> bool:
    """Whether training ends on all rows. Asking for early stopping asks for the best epoch."""
    params = settings.params
    return settings.schedule.anneals and not (
        params["early_stopping"] == 1
        or params["warm_start"]
        or settings.stoppers
        or isinstance(settings.optimizer, LBFGS)
    )


def _usual_rate(settings: Settings, encoding: Encoding) -> float:
    dense = [layer for layer in settings.stack(1) if isinstance(layer, Dense)]
    # A sigmoid's slope is at most a quarter, so its weights have further to go.
    haste = 2.5 if any(isinstance(x.activation, Logistic | HardSigmoid) for x in dense) else 1
    breadth = min(1.0, (200 / encoding.active_columns) ** 0.5)
    return float(settings.optimizer.default_rate * haste * breadth / math.sqrt(max(1, len(dense))))


def _auto_batch(n_rows: int) -> int:
    most = BATCH if n_rows < 100_000 else 512
    return 16 * round(_clamp(n_rows / BATCHES, 32, most) / 16)


def _alpha(settings: Settings, batch_size: int, n_rows: int, mean_weight: float) -> float:
    # The penalty is divided by the weights' sum, so weights that sum to 1 must not inflate it.
    automatic = 0.0
    if isinstance(settings.optimizer, LBFGS):
        automatic = 1.0
    elif not settings.optimizer.weight_decay:
        automatic = 1e-4
    return float(settings.value("alpha", automatic * min(1.0, mean_weight)))


def _with_memory(settings: Settings, steps: float) -> Optimizer:
    """Return the optimizer; the default one remembers squared gradients for at least so long.

    If it forgot a rare class between its rows, it would damp their steps and underrate the class.
    """
    optimizer = copy.copy(settings.optimizer)
    if is_auto(settings.params["solver"]) and isinstance(optimizer, Adam):
        optimizer.beta_2 = max(optimizer.beta_2, 1 - 1 / steps)
    return optimizer


def plan_stream(settings: Settings, encoding: Encoding, n_rows: int, mean_weight: float) -> Plan:
    """Plan one partial_fit call."""
    batch_size = min(n_rows, settings.value("batch_size", _auto_batch(n_rows)))
    rate = _usual_rate(settings, encoding) * min(1.0, batch_size / 128) ** 0.4
    optimizer, automatic = _with_memory(settings, 100_000), is_auto(settings.params["solver"])
    # Averaging touches every weight, which would undo the saving of sparse steps.
    averages = automatic and encoding.width < WIDE
    if automatic:
        optimizer.weight_decay = 0.0  # over an endless stream it would erase a rare class
        rate *= 2 if averages else 1
    return Plan(
        optimizer,
        settings.loss,
        float(settings.value("learning_rate_init", rate)),
        batch_size,
        is_auto(settings.params["batch_size"]),
        _alpha(settings, batch_size, n_rows, mean_weight),
        settings.value("column_shrinkage", 0.0),
        averages=averages,
    )


def plan_fit(
    settings: Settings,
    encoding: Encoding,
    n_rows: int,
    prior: Array,
    mean_weight: float,
    n_validation: int,
    holds_out: bool,
) -> Plan:
    """Plan a fit on so many rows, a hold-out included."""
    params, size = settings.params, n_rows / ROWS
    lbfgs = isinstance(settings.optimizer, LBFGS)
    usual_batch = min(n_rows, _auto_batch(n_rows))
    batch_size = min(n_rows, settings.value("batch_size", usual_batch))
    usual_rate = _usual_rate(settings, encoding) * min(size, 4) ** RATE_POWER
    rate = settings.value(
        "learning_rate_init", usual_rate * min(1, batch_size / usual_batch) ** 0.5
    )
    fewest = EPOCHS * min(1.0, 20_000 / n_rows) ** 0.4
    usual_epochs = _clamp(STEPS * usual_batch / n_rows, fewest, MOST_EPOCHS)
    # A lower rate or a larger batch needs more epochs to get as far.
    slowness = _clamp(usual_rate / rate * batch_size / usual_batch, 1, 30) ** 0.6
    auto_epochs = 200 if lbfgs else round(usual_epochs * slowness)
    epochs = settings.value("max_iter", auto_epochs)

    calibrate = bool(params["calibration"] and n_validation)
    # Smoothing distorts probabilities, unless a temperature undoes it.
    smooth = is_auto(params["loss"]) and calibrate
    shrinkage = 0.0
    if isinstance(encoding, TableEncoding) and isinstance(settings.optimizer, Adam):
        shrinkage = SHRINKAGE * max(size, 0.02) ** SHRINKAGE_ROWS_POWER
        shrinkage *= (encoding.n_columns / 20) ** SHRINKAGE_COLUMNS_POWER
    rarest = min(prior.min(), 1 - prior.max())
    return Plan(
        _with_memory(settings, max(1, min(1000, 4 / (rarest * batch_size)))),
        CrossEntropy(SMOOTHING, "prior") if smooth else settings.loss,
        float(rate),
        batch_size,
        is_auto(params["batch_size"]),
        _alpha(settings, batch_size, n_rows, mean_weight),
        settings.value("column_shrinkage", shrinkage),
        epochs,
        int(epochs * FINAL_SHARE) if holds_out and wins_holdout_back(settings) else 0,
        _stopper(settings, bool(n_validation), max(3, round(auto_epochs * PATIENCE)), holds_out),
        calibrate,
        usual_rate,
        usual_rate * usual_epochs * n_rows / usual_batch,
        bool(is_auto(params["loss"]) and rarest * max(2, len(prior)) < RARE),
    )


def _stopper(
    settings: Settings, validated: bool, patience: int, holds_out: bool
) -> EarlyStopping | None:
    params, tol = settings.params, settings.params["tol"]
    if settings.stoppers:
        return None
    if validated and params["early_stopping"]:
        # A score moves in jumps; and without final epochs, a stop cuts the schedule short for good.
        if settings.watches_score or not (holds_out and wins_holdout_back(settings)):
            patience = max(10, 2 * patience)
        return EarlyStopping("auto", settings.value("n_iter_no_change", patience), tol)
    if isinstance(settings.optimizer, LBFGS):
        return None  # it has its own test of convergence
    usual = math.inf if settings.schedule.anneals else 10
    return EarlyStopping("loss", settings.value("n_iter_no_change", usual), tol, False)
