"""Labels to output units and back; class and sample weights."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.utils import column_or_1d

from .._base.arrays import Array, slices
from .cells import plain

MAX_CLASSES = 20_000


def as_labels(y: Any, n_rows: int | None, name: str = "y") -> Array:
    """Return y as a vector of labels, or as a matrix with a column per label."""
    if y is None:
        raise ValueError(f"This classifier requires {name} to be passed, but the target y is None.")
    if np.ma.is_masked(y):
        raise ValueError(f"Input {name} has masked labels. Drop the rows that have no label.")
    labels: Array = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy would turn a NaN or a number among the strings into a string.
        objects = np.array(y, object)
        labels = labels if all(isinstance(v, str) for v in objects.flat) else objects
    if labels.dtype.kind == "T":  # NumPy's StringDType, whose gaps show only as objects
        labels = labels.astype(object)
    if labels.dtype == object and all(isinstance(v, Integral | np.bool_) for v in labels.flat):
        labels = np.array(labels.tolist())  # scikit-learn's metrics refuse numbers as objects
    if labels.ndim != 1 and (labels.ndim != 2 or labels.shape[1] < 2):
        labels = column_or_1d(labels, warn=True)
    if n_rows is not None and len(labels) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {n_rows} and {len(labels)}."
        )
    return labels


def _distinct(labels: Array) -> Array:
    """Return the sorted classes, refusing what cannot be a class."""
    values = list(set(labels.tolist())) if labels.dtype == object else np.unique(labels)
    if labels.dtype.kind not in "iubU":
        cells = [value if isinstance(value, str) else plain(value) for value in values]
        if None in cells:
            raise ValueError("Input y contains NaN or None. Drop the rows that have no label.")
        if fractions := [cell for cell in cells if isinstance(cell, float)]:
            raise ValueError(
                f"Unknown label type: continuous. y holds {fractions[0]}, but a classifier needs "
                "classes, and neither fractions nor infinity are taken for classes."
            )
        if len({isinstance(cell, str) for cell in cells}) > 1:
            raise ValueError("Unknown label type: y mixes strings and numbers.")
    if isinstance(values, np.ndarray):
        return values
    # scikit-learn's metrics refuse numbers in an object array.
    return np.array(sorted(values), None if isinstance(cells[0], int) else object)


def _refuse_respellings(classes: list[str], y: Array | None) -> None:
    """Raise where two classes look like one, spelt in two ways.

    If only the case differs, they are two where they were declared, or where neither is a stray.
    """
    seen: dict[str, str] = {}
    for label in classes:
        key = unicodedata.normalize("NFKC", label).strip()
        if len(key) > 2:  # in short codes, such as Aa and AA, every difference is meant
            key = key.casefold().removesuffix(".")
        if key and (other := seen.setdefault(key, label)) != label:
            if other.casefold() == label.casefold():
                counts = [] if y is None else [np.count_nonzero(y == one) for one in (other, label)]
                if not counts or min(counts) >= max(3, max(counts) / 5):
                    continue
            raise ValueError(
                f"y holds both {seen[key]!a} and {label!a}, which differ only in blanks, case, a "
                "final period or Unicode form. Spell them alike or, if they are two classes, "
                "number the classes with LabelEncoder."
            )


@dataclass
class Labels:
    """The classes. Two share one sigmoid unit, more get a softmax, and labels a sigmoid each."""

    classes: Array
    multilabel: bool

    @classmethod
    def learn(cls, y: Array, declared: Any = None) -> Self:
        if y.ndim == 2:
            return cls(np.arange(y.shape[1]), True)
        classes = _distinct(y if declared is None else as_labels(declared, None, "classes"))
        if len(classes) < 2:
            raise ValueError(f"A classifier needs at least two classes; got 1 class: {classes}.")
        mostly_single = declared is None and len(y) > 1000 and len(classes) > len(y) / 2
        if len(classes) > MAX_CLASSES or mostly_single:
            raise ValueError(
                f"y has {len(classes):,} classes in {len(y):,} rows. The limit is {MAX_CLASSES:,}, "
                "and half the rows beyond 1,000 rows. Is y an id or a regression target?"
            )
        if isinstance(classes[0], str):
            _refuse_respellings(classes.tolist(), y if declared is None else None)
        return cls(classes, False)

    @cached_property
    def softmax(self) -> bool:
        return not self.multilabel and len(self.classes) > 2

    @cached_property
    def n_outputs(self) -> int:
        return len(self.classes) if self.multilabel or self.softmax else 1

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {label: code for code, label in enumerate(self.classes.tolist())}

    def encode(self, y: Array) -> Array:
        """Return each row's class as a small integer; for labels, the 0/1 matrix."""
        if y.shape[1:] != ((self.n_outputs,) if self.multilabel else ()):
            wanted = f"{self.n_outputs} label columns" if self.multilabel else "one class a row"
            raise ValueError(f"y is shaped {y.shape}, but this model has {wanted}.")
        if self.multilabel:
            if y.dtype.kind not in "fiubO" or not ((y == 0) | (y == 1)).all():
                raise ValueError(
                    "Unknown label type: a y with several columns must hold only 0 and 1. "
                    "Multioutput targets need MultiOutputClassifier."
                )
            return y.astype(np.uint8)
        if len(y) <= 64 or not (y.dtype.kind == self.classes.dtype.kind != "O"):
            try:
                return np.array([self._codes[label] for label in y.tolist()], np.int16)
            except KeyError as error:
                raise self._unknown(error.args[0]) from None
        codes = np.empty(len(y), np.int16)
        for part in slices(len(y), 2**16):
            codes[part] = np.searchsorted(self.classes, y[part])
            if (unknown := self.classes.take(codes[part], mode="clip") != y[part]).any():
                raise self._unknown(y[part][unknown][0].item())
        return codes

    def _unknown(self, label: object) -> ValueError:
        return ValueError(f"The label {label!r} is not among this model's classes, {self.classes}.")

    def decode(self, codes: Array) -> Array:
        return codes.astype(np.int64) if self.multilabel else self.classes[codes]

    def targets(self, codes: Array, dtype: DTypeLike) -> Array:
        """Return the 0/1 targets, rows x outputs, stored output by output like the logits."""
        if self.softmax:
            hot: Array = np.arange(self.n_outputs, dtype=np.int16)[:, None] == codes
            return hot.astype(dtype).T
        return codes.reshape(len(codes), -1).astype(dtype, order="F")

    def choose(self, scores: Array) -> Array:
        """Return the codes that logits or log-odds predict."""
        if self.softmax:
            return np.asarray(scores.argmax(1))
        return np.asarray((scores if self.multilabel else scores[:, 0]) > 0).view(np.uint8)

    def totals(self, codes: Array, weights: Array | None) -> Array:
        """Return the weight of each class or label."""
        totals = np.zeros(len(self.classes))
        for part in slices(len(codes), 2**16):
            chunk = None if weights is None else weights[part]
            if not self.multilabel:
                totals += np.bincount(codes[part], chunk, len(totals))
            else:
                totals += codes[part].sum(0) if chunk is None else chunk @ codes[part]
        return totals
