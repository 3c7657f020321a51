"""The preprocessing behind ``preprocessing="auto"``, as a transformer of its own."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ._base.arrays import Array
from ._base.threads import one_thread
from ._columns.encoding import Encoding
from ._columns.learning import Lesson, learn_encoding
from ._columns.schema import checked_table, column_record, keep_record
from ._columns.sparse import SparseEncoding
from ._columns.tables import Table, as_table
from ._saving.format import Saved

__all__ = ["TableEncoder"]


class TableEncoder(Saved, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns a raw table into centred numbers of moderate size.

    A numeric column is scaled by its median and interquartile range and clipped smoothly. It
    also gets piecewise-linear quantile bins and, if it had missing cells, an output that marks
    them. A categorical column is one-hot encoded and centred, so that an unseen level is all
    zeros. A sparse matrix is scaled column by column and stays sparse.

    Parameters
    ----------
    categorical_features
        Columns of codes, as names, positions or a boolean mask. Text and category columns are
        categorical in any case.
    max_bins
        The most bins for a column; 0 for none. There is at most one bin per 50 rows, and at
        most 128 over all columns.
    max_levels
        The most levels for a column; rarer ones count as unseen. Columns share 4,096 levels.
        In a column of more than 32 levels, those that occur once are dropped.
    decorrelate
        Whether to partly whiten the scaled numeric columns, if there are at most 64.
    """

    def __init__(
        self,
        categorical_features: Any = "from_dtype",
        max_bins: int = 9,
        max_levels: int = 256,
        decorrelate: bool = True,
    ) -> None:
        self.categorical_features = categorical_features
        self.max_bins = max_bins
        self.max_levels = max_levels
        self.decorrelate = decorrelate

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the scales, bins and levels. ``y`` is ignored."""
        return self._start(as_table(X), stream=False)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one more batch. The first batch fixes the number of outputs.

        It leaves room for levels to come. After `fit`, further batches change nothing.
        """
        if not self.__sklearn_is_fitted__():
            return self._start(as_table(X), stream=True)
        self._model: Encoding = self._model.absorb(checked_table(self, X), None)
        return self

    def transform(self, X: Any) -> Any:
        """Encode X, in float32 if it is a float32 array and else in float64."""
        check_is_fitted(self)
        table = checked_table(self, X)
        chunks = self._model.chunks(table, table.precision)
        with one_thread():
            if isinstance(self._model, SparseEncoding):
                stacked = sparse.vstack(list(chunks), "csr")
                return stacked if sparse.issparse(table.native) else stacked.toarray()
            return table.gather(chunks)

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

    def _start(self, table: Table, stream: bool) -> Self:
        record = column_record(table)
        self._model = learn_encoding(self, table, Lesson(), stream)
        keep_record(self, record)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
