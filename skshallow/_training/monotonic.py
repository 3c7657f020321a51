"""monotonic_cst, as bounds on the weights.

Each hidden unit has a fixed sign: it rises, or it falls, when the constrained columns move in their
directions. A weight between two signed units has the product of their signs. With activations that
never fall, the logit then cannot fall either, for any input.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._columns.labels import Labels
from .._columns.tables import Table
from .._network.model import Model
from .._network.network import Network, Node
from ..layers import (
    Activation,
    BatchNormalization,
    Dense,
    Dropout,
    GaussianNoise,
    PReLU,
    Residual,
    Sequential,
)

# By exact class: a subclass may compute something else.
_KNOWN = Activation, BatchNormalization, Dense, Dropout, GaussianNoise, PReLU, Residual, Sequential


def column_signs(given: Any, table: Table, labels: Labels) -> Array | None:
    """Return -1, 0 or 1 for each column, or None if no column is constrained."""
    if given is None:
        return None
    if isinstance(given, Mapping):
        names = table.names or list(range(table.n_columns))
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"monotonic_cst names {unknown}, which are not columns of X.")
        given = [given.get(name, 0) for name in names]
    signs = np.asarray(given)
    if signs.shape != (table.n_columns,) or not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must give -1, 0 or 1 for columns by name, or for each of the "
            f"{table.n_columns} columns; got {given!r}."
        )
    if signs.any() and labels.n_outputs > 1:
        raise ValueError("monotonic_cst needs two classes: of more, not all can rise or fall.")
    return signs.astype(np.int8) if signs.any() else None


def weight_signs(model: Model, network: Network) -> Array | None:
    """Return the sign that each weight must keep, or 0 where it is free."""
    if model.monotonic is None:
        return None
    required = np.zeros(network.n_weights, np.int8)
    signs = model.monotonic[model.encoding.owners] * model.encoding.monotonic_outputs
    for node in network.nodes:
        signs = _constrain(node, signs, required)
    return required


def _constrain(node: Node, signs: Array, required: Array) -> Array:
    """Fill in one layer's required signs, and return the signs of its outputs."""
    layer, activation = node.layer, getattr(node.layer, "activation", None)
    if type(layer) not in _KNOWN or (activation and not activation.monotonic):
        name = activation.name if type(layer) in _KNOWN and activation else type(layer).__name__
        raise ValueError(
            f"monotonic_cst cannot be guaranteed with {name}, which may turn a rise into a fall."
        )
    outputs = signs
    if isinstance(layer, Dense):
        # Rising units make convex shapes, and falling ones concave shapes. The output rises.
        outputs = np.resize(np.array([1, -1], np.int8), node.n_outputs)
        node.weights[0].of(required)[...] = np.outer(signs, outputs)
    elif isinstance(layer, BatchNormalization | PReLU):
        node.weights[0].of(required)[...] = 1
    for child in node.children:
        outputs = _constrain(child, outputs, required)
    if isinstance(layer, Residual) and (signs * outputs < 0).any():
        raise ValueError("monotonic_cst needs a Dense layer in front of the first Residual.")
    return outputs


def bounds(model: Model, network: Network) -> tuple[Array, Array] | None:
    """Return the least and the greatest value of each weight."""
    if (signs := weight_signs(model, network)) is None:
        return None
    low, high = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    return low.astype(network.values.dtype), high.astype(network.values.dtype)


def start_within_bounds(model: Model) -> None:
    for member in model.members:
        if (signs := weight_signs(model, member.network)) is not None:
            weights = member.network.weights
            np.negative(weights, weights, where=weights * signs < 0)


def refuse_violations(model: Model) -> None:
    for member in model.members:
        signs = weight_signs(model, member.network)
        if signs is not None and (member.network.weights * signs < 0).any():
            raise ValueError("The signs of these weights would break monotonic_cst.")
