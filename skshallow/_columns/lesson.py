"""What an encoding is learned from: the user's options, and what is known of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._base.arrays import Array
from .._base.checks import check_choice, check_count, check_number, is_auto
from .labels import Labels
from .numbers import MAX_TOTAL_BINS

_BINS, _MOST_BINS, _MANY_ROWS = 9, 25, 50_000
_FEWEST_BINS, _RARE_ROWS_PER_BIN = 4, 10


@dataclass(frozen=True)
class Options:
    """The parameters of a TableEncoder, checked as far as they can be without a table."""

    categorical_features: Any
    max_bins: int | Literal["auto"]
    max_levels: int
    decorrelate: bool
    feature_types: Mapping[Any, str] | None

    def __post_init__(self) -> None:
        if not is_auto(self.max_bins):
            check_count("max_bins", self.max_bins, 0)
        check_number("max_levels", self.max_levels, "[1, 4096]", integer=True)
        check_choice("decorrelate", self.decorrelate, True, False)
        if not isinstance(self.feature_types, Mapping | None):
            raise ValueError(
                f"feature_types must be a dict from column to type; got {self.feature_types!r}."
            )

    def bins(self, n_rows: int, n_numeric: int, codes: Array | None = None) -> int:
        """Return the most bins for a column. Many rows can tell finer ones apart.

        Given the rows' classes, it takes many rows outside the commonest one.
        """
        if not isinstance(self.max_bins, str):
            return self.max_bins
        share = MAX_TOTAL_BINS // max(1, n_numeric) if n_rows >= _MANY_ROWS else 0
        most = _MOST_BINS
        if codes is not None and codes.ndim == 1:
            most = min(most, int(len(codes) - np.bincount(codes).max()) // _RARE_ROWS_PER_BIN)
        return max(_FEWEST_BINS, min(max(_BINS, share), most))


@dataclass
class Lesson:
    """The rows to learn from, and what is known of them. The arrays have an entry per table row.

    ``rows`` is None for all rows. Equal rows, and a row that it lists several times, stand for as
    many independent observations, unless they are ``copies``. Copies, and rows of one of the
    ``groups``, must not vouch for each other. ``monotonic`` is -1, 0 or 1 for each column. A fit
    that is ``continued`` by warm starts leaves room for new levels.
    """

    rows: Array | None = None
    labels: Labels | None = None
    codes: Array | None = None
    weights: Array | None = None
    groups: Array | None = None
    monotonic: Array | None = None
    continued: bool = False
    copies: bool = False
