"""Columns are matched by name, as by ColumnTransformer.

These tests replace scikit-learn's check_dataframe_column_names_consistency, which wants an error
for another order or a further column.
"""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_weights, net
from numpy.testing import assert_array_equal

from skshallow import TableEncoder

NAMES = ["width", "height", "depth", "mass"]
X = pd.DataFrame(np.random.RandomState(0).normal(size=(100, 4)), columns=NAMES)
y = (X.width > X.mass).to_numpy(int)
SHUFFLED = X[NAMES[::-1]].assign(request_id="r1")
CALLS = {
    **dict.fromkeys(["predict", "predict_proba", "predict_log_proba", "decision_function"], ()),
    "hidden_activations": (),
    "score": (y,),
    "transform": (),
}


def fitted(method):
    return (TableEncoder() if method == "transform" else net()).fit(X, y)


@pytest.mark.parametrize("estimator", [net(), TableEncoder()])
def test_the_names_are_kept_until_a_fit_without_them(estimator):
    assert_array_equal(estimator.fit(X, y).feature_names_in_, np.array(NAMES, object), strict=True)
    assert not hasattr(estimator.fit(X.to_numpy(), y), "feature_names_in_")
    assert estimator.n_features_in_ == 4


@pytest.mark.parametrize("method", CALLS)
def test_the_order_and_further_columns_do_not_matter(method):
    call = getattr(fitted(method), method)
    assert_array_equal(call(SHUFFLED, *CALLS[method]), call(X, *CALLS[method]))


@pytest.mark.parametrize("wrong", [X.drop(columns="depth"), X.rename(columns={"depth": "d"})])
@pytest.mark.parametrize("method", [*CALLS, "partial_fit"])
def test_an_absent_column_is_named(method, wrong):
    with pytest.raises(ValueError, match="depth"):
        getattr(fitted(method), method)(wrong, *CALLS.get(method, (y,)))


@pytest.mark.parametrize("method", CALLS)
def test_an_array_for_a_frame_is_warned_of(method):
    call = getattr(fitted(method), method)
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(call(X.to_numpy(), *CALLS[method]), call(X, *CALLS[method]))


@pytest.mark.parametrize(
    "train",
    [
        lambda later: net().partial_fit(X, y, [0, 1]).partial_fit(later, y),
        lambda later: net().fit(X, y).partial_fit(later, y),
        lambda later: net(warm_start=True).fit(X, y).fit(later, y),
        lambda later: net().fit(X[:70], y[:70], X_val=later[70:], y_val=y[70:]),
    ],
    ids=["stream", "fit, then stream", "warm start", "X_val"],
)
def test_training_matches_columns_by_name_too(train):
    model = train(SHUFFLED)
    assert_same_weights(model, train(X))
    assert list(model.feature_names_in_) == NAMES
