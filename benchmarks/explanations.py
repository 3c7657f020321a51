"""explain beside SHAP's KernelExplainer, and monotonic_cst beside the free net and boosting."""

import argparse
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from common import print_machine, race
from protocol import load_tables, score
from scipy.stats import spearmanr
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from skshallow import ShallowNetClassifier
from skshallow._training.importances import Importances

EXPLAINED = ["adult", "credit-g", "magic", "pima", "telco-churn"]
#: What is known of these public tables, for the second of their sorted classes.
CONSTRAINTS = {
    "adult": {"education_num": 1, "hours_per_week": 1},
    "credit-g": {"duration": -1, "installment_commitment": -1},
    "pima": {"plas": 1, "mass": 1, "pedi": 1},
    "telco-churn": {"tenure": -1},
}
SHAP_ROWS = 60


def against_shap(X, y):
    import shap

    # KernelExplainer needs numbers, so the levels become declared codes.
    levels = [j for j, dtype in enumerate(X.dtypes) if dtype == "category"]
    X = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    X, X_test, y, _ = train_test_split(X.to_numpy(float), y, test_size=0.3, random_state=0)
    net = ShallowNetClassifier(categorical_features=levels, random_state=0).fit(X, y)
    thousand = X_test[np.arange(1000) % len(X_test)]
    ours, prediction = race(partial(net.explain, thousand), partial(net.predict_proba, thousand))
    np.random.seed(0)  # noqa: NPY002 (SHAP has no other seed)
    explainer, start = shap.KernelExplainer(net.decision_function, X[:100]), time.perf_counter()
    theirs = explainer.shap_values(thousand[:SHAP_ROWS], silent=True, l1_reg=False)
    seconds = (time.perf_counter() - start) * 1000 / SHAP_ROWS
    rows = zip(net.explain(thousand[:SHAP_ROWS]).values, theirs, strict=True)
    with mock.patch.object(Importances, "add", autospec=True, side_effect=Importances.add) as add:
        (fit,) = race(partial(net.fit, X, y))
    _, model, examples = add.call_args.args
    (importances,) = race(lambda: Importances().renew(model.copy(), examples))
    return {
        "ms": ours * 1e3,
        "times SHAP's speed": seconds / ours,
        "predictions": ours / prediction,
        "rank correlation, rows": np.mean([spearmanr(*row).statistic for row in rows]),
        "of importances": spearmanr(net.feature_importances_, np.abs(theirs).mean(0)).statistic,
        "importances' share of fit": importances / fit,
    }


def violations(net, X, signs):
    """Count the steps in the wrong direction, over 200 rows and three times each column's range."""
    count = 0
    for column, sign in signs.items():
        low, high = X[column].min(), X[column].max()
        sweep = np.linspace(2 * low - high, 2 * high - low, 500)
        rows = X.iloc[np.repeat(np.arange(200), 500)].assign(**{column: np.tile(sweep, 200)})
        count += np.sum(sign * np.diff(net.decision_function(rows).reshape(200, -1)) < -1e-12)
    return count


def constrained(X, y, signs, splits=5):
    makers = {
        "log loss": partial(ShallowNetClassifier, monotonic_cst=signs),
        "free net's": ShallowNetClassifier,
        "boosting's": partial(HistGradientBoostingClassifier, monotonic_cst=signs),
    }
    found = {
        name: np.mean([score(make, X, y, split, None)["log_loss"] for split in range(splits)])
        for name, make in makers.items()
    }
    nets = (makers[name](random_state=0).fit(X, y) for name in ("log loss", "free net's"))
    wrong = [violations(net, X, signs) for net in nets]
    return found | dict(zip(["violations", "the free net's"], wrong, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the public tables of the accuracy benchmark")
    tables = load_tables(parser.parse_args().folder)
    print_machine()
    reasons = pd.DataFrame({name: against_shap(*tables[name]) for name in EXPLAINED})
    print(reasons.assign(mean=reasons.mean(axis=1)).round(3).to_string())
    bound = pd.DataFrame({n: constrained(*tables[n], signs) for n, signs in CONSTRAINTS.items()})
    print(bound.round(4).to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
