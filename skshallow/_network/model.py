"""What a fit learns. The fields of these records are the saved format: see _saving."""

from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from .._base.arrays import Array
from .._base.links import LINKS, Link
from .._columns.encoding import Encoding
from .._columns.labels import Labels
from .footprint import Footprint
from .network import Network
from .tally import Tally

_UNSAVED = {"saved": False}


@dataclass
class OptimizerState:
    """What lets training go on as if it had never paused.

    Where a stream's network holds an average over ``averaged_rows``, steps go on from ``latest``.
    """

    optimizer: str
    moments: list[Array]
    step: int
    plateaus: int
    rng: np.random.Generator
    latest: Array | None = None
    averaged_rows: int = 0

    def copy(self) -> Self:
        rng = np.random.default_rng(0)
        rng.bit_generator.state = self.rng.bit_generator.state
        moments = [np.array(moment) for moment in self.moments]
        return replace(self, moments=moments, rng=rng, latest=copy(self.latest))


@dataclass
class Member:
    """One net of the ensemble, which usually has no other."""

    network: Network
    seed: int
    temperature: float = 1.0
    epochs: int = 0
    #: All rows seen, once for each epoch.
    rows: int = 0
    best_epoch: int | None = None
    history: dict[str, list[float]] = field(default_factory=dict)
    state: OptimizerState | None = None
    #: Its weight in the ensemble, relative to the others'.
    vote: float = 1.0
    #: What the classes' weights have added to the output bias.
    class_shift: Array | None = None
    #: Columns x units of the first layer: each column's part of the deviation of Z in training.
    spreads: Array | None = None
    #: The values that "auto" chose, by parameter.
    chosen: dict[str, Any] = field(default_factory=dict)
    #: The log that early stopping watched.
    monitor: str = "loss"
    #: A checksum of the rows on which the logs are measured (0 for a stream), and since when.
    yardstick: int = 0
    yardstick_epoch: int = 0
    files: dict[str, Path] = field(default_factory=dict, metadata=_UNSAVED)
    #: Training raises it, so that a Predictor knows when its copies are stale.
    revision: int = field(default=0, metadata=_UNSAVED)

    def copy(self) -> Self:
        """Return a twin that shares nothing which training changes."""
        return replace(
            self,
            network=self.network.copy(),
            history={name: list(values) for name, values in self.history.items()},
            state=self.state and self.state.copy(),
            files=dict(self.files),
        )

    def shift_classes(self, log_weights: Array | None) -> None:
        """Give the probabilities of a population with these class weights; None takes it back."""
        if self.class_shift is not None:
            self.network.output_bias[...] -= self.class_shift
        self.class_shift = None
        if log_weights is not None and log_weights.any():
            self.class_shift = log_weights * self.temperature
            self.network.output_bias[...] += self.class_shift


@dataclass
class Model:
    labels: Labels
    encoding: Encoding
    members: list[Member]
    tally: Tally
    #: Describes the parameters that further training may not change.
    architecture: dict[str, Any]
    #: None where any row may have been trained on.
    footprint: Footprint | None = None
    #: -1, 0 or 1 for each column, if any is constrained.
    monotonic: Array | None = None
    #: In proportion to each column's mean effect on the logits.
    importances: Array | None = None

    @property
    def link(self) -> Link:
        return LINKS[self.labels.softmax]

    @property
    def known_rows(self) -> int:
        """The rows of its last fit and of any stream since; 0 if it has not trained yet."""
        return self.tally.rows if self.members[0].epochs else 0

    @property
    def votes(self) -> list[float]:
        """Each member's share of the ensemble's probabilities."""
        total = sum(member.vote for member in self.members)
        return [member.vote / total for member in self.members]

    def copy(self) -> Self:
        """Return a twin that shares no net."""
        members = [member.copy() for member in self.members]
        return replace(self, members=members, importances=copy(self.importances))

    def of_one(self, member: Member) -> Self:
        architecture = self.architecture | {"n_estimators": 1}
        importances = self.importances if len(self.members) == 1 else None
        return replace(self, members=[member], architecture=architecture, importances=importances)
