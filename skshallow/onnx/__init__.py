"""Export to ONNX. Importing this module teaches skl2onnx our estimators.

It needs the ``onnx`` extra.
"""

from skl2onnx import update_registered_converter

from .._classifier import ShallowNetClassifier
from ..preprocessing import TableEncoder
from . import _estimators
from ._graph import Graph
from ._layers import register_converter

__all__ = ["Graph", "register_converter"]

update_registered_converter(
    ShallowNetClassifier,
    "SkshallowShallowNetClassifier",
    _estimators.classifier_shapes,
    _estimators.convert_classifier,
    parser=_estimators.parse_classifier,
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
    _estimators.encoder_shapes,
    _estimators.convert_encoder,
)
