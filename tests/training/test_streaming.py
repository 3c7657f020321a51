"""partial_fit."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_weights, bare, customers, net, reloaded, with_output
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from skshallow.layers import BatchNormalization, Dense


def feed(model, X, y, size=1, passes=1):
    classes = np.unique(y)
    for start in list(range(0, len(y), size)) * passes:
        model.partial_fit(X[start : start + size], y[start : start + size], classes=classes)
    return model


@pytest.mark.parametrize("name", ["cancer", "digits", "table"])
def test_two_one_row_passes_come_near_fit(request, name):
    X, y = customers(900) if name == "table" else request.getfixturevalue(name)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.35, random_state=0)
    streamed = feed(net(), X, y, passes=2).score(X_test, y_test)
    assert streamed >= net().fit(X, y).score(X_test, y_test) - 0.03


@pytest.mark.parametrize("first", [0.0, np.nan])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_a_column_that_varies_only_later_is_learned(first, scale):
    X = np.random.default_rng(0).normal(size=(1500, 2))
    y = X[:, 0] > 0
    X[:, 0] *= scale
    X[:100, 0] = first
    assert feed(net(), X, y, 50, 2).score(X[100:], y[100:]) > 0.95


@pytest.mark.parametrize("first", ["a", None])
def test_a_category_that_comes_only_later_is_learned(first):
    levels = np.r_[[first] * 20, np.random.default_rng(0).choice(list("bcde"), 600)]
    X, y = pd.DataFrame({"kind": levels}), np.isin(levels, ["b", "d"])
    assert feed(net(), X, y, 20).score(X[20:], y[20:]) == 1


@pytest.mark.parametrize("start", [[999_999], [0, 9999], [-1000] * 100], ids=len)
def test_the_scale_recovers_from_its_first_rows(start):
    X = np.random.default_rng(0).normal(size=(1000, 2))
    y = X[:, 0] > 0
    X[: len(start), 0] = start
    assert feed(net(), X, y, passes=2).score(X[100:], y[100:]) > 0.95


def test_many_levels_whose_type_changes_from_batch_to_batch():
    model = net().partial_fit(pd.DataFrame({"c": ["A"]}), [0], classes=[0, 1])
    X, y = pd.DataFrame({"c": np.arange(3000) % 50}), np.arange(3000) % 2
    assert feed(model, X, y, 50).score(X, y) == 1


def test_a_net_from_mlp_keeps_its_base_rate():
    X = np.random.default_rng(0).normal(size=(2000, 3))
    y = X[:, 0] > 1.5
    mlp = MLPClassifier(learning_rate_init=0.02, tol=0.01, random_state=0).fit(X, y)
    model = feed(net().from_mlp(mlp).set_params(solver="auto"), X[:400], y[:400], 20)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.2)


def test_predictions_between_batches_are_up_to_date(wine):
    model = net()
    for _ in range(3):
        twin = reloaded(model.partial_fit(*wine, classes=[0, 1, 2]))
        for X in (wine[0], wine[0][:1], wine[0].astype(np.float32)):
            assert_array_equal(model.predict_proba(X), twin.predict_proba(X))


def test_sparse_batches(digits):
    X, y = sparse.csr_matrix(digits[0]), digits[1]
    assert feed(net(), X[:1200], y[:1200], 20, 3).score(X[1200:], y[1200:]) > 0.88


def test_multilabel_and_ensembles(wine):
    X, y = wine[0], with_output(wine[1], "multilabel")
    model = net(n_estimators=2)
    for _ in range(30):
        model.partial_fit(X, y)
    assert model.score(X, y) > 0.97


def test_batch_normalization_with_one_row_batches(wine):
    order = np.random.default_rng(0).permutation(178)
    model = net(layers=[Dense(16, "relu"), BatchNormalization()])
    assert feed(model, wine[0][order], wine[1][order], passes=3).score(*wine) > 0.95


def test_it_goes_on_from_an_early_stopped_fit(wine):
    model = net(early_stopping=True).fit(*wine)
    before = model.get_weights()
    model.set_params(learning_rate_init=1e-9).partial_fit(*wine)
    assert_allclose(model.coefs_[0], before[0], atol=1e-6)
    assert model.temperature_ == 1
    assert model.set_params(learning_rate_init="auto").partial_fit(*wine).score(*wine) > 0.97


def test_batches_may_hold_any_subset_of_the_declared_classes():
    X, y = np.eye(4), np.array(list("abcd"))
    model = net().partial_fit(X[:1], y[:1], classes=list("dcba"))
    for _ in range(50):
        model.partial_fit(X[:2], y[:2]).partial_fit(X[2:], y[2:])
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"y": ["e"]}, "'e' is not among"),
        ({"classes": ["a", "x"]}, "differs"),
        ({"X": [[np.inf, 0]]}, "infinity"),
        ({"X": [[0, 0, 0]]}, "3 features"),
    ],
)
def test_a_bad_batch_leaves_no_trace(batch, message):
    model, twin = (feed(net(), np.eye(2), np.array(["a", "b"])) for _ in "ab")
    with pytest.raises(ValueError, match=message):
        model.partial_fit(**{"X": [[5, 5]], "y": ["a"]} | batch)
    assert_same_weights(model.partial_fit([[1, 2]], ["b"]), twin.partial_fit([[1, 2]], ["b"]))


def test_a_diverging_batch_is_rolled_back(cancer):
    model = bare(solver="sgd", learning_rate_init=1e-9).partial_fit(*cancer, classes=[0, 1])
    before = copy.deepcopy(model)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate_init=1e6).partial_fit(*cancer)
    assert_same_weights(model, before)


def test_the_weights_of_one_row_batches_count():
    model = net()
    for _ in range(300):
        model.partial_fit([[1.0]], [0], classes=[0, 1], sample_weight=[1])
        model.partial_fit([[1.0]], [1], sample_weight=[100])
    assert model.predict_proba([[1.0]])[0, 1] == pytest.approx(100 / 101, abs=0.01)


@pytest.mark.parametrize("params", [{}, {"dropout": 0.3, "batch_size": 8}, {"n_estimators": 2}])
def test_saving_does_not_change_what_follows(table, params):
    X, y = table
    model = feed(net(**params), X[:100], y[:100], 25)
    twins = [reloaded(model), copy.deepcopy(model), copy.copy(model)]
    feed(model, X[100:], y[100:], 25)
    for twin in twins:
        assert_array_equal(
            feed(twin, X[100:], y[100:], 25).predict_proba(X), model.predict_proba(X)
        )


def test_the_saved_size_stays_bounded(wine):
    model = feed(net(), *wine, passes=4)
    size = len(pickle.dumps(model))
    assert len(pickle.dumps(feed(model, *wine, passes=12))) <= size + 20
    assert model.n_iter_ == 16 * 178


def test_what_partial_fit_cannot_do(wine):
    assert not hasattr(net(solver="lbfgs"), "partial_fit")
    with pytest.raises(ValueError, match="classes must be passed"):
        net().partial_fit(*wine)
    with pytest.raises(ValueError, match="partial_fit has no end"):
        net(learning_rate="cosine").partial_fit(*wine, classes=[0, 1, 2])
