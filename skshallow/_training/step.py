"""The training step: gather, forward, loss, backward, update."""

import numpy as np

from .._base.arrays import Array, Step, rows_within, slices
from .._network.output import Output
from .._network.passes import Pass
from .data import Examples

_MOST_BLOCK_ROWS, _BLOCK_TARGETS, _BLOCK_INPUTS = 8192, 2**16, 2**19


def take_steps(
    examples: Examples, rows: Array, batch: Pass, output: Output, m: float, update: Step
) -> float:
    """Go through whole batches of rows, and return the sum of their weighted losses.

    ``m`` divides each batch's summed gradient: it is the number of rows, times their mean weight.
    """
    Z, dZ, X = batch.logits, batch.d_logits, batch.x_and_ones
    size, sparse, total = len(Z), batch.sparse, 0.0
    forward, backward, loss_gradient = batch.forward, batch.backward, output.loss.gradient
    softmax, share = output.labels.softmax, np.array(1 / m, Z.dtype)
    # Targets and the loss's value are computed for a block of batches at once, which is cheaper.
    for part in slices(len(rows), size * _batches_per_block(examples, batch)):
        block = rows[part]
        matrix, places = examples.encoded.block(block, sparse is not None)
        Y = output.training_targets(examples.codes[block], Z.dtype)
        weights = None if examples.weights is None else examples.weights[block]
        shares = None if weights is None else (weights / m).astype(Z.dtype)[:, None]
        logits = np.empty_like(Y)
        for start in range(0, len(block), size):
            these = slice(start, start + size)
            if sparse:  # gather X
                sparse.load(matrix, these)
            else:
                matrix.take(places[these], 0, X, "clip")
            forward()  # Z = A W + b and A = g(Z), layer by layer
            logits[these] = Z
            loss_gradient(Z, Y[these], softmax, dZ)  # dZ = P - Y
            np.multiply(dZ, share if shares is None else shares[these], dZ)  # dZ /= m
            backward()  # dW = A' dZ, db = sum(dZ) and dA = dZ W', layer by layer
            update()  # W -= rate * dW, or the optimizer's version of that
        losses = output.losses(logits, Y)
        total += float(np.add.reduce(losses, 0, float) if weights is None else weights @ losses)
    return total


def _batches_per_block(examples: Examples, batch: Pass) -> int:
    n_rows = min(_MOST_BLOCK_ROWS, rows_within(_BLOCK_TARGETS, batch.logits.shape[1]))
    if not (batch.sparse or isinstance(examples.encoded.matrix, np.ndarray)):
        n_rows = min(n_rows, rows_within(_BLOCK_INPUTS, batch.x_and_ones.shape[1]))
    return max(1, n_rows // len(batch.logits))


def batch_runs(n_rows: int, batch_size: int, merges_rest: bool) -> list[tuple[slice, int]]:
    """Return the runs of equal batches in an epoch, each with its batch size."""
    size = min(batch_size, n_rows)
    whole = n_rows - n_rows % size
    if merges_rest and 0 < n_rows - whole < size / 2:
        whole -= size  # a few rows alone would make a noisy step
    runs = [(slice(0, whole), size), (slice(whole, n_rows), n_rows - whole)]
    return [(rows, size) for rows, size in runs if rows.stop > rows.start]
