"""Equal rows: copies of one observation, or independent observations that happen to agree?

Copies, as oversampling and joins make them, become one weighted row. Otherwise the hold-out would
reward learning them by heart. Independent observations stay apart, and counts that were given as
weights are spread out again. Otherwise the hold-out would hold only cases unknown to training.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import Array
from .._columns.fingerprints import log_combinations, row_hashes, scrambled
from .._columns.tables import Table
from .data import Data

#: Equal rows are no surprise where the columns' values combine in few ways for so many rows.
_FEW_COMBINATIONS, _SAMPLE_ROWS = 20, 1000
#: Repeats that number no more than this share of the rarest class cannot fool a hold-out.
_HARMLESS = 0.02
#: Copies agree in their labels but for slips. Independent rows disagree, at this share of chance.
_DISAGREEMENT = 0.25
#: Rows recur naturally if this share comes once, yet that share of all comes so often.
_MOSTLY_ONCE, _OFTEN_SHARE, _OFTEN = 0.8, 0.03, 8
#: So few distinct rows, of so many rows each, are cases even if their labels agree.
_FEW_CASES, _CASE_ROWS = 100, 12
#: So few different fractions are more likely weights of classes than scaled counts.
_FEW_WEIGHTS = 5
#: Counts are spread over at most so many rows, or so many times their own number.
_MOST_SPREAD_ROWS, _MOST_SPREAD = 20_000, 5
#: A row of more than so many times its class's mean weight would jolt a batch.
_HEAVY = 8


@dataclass
class Observations:
    """How often each row of the table counts, and with what weight each time. None is 1.

    ``keys`` are equal for equal rows or, ``by_group``, for the rows of a group. Such rows belong
    ``together``, on one side of a hold-out, or are ``independent``; or there are none.
    """

    weights: Array | None
    keys: Array | None = None
    repeats: Array | None = None
    together: bool = False
    independent: bool = False
    by_group: bool = False


def observations(data: Data, codes: Array, may_regroup: bool) -> Observations:
    """Unless ``may_regroup``, each row keeps its place and its weight."""
    keys, groups = row_hashes(data.table), data.groups
    keys = keys if groups is None else keys + groups
    if data.weights is None and _are_nearly_distinct(keys, codes):
        found = Observations(None, keys)
    else:
        found = _regrouped(data.table, keys, codes, data.weights)
        found = found if may_regroup else replace(found, weights=data.weights, repeats=None)
    if groups is None:
        return found
    return replace(found, keys=groups, together=True, independent=False, by_group=True)


def _are_nearly_distinct(keys: Array, codes: Array) -> bool:
    n_repeats = len(keys) - 1 - np.count_nonzero(np.diff(np.sort(keys)))
    if not n_repeats:
        return True
    sizes = np.bincount(codes) if codes.ndim == 1 else codes.sum(0)
    return bool(n_repeats <= _HARMLESS * sizes.min())


def _regrouped(table: Table, keys: Array, codes: Array, weights: Array | None) -> Observations:
    rows = np.arange(len(keys)) if weights is None else np.flatnonzero(weights)
    codes = codes[rows]
    classes = np.zeros(len(rows), np.intp) if codes.ndim == 2 else codes
    labels = _label_hashes(codes)
    _, first, pair, counts = np.unique(keys[rows] + labels, True, True, True)
    totals = np.bincount(pair, None if weights is None else weights[rows]).astype(np.float64)
    case = np.unique(keys[rows[first]], return_inverse=True)[1]
    # Distinct rows with whole weights are what groupby().size() gives.
    whole = _as_counts(totals) if weights is not None and len(first) == len(rows) else None
    counted, counts = whole is not None, counts if whole is None else whole
    sizes = np.bincount(case, counts)
    disagree = _disagree(counts, sizes, labels[first])
    if disagree:  # but where all cases have equally many rows, the next ones will be new cases
        independent = len(sizes) < _FEW_CASES or sizes.min() < sizes.max()
    else:  # whole weights alone are no evidence: a survey has them too
        are_cases = len(sizes) < _FEW_CASES and np.median(sizes) > _CASE_ROWS
        independent = not counted and (are_cases or _recur_naturally(counts, classes[first]))
    if not independent and counts.max() > 1:
        sample = table.take(rows[np.sort(first)[:: -(-len(first) // _SAMPLE_ROWS)]])
        most = (_FEW_COMBINATIONS if disagree or counted else 2) * len(first)
        independent = log_combinations(sample) < math.log(most)
    # Every row twice, or twice the weight on every row, is no news.
    common = np.gcd.reduce(counts) if len(first) >= _FEW_CASES else 1

    if not independent:
        means = np.bincount(classes[first], totals) / np.maximum(np.bincount(classes[first]), 1)
        counts = np.ceil(totals / (_HEAVY * means[classes[first]]))
    elif counted:
        most = max(_MOST_SPREAD_ROWS, _MOST_SPREAD * len(first))
        counts = np.ceil(counts / max(common, counts.sum() / most))
    elif disagree and common > 1:  # independent, and then copied
        counts = counts // common
    else:
        return Observations(weights, keys, independent=True)
    repeats, each = np.zeros(table.n_rows, np.intp), np.zeros(table.n_rows)
    repeats[rows[first]], each[rows[first]] = counts, totals / counts
    together = not independent and (len(sizes) < len(rows) or bool(counts.max() > 1))
    return Observations(each, keys, repeats, together, independent)


def _as_counts(weights: Array) -> Array | None:
    """Return the whole numbers that these weights are, or were before they were scaled."""
    gaps = np.diff(np.unique(weights), prepend=0)
    scaled = [gaps.min() / k for k in range(1, 10)] if len(gaps) > _FEW_WEIGHTS else []
    for unit in [1.0, *scaled] if weights.max() < 2**40 * min(1, gaps.min()) else []:
        counts = np.rint(weights / unit)
        if counts.min() and np.abs(weights / unit - counts).max() < 1e-6:
            return np.asarray(counts, np.int64)
    return None


def _recur_naturally(counts: Array, classes: Array) -> bool:
    """Return whether most rows of each class come once, and a few very often, as do bestsellers.

    Copying spreads far more evenly. Such rows will come again, so they are worth learning by heart.
    """
    is_graded = np.sum(counts == 2) >= np.sum(counts >= _OFTEN)
    mostly_once = np.bincount(classes, counts == 1) >= _MOSTLY_ONCE * np.bincount(classes)
    return bool(
        is_graded
        and mostly_once.all()
        and counts[counts >= _OFTEN].sum() > _OFTEN_SHARE * counts.sum()
    )


def _label_hashes(codes: Array) -> Array:
    columns = codes.reshape(len(codes), -1)
    places = np.arange(1, columns.shape[1] + 1, dtype=np.uint64)
    return scrambled(columns.astype(np.uint64) @ scrambled(scrambled(places)))


def _disagree(counts: Array, sizes: Array, labels: Array) -> bool:
    """``counts`` and ``labels`` are by distinct row and label, and ``sizes`` by distinct row."""
    pairs, agreeing = sizes @ (sizes - 1), counts @ (counts - 1.0)
    shares = np.bincount(np.unique(labels, return_inverse=True)[1], counts) / counts.sum()
    return bool(pairs - agreeing > _DISAGREEMENT * pairs * (1 - shares @ shares))
