"""From logits to probabilities. ``softmax`` is False where each output is a sigmoid."""

from functools import lru_cache

import numpy as np

from .arrays import Array, sigmoid

# A product with ones is the fastest sum.
_ones = lru_cache(16)(np.ones)


def training_probabilities(logits: Array, out: Array, softmax: bool) -> None:
    """Write each output's probability into ``out``. Fast, but coarse below about 1e-7."""
    if not softmax:
        sigmoid(logits, out)
        return
    # Logits are stored class by class, so these reductions run along whole rows of memory.
    logits, out = logits.T, out.T
    np.subtract(logits, np.maximum.reduce(logits), out)
    np.exp(out, out)
    np.divide(out, _ones(len(out), out.dtype).dot(out), out)


def log_probabilities(logits: Array, softmax: bool) -> Array:
    """Return the logarithm of each output's probability; finite for all finite logits."""
    result: Array
    if softmax:
        result = logits - np.maximum.reduce(logits, 1, keepdims=True)
        result -= np.log(np.add.reduce(np.exp(result), 1, keepdims=True))
    else:
        size = np.abs(logits)
        result = (logits - size) * 0.5
        result -= np.log1p(np.exp(np.negative(size, size), size), size)
    return result
