"""Tables with dates, ids and text: accuracy, later dates, scale and single rows, on one thread."""

import argparse
import importlib.util
import pickle
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from common import compare, geometric_mean, numbers, print_machine, scaled_mlp
from protocol import load_tables, ratios, score_all, summary
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from skshallow import ShallowNetClassifier

PARTS = ["accuracy", "future", "row", "record", "million", "scaling"]


def as_users_have_it(X):
    """Return the table with plain text columns, and its ISO dates parsed."""
    X = X.astype(dict.fromkeys(X.select_dtypes("category"), object))
    for name in X.select_dtypes(object):
        if X[name].dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
            X[name] = pd.to_datetime(X[name])
    return X


class HelpedCatBoost:
    """CatBoost with the month, weekday and hour of dates, and wordy columns also as text."""

    def __init__(self, random_state):
        self.random_state = random_state

    def fit(self, X, y):
        from catboost import CatBoostClassifier

        levels = list(X.select_dtypes(object))
        self.wordy = [
            name
            for name in levels
            if X[name].nunique() > 200 and X[name].dropna().str.contains(" ").mean() > 0.3
        ]
        texts = {
            "text_features": [f"{name} text" for name in self.wordy],
            "feature_calcers": ["BoW:top_tokens_count=200", "NaiveBayes"],
        }
        self.model = CatBoostClassifier(
            cat_features=levels,
            random_seed=self.random_state,
            thread_count=1,
            verbose=0,
            allow_writing_files=False,
            **(texts if self.wordy else {}),
        )
        self.classes_ = self.model.fit(self._helped(X), y).classes_

    def predict_proba(self, X):
        return self.model.predict_proba(self._helped(X), thread_count=1)

    def _helped(self, X):
        X = X.fillna(dict.fromkeys(X.select_dtypes(object), ""))
        for name in X.select_dtypes("datetime"):
            for part in ("month", "day_of_week", "hour"):
                X[f"{name} {part}"] = getattr(X[name].dt, part)
            X[name] = (X[name] - pd.Timestamp(0)).dt.total_seconds()
        return X.assign(**{f"{name} text": X[name] for name in self.wordy})


def skrub_pipeline(random_state):
    from skrub import tabular_pipeline

    pipeline = tabular_pipeline("classifier")
    pipeline[-1].set_params(random_state=random_state)
    return pipeline


def accuracy(tables, peers, scores):
    makers = {"skshallow": ShallowNetClassifier} | peers
    results = score_all(makers, tables, splits=1, rows=None)
    if scores:
        given = pd.read_csv(scores).rename(columns={"name": "table", "cpu_seconds": "fit_seconds"})
        results = pd.concat([results, given[~given.model.isin(makers)].assign(split=0)])
    for figure in ("error", "log_loss", "fit_seconds"):
        table = results.pivot_table(figure, "table", "model", sort=False)
        print(f"\n{figure}\n{table.round(4).to_string()}")
    others = [model for model in results.model.unique() if model != "skshallow"]
    if others:
        means = pd.DataFrame({f"skshallow / {m}": summary(results, "skshallow", m) for m in others})
        print(f"\nGeometric means over the tables\n{means.T.round(3).to_string()}")
        behind = pd.concat([ratios(results, "skshallow", m).log_loss for m in others], axis=1)
        print(f"\nLog loss over the best peer's\n{behind.max(axis=1).round(3).to_string()}")


def future(tables):
    print("\nTrained on the first 70% of the dates: log loss with and without the date column")
    found = []
    for name, (X, y) in tables.items():
        for column in X.select_dtypes("datetime"):
            early = (X[column] <= X[column].drop_duplicates().quantile(0.7)).to_numpy()
            losses = []
            for table in (X, X.drop(columns=column)):
                nets = [ShallowNetClassifier(random_state=seed) for seed in range(3)]
                later = [
                    net.fit(table[early], y[early]).predict_proba(table[~early]) for net in nets
                ]
                losses.append(np.mean([log_loss(y[~early], p, labels=np.unique(y)) for p in later]))
            found.append(losses[0] / losses[1])
            print(f"{name:20s}{losses[0]:8.4f}{losses[1]:8.4f}{found[-1]:8.3f}", flush=True)
    if found:
        print(f"{'Geometric mean':36s}{geometric_mean(found):8.3f}")


def one_row(tables):
    print("\nOne row of a frame, beside skrub's pipeline")
    for name, (X, y) in tables.items():
        ours, theirs = (
            make(random_state=0).fit(X, y) for make in (ShallowNetClassifier, skrub_pipeline)
        )
        row = X[:1]
        compare(
            name,
            lambda m=ours, r=row: m.predict_proba(r),
            lambda m=theirs, r=row: m.predict_proba(r),
            calls=20,
        )


def one_record(with_catboost):
    print("\nOne record of 15 mixed columns")
    values, y = numbers(5000, 15, 2)
    X = pd.DataFrame(values[:, :10] * 100, columns=[f"n{j}" for j in range(10)])
    X["n0"] = X["n0"].round().astype(int)
    for j in range(10, 15):
        X[f"c{j}"] = np.array(list("abcdef"))[np.digitize(values[:, j], [-1, -0.4, 0, 0.4, 1])]
    net, mlp = ShallowNetClassifier(random_state=0).fit(X, y), scaled_mlp(max_iter=5).fit(X, y)
    row, records = X[:1], X[:1].to_dict("records")

    def ours():
        net.predict_proba(records)

    compare("ColumnTransformer and MLPClassifier", ours, lambda: mlp.predict_proba(row), calls=300)
    if with_catboost:
        peer, cells = HelpedCatBoost(0), list(records[0].values())
        peer.fit(X.astype(dict.fromkeys(X.columns[10:], object)), y)
        compare(
            "CatBoost, given a list",
            ours,
            lambda: peer.model.predict_proba(cells, thread_count=1),
            calls=300,
        )


def orders(n_rows, n_levels, n_words):
    """Return a table with a number, an id and a text from a vocabulary of 50,000 words."""
    rng = np.random.default_rng(0)
    ids, amount = rng.integers(n_levels, size=n_rows), rng.normal(size=n_rows)
    vocabulary = np.array(
        ["".join(w) for w in rng.choice(list("abcdefghijklmnop"), (50_000, 6))], object
    )
    tone, notes = rng.normal(size=len(vocabulary)) / np.sqrt(n_words), []
    score = amount + rng.normal(size=n_levels)[ids]
    for start in range(0, n_rows, 10_000):
        words = (len(vocabulary) ** rng.random((min(10_000, n_rows - start), n_words))).astype(int)
        notes += map(" ".join, vocabulary[words])
        score[start : start + 10_000] += tone[words].sum(1)
    X = pd.DataFrame({"amount": amount, "customer": [f"c{i}" for i in ids], "note": notes})
    return X, score + rng.logistic(size=n_rows) > 0


def fit_orders(*shape):
    """Return the seconds, the process's peak megabytes (X included) and the model's megabytes."""
    X, y = orders(*shape)
    with threadpool_limits(1):
        start = time.process_time()
        net = ShallowNetClassifier(random_state=0).fit(X, y)
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3  # Linux counts kilobytes
    return seconds, peak, len(pickle.dumps(net)) / 1e6


def million():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        figures = pool.submit(fit_orders, 1_000_000, 200_000, 20).result()
    print(
        "\nA million rows, 200,000 ids, 20 words: {:.0f} s, peak {:.0f} MB, model {:.1f} MB".format(
            *figures
        )
    )


def scaling():
    print("\nFit time over that of 50,000 rows, 2,000 ids and 10 words")
    base = fit_orders(50_000, 2000, 10)[0]
    shapes = {
        "rows": (500_000, 2000, 10),
        "ids": (50_000, 20_000, 10),
        "words": (50_000, 2000, 100),
    }
    for name, shape in shapes.items():
        print(f"Ten times the {name:8s}{fit_orders(*shape)[0] / base:6.1f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="CSV files with a column 'target'")
    parser.add_argument(
        "--scores",
        type=Path,
        help="a CSV of model, table, error, log_loss and fit_seconds, for peers that are not run",
    )
    parser.add_argument("--skip", nargs="*", default=[], choices=["catboost", "skrub"])
    parser.add_argument("--parts", nargs="*", default=PARTS, choices=PARTS)
    options = parser.parse_args()
    print_machine()
    tables = {n: (as_users_have_it(X), y) for n, (X, y) in load_tables(options.folder).items()}
    peers = {
        name: make
        for name, make in {"catboost": HelpedCatBoost, "skrub": skrub_pipeline}.items()
        if name not in options.skip and importlib.util.find_spec(name)
    }
    parts = {
        "accuracy": lambda: accuracy(tables, peers, options.scores),
        "future": lambda: future(tables),
        "row": lambda: "skrub" in peers and one_row(tables),
        "record": lambda: one_record("catboost" in peers),
        "million": million,
        "scaling": scaling,
    }
    with threadpool_limits(1):
        for part in options.parts:
            parts[part]()


if __name__ == "__main__":
    main()
