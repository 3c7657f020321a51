"""Learning an encoding from the training rows. This is all that training asks of the columns."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import DTypeLike
from scipy import sparse

from .._base.arrays import Array
from .._base.checks import check_choice, check_count, check_number
from .._base.threads import one_thread
from .cells import categorical_columns
from .encoded import Encoded
from .encoding import AsGiven, Encoding, TableEncoding
from .labels import Labels
from .sparse import SparseEncoding
from .tables import Table


@dataclass
class Lesson:
    """The rows to learn from, and what is known of them. The arrays have an entry per table row.

    ``rows`` is None for all rows. A row that it lists several times stands for as many
    independent observations. Rows of one of the ``groups`` must not vouch for each other.
    ``monotonic`` is -1, 0 or 1 for each column.
    """

    rows: Array | None = None
    labels: Labels | None = None
    codes: Array | None = None
    weights: Array | None = None
    groups: Array | None = None
    monotonic: Array | None = None


def learn_encoding(options: Any, table: Table, lesson: Lesson, stream: bool) -> Encoding:
    """``options`` is a TableEncoder, or None to take the table as it is."""
    if options is None:
        return AsGiven(table.n_columns)
    check_count("max_bins", options.max_bins, 0)
    check_number("max_levels", options.max_levels, "[1, 4096]", integer=True)
    check_choice("decorrelate", options.decorrelate, True, False)
    if not sparse.issparse(table.matrix):
        with one_thread():
            return TableEncoding.learn(table, lesson.rows, options, stream)
    if categorical_columns(table, options.categorical_features):
        raise ValueError("categorical_features needs a dense array or a frame, not sparse X.")
    return SparseEncoding.learn(table, lesson.rows, stream)


def learn(options: Any, table: Table, lesson: Lesson, dtype: DTypeLike, stream: bool) -> Encoded:
    """Return the table as training is to see it, with a new encoding."""
    return Encoded(table, learn_encoding(options, table, lesson, stream), dtype)


def learn_more(
    encoding: Encoding, table: Table, lesson: Lesson, dtype: DTypeLike, stream: bool
) -> Encoded:
    """Return the table as further training is to see it, with an encoding of the same width.

    The given encoding stays as it is; in a ``stream``, until the result's `commit`.
    """
    return Encoded(table, encoding.absorb(table, lesson.rows) if stream else encoding, dtype)
