"""One net's training as its callbacks see it: the logs, the history and the hooks."""

import copy
import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._network.model import Member, Model
from ..callbacks import Callback, Run
from .descent import Descent
from .settings import Settings
from .validation import Validation

_CHECKED_VALUES = 2**18


class _Function(Callback):
    def __init__(self, function: Callable[[Run], Any]) -> None:
        self.function = function

    def on_epoch_end(self, run: Run) -> bool:
        result = self.function(run)
        return isinstance(result, bool | np.bool_) and bool(result)


class ProgressBar(Callback):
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


class LiveRun:
    """The `Run` of one member. Fill in what it has beyond that, then call `begin`."""

    descent: Descent | None = None
    validation: Validation | None = None
    score: Callable[[], float] | None = None
    #: The rule of ``early_stopping``, which ends before the final epochs do.
    stopper: Callback | None = None
    comparable = True
    time_share = 1.0
    stalled = interrupted = False

    def __init__(
        self, settings: Settings, model: Model, member: Member, max_epochs: int, resumable: bool
    ) -> None:
        self.trained, self.member, self.max_epochs = model, member, max_epochs
        self.epoch, self.files, self.history = member.epochs, member.files, member.history
        self.began, self.monitor = time.time(), "loss"
        self.start: dict[str, float] = {}
        self._settings, self._resumable = settings, resumable

    def begin(self, callbacks: list[Any], yardstick: int) -> None:
        """``yardstick`` is a checksum of the rows on which this call measures its logs."""
        member, names = self.member, ["loss", "learning_rate"]
        if self.validation:
            names += ["val_loss", "val_score"]
            self.monitor = "val_loss" if self._settings.scoring == "loss" else "val_score"
            if member.epochs:
                self.start = self._measure()
        self.logs = dict.fromkeys(names, math.nan)
        known = len(member.history.get("loss", ()))
        for name in names:
            member.history.setdefault(name, [math.nan] * known)
        if yardstick != member.yardstick:
            member.yardstick, member.yardstick_epoch = yardstick, member.epochs
        own_rules = [stopper.monitor for stopper in self._settings.stoppers]
        member.monitor = (
            "val_score" if "val_score" in own_rules and self.validation else self.monitor
        )
        self._callbacks = [_own_copy(callback) for callback in callbacks]
        for callback in self._watchers():
            callback.on_train_begin(self)

    def _watchers(self) -> list[Callback]:
        return [self.stopper, *self._callbacks] if self.stopper else self._callbacks

    @property
    def model(self) -> Any:
        member = (self.member if self._resumable else replace(self.member, state=None)).copy()
        member.shift_classes(self.trained.tally.class_shift)
        return self._settings.as_estimator(self.trained.of_one(member))

    def earlier(self, name: str) -> list[float]:
        count = self.member.epochs - self.member.yardstick_epoch
        return self.history[name][-count:] if count else []

    def copy_weights(self) -> Array:
        return self.member.network.values.copy()

    def restore_weights(self, weights: Array, epoch: int) -> None:
        self.member.network.values[...] = weights
        self.member.best_epoch = epoch

    def report_plateau(self) -> None:
        self.stalled = not (self.descent and self.descent.outlasts_plateau())

    def _rounded(self, value: float) -> float:
        """Digits beyond the precision of training are noise, and costly to save."""
        return float(self.member.network.values.dtype.type(value))

    def _measure(self) -> dict[str, float]:
        assert self.validation is not None
        loss, accuracy = self.validation.measure()
        return {
            "val_loss": self._rounded(loss),
            "val_score": self.score() if self.score else accuracy,
        }

    def end_epoch(self, loss: float) -> bool:
        """Log an epoch, and return whether training is to stop."""
        member, logs = self.member, dict.fromkeys(self.logs, math.nan)
        _refuse_divergence(member, loss)
        self.epoch = member.epochs = member.epochs + 1
        logs["loss"] = self._rounded(loss)
        logs["learning_rate"] = self._rounded(self.descent.rate) if self.descent else math.nan
        if self.validation is not None:
            logs |= self._measure()
            if self.monitor == "val_score" and math.isnan(logs["val_score"]):
                warnings.warn(
                    "scoring is undefined (NaN) on the validation rows, so the loss is watched.",
                    stacklevel=2,
                )
                self.monitor = member.monitor = "val_loss"
        self.logs = logs
        for name, values in member.history.items():
            values.append(logs.get(name, math.nan))
        for callback in self._watchers():
            if callback.on_epoch_end(self):
                self.interrupted = True
        return self.stalled or self.interrupted

    def end_search(self) -> None:
        """Let the stopping rule go back to its best epoch, and retire it."""
        if self.stopper:
            self.stopper.on_train_end(self)
        self.stopper, self.stalled = None, False

    def end(self) -> None:
        for callback in self._callbacks:
            callback.on_train_end(self)


def _refuse_divergence(member: Member, loss: float) -> None:
    # A gradient that spoils a huge first matrix has passed through the layers after it.
    values = member.network.values[-_CHECKED_VALUES:]
    finite = math.isfinite(loss) and math.isfinite(np.vdot(values, values))
    # A huge loss alone may be an outlier's; with huge weights, the steps have run away.
    if not finite or (loss > 1e4 and np.abs(member.network.weights).max() > 30):
        raise ValueError(
            f"Training diverged in epoch {member.epochs + 1}: the loss is {loss:.3g}. Lower "
            'learning_rate_init, and scale X or use preprocessing="auto".'
        )
