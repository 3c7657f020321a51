"""The two ways downhill: epochs of minibatch steps, and SciPy's L-BFGS."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from .._base.arrays import Array, aligned, rows_within
from .._network.model import Member, Momentum
from .._network.network import Network
from .._network.sparse_input import SparseInput
from ..layers import Dense
from ..losses import Loss
from ..optimizers import LBFGS
from ..schedules import Clock, Schedule
from .backprop import Backprop, batch_runs
from .examples import Examples
from .recipe import Plan
from .updates import SHRINK_EVERY, ColumnShrinker, Penalty, TouchedRowsUpdater, Updater

#: Under partial_fit, a warm-up that is given as a share is a share of this many steps.
_STREAM_HORIZON = 200


class Minibatches:
    """Trains a member in place. ``rate`` is that of the last step."""

    def __init__(self, member: Member, plan: Plan, schedule: Schedule, owners: Array) -> None:
        network, optimizer = member.network, plan.optimizer
        self.plan, self.rate = plan, plan.rate
        self._member, self._schedule = member, schedule
        if member.momentum is None or member.momentum.optimizer != type(optimizer).__name__:
            shape, dtype = network.weights.shape, network.values.dtype
            moments = [aligned(shape, dtype) for _ in range(optimizer.n_moments)]
            rng = np.random.default_rng([member.seed, 2, member.epochs])
            member.momentum = Momentum(type(optimizer).__name__, moments, 0, 0, rng)
        self._state = state = member.momentum
        if not plan.averages:
            state.latest, state.averaged_rows = None, 0
        self.clock = Clock(state.step, member.rows, state.plateaus)
        self._backprop = Backprop(network, plan.loss, state.rng, optimizer.elementwise)
        gradient = self._backprop.gradient
        self._dense = Updater(network.weights, gradient, state.moments, network.kernels, optimizer)
        self._touched = TouchedRowsUpdater(network, gradient, state.moments, optimizer)
        self._shrinker = None
        if plan.shrinkage and isinstance(network.layers[0], Dense):
            self._shrinker = ColumnShrinker(network.weight_views()[0][0], owners)
        self._strength = self._pace = 0.0
        self._sparse: SparseInput | None = None

    def follow_schedule(self, start: float, n_rows: int, epochs: int) -> None:
        """Spread the schedule from ``start`` to its end over so many epochs."""
        runs = batch_runs(n_rows, self.plan.batch_size, self.plan.merge_rest)
        steps = epochs * sum((part.stop - part.start) // size for part, size in runs)
        self.clock.progress, self._pace = start, (1 - start) / steps

    def outlasts_plateau(self) -> bool:
        goes_on = self._schedule.outlasts_plateau(self.rate)
        self.clock.plateaus = self._state.plateaus = self.clock.plateaus + goes_on
        return goes_on

    def epoch(
        self, examples: Examples, rows: Array, shuffle: bool, mean_weight: float, prior: Array
    ) -> float:
        """Take a step for each batch, and return the mean loss with its penalty."""
        plan, n_rows = self.plan, len(rows)
        if shuffle and n_rows > plan.batch_size:
            rows = self._state.rng.permutation(rows)
        runs = batch_runs(n_rows, plan.batch_size, plan.merge_rest)
        n_batches = -(-n_rows // runs[0][1])
        # Once an epoch, at its first weights: once a step would cost a tenth of the time.
        penalty = self._dense.penalty.value(plan.alpha * n_batches / (n_rows * mean_weight))
        total = 0.0
        for part, size in runs:
            work = self._backprop.workspace(examples, size)
            self._sparse = work.sparse if work.sparse and work.sparse.touched_only else None
            divisor = size * mean_weight
            self._strength = plan.alpha / divisor
            total += self._backprop.run(examples, rows[part], work, divisor, prior, self._step)
        self.clock.rows = self._member.rows = self.clock.rows + n_rows
        self._state.step = self.clock.step
        return total / (n_rows * mean_weight) + penalty

    def _step(self) -> None:
        clock, warmup = self.clock, self._schedule.warmup
        rate = self.plan.rate * float(self._schedule.factor(clock))
        clock.step += 1
        if clock.progress is not None:
            clock.progress += self._pace
        if warmup:
            share = clock.step / _STREAM_HORIZON if clock.progress is None else clock.progress
            rate *= min(1.0, (clock.step if warmup >= 1 else share) / float(warmup))
        self.rate = rate
        if self._sparse is None:
            self._dense.step(rate, clock.step, self._strength)
        else:
            self._touched.step(rate, clock.step, self._strength, self._sparse)
        if self._shrinker is not None and clock.step % SHRINK_EVERY == 0:
            self._shrinker.shrink(SHRINK_EVERY * rate * self.plan.shrinkage)


class Objective:
    """The penalised mean loss of all rows and its gradient, as a function of the flat weights."""

    def __init__(
        self,
        network: Network,
        loss: Loss,
        alpha: float,
        examples: Examples,
        rows: Array,
        mean_weight: float,
        prior: Array,
        seed: int,
    ) -> None:
        self._weights, self._examples, self._prior = network.weights, examples, prior
        self._divisor = len(rows) * mean_weight
        self._strength = alpha / self._divisor
        self._rng = np.random.default_rng([seed, 2])
        if network.n_weights < len(network.values):  # batch statistics need mixed chunks
            rows = self._rng.permutation(rows)
        self._noise = self._rng.bit_generator.state
        self._backprop = Backprop(network, loss, self._rng)
        self._total = np.zeros_like(self._weights)
        self._penalty = Penalty(self._weights, self._total, network.kernels)
        # Chunks that stay in the cache, yet are large enough to outweigh summing their gradients.
        chunk = max(256, rows_within(2**15, max(network.widths[1:])), network.widths[0] // 4)
        self._runs = [(rows[part], size) for part, size in batch_runs(len(rows), chunk, True)]

    def __call__(self, point: Array) -> tuple[float, Array]:
        self._weights[...], self._total[...] = point, 0
        self._rng.bit_generator.state = self._noise  # the same noise at every point
        examples, total, loss = self._examples, self._total, 0.0
        add_chunk = partial(np.add, total, self._backprop.gradient, total)
        for rows, size in self._runs:
            work = self._backprop.workspace(examples, size)
            loss += self._backprop.run(examples, rows, work, self._divisor, self._prior, add_chunk)
        self._penalty.add_gradient(self._strength)
        return loss / self._divisor + self._penalty.value(self._strength), total.astype(np.float64)


def run_lbfgs(
    member: Member,
    plan: Plan,
    examples: Examples,
    rows: Array,
    mean_weight: float,
    prior: Array,
    tol: float,
    end_epoch: Callable[[float], bool],
) -> None:
    """Minimise the loss of all rows. ``end_epoch`` gets each iteration's, and may ask to stop."""
    assert isinstance(plan.optimizer, LBFGS)
    weights, data = member.network.weights, (examples, rows, mean_weight, prior)
    objective = Objective(member.network, plan.loss, plan.alpha, *data, member.seed)

    def after_iteration(intermediate_result: Any) -> None:
        weights[...] = intermediate_result.x
        member.rows += len(rows)
        if end_epoch(float(intermediate_result.fun)):
            raise StopIteration

    options = {"maxfun": plan.optimizer.max_fun, "maxcor": plan.optimizer.memory}
    epochs_before = member.epochs
    result = minimize(
        objective,
        weights.astype(np.float64),
        method="L-BFGS-B",
        jac=True,
        callback=after_iteration,
        options={"maxiter": plan.epochs, "gtol": tol, **options},
    )
    weights[...] = result.x
    if member.epochs == epochs_before:  # it could not take a single step
        end_epoch(float(result.fun))
