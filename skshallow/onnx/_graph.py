"""A short way to add nodes to skl2onnx's container."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper


class Graph:
    """Adds ONNX nodes. Tensors are known by name, and ``dtype`` is the precision in use."""

    def __init__(self, scope: Any, container: Any, dtype: DTypeLike) -> None:
        if container.target_opset < 13:
            raise ValueError(f"skshallow needs target_opset >= 13; got {container.target_opset}.")
        self._scope, self._container, self.dtype = scope, container, dtype

    def __call__(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Add a node and return its output. Numbers and arrays become constants of ``dtype``."""
        names = [x if isinstance(x, str) else self.constant(x, self.dtype) for x in inputs]
        output = output or self._scope.get_unique_variable_name(operator.lower())
        name = self._scope.get_unique_operator_name(operator)
        attributes.setdefault("op_version", self._container.target_opset)
        self._container.add_node(operator, names, [output], name=name, **attributes)
        return output

    def constant(self, values: Any, dtype: DTypeLike) -> str:
        """Add a constant of another type, such as indices."""
        name: str = self._scope.get_unique_variable_name("constant")
        array = np.asarray(values, dtype)
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        # skl2onnx copies only a tensor's raw bytes, which strings do not use.
        content = array.tolist() if array.dtype == object else numpy_helper.from_array(array)
        self._container.add_initializer(name, kind, array.shape, content)
        return name

    def cast(self, x: str, dtype: DTypeLike | None = None) -> str:
        """Convert a tensor, by default to ``dtype``."""
        return self("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype)))

    def columns(self, x: str, positions: Any) -> str:
        """Pick columns of a matrix."""
        return self("Gather", x, self.constant(positions, np.int64), axis=1)

    def beside(self, parts: list[str]) -> str:
        """Join matrices side by side."""
        return self("Concat", *parts, axis=1)

    def row_sums(self, x: str) -> str:
        """Return each row's sum, as one column."""
        return self("ReduceSum", x, self.constant([1], np.int64))

    def in_precision(self, dtype: DTypeLike) -> "Graph":
        return Graph(self._scope, self._container, dtype)
