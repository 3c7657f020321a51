"""What a fit learns. The fields of these records are the saved format: see _persistence."""

from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from .._base.arrays import Array
from .._columns.encoding import Encoding
from .._columns.labels import Labels
from .network import Network
from .tally import Tally


@dataclass
class Momentum:
    """The state that lets training go on as if it had never paused.

    Where a stream's network holds an average over ``averaged_rows``, steps go on from ``latest``.
    """

    optimizer: str
    moments: list[Array]
    step: int
    plateaus: int
    rng: np.random.Generator
    latest: Array | None = None
    averaged_rows: int = 0


@dataclass
class Member:
    """One net of the ensemble, which usually has no other. ``rows`` counts all rows seen."""

    network: Network
    seed: int
    temperature: float = 1.0
    epochs: int = 0
    rows: int = 0
    best_epoch: int | None = None
    history: dict[str, list[float]] = field(default_factory=dict)
    momentum: Momentum | None = None
    files: dict[str, Path] = field(default_factory=dict, metadata={"saved": False})

    def copy(self) -> Self:
        """Return a twin that shares nothing which training changes."""
        momentum = self.momentum
        if momentum is not None:
            rng = np.random.default_rng(0)
            rng.bit_generator.state = momentum.rng.bit_generator.state
            moments, latest = [np.array(m) for m in momentum.moments], copy(momentum.latest)
            momentum = replace(momentum, moments=moments, rng=rng, latest=latest)
        return replace(
            self,
            network=self.network.copy(),
            history={name: list(values) for name, values in self.history.items()},
            momentum=momentum,
            files=dict(self.files),
        )


@dataclass
class Model:
    """``architecture`` describes the parameters that further training may not change."""

    labels: Labels
    encoding: Encoding
    members: list[Member]
    tally: Tally
    architecture: dict[str, Any]
