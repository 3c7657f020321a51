"""A gradient checker for the authors of plugins. skshallow's own tests use it too."""

from typing import Any

import numpy as np
from sklearn.base import clone

from ._base.arrays import Array
from ._classifier import ShallowNetClassifier
from ._columns.encoded import Encoded
from ._columns.encoding import AsGiven
from ._columns.labels import Labels
from ._columns.tables import as_table
from ._network.network import Network
from ._network.tally import Tally
from ._training import recipe
from ._training.descent import Objective
from ._training.examples import Examples
from .activations import ActivationFunction
from .layers import Dense, Layer
from .losses import Loss

__all__ = ["check_gradients"]

_ROWS, _COLUMNS, _STEP = 12, 3, 1e-6


def check_gradients(
    subject: ActivationFunction | Layer | Loss | ShallowNetClassifier, tolerance: float = 1e-6
) -> None:
    """Compare backpropagation with finite differences, in float64.

    A plugin is placed inside a small net; an estimator is checked with its own layers and loss.
    The check covers two classes, three classes and multilabel targets, with sample weights and a
    penalty. Each weight costs two passes, so keep the layers small.

    Raises
    ------
    AssertionError
        If a gradient is off by more than ``tolerance * (1 + |slope|)``. It names the layer.
    """
    settings = _net_around(subject)._settings()
    rng = np.random.default_rng(0)
    table, rows = as_table(rng.normal(size=(_ROWS, _COLUMNS))), np.arange(_ROWS)
    encoding, weights = AsGiven(_COLUMNS), rng.uniform(0.5, 2, _ROWS)
    targets = {"two classes": rows % 2, "three classes": rows % 3}
    for output, y in (targets | {"multilabel": rng.integers(0, 2, (_ROWS, 3))}).items():
        labels = Labels.learn(y)
        codes = labels.encode(y)
        tally = Tally.empty(labels).add(labels, codes, weights, None)[0]
        layers = recipe.layer_stack(settings, encoding, _ROWS, labels.n_outputs)
        network = Network.initial(layers, _COLUMNS, np.float64, rng)
        examples = Examples(Encoded(table, encoding, np.float64), labels, codes, weights)
        data = examples, rows, tally.mean_weight, tally.prior(labels)
        objective = Objective(network, settings.loss, settings.value("alpha", 0.3), *data, seed=0)
        # Away from the initial zeros and ones, which would hide mistakes.
        point = network.weights + rng.normal(0, 0.3, network.n_weights)
        _compare(objective, network, point, tolerance, output)


def _net_around(subject: Any) -> ShallowNetClassifier:
    if isinstance(subject, ShallowNetClassifier):
        net: ShallowNetClassifier = clone(subject)
        return net.set_params(preprocessing=None, categorical_features=None)
    if isinstance(subject, Layer):
        return ShallowNetClassifier(layers=[Dense(4, "tanh"), subject], preprocessing=None)
    if isinstance(subject, Loss):
        return ShallowNetClassifier(4, "tanh", loss=subject, preprocessing=None)
    return ShallowNetClassifier((4, 3), subject, preprocessing=None)


def _compare(
    objective: Objective, network: Network, point: Array, tolerance: float, output: str
) -> None:
    gradient, slopes = objective(point)[1], np.empty_like(point)
    for index in range(len(point)):
        step = np.zeros_like(point)
        step[index] = _STEP
        slopes[index] = (objective(point + step)[0] - objective(point - step)[0]) / (2 * _STEP)
    wrong = ~(np.abs(gradient - slopes) <= tolerance * (1 + np.abs(slopes)))
    if wrong.any():
        # Gradients flow from the output, so the last wrong one is nearest to the cause.
        last = np.flatnonzero(wrong)[-1]
        places = network.weight_views(np.arange(len(point)))
        layer = next(i for i, arrays in enumerate(places) if any(last in a for a in arrays))
        raise AssertionError(
            f"With {output}, backpropagation gives {gradient[last]:.8g} for a weight of layer "
            f"{layer} ({type(network.layers[layer]).__name__}), but the slope is "
            f"{slopes[last]:.8g}. The mistake is in that layer, in one after it, or in the loss."
        )
