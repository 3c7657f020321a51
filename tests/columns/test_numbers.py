"""Numbers keep their information wherever it lies: in fit, in streams and in sparse matrices."""

import copy
import tracemalloc

import numpy as np
import pytest
from helpers import net
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score

from skshallow import TableEncoder
from skshallow._columns.numbers import NumberEncoding
from skshallow._columns.sparse import SparseEncoding
from skshallow._columns.tables import as_table

#: The rows in a batch of partial_fit; None stands for fit.
WAYS = pytest.mark.parametrize("batch", [None, 16], ids=["fit", "stream"])


def trained(model, X, y, batch):
    if batch is None:
        return model.fit(X, y)
    labels = {} if isinstance(model, TableEncoder) else {"classes": [False, True]}
    for start in range(0, len(y), batch):
        model.partial_fit(X[start : start + batch], y[start : start + batch], **labels)
    return model


def signal(n_rows, seed=0):
    """Return normal columns, labels that follow the first, and a uniform number for each row."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    return X, X[:, 0] > 0, rng.random(n_rows)


def auc(model, X, y):
    return roc_auc_score(y, model.predict_proba(X)[:, 1])


def widened(X, n_columns=300):
    rng = np.random.default_rng(1)
    return sparse.hstack([sparse.csr_matrix(X), rng.random((len(X), n_columns)) < 0.01], "csr")


def encoding_of(X, stream=False, **options):
    low, high = np.fmin.reduce(X), np.fmax.reduce(X)
    if stream:
        return NumberEncoding.start_stream(X[:9], low, high, 9, **options).absorb(X[9:])
    return NumberEncoding.learn(X, low, high, np.isnan(X).any(0), 9, True, **options)


def outputs(encoding, X):
    out = np.empty((encoding.width, len(X)))
    encoding.write(X, out)
    return out.T


PLACEHOLDERS = {
    "stamp": lambda z, u: np.where(u < 0.3, 0, 1.7e9 + 1e6 * z),
    "ratio": lambda z, u: np.where(u < 0.3, -999, 0.5 + 0.1 * z),
    "latitude": lambda z, u: np.where(u < 0.7, 0, 40.7 + 0.05 * z),
    "two": lambda z, u: np.select([u < 0.3, u < 0.6], [-999, 9999], z),
    "years": lambda z, u: np.where(u < 0.4, 0, 2020 + np.floor(z)),
    "scattered": lambda z, u: np.where(u < 0.3, u, 1.7e9 + 1e5 * z),
}


@WAYS
@pytest.mark.parametrize("kind", PLACEHOLDERS)
def test_values_beside_a_placeholder_are_learned(kind, batch):
    X, y, u = signal(3000)
    X[:, 0] = PLACEHOLDERS[kind](X[:, 0], u)
    model, real = trained(net(), X[:2000], y[:2000], batch), u[2000:] > 0.7
    assert auc(model, X[2000:][real], y[2000:][real]) > 0.97


@WAYS
def test_a_placeholder_can_be_the_signal(batch):
    X, _, u = signal(2000)
    X[:, 0], y = PLACEHOLDERS["ratio"](X[:, 0], u), u < 0.3
    assert trained(net(), X[:1500], y[:1500], batch).score(X[1500:], y[1500:]) > 0.995


@pytest.mark.parametrize("batch", [None, 100], ids=["fit", "stream"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_threshold_in_a_long_tail_is_learned(sign, batch):
    X, *_ = signal(40_000)
    y, X[:, 0] = X[:, 0] > 2.326, sign * np.exp(3 + 2 * X[:, 0])
    model = trained(net(), X[:20_000], y[:20_000], batch)
    X, y = X[20_000:], y[20_000:]
    assert average_precision_score(y, model.predict_proba(X)[:, 1]) > 0.95
    assert recall_score(y, model.predict(X)) > 0.8


@WAYS
def test_wild_outliers_do_no_harm(batch):
    X, y, u = signal(3000)
    X[u < 0.02] *= 1e9
    assert trained(net(), X[:2000], y[:2000], batch).score(X[2000:], y[2000:]) > 0.96


def test_an_outlier_that_training_never_saw_stays_small():
    X = signal(500)[0]
    X[0] = 1e9
    assert np.abs(TableEncoder().fit(X).transform(np.full((1, 5), 1e300))).max() < 3.5


def test_a_column_of_mostly_zeros_gets_bins():
    X, _, u = signal(2000)
    names = TableEncoder().fit(np.abs(X[:, :1]) * (u < 0.08)[:, None]).get_feature_names_out()
    assert sum("bin" in name for name in names) >= 6


@pytest.mark.parametrize("batch", [None, 16, 7], ids=["fit", "stream", "small batches"])
@pytest.mark.parametrize("zeros", [0, 0.6, 0.85])
def test_a_sparse_column_far_from_zero_is_learned(zeros, batch):
    X, y, u = signal(4000)
    X = widened(np.where(u < zeros, 0, 2000 + 10 * X[:, 0])[:, None])
    model, real = trained(net(), X[:3000], y[:3000], batch), u[3000:] >= zeros
    # A stream cannot give a thin column the bins and the centring of a filled one.
    thin = batch == 7 or (batch and zeros > 0.75)
    assert auc(model, X[3000:][real], y[3000:][real]) > (0.8 if thin else 0.97)


def test_sparse_and_dense_input_do_equally_well():
    X, _, u = signal(4000)
    y, X[:, 1] = np.sin(2 * X[:, 0]) + X[:, 1] * (u > 0.5) > 0, (X[:, 1] + 500) * (u > 0.5)
    scores = [
        net().fit(given[:3000], y[:3000]).score(given[3000:], y[3000:])
        for given in (widened(X), widened(X).toarray())
    ]
    assert scores[0] > scores[1] - 0.02


def test_gaps_that_come_late_in_a_sparse_stream_are_learned():
    X, _, u = signal(2400)
    y = (u < 0.2) & (np.arange(2400) >= 100)
    X = widened(np.where(y, np.nan, np.abs(X[:, 0]) * (u > 0.9))[:, None])
    assert trained(net(), X[:2000], y[:2000], 50).score(X[2000:], y[2000:]) > 0.99


@pytest.mark.parametrize("first", [0.0, 7.0, np.nan])
def test_a_column_that_varies_only_after_fit_is_learned(first):
    X = signal(600)[0] * 1e6
    early = np.c_[np.full(300, first), X[:300, 1:]]
    before = after = encoding_of(early)
    for row in X[300:]:
        after = after.absorb(row[None])
    old, new = outputs(before, X), outputs(after, X)
    assert np.corrcoef(new[:, 0], X[:, 0])[0, 1] > 0.99
    assert 0.5 < new[:, 0].std() < 0.9
    assert_array_equal(new[:, 1:], old[:, 1:])


@WAYS
@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (3600, 1.7e9), (1e200, -1e202)])
def test_unit_and_origin_do_not_matter(unit, origin, batch):
    X, y, u = signal(800)
    X[:, 1], X[:, 2], X[:, 3] = np.exp(2 * X[:, 1]), np.where(u < 0.3, -999, X[:, 2]), u > 0.9
    X[u < 0.1, 4] = np.nan
    plain, moved = (
        trained(TableEncoder(), x, y, batch).transform(x) for x in (X, X * unit + origin)
    )
    assert_allclose(moved, plain, atol=1e-3)


@pytest.mark.parametrize("stream", [False, True])
def test_a_monotonic_column_has_rising_outputs_of_its_own(stream):
    X, _, u = signal(1000)
    X[:, 1:] += X[:, :1]
    X[:, 0] = np.select([u < 0.2, u < 0.3], [-9999, np.nan], np.exp(2 * X[:, 0]))
    encoding = encoding_of(X, stream, monotonic=np.array([-1, 0, 0, 0, 0]))
    sweep = np.tile(X[0], (3000, 1))
    sweep[:, 0] = np.sinh(np.linspace(-40, 40, 3000))
    steps, mask = np.diff(outputs(encoding, sweep), axis=0), encoding.monotonic_outputs
    names = np.array(encoding.names(np.array(list("abcde"))))
    assert set(names[encoding.owners == 0]) - set(names[mask]) == {"a:missing"}
    assert steps[:, mask].min() > -1e-12
    assert steps[:, mask].sum(0).min() > 0.5
    assert not steps[:, ~mask].any()


def test_a_monotonic_sparse_column_has_rising_outputs_of_its_own():
    X, _, u = signal(1000)
    X[:, 1], X[:, 2] = (2000 + X[:, 1]) * (u < 0.1), X[:, 2] * (u > 0.9)
    table = as_table(widened(X))
    encoding = SparseEncoding.learn(table, None, False, 9, True, np.arange(305) < 3)
    values = np.sort(np.r_[np.sinh(np.linspace(-20, 20, 301)), np.arange(1990, 2010)])
    sweep = as_table(sparse.csr_matrix(np.outer(values, np.arange(305) < 3)))
    encoded = encoding.apply(encoding.read(sweep), np.float64, sweep).toarray()
    steps, mask = np.diff(encoded, axis=0), encoding.monotonic_outputs
    assert steps[:, mask].min() > -1e-12
    assert not steps[:, ~mask].any()


def test_one_row_is_encoded_as_in_a_batch():
    X = np.exp(2 * signal(500)[0])
    X[::7, 1] = np.nan
    encoding = encoding_of(X)
    rows = [outputs(encoding, row[None]) for row in X[:50]]
    assert_allclose(np.vstack(rows), outputs(encoding, X[:50]), atol=1e-12)


@pytest.mark.parametrize(("n_rows", "least", "most"), [(150, 1, 3), (2000, 6, 30)])
def test_decorrelation_needs_many_rows_for_each_column(n_rows, least, most):
    X = np.random.default_rng(0).normal(size=(n_rows, 60)).cumsum(1)
    assert least <= np.linalg.cond(encoding_of(X).mixing) < most


def hashed(n_columns, seed):
    rng = np.random.default_rng(seed)
    parts = rng.random(640), rng.integers(0, n_columns, 640), np.arange(33) * 20
    return sparse.csr_matrix(parts, (32, n_columns))


def test_a_sparse_batch_takes_no_memory_by_the_column():
    first, second = (as_table(hashed(2**20, seed)) for seed in range(2))
    encoding = SparseEncoding.learn(first, None, True, 9, True, None)
    tracemalloc.start()
    encoding = encoding.absorb(second, None).absorb(first, None)
    encoding.apply(encoding.read(second), np.float32, second)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**19


def test_a_sparse_batch_that_is_not_built_on_leaves_no_trace():
    tables = [as_table(hashed(500, seed)) for seed in range(4)]
    starts = (SparseEncoding.learn(tables[0], None, True, 9, True, None) for _ in "ab")
    one, other = (start.absorb(tables[1], None) for start in starts)
    one.absorb(tables[2], None)
    one, other = (x.absorb(tables[3], None) for x in (one, other))
    assert_array_equal(one.sizes.lookup(np.arange(500)), other.sizes.lookup(np.arange(500)))


def test_a_copy_of_a_sparse_stream_is_its_own():
    X = hashed(500, 0)
    encoder = TableEncoder().partial_fit(X)
    twin, before = copy.copy(encoder), encoder.transform(X).toarray()
    encoder.partial_fit(X * 9).partial_fit(X * 9)
    assert_array_equal(twin.transform(X).toarray(), before)
    assert encoder.transform(X).sum() < before.sum() / 2
