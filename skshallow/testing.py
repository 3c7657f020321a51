"""A gradient checker for the authors of plugins. skshallow's own tests use it too."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from ._base.arrays import Array
from ._classifier import ShallowNetClassifier
from ._columns.tables import as_table
from ._network.output import Output
from ._training.building import looks_like_output
from ._training.data import Data
from ._training.lbfgs import Objective
from ._training.preparation import prepare
from .activations import ActivationFunction
from .layers import Activation, Dense, Layer
from .losses import Loss

__all__ = ["Comparison", "check_gradients"]

_ROWS, _COLUMNS, _UNITS, _STEP, _ALPHA = 12, 3, 4, 1e-6, 0.3


@dataclass
class Comparison:
    """The gradient of one array of weights, found in two ways.

    Attributes
    ----------
    output
        "two classes", "three classes" or "multilabel".
    layer
        The layer's number, as in ``summary``, and its class.
    backpropagation, finite_differences
        The two gradients, shaped like the array.
    """

    output: str
    layer: str
    backpropagation: Array
    finite_differences: Array

    @property
    def errors(self) -> Array:
        """The differences, over ``1 + |slope|``."""
        slopes = self.finite_differences
        return np.asarray(np.abs(self.backpropagation - slopes) / (1 + np.abs(slopes)))


def check_gradients(
    subject: ActivationFunction | Layer | Loss | ShallowNetClassifier, tolerance: float = 1e-6
) -> list[Comparison]:
    """Compare backpropagation with finite differences, in float64, and return what was compared.

    A plugin is placed inside a small net; an estimator is checked with its own layers and loss.
    The check covers two classes, three classes and multilabel targets, with sample weights and a
    penalty. Each weight costs two passes, so keep the layers small.

    Raises
    ------
    AssertionError
        If a gradient is off by more than ``tolerance * (1 + |slope|)``. It names the layer.
    """
    plain = {"preprocessing": None, "categorical_features": None, "monotonic_cst": None}
    net = _net_around(subject).set_params(**plain, class_weight=None, n_estimators=1, max_iter=0)
    settings = replace(net._settings({}), dtype=np.dtype(float), random_state=0, calibration=False)
    rng, rows = np.random.default_rng(0), np.arange(_ROWS)
    table, weights = as_table(rng.normal(size=(_ROWS, _COLUMNS))), rng.uniform(0.5, 2, _ROWS)
    targets = {"two classes": rows % 2, "three classes": rows % 3}
    comparisons = []
    for kind, y in (targets | {"multilabel": rng.integers(0, 2, (_ROWS, 3))}).items():
        prepared = prepare(settings, Data.of(table, y, weights), None)
        assert prepared is not None
        model, alpha = prepared.model, _ALPHA if settings.alpha is None else settings.alpha
        network = model.members[0].network
        output = Output(model.labels, settings.loss, model.tally.prior(model.labels))
        objective = Objective(network, prepared.training, output, alpha, seed=0)
        # Away from the initial zeros and ones, which would hide mistakes.
        point = network.weights + rng.normal(0, 0.3, network.n_weights)
        gradient, slopes = objective(point)[1], _slopes(objective, point)
        comparisons += [
            Comparison(
                kind, f"{number} ({type(node.layer).__name__})", slot.of(gradient), slot.of(slopes)
            )
            for number, node in network.numbered()
            for slot in node.weights
        ]
        # Gradients flow from the output, so the last wrong one is nearest to the cause.
        for comparison in reversed(comparisons):
            _refuse_mismatch(comparison, tolerance)
    return comparisons


def _net_around(subject: Any) -> ShallowNetClassifier:
    if isinstance(subject, ShallowNetClassifier):
        net: ShallowNetClassifier = clone(subject)
        if net.layers and looks_like_output(net.layers[-1]):  # it would fit only one kind of target
            net.layers = net.layers[:-1]
        return net
    if isinstance(subject, Layer):
        layers = [Dense(_units_for(subject), "tanh"), subject, Activation("identity")]
        return ShallowNetClassifier(layers=layers)
    if isinstance(subject, Loss):
        return ShallowNetClassifier(_UNITS, "tanh", loss=subject)
    return ShallowNetClassifier((_UNITS, 3), subject)


def _units_for(layer: Layer) -> int:
    """Return a width of input that the layer takes: a Residual is particular about that."""
    for width in _UNITS, *range(1, 1025):
        with suppress(ValueError):
            layer.output_width(width)
            return width
    return _UNITS


def _slopes(objective: Objective, point: Array) -> Array:
    slopes = np.empty_like(point)
    for index in range(len(point)):
        step = np.zeros_like(point)
        step[index] = _STEP
        slopes[index] = (objective(point + step)[0] - objective(point - step)[0]) / (2 * _STEP)
    return slopes


def _refuse_mismatch(found: Comparison, tolerance: float) -> None:
    if (wrong := ~(found.errors <= tolerance)).any():
        raise AssertionError(
            f"With {found.output}, backpropagation gives {found.backpropagation[wrong][-1]:.8g} "
            f"for a weight of layer {found.layer}, but the slope is "
            f"{found.finite_differences[wrong][-1]:.8g}. The mistake is in that layer, in one "
            "after it, or in the loss."
        )
