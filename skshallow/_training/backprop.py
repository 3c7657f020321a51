"""A pass over rows, batch by batch: forward, loss, backward."""

import numpy as np

from .._base.arrays import Array, Step, aligned, rows_within, slices
from .._network.network import Network, Workspace
from .._network.sparse_input import WIDE, SparseInput
from ..losses import Loss
from .examples import Examples


class Backprop:
    """Fills ``gradient`` with each batch's mean gradient.

    With ``touched_only``, a wide sparse batch leaves the first layer's part in its SparseInput.
    """

    def __init__(
        self, network: Network, loss: Loss, rng: np.random.Generator, touched_only: bool = False
    ) -> None:
        self.gradient = aligned((network.n_weights,), network.values.dtype)
        self._network, self._loss, self._rng = network, loss, rng
        self._touched_only = touched_only and network.widths[0] >= WIDE
        self._workspaces: dict[tuple[int, bool], Workspace] = {}

    def workspace(self, examples: Examples, batch_size: int) -> Workspace:
        matrix = examples.features.matrix
        key = batch_size, matrix is not None and self._network.takes_sparse(matrix)
        if key not in self._workspaces:
            if len(self._workspaces) >= 4:
                del self._workspaces[next(iter(self._workspaces))]
            loader = SparseInput(self._touched_only) if key[1] else None
            self._workspaces[key] = Workspace(
                self._network, batch_size, self.gradient, self._rng, loader
            )
        return self._workspaces[key]

    def run(
        self,
        examples: Examples,
        rows: Array,
        work: Workspace,
        divisor: float,
        prior: Array,
        after_batch: Step,
    ) -> float:
        """Go through whole batches of rows, and return the sum of their weighted losses.

        Each batch's summed gradient is divided by ``divisor``.
        """
        logits, d_logits, batch = work.logits, work.d_logits, work.input
        size, dtype, softmax = len(logits), logits.dtype, examples.labels.softmax
        forward, backward, loss_gradient = work.forward, work.backward, self._loss.gradient
        share = np.array(1 / divisor, dtype)
        # Targets and the loss's value are computed for many batches at once, which is far cheaper.
        block_rows = min(8192, rows_within(2**16, logits.shape[1]))
        if not (work.sparse or isinstance(examples.features.matrix, np.ndarray)):
            block_rows = min(block_rows, rows_within(2**19, batch.shape[1]))
        total = 0.0
        for part in slices(len(rows), size * max(1, block_rows // size)):
            block = rows[part]
            matrix, places = examples.features.block(block, work.sparse is not None)
            targets = examples.labels.targets(examples.codes[block], dtype)
            self._loss.soften(targets, softmax, prior)
            seen = np.empty_like(targets)
            weights = None if examples.weights is None else examples.weights[block]
            shares = None if weights is None else (weights / divisor).astype(dtype)[:, None]
            for start in range(0, len(block), size):
                these = slice(start, start + size)
                if work.sparse:
                    work.sparse.load(matrix, these)
                else:
                    matrix.take(places[these], 0, batch, "clip")
                forward()
                seen[these] = logits
                loss_gradient(logits, targets[these], softmax, d_logits)
                np.multiply(d_logits, share if shares is None else shares[these], d_logits)
                backward()
                after_batch()
            losses = self._loss.value(seen, targets, softmax)
            total += float(np.add.reduce(losses, 0, float) if weights is None else weights @ losses)
        return total


def batch_runs(n_rows: int, batch_size: int, merge_rest: bool) -> list[tuple[slice, int]]:
    """Return the runs of equal batches in an epoch, each with its batch size."""
    size = min(batch_size, n_rows)
    whole = n_rows - n_rows % size
    if merge_rest and 0 < n_rows - whole < size / 2:
        whole -= size  # a few rows alone would make a noisy step
    runs = [(slice(0, whole), size), (slice(whole, n_rows), n_rows - whole)]
    return [(rows, size) for rows, size in runs if rows.stop > rows.start]
