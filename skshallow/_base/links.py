"""From logits to probabilities and back. Logits are shaped rows x outputs."""

import math
from functools import lru_cache

import numpy as np

from .arrays import Array, sigmoid

# A product with ones is the fastest sum.
_ones = lru_cache(16)(np.ones)


class Softmax:
    """Three or more classes that exclude each other: ``P = exp(Z) / sum(exp(Z))``."""

    name = "softmax"

    def probabilities(self, logits: Array, out: Array) -> Array:
        # Logits are stored class by class, so these reductions run along whole rows of memory.
        by_class = out.T
        np.subtract(logits.T, np.maximum.reduce(logits.T), by_class)
        np.exp(by_class, by_class)
        np.divide(by_class, _ones(len(by_class), out.dtype).dot(by_class), by_class)
        return out

    def log_probabilities(self, logits: Array) -> Array:
        result: Array = logits - np.maximum.reduce(logits, 1, keepdims=True)
        result -= np.log(np.add.reduce(np.exp(result), 1, keepdims=True))
        return result

    def logits(self, probabilities: Array) -> Array:
        return np.asarray(np.log(probabilities))

    def within_choice(self, terms: Array) -> Array:
        """Sum over the outputs that exclude each other."""
        return np.asarray(np.add.reduce(terms, 1, keepdims=True))

    def class_probabilities(self, logits: Array) -> Array:
        """Return what predict_proba does. It may overwrite the logits."""
        return self.probabilities(logits, logits)

    def log_likelihoods(self, logits: Array, targets: Array) -> Array:
        """Return ``Y log P`` for each choice: one column here, and one for each sigmoid."""
        terms = self.log_probabilities(logits)
        terms *= targets
        return self.within_choice(terms)


class Sigmoid:
    """One output for two classes, or one for each label: ``P = 1 / (1 + exp(-Z))``."""

    name = "sigmoid"

    def probabilities(self, logits: Array, out: Array) -> Array:
        sigmoid(logits, out)  # 0 below about 1e-7, so that no gradient turns denormal
        return out

    def log_probabilities(self, logits: Array) -> Array:
        size = np.abs(logits)
        result: Array = (logits - size) * 0.5
        result -= np.log1p(np.exp(np.negative(size, size), size), size)
        return result

    def logits(self, probabilities: Array) -> Array:
        return np.asarray(np.log(probabilities / np.maximum(1 - probabilities, 1e-16)))

    def within_choice(self, terms: Array) -> Array:
        return terms

    def class_probabilities(self, logits: Array) -> Array:
        # Exact for small probabilities too, and faster than SciPy's expit.
        np.exp(np.negative(logits, logits), logits)
        return np.asarray(np.reciprocal(np.add(logits, 1, logits), logits))

    def log_likelihoods(self, logits: Array, targets: Array) -> Array:
        terms = self.log_probabilities(logits)
        terms += (targets - 1) * logits  # log(1 - p) is log(p) - logit
        return terms


Link = Softmax | Sigmoid
#: By the flag ``softmax`` of labels and losses.
LINKS: dict[bool, Link] = {True: Softmax(), False: Sigmoid()}


def row_probabilities(logits: list[float]) -> list[float]:
    """One row's class probabilities, in plain floats, which cost less than calls of NumPy."""
    if len(logits) == 1:
        logits = [0.0, logits[0]]
    top, exp = max(logits), math.exp
    powers = [exp(logit - top) for logit in logits]
    total = sum(powers)
    return [power / total for power in powers]
