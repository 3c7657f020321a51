"""Prediction, partial_fit and import, beside MLPClassifier. The columns: ours, theirs, ratio."""

import subprocess
import sys
from functools import partial

import numpy as np
from common import compare, fixed_epochs, mixed_table, numbers, print_machine, scaled_mlp
from scipy import sparse
from sklearn.linear_model import SGDClassifier
from threadpoolctl import threadpool_limits

from skshallow import ShallowNetClassifier

IMPORT = """
import time, sklearn.base
start = time.perf_counter()
import skshallow
print(time.perf_counter() - start)
"""


def prediction(n_columns, n_classes):
    X, y = numbers(200_000, n_columns, n_classes)
    mlp = fixed_epochs(3).fit(X[:5000], y[:5000])
    net = ShallowNetClassifier.from_mlp(mlp)
    for n_rows, calls in [(1, 2000), (100, 200), (200_000, 1)]:
        both = (partial(model.predict_proba, X[:n_rows]) for model in (net, mlp))
        name = f"predict_proba, {n_rows:,} x {n_columns}, {n_classes} classes"
        compare(name, *both, calls=calls, rounds=5)


def frame_row():
    X, y = mixed_table(3000)
    models = ShallowNetClassifier().fit(X, y), scaled_mlp(max_iter=3).fit(X, y)
    both = (partial(model.predict_proba, X.iloc[[5]]) for model in models)
    compare("predict_proba, one DataFrame row, defaults", *both, calls=100, rounds=5)


def streaming(n_rows):
    X, y = numbers(100 * n_rows, 30, 3)
    batches = list(zip(np.split(X, 100), np.split(y, 100), strict=True))

    def feed(model):
        model.partial_fit(X, y, classes=[0, 1, 2])
        return lambda: [model.partial_fit(*batch) for batch in batches]

    mlp = fixed_epochs(1)
    nets = {"equal work": ShallowNetClassifier.from_mlp(mlp), "defaults": ShallowNetClassifier()}
    for name, net in nets.items():
        compare(f"100 partial_fit calls, {n_rows} rows, {name}", feed(net), feed(mlp), rounds=7)


def hashed_rows(n_columns):
    """32 rows of 20 hashed tokens. The cost should not grow with the columns."""
    tokens = np.random.default_rng(0).integers(n_columns, size=640)
    X = sparse.csr_matrix((np.ones(640), tokens, np.arange(33) * 20), (32, n_columns))
    y, models = np.arange(32) % 2, (ShallowNetClassifier(), SGDClassifier("log_loss"))
    name = f"32 rows of {n_columns:,} columns, beside SGD"
    steps = (partial(model.partial_fit, X, y, [0, 1]) for model in models)
    compare(f"partial_fit, {name}", *steps, calls=50)
    compare(f"predict, {name}", *(partial(model.predict, X) for model in models), calls=50)


def main():
    print_machine()
    for n_columns, n_classes in [(30, 2), (64, 10), (17, 4)]:
        prediction(n_columns, n_classes)
    frame_row()
    streaming(1)
    streaming(32)
    for power in (14, 17, 20):
        hashed_rows(2**power)
    seconds = min(float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(5))
    print(f"import skshallow after sklearn.base: {seconds * 1e3:.0f} ms")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
