"""Array types and the few NumPy idioms that the hot loops share."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.linalg.blas import daxpy, dscal, saxpy, sscal

Array: TypeAlias = NDArray[Any]
#: A dense array or a SciPy CSR matrix. SciPy ships no types.
Matrix: TypeAlias = Any
#: One piece of a forward or backward pass, tied to its buffers.
Step: TypeAlias = Callable[[], object]

_CACHE_LINE = 64
#: On longer vectors SciPy's BLAS starts threads, which would fight NumPy's.
_UNTHREADED = 10_000
# Exact in both precisions, and cheaper for NumPy to take than a Python float.
HALF = np.array(0.5, np.float32)


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros that start on a cache line, where vector loads are fastest."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def scratch(like: Array) -> Array:
    """Return an aligned buffer with the shape and precision of ``like``."""
    return aligned(like.shape, like.dtype)


def constants(like: Array, *values: float) -> list[Array]:
    """Return the values as 0-d arrays, which spares NumPy a conversion on every call."""
    return [np.array(value, like.dtype) for value in values]


def product(a: Array, b: Array, out: Array) -> Step:
    """Return the fastest call that writes ``a @ b`` into ``out``."""
    if not out.flags.c_contiguous:
        a, b, out = b.T, a.T, out.T
    # dot is cheaper to call and knows outer products; matmul does not zero `out` first.
    if a.shape[1] == 1 or out.size <= 4096:
        return partial(a.dot, b, out)
    return partial(np.matmul, a, b, out)


def in_turn(steps: list[Step]) -> Step:
    """Return one step that takes all of these. Nested ones are flattened, which spares calls."""
    flat = [inner for step in steps for inner in getattr(step, "steps", [step])]
    if len(flat) == 1:
        return steps[0]

    def run() -> None:
        for step in flat:
            step()

    vars(run)["steps"] = flat
    return run


# On short vectors, a call of BLAS costs a third of one of NumPy.
def scaled_adder(source: Array, target: Array) -> Callable[[float], object]:
    """Return a function that adds a multiple of one contiguous vector to another."""
    axpy = daxpy if source.itemsize == 8 else saxpy
    parts = [(source[part], target[part]) for part in slices(len(source), _UNTHREADED)]
    calls = [partial(axpy, x, y, len(x)) for x, y in parts]
    return calls[0] if len(calls) == 1 else lambda factor: [call(factor) for call in calls]


def scaler(like: Array) -> Callable[[float, Array], object]:
    """Return ``scale(factor, vector)``, which works in place on contiguous vectors."""
    scale: Callable[[float, Array], object] = dscal if like.itemsize == 8 else sscal
    return scale


def sigmoid(z: Array, out: Array) -> None:
    """Write the logistic function of ``z`` into ``out``, through tanh, which cannot overflow."""
    np.multiply(z, HALF, out)
    np.tanh(out, out)
    np.multiply(out, HALF, out)
    np.add(out, HALF, out)


def slices(length: int, size: int) -> Iterator[slice]:
    """Cut ``range(length)`` into slices of at most ``size``."""
    for start in range(0, length, size):
        yield slice(start, min(start + size, length))


def rows_within(cells: int, width: int) -> int:
    """Return how many rows of this width fit in so many cells; at least one."""
    return max(1, cells // max(1, width))
