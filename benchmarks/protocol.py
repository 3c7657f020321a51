"""The accuracy protocol: tables, splits, models, and how their figures are compared."""

import importlib.util
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import geometric_mean, scaled_mlp
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from skshallow import ShallowNetClassifier

#: Added before a ratio is taken, so that a nearly solved table cannot dominate the mean.
OFFSETS = pd.Series({"error": 0.01, "log_loss": 0.02, "fit_seconds": 0, "predict_seconds": 0})


def add_arguments(parser):
    parser.add_argument("folder", nargs="?", type=Path, help="CSV files with a column 'target'")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--rows", type=int, default=15_000, help="the most training rows")


def load_tables(folder):
    """Return ``{name: (X, y)}``: a folder's CSV files, or the tables that scikit-learn ships."""
    if folder is None:
        names = ["breast_cancer", "digits", "iris", "wine"]
        return {n: getattr(datasets, f"load_{n}")(return_X_y=True, as_frame=True) for n in names}
    tables = {}
    for path in sorted([*folder.glob("*.csv"), *folder.glob("*.csv.gz")]):
        X = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)
        if "target" in X:
            y = np.unique(X.pop("target").astype(str), return_inverse=True)[1]
            text = X.select_dtypes(exclude="number").columns
            tables[path.name.partition(".csv")[0]] = X.astype(dict.fromkeys(text, "category")), y
    if not tables:
        raise SystemExit(f"{folder} holds no CSV file with a column named 'target'.")
    return tables


class RealMLP:
    """RealMLP-TD, which takes no missing numbers."""

    def __init__(self, random_state):
        from pytabkit import RealMLP_TD_Classifier

        self.net = RealMLP_TD_Classifier(random_state=random_state, n_threads=1, device="cpu")
        self.imputer = SimpleImputer(strategy="median", keep_empty_features=True)

    def fit(self, X, y):
        self.numeric = X.select_dtypes("number").columns
        if len(self.numeric):
            self.imputer.fit(X[self.numeric])
        self.classes_ = self.net.fit(self._filled(X), y).classes_

    def predict_proba(self, X):
        return self.net.predict_proba(self._filled(X))

    def _filled(self, X):
        X = X.copy()
        if len(self.numeric):
            X[self.numeric] = self.imputer.transform(X[self.numeric])
        return X


class CatBoost:
    """CatBoost at its defaults, told which columns are categories. It takes no missing levels."""

    def __init__(self, random_state):
        from catboost import CatBoostClassifier

        quiet = {"verbose": 0, "allow_writing_files": False}
        self.trees = CatBoostClassifier(random_seed=random_state, thread_count=1, **quiet)

    def fit(self, X, y):
        self.levels = list(X.select_dtypes("category"))
        self.classes_ = self.trees.fit(self._filled(X), y, cat_features=self.levels).classes_

    def predict_proba(self, X):
        return self.trees.predict_proba(self._filled(X), thread_count=1)

    def _filled(self, X):
        return X.assign(**{c: X[c].astype(object).fillna("").astype(str) for c in self.levels})


def models():
    """Return ``{name: function of random_state}``."""
    found = {
        "skshallow": ShallowNetClassifier,
        "skshallow_5": lambda **seed: ShallowNetClassifier(n_estimators=5, **seed),
        "mlp": scaled_mlp,
        "hgb": HistGradientBoostingClassifier,
    }
    optional = {"catboost": ("catboost", CatBoost), "realmlp": ("pytabkit", RealMLP)}
    return found | {
        name: make for name, (module, make) in optional.items() if importlib.util.find_spec(module)
    }


def score(make, X, y, split, rows):
    """Fit on the first rows of a stratified 70% and score on the other 30%, on one thread."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=split)
    model = make(random_state=split)
    with threadpool_limits(1):
        start = time.perf_counter()
        model.fit(X[:rows], np.asarray(y)[:rows])
        fitted = time.perf_counter()
        predicted = model.predict_proba(X_test)
        end = time.perf_counter()
    # A subsample may lack a rare class.
    probabilities = np.zeros((len(y_test), max(y.max(), y_test.max()) + 1))
    probabilities[:, model.classes_] = predicted
    probabilities /= probabilities.sum(1, keepdims=True)
    return {
        "error": np.mean(probabilities.argmax(1) != y_test),
        "log_loss": log_loss(y_test, probabilities, labels=range(probabilities.shape[1])),
        "fit_seconds": fitted - start,
        "predict_seconds": end - fitted,
        "test_rows": len(y_test),
    }


def score_all(makers, tables, splits, rows):
    """Return a frame with a row for each model, table and split."""
    return pd.DataFrame(
        {"model": model, "table": table, "split": split} | score(make, X, y, split, rows)
        for table, (X, y) in tables.items()
        for split in range(splits)
        for model, make in makers.items()
    )


def ratios(results, ours, theirs):
    """Return ours / theirs for each table, over the splits that both have."""
    mine, peer = (
        results[results.model == model].set_index(["table", "split"])[OFFSETS.index]
        for model in (ours, theirs)
    )
    mine, peer = (x.groupby("table").mean() + OFFSETS for x in mine.align(peer, join="inner"))
    return mine / peer


def summary(results, ours, theirs):
    return geometric_mean(ratios(results, ours, theirs))


def clear_losses(results, ours, theirs):
    """Return the tables where our error is higher by over a point and two standard errors."""
    means = results.groupby(["model", "table"])[["error", "test_rows"]].mean()
    mine, peer = means.loc[ours], means.loc[theirs]
    allowed = np.maximum(0.01, 2 * np.sqrt(peer.error * (1 - peer.error) / mine.test_rows))
    return list(mine.index[mine.error - peer.error > allowed])
