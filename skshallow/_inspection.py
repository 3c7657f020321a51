"""What a fitted classifier tells about itself: attributes, weights, and the layer table."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from ._base.arrays import Array
from ._columns.encoding import AsGiven
from ._columns.schema import keep_record, record_of
from ._network.model import Member, Model
from ._network.network import Network
from ._training.fit import publish_member
from .layers import Dense
from .preprocessing import TableEncoder


class Inspection:
    """The part of ShallowNetClassifier that only looks at, or swaps, its fitted Model."""

    _model: Model
    preprocessing: Any
    categorical_features: Any

    def _adopt(self, model: Model) -> None:
        raise NotImplementedError

    def _publisher(self, record: dict[str, Any]) -> Any:
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._model

    def _only_member(self, name: str) -> Member:
        members = self._fitted().members
        if len(members) > 1:
            raise AttributeError(f"Each net of an ensemble has its own: use estimators_[i].{name}.")
        return members[0]

    def _dense_arrays(self, name: str) -> list[list[Array]]:
        network = self._only_member(name).network
        frozen = network.values.view()
        frozen.flags.writeable = False
        layers = zip(network.layers, network.weight_views(frozen), strict=True)
        return [arrays for layer, arrays in layers if isinstance(layer, Dense)]

    @property
    def classes_(self) -> Array:
        """The sorted classes; for multilabel targets, the column numbers."""
        return self._fitted().labels.classes

    @property
    def coefs_(self) -> list[Array]:
        """Each Dense layer's matrix, inputs x units. Read-only: see `set_weights`."""
        return [arrays[0] for arrays in self._dense_arrays("coefs_")]

    @property
    def intercepts_(self) -> list[Array]:
        """Each Dense layer's bias; zeros for a layer without one. Read-only."""
        return [
            arrays[1] if len(arrays) > 1 else np.zeros(arrays[0].shape[1], arrays[0].dtype)
            for arrays in self._dense_arrays("intercepts_")
        ]

    @property
    def history_(self) -> dict[str, list[float]]:
        """``loss``, ``learning_rate``, ``val_loss`` and ``val_score``, one entry an epoch.

        The last two need validation rows, and are NaN in epochs that had none. ``partial_fit``
        keeps the last 500 entries.
        """
        return {
            name: list(values) for name, values in self._only_member("history_").history.items()
        }

    @property
    def loss_curve_(self) -> list[float]:
        """The training loss of each epoch, with its penalty."""
        return list(self._only_member("loss_curve_").history["loss"])

    @property
    def n_iter_(self) -> int:
        """The epochs trained so far, over all warm starts. For an ensemble, the most."""
        return max(member.epochs for member in self._fitted().members)

    @property
    def best_epoch_(self) -> int | None:
        """The epoch, from 1, whose weights early stopping restored; None if it restored none."""
        return self._only_member("best_epoch_").best_epoch

    @property
    def temperature_(self) -> float:
        """What the logits are divided by; 1 without calibration."""
        return self._only_member("temperature_").temperature

    @property
    def files_(self) -> list[Path]:
        """The files that this model's callbacks wrote in this process."""
        return [path for member in self._fitted().members for path in member.files.values()]

    @property
    def estimators_(self) -> list[Self]:
        """A copy of each net of an ensemble, as a fitted classifier of its own."""
        model = self._fitted()
        if len(model.members) == 1:  # tools that walk an estimator's parts would never end
            raise AttributeError("Only an ensemble has estimators_; this is a single net.")
        publish = self._publisher(record_of(self))
        return [publish_member(publish, model, member.copy()) for member in model.members]

    @property
    def preprocessor_(self) -> TableEncoder | None:
        """The fitted preprocessing, whose outputs the first layer sees; None without any."""
        encoding = self._fitted().encoding
        if isinstance(encoding, AsGiven):
            return None
        given = self.preprocessing
        encoder = copy.copy(given) if isinstance(given, TableEncoder) else TableEncoder()
        encoder._model = encoding
        keep_record(encoder, record_of(self))
        return encoder

    def get_weights(self) -> list[Array]:
        """Return copies of all arrays, layer by layer: ``[W1, b1, W2, b2, ...]``.

        Each W is shaped inputs x units. An ensemble gives its nets' lists one after the other.
        """
        return [a.copy() for member in self._fitted().members for a in member.network.arrays()]

    def set_weights(self, weights: Sequence[Array]) -> Self:
        """Replace the arrays that `get_weights` returns. This resets the optimizer's state."""
        model, weights = self._fitted(), list(weights)
        members = [replace(member, momentum=None).copy() for member in model.members]
        each = len(members[0].network.arrays())
        if len(weights) != each * len(members):
            raise ValueError(f"Expected {each * len(members)} arrays; got {len(weights)}.")
        for index, member in enumerate(members):
            member.network.assign(weights[index * each : (index + 1) * each])
        self._adopt(replace(model, members=members))
        return self

    def summary(self) -> None:
        """Print the table of layers, with their output shapes and numbers of parameters."""
        model = self._fitted()
        network = model.members[0].network
        link = "softmax" if model.labels.softmax else "sigmoid"
        rows = [("", "Layer", "Output shape", "Parameters")]
        rows.append(("", f"Input ({model.encoding.n_columns} columns)", _shape(network, 0), ""))
        for index, layer in enumerate(network.layers):
            activation = getattr(layer, "activation", None)
            is_output = index == len(network.layers) - 1
            detail = link if is_output else activation and activation.name
            name = type(layer).__name__ + (f" ({detail})" if detail else "")
            count = sum(map(math.prod, network.weight_shapes[index]))
            rows.append((str(index), name, _shape(network, index + 1), f"{count:,}"))
        nets = f" in each of {len(model.members)} nets" if len(model.members) > 1 else ""
        rows.append(("", f"Total{nets}", "", f"{network.n_weights:,}"))
        a, b, c, d = (max(map(len, column)) for column in zip(*rows, strict=True))
        for number, name, shape, size in rows:
            print(f"{number:>{a}}  {name:{b}}  {shape:{c}}  {size:>{d}}".rstrip())


def _shape(network: Network, position: int) -> str:
    return f"(None, {network.widths[position]})"
