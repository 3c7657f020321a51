"""A whole fit: from the user's data to a trained Model. The earlier model is not touched."""

import time
import warnings

import numpy as np
from joblib import effective_n_jobs
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.parallel import Parallel, delayed

from .._base.arrays import Array
from .._base.threads import one_thread
from .._network.model import Member, Model
from . import recipe
from .architecture import refuse_changes
from .data import Data, Examples
from .importances import Importances
from .loop import Job, Outcome, train
from .preparation import own_validation, prepare
from .settings import Settings

#: In rows: how firmly an ensemble starts from equal votes.
_EVEN_VOTES = 0.5


def fit_model(settings: Settings, data: Data, given: Data | None, earlier: Model | None) -> Model:
    """Train a new model, or a copy of the earlier one. ``given`` are the user's validation rows."""
    began = time.time()
    if settings.validation_fraction == 0 and not given and settings.demands_validation:
        raise ValueError("Early stopping needs X_val, or a validation_fraction above 0.")
    if earlier is not None:
        refuse_changes(earlier.architecture, settings.architecture)
        earlier = earlier.copy()
    with one_thread():
        prepared = prepare(settings, data, earlier, holds_out=given is None)
        if prepared is None:
            raise ValueError("Every row's weight is zero; at least one must be non-zero.")
        validation = own_validation(settings, given, prepared) if given else prepared.held
    model, training = prepared.model, prepared.training
    validated: recipe.Validated = "X_val" if given else "hold-out" if validation else None

    assert prepared.effort is not None
    known = earlier.known_rows if earlier else 0
    jobs, n_nets = [], len(model.members)
    workers = min(n_nets, effective_n_jobs(settings.n_jobs)) if n_nets > 1 else 1
    for index, member in enumerate(model.members):
        _lift_class_shift(settings, member, model, earlier)
        if not settings.calibration and settings.max_iter != 0:
            member.temperature = 1.0
        plan = recipe.plan_fit(settings, model, index, prepared.effort, validated, known)
        member.temperature = plan.temperature or member.temperature
        member.chosen = member.chosen | plan.chosen(settings)
        if settings.validation_fraction is None and prepared.held:
            member.chosen["validation_fraction"] = len(prepared.held.rows) / model.tally.rows
        time_share = (index // workers + 1) / -(-n_nets // workers)
        jobs.append(
            Job(settings, model.of_one(member), plan, training, validation, began, time_share)
        )
    if settings.max_iter == 0:
        for member in model.members:
            member.shift_classes(model.tally.class_shift)
            member.history = member.history or {"loss": [], "learning_rate": []}
    else:
        outcomes = _train_all(jobs, settings)
        model.members = [outcome.member for outcome in outcomes]
        if validation and n_nets > 1:
            _share_votes(outcomes, validation)
        if jobs[0].plan.far_off and not (settings.warm_start or outcomes[0].interrupted):
            _warn_if_untrained(model, jobs[0].plan.far_off)
    Importances().renew(model, training)
    return model


def _lift_class_shift(
    settings: Settings, member: Member, model: Model, earlier: Model | None
) -> None:
    """Take the classes' weights off the logits, so that they can be put back after training.

    A warm start goes on from the same predictions, however its rows are weighted. Only a change
    of ``class_weight`` moves them at once.
    """
    if earlier is None:
        return
    if earlier.tally.class_shift is not None:
        member.shift_classes(earlier.tally.class_weights(model.labels, settings.class_weight)[1])
    shift = model.tally.class_shift
    member.class_shift = None if shift is None else shift * member.temperature
    member.shift_classes(None)


def _train_all(jobs: list[Job], settings: Settings) -> list[Outcome]:
    if len(jobs) == 1:
        return [train(jobs[0])]
    with one_thread():  # for a threading backend, whose workers finish one by one
        return list(Parallel(n_jobs=settings.n_jobs)(delayed(train)(job) for job in jobs))


def _share_votes(outcomes: list[Outcome], validation: Examples) -> None:
    """Weigh the nets as the parts of a mixture, by expectation maximisation."""
    fits: Array = np.array([outcome.log_likelihoods for outcome in outcomes], np.float64)
    weights = np.ones(fits.shape[1])
    if validation.weights is not None:
        weights = validation.weights[validation.rows] / validation.mean_weight
    likelihoods, votes = softmax(fits, 0), np.ones(len(outcomes))
    for _ in range(100):
        votes = votes * (likelihoods @ (weights / (votes @ likelihoods))) + _EVEN_VOTES
    for outcome, vote in zip(outcomes, votes / votes.sum(), strict=True):
        outcome.member.vote = float(vote)


def _warn_if_untrained(model: Model, suspects: str) -> None:
    guessing = model.tally.guessing_loss(model.labels)
    if (loss := model.members[0].history["loss"][-1]) > 0.9 * guessing:
        warnings.warn(
            f"The net is hardly trained: its loss is {loss:.3g}, and guessing the class "
            f'frequencies gives {guessing:.3g}. Change {suspects}, or leave it at "auto".',
            ConvergenceWarning,
            stacklevel=4,
        )
