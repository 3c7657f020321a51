"""fit: targets, weights, stopping, warm starts, ensembles and failures."""

import numpy as np
import pandas as pd
import pytest
from helpers import OUTPUTS, assert_same_weights, bare, net, with_output
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from skshallow import ShallowNetClassifier, list_activations
from skshallow.layers import Dense, Dropout


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["a", "b", "c"]),
        np.array(["a", "b", "c"], object),
        np.array(["AA", "Aa", "aa"]),
        np.array([-5, 0, 10**12]),
        np.array([1.0, 2.0, 3.0]),
    ],
    ids=repr,
)
def test_the_type_of_the_labels_does_not_matter(wine, classes):
    X, y = wine
    named, numbered = (net(early_stopping=True).fit(X, labels) for labels in (classes[y], y))
    assert_same_weights(named, numbered)
    assert_array_equal(named.predict(X), classes[numbered.predict(X)])


@pytest.mark.parametrize("dtype", ["category", "string", "Int64", "boolean"])
def test_labels_in_pandas_dtypes(wine, dtype):
    X, y = wine[0], (wine[1] == 1).astype(int)
    assert_same_weights(net().fit(X, pd.Series(y).astype(dtype)), net().fit(X, y))


def test_multilabel_targets_may_be_sparse(wine):
    X, y = wine[0], with_output(wine[1], "multilabel")
    model = net().fit(X, sparse.csr_matrix(y))
    assert_same_weights(model, net().fit(X, y))
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1, np.nan, 1], "NaN"),
        (["a", "b", None, "a"], "NaN or None"),
        (["a", "b", np.nan, "a"], "NaN or None"),
        ([0.1, 0.5, 0.7, 1.0], "continuous"),
        (["a", "b", 1, 2], "mixes strings and numbers"),
        ([1, 1, 1, 1], "1 class"),
        (["no", "yes", "no ", "yes"], "both 'no' and 'no '"),
        (["no", "yes", "no", "Yes"], "Spell them alike"),
        (["<=50K", ">50K", "<=50K.", ">50K"], "Spell them alike"),
        (["no", "s\u00ed", "no", "si\u0301"], "Spell them alike"),
        ([0, 1, 0], "inconsistent numbers"),
        ([[0, 2], [1, 0], [0, 1], [1, 1]], "only 0 and 1"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(ValueError, match=message):
        net().fit(np.eye(4), y)


@pytest.mark.parametrize("early_stopping", ["auto", True])
@pytest.mark.parametrize("y", [np.array([0, 1]), np.r_[np.arange(19) % 7, 7]])
def test_tiny_tables_keep_every_class_in_training(y, early_stopping):
    X = np.eye(y.max() + 1)[y]
    model = net(early_stopping=early_stopping).fit(X, y)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "neg_log_loss", "roc_auc"])
def test_early_stopping_on_a_scorer_restores_its_best_epoch(table, scoring):
    model = net(early_stopping=True, scoring=scoring).fit(*table)
    assert model.best_epoch_ == np.argmax(model.history_["val_score"]) + 1


def test_the_best_weights_are_restored_when_the_epochs_run_out(wine):
    X, y = wine
    shuffled = np.random.default_rng(0).permutation(y)
    model = bare(early_stopping=True, n_iter_no_change=100).fit(X, y, X_val=X, y_val=shuffled)
    losses = model.history_["val_loss"]
    assert model.best_epoch_ == np.argmin(losses) + 1 < model.n_iter_ == 20
    assert log_loss(shuffled, model.predict_proba(X)) == pytest.approx(min(losses), rel=1e-5)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr", lambda e, X, y: e.score(X, y)])
def test_scorers_with_a_rare_class_and_weights(wine, scoring):
    X, y = wine[0], np.r_[3, wine[1][1:]]
    model = net(scoring=scoring, class_weight="balanced", early_stopping=True).fit(X, y)
    assert np.isfinite(model.history_["val_score"]).all()


def test_a_split_by_time_is_not_taken_for_another_scale():
    X, y = np.c_[np.arange(600), np.arange(600) % 2], np.arange(600) % 2
    assert net().fit(X[:560], y[:560], X_val=X[560:], y_val=y[560:]).score(X, y) == 1


def test_the_scorer_sees_each_epochs_weights_and_temperature(table):
    history = net(scoring="neg_log_loss", early_stopping=True).fit(*table).history_
    assert_allclose(np.negative(history["val_score"]), history["val_loss"], rtol=1e-4)


def test_patience(wine):
    model = bare(tol=10, n_iter_no_change=3).fit(*wine)
    assert model.n_iter_ == 5


def test_warm_starts_add_up(wine):
    twice = bare(max_iter=3, warm_start=True, dropout=0.2).fit(*wine).fit(*wine)
    once = bare(max_iter=6, dropout=0.2).fit(*wine)
    assert twice.n_iter_ == len(twice.loss_curve_) == 6
    assert_same_weights(twice, once)


def test_warm_starts_keep_their_holdout(wine):
    model = net(warm_start=True, max_iter=3, calibration=False, random_state=None).fit(*wine)
    best = min(model.history_["val_loss"])
    model.set_params(learning_rate_init=1e-12).fit(*wine)
    assert model.history_["val_loss"][-1] == pytest.approx(best, rel=1e-5)


def test_a_warm_start_refuses_another_architecture(wine):
    model = bare(warm_start=True).fit(*wine)
    with pytest.raises(ValueError, match="hidden_layer_sizes has changed"):
        model.set_params(hidden_layer_sizes=9).fit(*wine)


@pytest.mark.parametrize("solver", ["auto", "adam", "sgd", "lbfgs"])
def test_sigmoid_layers_learn_a_parabola(solver):
    X = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    y = X[:, 1] > 2 * X[:, 0] ** 2 - 0.5
    model = net(hidden_layer_sizes=(20, 20), activation="sigmoid", solver=solver)
    assert model.fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.93


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"max_iter": 500},
        {"learning_rate_init": 1e-3},
        {"hidden_layer_sizes": (100, 50)},
        {"hidden_layer_sizes": ()},
        {"batch_size": 200},
        {"dropout": 0.2},
        {"loss": "focal"},
        *({"solver": name} for name in ["adam", "adamw", "sgd", "rmsprop", "adagrad", "lbfgs"]),
        *({"learning_rate": name} for name in ["constant", "adaptive", "cosine", "invscaling"]),
        *({"activation": name} for name in list_activations()),
    ],
    ids=str,
)
def test_common_settings_give_a_good_model(digits, params):
    X, X_test, y, y_test = train_test_split(*digits, random_state=0)
    assert net(**params).fit(X, y).score(X_test, y_test) > 0.94


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    y = np.arange(700) % 2
    X = rng.normal(size=(700, 500))
    X[:, :10] += y[:, None] * 1.2
    assert net().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.9


def test_rows_of_weight_zero_have_no_influence(table):
    X, y = table
    junk = X[:50].assign(income=1e15, city="Atlantis", age=-5)
    padded = pd.concat([junk, X]), np.r_[y[:50][::-1], y], np.r_[np.zeros(50), np.ones(len(y))]
    assert_allclose(
        net().fit(*padded).predict_proba(X), net().fit(X, y).predict_proba(X), atol=1e-5
    )


def test_the_scale_of_the_weights_does_not_matter(table):
    X, y = table
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    large, small = (net().fit(X, y, weights * scale).predict_proba(X) for scale in (1, 1 / 1024))
    assert np.abs(large - small).mean() < 0.01


@pytest.mark.parametrize("class_weight", [{0: 1, 1: 9}, "balanced"])
def test_class_weights_survive_calibration(class_weight):
    X, y = np.random.default_rng(0).normal(size=(3000, 3)), np.arange(3000) % 10 == 0
    probabilities = net(class_weight=class_weight).fit(X, y).predict_proba(X)
    assert probabilities[:, 1].mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("signal", [0, 2])
@pytest.mark.parametrize("how", ["fit", "uncalibrated", "partial_fit"])
def test_a_rare_event_keeps_its_base_rate(how, signal):
    rng = np.random.default_rng(0)
    y = rng.permutation(40_000) < 40
    X, fresh = rng.normal(size=(2, 40_000, 5)) + signal * y[:, None] * [1, 0, 0, 0, 0]
    model = net(calibration=how == "fit")
    if how == "partial_fit":
        for rows in np.arange(40_000).reshape(-1, 100):
            model.partial_fit(X[rows], y[rows], classes=[False, True])
    else:
        model.fit(X, y)
    assert 0.0006 < model.predict_proba(fresh)[:, 1].mean() < 0.0016


def test_many_rare_classes_keep_their_frequencies():
    counts = 3000 // np.arange(1, 301)
    y = np.random.default_rng(0).permutation(np.repeat(np.arange(300), counts))
    X = np.zeros((len(y), 1))
    predicted = net(max_iter=8).fit(X, y).predict_proba(X[:1])[0]
    assert np.abs(np.log(predicted * len(y) / counts)).mean() < 0.2


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 6))
    truth = 1 / (1 + np.exp(-2 * X[:, 0] - X[:, 1]))
    model = net().fit(X[:4000], rng.random(4000) < truth[:4000])
    predicted = model.predict_proba(X[4000:])[:, 1]
    fifths = np.argsort(predicted).reshape(5, -1)
    assert np.abs(predicted[fifths].mean(1) - truth[4000:][fifths].mean(1)).mean() < 0.03


def test_without_stopping_and_calibration_no_row_is_held_out(wine):
    model = net(early_stopping=False, calibration=False).fit(*wine)
    assert set(model.history_) == {"loss", "learning_rate"}
    assert model.temperature_ == 1


def test_divergence_is_named(cancer):
    with pytest.raises(ValueError, match=r"diverged.*Lower learning_rate_init"):
        bare(solver="sgd", learning_rate_init=1e3).fit(*cancer)


@pytest.mark.parametrize(
    "params", [{"max_iter": 1, "learning_rate_init": 1e-5}, {"alpha": 1e5}], ids=str
)
def test_an_untrained_net_is_reported(digits, params):
    with pytest.warns(ConvergenceWarning, match="hardly trained"):
        net(**params).fit(*digits)


def interrupt(run):
    if run.epoch % 3 == 2:
        raise KeyboardInterrupt


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_failed_refit_leaves_the_earlier_model(table, warm_start):
    X, y = table
    model = net(warm_start=warm_start).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="infinity"):
        model.fit(X.assign(age=np.inf), y)
    with pytest.raises(ValueError, match="negative"):
        model.fit(X, y, -np.ones(len(y)))
    with pytest.raises(KeyboardInterrupt):
        model.set_params(callbacks=[interrupt], max_iter=5).fit(X, y)
    assert_array_equal(model.predict_proba(X), before)


def test_a_failed_first_fit_leaves_it_unfitted(wine):
    model = net(callbacks=[interrupt])
    with pytest.raises(KeyboardInterrupt):
        model.fit(*wine)
    with pytest.raises(NotFittedError):
        model.predict(wine[0])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"hidden_layer_sizes": (8, 0)}, "hidden_layer_sizes"),
        ({"hidden_layer_sizes": 10**9}, "limit"),
        ({"n_estimators": 10**9}, "n_estimators"),
        ({"activation": "rellu"}, "Did you mean 'relu'"),
        ({"solver": "adan"}, "Did you mean 'adam'"),
        ({"alpha": -1}, "alpha"),
        ({"dropout": 1}, "dropout"),
        ({"max_iter": 2.5}, "max_iter"),
        ({"learning_rate_init": np.nan}, "learning_rate_init"),
        ({"learning_rate": 0.01}, "learning_rate_init"),
        ({"dtype": "float16"}, "dtype"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"class_weight": {"x": 2}}, "class_weight"),
        ({"layers": [Dense(4)], "activation": "tanh"}, "would be ignored"),
        ({"layers": [Dense(4), Dropout(0.1)], "solver": "lbfgs"}, "without noise"),
        ({"layers": [Dense]}, "list of Layer"),
        ({"preprocessing": None, "categorical_features": [0]}, "needs preprocessing"),
    ],
    ids=str,
)
def test_bad_parameters(wine, params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        net(**params).fit(*wine)


def test_a_class_per_row_is_refused():
    with pytest.raises(ValueError, match="Is y an id"):
        net().fit(np.zeros((100_000, 2)), np.arange(100_000))


def test_mlpclassifiers_own_parameters_get_the_new_spelling():
    with pytest.raises(TypeError, match=r"solver=SGD\(momentum="):
        ShallowNetClassifier(momentum=0.5)
    with pytest.raises(ValueError, match="solver__beta_1"):
        net().set_params(beta_1=0.5)


def test_random_state_decides_everything(table):
    seeded = [net(dropout=0.2, random_state=np.random.RandomState(3)).fit(*table) for _ in "ab"]
    assert_same_weights(*seeded)
    assert not np.allclose(net().fit(*table).coefs_[0], net(random_state=1).fit(*table).coefs_[0])


@pytest.mark.parametrize("output", OUTPUTS)
def test_an_ensemble_weighs_its_nets_for_any_n_jobs(wine, output):
    X, y = wine[0], with_output(wine[1], output)
    serial, parallel = (net(n_estimators=3, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_same_weights(serial, parallel)
    members = [member.predict_proba(X) for member in serial.estimators_]
    assert not np.allclose(members[0], members[1])
    assert_allclose(
        serial.predict_proba(X), np.average(members, 0, serial.estimator_weights_), atol=1e-12
    )


def test_an_ensembles_attributes(wine):
    model = net(n_estimators=2, hidden_layer_sizes=5).fit(*wine)
    for name in ["coefs_", "intercepts_", "history_", "loss_curve_", "best_epoch_", "temperature_"]:
        with pytest.raises(AttributeError, match=rf"estimators_\[i\].{name}"):
            getattr(model, name)
    assert model.hidden_activations(wine[0]).shape == (178, 10)
    assert model.n_iter_ == max(member.n_iter_ for member in model.estimators_)
    before = model.predict_proba(wine[0])
    assert_array_equal(model.set_weights(model.get_weights()).predict_proba(wine[0]), before)
