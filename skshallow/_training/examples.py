"""The rows of a fit, served in blocks: from one encoded copy, or encoded again each time."""

from dataclasses import dataclass

import numpy as np

from .._base.arrays import Array
from .._columns.encoded import Encoded
from .._columns.labels import Labels


@dataclass
class Examples:
    """Encoded with their labels' codes, and weights if they are not all 1."""

    features: Encoded
    labels: Labels
    codes: Array
    weights: Array | None


def weighted_rows(n_rows: int, weights: Array | None) -> Array:
    """Return the rows whose weight is not zero, in the smallest fast integer type."""
    rows = np.arange(n_rows, dtype=np.intp if n_rows < 2**17 or n_rows >= 2**31 else np.int32)
    return rows if weights is None else rows[weights > 0]


def split_off(codes: Array, rows: Array, fraction: float, seed: int) -> tuple[Array, Array]:
    """Return training and held-out rows, by class. Every class keeps a training row."""
    order = np.random.default_rng([seed, 1]).permutation(rows)
    by_class = codes.ndim == 1
    if by_class:
        order = order[np.argsort(codes[order], kind="stable")]
    n_held = min(len(rows) - 1, round(fraction * len(rows)))
    # Evenly spaced rows of the sorted order give each class its share.
    places = ((np.arange(n_held) + 0.5) * (len(rows) / max(1, n_held))).astype(np.intp)
    if by_class:
        places = places[(places > 0) & (codes[order[places]] == codes[order[places - 1]])]
    held = np.zeros(len(codes), bool)
    held[order[places]] = True
    return rows[~held[rows]], rows[held[rows]]
