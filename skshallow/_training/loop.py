"""The training of one net: epochs, their logs, callbacks, and the final epochs on all rows."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import Any

import numpy as np

from .._base.arrays import Array, rows_within
from .._base.threads import one_thread, threads_for
from .._network.model import Member
from ..callbacks import Callback, Run
from ..optimizers import LBFGS
from . import recipe
from .descent import Minibatches, run_lbfgs
from .examples import Examples
from .recipe import Plan
from .settings import Settings
from .validation import Validation

#: partial_fit may be called without end, so it keeps only so many entries of the history.
STREAM_HISTORY = 500


class _Function(Callback):
    def __init__(self, function: Callable[[Run], Any]) -> None:
        self.function = function

    def on_epoch_end(self, run: Run) -> bool:
        result = self.function(run)
        return isinstance(result, bool | np.bool_) and bool(result)


class _ProgressBar(Callback):
    def on_train_begin(self, run: Run) -> None:
        from tqdm.auto import tqdm  # slow to import, and it probes for a notebook

        self._bar = tqdm(total=run.max_epochs, unit="epoch")

    def on_epoch_end(self, run: Run) -> None:
        shown = {k: v for k, v in run.logs.items() if k != "learning_rate" and not math.isnan(v)}
        self._bar.set_postfix(shown, refresh=False)
        self._bar.update()

    def on_train_end(self, run: Run) -> None:
        self._bar.total = self._bar.n  # an early stop is no failure
        self._bar.close()


def _own_copy(callback: Any) -> Callback:
    """Copy a callback and the containers that it holds. Handles, such as a logger, are shared."""
    if not isinstance(callback, Callback):
        return _Function(callback)
    own = copy.copy(callback)
    for name, value in vars(callback).items():
        if isinstance(value, list | dict | set | np.ndarray):
            setattr(own, name, copy.copy(value))
    return own


class Epochs:
    """Keeps a member's logs and calls its callbacks, to which it is the `Run`."""

    def __init__(
        self,
        member: Member,
        callbacks: list[Any],
        max_epochs: int,
        publish: Callable[[Member], Any],
        validation: Validation | None = None,
        settings: Settings | None = None,
    ) -> None:
        """``settings`` are those of a fit; a stream has none."""
        self.member, self.max_epochs, self.validation = member, max_epochs, validation
        self.epoch, self.files, self.history = member.epochs, member.files, member.history
        self.callbacks = [_own_copy(callback) for callback in callbacks]
        self.descent: Minibatches | None = None
        self.stalled = self.interrupted = False
        names = ["loss", "learning_rate"] + (["val_loss", "val_score"] if validation else [])
        self.logs = dict.fromkeys(names, math.nan)
        self._publish = publish
        self._resumable = settings is None or settings.params["warm_start"]
        self.monitor, self._score = "loss", None
        if validation and settings:
            self.monitor = "val_score" if settings.watches_score else "val_loss"
            if settings.scorer:
                self._score, self._live = validation.scoring(settings.scorer), publish(member)
        known = len(member.history.get("loss", ()))
        for name in names:
            member.history.setdefault(name, [math.nan] * known)
        for callback in self.callbacks:
            callback.on_train_begin(self)

    @property
    def model(self) -> Any:
        member = self.member if self._resumable else replace(self.member, momentum=None)
        return self._publish(member.copy())

    def copy_weights(self) -> Array:
        return self.member.network.values.copy()

    def restore_weights(self, weights: Array, epoch: int) -> None:
        self.member.network.values[...] = weights
        self.member.best_epoch = epoch

    def report_plateau(self) -> None:
        self.stalled = not (self.descent and self.descent.outlasts_plateau())

    def end_epoch(self, loss: float) -> bool:
        """Log an epoch, and return whether training is to stop."""
        member, logs = self.member, dict.fromkeys(self.logs, math.nan)
        refuse_divergence(member, loss)
        self.epoch = member.epochs = member.epochs + 1
        rounded = member.network.values.dtype.type  # further digits are noise, and costly to save
        logs["loss"] = float(rounded(loss))
        logs["learning_rate"] = self.descent.rate if self.descent else math.nan
        if self.validation is not None:
            val_loss, logs["val_score"] = self.validation.measure()
            logs["val_loss"] = float(rounded(val_loss))
            member.temperature = self.validation.temperature
            if self._score is not None:
                self._live._predictor.refresh()  # a new estimator would cost more than the score
                logs["val_score"] = self._score(self._live)
        self.logs = logs
        for name, values in member.history.items():
            values.append(logs.get(name, math.nan))
        for callback in self.callbacks:
            if callback.on_epoch_end(self):
                self.interrupted = True
        return self.stalled or self.interrupted


def refuse_divergence(member: Member, loss: float) -> None:
    values = member.network.values
    finite = math.isfinite(loss) and math.isfinite(np.vdot(values, values))
    # A huge loss alone may be an outlier's; with huge weights, the steps have run away.
    if not finite or (loss > 1e4 and np.abs(member.network.weights).max() > 30):
        raise ValueError(
            f"Training diverged in epoch {member.epochs + 1}: the loss is {loss:.3g}. Lower "
            'learning_rate_init, and scale X or use preprocessing="auto".'
        )


@dataclass
class Job:
    """All that a worker needs to train one member.

    ``held`` are the validation rows: of ``examples``, unless ``validation`` is the user's own set.
    """

    member: Member
    settings: Settings
    plan: Plan
    examples: Examples
    rows: Array
    validation: Examples | None
    held: Array
    prior: Array
    publish: Callable[[Member], Any]

    def mean_weight(self, rows: Array) -> float:
        weights = self.examples.weights
        return 1.0 if weights is None else float(weights[rows].mean())


def train(job: Job) -> tuple[Member, bool]:
    """Return the trained member, and whether a callback ended its training."""
    member, plan, params = job.member, job.plan, job.settings.params
    if not member.network.values.flags.writeable:  # joblib sends large arrays as read-only files
        member = member.copy()
    lbfgs = isinstance(plan.optimizer, LBFGS)
    products = member.network.n_weights * (min(256, len(job.rows)) if lbfgs else plan.batch_size)
    # The number of threads can change the rounding, and n_jobs must not change an ensemble.
    # L-BFGS alternates between NumPy's and SciPy's BLAS, whose idle threads would fight.
    threads = one_thread() if params["n_estimators"] > 1 or lbfgs else threads_for(products, True)
    with threads, np.errstate(all="ignore"):
        validation = None
        if len(job.held):
            source = job.validation or job.examples
            validation = Validation(source, job.held, member.network, plan.loss, plan.calibrate)
        callbacks = [plan.stopper] if plan.stopper else []
        callbacks += job.settings.callbacks + ([_ProgressBar()] if params["verbose"] else [])
        member.temperature, member.best_epoch = 1.0, None
        run = Epochs(member, callbacks, plan.epochs, job.publish, validation, job.settings)
        first_epoch = member.epochs
        if lbfgs:
            weight = job.mean_weight(job.rows)
            data = job.examples, job.rows, weight, job.prior
            run_lbfgs(member, plan, *data, params["tol"], run.end_epoch)
        else:
            owners = job.examples.features.encoding.owners
            run.descent = Minibatches(member, plan, job.settings.schedule, owners)
            run.descent.follow_schedule(0.0, len(job.rows), plan.epochs)
            _run_epochs(job, run, job.rows, plan.epochs - plan.final_epochs)
        if plan.stopper:
            run.callbacks.pop(0).on_train_end(run)
        if plan.final_epochs and not run.interrupted:
            _train_on_all_rows(job, run, first_epoch)
        for callback in run.callbacks:
            callback.on_train_end(run)
        if run.validation is not None:
            member.temperature = run.validation.settle_temperature()
    if not params["warm_start"]:
        member.momentum = None
    return member, run.interrupted


def _run_epochs(job: Job, run: Epochs, rows: Array, count: int) -> None:
    assert run.descent is not None
    shuffle, weight = job.settings.params["shuffle"], job.mean_weight(rows)
    for _ in range(count):
        if run.end_epoch(run.descent.epoch(job.examples, rows, shuffle, weight, job.prior)):
            break


def _train_on_all_rows(job: Job, run: Epochs, first_epoch: int) -> None:
    """Go on from the best epoch with the hold-out added, for longer the later that epoch came."""
    assert run.descent is not None
    assert run.validation is not None
    member, plan = run.member, job.plan
    best = (member.best_epoch or member.epochs) - first_epoch
    count = max(1, round(plan.final_epochs * best / (plan.epochs - plan.final_epochs)))
    # No rows will be left to fit a temperature on. The epochs that followed the best one tell
    # what suits a net that has trained so much longer.
    later = run.validation.temperatures[best : best + count + 1]
    member.temperature = geometric_mean([run.validation.settle_temperature(), *later])
    run.validation, run.stalled = None, False
    rows = np.sort(np.concatenate([job.rows, job.held.astype(job.rows.dtype)]), kind="stable")
    run.descent.follow_schedule(recipe.FINAL_FROM, len(rows), count)
    _run_epochs(job, run, rows, count)
    if plan.keeps_base_rate and not run.interrupted:
        _restore_base_rate(job, member, rows)


def _restore_base_rate(job: Job, member: Member, rows: Array) -> None:
    """A temperature, or the noise of the last steps, can double a rare class's probability."""
    sample = rows[:: -(-len(rows) // rows_within(2**18, len(job.prior)))]
    if len(sample) < min(len(rows), 500 * len(job.prior)):
        return  # with many classes, the frequencies in a sample would be mostly noise
    trained = Validation(job.examples, sample, member.network, job.plan.loss, calibrate=False)
    member.network.output_bias[...] += trained.base_rate_shift(member.temperature)
