"""The predict methods: agreement, precision, threads and memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import OUTPUTS, bare, net, traced_peak, with_output
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from threadpoolctl import threadpool_info, threadpool_limits

METHODS = ["predict", "predict_proba", "predict_log_proba", "decision_function"]


@pytest.mark.parametrize("n_estimators", [1, 2])
@pytest.mark.parametrize("output", OUTPUTS)
def test_the_methods_agree(wine, output, n_estimators):
    X = wine[0]
    model = net(n_estimators=n_estimators).fit(X, with_output(wine[1], output))
    probabilities, scores = model.predict_proba(X), model.decision_function(X)
    assert_allclose(np.exp(model.predict_log_proba(X)), probabilities)
    if output == "multiclass":
        assert_allclose(softmax(scores, 1), probabilities)
    else:
        assert_allclose(expit(scores), probabilities[:, 1] if output == "binary" else probabilities)
    chosen = probabilities > 0.5 if output == "multilabel" else probabilities.argmax(1)
    assert_array_equal(model.predict(X), chosen)


@pytest.mark.parametrize("make", [net, bare])
@pytest.mark.parametrize("output", OUTPUTS)
def test_a_row_does_not_depend_on_its_batch(wine, output, make):
    X = wine[0]
    model = make().fit(X, with_output(wine[1], output))
    for predict in (getattr(model, name) for name in METHODS):
        whole = predict(np.tile(X, (60, 1)))[-178:]
        rows = np.concatenate([predict(row[None]) for row in X])
        assert rows.dtype == whole.dtype
        assert_allclose(rows * 1.0, whole * 1.0, rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize("rows", [1, 5])
def test_the_precision_follows_the_input(wine, rows):
    model, X = net().fit(*wine), wine[0][:rows]
    assert model.predict_proba(X).dtype == np.float64
    assert model.predict_proba(X.astype(np.float32)).dtype == np.float32


@pytest.mark.parametrize(
    ("row", "message"),
    [([[np.nan] * 13], "NaN"), ([[np.inf] * 13], "infinity"), ([[0] * 12], "12 features")],
)
def test_one_row_is_checked_too(wine, row, message):
    with pytest.raises(ValueError, match=message):
        bare().fit(*wine).predict_proba(np.array(row))


@pytest.mark.parametrize("rows", [1, 178])
@pytest.mark.parametrize("make", [net, bare])
@pytest.mark.parametrize("output", ["binary", "multiclass"])
def test_rows_far_beyond_training(wine, output, make, rows):
    model, far = make().fit(wine[0], with_output(wine[1], output)), wine[0][:rows] * 1e6
    assert_allclose(model.predict_proba(far).sum(1), 1)
    assert np.isfinite(model.predict_log_proba(far)).all()


def test_threads_share_a_model(table):
    X, y = table
    model = net().fit(X, y)
    parts = [X[start : start + size] for start in range(100) for size in (1, 50)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model.predict_proba, parts))
    assert_array_equal(np.vstack(results), np.vstack([model.predict_proba(x) for x in parts]))


def test_small_fits_use_one_blas_thread_and_restore_the_limit(wine):
    def counts(*_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen = []
    before = counts()
    bare(max_iter=3, callbacks=[lambda run: seen.append(counts())]).fit(*wine)
    assert seen == [{1}] * 3
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda epochs: bare(max_iter=epochs).fit(*wine), range(5, 25)))
        assert counts() == before


def test_many_rows_give_the_same_on_any_number_of_threads(table):
    X, y = table
    model, many = net(hidden_layer_sizes=4).fit(X, y), X.iloc[np.arange(70_000) % 400]
    with threadpool_limits(1):
        serial = model.predict_proba(many)
    with threadpool_limits(2):
        assert_array_equal(model.predict_proba(many), serial)
    assert_allclose(serial[-400:], model.predict_proba(many[-400:]))


@pytest.mark.parametrize("make", [net, bare])
def test_a_memmap_is_never_copied_whole(tmp_path, make):
    X = np.random.default_rng(0).random((100_000, 200), np.float32)
    np.save(tmp_path / "X.npy", X)
    mapped, model = (
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        make(hidden_layer_sizes=4, max_iter=2),
    )
    assert traced_peak(lambda: model.fit(mapped, X[:, 0] > 0.5).predict(mapped)) < X.nbytes / 2


def test_import_loads_no_optional_package(python):
    script = """
        import sys
        import sklearn.base
        before = set(sys.modules)
        import skshallow
        print(*{name.partition(".")[0] for name in set(sys.modules) - before})
    """
    optional = {"matplotlib", "skl2onnx", "onnx", "pandas", "polars", "dask", "skops", "tqdm"}
    assert not optional & set(python(script).split())
