"""Choosing validation rows: by class, by whole units, and never rows that were trained on."""

import warnings
from functools import partial

import numpy as np

from .._base.arrays import Array
from .._columns.fingerprints import occurrences, scrambled
from .._network.footprint import Footprint
from .._network.model import Model
from .copies import Observations
from .data import weighted_rows
from .settings import Settings
from .sizing import clamp, given_or

HELD_ROWS, MOST_HELD_ROWS, FEWEST_ROWS = 60, 20_000, 40
HELD_SHARE, ENSEMBLE_HELD_SHARE, MOST_HELD_SHARE = 0.1, 0.2, 0.25
#: The labels of a group may all follow from one draw, and then say no more than one row.
HELD_GROUPS, MOST_HELD_GROUPS = 120, 1 / 3
#: A warm start needs half of its hold-out to be known as new, within these numbers of rows.
_NEW_ROWS = 20, 100
#: In a table so many times as large as the last one, rows that were trained on hardly count.
_DWARFING = 10


def _fraction(settings: Settings, n_rows: int, n_units: int) -> float:
    """Return the share of units to hold out; 0 if nothing needs them, or too few are there."""
    useful = settings.wants_validation and n_rows >= FEWEST_ROWS
    if settings.max_iter == 0 or not (useful or settings.demands_validation):
        return 0.0
    blends = settings.n_estimators > 1 and settings.wins_holdout_back
    least = ENSEMBLE_HELD_SHARE if blends else HELD_SHARE
    share = clamp(HELD_ROWS / n_units, least, MOST_HELD_SHARE)
    if n_units <= n_rows / 2:
        share = clamp(HELD_GROUPS / n_units, least, MOST_HELD_GROUPS)
    return given_or(settings.validation_fraction, min(share, MOST_HELD_ROWS / n_rows))


def divide(
    settings: Settings,
    earlier: Model | None,
    seen: Observations,
    codes: Array,
    rows: Array,
    holds_out: bool,
    seed: int,
) -> tuple[Array, Array, Footprint | None]:
    """Return training rows, held-out rows, and the footprint that the fit will leave."""
    assert seen.keys is not None
    keys = seen.keys[rows]
    if seen.independent:  # the second of two equal rows is another row, also in the next fit
        keys += scrambled(occurrences(keys))
    n_keys = int(np.count_nonzero(np.diff(np.sort(keys)))) + 1 if seen.together else len(keys)
    fraction = _fraction(settings, len(rows), n_keys) if holds_out else 0.0
    units = keys if n_keys < len(keys) else None
    footprint: Footprint | None
    known = earlier.known_rows if earlier else 0
    if earlier is None or not earlier.members[0].epochs:
        footprint = Footprint.blank(n_keys, seen.by_group)
    else:
        footprint = earlier.footprint
        footprint = footprint if footprint and footprint.by_group == seen.by_group else None
    held = np.zeros(len(rows), bool)
    if fraction:
        classes = codes[rows] if codes.ndim == 1 else np.zeros(len(rows), np.int16)
        allowed = np.ones(len(rows), bool)
        if seen.repeats is not None and not (seen.independent or seen.by_group):
            allowed = seen.repeats[rows] == 1  # a heavy row would decide alone
        choose = partial(_choose, classes, fraction, seed)
        if footprint and settings.warm_start:
            # Whole cells are held out, so that they stay clean for the next fit.
            held = choose(footprint.cells(keys), allowed & footprint.is_clean(keys))
            held &= held.sum() >= clamp(fraction * len(rows) / 2, *_NEW_ROWS) or not known
        if not held.any() and _takes_any_rows(settings, known, len(rows), bool(footprint)):
            held = choose(units, allowed)
            held = held if held.any() else choose(None, allowed)  # one group, or one a class
    if footprint:
        footprint = footprint.trodden_by(keys if settings.wins_holdout_back else keys[~held])
    return rows[~held], rows[held], footprint


def _takes_any_rows(settings: Settings, known: int, n_rows: int, tracked: bool) -> bool:
    """Whether to hold out rows that are not known to be new, of which ``known`` may be old."""
    if not known or (known * _DWARFING <= n_rows and not tracked):
        return True
    if settings.demands_validation:
        warnings.warn(
            "The model may have trained on any of these rows, so its hold-out flatters it. Pass "
            "new rows as X_val.",
            stacklevel=6,
        )
    return settings.demands_validation


def _choose(
    classes: Array, fraction: float, seed: int, units: Array | None, allowed: Array
) -> Array:
    """Return which rows to hold out. Every class keeps a training row.

    Rows of one unit stay together, and only units whose rows are all allowed are held out.
    """
    n_rows = len(classes)
    strata, candidates = classes, weighted_rows(n_rows, None)
    if units is not None:
        _, units, sizes = np.unique(units, return_inverse=True, return_counts=True)
        strata = _rarest_classes(classes, units, len(sizes))
        # A unit that is most of a hold-out would decide alone, unless all units are that large.
        usable = sizes <= max(fraction * n_rows / 2, 2 * np.median(sizes))
        usable &= sizes <= 0.7 * n_rows
        usable[units[~allowed]] = False
        candidates = np.flatnonzero(usable)
    order = np.random.default_rng([seed, 1]).permutation(candidates)
    order = order[np.argsort(strata[order], kind="stable")]
    n_held = min(len(order), len(strata) - 1, max(1, round(fraction * len(strata))))
    # Evenly spaced places in the sorted order give each class its share.
    places = ((np.arange(n_held) + 0.5) * (len(order) / max(1, n_held))).astype(np.intp)
    chosen = np.zeros(len(strata), bool)
    chosen[order[places]] = True
    held = chosen if units is None else chosen[units]
    lost = np.bincount(classes[held], minlength=classes.max() + 1) == np.bincount(classes)
    if (needed := np.flatnonzero(held & lost[classes])).size:
        needed = needed[np.unique(classes[needed], return_index=True)[1]]
        chosen[needed if units is None else units[needed]] = False
        held = chosen if units is None else chosen[units]
    return held


def _rarest_classes(classes: Array, units: Array, n_units: int) -> Array:
    """Return each unit's rarest class, as its rank by frequency."""
    ranks = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
    rarest = np.full(n_units, len(ranks))
    np.minimum.at(rarest, units, ranks[classes])
    return rarest.astype(np.int16)
