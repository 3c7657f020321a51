"""monotonic_cst holds for every input."""

import numpy as np
import pandas as pd
import pytest
from helpers import net, reloaded
from scipy import sparse
from scipy.special import expit

from skshallow import activations, register_activation
from skshallow.layers import (
    Activation,
    BatchNormalization,
    Dense,
    Dropout,
    LayerNormalization,
    PReLU,
    Residual,
    Sequential,
)

SWEEP = np.r_[-1e12, -1e4, -999, np.linspace(-6, 6, 120), 1e4, 1e12]


def wavy(n_rows=500):
    """The labels rise with "up" and fall with "down", but only on the whole."""
    rng = np.random.RandomState(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["up", "down", "free"])
    X["free"] += X.up
    logits = 2 * X.up + 3 * np.sin(4 * X.up) - X.down + 2 * np.sin(3 * X.down) + X.free**2 - 2
    X.loc[::9, "down"] = -999
    return X, rng.rand(n_rows) < expit(logits)


def worst_violation(model, X, container=lambda X: X):
    worst = 0
    for column, sign in ("up", 1), ("down", -1):
        rows = (
            X[:12].loc[np.repeat(np.arange(12), len(SWEEP))].assign(**{column: np.tile(SWEEP, 12)})
        )
        scores = model.decision_function(container(rows)).reshape(12, -1)
        worst = max(worst, (-sign * np.diff(scores) / (1 + np.abs(scores[:, 1:]))).max())
    return worst


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"hidden_layer_sizes": ()},
        {"hidden_layer_sizes": (16, 9, 8), "activation": "tanh"},
        {"solver": "lbfgs", "max_iter": 30},
        {"n_estimators": 3, "class_weight": "balanced"},
        {"layers": [BatchNormalization(), Dense(16), PReLU(), Dropout(0.1)]},
        {"layers": [Dense(8), Residual([Sequential([Dense(15), Activation("elu")]), Dense(8)])]},
    ],
    ids=str,
)
def test_no_input_violates_the_constraints(params):
    X, y = wavy()
    model = net(monotonic_cst={"up": 1, "down": -1}, **params).fit(X, y)
    assert worst_violation(model, X) < 1e-12
    assert model.score(X, y) > 0.66


def test_the_free_net_does_violate_them():
    X, y = wavy()
    assert worst_violation(net().fit(X, y), X) > 0.01


def test_streams_and_warm_starts_against_the_constraint():
    X, y = wavy()
    model = net(monotonic_cst=[1, -1, 0])
    for rows in np.arange(500).reshape(-1, 25):
        model = reloaded(model.partial_fit(X.loc[rows], ~y[rows], [False, True]))
    assert worst_violation(model, X) < 1e-12
    assert worst_violation(model.set_params(warm_start=True).fit(X, ~y), X) < 1e-12
    with pytest.raises(ValueError, match="monotonic_cst has changed"):
        model.set_params(monotonic_cst=None).fit(X, y)


@pytest.mark.parametrize("preprocessing", ["auto", None])
def test_wide_sparse_input(preprocessing):
    def widened(X):
        return sparse.hstack(
            [sparse.csr_matrix(X.clip(-50)), sparse.csr_matrix((len(X), 4200))], "csr"
        )

    X, y = wavy(200)
    model = net(monotonic_cst={0: 1, 1: -1}, preprocessing=preprocessing, hidden_layer_sizes=6)
    assert worst_violation(model.fit(widened(X), y), X, widened) < 1e-12


@pytest.mark.parametrize("name", activations.list_activations())
def test_an_activation_that_says_so_never_falls(name):
    g = activations.registry.get(name)
    assert g.monotonic == (g.derivative(np.linspace(-9, 9, 999)).min() >= 0)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"activation": "gelu"}, "with GELU"),
        ({"activation": "wave"}, "with wave"),
        ({"layers": [Dense(4), Residual([LayerNormalization()])]}, "with LayerNormalization"),
        ({"monotonic_cst": {"city": 1}}, "'city'"),
        ({"monotonic_cst": {"wage": 1}}, r"\['wage'\]"),
        ({"monotonic_cst": [1, 0]}, "each of the 5 columns"),
        ({"monotonic_cst": {"age": 2}}, "-1, 0 or 1"),
    ],
)
def test_what_cannot_keep_the_guarantee_is_refused_by_name(table, params, message):
    register_activation("wave", np.sin, np.cos)
    with pytest.raises(ValueError, match=message):
        net(**{"monotonic_cst": {"age": 1}} | params).fit(*table)


def test_three_classes_and_contrary_weights_are_refused(wine):
    with pytest.raises(ValueError, match="needs two classes"):
        net(monotonic_cst={0: 1}).fit(*wine)
    model = net(monotonic_cst={0: 1}).fit(wine[0], wine[1] == 0)
    with pytest.raises(ValueError, match="would break monotonic_cst"):
        model.set_weights([-array for array in model.get_weights()])
