"""A whole fit: from the user's data to a trained Model. The estimator is not touched."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from .._base.arrays import Array
from .._base.threads import one_thread
from .._columns import learning
from .._columns.encoded import Encoded
from .._columns.encoding import Encoding
from .._columns.labels import Labels, as_labels
from .._columns.tables import Table
from .._network.model import Member, Model
from .._network.network import Network, layer_widths
from .._network.tally import Tally, as_weights, class_factors, combined
from ..layers import Dense
from ..optimizers import LBFGS
from . import recipe
from .examples import Examples, split_off, weighted_rows
from .loop import Job, train
from .scale_check import refuse_other_scale
from .settings import Settings

MAX_WEIGHTS = 2**28
MAX_BATCH_CELLS = 2**29


@dataclass
class Data:
    """X, y and the sample weights, checked against each other."""

    table: Table
    y: Array
    weights: Array | None

    @classmethod
    def of(cls, table: Table, y: Any, sample_weight: Any, suffix: str = "") -> "Data":
        labels = as_labels(y, table.n_rows, "y" + suffix)
        return cls(table, labels, as_weights(sample_weight, table.n_rows, "sample_weight" + suffix))


def member_seeds(settings: Settings) -> list[int]:
    seed = settings.params["random_state"]
    if not isinstance(seed, int | np.integer):
        seed = check_random_state(seed).randint(2**31 - 1)
    return [int(seed) + (member << 32) for member in range(settings.params["n_estimators"])]


def learn_encoding(settings: Settings, table: Table, rows: Array, stream: bool) -> Encoding:
    lesson = learning.Lesson(None if len(rows) == table.n_rows else rows)
    return learning.learn_encoding(settings.encoder, table, lesson, stream)


def new_model(
    settings: Settings,
    labels: Labels,
    encoding: Encoding,
    tally: Tally,
    seeds: list[int],
    n_rows: int | None,
) -> Model:
    """Return an untrained model. ``n_rows`` is None for a stream."""
    layers = recipe.layer_stack(settings, encoding, n_rows, labels.n_outputs)
    widths = layer_widths(layers, encoding.width)
    size = len(seeds) * sum(
        (widths[i] + 1) * widths[i + 1]
        for i, layer in enumerate(layers)
        if isinstance(layer, Dense)
    )
    if size > MAX_WEIGHTS:
        raise ValueError(
            f"{len(seeds)} net(s) of widths {widths} would have {size:,} weights; the limit is "
            f"{MAX_WEIGHTS:,}. Use fewer units, columns, classes or estimators."
        )
    members = []
    for seed in seeds:
        rng = np.random.default_rng([seed, 0])
        network = Network.initial(layers, encoding.width, settings.dtype, rng)
        # Starting at the class frequencies spares a rare class thousands of steps.
        network.output_bias[...] = tally.log_prior(labels)
        members.append(Member(network, seed))
    return Model(labels, encoding, members, tally, settings.architecture())


def refuse_changed_architecture(model: Model, settings: Settings) -> None:
    for name, value in settings.architecture().items():
        if value != model.architecture[name]:
            raise ValueError(
                f"{name} has changed since this model was fitted, so its training cannot go on. "
                "Set it back, or fit afresh with warm_start=False."
            )


def refuse_huge_batches(network: Network, batch_size: int) -> None:
    if (cells := batch_size * sum(network.widths[1:])) > MAX_BATCH_CELLS:
        raise ValueError(
            f"A batch of {batch_size:,} rows would hold {cells:,} activations; the limit is "
            f"{MAX_BATCH_CELLS:,}. Use a smaller batch_size or fewer units."
        )


def publish_member(publish: Callable[[Model], Any], model: Model, member: Member) -> Any:
    """Return a fitted estimator that has this one member."""
    architecture = model.architecture | {"n_estimators": 1}
    return publish(replace(model, members=[member], architecture=architecture))


def fit_model(
    settings: Settings,
    data: Data,
    validation: Data | None,
    earlier: Model | None,
    publish: Callable[[Model], Any],
) -> Model:
    """Train a new model, or a copy of the earlier one. ``publish`` makes an estimator of one."""
    params, table = settings.params, data.table
    if earlier is not None:
        refuse_changed_architecture(earlier, settings)
    labels = Labels.learn(data.y) if earlier is None else earlier.labels
    codes = labels.encode(data.y)
    tally, weights = Tally.empty(labels).add(labels, codes, data.weights, params["class_weight"])
    if not tally.rows:
        raise ValueError("Every row's weight is zero; at least one must be non-zero.")
    rows = weighted_rows(table.n_rows, weights)
    seeds = member_seeds(settings) if earlier is None else [m.seed for m in earlier.members]
    fraction = 0.0 if validation else recipe.holdout_fraction(settings, len(rows))
    splits = [split_off(codes, rows, fraction, s) if fraction else (rows, rows[:0]) for s in seeds]

    if earlier is None:
        # The preprocessing learns from the rows that some member will train on.
        all_trained = len(seeds) > 1 or recipe.wins_holdout_back(settings)
        encoding = learn_encoding(settings, table, rows if all_trained else splits[0][0], False)
        model = new_model(settings, labels, encoding, tally, seeds, len(rows))
    else:
        model = replace(earlier, members=[m.copy() for m in earlier.members], tally=tally)
    with one_thread():
        examples = Examples(Encoded(table, model.encoding, settings.dtype), labels, codes, weights)
        own_set = None
        if validation is not None:
            own_set = _validation_examples(validation, examples, rows, model, settings)
            held = weighted_rows(validation.table.n_rows, own_set.weights)
            splits = [(rows, held)] * len(seeds)

    prior = tally.prior(labels)
    n_held = min(len(held) for _, held in splits)
    sizes = len(rows), prior, tally.mean_weight, n_held, bool(n_held and not validation)
    plan = recipe.plan_fit(settings, model.encoding, *sizes)
    if not isinstance(plan.optimizer, LBFGS):
        refuse_huge_batches(model.members[0].network, plan.batch_size)
    of_member = partial(publish_member, publish, replace(model, members=[]))
    jobs = [
        Job(member, settings, plan, examples, trained, own_set, held, prior, of_member)
        for member, (trained, held) in zip(model.members, splits, strict=True)
    ]
    if len(jobs) == 1:
        results = [train(jobs[0])]
    else:
        with one_thread():  # for a threading backend, whose workers finish one by one
            results = Parallel(n_jobs=params["n_jobs"])(delayed(train)(job) for job in jobs)
    model.members = [member for member, _ in results]
    if not (params["warm_start"] or results[0][1]):
        _warn_if_untrained(model.members[0], plan, prior, labels.softmax, len(rows))
    return model


def _validation_examples(
    data: Data, training: Examples, rows: Array, model: Model, settings: Settings
) -> Examples:
    codes = model.labels.encode(data.y)
    factors = class_factors(
        settings.params["class_weight"], model.labels, model.tally.sample_totals
    )
    weights = combined(data.weights, factors, codes)
    if weights is not None and not weights.any():
        raise ValueError("Every validation row's weight is zero; at least one must be non-zero.")
    features = Encoded(data.table, model.encoding, settings.dtype)
    held = weighted_rows(len(codes), weights)
    refuse_other_scale(training.features.sample(rows), features.sample(held))
    return Examples(features, model.labels, codes, weights)


def _warn_if_untrained(
    member: Member, plan: recipe.Plan, prior: Array, softmax: bool, n_rows: int
) -> None:
    """Warn where settings far from the recipe's left the loss near that of guessing."""
    guessing = -prior @ np.log(prior) - (0 if softmax else (1 - prior) @ np.log1p(-prior))
    loss = member.history["loss"][-1]
    if isinstance(plan.optimizer, LBFGS):
        too_little, too_fast = plan.epochs < 5, False
    else:
        too_little = plan.rate * plan.epochs * n_rows / plan.batch_size < plan.usual_travel / 20
        too_fast = plan.rate > 10 * plan.usual_rate
    if too_little and loss > 0.6 * guessing:
        remedy = "Raise max_iter or learning_rate_init"
    elif too_fast and loss > 0.95 * guessing:
        remedy = "Lower learning_rate_init"
    elif plan.alpha >= 10 and loss > 0.95 * guessing:
        remedy = "Lower alpha"
    else:
        return
    warnings.warn(
        f"The net is hardly trained: its loss is {loss:.3g}, and guessing the class frequencies "
        f'gives {guessing:.3g}. {remedy}, or leave it at "auto".',
        ConvergenceWarning,
        stacklevel=4,
    )
