"""partial_fit: the buffers and checked settings that outlive a call."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.threads import threads_for
from .._columns.encoded import Encoded
from .._columns.labels import Labels
from .._network.model import Member, Model
from .._network.tally import Tally
from ..callbacks import EarlyStopping
from . import recipe
from .descent import Minibatches
from .examples import Examples, weighted_rows
from .fit import (
    Data,
    learn_encoding,
    member_seeds,
    new_model,
    publish_member,
    refuse_changed_architecture,
    refuse_huge_batches,
)
from .loop import STREAM_HISTORY, Epochs
from .settings import Settings

#: In rows. It lets the average follow a stream that drifts.
_LONGEST_MEMORY = 200_000


class Stream:
    """Trains its own copy of a model in place. ``model`` is None until a row has had weight."""

    def __init__(
        self, settings: Settings, earlier: Model | None, publish: Callable[[Model], Any]
    ) -> None:
        self.settings, self.model, self._publish = settings, earlier, publish
        self._runs: list[Epochs] = []
        self._planned_for, self._averages = (0, 0.0), False
        if earlier is not None:
            refuse_changed_architecture(earlier, settings)
            self.model = replace(earlier, members=[member.copy() for member in earlier.members])

    def serves(self, attributes: dict[str, Any]) -> bool:
        """Return whether the estimator with these attributes still has the same parameters."""
        params = self.settings.params
        return all(map(operator.is_, map(attributes.get, params), params.values()))

    def train(self, data: Data, classes: Any) -> None:
        """Train for one pass over a batch. On any failure, the weights stay as they were."""
        settings, model, table = self.settings, self.model, data.table
        if model is None and classes is None and data.y.ndim == 1:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        labels = Labels.learn(data.y, classes) if model is None else model.labels
        if model is not None and classes is not None:
            _refuse_other_classes(labels, classes)
        codes = labels.encode(data.y)
        before = Tally.empty(labels) if model is None else model.tally
        tally, weights = before.add(labels, codes, data.weights, settings.params["class_weight"])
        rows = weighted_rows(table.n_rows, weights)
        if not len(rows):
            if model is None:
                raise ValueError(
                    "Every row's weight is zero; the first batch needs a non-zero one."
                )
            return
        if model is None:
            encoding = learn_encoding(settings, table, rows, stream=True)
            model = new_model(settings, labels, encoding, tally, member_seeds(settings), None)
        else:
            encoding = model.encoding.absorb(table, None if weights is None else rows)

        if self._planned_for != (len(rows), tally.mean_weight):
            self._plan(model, len(rows), tally.mean_weight)
        network, prior = model.members[0].network, tally.prior(labels)
        shuffle = settings.params["shuffle"]
        backups = [member.network.values.copy() for member in model.members]
        was = model.encoding, model.tally
        # Only a net that is all stream started from the tally's class frequencies.
        follows_prior = self._averages and model.members[0].rows == before.rows
        shift = tally.log_prior(labels) - model.tally.log_prior(labels) if follows_prior else 0.0
        try:
            with threads_for(network.n_weights * min(len(rows), 256)), np.errstate(all="ignore"):
                examples = Examples(
                    Encoded(table, encoding, settings.dtype), labels, codes, weights
                )
                model.encoding, model.tally = encoding, tally
                for run in self._runs:
                    assert run.descent is not None
                    average = _leave_average(run.member, shift) if self._averages else None
                    loss = run.descent.epoch(examples, rows, shuffle, tally.mean_weight, prior)
                    if average is not None:
                        _return_to_average(run.member, average, len(rows))
                    _forget_old(run.member)
                    run.end_epoch(loss)
        except BaseException:
            model.encoding, model.tally = was
            self._roll_back(model, backups)
            raise
        self.model = model

    def _plan(self, model: Model, n_rows: int, mean_weight: float) -> None:
        settings = self.settings
        plan = recipe.plan_stream(settings, model.encoding, n_rows, mean_weight)
        refuse_huge_batches(model.members[0].network, plan.batch_size)
        if not self._runs:
            callbacks = [c for c in settings.callbacks if not isinstance(c, EarlyStopping)]
            for member in model.members:
                run = Epochs(
                    member, callbacks, 1, lambda m: publish_member(self._publish, model, m)
                )
                run.descent = Minibatches(member, plan, settings.schedule, model.encoding.owners)
                self._runs.append(run)
        for run in self._runs:
            assert run.descent is not None
            run.descent.plan = plan
        self._planned_for, self._averages = (n_rows, mean_weight), plan.averages

    def _roll_back(self, model: Model, backups: list[Any]) -> None:
        for member, values in zip(model.members, backups, strict=True):
            if not np.array_equal(member.network.values, values):
                member.network.values[...] = values
                member.momentum = None  # it has taken in the failed steps
        self._runs, self._planned_for = [], (0, 0.0)


def _leave_average(member: Member, shift: Array | float) -> Array:
    """Put the latest weights into the network, and return the average that was there.

    The first batch says little about the class frequencies, and steps would take long to mend
    that. So the output bias of both moves by the ``shift`` in the running frequencies.
    """
    assert member.momentum is not None
    network, latest = member.network, member.momentum.latest
    network.output_bias[...] += shift
    average = network.values.copy()
    if latest is not None:
        network.values[...] = latest
        network.output_bias[...] += shift
    return average


def _return_to_average(member: Member, average: Array, n_rows: int) -> None:
    """The average spans about the last eighth of the stream, which calms single batches' noise."""
    assert member.momentum is not None
    state, values = member.momentum, member.network.values
    state.latest = values.copy()
    state.averaged_rows = min(state.averaged_rows, _LONGEST_MEMORY) + n_rows
    average -= values
    average *= (1 - n_rows / state.averaged_rows) ** 8
    values += average


def _forget_old(member: Member) -> None:
    """Drop what further training outdates: the temperature, the best epoch, old history."""
    member.temperature, member.best_epoch = 1.0, None
    for values in member.history.values():
        del values[: 1 - STREAM_HISTORY]


def _refuse_other_classes(labels: Labels, classes: Any) -> None:
    given = classes.tolist() if isinstance(classes, np.ndarray) else classes
    if not labels.multilabel and set(given) != set(labels.classes.tolist()):
        raise ValueError(f"classes={classes!r} differs from this model's, {labels.classes}.")
