"""Every public path beside MLPClassifier at equal work. The columns: ours, theirs, ratio."""

import argparse
import pickle
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from common import compare, fixed_epochs, mixed_table, numbers, print_machine, race, scaled_mlp
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from skshallow import ShallowNetClassifier
from skshallow.layers import Dense, Residual


def problems(n_rows):
    """Yield a name, X, y, and MLPClassifier's settings."""
    X, y = numbers(n_rows, 22, 3, seed=7)
    for solver in ("adam", "sgd", "lbfgs"):
        yield solver, X, y, {"solver": solver}
    yield "float32 array", X.astype(np.float32), y, {}
    yield "pandas", pd.DataFrame(X).add_prefix("x"), y, {}
    yield "polars", pl.DataFrame(X), y, {}
    yield "sparse, 22 columns", sparse.csr_matrix(X * (X > 1)), y, {}
    rng = np.random.default_rng(0)
    yield "sparse, 1,000 columns", sparse.random(n_rows, 1000, 0.01, "csr", rng=rng), y, {}
    yield "text labels", X, np.array(["a", "b", "c"], object)[y], {}
    yield "50 classes", X, numbers(n_rows, 22, 50, seed=7)[1], {}
    yield "multilabel", X, (X[:, :6] > 0.5) * 1, {}
    yield "wide net", X, y, {"hidden_layer_sizes": 1024}
    yield "deep net", X, y, {"hidden_layer_sizes": (48,) * 5}
    yield "early stopping", X, y, {"early_stopping": True}


def sweep(n_rows):
    small = n_rows < 10_000
    epochs, fit, call = (100, {}, {"calls": 50}) if small else (2, {"rounds": 1}, {"rounds": 2})
    for name, X, y, params in problems(n_rows):
        mlp = fixed_epochs(epochs, **params)
        both = ShallowNetClassifier.from_mlp(mlp), mlp
        compare(f"fit, {name}", *(partial(m.fit, X, y) for m in both), **fit)
        if "solver" not in params or name == "adam":
            compare("  predict_proba", *(partial(m.predict_proba, X) for m in both), **call)
        if name in ("adam", "text labels", "multilabel"):
            compare("  predict", *(partial(m.predict, X) for m in both), **call)
        if name == "adam":
            for method in ("predict_log_proba", "decision_function", "hidden_activations"):
                peer = getattr(mlp, method, mlp.predict_proba)
                ours = getattr(both[0], method)
                compare(f"  {method}", partial(ours, X), partial(peer, X), **call)
            compare("  partial_fit", *(partial(m.partial_fit, X, y) for m in both), **fit)
            both = [m.fit(X[:150], y[:150]) for m in both]
            compare("  clone", *(partial(clone, m) for m in both), calls=50)
            compare("  save", *(partial(pickle.dumps, m) for m in both), calls=50)
            compare("  load", *(partial(pickle.loads, pickle.dumps(m)) for m in both), calls=50)
    scored = clone(both[0]).set_params(scoring=make_scorer(accuracy_score))
    compare(
        "fit, early stopping on a scorer", partial(scored.fit, X, y), partial(mlp.fit, X, y), **fit
    )

    X, y = mixed_table(n_rows, seed=7)
    peer = scaled_mlp(**fixed_epochs(epochs).get_params())
    net = ShallowNetClassifier.from_mlp(peer[-1]).set_params(preprocessing="auto")
    for name, frame in {"pandas": X, "polars": pl.from_pandas(X)}.items():
        compare(
            f"fit, raw {name} table", partial(net.fit, frame, y), partial(peer.fit, X, y), **fit
        )
        pair = partial(net.predict_proba, frame), partial(peer.predict_proba, X)
        compare("  predict_proba", *pair, **call)


def new_paths(n_rows):
    """What MLPClassifier lacks stands against its nearest way: a pipeline, or a plain fit."""
    small = n_rows < 10_000
    epochs, fit, call = (100, {}, {"calls": 50}) if small else (2, {"rounds": 1}, {"rounds": 2})
    X, y = numbers(n_rows, 22, 2, seed=7)
    mlp, deep = fixed_epochs(epochs, early_stopping=True), {"hidden_layer_sizes": (48,) * 3}
    net = ShallowNetClassifier.from_mlp(mlp)
    plain = partial(mlp.fit, X, y)
    compare("fit, groups", partial(net.fit, X, y, groups=np.arange(n_rows) // 5), plain, **fit)
    compare(
        "fit, monotonic",
        partial(clone(net).set_params(monotonic_cst={0: 1}).fit, X, y),
        plain,
        **fit,
    )
    block = Residual([Dense(48, "relu"), Dense(48, "relu")])
    nested = clone(net).set_params(hidden_layer_sizes="auto", layers=[Dense(48, "relu"), block])
    peer = clone(mlp).set_params(**deep)
    compare("fit, nested layers", partial(nested.fit, X, y), partial(peer.fit, X, y), **fit)
    compare("  predict_proba", *(partial(m.predict_proba, X) for m in (nested, peer)), **call)
    ten_predictions = partial(race, partial(mlp.predict_proba, X), rounds=10)
    compare("explain, against ten predict_proba", partial(net.explain, X), ten_predictions, **call)

    rng, words = np.random.default_rng(7), np.array([f"w{i}" for i in range(5000)])
    days = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(10**6, size=n_rows), "min")
    calendar = FunctionTransformer(
        lambda d: np.c_[d.dt.month / 12, d.dt.day_of_week / 7, d.dt.hour / 24]
    )
    columns = {
        "ids": (rng.choice(words, n_rows), OneHotEncoder(handle_unknown="ignore"), ["odd"]),
        "text": (list(map(" ".join, rng.choice(words, (n_rows, 10)))), TfidfVectorizer(), "odd"),
        "dates": (days, calendar, "odd"),
    }
    for name, (values, encoder, selector) in columns.items():
        frame = pd.DataFrame(X).add_prefix("x").assign(odd=values)
        encoders = make_column_transformer((encoder, selector), remainder=StandardScaler())
        peer = make_pipeline(encoders, fixed_epochs(epochs))
        net = ShallowNetClassifier.from_mlp(peer[-1]).set_params(preprocessing="auto")
        compare(f"fit, {name}", *(partial(m.fit, frame, y) for m in (net, peer)), **fit)
        compare("  predict_proba", *(partial(m.predict_proba, frame) for m in (net, peer)), **call)
    records = frame.to_dict("records")
    pair = partial(net.predict_proba, records), lambda: peer.predict_proba(pd.DataFrame(records))
    compare("  predict_proba, records", *pair, **call)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[150, 1_000_000])
    print_machine()
    warnings.simplefilter("ignore", ConvergenceWarning)  # equal work is not enough work
    for n_rows in parser.parse_args().rows:
        print(f"\n{n_rows:,} rows")
        sweep(n_rows)
        new_paths(n_rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
