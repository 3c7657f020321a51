"""Minibatch descent: epochs of steps, each at the rate that the schedule gives."""

import numpy as np

from .._base.arrays import aligned
from .._base.sparse_batch import SparseBatch
from .._network.model import Member, Model, OptimizerState
from .._network.output import Output
from .._network.passes import Passes
from ..schedules import Clock, Schedule
from . import monotonic
from .data import Examples
from .recipe import Plan
from .step import batch_runs, take_steps
from .updates import SHRINK_EVERY, ColumnShrinker, TouchedRowsUpdater, Updater

MAX_BATCH_CELLS = 2**29
#: Under partial_fit, a warm-up that is given as a share is a share of this many steps.
_STREAM_HORIZON = 200


class Descent:
    """Trains a member in place. ``rate`` is that of the last step."""

    def __init__(self, model: Model, member: Member, plan: Plan, schedule: Schedule) -> None:
        self._member, self._schedule = member, schedule
        self.follow_plan(plan)
        network, optimizer = member.network, self.steps.optimizer
        if member.state is None or member.state.optimizer != type(optimizer).__name__:
            shape, dtype = network.weights.shape, network.values.dtype
            moments = [aligned(shape, dtype) for _ in range(optimizer.n_moments)]
            rng = np.random.default_rng([member.seed, 2, member.epochs])
            member.state = OptimizerState(type(optimizer).__name__, moments, 0, 0, rng)
        self.state, self.rate = member.state, self.steps.rate
        if not self.steps.averages:
            self.state.latest, self.state.averaged_rows = None, 0
        self._clock = Clock(self.state.step, member.rows, self.state.plateaus)
        self._passes = Passes(network, "train", self.state.rng, optimizer.elementwise)
        gradient, moments = self._passes.gradient, self.state.moments
        self._dense = Updater(network.weights, gradient, moments, network.penalised, optimizer)
        self._touched = TouchedRowsUpdater(network, gradient, moments, optimizer)
        self._shrinker = None
        if self.steps.shrinkage:
            self._shrinker = ColumnShrinker(network, model.encoding.owners)
        self._bounds = monotonic.bounds(model, network)
        self._strength = self._pace = 0.0
        self._sparse: SparseBatch | None = None

    def follow_plan(self, plan: Plan) -> None:
        """Take the rate, batch size and penalty from this plan. The optimizer stays."""
        assert plan.steps is not None
        self.steps, self._alpha = plan.steps, plan.alpha
        size = plan.steps.batch_size
        if (cells := size * sum(self._member.network.widths[1:])) > MAX_BATCH_CELLS:
            raise ValueError(
                f"A batch of {size:,} rows would hold {cells:,} activations; the limit is "
                f"{MAX_BATCH_CELLS:,}. Use a smaller batch_size or fewer units."
            )

    def follow_schedule(self, start: float, n_rows: int, epochs: int) -> None:
        """Spread the schedule from ``start`` to its end over so many epochs."""
        runs = batch_runs(n_rows, self.steps.batch_size, self.steps.merges_rest)
        n_steps = epochs * sum((part.stop - part.start) // size for part, size in runs)
        self._clock.progress, self._pace = start, (1 - start) / n_steps

    def outlasts_plateau(self) -> bool:
        goes_on = self._schedule.outlasts_plateau(self.rate)
        self._clock.plateaus = self.state.plateaus = self._clock.plateaus + goes_on
        return goes_on

    def epoch(self, examples: Examples, output: Output, shuffle: bool, mean_weight: float) -> float:
        """Take a step for each batch, and return the mean loss with its penalty."""
        rows, steps = examples.rows, self.steps
        n_rows = len(rows)
        if shuffle and n_rows > steps.batch_size:
            rows = self.state.rng.permutation(rows)
        runs = batch_runs(n_rows, steps.batch_size, steps.merges_rest)
        n_batches = -(-n_rows // runs[0][1])
        # Once an epoch, at its first weights: once a step would cost a tenth of the time.
        penalty = self._dense.penalty.value(self._alpha * n_batches / (n_rows * mean_weight))
        total, is_sparse = 0.0, self._member.network.takes_sparse(examples.encoded.matrix)
        for part, size in runs:
            batch, m = self._passes.bound(size, is_sparse), size * mean_weight
            self._sparse = batch.sparse if batch.sparse and batch.sparse.touched_only else None
            self._strength = self._alpha / m
            total += take_steps(examples, rows[part], batch, output, m, self._update)
        self._clock.rows = self._member.rows = self._clock.rows + n_rows
        self.state.step = self._clock.step
        return total / (n_rows * mean_weight) + penalty

    def _update(self) -> None:
        clock, warmup = self._clock, self._schedule.warmup
        rate = self.steps.rate * float(self._schedule.factor(clock))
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
            self._shrinker.shrink(SHRINK_EVERY * rate * self.steps.shrinkage)
        if self._bounds is not None:
            weights = self._member.network.weights
            np.maximum(weights, self._bounds[0], out=weights)
            np.minimum(weights, self._bounds[1], out=weights)
