"""Timing, made-up data and reporting for the benchmark scripts."""

import platform
import time
import warnings

import numpy as np
import pandas as pd
import sklearn
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_info

# MLPClassifier warns at every epoch limit, and equal work needs one.
warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn")


def print_machine():
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    print(
        f"Python {platform.python_version()}, NumPy {np.__version__}, scikit-learn "
        f"{sklearn.__version__}, {blas['internal_api']} ({blas.get('architecture')} kernels)"
    )


def race(*contenders, rounds=3, calls=1):
    """Return each function's best time per call. They take turns, so that noise hits them all."""
    best = [np.inf] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            start = time.perf_counter()
            for _ in range(calls):
                contender()
            best[index] = min(best[index], (time.perf_counter() - start) / calls)
    return best


def compare(name, ours, theirs, **options):
    """Print our time, the peer's and their ratio."""
    mine, peer = race(ours, theirs, **options)
    print(f"{name:58s}{mine * 1e3:11.4f} ms{peer * 1e3:11.4f} ms{peer / mine:7.1f}x", flush=True)


def geometric_mean(values):
    return np.exp(np.log(values).mean(axis=0))


def numbers(n_rows, n_columns, n_classes, seed=0):
    """Return standard normal columns, with noisy classes from a random one-layer net."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns))
    hidden = np.tanh(X @ rng.standard_normal((n_columns, 16)) / np.sqrt(n_columns))
    scores = hidden @ rng.standard_normal((16, n_classes))
    return X, (scores + 0.3 * rng.gumbel(size=scores.shape)).argmax(1)


def mixed_table(n_rows, seed=0):
    """Return a frame of ten numeric and nine text columns, with gaps, and two classes."""
    X, y = numbers(n_rows, 19, 2, seed)
    frame = pd.DataFrame(X[:, :10] * 10.0 ** np.arange(10), columns=[f"n{j}" for j in range(10)])
    frame["n1"] = frame["n1"].round().astype(int)
    frame.loc[::17, "n0"] = np.nan
    for j in range(10, 19):
        frame[f"c{j}"] = np.array(list("abcdef"))[np.digitize(X[:, j], [-1, -0.4, 0, 0.4, 1])]
    return frame, y


def fixed_epochs(epochs, **params):
    """Return an MLPClassifier that trains for exactly so many epochs."""
    return MLPClassifier(max_iter=epochs, n_iter_no_change=10**6, random_state=0, **params)


def scaled_mlp(**params):
    """Return MLPClassifier behind median imputation, scaling and one-hot encoding."""
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_exclude="number"),
        ),
    )
    return make_pipeline(columns, MLPClassifier(**params))
