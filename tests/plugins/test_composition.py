"""Layers inside layers, and users' layers that are treated as Dense is."""

from dataclasses import dataclass

import numpy as np
import pytest
from helpers import OUTPUTS, Gated, assert_same_weights, bare, net, reloaded, with_output
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skshallow.layers import (
    Activation,
    BatchNormalization,
    Dense,
    Dropout,
    Layer,
    LayerNormalization,
    Parameter,
    Residual,
    Sequential,
)
from skshallow.testing import check_gradients

NESTED = [
    Dense(6, "tanh"),
    Residual([LayerNormalization(), Residual([Dense(6, "gelu"), Dropout(0.1)]), Gated(6)]),
    Sequential([BatchNormalization(), Dense(4, "relu")]),
]


@pytest.mark.parametrize(
    "subject",
    [bare(layers=NESTED), bare(layers=[Residual([Dense(3)])]), Gated(3), *NESTED[1:]],
    ids=str,
)
def test_gradients(subject):
    assert max(found.errors.max() for found in check_gradients(subject)) < 1e-6


def test_the_checker_returns_what_it_compared():
    found = [c for c in check_gradients(Residual([Dense(2)])) if c.output == "multilabel"]
    assert [(c.layer, c.backpropagation.shape) for c in found[2:4]] == [
        ("1.0 (Dense)", (2, 2)),
        ("1.0 (Dense)", (2,)),
    ]
    assert_allclose(found[2].backpropagation, found[2].finite_differences, atol=1e-6)


def test_a_residual_follows_its_formula(wine):
    X, y = wine
    model = bare(layers=[Dense(5), Residual([Dense(7, "tanh"), Dropout(0.2), Dense(5)])]).fit(X, y)
    W1, b1, W2, b2, W3, b3, *_ = model.get_weights()
    hidden = X @ W1 + b1
    assert_allclose(model.hidden_activations(X), hidden + np.tanh(hidden @ W2 + b2) @ W3 + b3)


def test_sequential_changes_nothing(wine):
    layers = [Dense(8, "relu", l2=0.01), Dense(6, "sigmoid")]
    flat, nested = (
        net(layers=stack, dtype="float64").fit(*wine)
        for stack in (layers, [Sequential([Sequential(layers)])])
    )
    assert_allclose(nested.predict_proba(wine[0]), flat.predict_proba(wine[0]), atol=1e-8)


def test_nested_parameters_weights_summary_and_pickles(wine, capsys):
    model = clone(net(layers=NESTED).set_params(layers__2__layers__1__units=9)).fit(*wine)
    assert model.get_params()["layers__1__layers__1__layers__0__units"] == 6
    assert (NESTED[2].layers[1].units, model.coefs_[-1].shape) == (4, (9, 3))
    twin = reloaded(model).set_weights(model.get_weights())
    assert_array_equal(twin.predict_proba(wine[0]), model.predict_proba(wine[0]))
    assert_same_weights(clone(twin).fit(*wine), model)
    model.summary()
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["1.1.0", "Dense", "(GELU)", "(None,", "6)", "42"] in lines


@dataclass
class Linear(Layer):
    units: int

    def output_width(self, n_inputs):
        return self.units

    def parameters(self, n_inputs):
        return [Parameter((n_inputs, self.units), penalised=True), Parameter((self.units,))]

    def bind(self, io):
        (W, b), (dW, db) = io.weights, io.d_weights

        def backward():
            dW[...], db[...], io.d_x[...] = io.x.T @ io.d_out, io.d_out.sum(0), io.d_out @ W.T

        return lambda: np.add(io.x @ W, b, io.out), backward


@pytest.mark.parametrize("params", [{}, {"alpha": 3.0}, {"initializer": "he_normal"}], ids=str)
def test_a_users_linear_layer_is_treated_as_dense(wine, params):
    ours, theirs = (
        net(layers=[kind(6), Dense(5, "tanh"), kind(4)], dtype="float64", **params).fit(*wine)
        for kind in (Dense, Linear)
    )
    for mine, users in zip(
        ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True
    ):
        assert_allclose(users, mine, atol=1e-8)


@pytest.mark.parametrize(
    ("output", "last"),
    [
        ("binary", Dense(1, "sigmoid")),
        ("binary", Dense(2, "softmax")),
        ("multiclass", Dense(3, "softmax")),
        ("multilabel", Dense(3, "sigmoid")),
        ("binary", Sequential([Dense(1), Activation("sigmoid")])),
        ("multiclass", Sequential([Dense(3, "softmax")])),
    ],
)
def test_keras_output_layer_is_the_output_layer(wine, output, last):
    X, y, hidden = wine[0], with_output(wine[1], output), Dense(8, "relu")
    assert_same_weights(net(layers=[hidden, last]).fit(X, y), net(layers=[hidden]).fit(X, y))


def test_the_checker_takes_a_net_with_an_output_layer():
    found = check_gradients(bare(layers=[Dense(2), Dense(1, "sigmoid")]))
    assert len(found) == 4 * len(OUTPUTS)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([Dense(4), Dense(5, "softmax")], "y has 3 classes"),
        ([Dense(4), Dense(1, "sigmoid")], "y has 3 classes"),
        ([Dense(3, "softmax"), Dense(4)], "output layer only"),
        ([Dense(4), Residual([Dense(5)])], r"put a Dense\(5\) in front"),
        ([Residual(Dense(5))], "needs a list of Layers"),
        ([Sequential([Dense(0)])], "units"),
        ([Sequential([Dense(4, "rellu")])], "Did you mean 'relu'"),
    ],
)
def test_bad_stacks(wine, layers, message):
    with pytest.raises((ValueError, TypeError), match=message):
        net(layers=layers).fit(*wine)
