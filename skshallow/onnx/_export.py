"""A fitted estimator as a whole ONNX model."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import ModelProto, helper
from sklearn.utils.validation import check_is_fitted

from .._base.checks import check_choice
from .._classifier import ShallowNetClassifier
from ..preprocessing import TableEncoder
from ._encodings import convert_encoding, natural_inputs
from ._graph import ML, ML_OPSET, Graph, tensor_type
from ._model import as_tensor, convert_model


def export(
    estimator: ShallowNetClassifier | TableEncoder, *, dtype: DTypeLike = "float64", opset: int = 20
) -> ModelProto:
    """Return a fitted classifier or encoder as an ONNX model, with its preprocessing.

    An array of numbers is one input, ``X``. Otherwise each column that is not ignored is an input
    of its name, shaped ``[None, 1]``: text for categories of text, float64 seconds since 1970 for
    dates, and else numbers. A classifier's outputs are ``label`` and ``probabilities``.

    Parameters
    ----------
    estimator
        A Pipeline needs skl2onnx's ``to_onnx``.
    dtype
        "float64" or "float32", for the numeric inputs, the nets and the probabilities.
    opset
        The version of ONNX's operators, from 13.
    """
    if not isinstance(estimator, ShallowNetClassifier | TableEncoder):
        raise TypeError(
            f"export takes a ShallowNetClassifier or a TableEncoder; got {type(estimator).__name__}"
            ". For a Pipeline, use skl2onnx's to_onnx; for a search, its best_estimator_."
        )
    check_is_fitted(estimator)
    dtype = np.dtype(dtype)
    check_choice("dtype", dtype.name, "float64", "float32")
    if isinstance(estimator, TableEncoder):
        model, encoding = None, estimator._model
    else:
        model = estimator._fitted()
        encoding = model.encoding
    g, inputs = Graph(dtype, opset, "skshallow"), natural_inputs(encoding, estimator, dtype)
    encoded = convert_encoding(g, encoding, inputs, estimator)

    def output(name: str, x: str, kind: DTypeLike, *widths: int) -> Any:
        while any(name == one.name for one in inputs):  # a column may be called "label"
            name = f"output_{name}"
        return _declared(g("Identity", x, output=name), kind, *widths)

    if model is None:
        outputs = [output("encoded", encoded, dtype, encoding.width)]
    else:
        classes = as_tensor(model.labels.classes)
        labels, probabilities = convert_model(g, model, encoded, classes, raw=False)
        outputs = [
            output("label", labels, classes.dtype, *[len(classes)] * model.labels.multilabel),
            output("probabilities", probabilities, dtype, len(classes)),
        ]
    declared = [_declared(one.name, one.dtype, len(one.columns)) for one in inputs]
    graph = helper.make_graph(g.nodes, type(estimator).__name__, declared, outputs, g.constants)
    opsets = [helper.make_opsetid("", opset)]
    if any(node.domain == ML for node in g.nodes):
        opsets.append(helper.make_opsetid(ML, ML_OPSET))
    return helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="skshallow")


def _declared(name: str, dtype: DTypeLike, *widths: int) -> Any:
    return helper.make_tensor_value_info(name, tensor_type(dtype), ["rows", *widths])
