"""Callbacks watch a fit, epoch by epoch, and may stop it."""

import csv
import io
import math
import os
import pickle
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ._base.arrays import Array
from ._base.checks import check_choice, check_count, check_number
from ._base.files import write_atomically, write_under_free_name
from ._base.plugin import Plugin

__all__ = ["CSVLogger", "Callback", "EarlyStopping", "ModelCheckpoint", "Run", "TimeLimit"]


class Run(Protocol):
    """The fit in progress, as a callback sees it.

    Attributes
    ----------
    epoch
        The number of finished epochs, those before a warm start included.
    max_epochs
        The most epochs that this call will train.
    logs
        The last epoch's ``loss`` and ``learning_rate`` and, with validation rows, ``val_loss``
        and ``val_score``. Before the first epoch the keys are there, with NaN.
    history
        The logs of all epochs so far, as in ``history_``.
    monitor
        The log that ``monitor="auto"`` stands for.
    files
        The file that each requested path has led to in this model's training.
    start
        Under a warm start, the validation logs of the weights that this call began with.
    comparable
        Whether this epoch's logs can be set against earlier ones. They cannot if its rows lack a
        class, or if ``partial_fit`` follows a ``fit``.
    began
        The ``time.time()`` at which ``fit`` was called.
    time_share
        The share of the fit's time after which this net should be done; below 1 in an ensemble.
    """

    epoch: int
    max_epochs: int
    logs: dict[str, float]
    history: dict[str, list[float]]
    monitor: str
    files: dict[str, Path]
    start: dict[str, float]
    comparable: bool
    began: float
    time_share: float

    def earlier(self, name: str) -> list[float]:
        """Return the values of a log that earlier calls measured on this call's rows."""

    @property
    def model(self) -> Any:
        """A fitted estimator with a copy of the present weights."""

    def copy_weights(self) -> Array:
        """Return a copy of all weights, for `restore_weights`."""

    def restore_weights(self, weights: Array, epoch: int) -> None:
        """Go back to the weights that were copied after this epoch."""

    def report_plateau(self) -> None:
        """Say that progress has stalled. That ends the fit, unless the schedule cuts the rate."""


class Callback(Plugin):
    """Base class of callbacks.

    Each fit works on its own copy, so the hooks may keep state on ``self``. A plain function
    ``f(run)`` also serves as a callback, in the role of `on_epoch_end`.
    """

    def on_train_begin(self, run: Run) -> None:
        """Called before the first epoch."""

    def on_epoch_end(self, run: Run) -> bool | None:
        """Called after each epoch and each ``partial_fit``. Return True to stop the fit."""
        return None

    def on_train_end(self, run: Run) -> None:
        """Called after the last epoch of ``fit``."""


class _Best:
    """The best value so far of one of the logs."""

    def __init__(self, monitor: str, run: Run, with_earlier: bool) -> None:
        self._follows_run = monitor == "auto"
        if self._follows_run:
            monitor = run.monitor
        if monitor not in run.logs:
            raise ValueError(
                f"Cannot monitor {monitor!r}: this fit has no validation rows. Pass X_val, or use "
                'monitor="loss".'
            )
        self._with_earlier = with_earlier
        self._watch(monitor, run)

    def _watch(self, monitor: str, run: Run) -> None:
        self._monitor = monitor
        self._sign = 1 if monitor == "val_score" else -1
        earlier = run.earlier(monitor) if self._with_earlier else []
        earlier += [run.start[monitor]] if monitor in run.start else []
        self._best = max([-math.inf, *(self._sign * value for value in earlier)])

    @property
    def known(self) -> bool:
        return self._best > -math.inf

    def gain(self, run: Run) -> float:
        """Return by how much the last epoch beat the best one; NaN if it was not measured."""
        if self._follows_run and self._monitor != run.monitor:  # the score proved undefined
            self._watch(run.monitor, run)
        value = self._sign * run.logs[self._monitor]
        gain = value - self._best
        self._best = max(self._best, value)
        return gain


def _check_monitor(monitor: str) -> None:
    check_choice("monitor", monitor, "auto", "loss", "val_loss", "val_score")


@dataclass(repr=False, eq=False)
class EarlyStopping(Callback):
    """Stops when the monitored value no longer improves, and restores the best weights.

    ``early_stopping=True`` uses this class. One in ``callbacks`` takes the place of that, unless
    ``n_iter_no_change`` or ``tol`` is set too: then both rules hold. It gets a hold-out if it needs
    one. ``partial_fit`` ignores it.

    Parameters
    ----------
    monitor
        ``"val_loss"``, ``"val_score"``, ``"loss"``, or ``"auto"``: the estimator's ``scoring``
        where there are validation rows, else the training loss.
    patience
        How many epochs in a row may fail to improve; one more ends the fit. This is the
        estimator's ``n_iter_no_change``.
    min_delta
        The least change that counts as improvement. This is the estimator's ``tol``.
    restore_best_weights
        Whether to end on the best epoch, whatever stopped the fit.
    """

    monitor: str = "auto"
    patience: int = 10
    min_delta: float = 1e-4
    restore_best_weights: bool = True

    def validate(self) -> None:
        _check_monitor(self.monitor)
        if self.patience != math.inf:
            check_count("patience", self.patience, 0)
        check_number("min_delta", self.min_delta, "[0, inf)")
        check_choice("restore_best_weights", self.restore_best_weights, True, False)

    def on_train_begin(self, run: Run) -> None:
        self._best = _Best(self.monitor, run, with_earlier=False)
        self._stalled = 0
        self._kept: tuple[Array, int] | None = None
        if self._best.known and self.restore_best_weights:  # a warm start must beat its start
            self._kept = run.copy_weights(), run.epoch

    def on_epoch_end(self, run: Run) -> None:
        gain = self._best.gain(run)
        if gain > 0 and self.restore_best_weights:
            self._kept = run.copy_weights(), run.epoch
        self._stalled = 0 if gain > 0 and gain >= self.min_delta else self._stalled + 1
        if self._stalled > self.patience:
            self._stalled = 0
            run.report_plateau()

    def on_train_end(self, run: Run) -> None:
        if self._kept is not None:
            run.restore_weights(*self._kept)


class _FileWriter(Callback):
    writes_file = True
    path: str | os.PathLike[str]
    overwrite: bool

    def validate(self) -> None:
        check_choice("overwrite", self.overwrite, True, False)
        if not isinstance(self.path, str | os.PathLike) or not Path(self.path).parent.is_dir():
            raise ValueError(f"path must be a file in an existing folder; got {self.path!r}.")

    def _has_file(self, run: Run) -> bool:
        """Return whether this model's earlier training left a file to go on with."""
        key, wanted = os.fspath(self.path), Path(self.path).absolute()
        if self.overwrite and run.epoch and wanted.exists():
            run.files[key] = wanted
        return key in run.files

    def _write(self, run: Run, content: bytes) -> None:
        """Replace this model's file. The first time, choose which file that is."""
        key, wanted = os.fspath(self.path), Path(self.path).absolute()
        if self.overwrite or key in run.files:
            write_atomically(run.files.setdefault(key, wanted), content)
        else:
            run.files[key] = write_under_free_name(wanted, content)


@dataclass(repr=False, eq=False)
class ModelCheckpoint(_FileWriter):
    """Pickles the estimator after each epoch. The file is replaced atomically.

    Parameters
    ----------
    path
        If ``model.pkl`` exists, the fit takes ``model-1.pkl``, and so on, so that parallel folds
        keep a file each. The estimator's ``files_`` says which it took.
    save_best_only
        Whether to save only the epochs that improve on ``monitor``. Logs that are not
        `Run.comparable` never replace the best.
    monitor
        As in `EarlyStopping`.
    overwrite
        Use ``path`` itself, even if it exists. Not for ensembles or parallel folds.
    """

    path: str | os.PathLike[str]
    save_best_only: bool = False
    monitor: str = "auto"
    overwrite: bool = False

    def validate(self) -> None:
        super().validate()
        _check_monitor(self.monitor)
        check_choice("save_best_only", self.save_best_only, True, False)

    def on_train_begin(self, run: Run) -> None:
        self._inherited = self._has_file(run)
        self._best = _Best(self.monitor, run, with_earlier=self._inherited)
        if self.save_best_only and self._best.known and not self._inherited:
            self._write(run, pickle.dumps(run.model))  # a warm start may never beat its start

    def on_epoch_end(self, run: Run) -> None:
        if run.comparable:
            due = self._best.gain(run) > 0
        else:
            due = not (self._inherited or self._best.known)  # there is no best to lose
        if due or not self.save_best_only:
            self._write(run, pickle.dumps(run.model))


@dataclass(repr=False, eq=False)
class CSVLogger(_FileWriter):
    """Writes a line of ``epoch`` and the logs after each epoch. Further training appends.

    ``path`` and ``overwrite`` are as in `ModelCheckpoint`.
    """

    path: str | os.PathLike[str]
    overwrite: bool = False

    def on_train_begin(self, run: Run) -> None:
        self._columns = ("loss", "learning_rate", "val_loss", "val_score")
        if not self._has_file(run):
            self._write(run, self._line(["epoch", *self._columns]))

    def on_epoch_end(self, run: Run) -> None:
        values = (run.logs.get(name, math.nan) for name in self._columns)
        with run.files[os.fspath(self.path)].open("ab") as file:
            file.write(self._line([run.epoch, *("" if math.isnan(v) else v for v in values)]))

    @staticmethod
    def _line(cells: Iterable[object]) -> bytes:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerow(cells)
        return text.getvalue().encode()


@dataclass(repr=False, eq=False)
class TimeLimit(Callback):
    """Stops after the first epoch that ends more than ``seconds`` after ``fit`` was called.

    The nets of an ensemble share that time.
    """

    seconds: float

    def validate(self) -> None:
        check_number("seconds", self.seconds, "[0, inf)")

    def on_epoch_end(self, run: Run) -> bool:
        return time.time() >= run.began + self.seconds * run.time_share
