"""The default net against a scaled logistic regression and gradient boosting, on shaped data.

Each kind of data draws a training set and fresh rows from the same source. Set RIVAL_SEEDS=5 to
try more draws than the first.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import net
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

#: How far the net may lie behind the worse rival and the better one, where a perfect score is 1.
BEHIND_BOTH, BEHIND_EITHER = 0.03, 0.1
#: Their scores vary so much that the distance from the better rival is a mean over four draws.
UNSTEADY = {
    "copies_of_fourteen_flags",
    "balanced_weights_for_forty_positives",
    "warm_starts_on_a_growing_table",
}
TEST_ROWS = 4000
KINDS = {}


def explained_log_loss(y, probabilities):
    classes = np.arange(probabilities.shape[1])
    guess = np.tile(np.bincount(y, minlength=len(classes)) / len(y), (len(y), 1))
    return 1 - log_loss(y, probabilities, labels=classes) / log_loss(y, guess, labels=classes)


def auc(y, probabilities):
    return roc_auc_score(y, probabilities[:, 1])


def average_precision(y, probabilities):
    return average_precision_score(y, probabilities[:, 1])


@dataclass
class Case:
    """``train(net, X, y)`` is how the net meets the rows, if not by a plain fit."""

    X: object
    y: np.ndarray
    X_test: object
    y_test: np.ndarray
    weights: np.ndarray | None = None
    train: Callable | None = None
    score: Callable = explained_log_loss


def kind(draw):
    KINDS[draw.__name__] = draw
    return draw


def split(X, y, n_test=TEST_ROWS, **options):
    return Case(X[:-n_test], y[:-n_test], X[-n_test:], y[-n_test:], **options)


def labels(rng, logits):
    return (rng.rand(len(logits)) < expit(logits)).astype(int)


def classes(rng, logits):
    return (rng.rand(len(logits), 1) > softmax(logits, 1).cumsum(1)[:, :-1]).sum(1)


def noisy(rng, n_rows, n_columns=10, slope=1.0, offset=0.0):
    X = rng.normal(size=(n_rows + TEST_ROWS, n_columns))
    return X, labels(rng, slope * (X[:, 0] - 0.7 * X[:, 1] + 0.4 * X[:, 2]) + offset)


def beside_noise(rng, column, n_columns=4):
    return np.c_[column, rng.normal(size=(len(column), n_columns))]


def with_rows(case, rows):
    case.X, case.y = case.X.take(rows, axis=0), case.y[rows]
    return case


def in_batches(model, X, y, size):
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes=np.unique(y))


# Rows that can fool a hold-out


@kind
def each_row_three_times(rng):
    return with_rows(split(*noisy(rng, 1500)), np.tile(np.arange(1500), 3))


@kind
def rows_copied_unevenly(rng):
    return with_rows(split(*noisy(rng, 1500)), np.repeat(np.arange(1500), rng.randint(1, 5, 1500)))


def copied_beside_flags(rng, column, n_flags):
    X = np.c_[column, rng.randint(2, size=(len(column), n_flags))]
    case = split(X, labels(rng, (X[:, 0] - X[:, 0].mean()) / X[:, 0].std()))
    return with_rows(case, np.repeat(np.arange(600), rng.randint(1, 6, 600)))


@kind
def copies_of_a_number_and_five_flags(rng):
    return copied_beside_flags(rng, rng.normal(size=600 + TEST_ROWS), 5)


@kind
def copies_of_fourteen_flags(rng):
    return copied_beside_flags(rng, rng.randint(2, size=600 + TEST_ROWS), 13)


@kind
def minority_oversampled(rng):
    case = split(*noisy(rng, 2000, offset=-3), score=auc)
    return with_rows(case, np.r_[:2000, rng.choice(np.flatnonzero(case.y), 1700)])


@kind
def counts_as_weights(rng):
    levels = rng.randint(40, size=5000 + TEST_ROWS)
    X = pd.DataFrame({"c": pd.Categorical([f"level {level}" for level in levels])})
    case = split(X, labels(rng, rng.normal(0, 1.2, 40)[levels]))
    counts = case.X.assign(y=case.y).groupby(["c", "y"], observed=True).size().reset_index(name="n")
    case.X, case.y, case.weights = counts[["c"]], counts.y.to_numpy(), counts.n.to_numpy()
    return case


@kind
def people_with_ten_rows_each(rng):
    people = np.repeat(np.arange(300), 10)
    case = with_rows(split(*noisy(rng, 300)), people)
    case.X = case.X + rng.normal(0, 0.02, case.X.shape)
    case.train = lambda model, X, y: model.fit(X, y, groups=people)
    return case


@kind
def balanced_weights_for_forty_positives(rng):
    y = np.r_[np.arange(20_000) % 500 == 0, np.arange(20_000) % 500 < 2].astype(int)
    X = rng.normal(size=(len(y), 10)) + np.outer(y, [2, -2, 1.5] + [0] * 7)

    def train(model, X, y):
        model.set_params(class_weight="balanced").fit(X, y)

    return split(X, y, 20_000, train=train, score=average_precision)


@kind
def multilabel_with_a_rare_label_scored_by_auc(rng):
    def train(model, X, y):
        Y = np.c_[X[:, 3] > 0, y, np.arange(len(y)) < 2].astype(int)
        model.set_params(scoring="roc_auc").fit(X, Y)

    return split(*noisy(rng, 1500, 20), train=train, score=auc)


@kind
def a_validation_row_of_an_unknown_class(rng):
    def train(model, X, y):
        with pytest.warns(UserWarning, match="y_val"):
            model.fit(X[300:], y[300:], X_val=X[:300], y_val=np.r_[2, y[1:300]])

    return split(*noisy(rng, 2000), train=train)


# Numbers whose information lies in an odd place


def beside_a_placeholder(rng, centre, spread, placeholder):
    values = rng.normal(size=3000 + TEST_ROWS)
    absent = rng.rand(len(values)) < 0.3
    column = np.where(absent, placeholder, centre + spread * values)
    return split(beside_noise(rng, column), labels(rng, np.where(absent, 0, 5 * values)))


KINDS["stamp_or_zero"] = partial(beside_a_placeholder, centre=1.7e9, spread=3e6, placeholder=0)
KINDS["ratio_or_minus_999"] = partial(beside_a_placeholder, centre=1, spread=0.2, placeholder=-999)
KINDS["latitude_or_zero"] = partial(beside_a_placeholder, centre=47.6, spread=0.1, placeholder=0)


@kind
def label_in_the_far_tail(rng):
    x = rng.lognormal(3, 2, 30_000)
    return split(beside_noise(rng, x, 7), (x > np.quantile(x, 0.99)).astype(int), 10_000)


def sparse_years(rng, share_of_zeros):
    values = rng.normal(size=3000 + TEST_ROWS)
    absent = rng.rand(len(values)) < share_of_zeros
    X = beside_noise(rng, np.where(absent, 0, 2000 + 8 * values))
    return split(sparse.csr_array(X), labels(rng, np.where(absent, 0, 5 * values)))


KINDS["sparse_years_with_zeros"] = partial(sparse_years, share_of_zeros=0.6)


@kind
def sparse_years_streamed(rng):
    case = sparse_years(rng, 0)
    case.train = partial(in_batches, size=16)
    return case


# Training further


@kind
def one_more_row(rng):
    X = rng.normal(size=(1500 + TEST_ROWS, 12))

    def train(model, X, y):
        model.fit(X[:-1], y[:-1]).partial_fit(X[-1:], y[-1:])

    return split(X, classes(rng, 3 * X[:, :6]), train=train)


@kind
def warm_start_on_next_month(rng):
    def train(model, X, y):
        model.set_params(warm_start=True).fit(X[:2000], y[:2000]).fit(X[2000:], y[2000:])

    return split(*noisy(rng, 2400, 20), train=train)


@kind
def warm_starts_on_a_growing_table(rng):
    def train(model, X, y):
        for n_rows in range(1000, 2001, 125):
            model.set_params(warm_start=True).fit(X[:n_rows], y[:n_rows])

    return split(*noisy(rng, 2000, 20), train=train)


# Other shapes


@kind
def sorted_by_class(rng):
    case = split(*noisy(rng, 2000))
    return with_rows(case, np.argsort(case.y, kind="stable"))


@kind
def sorted_by_a_column(rng):
    case = split(*noisy(rng, 2000))
    return with_rows(case, np.argsort(case.X[:, 0]))


@kind
def zero_inflated(rng):
    X = rng.lognormal(4, 1.5, (3000 + TEST_ROWS, 6)) * (rng.rand(3000 + TEST_ROWS, 6) < 0.15)
    return split(X, labels(rng, np.log1p(X[:, 0]) - 0.6 * np.log1p(X[:, 1])))


@kind
def rounded(rng):
    X, y = noisy(rng, 2000, 4, slope=2)
    return split(np.rint(X), y)


@kind
def mixed_units(rng):
    X, y = noisy(rng, 2000, 6, slope=2)
    return split(X * [1e-9, 1e9, 1, 1e3, 1e-4, 1e12] + [0, 0, 1e9, -5e4, 1, 0], y)


@kind
def tiny(rng):
    return split(*noisy(rng, 30, 4, slope=2))


@kind
def small_and_noisy(rng):
    return split(*noisy(rng, 200))


@kind
def wide(rng):
    factors = rng.normal(size=(150 + TEST_ROWS, 5))
    X = factors @ rng.normal(size=(5, 200)) + rng.normal(0, 2, (len(factors), 200))
    return split(X, labels(rng, 3 * factors[:, 0]))


@kind
def pure_noise(rng):
    return split(*noisy(rng, 1000, 20, slope=0))


@kind
def long_tailed_classes(rng):
    y = rng.permutation(np.repeat(np.arange(12), 1500 // np.arange(1, 13) ** 2))
    y = np.r_[y, y]
    return split(rng.normal(size=(12, 6))[y] + rng.normal(size=(len(y), 6)), y, len(y) // 2)


@kind
def gaps_that_tell(rng):
    X, _ = noisy(rng, 2000, 6)
    gaps = rng.rand(*X.shape) < 0.3
    return split(np.where(gaps, np.nan, X), labels(rng, X[:, 0] + 3 * gaps[:, 1] - 1))


@kind
def gross_outliers(rng):
    X, y = noisy(rng, 2000, 6, slope=2)
    return split(np.where(rng.rand(*X.shape) < 0.01, X * 1e6, X), y)


@kind
def difference_of_near_twins(rng):
    level, gap = rng.normal(100, 20, 2000 + TEST_ROWS), rng.normal(size=2000 + TEST_ROWS)
    return split(beside_noise(rng, np.c_[level, level + 0.5 * gap]), labels(rng, 3 * gap))


@kind
def interaction_alone(rng):
    X, _ = noisy(rng, 2000)
    return split(X, labels(rng, 4 * X[:, 0] * X[:, 1]))


@kind
def rare_flags(rng):
    X = (rng.rand(4000 + TEST_ROWS, 40) < 0.02).astype(float)
    return split(X, labels(rng, 5 * X[:, :8].sum(1) - 2))


@kind
def constant_and_repeated_columns(rng):
    X, y = noisy(rng, 1500, 4, slope=2)
    return split(np.c_[X, np.tile(X[:, 3:], 30), np.ones((len(X), 10))], y)


@kind
def very_uneven_weights(rng):
    return split(*noisy(rng, 3000), weights=rng.lognormal(0, 1.5, 3000))


@kind
def integer_codes_without_order(rng):
    codes = rng.randint(12, size=3000 + TEST_ROWS)
    return split(beside_noise(rng, codes), labels(rng, rng.normal(0, 2, 12)[codes]))


def with_ids(rng, n_rows, n_levels, spread):
    X, ids = noisy(rng, n_rows, 3)[0], rng.randint(n_levels, size=n_rows + TEST_ROWS)
    frame = pd.DataFrame(X, columns=list("abc")).assign(id=pd.Categorical(np.char.mod("u%d", ids)))
    return split(frame, labels(rng, X[:, 0] + rng.normal(0, spread, n_levels)[ids]))


KINDS["telling_ids"] = partial(with_ids, n_rows=3000, n_levels=250, spread=2)
KINDS["useless_ids"] = partial(with_ids, n_rows=1000, n_levels=250, spread=0)


@kind
def useless_ids_in_copied_rows(rng):
    return with_rows(KINDS["useless_ids"](rng), np.repeat(np.arange(1000), rng.randint(1, 5, 1000)))


def rivals(case):
    """Return each rival's probabilities for the test rows."""
    X, X_test = (
        pd.DataFrame(part.toarray() if sparse.issparse(part) else part)
        for part in (case.X, case.X_test)
    )
    one_hot = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    encoder = make_column_transformer(
        (one_hot, make_column_selector(dtype_include="category")),
        remainder=make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
    )
    linear = LogisticRegression(max_iter=1000).fit(encoder.fit_transform(X), case.y, case.weights)
    trees = HistGradientBoostingClassifier(random_state=0).fit(X, case.y, case.weights)
    return linear.predict_proba(encoder.transform(X_test)), trees.predict_proba(X_test)


def scores(name, seed):
    """Return the scores of the net, the logistic regression and the boosted trees."""
    case, model = KINDS[name](np.random.RandomState(seed)), net(random_state=seed)
    with threadpool_limits(1):
        if case.train:
            case.train(model, case.X, case.y)
        else:
            model.fit(case.X, case.y, case.weights)
        return [
            case.score(case.y_test, p) for p in (model.predict_proba(case.X_test), *rivals(case))
        ]


@pytest.mark.parametrize("seed", range(int(os.environ.get("RIVAL_SEEDS", "1"))))
@pytest.mark.parametrize("name", KINDS)
def test_the_default_net_keeps_up(name, seed):
    n_draws = 4 if name in UNSTEADY else 1
    found = np.array([scores(name, n_draws * seed + draw) for draw in range(n_draws)])
    ours, theirs = found[:, 0], found[:, 1:]
    assert (ours >= theirs.min(1) - BEHIND_BOTH).all()
    assert ours.mean() >= theirs.max(1).mean() - BEHIND_EITHER
