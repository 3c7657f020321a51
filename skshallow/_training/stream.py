"""partial_fit: the buffers and the running average that outlive a call."""

from typing import Any

import numpy as np

from .._base.arrays import Array, Matrix
from .._base.sparse_batch import WIDE
from .._base.threads import threads_for
from .._columns.labels import Labels
from .._network.model import Member, Model
from .._network.output import Output
from ..callbacks import EarlyStopping
from . import recipe
from .architecture import refuse_changes
from .data import Data, Examples
from .descent import Descent
from .importances import Importances
from .preparation import prepare
from .run import LiveRun
from .settings import Settings

#: partial_fit may be called without end, so it keeps only so many entries of the history.
STREAM_HISTORY = 500
#: In rows. It lets the average follow a stream that drifts.
_LONGEST_MEMORY = 200_000


class Stream:
    """Trains its own copy of a model in place. ``model`` is None until a row has had weight."""

    def __init__(self, settings: Settings, earlier: Model | None) -> None:
        self.settings, self.model = settings, earlier and earlier.copy()
        self._runs: list[LiveRun] = []
        self._planned_for, self._importances = (0, 0.0), Importances()
        if self.model is not None:
            refuse_changes(self.model.architecture, settings.architecture)
            for member in self.model.members:
                _absorb_temperature(member)

    def train(self, data: Data, classes: Any) -> None:
        """Train for one pass over a batch. On any failure, the model stays as it was."""
        was = self.model
        if was is None and classes is None and data.y.ndim == 1:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if was is not None and classes is not None:
            _refuse_other_classes(was.labels, classes)
        n_weights = was.members[0].network.n_weights if was else 0
        with threads_for(n_weights * min(data.table.n_rows, 256)), np.errstate(all="ignore"):
            prepared = prepare(self.settings, data, was, stream=True, classes=classes)
            if prepared is None and was is None:
                raise ValueError(
                    "Every row's weight is zero; the first batch needs a non-zero one."
                )
            if prepared is None:
                return
            model, examples = prepared.model, prepared.training
            backups = [_Backup(member, examples.encoded.matrix) for member in model.members]
            try:
                self._train(model, examples, was)
            except BaseException:
                for backup in backups:
                    backup.restore()
                self._runs, self._planned_for = [], (0, 0.0)
                raise
            examples.encoded.commit()
        if was is None:
            self.model = model
        else:  # the estimator holds this object
            vars(was).update(vars(model))

    def _train(self, model: Model, examples: Examples, was: Model | None) -> None:
        labels, tally, n_rows = model.labels, model.tally, len(examples.rows)
        if self._planned_for != (n_rows, tally.mean_weight):
            self._plan(model, n_rows)
            self._planned_for = n_rows, tally.mean_weight
        output = Output(labels, self._loss, tally.prior(labels))
        for run in self._runs:
            member, descent = run.member, run.descent
            assert descent is not None
            member.shift_classes(None)
            member.revision += 1
            if was is not None:
                _follow_frequencies(member, model, was, descent.steps.averages)
            average = _leave_average(member, was) if descent.steps.averages else None
            loss = descent.epoch(examples, output, self.settings.shuffle, tally.mean_weight)
            if average is not None:
                _return_to_average(member, average, n_rows)
            member.best_epoch, run.trained = None, model
            for values in member.history.values():
                del values[: 1 - STREAM_HISTORY]
            if self.settings.callbacks:
                present = labels.totals(examples.codes[examples.rows], None) > 0
                run.comparable = not member.yardstick and bool(
                    (present == (tally.totals > 0)).all()
                )
            run.end_epoch(loss)
            member.shift_classes(tally.class_shift)
        self._importances.add(model, examples)

    def _plan(self, model: Model, n_rows: int) -> None:
        settings = self.settings
        plan = recipe.plan_stream(settings, model, model.members[0].network, n_rows)
        self._loss = plan.loss
        for run in self._runs:
            assert run.descent is not None
            run.descent.follow_plan(plan)
        for member in model.members[len(self._runs) :]:
            run = LiveRun(settings, model, member, 1, resumable=True)
            run.descent = Descent(model, member, plan, settings.schedule)
            callbacks = [c for c in settings.callbacks if not isinstance(c, EarlyStopping)]
            run.begin(callbacks, member.yardstick)
            member.chosen = member.chosen | plan.chosen(settings)
            self._runs.append(run)


class _Backup:
    """The weights that a batch can change. Of a wide first matrix, those are few."""

    def __init__(self, member: Member, matrix: Matrix) -> None:
        network, self._member = member.network, member
        self._counts, self._shift = (member.epochs, member.rows), member.class_shift
        self._places: list[tuple[Any, Any]] = [(network.values, ...)]
        if network.widths[0] >= WIDE and network.takes_sparse(matrix):
            W = network.nodes[0].weights[0]
            rest = network.values[W.span.stop :]
            self._places = [(W.of(network.values), np.unique(matrix.indices)), (rest, ...)]
        self._saved = [array[places].copy() for array, places in self._places]

    def restore(self) -> None:
        member = self._member
        for (array, index), saved in zip(self._places, self._saved, strict=True):
            if not np.array_equal(array[index], saved):
                array[index], member.state = saved, None  # the state has taken in the failed steps
        for values in member.history.values():
            del values[len(values) - (member.epochs - self._counts[0]) :]
        (member.epochs, member.rows), member.class_shift = self._counts, self._shift
        member.revision += 1


def _absorb_temperature(member: Member) -> None:
    """Move the temperature into the output layer. A stream has no rows to keep it right on."""
    if member.temperature != 1:
        network = member.network
        network.weights[network.nodes[-1].weights[0].start :] /= member.temperature
        if member.class_shift is not None:
            member.class_shift = member.class_shift / member.temperature
        member.temperature = 1.0


def _follow_frequencies(member: Member, model: Model, was: Model, averages: bool) -> None:
    """Move the output bias with the running class frequencies, where steps would take too long.

    A stream started from those of its first batch, which says little. And the shift for the
    classes' weights follows them at once.
    """
    assert member.state is not None
    shift = model.tally.class_shift
    is_all_stream = averages and member.rows == was.tally.rows and not member.yardstick
    if is_all_stream or (shift is not None and np.count_nonzero(shift) and was.tally.rows):
        change = model.tally.prior_logits(model.labels) - was.tally.prior_logits(model.labels)
        member.network.output_bias[...] += change
        if member.state.latest is not None:
            member.state.latest[member.network.nodes[-1].weights[1].span] += change


def _leave_average(member: Member, was: Model | None) -> Array:
    """Put the latest weights into the network, and return the average that was there."""
    assert member.state is not None
    values, state = member.network.values, member.state
    average = values.copy()
    if state.latest is not None:
        values[...] = state.latest
    elif was is not None:  # the weights so far stand for the rows that they learned from
        state.averaged_rows = min(member.rows, was.tally.rows or member.rows)
    return average


def _return_to_average(member: Member, average: Array, n_rows: int) -> None:
    """The average spans about the last eighth of the stream, which calms single batches' noise."""
    assert member.state is not None
    state, values = member.state, member.network.values
    state.latest = values.copy()
    state.averaged_rows = min(state.averaged_rows, _LONGEST_MEMORY) + n_rows
    average -= values
    average *= (1 - n_rows / state.averaged_rows) ** 8
    values += average


def _refuse_other_classes(labels: Labels, classes: Any) -> None:
    given = classes.tolist() if isinstance(classes, np.ndarray) else classes
    if not labels.multilabel and set(given) != set(labels.classes.tolist()):
        raise ValueError(f"classes={classes!r} differs from this model's, {labels.classes}.")
