"""Large tables at default settings, beside LightGBM: log loss, and the time of a fit."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import geometric_mean, print_machine
from protocol import load_tables
from scipy.special import expit
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from skshallow import ShallowNetClassifier


def noisy(n_rows, seed):
    """A weak and simple signal in 20 numeric columns and 4 categories."""
    rng = np.random.default_rng(seed)
    Z, levels = rng.standard_normal((n_rows, 20)), rng.integers(0, 8, (n_rows, 4))
    logits = Z[:, :8] @ rng.normal(0, 0.3, 8) + 0.4 * Z[:, 0] * Z[:, 1] + 0.5 * (Z[:, 2] > 0.7)
    logits += rng.normal(0, 0.3, 8)[levels[:, 0]] - 1
    X = pd.DataFrame(np.c_[Z[:, :14], np.exp(Z[:, 14:])]).add_prefix("x")
    for j in range(4):
        X[f"c{j}"] = pd.Categorical.from_codes(levels[:, j], list("abcdefgh"))
    return X, (rng.random(n_rows) < expit(logits)) * 1


def rich(n_rows, seed, n_classes=2):
    """Nearly clean classes from a random net of two layers, on 20 columns."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 20))
    hidden = np.tanh(X @ rng.normal(0, 0.4, (20, 48)) + rng.normal(0, 1, 48))
    scores = np.tanh(hidden @ rng.normal(0, 0.3, (48, 24))) @ rng.normal(0, 3, (24, n_classes))
    scores += rng.gumbel(size=scores.shape) - scores.mean(0)
    return pd.DataFrame(X).add_prefix("x"), scores.argmax(1)


def tables(folder, n_rows, seed):
    if folder is not None:
        yield from load_tables(folder).items()
    yield "made up, noisy", noisy(n_rows, seed)
    yield "made up, rich", rich(n_rows, seed)
    yield "made up, rich, 5 classes", rich(n_rows, seed, 5)


def measure(model, parts, threads):
    X, X_test, y, y_test = parts
    with threadpool_limits(threads):
        start = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - start
    return seconds, log_loss(y_test, model.predict_proba(X_test))


def main():
    from lightgbm import LGBMClassifier

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="CSV files with a column 'target'")
    parser.add_argument("--rows", type=int, default=1_000_000, help="training rows, if made up")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int, nargs="*", default=[1, 2])
    options = parser.parse_args()
    print_machine()
    found = {}
    for name, (X, y) in tables(options.folder, round(options.rows / 0.7), options.seed):
        parts = train_test_split(X, y, test_size=0.3, stratify=y, random_state=options.seed)
        for threads in options.threads:
            ours = measure(ShallowNetClassifier(random_state=0), parts, threads)
            theirs = measure(LGBMClassifier(n_jobs=threads, verbose=-1), parts, threads)
            found[threads, name] = *ours, *theirs, theirs[0] / ours[0], ours[1] / theirs[1]
    columns = ["seconds", "log loss", "LightGBM's s", "its log loss", "speed", "log loss ratio"]
    results = pd.DataFrame(found, columns).T
    for threads, part in results.groupby(level=0):
        print(f"\n{threads} thread(s)\n{part.droplevel(0).round(4).to_string()}")
        print("Geometric means:", geometric_mean(part[columns[-2:]]).round(3).to_dict())


if __name__ == "__main__":
    main()
