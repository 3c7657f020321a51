"""The preprocessing behind ``preprocessing="auto"``, as a transformer of its own."""

from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ._base.arrays import Array, Matrix
from ._base.threads import one_thread
from ._columns.encoding import Encoding
from ._columns.labels import Labels, as_labels
from ._columns.learning import Lesson, Options, learn, learn_encoding, learn_more
from ._columns.planning import declared_types
from ._columns.schema import checked_table, column_record, keep_record, record_of
from ._columns.tables import Table, as_table
from ._saving.format import Saved

__all__ = ["TableEncoder"]


class TableEncoder(Saved, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns a raw table into centred numbers of moderate size.

    A numeric column is scaled by its median and interquartile range and clipped smoothly. It
    also gets piecewise-linear quantile bins and, if it had missing cells, an output that marks
    them. A categorical column is one-hot encoded and centred, so that an unseen level is all
    zeros. A date gives its place in the day, week and year, and in the trained period. A sparse
    matrix is scaled column by column and stays sparse.

    Given ``y``, a column of many levels, a text and a date also get a few outputs that say what
    their value tells of ``y``. As with TargetEncoder, `fit_transform` cross-fits these, so train
    on its result, not on ``fit(X, y).transform(X)``. Without ``y``, a text gives latent topics.

    Parameters
    ----------
    categorical_features
        Columns of codes, as names, positions or a boolean mask. Short for their being "category"
        in ``feature_types``.
    max_bins
        The most bins for a column; 0 for neither bins nor tails. "auto" is 9, or up to 25 from
        50,000 rows on, or down to 4 beside a rare class. There is at most one bin per 50 rows.
    max_levels
        The most one-hot levels of a column. All columns share 4,096.
    decorrelate
        Whether to partly whiten the scaled numeric columns, if there are at most 64.
    feature_types
        A dict from a column's name or position to "number", "category", "text", "date" or
        "ignore". Other columns are read as their cells suggest.

    Attributes
    ----------
    feature_types_
        How each column is read, by its name or, where it has none, its position.
    """

    def __init__(
        self,
        categorical_features: Any = "from_dtype",
        max_bins: int | Literal["auto"] = "auto",
        max_levels: int = 256,
        decorrelate: bool = True,
        feature_types: Mapping[Any, str] | None = None,
    ) -> None:
        self.categorical_features = categorical_features
        self.max_bins = max_bins
        self.max_levels = max_levels
        self.decorrelate = decorrelate
        self.feature_types = feature_types

    def options(self) -> Options:
        """Return the parameters, checked."""
        return Options(
            self.categorical_features,
            self.max_bins,
            self.max_levels,
            self.decorrelate,
            self.feature_types,
        )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the columns. ``y`` may hold classes, 0/1 labels or a regression target."""
        table = as_table(X)
        record, lesson = column_record(table), _lesson(table, y, self.options())
        return self._adopt(learn_encoding(self.options(), table, lesson, stream=False), record)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn the columns, and encode X so that no row's outputs depend on its own label."""
        table = as_table(X)
        record, lesson = column_record(table), _lesson(table, y, self.options())
        with config_context(working_memory=0):  # the result is the only copy
            encoded = learn(self.options(), table, lesson, table.precision, stream=False)
        self._adopt(encoded.encoding, record)
        return _joined(table, encoded.chunks(np.arange(table.n_rows), for_training=True))

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one more batch. The first batch fixes the number of outputs.

        It leaves room for levels to come. ``y`` is ignored, since `transform` of the same batch
        would reveal it.
        """
        if not self.__sklearn_is_fitted__():
            table = as_table(X)
            record = column_record(table)
            return self._adopt(learn_encoding(self.options(), table, Lesson(), stream=True), record)
        encoded = learn_more(self._model, checked_table(self, X), Lesson(), np.float32, stream=True)
        encoded.commit()
        return self._adopt(encoded.encoding, record_of(self))

    def transform(self, X: Any) -> Any:
        """Encode X, in float32 if it is a float32 array and else in float64."""
        check_is_fitted(self)
        table = checked_table(self, X)
        return _joined(table, self._model.chunks(table, table.precision))

    @property
    def feature_types_(self) -> dict[Any, str]:
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        return dict(zip(names, self._model.feature_types, strict=True))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the outputs: ``age``, ``age:bin0``, ``age:missing``, ``city=Oslo``."""
        check_is_fitted(self)
        fitted = getattr(self, "feature_names_in_", None)
        if input_features is None:
            numbered = [f"x{column}" for column in range(self.n_features_in_)]
            input_features = numbered if fitted is None else fitted
        elif len(input_features) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        elif fitted is not None and list(input_features) != list(fitted):
            raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array(self._model.names(np.asarray(input_features, object)), object)

    @classmethod
    def of_encoding(cls, options: Options, encoding: Encoding, record: dict[str, Any]) -> Self:
        """Return the fitted encoder for what a classifier has learned. For internal use."""
        return cls(**vars(options))._adopt(encoding, record)

    def _adopt(self, encoding: Encoding, record: dict[str, Any]) -> Self:
        self._model = encoding
        keep_record(self, record)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _joined(table: Table, chunks: Iterator[Matrix]) -> Any:
    """Return the encoded chunks as one matrix, which is sparse if X is."""
    with one_thread():
        if sparse.issparse(table.matrix):
            return sparse.vstack(list(map(sparse.csr_matrix, chunks)), "csr")
        return table.gather(
            chunk.toarray() if sparse.issparse(chunk) else chunk for chunk in chunks
        )


def _lesson(table: Table, y: Any, options: Options) -> Lesson:
    """A regression target becomes labels that say whether it exceeds each of its quartiles."""
    declares = bool(declared_types(table, options))
    if y is None or not (declares or set(table.storage) != {"number"}):
        return Lesson()
    y = as_labels(y, table.n_rows)
    if y.dtype == object and all(isinstance(value, Number) for value in y.flat):
        y = y.astype(float)
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError("Input y contains NaN or infinity. Drop the rows that have no label.")
    if (y == y[0]).all():
        return Lesson()
    if y.dtype.kind in "fiu" and ((y % 1).any() or len(np.unique(y)) > max(20, len(y) / 20)):
        y = y.reshape(len(y), -1)
        y = np.hstack([y > quartile for quartile in np.quantile(y, [0.25, 0.5, 0.75], axis=0)])
    elif y.ndim == 2:
        y = np.hstack([output[:, None] == np.unique(output)[1:] for output in y.T])
    labels = Labels.learn(y)
    return Lesson(labels=labels, codes=labels.encode(y))
