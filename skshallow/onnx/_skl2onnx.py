"""skl2onnx's parsers, shape calculators and converters for our two estimators."""

from typing import Any

import numpy as np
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
from .._network.model import Model
from ._graph import Graph
from ._layers import convert_network, softplus
from ._preprocessing import convert_encoding


def _precision(*variables: Any) -> type[np.floating[Any]]:
    double = any(isinstance(variable.type, DoubleTensorType) for variable in variables)
    return np.float64 if double else np.float32


def encoder_shapes(operator: Any) -> None:
    rows = operator.inputs[0].get_first_dimension()
    operator.outputs[0].type.shape = [rows, operator.raw_operator._model.width]


def convert_encoder(scope: Any, operator: Any, container: Any) -> None:
    (output,), encoder = operator.outputs, operator.raw_operator
    g = Graph(scope, container, _precision(output))
    encoded = convert_encoding(g, encoder._model, operator.inputs, encoder)
    g("Identity", encoded, output=output.full_name)


def parse_classifier(scope: Any, net: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    outputs = _parse_sklearn_classifier(scope, net, inputs, custom_parsers)
    # skl2onnx declares the first input's precision, but ZipMap exists only for float32.
    if isinstance(maps := outputs[-1].type, SequenceType):
        maps.element_type.value_type = FloatTensorType()
        *_, zipmap = scope.operators.values()
        zipmap.inputs[1].type = FloatTensorType()
    return outputs


def _classes(scope: Any, net: Any) -> Array:
    classes: Array = get_label_classes(scope, net)
    return classes.astype(object if classes.dtype.kind in "OU" else np.int64)


def classifier_shapes(operator: Any) -> None:
    net, rows = operator.raw_operator, operator.inputs[0].get_first_dimension()
    classes = _classes(operator.scope_inst, net)
    label_type = StringTensorType if classes.dtype == object else Int64TensorType
    shape = [rows, len(classes)]
    operator.outputs[0].type = label_type(shape if net._fitted().labels.multilabel else [rows])
    operator.outputs[1].type.shape = shape


def _log_mean(g: Graph, logs: list[str]) -> str:
    top = g("Max", *logs)
    total = g("Exp", g("Sub", logs[0], top))
    for log in logs[1:]:
        total = g("Add", total, g("Exp", g("Sub", log, top)))
    return g("Add", top, g("Log", g("Div", total, len(logs))))


def _scores(g: Graph, model: Model, x: str) -> str:
    """Return what decision_function does, as a matrix."""
    logits = [g("Div", convert_network(g, m.network, x), m.temperature) for m in model.members]
    if len(logits) == 1:
        return logits[0]
    if model.labels.softmax:
        return _log_mean(g, [g("LogSoftmax", z, axis=1) for z in logits])
    yes = _log_mean(g, [g("Neg", softplus(g, g("Neg", z))) for z in logits])
    return g("Sub", yes, _log_mean(g, [g("Neg", softplus(g, z)) for z in logits]))


def convert_classifier(scope: Any, operator: Any, container: Any) -> None:
    net, g = operator.raw_operator, Graph(scope, container, _precision(*operator.inputs))
    model, (label, probabilities) = net._fitted(), (v.full_name for v in operator.outputs)
    scores = _scores(g, model, convert_encoding(g, model.encoding, operator.inputs, net))
    if model.labels.n_outputs == 1:
        scores = g.beside([g("Neg", scores), scores])
    if model.labels.multilabel:
        g("Identity", g.cast(g("Greater", scores, 0), np.int64), output=label)
    else:
        classes = _classes(scope, net)
        best = g("ArgMax", scores, axis=1, keepdims=0)
        g("Gather", g.constant(classes, classes.dtype), best, output=label)
    if not container.get_options(net, {"raw_scores": False})["raw_scores"]:
        scores = g("Softmax", scores, axis=1) if model.labels.softmax else g("Sigmoid", scores)
    g("Identity", g.cast(scores, _precision(operator.outputs[1])), output=probabilities)
