"""Data and settings that several test files use."""

import pickle
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from skshallow import ShallowNetClassifier
from skshallow.layers import Dense, Layer


def net(**params):
    """A seeded classifier with the default settings."""
    return ShallowNetClassifier(**{"random_state": 0} | params)


def bare(**params):
    """A seeded classifier with none of the extras."""
    plain = {
        "hidden_layer_sizes": "auto" if "layers" in params else 8,
        "solver": "adam",
        "learning_rate": "constant",
        "learning_rate_init": 0.01,
        "max_iter": 20,
        "early_stopping": False,
        "calibration": False,
        "preprocessing": None,
    }
    return net(**plain | params)


def customers(n_rows, seed=0):
    """A raw table with string labels. RandomState's stream is the same in every NumPy."""
    rng = np.random.RandomState(seed)
    X = pd.DataFrame(
        {
            "age": rng.randint(18, 80, n_rows),
            "income": rng.lognormal(10, 1, n_rows),
            "city": rng.choice(["Oslo", "Lima", "Köln", "Pune"], n_rows).astype(object),
            "plan": pd.Categorical(rng.choice(["basic", "plus"], n_rows)),
            "member": rng.rand(n_rows) < 0.4,
        }
    )
    score = (X.age - 50) / 15 + np.log(X.income) - 10 + 2 * (X.city == "Lima") - X.member
    y = np.where(score + rng.normal(0, 0.3, n_rows) > 0, "stays", "leaves")
    X.loc[rng.rand(n_rows) < 0.08, "income"] = np.nan
    X.loc[rng.rand(n_rows) < 0.05, "city"] = None
    return X, y


def noisy_rows(n_rows, offset=0):
    """Eight normal columns, of which three tell a little about two classes."""
    rng = np.random.RandomState(0)
    X = rng.normal(size=(n_rows, 8))
    return X, (X[:, :3] @ [1.5, -1, 0.5] + offset + rng.logistic(size=n_rows) > 0) * 1


def held_out(model, X, y, weights=None, **options):
    """Fit, and return the model with the rows that it validated on."""
    seen = [X[:0]]

    def scorer(estimator, X_val, y_val):
        seen.append(X_val)
        return estimator.score(X_val, y_val)

    return model.set_params(scoring=scorer).fit(X, y, weights, **options), seen[-1]


def traced_peak(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@dataclass
class Gated(Layer):
    units: int

    def children(self):
        return [Dense(self.units), Dense(self.units, "sigmoid")]

    def output_width(self, n_inputs):
        return self.units

    def bind(self, io):
        value, gate = io.children

        def forward():
            value.forward(), gate.forward()
            io.out[...] = value.out * gate.out

        def backward():
            value.d_out[...], gate.d_out[...] = io.d_out * gate.out, io.d_out * value.out
            value.backward(), gate.backward()
            io.d_x[...] = value.d_x + gate.d_x

        return forward, backward


def with_output(y, output):
    """Turn three classes into another kind of target."""
    return {"binary": y == 1, "multiclass": y, "multilabel": np.c_[y == 0, y > 0, y == 2] * 1}[
        output
    ]


OUTPUTS = ["binary", "multiclass", "multilabel"]


def reloaded(value):
    return pickle.loads(pickle.dumps(value))


def assert_same_weights(one, other):
    for mine, theirs in zip(one.get_weights(), other.get_weights(), strict=True):
        assert_array_equal(mine, theirs)
