"""The preprocessing as ONNX nodes. As in NumPy, scaling is in float64."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from skl2onnx.common.data_types import FloatTensorType, StringTensorType

from .._base.arrays import Array
from .._columns.categories import UNSEEN, Levels
from .._columns.cells import parsed, plain
from .._columns.encoding import Encoding, TableEncoding
from .._columns.numbers import BIN_HEIGHT, CLIP, FAR, TAIL_GAIN, NumberEncoding
from .._columns.sparse import SparseEncoding
from ._graph import Graph

#: A string tensor has no missing value. These are what missing cells turn into on the way there.
_MISSING_TEXTS = ("", " ", "nan", "None", "<NA>")


class Inputs:
    """The columns of a table, which may be spread over several tensors of several types."""

    def __init__(self, g: Graph, variables: Sequence[Any], estimator: Any) -> None:
        self.g, n_columns = g, estimator.n_features_in_
        names = list(getattr(estimator, "feature_names_in_", ()))
        by_name = {variable.raw_name: variable for variable in variables}
        if set(by_name) == set(names):
            variables = [by_name[name] for name in names]
        widths = [variable.get_second_dimension() for variable in variables]
        if widths == [None]:
            widths = [n_columns]
        if None in widths or sum(widths) != n_columns:
            raise ValueError(
                f"The model has {n_columns} columns, but the inputs' widths are {widths}. Declare "
                "one input for all columns, or one shaped [None, 1] for each."
            )
        pairs = zip(variables, widths, strict=True)
        self._places = [(variable, j) for variable, width in pairs for j in range(width)]

    def is_text(self, column: int) -> bool:
        return isinstance(self._places[column][0].type, StringTensorType)

    def text(self, column: int) -> str:
        variable, position = self._places[column]
        return self.g.columns(variable.full_name, [position])

    def precision(self, column: int) -> type[np.floating[Any]]:
        single = isinstance(self._places[column][0].type, FloatTensorType)
        return np.float32 if single else np.float64

    def numbers(self, columns: Sequence[int], skip_text: Sequence[int] = ()) -> str:
        """Return these columns as one matrix. Text in ``skip_text`` columns counts as missing."""
        g, parts = self.g, []
        runs = groupby(
            columns, lambda j: (self._places[j][0].full_name, j in skip_text and self.is_text(j))
        )
        for (name, skipped), run in runs:
            part = g.columns(name, [self._places[j][1] for j in run])
            parts.append(g("Expand", np.nan, g("Shape", part)) if skipped else g.cast(part))
        return g.beside(parts)


def _squash(g: Graph, x: str) -> str:
    x = g("Clip", x, -FAR, FAR)
    return g("Div", x, g("Sqrt", g("Add", g("Div", g("Mul", x, x), CLIP**2), 1)))


def _arcsinh(g: Graph, x: str) -> str:
    """ONNX Runtime's own is for float32 only."""
    root = g("Sqrt", g("Add", g("Mul", x, x), 1))
    return g("Mul", g("Sign", x), g("Log", g("Add", g("Abs", x), root)))


def _marks(g: Graph, x: str, marked: Array) -> list[str]:
    return [g.cast(g("IsNaN", g.columns(x, marked)))] if len(marked) else []


def _numbers(g: Graph, encoding: NumberEncoding, x: str) -> str:
    scaled = g("Div", g("Sub", x, encoding.center), encoding.divisor[:, 0])
    scaled = g("Where", g("IsNaN", scaled), 0, scaled)
    squashed = _squash(g, scaled)
    parts = [squashed if encoding.mixing is None else g("MatMul", squashed, encoding.mixing.T)]
    if len(encoding.binned):
        ramps = g("Mul", g.columns(squashed, encoding.binned), encoding.slope)
        parts.append(g("Clip", g("Add", ramps, encoding.offset), 0, BIN_HEIGHT))
    if len(encoding.tailed):
        excess = g.columns(g("Sub", scaled, squashed), encoding.tailed)
        excess = g("Min", g("Max", excess, encoding.reach[0]), encoding.reach[1])
        parts.append(g("Mul", _arcsinh(g, g("Div", excess, CLIP)), TAIL_GAIN))
    return g("Sub", g.beside(parts + _marks(g, x, encoding.marked)), encoding.mean)


def _sparse(g: Graph, encoding: SparseEncoding, x: str) -> str:
    size, spread, gap = encoding.sizes.lookup(np.arange(encoding.n_columns))
    ratios = g("Div", x, size)
    scaled = _squash(g, ratios)
    if spread.any():
        deviations = g("Div", g("Sub", g("Abs", ratios), 1), np.where(spread, spread, 1))
        tight = g("Mul", g("Sign", ratios), g("Add", _squash(g, deviations), CLIP))
        scaled = g("Where", g.constant(spread > 0, bool), tight, scaled)
    parts = [g("Where", g("IsNaN", ratios), gap, scaled), *_marks(g, x, encoding.marked)]
    if encoding.numbers is None:
        return g.beside(parts)
    parts.append(_numbers(g, encoding.numbers, g.columns(x, encoding.filled)))
    sources = np.arange(encoding.width)
    sources[encoding.places] = encoding.n_columns + len(encoding.marked)
    sources[encoding.places] += np.arange(encoding.numbers.width)
    return g.columns(g.beside(parts), sources)


def _text_codes(g: Graph, one: Levels, x: str) -> str:
    codes = dict.fromkeys(_MISSING_TEXTS, one.values.index(None)) if None in one.values else {}
    for code, level in enumerate(one.values):
        if level is not None:
            # ONNX cannot strip blanks, so the likely spellings are listed.
            padded = (f" {level}", f"{level} ", f" {level} ", str(level))
            codes |= dict.fromkeys(padded, code)
    codes |= {text: one.values.index(plain(text)) for text in one.padded}
    return g(
        "LabelEncoder",
        x,
        keys_strings=list(codes) or [""],
        values_int64s=list(codes.values()) or [UNSEEN],
        default_int64=UNSEEN,
        op_domain="ai.onnx.ml",
        op_version=2,
    )


def _one_hot(g: Graph, one: Levels, inputs: Inputs, text_only: bool) -> str:
    if inputs.is_text(one.column):
        codes = _text_codes(g, one, inputs.text(one.column))
        return g.cast(g("Equal", codes, g.constant(np.arange(one.slots), np.int64)))
    # NaN equals nothing, so it fills the slots that no number may match.
    keys, is_missing = np.full(one.slots, np.nan), np.zeros(one.slots, bool)
    for slot, level in enumerate([] if text_only else one.values):
        number = parsed(level) if isinstance(level, str) else level
        if level is not None and (number is None or number in keys):
            raise ValueError(
                f"Column {one.column} holds text, such as {level!r}. Declare it StringTensorType."
            )
        keys[slot], is_missing[slot] = np.nan if number is None else number, level is None
    # A float32 input has rounded its values, so the levels are rounded alike.
    x = inputs.numbers([one.column])
    matches = g("Equal", x, keys.astype(inputs.precision(one.column)))
    return g.cast(g("Or", matches, g("And", g("IsNaN", x), g.constant(is_missing, bool))))


def _table(g: Graph, encoding: TableEncoding, inputs: Inputs) -> str:
    parts = []
    if encoding.numeric:
        parts.append(
            _numbers(g, encoding.numbers, inputs.numbers(encoding.numeric, encoding.empty))
        )
    categories = encoding.categories
    for one, start in zip(categories.levels, categories.starts, strict=True):
        hot = _one_hot(g, one, inputs, one.column in categories.text_only)
        mean = categories.mean[start : start + one.slots]
        parts.append(g("Sub", hot, g("Mul", g.row_sums(hot), mean)))
    return g.beside(parts)


def convert_encoding(g: Graph, encoding: Encoding, variables: Any, estimator: Any) -> str:
    """Return the matrix that the network sees, in the precision of ``g``."""
    exact = g.in_precision(np.float64)
    inputs = Inputs(exact, variables, estimator)
    if isinstance(encoding, TableEncoding):
        return g.cast(_table(exact, encoding, inputs))
    x = inputs.numbers(range(encoding.n_columns))
    if isinstance(encoding, SparseEncoding):
        x = _sparse(exact, encoding, x)
    return g.cast(x)
