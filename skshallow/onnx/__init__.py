"""Export to ONNX. It needs the ``onnx`` extra.

Importing this module also teaches skl2onnx our estimators, for the export of Pipelines.
"""

from contextlib import suppress

from ._export import export
from ._graph import Graph
from ._layers import register_converter

__all__ = ["Graph", "export", "register_converter"]

# `export` does without skl2onnx, which can lag behind scikit-learn and then fails to import.
with suppress(ImportError):
    from . import _skl2onnx  # noqa: F401
