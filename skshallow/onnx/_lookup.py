"""Looking up a column of numbers or texts among any number of keys."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._columns.levels import UNSEEN
from ._graph import ML, Graph

#: From this opset on, a graph can split, join and match texts.
TEXT_OPSET = 20


def place_among(g: Graph, keys: Array, x: str) -> str:
    """Return the place of the last of the sorted keys that is at most ``x``, or else 0.

    It is a binary search, since LabelEncoder knows neither float64 nor "at most".
    """
    g, stored = g.with_dtype(np.int64), g.constant(keys, keys.dtype)
    place = g("Expand", 0, g("Shape", x))
    for power in reversed(range(len(keys).bit_length())):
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


def split(g: Graph, text: str, **attributes: Any) -> str:
    """Return the pieces of a column of texts, along a third axis."""
    pieces = g("StringSplit", text, **attributes)
    g.nodes[-1].output.append(f"{pieces}_counts")
    return pieces


def piece(g: Graph, pieces: str, index: int) -> str:
    return g("Gather", pieces, g.constant(index, np.int64), axis=2)


def stripped(g: Graph, text: str) -> str:
    """Return texts without their outer blanks, which a split into one piece drops."""
    # A batch of nothing but blanks has no piece at all, so an empty one is appended.
    shape = g("Shape", g("Unsqueeze", text, g.constant([2], np.int64)))
    empty = g("Expand", g.constant("", object), shape)
    return piece(g, g("Concat", split(g, text, maxsplit=0), empty, axis=2), 0)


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
