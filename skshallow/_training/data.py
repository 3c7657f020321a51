"""The rows of a fit: as the user gave them, and as training takes them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._base.arrays import Array
from .._columns.encoded import Encoded
from .._columns.fingerprints import scrambled, value_bits
from .._columns.labels import as_labels
from .._columns.tables import Table, as_table
from .._network.tally import as_weights


@dataclass
class Data:
    """What the user gave, checked against each other. ``groups`` are hashes."""

    table: Table
    y: Array
    weights: Array | None
    groups: Array | None = None

    @classmethod
    def of(
        cls, table: Table, y: Any, sample_weight: Any, groups: Any = None, suffix: str = ""
    ) -> Self:
        labels = as_labels(y, table.n_rows, "y" + suffix)
        weights = as_weights(sample_weight, table.n_rows, "sample_weight" + suffix)
        return cls(table, labels, weights, None if groups is None else _hashed(groups, len(labels)))


def _hashed(groups: Any, n_rows: int) -> Array:
    cells = np.asarray(groups)
    if cells.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups is shaped {cells.shape}; expected {(n_rows,)}.")
    codes, values = as_table(cells.reshape(-1, 1)).distinct(0)
    return scrambled(scrambled(value_bits([*values, None])[codes]))


@dataclass
class Examples:
    """Some ``rows`` of an encoded table; a row may be listed more than once.

    ``codes`` and ``weights``, which are None if all are 1, have an entry for each row of the table.
    """

    encoded: Encoded
    codes: Array
    weights: Array | None
    rows: Array

    def only(self, rows: Array) -> "Examples":
        return Examples(self.encoded, self.codes, self.weights, rows)

    def sample(self, most: int) -> "Examples":
        return self.only(self.rows[:: -(-len(self.rows) // most)])

    @cached_property
    def mean_weight(self) -> float:
        return 1.0 if self.weights is None else float(self.weights[self.rows].mean())


def weighted_rows(n_rows: int, weights: Array | None, repeats: Array | None = None) -> Array:
    """Return the rows whose weight is not zero, each so often, in the smallest fast integers."""
    rows: Array = np.arange(
        n_rows, dtype=np.intp if n_rows < 2**17 or n_rows >= 2**31 else np.int32
    )
    rows = rows if repeats is None else rows.repeat(repeats)
    return rows if weights is None else rows[weights[rows] > 0]
