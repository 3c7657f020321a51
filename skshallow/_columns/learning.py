"""Learning an encoding from the training rows. This is all that training asks of the columns."""

import copy
from functools import partial

from numpy.typing import DTypeLike
from scipy import sparse

from .._base.threads import one_thread
from .encoded import Encoded
from .encoding import AsGiven, Encoding
from .folds import Course, Occasion, Targets, recur_by_chance
from .lesson import Lesson, Options
from .planning import declared_types
from .sparse import SparseEncoding
from .table_encoding import TableEncoding
from .tables import NARROW, Table

__all__ = ["Lesson", "Options", "learn", "learn_encoding", "learn_more"]


def _start(options: Options | None, table: Table, lesson: Lesson, stream: bool) -> Encoding:
    if options is None:
        return AsGiven(table.n_columns)
    if sparse.issparse(table.matrix):
        if set(declared_types(table, options).values()) - {"number"}:
            raise ValueError("categorical_features and feature_types need dense columns.")
        if table.n_columns > NARROW:
            shape = options.bins(table.n_rows, table.n_columns), options.decorrelate
            return SparseEncoding.learn(table, lesson.rows, stream, *shape, lesson.monotonic)
    return TableEncoding.start(table, options, lesson, stream)


def _course(
    encoding: Encoding, table: Table, lesson: Lesson, occasion: Occasion
) -> tuple[Course, Targets] | None:
    """Return what the encoders are to study, unless none does or the labels are lacking."""
    if not (isinstance(encoding, TableEncoding) and any(e.studies for e in encoding.encoders)):
        return None
    if lesson.codes is None and len(encoding.targets.total):
        return None
    by_chance = occasion == "stream" and "text" not in encoding.types and recur_by_chance(table)
    return Course.of(table, lesson, encoding.targets, occasion, by_chance)


def _study(encoding: Encoding, table: Table, course: Course, targets: Targets) -> None:
    assert isinstance(encoding, TableEncoding)
    encoding.targets = targets
    with one_thread():
        for encoder in encoding.encoders:
            if encoder.studies:
                encoder.study(table, course)


def _encoded(
    encoding: Encoding, table: Table, lesson: Lesson, dtype: DTypeLike, occasion: Occasion
) -> Encoded:
    if (studies := _course(encoding, table, lesson, occasion)) is None:
        return Encoded(table, encoding, dtype)
    folds = studies[0].row_folds(table.n_rows)
    if occasion == "stream":
        return Encoded(table, encoding, dtype, folds, partial(_study, encoding, table, *studies))
    if occasion == "warm start":
        encoding = copy.deepcopy(encoding)
    _study(encoding, table, *studies)
    del studies  # the residuals are large
    return Encoded(table, encoding, dtype, folds)


def learn_encoding(options: Options | None, table: Table, lesson: Lesson, stream: bool) -> Encoding:
    """Return a new encoding that has learned these rows."""
    with one_thread():
        encoding = _start(options, table, lesson, stream)
    if studies := _course(encoding, table, lesson, "stream" if stream else "fit"):
        _study(encoding, table, *studies)
    return encoding


def learn(
    options: Options | None, table: Table, lesson: Lesson, dtype: DTypeLike, stream: bool
) -> Encoded:
    """Return the table as training is to see it, with a new encoding.

    Without ``options`` it is taken as it is. A ``stream`` learns the labels in `commit`.
    """
    with one_thread():
        encoding = _start(options, table, lesson, stream)
        return _encoded(encoding, table, lesson, dtype, "stream" if stream else "fit")


def learn_more(
    encoding: Encoding, table: Table, lesson: Lesson, dtype: DTypeLike, stream: bool
) -> Encoded:
    """Return the table as further training is to see it, with an encoding of the same width.

    The given encoding stays as it is; in a ``stream``, until the result's `commit`.
    """
    encoding = encoding.absorb(table, lesson.rows)
    return _encoded(encoding, table, lesson, dtype, "stream" if stream else "warm start")
