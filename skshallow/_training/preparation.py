"""From the user's data to a model and its examples, for fit and partial_fit alike."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._columns.encoded import Encoded
from .._columns.labels import Labels
from .._columns.learning import Lesson, learn, learn_more
from .._network.model import Model
from .._network.tally import Tally
from . import monotonic, sizing
from .building import add_members, refuse_too_many_weights
from .copies import Observations, observations
from .data import Data, Examples, weighted_rows
from .holdout import divide
from .pilot import has_much_to_teach
from .scale_check import refuse_other_scale
from .settings import Settings


@dataclass
class Prepared:
    """``model`` shares its members with the earlier one. ``held`` is None without a hold-out."""

    model: Model
    training: Examples
    held: Examples | None
    #: None for the later batches of a stream.
    effort: sizing.Effort | None


def prepare(
    settings: Settings,
    data: Data,
    earlier: Model | None,
    *,
    stream: bool = False,
    classes: Any = None,
    holds_out: bool = False,
) -> Prepared | None:
    """Label, weigh, divide and encode the rows. Return None if none has any weight."""
    table = data.table
    if earlier is None:
        units = sizing.NARROWEST if settings.hidden_layer_sizes is settings.layers is None else 1
        refuse_too_many_weights((table.n_columns + 1) * units, f"{table.n_columns:,} columns")
        labels, seeds = Labels.learn(data.y, classes), settings.seeds()
        signs = monotonic.column_signs(settings.monotonic_cst, table, labels)
    else:
        labels, seeds, signs = earlier.labels, [earlier.members[0].seed], earlier.monotonic
    codes = labels.encode(data.y)
    if data.weights is not None and not data.weights.any():
        return None

    seen = Observations(data.weights)
    if not stream and (settings.encoder is not None or settings.wants_validation):
        seen = observations(data, codes, may_regroup=settings.shuffle and not settings.batch_size)
    shifts = settings.shifts_classes and (earlier is None or earlier.tally.class_shift is not None)
    before = earlier.tally if earlier and stream else Tally.empty(labels, shifts)
    if before.class_shift is not None and not shifts:
        before = replace(before, class_shift=None)
    tally, weights = before.add(labels, codes, seen.weights, settings.class_weight, seen.repeats)
    rows = weighted_rows(table.n_rows, weights, seen.repeats)
    if not len(rows):
        return None

    taught, trained, held, footprint = rows, rows, rows[:0], None
    if seen.keys is not None:
        trained, held, footprint = divide(settings, earlier, seen, codes, rows, holds_out, seeds[0])
        taught = rows if settings.wins_holdout_back else trained
    is_whole = len(taught) == table.n_rows and seen.repeats is None
    lesson = Lesson(None if is_whole else taught, labels, codes, weights, data.groups, signs)
    lesson.continued, lesson.copies = settings.warm_start, seen.together

    if earlier is None:
        encoded = learn(settings.encoder, table, lesson, settings.dtype, stream)
        model = Model(labels, encoded.encoding, [], tally, settings.architecture, footprint, signs)
    else:
        encoded = learn_more(earlier.encoding, table, lesson, settings.dtype, stream)
        kept = earlier.architecture, footprint, signs, earlier.importances
        model = Model(labels, encoded.encoding, earlier.members, tally, *kept)
    training, effort = Examples(encoded, codes, weights, trained), None
    if earlier is None or not stream:
        effort = _effort(settings, model, training, seeds[0], stream)
    if earlier is None and effort:  # a stream has no hold-out to weigh unlike nets on
        add_members(settings, model, seeds, effort, alike=stream)
    return Prepared(model, training, training.only(held) if len(held) else None, effort)


def _effort(
    settings: Settings, model: Model, training: Examples, seed: int, stream: bool
) -> sizing.Effort:
    n_inputs, n_rows = model.encoding.width, sizing.STREAM_ROWS if stream else model.tally.rows
    much_to_teach = None
    if sizing.needs_pilot(settings, n_inputs, n_rows):
        with np.errstate(all="ignore"):
            much_to_teach = has_much_to_teach(settings, model, training, seed)
    return sizing.effort(n_inputs, n_rows, model.labels.n_outputs, much_to_teach)


def own_validation(settings: Settings, data: Data, prepared: Prepared) -> Examples:
    """Return the user's validation rows, less those of classes that training lacks."""
    model, training, y, weights = prepared.model, prepared.training, data.y, data.weights
    labels = model.labels
    classes = set(labels.classes.tolist())
    if y.ndim == 1 and not labels.multilabel and not set(y.tolist()) <= classes:
        known = np.array([label in classes for label in y.tolist()])
        strangers = (
            f"{np.sum(~known)} of the {len(y)} rows of y_val, such as {y[~known].tolist()[0]!r},"
        )
        if known.mean() <= 0.5:
            raise ValueError(f"{strangers} have none of the classes of y, {labels.classes}.")
        warnings.warn(f"{strangers} have a class that y lacks. They are left out.", stacklevel=4)
        y, weights = np.where(known, y, y[known][:1]), known * (1.0 if weights is None else weights)
    codes = labels.encode(y)
    if weights is not None and not weights.any():
        raise ValueError("Every validation row's weight is zero; at least one must be non-zero.")
    tally = Tally.empty(labels, shifts=model.tally.class_shift is not None)
    weights = tally.add(labels, codes, weights, settings.class_weight)[1]
    rows = weighted_rows(len(codes), weights)
    if not len(rows):
        raise ValueError("class_weight gives every validation row the weight zero.")
    encoded = Encoded(data.table, model.encoding, settings.dtype)
    refuse_other_scale(training.encoded.sample(training.rows), encoded.sample(rows))
    return Examples(encoded, codes, weights, rows)
