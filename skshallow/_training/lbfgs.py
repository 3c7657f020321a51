"""The loss of all rows as one function of the weights, and SciPy's L-BFGS on it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize

from .._base.arrays import Array, rows_within
from .._network.model import Member
from .._network.network import Network
from .._network.output import Output
from .._network.passes import Passes
from ..optimizers import LBFGS
from .data import Examples
from .step import batch_runs, take_steps
from .updates import Penalty


class Objective:
    """The penalised mean loss of all rows and its gradient, as a function of the flat weights."""

    def __init__(
        self, network: Network, examples: Examples, output: Output, alpha: float, seed: int
    ) -> None:
        self._weights, self._examples, self._output = network.weights, examples, output
        rows, self._rng = examples.rows, np.random.default_rng([seed, 2])
        self._m = len(rows) * examples.mean_weight
        self._strength = alpha / self._m
        if network.n_weights < len(network.values):  # batch statistics need mixed chunks
            rows = self._rng.permutation(rows)
        self._noise = self._rng.bit_generator.state
        self._passes = Passes(network, "train", self._rng)
        self._is_sparse = network.takes_sparse(examples.encoded.matrix)
        self._total = np.zeros_like(self._weights)
        self._penalty = Penalty(self._weights, self._total, network.penalised)
        # Chunks that stay in the cache, yet are large enough to outweigh summing their gradients.
        chunk = max(256, rows_within(2**15, max(network.widths[1:])), network.widths[0] // 4)
        self._runs = [(rows[part], size) for part, size in batch_runs(len(rows), chunk, True)]

    def __call__(self, point: Array) -> tuple[float, Array]:
        self._weights[...], self._total[...] = point, 0
        self._rng.bit_generator.state = self._noise  # the same noise at every point
        total, loss = self._total, 0.0
        add_chunk = partial(np.add, total, self._passes.gradient, total)
        for rows, size in self._runs:
            batch = self._passes.bound(size, self._is_sparse)
            loss += take_steps(self._examples, rows, batch, self._output, self._m, add_chunk)
        self._penalty.add_gradient(self._strength)
        return loss / self._m + self._penalty.value(self._strength), total.astype(np.float64)


def minimise(
    member: Member,
    objective: Objective,
    solver: LBFGS,
    *,
    epochs: int,
    tol: float,
    bounds: tuple[Array, Array] | None,
    end_epoch: Callable[[float], bool],
) -> None:
    """``end_epoch`` gets each iteration's loss, and may ask to stop."""
    weights, epochs_before = member.network.weights, member.epochs

    def after_iteration(intermediate_result: Any) -> None:
        weights[...] = intermediate_result.x
        if end_epoch(float(intermediate_result.fun)):
            raise StopIteration

    result = minimize(
        objective,
        weights.astype(np.float64),
        method="L-BFGS-B",
        jac=True,
        bounds=bounds and Bounds(*bounds),
        callback=after_iteration,
        options={"maxiter": epochs, "gtol": tol, "maxfun": solver.max_fun, "maxcor": solver.memory},
    )
    weights[...] = result.x
    if member.epochs == epochs_before:  # it could not take a single step
        end_epoch(float(result.fun))
