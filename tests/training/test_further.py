"""Training a fitted model further does no harm."""

import copy
import pickle

import numpy as np
import pytest
from helpers import assert_same_weights, held_out, net, noisy_rows, reloaded
from numpy.testing import assert_array_equal
from sklearn.metrics import log_loss

from skshallow.callbacks import ModelCheckpoint


def loss(model, X, y):
    return log_loss(y, model.predict_proba(X))


@pytest.mark.parametrize(
    "params", [{}, {"class_weight": "balanced"}, {"warm_start": True}], ids=str
)
def test_one_more_row_changes_next_to_nothing(digits, params):
    X, y = digits
    model = net(**params).fit(X[:1200], y[:1200])
    before = loss(model, X[1201:], y[1201:])
    model.partial_fit(X[1200:1201], y[1200:1201])
    assert loss(model, X[1201:], y[1201:]) == pytest.approx(before, rel=0.01)


@pytest.mark.parametrize("from_the_start", [False, True])
@pytest.mark.parametrize("growing", [False, True])
def test_month_after_month(from_the_start, growing):
    X, y = noisy_rows(9000)
    model = net(warm_start=from_the_start).fit(X[:1500], y[:1500])
    first = loss(model, X[4000:], y[4000:])
    for end in range(2000, 4001, 500):
        rows = slice(0 if growing else end - 500, end)
        model = reloaded(model).set_params(warm_start=True).fit(X[rows], y[rows])
        assert loss(model, X[4000:], y[4000:]) < first + 0.01


@pytest.mark.parametrize("groups", [None, np.arange(3000) // 3], ids=["rows", "groups"])
@pytest.mark.parametrize("from_the_start", [False, True])
def test_it_never_validates_on_rows_that_it_trained_on(from_the_start, groups):
    X, y = noisy_rows(3000)
    model, trained = net(max_iter=4, warm_start=from_the_start), set()
    for end in range(600, 3001, 600):
        rows = np.random.RandomState(end).permutation(end)
        options = {} if groups is None else {"groups": groups[rows]}
        held = set(held_out(model, X[rows], y[rows], **options)[1][:, 0])
        assert len(held) > 20
        assert not held & trained
        trained |= set(X[:end, 0]) - (held if model.warm_start else set())
        model.set_params(warm_start=True)


@pytest.mark.parametrize("how", ["fit", "partial_fit"])
@pytest.mark.parametrize("weighted_first", [False, True])
def test_the_base_rate_survives_a_change_of_sampling(how, weighted_first):
    X, y = noisy_rows(9000, offset=-3)
    thinned = np.where(y == 1, 1, 10.0 * (np.arange(9000) % 10 == 0))
    first, second = (thinned, np.ones(9000))[:: 1 if weighted_first else -1]
    model = net().fit(X[:6000], y[:6000], first[:6000]).set_params(warm_start=True)
    getattr(model, how)(
        X[6000:], y[6000:], sample_weight=second[6000:] if not weighted_first else None
    )
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.15)


def test_a_new_class_weight_acts_at_once():
    X, y = noisy_rows(3000, offset=-3)
    model = net().fit(X[:2500], y[:2500]).set_params(warm_start=True, class_weight="balanced")
    p = model.fit(X[2500:], y[2500:]).predict_proba(X)[:, 1]
    assert (p[y == 1].mean() + p[y == 0].mean()) / 2 == pytest.approx(0.5, abs=0.05)


def test_a_table_that_dwarfs_a_short_stream_is_learned_in_full(digits):
    X, y = digits
    model = net().partial_fit(X[:50], y[:50], range(10)).set_params(warm_start=True)
    assert loss(model.fit(X[50:1200], y[50:1200]), X[1200:], y[1200:]) < 0.25


def test_a_warm_start_follows_a_change():
    X, y = noisy_rows(4000)
    model = (
        net()
        .fit(X[:1000], y[:1000])
        .set_params(warm_start=True)
        .fit(X[1000:3000], 1 - y[1000:3000])
    )
    assert model.score(X[3000:], 1 - y[3000:]) > 0.68


@pytest.mark.parametrize("max_iter", ["auto", 200])
def test_the_same_rows_again_are_trained_on_gently_and_not_validated(max_iter):
    X, y = noisy_rows(5000)
    model = net(max_iter=max_iter).fit(X[:1000], y[:1000])
    before, epochs = loss(model, X[1000:], y[1000:]), model.n_iter_
    model.set_params(warm_start=True).fit(X[:1000], y[:1000])
    assert np.isnan(model.history_["val_loss"][epochs:]).all()
    assert loss(model, X[1000:], y[1000:]) < before + 0.005
    with pytest.warns(UserWarning, match="Pass new rows as X_val"):
        model.set_params(early_stopping=True).fit(X[:1000], y[:1000])


def test_the_starting_weights_compete(table):
    model = net(warm_start=True).fit(*table)
    before = copy.deepcopy(model)
    model.set_params(max_iter=2, learning_rate="constant", learning_rate_init=3.0).fit(*table)
    assert model.best_epoch_ == before.n_iter_
    assert_same_weights(model, before)


@pytest.mark.parametrize("how", ["partial_fit", "warm start", "stream", "reloaded"])
def test_rows_of_one_class_never_replace_the_best_checkpoint(tmp_path, how):
    X, y = noisy_rows(1500)
    best = ModelCheckpoint(tmp_path / "best.pkl", save_best_only=True, overwrite=how == "reloaded")
    model = net(callbacks=[best], warm_start=how == "warm start")
    model.partial_fit(X[:1000], y[:1000], [0, 1]) if how == "stream" else model.fit(
        X[:1000], y[:1000]
    )
    saved, positives = best.path.read_bytes(), np.flatnonzero(y[1000:]) + 1000
    model = reloaded(model) if how == "reloaded" else model
    for _ in range(5):
        (model.fit if how == "warm start" else model.partial_fit)(X[positives], y[positives])
    assert best.path.read_bytes() == saved


def test_a_checkpoint_follows_a_warm_start_on_harder_rows(tmp_path):
    X, y = noisy_rows(3000)
    best = ModelCheckpoint(tmp_path / "best.pkl", save_best_only=True)
    model = net(callbacks=[best], warm_start=True).fit(X[:1000], X[:1000, 5] > 0)
    model.fit(X[1000:], y[1000:] > 0)
    assert_array_equal(pickle.loads(best.path.read_bytes()).predict(X), model.predict(X))


def test_a_name_may_become_its_object_between_warm_starts(wine):
    model = net(activation="leaky_relu", warm_start=True, max_iter=2).fit(*wine)
    model.set_params(activation__negative_slope=0.01, preprocessing__decorrelate=True).fit(*wine)
    assert model.n_iter_ == 4
    with pytest.raises(ValueError, match="activation has changed"):
        model.set_params(activation__negative_slope=0.2).fit(*wine)
