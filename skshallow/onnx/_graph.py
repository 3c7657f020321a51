"""A short way to write ONNX nodes."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from .._base.arrays import Array

#: The domain of LabelEncoder, and its version.
ML, ML_OPSET = "ai.onnx.ml", 2


def tensor_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Graph:
    """Adds ONNX nodes. Tensors are known by name, and ``dtype`` is the precision in use.

    In a layer's converter, ``children`` has a function for each of the layer's children. It takes
    the name of an input, adds the child's nodes, and returns the name of the output.
    """

    def __init__(self, dtype: DTypeLike, opset: int, prefix: str) -> None:
        if opset < 13:
            raise ValueError(f"skshallow needs an opset of 13 or more; got {opset}.")
        self.dtype, self.opset, self._prefix = dtype, opset, prefix
        self.children: Sequence[Callable[[str], str]] = ()
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(
        self, operator: str, *inputs: Any, output: str = "", op_domain: str = "", **attributes: Any
    ) -> str:
        """Add a node and return its output. Numbers and arrays become constants of ``dtype``."""
        names = [x if isinstance(x, str) else self.constant(x, self.dtype) for x in inputs]
        name = f"{self._prefix}/{operator}{len(self.nodes)}"
        attributes.pop("op_version", None)  # skl2onnx's keyword; a graph has one opset
        node = helper.make_node(
            operator, names, [output or name], name, None, op_domain, **attributes
        )
        self.nodes.append(node)
        return output or name

    def constant(self, values: Any, dtype: DTypeLike) -> str:
        """Add a constant of another type, such as indices."""
        name = f"{self._prefix}/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def cast(self, x: str, dtype: DTypeLike | None = None) -> str:
        """Convert a tensor, by default to ``dtype``."""
        return self("Cast", x, to=tensor_type(dtype or self.dtype))

    def columns(self, x: str, positions: Any) -> str:
        """Pick columns of a matrix."""
        return self("Gather", x, self.constant(positions, np.int64), axis=1)

    def beside(self, parts: list[str]) -> str:
        """Join matrices side by side."""
        return self("Concat", *parts, axis=1)

    def row_sums(self, x: str) -> str:
        """Return each row's sum, as one column."""
        return self("ReduceSum", x, self.constant([1], np.int64))

    def take(self, table: Array, codes: str) -> str:
        """Return a matrix's rows at a column of codes, in ``dtype``. Code -1 is the last row."""
        flat = self("Squeeze", codes, self.constant([1], np.int64))
        return self.cast(self("Gather", self.constant(table, table.dtype), flat))

    def with_dtype(self, dtype: DTypeLike) -> "Graph":
        """Return a view of the same graph that works in another precision."""
        view = copy.copy(self)
        view.dtype = dtype
        return view

    def with_children(self, children: Sequence[Callable[[str], str]]) -> "Graph":
        """Return a view of the same graph for the converter of a layer with these children."""
        view = copy.copy(self)
        view.children = children
        return view
