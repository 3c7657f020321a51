"""ShallowNetClassifier: the scikit-learn contract."""

import operator
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Bunch
from sklearn.utils.metaestimators import available_if

from . import _mlp
from ._attributes import FittedAttributes
from ._base.arrays import Array
from ._base.checks import check_number, is_auto
from ._base.plugin import Nested
from ._base.registry import Resolver, registered
from ._columns.labels import as_labels
from ._columns.schema import checked_table, column_record, keep_record, record_of
from ._columns.tables import as_table
from ._network.explanation import explain
from ._network.model import Model
from ._network.prediction import Predictor
from ._saving.format import Saved
from ._summary import columns_html, summary_text
from ._training import monotonic
from ._training.data import Data
from ._training.fit import fit_model
from ._training.settings import Settings, resolve_settings
from ._training.stream import Stream
from .activations import ActivationFunction
from .initializers import Initializer
from .layers import Layer
from .losses import Loss
from .optimizers import LBFGS, Solver
from .preprocessing import TableEncoder
from .schedules import Clock, Schedule

Auto = Literal["auto"]


def _has_steps(net: "ShallowNetClassifier") -> bool:
    if isinstance(net.solver, LBFGS) or (isinstance(net.solver, str) and net.solver == "lbfgs"):
        raise AttributeError("partial_fit needs a stochastic solver, which L-BFGS is not.")
    return True


class _Explanation(Bunch):  # type: ignore[misc]
    """A Bunch whose attribute ``values`` is its entry, and not the method of a dict."""

    values = property(operator.itemgetter("values"))


class ShallowNetClassifier(Saved, FittedAttributes, ClassifierMixin, Nested):  # type: ignore[misc]
    """A small neural network for raw tables, arrays and sparse matrices.

    ``"auto"`` adapts a value to the data. Plugins are given by name or as objects, and their
    settings are nested parameters: ``solver__beta_1``, ``layers__0__units``.

    Parameters
    ----------
    hidden_layer_sizes
        The units of each hidden layer. An int is one layer, and ``()`` is logistic regression.
        ``"auto"`` is one layer of 48 to 256 units, or two for most tables of over 50,000 rows.
    activation
        The hidden layers' activation; see `list_activations`.
    dropout
        The dropout rate after each hidden layer. ``"auto"`` is 0, but in some nets of an ensemble.
    layers
        The hidden stack, in place of the three parameters above. The output layer is added,
        unless the last is ``Dense(1, "sigmoid")`` for two classes or ``Dense(k, "softmax")`` for k.
    initializer
        The initializer of each layer that names none. ``"auto"`` suits it to the
        activation and, behind the preprocessing, starts the first and last layer small.
    solver
        ``"auto"`` (AdamW), ``"adam"``, ``"adamw"``, ``"sgd"``, ``"rmsprop"``, ``"adagrad"``,
        ``"lbfgs"``, another registered name, or an optimizer.
    learning_rate
        The schedule: ``"auto"`` (warm-up, then linear decay), ``"constant"``, ``"invscaling"``,
        ``"adaptive"``, ``"linear"``, ``"cosine"``, another registered name, a schedule, or a
        function that takes a `Clock` and returns a multiple of the peak rate.
    learning_rate_init
        The peak rate.
    alpha
        The L2 penalty, ``alpha * |W|^2 / 2m`` for a batch of m rows. ``"auto"`` is 0 for a
        solver with weight decay, 1 for L-BFGS, and 1e-4 otherwise.
    column_shrinkage
        How fast the first layer's weights of a useless column fade (a group lasso). ``"auto"``
        applies it in ``fit``, with an Adam solver and preprocessing, unless X is wide and sparse.
    batch_size
        The rows in each step.
    max_iter
        The most epochs in one call of ``fit``. 0 builds the net and trains nothing.
    shuffle
        Whether each epoch takes the rows in a new order.
    early_stopping
        True ends on the best epoch by the validation rows. ``"auto"`` finds that epoch, then
        goes on from it with the hold-out added. False watches only the training loss.
    validation_fraction
        The share of rows held out, by class, unless ``X_val`` is given. ``"auto"`` is 10% (20%
        for an ensemble), up to 25% of a small table, and at most 20,000 rows.
    scoring
        What early stopping watches: ``"loss"``, or a scikit-learn scorer or its name.
    tol, n_iter_no_change
        Training stops after more than ``n_iter_no_change`` epochs in a row that improve by less
        than ``tol``. For L-BFGS, ``tol`` also bounds the gradient.
    loss
        ``"cross_entropy"``, ``"focal"``, another registered name, or a loss. ``"auto"`` is
        cross-entropy, with label smoothing where calibration undoes it.
    class_weight
        A dict from class to weight, or ``"balanced"``.
    calibration
        Whether to fit a temperature on the validation rows, and to apply the classes' weights to
        the logits instead of the loss.
    callbacks
        A list of callbacks, or of functions that take the run.
    preprocessing
        ``"auto"``, a `TableEncoder` with other settings, or None to take X as it is.
    categorical_features
        Columns of codes, as names, positions or a mask. Text and category columns are
        categorical in any case.
    monotonic_cst
        For two classes: 1 where the probability of the second may only rise with a numeric column,
        -1 where it may only fall, else 0. A dict by column, or an entry for each.
    n_estimators
        The number of nets. They differ in what is left ``"auto"``, and their probabilities are
        averaged with weights that are chosen on the validation rows.
    n_jobs
        The joblib workers that train them. It does not change the result.
    dtype
        The precision of training: ``"float32"`` or ``"float64"``.
    warm_start
        Whether ``fit`` goes on from the present weights and optimizer state.
    random_state
        An int, a RandomState or None. It decides weights, hold-out, order and noise.
    verbose
        1 shows a progress bar during ``fit``.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray
        Their names, if X was a frame with string labels.
    """

    named: ClassVar[Mapping[str, str]] = {
        "activation": "activation",
        "initializer": "initializer",
        "solver": "optimizer",
        "learning_rate": "schedule",
        "loss": "loss",
    }
    #: Custom registry entries, which travel with the estimator to processes that lack them.
    _carried: Mapping[str, Any] = MappingProxyType({})
    #: As a splitter by groups does, so that one search can give them to both.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    _predictor: Predictor
    #: The stream that partial_fit goes on with, and the parameters that it was made for.
    _stream: tuple[Stream, dict[str, Any]] | None = None

    @_mlp.explains_moved
    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] | Auto = "auto",
        activation: str | ActivationFunction = "relu",
        *,
        dropout: float | Auto = "auto",
        layers: Sequence[Layer] | None = None,
        initializer: str | Initializer = "auto",
        solver: str | Solver = "auto",
        learning_rate: str | Schedule | Callable[[Clock], float] = "auto",
        learning_rate_init: float | Auto = "auto",
        alpha: float | Auto = "auto",
        column_shrinkage: float | Auto = "auto",
        batch_size: int | Auto = "auto",
        max_iter: int | Auto = "auto",
        shuffle: bool = True,
        early_stopping: bool | Auto = "auto",
        validation_fraction: float | Auto = "auto",
        scoring: str | Callable[..., float] = "loss",
        tol: float = 1e-4,
        n_iter_no_change: int | Auto = "auto",
        loss: str | Loss = "auto",
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        calibration: bool = True,
        callbacks: Sequence[Any] | None = None,
        preprocessing: TableEncoder | Auto | None = "auto",
        categorical_features: Any = "from_dtype",
        monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None,
        n_estimators: int = 1,
        n_jobs: int | None = None,
        dtype: str = "float32",
        warm_start: bool = False,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.dropout = dropout
        self.layers = layers
        self.initializer = initializer
        self.solver = solver
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.alpha = alpha
        self.column_shrinkage = column_shrinkage
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.scoring = scoring
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.loss = loss
        self.class_weight = class_weight
        self.calibration = calibration
        self.callbacks = callbacks
        self.preprocessing = preprocessing
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.n_estimators = n_estimators
        self.n_jobs = n_jobs
        self.dtype = dtype
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_mlp(cls, mlp: Any) -> Self:
        """Return the same algorithm as an MLPClassifier's, with none of our extras.

        Of a fitted one it also takes the weights, in their own precision, and predicts the same.
        """
        net = cls(**_mlp.params_of(mlp))
        if hasattr(mlp, "coefs_"):
            net._adopt(_mlp.model_of(mlp, net._settings({})))
            keep_record(net, record_of(mlp))
        return net

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X
            An array, a sparse matrix, a pandas, polars or Arrow table, or a list of dicts.
        y
            A label for each row, or a 0/1 matrix for multilabel targets.
        sample_weight
            A weight for each row. Rows of weight 0 have no influence.
        groups
            A label for each row. Rows of one group stay on one side of the hold-out.
        X_val, y_val, sample_weight_val
            Rows for early stopping and calibration, in place of a hold-out.
        """
        earlier = self._model if self.warm_start and self.__sklearn_is_fitted__() else None
        table = as_table(X) if earlier is None else checked_table(self, X)
        record = column_record(table) if earlier is None else record_of(self)
        settings, validation = self._settings(record), None
        if X_val is not None and y_val is not None:
            table_val = checked_table(self._twin_maker(record)(None), X_val)
            validation = Data.of(table_val, y_val, sample_weight_val, suffix="_val")
        elif not (X_val is None and y_val is None and sample_weight_val is None):
            raise ValueError("A validation set needs both X_val and y_val.")
        data = Data.of(table, y, sample_weight, groups)
        self._adopt(fit_model(settings, data, validation, earlier))
        self._carried = settings.resolve.used
        keep_record(self, record)
        return self

    @available_if(_has_steps)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Train for one pass over a batch, from the present weights. No rows are held out.

        ``classes`` lists all classes, and is needed on the first call. With ``solver="auto"``,
        the weights are a running average over the latest batches. If the call fails, they stay as
        they were.
        """
        fitted = self.__sklearn_is_fitted__()
        table = checked_table(self, X) if fitted else as_table(X)
        data = Data.of(table, y, sample_weight)
        if self._stream is not None:
            stream, params = self._stream
            if all(map(operator.is_, map(vars(self).get, params), params.values())):
                stream.train(data, classes)
                return self
        record = record_of(self) if fitted else column_record(table)
        stream = Stream(self._settings(record), self._model if fitted else None)
        stream.train(data, classes)
        assert stream.model is not None
        self._adopt(stream.model)
        self._stream = stream, self.get_params(deep=False)
        self._carried = stream.settings.resolve.used
        keep_record(self, record)
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's most probable class; for multilabel targets, a 0/1 matrix."""
        return self._predicting().classes(checked_table(self, X))

    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities, rows x classes: in float32 for float32 arrays, else float64."""
        return self._predicting().probabilities(checked_table(self, X))

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of the probabilities, which are finite even where those are 0."""
        return self._predicting().log_probabilities(checked_table(self, X))

    def decision_function(self, X: Any) -> Array:
        """Return the calibrated logits: one for two classes, else one for each class or label.

        For an ensemble they are the logits of the mean probabilities.
        """
        return self._predicting().scores(checked_table(self, X))

    def hidden_activations(self, X: Any, layer: int = -1) -> Array:
        """Return the output of a hidden layer, numbered as in `summary`; by default the last.

        An ensemble gives its nets' outputs side by side.
        """
        n_hidden = min(len(member.network.nodes) for member in self._fitted().members) - 1
        if not n_hidden:
            raise ValueError("This net has no hidden layer.")
        check_number("layer", layer, f"[{-n_hidden}, {n_hidden})", integer=True)
        return self._predicting().hidden(checked_table(self, X), layer if layer >= 0 else layer - 1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy; for multilabel targets, the share of rows that are wholly right."""
        return float(super().score(X, as_labels(y, None), sample_weight))

    def explain(self, X: Any) -> Bunch:
        """Return each column's share of each decision, measured from an average row.

        ``values.sum(1) + base_values`` is `decision_function`, and ``shap.Explanation(**result)``
        plots it.

        Returns
        -------
        Bunch
            ``values``, shaped rows x columns of X, and x classes beyond two; ``base_values``, with
            the average row's decision for each row; and ``feature_names``.
        """
        values, base = explain(self._fitted(), checked_table(self, X))
        base = np.tile(base, (len(values), 1))
        if base.shape[1] == 1:
            values, base = values[..., 0], base[:, 0]
        return _Explanation(values=values, base_values=base, feature_names=self._column_names())

    def get_weights(self) -> list[Array]:
        """Return copies of all arrays, layer by layer: ``[W1, b1, W2, b2, ...]``.

        Each W is shaped inputs x units. A container's layers follow its own arrays. An ensemble
        gives its nets' lists one after the other.
        """
        return [a.copy() for member in self._fitted().members for a in member.network.arrays()]

    def set_weights(self, weights: Sequence[Array]) -> Self:
        """Replace the arrays that `get_weights` returns. This resets the optimizer's state."""
        model, weights = self._fitted().copy(), list(weights)
        counts = [len(member.network.arrays()) for member in model.members]
        if len(weights) != sum(counts):
            raise ValueError(f"Expected {sum(counts)} arrays; got {len(weights)}.")
        for member, count in zip(model.members, counts, strict=True):
            member.network.assign(weights[:count])
            member.state, member.spreads, weights = None, None, weights[count:]
        monotonic.refuse_violations(model)
        model.importances = None
        self._adopt(model)
        return self

    def summary(self) -> None:
        """Print the layers, how each column was read, and the values that "auto" chose."""
        print(summary_text(self._fitted(), self._column_names()))

    @property
    def estimators_(self) -> list[Self]:
        """A copy of each net of an ensemble, as a fitted classifier of its own."""
        model = self._fitted()
        if len(model.members) == 1:  # tools that walk an estimator's parts would never end
            raise AttributeError("Only an ensemble has estimators_; this is a single net.")
        make_twin = self._twin_maker(record_of(self))
        return [make_twin(model.of_one(member.copy())) for member in model.members]

    def get_metadata_routing(self) -> Any:
        """Return the metadata requests: from scikit-learn 1.10 on, those of its own estimators."""
        routing = super().get_metadata_routing()
        if hasattr(routing.fit, "add_auto_request"):
            routing.fit.add_auto_request("sample_weight", "X_val", "y_val", "sample_weight_val")
            routing.partial_fit.add_auto_request("sample_weight")
            routing.score.add_auto_request("sample_weight")
        return routing

    def set_params(self, **params: Any) -> Self:
        """Set parameters, nested ones too. A name with a nested setting becomes its object."""
        _mlp.refuse_moved(params, ValueError)
        nested = any(name.startswith("preprocessing__") for name in params)
        if nested and is_auto(params.get("preprocessing", self.preprocessing)):
            params["preprocessing"] = TableEncoder()
        self.__dict__.pop("_stream", None)
        return super().set_params(**params)

    def _settings(self, record: dict[str, Any]) -> Settings:
        params = self.get_params(deep=False)
        return resolve_settings(params, self._resolver(), self._twin_maker(record))

    def _resolver(self) -> Resolver:
        return Resolver(self._carried)

    def _predicting(self) -> Predictor:
        if "_predictor" not in self.__dict__:
            self._fitted()
        return self._predictor

    def _adopt(self, model: Model) -> None:
        self._model, self._predictor, self._stream = model, Predictor(model), None

    def _twin_maker(self, record: dict[str, Any]) -> Callable[[Model | None], Self]:
        """Return a picklable function that wraps one net in an estimator like this one."""
        twin = type(self)(**self.get_params(deep=False))
        twin.n_estimators, twin._carried = 1, {**self._carried, **registered()}
        keep_record(twin, record)
        return twin._wrapping

    def _wrapping(self, model: Model | None) -> Self:
        twin = type(self)(**self.get_params(deep=False))
        twin.__dict__.update(self.__dict__)
        if model is not None:
            twin._adopt(model)
        return twin

    def _attributes_to_save(self) -> dict[str, Any]:
        attributes = {k: v for k, v in vars(self).items() if k not in ("_predictor", "_stream")}
        if not self.__sklearn_is_fitted__():
            attributes["_carried"] = {**self._carried, **registered()}
        elif self._stream is not None:  # copy.copy must not share what the stream changes in place
            attributes["_model"] = self._model.copy()
        return attributes

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._adopt(self._model)

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        if carried := {**self._carried, **registered()}:
            twin._carried = carried
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        tags.input_tags.allow_nan = self.preprocessing is not None
        return tags

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        if "text/html" in bundle:
            bundle["text/html"] = self._repr_html_()
        return bundle

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """A notebook shows how each column was read, below scikit-learn's diagram."""
        diagram: Callable[[], str] = super()._repr_html_
        if not self.__sklearn_is_fitted__():
            return diagram
        return lambda: diagram() + columns_html(self._model, self._column_names())
