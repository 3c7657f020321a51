"""What "auto" means for training: rates, penalties and stopping, adapted to the data.

The constants were tuned on public tables; docs/benchmarks.md has the method and the ablation.
"""

import copy
import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from .._base.arrays import Array
from .._base.checks import is_auto
from .._base.sparse_batch import WIDE
from .._columns.encoding import Encoding
from .._columns.table_encoding import TableEncoding
from .._network.model import Model
from .._network.network import Network
from ..activations import HardSigmoid, Logistic
from ..callbacks import EarlyStopping
from ..losses import CrossEntropy, Loss
from ..optimizers import Adam, Optimizer
from .holdout import FEWEST_ROWS
from .settings import DEFAULT_TOL, Settings
from .sizing import ROWS, Effort, clamp, given_or, usual_batch_size, variant_of

RATE_POWER, MOST_RATE_SIZE = 0.2, 4
#: The rate falls beyond so many inputs. A sigmoid's slope is at most 1/4, so it needs a higher one.
FULL_RATE_INPUTS, SIGMOID_RATE = 200, 2.5
STREAM_FULL_RATE_BATCH, STREAM_BATCH_POWER, AVERAGED_RATE = 128, 0.4, 2
#: A warm start takes a share of the rate: this power of its share in all of the net's training.
WARM_POWER, LEAST_WARM_RATE = 7, 0.025
#: Unless its validation loss is that of guessing, or so many times the last, by so many errors.
SURPRISE, SURPRISE_ERRORS = 2, 3
#: The least share of the epochs for a warm start that has no rows to validate on.
BLIND_SHARE = 0.05
#: A lower rate or a larger batch needs more epochs to get as far, up to a point.
CATCH_UP_POWER, MOST_CATCH_UP = 0.6, 30
LBFGS_EPOCHS = 200
#: The share of the epochs that train on all rows, and where in the schedule they take it up.
FINAL_SHARE, FINAL_FROM = 0.45, 0.15
PATIENCE, USUAL_PATIENCE = 0.22, 10

SHRINKAGE, SHRINKAGE_ROWS_POWER, LEAST_SHRINKAGE_SIZE = 0.035, -0.45, 0.02
SHRINKAGE_COLUMNS, SHRINKAGE_COLUMNS_POWER = 20, 0.17
#: Rows whose labels hold less than a bit each, as beside a rare class, teach less.
SHRINKAGE_BITS_POWER = 0.25

SMOOTHING, WEIGHT_DECAY, BETA_2 = 0.035, 0.05, 0.95
#: In steps: how long Adam's squares may remember in a fit, and how long they do in a stream.
FIT_MEMORY, STREAM_MEMORY = 1000, 100_000
#: A net learns a table without a hold-out by heart, and is too sure by about this factor.
TINY_TEMPERATURE = 1.6
#: A class is rare below this share of an even split.
RARE = 0.2

T = TypeVar("T")
#: Where the validation rows come from.
Validated: TypeAlias = Literal["hold-out", "X_val", None]


@dataclass(frozen=True, kw_only=True)
class Steps:
    """The numbers of minibatch descent. A stream that ``averages`` predicts with mean weights."""

    optimizer: Optimizer
    rate: float
    batch_size: int
    merges_rest: bool
    shrinkage: float
    averages: bool = False


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The numbers of one net's training."""

    loss: Loss
    alpha: float
    #: None for L-BFGS.
    steps: Steps | None
    #: 0 for a stream.
    epochs: int = 0
    #: So many of the epochs are kept for training on the hold-out too.
    final_epochs: int = 0
    stopper: EarlyStopping | None = None
    keeps_base_rate: bool = False
    #: For a table too small to fit one on.
    temperature: float | None = None
    #: The parameters that are far from the recipe's values, if any.
    far_off: str = ""
    #: The share of its full rate that a warm start takes.
    caution: float = 1.0

    def chosen(self, settings: Settings) -> dict[str, Any]:
        """Return the values that stand in for "auto", by the names of their parameters."""
        values: dict[str, Any] = {
            "alpha": self.alpha,
        }
        if self.epochs:
            values["max_iter"] = self.epochs
        if self.stopper:
            values["n_iter_no_change"] = self.stopper.patience
        if steps := self.steps:
            values["learning_rate_init"], values["batch_size"] = steps.rate, steps.batch_size
            values["column_shrinkage"] = steps.shrinkage
        values = {name: value for name, value in values.items() if getattr(settings, name) is None}
        for name, own in {"loss": self.loss, "solver": steps and steps.optimizer}.items():
            for key, given in vars(getattr(settings, name)).items():
                if is_auto(given):
                    values[f"{name}__{key}"] = getattr(own, key)
        return values


def _usual_rate(optimizer: Optimizer, network: Network, encoding: Encoding) -> float:
    hidden = [node.layer for node in network.walk() if node.linear][:-1]
    activations = [getattr(layer, "activation", None) for layer in hidden]
    boost = SIGMOID_RATE if any(isinstance(g, Logistic | HardSigmoid) for g in activations) else 1
    breadth = min(1.0, (FULL_RATE_INPUTS / encoding.active_columns) ** 0.5)
    return float(optimizer.default_rate * boost * breadth / math.sqrt(max(1, len(hidden))))


def _alpha(settings: Settings, optimizer: Optimizer | None, mean_weight: float) -> float:
    automatic = 1.0 if optimizer is None else 0.0 if optimizer.weight_decay else 1e-4
    # The penalty is divided by the weights' sum, so weights that sum to 1 must not inflate it.
    return float(given_or(settings.alpha, automatic * min(1.0, mean_weight)))


def _filled(plugin: T, **automatic: float) -> T:
    """Return a copy of a plugin, with these values for its settings that are "auto"."""
    filled = copy.copy(plugin)
    vars(filled).update({k: v for k, v in automatic.items() if is_auto(getattr(plugin, k, None))})
    return filled


def _beta_2(memory: float) -> float:
    """If Adam forgot a rare class between its rows, it would damp their steps."""
    return max(BETA_2, 1 - 1 / max(1, memory))


def _can_shrink(settings: Settings, network: Network) -> bool:
    possible = any(slot.reads_input for slot in network.penalised)
    if settings.column_shrinkage and not possible:
        raise ValueError(
            "column_shrinkage needs a penalised matrix that reads the columns, but a layer in "
            "front of the first one changes the width."
        )
    return possible


def is_surprised(losses: Array, history: dict[str, list[float]], guessing_loss: float) -> bool:
    """Whether a warm start needs its full rate, given the loss of each validation row."""
    last = [value for value in history["val_loss"] if not math.isnan(value)][-1:]
    usual = max([*last, *history["loss"][-1:]], default=math.inf)
    least = losses.mean() - SURPRISE_ERRORS * losses.std() / math.sqrt(len(losses))
    return bool(least > min(SURPRISE * usual, guessing_loss))


def _shrinkage(settings: Settings, model: Model, network: Network) -> float:
    encoding, tally = model.encoding, model.tally
    # Shrinking touches every weight, which would undo the saving of sparse steps.
    is_dense = isinstance(encoding, TableEncoding) or encoding.width < WIDE
    suits = is_dense and settings.encoder is not None and isinstance(settings.optimizer, Adam)
    if not (_can_shrink(settings, network) and suits):
        return 0.0
    bits = tally.guessing_loss(model.labels) / math.log(2)
    shrinkage = SHRINKAGE * max(tally.rows / ROWS, LEAST_SHRINKAGE_SIZE) ** SHRINKAGE_ROWS_POWER
    shrinkage *= (encoding.n_columns / SHRINKAGE_COLUMNS) ** SHRINKAGE_COLUMNS_POWER
    return float(shrinkage / min(1.0, bits) ** SHRINKAGE_BITS_POWER)


def plan_stream(settings: Settings, model: Model, network: Network, n_rows: int) -> Plan:
    """Plan one partial_fit call."""
    optimizer = settings.optimizer
    assert optimizer is not None
    batch_size = min(n_rows, given_or(settings.batch_size, usual_batch_size(n_rows)))
    # Averaging touches every weight, which would undo the saving of sparse steps.
    averages = getattr(optimizer, "average", False) and model.encoding.width < WIDE
    rate = _usual_rate(optimizer, network, model.encoding) * (AVERAGED_RATE if averages else 1)
    rate *= min(1.0, batch_size / STREAM_FULL_RATE_BATCH) ** STREAM_BATCH_POWER
    steps = Steps(
        optimizer=_filled(optimizer, beta_2=_beta_2(STREAM_MEMORY), weight_decay=0.0),
        rate=float(given_or(settings.learning_rate_init, rate)),
        batch_size=batch_size,
        merges_rest=settings.batch_size is None,
        shrinkage=given_or(settings.column_shrinkage, 0.0) * _can_shrink(settings, network),
        averages=averages,
    )
    loss = _filled(settings.loss, label_smoothing=0.0)
    return Plan(loss=loss, alpha=_alpha(settings, optimizer, model.tally.mean_weight), steps=steps)


def plan_fit(
    settings: Settings, model: Model, index: int, effort: Effort, validated: Validated, known: int
) -> Plan:
    """Plan one member's fit on the rows of the model's tally. So many may be ``known`` to it."""
    member, variant, optimizer = model.members[index], variant_of(index), settings.optimizer
    n_rows, prior = model.tally.rows, model.tally.prior(model.labels)
    alpha = _alpha(settings, optimizer, model.tally.mean_weight)
    # Smoothing distorts probabilities, unless a temperature undoes it.
    tempered = settings.calibration and (validated or member.temperature != 1)
    loss = _filled(settings.loss, label_smoothing=SMOOTHING if tempered else 0.0)
    blind = 1.0
    if member.epochs and settings.wants_validation and not validated:
        # Nothing will tell when to stop, so train for no longer than the new rows call for.
        blind = max(BLIND_SHARE, (1 - known / n_rows) / 2)
    far_off = "alpha" if alpha >= 10 else ""
    if optimizer is None:
        epochs = _epochs(settings, math.ceil(LBFGS_EPOCHS * blind**2), blind, n_rows)
        stopper = _stopper(settings, validated, LBFGS_EPOCHS, False)
        far_off = "max_iter" if epochs < LBFGS_EPOCHS / 40 else far_off
        return Plan(
            loss=loss, alpha=alpha, steps=None, epochs=epochs, stopper=stopper, far_off=far_off
        )

    usual_batch = usual_batch_size(n_rows)
    batch_size = min(n_rows, given_or(settings.batch_size, usual_batch))
    usual_rate = _usual_rate(optimizer, member.network, model.encoding)
    usual_rate *= min(n_rows / ROWS, MOST_RATE_SIZE) ** RATE_POWER
    usual_epochs = effort.epochs * variant.epochs
    caution = 1.0
    if member.epochs and settings.wants_validation:
        new_share = usual_epochs * n_rows / (usual_epochs * n_rows + member.rows)
        caution = max(LEAST_WARM_RATE, new_share**WARM_POWER)
    usual_rate, usual_epochs = usual_rate * caution, usual_epochs * blind
    rate = given_or(
        settings.learning_rate_init, usual_rate * min(1, batch_size / usual_batch) ** 0.5
    )
    lag = usual_rate / rate * batch_size / usual_batch
    auto_epochs = max(1, round(usual_epochs * clamp(lag, 1, MOST_CATCH_UP) ** CATCH_UP_POWER))
    epochs = _epochs(settings, auto_epochs, blind, n_rows)
    if epochs / lag < usual_epochs / 20 or rate > 10 * usual_rate:
        far_off = "learning_rate_init or max_iter"

    rarest = min(prior.min(), 1 - prior.max())
    beta_2 = _beta_2(min(FIT_MEMORY, 4 / (rarest * batch_size)))
    steps = Steps(
        optimizer=_filled(optimizer, beta_2=beta_2, weight_decay=WEIGHT_DECAY),
        rate=float(rate),
        batch_size=batch_size,
        merges_rest=settings.batch_size is None,
        shrinkage=given_or(
            settings.column_shrinkage,
            _shrinkage(settings, model, member.network) * variant.shrinkage,
        ),
    )
    is_tiny = n_rows < FEWEST_ROWS and not (validated or member.epochs)
    ends_on_all = validated == "hold-out" and settings.wins_holdout_back
    # Other losses, and smoothing toward an even split, mean to move the probabilities.
    unbiased = type(loss) is CrossEntropy and (
        loss.smooth_toward == "prior" or not loss.label_smoothing
    )
    return Plan(
        loss=loss,
        alpha=alpha,
        steps=steps,
        epochs=epochs,
        final_epochs=int(epochs * FINAL_SHARE) if ends_on_all else 0,
        stopper=_stopper(settings, validated, auto_epochs, ends_on_all),
        temperature=TINY_TEMPERATURE if is_tiny and settings.calibration and epochs else None,
        keeps_base_rate=bool(unbiased and rarest * max(2, len(prior)) < RARE),
        far_off=far_off,
        caution=caution if settings.learning_rate_init is None else 1.0,
    )


def _epochs(settings: Settings, automatic: int, blind: float, n_rows: int) -> int:
    """A ``max_iter`` that counts on early stopping is only a bound where that has no rows."""
    counts_on_stop = settings.early_stopping is None and settings.validation_fraction is None
    epochs = given_or(settings.max_iter, automatic)
    is_cut = blind < 1 and counts_on_stop and n_rows >= FEWEST_ROWS
    return min(epochs, automatic) if is_cut else epochs


def _stopper(
    settings: Settings, validated: Validated, usual_epochs: int, ends_on_all: bool
) -> EarlyStopping | None:
    """Return the rule of ``early_stopping``, ``n_iter_no_change`` and ``tol``."""
    given, tol = settings.n_iter_no_change, settings.tol
    if settings.stoppers and given is None and tol == DEFAULT_TOL:
        return None
    if validated and settings.early_stopping is not False:
        patience = max(3, round(usual_epochs * PATIENCE))
        # A score moves in jumps; and without final epochs, a stop cuts the schedule short for good.
        if settings.scoring != "loss" or not ends_on_all:
            patience = max(USUAL_PATIENCE, 2 * patience)
        return EarlyStopping("auto", given_or(given, patience), tol, not settings.stoppers)
    # L-BFGS has its own test of convergence, and a rate that anneals has its own end.
    ends_itself = settings.optimizer is None or settings.schedule.anneals
    if ends_itself and given is None and (tol == DEFAULT_TOL or settings.optimizer is None):
        return None
    return EarlyStopping("loss", given_or(given, USUAL_PATIENCE), tol, False)
