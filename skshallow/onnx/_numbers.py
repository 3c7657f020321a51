"""The encodings of numbers as ONNX nodes, step for step as in NumPy."""

import numpy as np

from .._base.arrays import Array
from .._columns.numbers import BIN_HEIGHT, CLIP, FAR, TAIL_GAIN, NumberEncoding
from .._columns.sparse import SparseEncoding
from ._graph import Graph


def _squash(g: Graph, x: str) -> str:
    x = g("Clip", x, -FAR, FAR)
    return g("Div", x, g("Sqrt", g("Add", g("Div", g("Mul", x, x), CLIP**2), 1)))


def _arcsinh(g: Graph, x: str) -> str:
    """ONNX Runtime's own is for float32 only."""
    root = g("Sqrt", g("Add", g("Mul", x, x), 1))
    return g("Mul", g("Sign", x), g("Log", g("Add", g("Abs", x), root)))


def _marks(g: Graph, x: str, marked: Array) -> list[str]:
    return [g.cast(g("IsNaN", g.columns(x, marked)))] if len(marked) else []


def convert_numbers(g: Graph, encoding: NumberEncoding, x: str) -> str:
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


def convert_sparse(g: Graph, encoding: SparseEncoding, x: str) -> str:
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
    parts.append(convert_numbers(g, encoding.numbers, g.columns(x, encoding.filled)))
    sources = np.arange(encoding.width)
    sources[encoding.places] = encoding.n_columns + len(encoding.marked)
    sources[encoding.places] += np.arange(encoding.numbers.width)
    return g.columns(g.beside(parts), sources)
