"""The fitted attributes of ShallowNetClassifier: views of its Model."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from ._base.arrays import Array
from ._columns.encoding import AsGiven
from ._columns.schema import record_of
from ._network.model import Member, Model
from ._network.network import Slot
from ._training.settings import encoder_options
from .preprocessing import TableEncoder


class FittedAttributes:
    _model: Model
    preprocessing: Any
    categorical_features: Any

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

    def _column_names(self) -> list[str]:
        names = vars(self).get("feature_names_in_", vars(self).get("_column_labels"))
        numbered = (f"x{column}" for column in range(self._fitted().encoding.n_columns))
        return list(numbered if names is None else names)

    def _linear_layers(self, name: str) -> tuple[Array, list[tuple[Slot, Slot | None]]]:
        network = self._only_member(name).network
        frozen = network.values.view()
        frozen.flags.writeable = False
        return frozen, [node.linear for node in network.walk() if node.linear]

    @property
    def classes_(self) -> Array:
        """The sorted classes; for multilabel targets, the column numbers."""
        return self._fitted().labels.classes

    @property
    def coefs_(self) -> list[Array]:
        """Each linear layer's matrix, inputs x units. Read-only: see `set_weights`."""
        values, layers = self._linear_layers("coefs_")
        return [W.of(values) for W, _ in layers]

    @property
    def intercepts_(self) -> list[Array]:
        """Each linear layer's bias; zeros for a layer without one. Read-only."""
        values, layers = self._linear_layers("intercepts_")
        return [b.of(values) if b else np.zeros(W.shape[1], values.dtype) for W, b in layers]

    @property
    def feature_importances_(self) -> Array:
        """Each column's mean share of the decisions on the training rows, as `explain` gives it.

        They are not negative, and sum to 1.
        """
        importances = self._fitted().importances
        if importances is None:
            raise AttributeError(
                "feature_importances_ are measured in training, so this model needs a refit. It "
                "was saved in format 1, or is one net of an ensemble, or got its weights from "
                "from_mlp or set_weights, or has a layer whose backward step fails where "
                "io.training is False."
            )
        sizes = importances.astype(np.float64) if importances.any() else np.ones(len(importances))
        return np.asarray(sizes / sizes.sum())

    @property
    def feature_types_(self) -> dict[Any, str]:
        """How each column is read, by its name or, where it has none, its position."""
        types = self._fitted().encoding.feature_types
        names = vars(self).get("feature_names_in_", range(len(types)))
        return dict(zip(names, types, strict=True))

    @property
    def auto_params_(self) -> dict[str, Any]:
        """The values that ``"auto"`` stood for in the last training, by parameter.

        Left automatic, ``batch_size`` also lets copied rows and a short last batch be merged. A
        size that you give is kept to the letter.
        """
        return dict(self._only_member("auto_params_").chosen)

    @property
    def estimator_weights_(self) -> Array:
        """Each net's share of the probabilities."""
        return np.array(self._fitted().votes)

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
    def preprocessor_(self) -> TableEncoder | None:
        """The fitted preprocessing, whose outputs the first layer sees; None without any."""
        encoding = self._fitted().encoding
        if isinstance(encoding, AsGiven):
            return None
        options = encoder_options(self.preprocessing or "auto", self.categorical_features)
        assert options is not None
        return TableEncoder.of_encoding(options, encoding, record_of(self))

    @property
    def t_(self) -> int:
        """The rows trained on, once for each epoch."""
        return self._only_member("t_").rows

    @property
    def n_layers_(self) -> int:
        """The linear layers, and the input."""
        return len(self._linear_layers("n_layers_")[1]) + 1

    @property
    def n_outputs_(self) -> int:
        """The logits: one for two classes, else one for each class or label."""
        return self._fitted().labels.n_outputs

    @property
    def out_activation_(self) -> str:
        """``"softmax"`` or ``"logistic"``."""
        return "softmax" if self._fitted().labels.softmax else "logistic"

    def _measured(self, log: str, name: str) -> list[float]:
        return [x for x in self._only_member(name).history.get(log, ()) if not np.isnan(x)]

    @property
    def best_loss_(self) -> float | None:
        """The least training loss of any epoch."""
        return min(self._measured("loss", "best_loss_"), default=None)

    @property
    def best_validation_score_(self) -> float | None:
        """The highest ``val_score`` of any epoch; None without validation rows."""
        return max(self._measured("val_score", "best_validation_score_"), default=None)
