"""The training of one net: the search for its best epoch, then the final epochs on all rows."""

import zlib
from dataclasses import dataclass, replace
from statistics import geometric_mean

import numpy as np

from .._base.arrays import Array, rows_within
from .._base.threads import threads_for
from .._network.model import Member, Model
from .._network.output import Output
from ..optimizers import LBFGS
from . import monotonic, recipe
from .data import Examples
from .descent import Descent
from .lbfgs import Objective, minimise
from .run import LiveRun, ProgressBar
from .scoring import Scoring
from .settings import Settings
from .validation import Validation

_BASE_RATE_CELLS, _BASE_RATE_ROWS_PER_CLASS = 2**18, 500


@dataclass
class Job:
    """All that a worker needs to train the one member of ``model``."""

    settings: Settings
    model: Model
    plan: recipe.Plan
    training: Examples
    validation: Examples | None
    began: float
    time_share: float


@dataclass
class Outcome:
    """``log_likelihoods`` are those of the validation rows, in an ensemble that has some."""

    member: Member
    interrupted: bool
    log_likelihoods: Array | None


def train(job: Job) -> Outcome:
    settings, plan, (member,) = job.settings, job.plan, job.model.members
    if not member.network.values.flags.writeable:  # joblib sends large arrays as read-only files
        member = member.copy()
    output = Output(job.model.labels, plan.loss, job.model.tally.prior(job.model.labels))
    # The number of threads can change the rounding, and n_jobs must not change an ensemble.
    # L-BFGS alternates between NumPy's and SciPy's BLAS, whose idle threads would fight.
    products = 0
    if plan.steps and settings.n_estimators == 1:
        products = member.network.n_weights * plan.steps.batch_size
    with threads_for(products, repeated=True), np.errstate(all="ignore"):
        run, first_epoch, likelihoods = _begin(job, member, output), member.epochs, None
        if isinstance(settings.solver, LBFGS):
            _minimise(job, run, output, settings.solver)
        else:
            run.descent = Descent(job.model, member, _plan_at_start(job, run), settings.schedule)
            run.descent.follow_schedule(0.0, len(job.training.rows), plan.epochs)
            _descend(job, run, output, job.training, plan.epochs - plan.final_epochs)
        run.end_search()
        goes_on = plan.final_epochs and not run.interrupted
        if not goes_on:
            run.end()  # a callback may restore other weights
        if run.validation:
            run.validation.settle_temperature()
            if settings.n_estimators > 1:
                likelihoods = run.validation.log_likelihoods()
        if goes_on:
            _train_on_all_rows(job, run, output, first_epoch)
            run.end()
    member.shift_classes(job.model.tally.class_shift)
    if not settings.warm_start:
        member.state = None
    return Outcome(member, run.interrupted, likelihoods)


def _begin(job: Job, member: Member, output: Output) -> LiveRun:
    settings, model, validation = job.settings, job.model, job.validation
    member.best_epoch = None
    run = LiveRun(settings, model, member, job.plan.epochs, resumable=settings.warm_start)
    run.began, run.time_share, run.stopper = job.began, job.time_share, job.plan.stopper
    run.comparable = not member.epochs or bool(model.tally.totals.all()) or model.labels.multilabel
    if validation:
        shift = model.tally.class_shift
        run.validation = Validation(member, validation, output, settings.calibration, shift)
        if callable(settings.scoring):
            live = settings.as_estimator(model.of_one(member))
            run.score = Scoring(settings.scoring, live, model, member, validation, job.training)
    measured = validation or job.training
    yardstick = zlib.crc32(measured.codes[measured.rows].tobytes()) + 1
    run.begin(settings.callbacks + ([ProgressBar()] if settings.verbose else []), yardstick)
    return run


def _plan_at_start(job: Job, run: LiveRun) -> recipe.Plan:
    plan = job.plan
    if not (run.validation and plan.steps and plan.caution < 1):
        return plan
    guessing = job.model.tally.guessing_loss(job.model.labels)
    if not recipe.is_surprised(-run.validation.log_likelihoods(), run.history, guessing):
        return plan
    return replace(plan, steps=replace(plan.steps, rate=plan.steps.rate / plan.caution))


def _descend(job: Job, run: LiveRun, output: Output, examples: Examples, epochs: int) -> None:
    assert run.descent is not None
    for _ in range(epochs):
        loss = run.descent.epoch(examples, output, job.settings.shuffle, examples.mean_weight)
        if run.end_epoch(loss):
            break


def _minimise(job: Job, run: LiveRun, output: Output, solver: LBFGS) -> None:
    member, first_epoch = run.member, run.epoch
    minimise(
        member,
        Objective(member.network, job.training, output, job.plan.alpha, member.seed),
        solver,
        epochs=job.plan.epochs,
        tol=job.settings.tol,
        bounds=monotonic.bounds(job.model, member.network),
        end_epoch=run.end_epoch,
    )
    member.rows += len(job.training.rows) * (run.epoch - first_epoch)


def _train_on_all_rows(job: Job, run: LiveRun, output: Output, first_epoch: int) -> None:
    """Go on from the best epoch with the hold-out added, for longer the later that epoch came."""
    assert run.descent is not None
    assert run.validation is not None
    member, plan = run.member, job.plan
    best = (member.best_epoch or member.epochs) - first_epoch
    count = max(1, round(plan.final_epochs * best / (plan.epochs - plan.final_epochs)))
    # No rows will be left to fit a temperature on. The epochs that followed the best one tell
    # what suits a net that has trained so much longer.
    later = run.validation.temperatures[best : best + count + 1]
    member.temperature = geometric_mean([member.temperature, *later])
    rows = np.concatenate([job.training.rows, run.validation.examples.rows])
    everything, run.validation = job.training.only(np.sort(rows, kind="stable")), None
    run.descent.follow_schedule(recipe.FINAL_FROM, len(rows), count)
    _descend(job, run, output, everything, count)
    if plan.keeps_base_rate and not run.interrupted:
        # A temperature, or the noise of the last steps, can double a rare class's probability.
        sample = everything.sample(rows_within(_BASE_RATE_CELLS, len(output.prior)))
        # With many classes, the frequencies in a sample would be mostly noise.
        if len(sample.rows) >= min(len(rows), _BASE_RATE_ROWS_PER_CLASS * len(output.prior)):
            Validation(member, sample, output, calibrates=False).restore_base_rate()
