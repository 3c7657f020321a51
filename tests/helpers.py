"""Data and settings that several test files use."""

import pickle

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from skshallow import ShallowNetClassifier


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
