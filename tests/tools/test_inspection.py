import numpy as np
import pytest
from helpers import assert_same_weights, bare, net, reloaded
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from skshallow.inspection import trace
from skshallow.layers import Dense, Dropout, Residual
from skshallow.optimizers import SGD

X, Y = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
WEIGHTS = [np.random.RandomState(1).normal(size=shape) for shape in [(2, 3), 3, (3, 1), 1]]


def textbook(**params):
    model = bare(hidden_layer_sizes=3, activation="tanh", dtype="float64", max_iter=0, **params)
    return model.fit(X, Y).set_weights(WEIGHTS)


@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [2]])
def test_the_trace_follows_the_two_layer_derivation(rows):
    (W1, b1, W2, b2), x, y, m = WEIGHTS, X[rows], Y[rows, None], len(rows)
    Z1 = x @ W1 + b1
    Z2 = np.tanh(Z1) @ W2 + b2
    dZ2 = expit(Z2) - y
    dZ1 = dZ2 @ W2.T * (1 - np.tanh(Z1) ** 2)
    expected = [
        (Z1, np.tanh(Z1), dZ1, x.T @ dZ1 / m, dZ1.mean(0)),
        (Z2, expit(Z2), dZ2, np.tanh(Z1).T @ dZ2 / m, dZ2.mean(0)),
    ]
    for layer, arrays in zip(trace(textbook(dropout=0.5), x, Y[rows]), expected, strict=True):
        for name, array in zip(["Z", "A", "dZ", "dW", "db"], arrays, strict=True):
            assert_allclose(getattr(layer, name), array, atol=1e-12)


def test_the_traced_gradient_is_the_step_that_training_takes():
    model = textbook(solver=SGD(momentum=0), alpha=0, learning_rate_init=0.5)
    hidden, output = trace(model, X, Y)
    steps = hidden.dW, hidden.db, output.dW, output.db
    for new, old, step in zip(model.partial_fit(X, Y).get_weights(), WEIGHTS, steps, strict=True):
        assert_allclose(new, old - 0.5 * step, atol=1e-12)


def test_a_nested_net_is_traced_and_left_as_it_is(wine):
    model = net(layers=[Dense(4, "relu"), Residual([Dense(4, use_bias=False), Dropout(0.5)])]).fit(
        *wine
    )
    before = reloaded(model)
    first, inner, output = layers = trace(model, *wine)
    assert first.Z.min() < 0 == first.A.min()
    assert inner.db is None
    assert_allclose(softmax(output.Z / model.temperature_, 1), model.predict_proba(wine[0]))
    assert "Layer 3 (softmax)\n Z  (178, 3)" in repr(layers)
    assert_same_weights(model, before)


def test_max_iter_0_builds_a_net_that_can_be_trained(wine, capsys):
    model = net(max_iter=0).fit(*wine)
    assert (model.n_iter_, model.loss_curve_, model.temperature_) == (0, [], 1)
    model.summary()
    assert "Dense (softmax)" in capsys.readouterr().out
    assert model.set_params(max_iter="auto", warm_start=True).fit(*wine).score(*wine) > 0.95
    assert "val_loss" in model.history_
