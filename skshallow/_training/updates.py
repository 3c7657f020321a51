"""From a gradient to new weights: penalties, clipping, decay, and the optimizer's step."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from .._base.arrays import Array, aligned, scaled_adder, scaler, slices
from .._base.sparse_batch import SparseBatch
from .._network.network import Network, Slot
from ..optimizers import Optimizer

_PIECE = 2**15
_FLUSH_EVERY = 128
SHRINK_EVERY = 4


class Penalty:
    """``strength * |W|^2 / 2`` on every penalised parameter, plus each one's own L1 and L2."""

    def __init__(self, weights: Array, gradient: Array, penalised: Sequence[Slot]) -> None:
        spare = np.empty(_PIECE, weights.dtype)
        self._pieces = []
        for slot in penalised:
            span, l1, l2 = slot.span, slot.l1, slot.l2
            for part in slices(span.stop - span.start, _PIECE):
                piece, slope = weights[span][part], gradient[span][part]
                work = spare[: len(piece)]
                adders = scaled_adder(piece, slope), scaled_adder(work, slope)
                self._pieces.append((piece, l1, 2 * l2, work, *adders))
        self.is_own = any(slot.l1 or slot.l2 for slot in penalised)

    def add_gradient(self, strength: float) -> None:
        for weights, l1, l2, work, add_weights, add_work in self._pieces:
            if strength or l2:
                add_weights(strength + l2)
            if l1:
                np.sign(weights, work)
                add_work(l1)

    def value(self, strength: float) -> float:
        total = 0.0
        for weights, l1, l2, *_ in self._pieces:
            if strength or l2:
                total += (strength + l2) / 2 * float(weights.dot(weights))
            if l1:
                total += l1 * float(np.abs(weights).sum())
        return total


class Updater:
    """Steps a flat vector of weights."""

    def __init__(
        self,
        weights: Array,
        gradient: Array,
        moments: Sequence[Array],
        penalised: Sequence[Slot],
        optimizer: Optimizer,
    ) -> None:
        self.penalty = Penalty(weights, gradient, penalised)
        self._gradient, self._optimizer = gradient, optimizer
        self._decay, self._scale = float(optimizer.weight_decay), scaler(weights)
        decayed = [weights[slot.span] for slot in penalised if self._decay]
        self._decayed = [W[part] for W in decayed for part in slices(len(W), _PIECE)]
        self._clips = optimizer.clip_value is not None or optimizer.clip_norm is not None
        self._flushed = [weights, *moments]
        self._updates = [
            optimizer.bind(weights[part], gradient[part], [moment[part] for moment in moments])
            for part in slices(len(weights), _PIECE if optimizer.elementwise else len(weights))
        ]

    def step(self, rate: float, count: int, strength: float) -> None:
        if strength or self.penalty.is_own:
            self.penalty.add_gradient(strength)
        if self._clips:
            self._clip()
        for kernel in self._decayed:
            self._scale(1 - rate * self._decay, kernel)
        for update in self._updates:
            update(rate, count)
        if count % _FLUSH_EVERY == 0:
            # What belongs to dead units decays into denormal numbers, on which CPUs crawl.
            for array in self._flushed:
                for part in slices(len(array), _PIECE):
                    array[part] *= np.abs(array[part]) > np.finfo(array.dtype).tiny ** 0.6

    def _clip(self) -> None:
        gradient, value, most = (
            self._gradient,
            self._optimizer.clip_value,
            self._optimizer.clip_norm,
        )
        if value is not None:
            gradient.clip(-value, value, gradient)
        if most is not None:
            norm = math.sqrt(gradient.dot(gradient))
            if norm == math.inf:  # the squares overflowed
                norm = float(np.linalg.norm(gradient.astype(np.float64)))
            if norm > most:
                gradient *= most / norm


class TouchedRowsUpdater:
    """Steps a compact copy that holds, of the first matrix, only the rows that a batch touched."""

    def __init__(
        self, network: Network, gradient: Array, moments: Sequence[Array], optimizer: Optimizer
    ) -> None:
        self._network, self._gradient, self._optimizer = network, gradient, optimizer
        self._stored = [network.weights, *moments]
        self._compact = np.empty((0, 0))

    def step(self, rate: float, count: int, strength: float, batch: SparseBatch) -> None:
        first, *others = self._network.penalised
        full, size, units = first.span.stop, batch.d_rows.size, self._network.widths[1]
        length = size + self._network.n_weights - full
        if self._compact.shape[1] < length:
            shape = len(self._stored) + 1, length * 5 // 4
            self._compact = aligned(shape, self._gradient.dtype)
        gradient, *copies = self._compact[:, :length]
        gradient[:size], gradient[size:] = batch.d_rows.ravel(), self._gradient[full:]
        for stored, compact in zip(self._stored, copies, strict=True):
            rows = compact[:size].reshape(-1, units)
            stored[:full].reshape(-1, units).take(batch.touched, 0, rows, "clip")
            compact[size:] = stored[full:]
        slots = [replace(first, shape=batch.d_rows.shape)]
        slots += [replace(slot, start=slot.start + size - full) for slot in others]
        Updater(copies[0], gradient, copies[1:], slots, self._optimizer).step(rate, count, strength)
        for stored, compact in zip(self._stored, copies, strict=True):
            stored[:full].reshape(-1, units)[batch.touched] = compact[:size].reshape(-1, units)
            stored[full:] = compact[size:]


class ColumnShrinker:
    """A group lasso on the matrices that read the input, with a group for each column of the table.

    It is decoupled from the gradient, like AdamW's decay. Each group's root mean square falls by
    a fixed amount, so that useless columns fade while useful ones hardly notice.
    """

    def __init__(self, network: Network, owners: Array) -> None:
        self._matrices = [s.of(network.values) for s in network.penalised if s.reads_input]
        self._owners, units = owners, sum(W.shape[1] for W in self._matrices)
        self._sizes = np.maximum(np.bincount(owners), 1) * units

    def shrink(self, amount: float) -> None:
        squares = reduce(np.add, [np.einsum("ij,ij->i", W, W) for W in self._matrices])
        sizes = np.sqrt(np.bincount(self._owners, squares) / self._sizes + 1e-18)
        keep = np.maximum(1 - amount / sizes, 0.05).astype(squares.dtype)[self._owners, None]
        for W in self._matrices:
            W *= keep
