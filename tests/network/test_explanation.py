"""explain and feature_importances_."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import OUTPUTS, Gated, bare, net, with_output
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import make
from scipy import sparse
from sklearn.feature_selection import RFE, RFECV, SelectFromModel

from skshallow import TableEncoder, register_activation
from skshallow.layers import BatchNormalization, Dense, Dropout, Layer, Residual

NETS = [
    {},
    {"hidden_layer_sizes": (8, 8), "activation": "gelu", "dropout": 0.1},
    {"activation": "wave"},
    {"n_estimators": 3},
    {"layers": [Dense(8), BatchNormalization(), Residual([Dense(8, "relu"), Dropout(0.1)])]},
    {"layers": [Gated(8)], "n_estimators": 2},
]


def assert_adds_up(model, X):
    reasons = model.explain(X)
    assert_allclose(
        reasons.values.sum(1) + reasons.base_values, model.decision_function(X), atol=1e-6
    )
    return reasons


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("params", NETS, ids=str)
def test_the_reasons_add_up_and_a_constant_column_has_none(wine, params, output):
    register_activation("wave", np.sin, np.cos)
    X = np.c_[wine[0], np.ones(178)]
    model = net(max_iter=12, **params).fit(X, with_output(wine[1], output))
    values = assert_adds_up(model, X[::4]).values
    assert values.shape == ((45, 14) if output == "binary" else (45, 14, 3))
    assert np.abs(values[:, -1]).max() < 1e-5
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_.argmin() == 13


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("params", [{}, {"n_estimators": 2}, {"layers": [Gated(8)]}], ids=str)
def test_they_are_the_integrated_gradients_of_the_decision(wine, params, output):
    X, y = wine[0][:, :4], with_output(wine[1], output)
    model = bare(**params, **{} if "layers" in params else {"activation": "tanh"}).fit(X, y)
    path, steps = np.outer((np.arange(400) + 0.5) / 400, X[0]), 1e-5 * np.eye(4)
    slopes = [
        (model.decision_function(path + h) - model.decision_function(path - h)) / 2e-5
        for h in steps
    ]
    # The logits of an ensemble's nets are taken to move in a straight line.
    slack = 0.05 if "n_estimators" in params else 2e-3
    assert_allclose(model.explain(X[:1]).values[0].T, np.mean(slopes, 1).T * X[0], atol=slack)


def test_the_background_is_the_training_rows():
    X = np.random.RandomState(0).normal(size=(2000, 2))
    model = net(preprocessing=TableEncoder(max_bins=0)).fit(X, X[:, 0] ** 2 > 1)
    reasons, decisions = assert_adds_up(model, X), model.decision_function(X)
    # Measured from the middle alone, the first column's share would never be negative.
    assert abs(reasons.values[:, 0].mean()) < 0.15 * decisions.std()
    assert abs(model.decision_function([[0, 0]])[0] - decisions.mean()) > 0.5 * decisions.std()


def test_a_linear_model_has_the_closed_form(wine):
    X, y = wine
    model = bare(hidden_layer_sizes=()).fit(X, y)
    assert_allclose(model.explain(X).values, X[:, :, None] * model.coefs_[0], atol=1e-12)


def test_correlated_columns_keep_their_own_credit():
    rng = np.random.RandomState(0)
    X = rng.normal(size=(1500, 1)) + 0.5 * rng.normal(size=(1500, 3))
    model = net(hidden_layer_sizes=()).fit(X, X[:, 0] > 0)
    moved = X[:5].copy()
    moved[:, 1] += 1
    change = model.explain(moved).values - model.explain(X[:5]).values
    assert_allclose(change[:, [0, 2]], 0, atol=1e-5)


def test_importances_find_the_true_columns_of_every_kind():
    rng, n = np.random.RandomState(0), 6000
    shop, good = rng.randint(300, size=n), rng.rand(n) < 0.5
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "noise"]).assign(
        shop=[f"s{level}" for level in shop],
        ticket=[f"t{level}" for level in rng.randint(3000, size=n)],
        note=[f"order {i} was very {'good' if flag else 'late'}" for i, flag in enumerate(good)],
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.randint(700, size=n), "D"),
    )
    logits = 3 * X.a * X.b + rng.normal(0, 2, 300)[shop] + 3 * good - 1.5
    model = net().fit(X, logits + rng.logistic(size=n) > 0)
    found = pd.Series(model.feature_importances_, assert_adds_up(model, X[:9]).feature_names)
    assert found[["a", "b", "shop", "note"]].min() > 0.1
    assert found[["noise", "ticket", "day"]].max() < 0.05


@pytest.mark.parametrize("width", [300, 20_000])
@pytest.mark.parametrize("streamed", [False, True])
def test_sparse_input(width, streamed):
    X = sparse.random(600, width - 1, 5 / width, "csr", random_state=0)
    y = np.arange(600) % 2
    X, model = sparse.hstack([X, y[:, None]], "csr"), net(hidden_layer_sizes=8)
    for rows in np.arange(600).reshape(-1, 20) if streamed else ():
        model.partial_fit(X[rows], y[rows], [0, 1])
    model = model if streamed else model.fit(X, y)
    assert model.feature_importances_.argmax() == width - 1
    assert_array_equal(
        assert_adds_up(model, X[:70]).values[1, :-1] != 0, X[1, :-1].toarray()[0] != 0
    )


def test_every_telling_word_counts():
    rng = np.random.RandomState(0)
    y = np.arange(4000) % 2
    words = np.c_[rng.randint(400, 5000, (4000, 5)), 2 * rng.randint(200, size=4000) + y]
    X = sparse.csr_matrix((np.ones(24_000), words.ravel(), np.arange(4001) * 6), (4000, 5000))
    importances = net(hidden_layer_sizes=8, max_iter=6).fit(X, y).feature_importances_
    assert np.mean(np.argsort(-importances)[:400] < 400) > 0.8


def test_the_mark_of_a_rare_class_counts():
    X, y = np.random.RandomState(0).normal(size=(20_000, 6)), np.arange(20_000) % 500 == 7
    X[:, 2] = y
    model = net(max_iter=6).fit(X, y)
    assert model.feature_importances_.argmax() == 2
    assert model.set_params(warm_start=True).fit(X[:1], y[:1]).feature_importances_.argmax() == 2


def test_a_streams_importances_follow_a_change():
    X, model = np.random.RandomState(0).normal(size=(300, 20, 3)), net()
    for index, batch in enumerate(X):
        model.partial_fit(batch, batch[:, int(index >= 60)] > 0, [False, True])
        if index in (59, 299):
            assert model.feature_importances_[int(index >= 60)] > 0.6


@pytest.mark.parametrize(
    "selector",
    [
        SelectFromModel(net()),
        RFE(net(), n_features_to_select=2, step=2),
        RFECV(net(), step=2, cv=2),
    ],
    ids=type,
)
def test_feature_selection(selector):
    X = np.random.RandomState(0).normal(size=(500, 6))
    assert selector.fit(X, X[:, 1] * X[:, 4] > 0).get_support(True).tolist() == [1, 4]


def test_a_model_of_format_1_is_explained_but_needs_a_refit_for_importances():
    model = pickle.loads((make.FOLDER / "format_1" / "ensemble.pkl").read_bytes())
    assert_adds_up(model, make.data("ensemble")[0])
    with pytest.raises(AttributeError, match="needs a refit"):
        _ = model.feature_importances_


class OnlyInTraining(Layer):
    def bind(self, io):
        backward = (lambda: np.copyto(io.d_x, io.d_out)) if io.training else None
        return lambda: np.copyto(io.out, io.x), backward


def test_a_layer_that_runs_backward_only_in_training_still_trains(wine):
    model = net(layers=[Dense(8), OnlyInTraining()]).fit(*wine)
    assert model.score(*wine) > 0.95
    assert not hasattr(model, "feature_importances_")


def test_the_words_of_every_class_count_among_many():
    y = np.arange(3000) % 60
    X = sparse.csr_matrix((np.ones(3000), y, np.arange(3001)), (3000, 5000))
    importances = net().fit(X, y).feature_importances_
    assert importances[30:60].sum() == pytest.approx(0.5, abs=0.05)
