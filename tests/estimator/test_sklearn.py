"""scikit-learn's own checks, its meta-estimators and its inspection tools."""

import numpy as np
import pytest
from helpers import bare, net
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks, estimator_html_repr

from skshallow import TableEncoder
from skshallow.layers import Dense, Dropout

# A row of weight 2 is not two rows, once batches and hold-outs are drawn by row.
WEIGHT_EQUIVALENCE = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "batches and hold-outs are drawn by row",
)
EXACT = bare(solver="lbfgs", dtype="float64", alpha=1.0, max_iter=30, activation="tanh")
SOLVERS = ["auto", "adam", "adamw", "sgd", "rmsprop", "adagrad", "lbfgs"]


@estimator_checks.parametrize_with_checks(
    [*(net(solver=solver) for solver in SOLVERS), net(n_estimators=2), EXACT, TableEncoder()],
    expected_failed_checks=lambda estimator: (
        {} if estimator is EXACT or isinstance(estimator, TableEncoder) else WEIGHT_EQUIVALENCE
    ),
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_parallel_grid_search_gives_the_serial_scores(cancer):
    pipeline = make_pipeline(StandardScaler(), PCA(10, random_state=0), net())
    grid = {"shallownetclassifier__activation": ["relu", "tanh"], "pca__n_components": [5, 10]}
    serial, parallel = (GridSearchCV(pipeline, grid, cv=3, n_jobs=n).fit(*cancer) for n in (1, 2))
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (serial, parallel)))
    assert parallel.best_score_ > 0.96


@pytest.mark.parametrize(
    "meta",
    [
        HalvingGridSearchCV(net(), {"alpha": [0, 0.01, 1]}, cv=3, random_state=0),
        CalibratedClassifierCV(net(), cv=3),
        VotingClassifier([("a", net()), ("b", net(activation="tanh"))], voting="soft"),
        StackingClassifier([("a", net())], LogisticRegression(), cv=3),
        BaggingClassifier(net(), 3, random_state=0),
    ],
    ids=lambda meta: type(meta).__name__,
)
def test_meta_estimators(cancer, meta):
    X, X_test, y, y_test = train_test_split(*cancer, random_state=0)
    meta = clone(meta).fit(X, y)
    assert meta.predict_proba(X_test).shape == (len(X_test), 2)
    assert meta.score(X_test, y_test) > 0.93


def test_permutation_importance_finds_the_useless_column(table):
    X, y = table
    found = permutation_importance(net().fit(X, y), X, y, n_repeats=3, random_state=0)
    assert X.columns[found.importances_mean.argmin()] == "plan"


def test_html_repr_escapes_users_text(table):
    X, y = table
    model = net(layers=[Dense(8, "gelu"), Dropout(0.1)], class_weight={"<b>x</b>": 2})
    assert "ShallowNetClassifier" in estimator_html_repr(model)
    model.fit(X.rename(columns={"age": "<b>age</b>"}), np.where(y == "stays", "<b>x</b>", "y"))
    assert not any(text in estimator_html_repr(model) for text in ("<b>x", "<b>age"))
    assert "ShallowNetClassifier" in estimator_html_repr(net(n_estimators=2).fit(X, y))
