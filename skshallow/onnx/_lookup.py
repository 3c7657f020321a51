"""Looking up a column of numbers or texts among any number of keys."""

from collections.abc import Mapping

import numpy as np

from .._base.arrays import Array
from .._columns.levels import UNSEEN
from ._graph import ML, Graph


def place_among(g: Graph, keys: Array, x: str) -> str:
    """Return the place of the last of the sorted keys that is at most ``x``, or else 0.

    It is a binary search, since LabelEncoder knows neither float64 nor "at most".
    """
    g, stored = g.with_dtype(np.int64), g.constant(keys, keys.dtype)
    place = g("Expand", 0, g("Shape", x))
    for power in reversed(range((len(keys) - 1).bit_length())):
        later = g("Min", g("Add", place, 2**power), len(keys) - 1)
        place = g("Where", g("LessOrEqual", g("Gather", stored, later), x), later, place)
    return place


def number_codes(g: Graph, keys: Array, codes: Array, x: str) -> str:
    """Return the code of the key that ``x`` equals, or UNSEEN. Both have one dtype."""
    g = g.with_dtype(np.int64)
    if not len(keys):
        return g("Expand", UNSEEN, g("Shape", x))
    order = np.argsort(keys)
    place = place_among(g, keys[order], x)
    found = g("Equal", g("Gather", g.constant(keys[order], keys.dtype), place), x)
    return g("Where", found, g("Gather", codes[order], place), UNSEEN)


def text_codes(g: Graph, codes: Mapping[str, int], x: str) -> str:
    """Return the code of the text that ``x`` equals, or UNSEEN."""
    return g(
        "LabelEncoder",
        x,
        keys_strings=list(codes) or [""],
        values_int64s=list(codes.values()) or [UNSEEN],
        default_int64=UNSEEN,
        op_domain=ML,
    )
