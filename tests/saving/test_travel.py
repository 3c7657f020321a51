"""Plugins from a script's __main__, in worker processes and in later processes."""

PLUGINS = """
import pickle
from dataclasses import dataclass

import joblib
import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from skshallow import ShallowNetClassifier, losses, register_activation
from skshallow.layers import Dense, Layer


def snake(a):
    return lambda z: z + np.sin(a * z) ** 2 / a, lambda z: 1 + np.sin(2 * a * z)


@dataclass
class Times(Layer):
    factor: float

    def bind(self, io):
        return (
            lambda: np.multiply(io.x, self.factor, io.out),
            lambda: np.multiply(io.d_out, self.factor, io.d_x),
        )


class Squares(losses.Loss):
    def value(self, logits, targets, softmax):
        return ((logits - targets) ** 2).sum(1)

    def gradient(self, logits, targets, softmax, out):
        out[...] = 2 * (logits - targets)


register_activation("snake", *snake(1.5))
losses.registry.register("squares", Squares)
X, y = load_wine(return_X_y=True)
net = ShallowNetClassifier(layers=[Dense(8), Times(0.5)], max_iter=8, random_state=0)
grid = {"layers__0__activation": ["snake", "relu"], "loss": ["auto", "squares"]}


def search(n_jobs):
    prefixed = {f"shallownetclassifier__{name}": values for name, values in grid.items()}
    options = {"cv": 2, "scoring": "neg_log_loss", "error_score": "raise", "n_jobs": n_jobs}
    return GridSearchCV(make_pipeline(net), prefixed, **options)


def scores(n_jobs):
    return search(n_jobs).fit(X, y).cv_results_["mean_test_score"].tolist()


def ensemble(n_jobs):
    nets = ShallowNetClassifier(activation="snake", n_estimators=3, n_jobs=n_jobs, random_state=0)
    return nets.fit(X, y).predict_proba(X).tolist()
"""


def test_parallel_searches_give_the_serial_scores(python):
    script = """
assert scores(2) == scores(1)
nested = [
    cross_val_score(search(n), X, y, cv=2, n_jobs=n, error_score="raise").tolist() for n in (1, 2)
]
assert nested[0] == nested[1]
assert ensemble(2) == ensemble(1)
print(len(set(scores(2))))
"""
    assert python(PLUGINS + script) == "4\n"


def test_a_saved_model_predicts_and_refits_where_nothing_is_registered(python):
    saving = """
net.set_params(layers__0__activation="snake", loss="squares").fit(X, y)
best = search(1).fit(X, y)
saved = net, best, net.predict_proba(X), best.predict_proba(X)
with open("plain.pkl", "wb") as file:
    pickle.dump(saved, file)
joblib.dump(saved, "joblib.pkl")
"""
    loading = """
        import pickle
        import joblib
        from numpy.testing import assert_array_equal
        from sklearn.base import clone
        from sklearn.datasets import load_wine
        from skshallow import list_activations

        X, y = load_wine(return_X_y=True)
        with open("plain.pkl", "rb") as file:
            both = pickle.load(file), joblib.load("joblib.pkl")
        for net, search, expected, expected_of_search in both:
            assert_array_equal(net.predict_proba(X), expected)
            assert_array_equal(clone(net).fit(X, y).predict_proba(X), expected)
            assert_array_equal(search.predict_proba(X), expected_of_search)
            assert_array_equal(search.fit(X, y).predict_proba(X), expected_of_search)
        print("snake" in list_activations())
    """
    python(PLUGINS + saving)
    assert python(loading) == "False\n"
