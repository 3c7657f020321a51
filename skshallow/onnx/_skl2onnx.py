"""Teaches skl2onnx our two estimators, so that it can export a Pipeline that holds them."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper
from skl2onnx import update_registered_converter
from skl2onnx._parse import _parse_sklearn_classifier
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    SequenceType,
    StringTensorType,
)
from skl2onnx.common.utils_classifier import get_label_classes

from .._base.arrays import Array
from .._classifier import ShallowNetClassifier
from ..preprocessing import TableEncoder
from ._encodings import convert_encoding
from ._graph import ML, ML_OPSET, Graph
from ._inputs import Input, column_names
from ._model import as_tensor, convert_model


def _inputs(operator: Any) -> list[Input]:
    """Match the declared inputs with the columns: by name if they all have one, else by order."""
    estimator, variables = operator.raw_operator, operator.inputs
    names, n_columns = column_names(estimator), estimator.n_features_in_
    by_name = {variable.raw_name: variable for variable in variables}
    if names and by_name.keys() >= set(names):
        variables = [by_name[name] for name in names]
    widths = [variable.get_second_dimension() for variable in variables]
    if widths == [None]:
        widths = [n_columns]
    if None in widths or sum(widths) != n_columns:
        raise ValueError(
            f"The model has {n_columns} columns, but the inputs' widths are {widths}. Declare "
            "one input for all columns, or one shaped [None, 1] for each."
        )
    inputs, end = [], 0
    for variable, width in zip(variables, widths, strict=True):
        dtype = helper.tensor_dtype_to_np_dtype(variable.type.to_onnx_type().tensor_type.elem_type)
        inputs.append(Input(variable.full_name, dtype, range(end, end := end + width)))
    return inputs


def _start_graph(scope: Any, container: Any, *variables: Any) -> Graph:
    prefix = scope.get_unique_variable_name("skshallow")
    return Graph(_precision(*variables), container.target_opset, prefix)


def _hand_over(g: Graph, container: Any) -> None:
    for tensor in g.constants:
        # skl2onnx copies only a tensor's raw bytes, which strings do not use.
        is_text = tensor.data_type == TensorProto.STRING
        content = list(tensor.string_data) if is_text else tensor
        container.add_initializer(tensor.name, tensor.data_type, list(tensor.dims), content)
    for node in g.nodes:
        container.add_node(
            node.op_type,
            list(node.input),
            list(node.output),
            op_domain=node.domain,
            op_version=ML_OPSET if node.domain == ML else g.opset,
            name=node.name,
            **{one.name: helper.get_attribute_value(one) for one in node.attribute},
        )


def _precision(*variables: Any) -> type[np.floating[Any]]:
    double = any(isinstance(variable.type, DoubleTensorType) for variable in variables)
    return np.float64 if double else np.float32


def encoder_shapes(operator: Any) -> None:
    rows = operator.inputs[0].get_first_dimension()
    operator.outputs[0].type.shape = [rows, operator.raw_operator._model.width]


def convert_encoder(scope: Any, operator: Any, container: Any) -> None:
    (output,), encoder = operator.outputs, operator.raw_operator
    g = _start_graph(scope, container, output)
    encoded = convert_encoding(g, encoder._model, _inputs(operator), encoder)
    g("Identity", encoded, output=output.full_name)
    _hand_over(g, container)


def parse_classifier(scope: Any, net: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    outputs = _parse_sklearn_classifier(scope, net, inputs, custom_parsers)
    # skl2onnx declares the first input's precision, but ZipMap exists only for float32.
    if isinstance(maps := outputs[-1].type, SequenceType):
        maps.element_type.value_type = FloatTensorType()
        *_, zipmap = scope.operators.values()
        zipmap.inputs[1].type = FloatTensorType()
    return outputs


def _classes(scope: Any, net: Any) -> Array:
    """skl2onnx has only text and int64 labels."""
    classes = as_tensor(get_label_classes(scope, net))
    return classes if classes.dtype == object else classes.astype(np.int64)


def classifier_shapes(operator: Any) -> None:
    net, rows = operator.raw_operator, operator.inputs[0].get_first_dimension()
    classes = _classes(operator.scope_inst, net)
    label_type = StringTensorType if classes.dtype == object else Int64TensorType
    shape = [rows, len(classes)]
    operator.outputs[0].type = label_type(shape if net._fitted().labels.multilabel else [rows])
    operator.outputs[1].type.shape = shape


def convert_classifier(scope: Any, operator: Any, container: Any) -> None:
    net, g = operator.raw_operator, _start_graph(scope, container, *operator.inputs)
    model, (label, probabilities) = net._fitted(), operator.outputs
    encoded = convert_encoding(g, model.encoding, _inputs(operator), net)
    raw = container.get_options(net, {"raw_scores": False})["raw_scores"]
    labels, scores = convert_model(g, model, encoded, _classes(scope, net), raw)
    g("Identity", labels, output=label.full_name)
    g("Identity", g.cast(scores, _precision(probabilities)), output=probabilities.full_name)
    _hand_over(g, container)


update_registered_converter(
    ShallowNetClassifier,
    "SkshallowShallowNetClassifier",
    classifier_shapes,
    convert_classifier,
    parser=parse_classifier,
    options={
        "zipmap": [True, False, "columns"],
        "nocl": [True, False],
        "output_class_labels": [False, True],
        "raw_scores": [False, True],
    },
)
update_registered_converter(
    TableEncoder,
    "SkshallowTableEncoder",
    encoder_shapes,
    convert_encoder,
)
