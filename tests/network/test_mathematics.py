"""The engine against formulas written out here, and against MLPClassifier."""

import copy

import numpy as np
import pytest
from helpers import OUTPUTS, bare, with_output
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.neural_network import MLPClassifier

from skshallow import ShallowNetClassifier
from skshallow.optimizers import SGD, Adagrad, AdamW, RMSprop

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

XOR_X, XOR_Y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])


def gradients(weights, X, y, alpha=0.0, row_weights=1.0):
    W1, b1, W2, b2 = weights
    m = len(X)
    A1 = np.tanh(X @ W1 + b1)
    dZ2 = (expit(A1 @ W2 + b2) - y[:, None]) * row_weights
    dZ1 = (dZ2 @ W2.T) * (1 - A1**2)
    return [(X.T @ dZ1 + alpha * W1) / m, dZ1.mean(0), (A1.T @ dZ2 + alpha * W2) / m, dZ2.mean(0)]


def xor_net(**params):
    """Return a 2-3-1 net that will go on from known weights, and those weights."""
    fixed = {"activation": "tanh", "dtype": "float64", "shuffle": False, "warm_start": True}
    model = bare(hidden_layer_sizes=3, **fixed | {"alpha": 0, "batch_size": 4} | params)
    rng = np.random.default_rng(1)
    weights = [rng.normal(size=shape) for shape in [(2, 3), 3, (3, 1), 1]]
    return model.fit(XOR_X, XOR_Y).set_weights(weights), weights


def assert_weights(model, expected, atol=1e-12):
    for actual, wanted in zip(model.get_weights(), expected, strict=True):
        assert_allclose(actual, wanted, rtol=0, atol=atol)


@pytest.mark.parametrize("batch_size", [4, 1])
@pytest.mark.parametrize("alpha", [0, 0.05])
def test_gradient_descent_follows_the_formulas(batch_size, alpha):
    model, weights = xor_net(
        solver=SGD(momentum=0),
        learning_rate_init=0.3,
        batch_size=batch_size,
        alpha=alpha,
        max_iter=50,
        n_iter_no_change=50,
    )
    for _ in range(50):
        for rows in np.arange(4).reshape(-1, batch_size):
            steps = gradients(weights, XOR_X[rows], XOR_Y[rows], alpha)
            weights = [w - 0.3 * step for w, step in zip(weights, steps, strict=True)]
    assert_weights(model.fit(XOR_X, XOR_Y), weights)


def test_weighted_losses_are_divided_by_the_mean_weight():
    model, weights = xor_net(solver=SGD(momentum=0), batch_size=1, max_iter=1)
    sample_weight = np.array([1.0, 2, 3, 10])
    for row in range(4):
        steps = gradients(weights, XOR_X[[row]], XOR_Y[[row]], 0, sample_weight[row] / 4)
        weights = [w - 0.01 * step for w, step in zip(weights, steps, strict=True)]
    assert_weights(model.fit(XOR_X, XOR_Y, sample_weight), weights)


def adamw(w, g, state, t):
    m = state["m"] = 0.9 * state.get("m", 0) + 0.1 * g
    v = state["v"] = 0.999 * state.get("v", 0) + 0.001 * g**2
    rate = 0.01 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t)
    return w * (1 - 0.01 * 0.5 * (w.ndim == 2)) - rate * m / (np.sqrt(v) + 1e-8)


def rmsprop(w, g, state, t):
    v = state["v"] = 0.9 * state.get("v", 0) + 0.1 * g**2
    return w - 0.01 * g / (np.sqrt(v) + 1e-7)


def adagrad(w, g, state, t):
    v = state["v"] = state.get("v", 0) + g**2
    return w - 0.01 * g / (np.sqrt(v) + 1e-7)


@pytest.mark.parametrize(
    ("solver", "rule"),
    [
        (AdamW(weight_decay=0.5), adamw),
        (RMSprop(), rmsprop),
        (Adagrad(), adagrad),
        (SGD(0, clip_value=0.02), lambda w, g, state, t: w - 0.01 * g.clip(-0.02, 0.02)),
    ],
)
def test_optimizers_follow_their_formulas(solver, rule):
    model, weights = xor_net(solver=solver, max_iter=10)
    states = [{} for _ in weights]
    for t in range(1, 11):
        parts = zip(weights, gradients(weights, XOR_X, XOR_Y), states, strict=True)
        weights = [rule(*part, t) for part in parts]
    assert_weights(model.fit(XOR_X, XOR_Y), weights)


def test_clip_norm_bounds_the_whole_step():
    model, before = xor_net(solver=SGD(0, clip_norm=1e-3), max_iter=1)
    after = model.fit(XOR_X, XOR_Y).get_weights()
    step = np.concatenate([(a - b).ravel() for a, b in zip(after, before, strict=True)])
    assert np.linalg.norm(step) == pytest.approx(0.01 * 1e-3)


def mlp_weights(mlp):
    return [array for pair in zip(mlp.coefs_, mlp.intercepts_, strict=True) for array in pair]


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize(
    "params",
    [
        {"solver": "adam"},
        {"solver": "adam", "activation": "tanh", "beta_1": 0.7, "epsilon": 1e-5},
        {"solver": "sgd", "activation": "logistic"},
        {"solver": "sgd", "nesterovs_momentum": False, "activation": "identity"},
        {"solver": "sgd", "momentum": 0},
    ],
)
def test_steps_follow_mlpclassifier(wine, output, params):
    X, y = wine[0], with_output(wine[1], output)
    mlp = MLPClassifier((7, 5), batch_size=32, shuffle=False, alpha=0.1, random_state=0, **params)
    mlp.set_params(max_iter=1, n_iter_no_change=100, warm_start=True).fit(X, y)
    ours = ShallowNetClassifier.from_mlp(mlp.set_params(max_iter=30)).fit(X, y)
    assert_weights(ours, mlp_weights(mlp.fit(X, y)), atol=1e-9)


@pytest.mark.parametrize("schedule", ["invscaling", "adaptive"])
def test_sgd_schedules_follow_mlpclassifier(wine, schedule):
    params = {"solver": "sgd", "learning_rate": schedule, "learning_rate_init": 0.1, "alpha": 0}
    mlp = MLPClassifier(6, tol=0.02, n_iter_no_change=2, shuffle=False, random_state=0, **params)
    start = copy.deepcopy(mlp).set_params(max_iter=1, learning_rate_init=1e-300).fit(*wine)
    ours = ShallowNetClassifier.from_mlp(mlp).set_params(dtype="float64", warm_start=True)
    # MLPClassifier's initial weights, as a model that has seen no rows.
    start.t_, start.loss_curve_, start.n_iter_ = 0, [], 0
    ours = ShallowNetClassifier.from_mlp(start).set_params(**ours.get_params(deep=False))
    ours.fit(*wine), mlp.fit(*wine)
    assert ours.n_iter_ == mlp.n_iter_
    assert_weights(ours, mlp_weights(mlp), atol=1e-9)


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
def test_from_mlp_predicts_the_same(wine, output, solver, activation):
    X, y = wine[0], with_output(wine[1], output)
    mlp = MLPClassifier((6, 4), activation, solver=solver, max_iter=15, random_state=0).fit(X, y)
    ours = ShallowNetClassifier.from_mlp(mlp)
    assert_allclose(ours.predict_proba(X), mlp.predict_proba(X), rtol=0, atol=1e-10)
    assert_array_equal(ours.predict(X), mlp.predict(X))
    assert ours.coefs_[0].dtype == np.float64


def test_from_mlp_of_an_unfitted_model_has_no_extras(wine):
    ours = ShallowNetClassifier.from_mlp(
        MLPClassifier(early_stopping=True, learning_rate="adaptive")
    )
    assert (ours.preprocessing, ours.calibration, ours.dtype) == (None, False, "float32")
    assert (ours.scoring, ours.learning_rate) == ("accuracy", "constant")
    assert ours.fit(*wine).temperature_ == 1


@pytest.mark.parametrize("solver", ["sgd", "adam", "lbfgs"])
def test_sparse_products_equal_dense_ones(solver):
    X = sparse.random(120, 400, 0.02, "csr", random_state=0)
    y = np.arange(120) % 3
    params = {"solver": solver, "dtype": "float64", "max_iter": 5}
    assert_weights(bare(**params).fit(X, y), bare(**params).fit(X.toarray(), y).get_weights(), 1e-9)


def test_wide_sparse_steps_equal_dense_ones_where_nothing_decays():
    X = sparse.random(60, 5000, 0.002, "csr", random_state=0)
    y = np.arange(60) % 3
    params = {"solver": SGD(0), "alpha": 0, "dtype": "float64", "max_iter": 3}
    assert_weights(bare(**params).fit(X, y), bare(**params).fit(X.toarray(), y).get_weights())


def test_wide_sparse_steps_leave_untouched_rows_alone():
    X = sparse.random(60, 5000, 0.002, "csr", random_state=0)
    model = bare(warm_start=True, alpha=0.1).fit(X, np.arange(60) % 3)
    before = model.get_weights()[0]
    changed = (model.fit(X, np.arange(60) % 3).coefs_[0] != before).any(1)
    assert_array_equal(changed, X.getnnz(0) > 0)
