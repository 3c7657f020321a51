"""Rows that could fool a hold-out: copies, counts, groups, weights and rare classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_weights, held_out, net, noisy_rows, traced_peak
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn import config_context
from sklearn.metrics import balanced_accuracy_score, log_loss, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.utils.class_weight import compute_sample_weight


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_matrix])
def test_copies_of_every_row_give_the_model_of_the_rows_once(container):
    X, y = noisy_rows(400)
    rows = np.repeat(np.arange(400), 3)
    once, copied = net().fit(container(X), y), net().fit(container(X[rows]), y[rows])
    assert_allclose(copied.predict_proba(container(X)), once.predict_proba(container(X)), atol=1e-4)


@pytest.mark.parametrize("params", [{"shuffle": False}, {"batch_size": 50}], ids=str)
def test_copies_that_keep_their_places_stay_on_one_side(params):
    X, y = (np.tile(part.T, 3).T for part in noisy_rows(300))
    model, held = held_out(net(early_stopping=True, **params), X, y)
    assert set(np.unique(held[:, 0], return_counts=True)[1]) == {3}
    assert model.t_ == model.n_iter_ * (900 - len(held))


@pytest.mark.parametrize("scale", [1, 1 / 4000])
@pytest.mark.parametrize("noise", [0, 1])
def test_counts_as_weights_give_the_frequencies_that_were_counted(scale, noise):
    rng = np.random.RandomState(0)
    truth = expit(rng.normal(0, 1.5, 40)) if noise else rng.randint(2, size=40)
    levels = rng.randint(40, size=4000)
    rows = pd.DataFrame(
        {"c": [f"l{level:02}" for level in levels], "y": rng.rand(4000) < truth[levels]}
    )
    counts = rows.groupby(["c", "y"]).size().reset_index()
    model = net().fit(counts[["c"]], counts.y, counts[0] * scale)
    frequencies = rows.groupby("c").y.mean().reset_index()
    assert np.abs(model.predict_proba(frequencies[["c"]])[:, 1] - frequencies.y).mean() < 0.06


def test_one_whole_weight_on_every_row_is_no_count():
    X = (np.arange(256)[:, None] >> np.arange(8)) % 2
    y = noisy_rows(256)[1]
    assert_allclose(
        net().fit(X, y, 3).predict_proba(X), net().fit(X, y).predict_proba(X), atol=1e-4
    )


def test_a_few_products_with_many_rows_each_are_learned():
    rng = np.random.RandomState(0)
    products, labels = rng.normal(size=(60, 4)), rng.randint(2, size=60)
    rows = rng.randint(60, size=2000)
    assert net().fit(products[rows], labels[rows]).score(products, labels) == 1


@pytest.mark.parametrize("kind", ["many", "slips", "a tenth", "raters"])
def test_uneven_copies_stay_on_one_side(kind):
    (X, y), rng = noisy_rows(400), np.random.RandomState(0)
    copies = {"a tenth": np.where(np.arange(400) % 10, 1, 20), "raters": 5}
    rows = np.repeat(np.arange(400), copies.get(kind, rng.randint(1, 25, 400)))
    labels = y[rows] ^ (rng.rand(len(rows)) < {"slips": 0.02, "raters": 0.3}.get(kind, 0))
    held = held_out(net(max_iter=8), X[rows], labels)[1]
    assert len(np.unique(held[:, 0])) <= 130
    assert len(held) <= 2 * len(np.unique(held[:, 0]))


@pytest.mark.parametrize("groups", [np.zeros(400), np.full(400, np.nan), noisy_rows(400)[1]])
def test_groups_that_leave_nothing_to_hold_out_give_way_to_rows(groups):
    assert "val_loss" in net().fit(*noisy_rows(400), groups=groups).history_


def test_bestsellers_among_single_rows_are_no_copies():
    X, y = noisy_rows(500)
    rows = np.r_[:500, np.repeat(np.arange(4), 40), 4:20, 4:9]
    held = held_out(net(max_iter=8), X[rows], y[rows])[1]
    assert np.isin(held[:, 0], X[:4, 0]).mean() > 0.1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_one_heavy_row_is_never_the_holdout():
    X, y = noisy_rows(200)
    weights = np.r_[500.5, np.ones(199)]
    for seed in range(8):
        assert X[0, 0] not in held_out(net(max_iter=1, random_state=seed), X, y, weights)[1][:, 0]


@pytest.mark.parametrize("form", [np.asarray, list, lambda g: pd.Series(g).map("p{}".format)])
@pytest.mark.parametrize("n_groups", [3, 60])
def test_a_group_stays_on_one_side(form, n_groups):
    X, y = noisy_rows(600)
    groups = np.arange(600) % n_groups
    held = np.isin(X[:, 0], held_out(net(max_iter=2), X, y, groups=form(groups))[1][:, 0])
    assert 0 < held.mean() < 0.5
    assert not set(groups[held]) & set(groups[~held])


def test_a_class_in_one_group_is_trained_on():
    X, _ = noisy_rows(120)
    groups = np.arange(120) // 10
    y = np.where(groups < 6, groups, 6)
    model = net().fit(X + 9 * np.eye(8)[y], y, groups=groups)
    assert model.score(X + 9 * np.eye(8)[y], y) == 1


def test_groups_are_routed_and_checked():
    X, y = noisy_rows(200)
    groups = np.arange(200) // 4
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(net(), {}, cv=GroupKFold(2)).fit(X, y, groups=groups)
    assert_same_weights(search.best_estimator_, net().fit(X, y, groups=groups))
    with pytest.raises(ValueError, match="groups is shaped"):
        net().fit(X, y, groups=groups[1:])


@pytest.mark.parametrize("how", ["class_weight", "sample_weight", "partial_fit"])
def test_balanced_weights_shift_the_logits_and_keep_the_ranking(how):
    X, y = noisy_rows(2000, offset=-4)
    if how == "partial_fit":
        plain, balanced = net(), net(class_weight="balanced")
        for rows in np.arange(2000).reshape(-1, 100):
            for model in plain, balanced:
                model.partial_fit(X[rows], y[rows], [0, 1])
    elif how == "class_weight":
        plain, balanced = net().fit(X, y), net(class_weight="balanced").fit(X, y)
    else:
        plain, balanced = net().fit(X, y), net().fit(X, y, compute_sample_weight("balanced", y))
    shift = balanced.decision_function(X) - plain.decision_function(X)
    assert_allclose(shift, np.log((1 - y.mean()) / y.mean()), atol=1e-3)


def test_scorers_and_callbacks_see_the_weighted_classes():
    X, y = noisy_rows(2000, offset=-4)
    means = []
    model = net(
        class_weight="balanced",
        scoring="balanced_accuracy",
        callbacks=[lambda run: means.append(run.model.predict(X).mean())],
    ).fit(X, y)
    assert np.nanmax(model.history_["val_score"]) > 0.65
    assert min(means[2:]) > 3 * y.mean()


@pytest.mark.parametrize("routing", [False, True])
def test_a_scorer_that_takes_no_weights(table, routing):
    scorer = make_scorer(lambda y, predicted: balanced_accuracy_score(y, predicted))
    with config_context(enable_metadata_routing=routing):
        model = net(scoring=scorer, class_weight="balanced").fit(*table)
    assert np.nanmax(model.history_["val_score"]) > 0.8


def test_a_rare_label_leaves_the_score_defined():
    X, y = noisy_rows(500)
    model = net(scoring="roc_auc", early_stopping=True).fit(X, np.c_[y, np.arange(500) == 7] * 1)
    assert model.best_epoch_ == np.argmax(model.history_["val_score"]) + 1


def test_an_undefined_score_gives_way_to_the_loss(table):
    with pytest.warns(UserWarning, match="so the loss is watched"):
        model = net(scoring=lambda *_: np.nan, early_stopping=True).fit(*table)
    assert model.best_epoch_ == np.argmin(model.history_["val_loss"]) + 1


def test_validation_rows_of_an_unknown_class(table):
    X, y = table
    odd = np.where(np.arange(400) == 0, "moved", y)
    with pytest.warns(UserWarning, match="1 of the 400 rows of y_val, such as 'moved'"):
        model = net().fit(X, y, X_val=X, y_val=odd)
    assert_same_weights(model, net().fit(X, y, X_val=X[1:], y_val=y[1:]))
    with pytest.raises(ValueError, match="none of the classes"):
        net().fit(X, y, X_val=X, y_val=np.char.upper(y))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_many_classes_are_validated_in_fixed_memory():
    y = np.arange(12_000) % 4000
    X, model = (
        np.random.RandomState(0).normal(size=(12_000, 2)),
        net(hidden_layer_sizes=2, max_iter=1),
    )
    all_logits = 12_000 * 4000 * 4
    assert traced_peak(lambda: model.fit(X, y, X_val=X, y_val=y)) < all_logits
    assert model.history_["val_loss"][0] == pytest.approx(
        log_loss(y[:4000], model.predict_proba(X[:4000])), abs=0.05
    )


def test_too_many_columns_are_refused_before_any_is_looked_at():
    X = sparse.csr_matrix((np.ones(100), np.arange(100), np.arange(101)), (100, 2**28))

    def fit():
        with pytest.raises(ValueError, match="268,435,456 columns"):
            net().fit(X, np.arange(100) % 2)

    assert traced_peak(fit) < 10**6


def test_validation_fraction_zero(wine):
    assert "val_loss" not in net(validation_fraction=0).fit(*wine).history_
    with pytest.raises(ValueError, match="needs X_val"):
        net(validation_fraction=0, early_stopping=True).fit(*wine)


def test_the_saved_footprint_cannot_tell_who_was_in_the_table():
    X, y = noisy_rows(6000)
    model = pickle.loads(pickle.dumps(net(max_iter=1).fit(X[:3000], y[:3000])))
    known_as_new = held_out(model.set_params(warm_start=True, validation_fraction=0.99), X, y)[1]
    assert_array_equal(np.isin(known_as_new[:, 0], X[:3000, 0]), False)
    assert 0.15 < len(known_as_new) / 3000 < 0.35
