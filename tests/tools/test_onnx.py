import numpy as np
import pytest
from helpers import OUTPUTS, bare, customers, net, with_output
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import make
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skshallow import TableEncoder, list_activations, register_activation
from skshallow.activations import ELU, ReLU

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
skl2onnx = pytest.importorskip("skl2onnx")
ours = pytest.importorskip("skshallow.onnx")


def run(model, X, options=None, **settings):
    if isinstance(X, np.ndarray):
        feed = {"X": X}
    else:
        feed = {name: np.asarray(X[name])[:, None] for name in X}
    sample = X[:1] if isinstance(X, np.ndarray) else X.dropna()[:1]
    exported = skl2onnx.to_onnx(
        model, sample, options={"zipmap": False} | (options or {}), **settings
    )
    onnx.checker.check_model(exported, full_check=True)
    return onnxruntime.InferenceSession(exported.SerializeToString()).run(None, feed)


def assert_agrees(model, X, **settings):
    labels, probabilities = run(model, X, **settings)
    assert_allclose(probabilities, model.predict_proba(X), rtol=0, atol=1e-4)
    assert_array_equal(labels, model.predict(X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("activation", [*list_activations(), ELU(0.5)], ids=str)
def test_every_activation(wine, activation, dtype):
    X = np.r_[wine[0], 30 * wine[0][:20]].astype(dtype)
    assert_agrees(bare(activation=activation).fit(*wine), X)


@pytest.mark.parametrize("n_estimators", [1, 3])
@pytest.mark.parametrize("output", OUTPUTS)
def test_outputs_and_ensembles(wine, output, n_estimators):
    X = wine[0].astype(np.float32)
    X[::9, 2] = np.nan
    model = net(n_estimators=n_estimators).fit(X, with_output(wine[1], output))
    assert_agrees(model, X)
    scores = run(model, X, {"raw_scores": True})[1]
    scores = scores[:, 1] if output == "binary" else scores
    assert_allclose(scores, model.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("name", ["default", "layers", "ensemble", "stream"])
def test_a_raw_table(name):
    X = customers(300, seed=1)[0].astype({"plan": object})
    X.loc[5:9, "city"], X.loc[10:12, "city"] = "Atlantis", " Lima"
    assert_agrees(make.trained(name), X)


def test_padded_text_and_a_column_that_was_empty_at_first(table):
    X, y = table
    X = X.astype({"plan": object}).assign(city=X.city.str.ljust(10))
    assert_agrees(net().fit(X, y), X)
    model = net().partial_fit(X[:9].assign(city=None, income=np.nan), y[:9], np.unique(y))
    assert_agrees(model.partial_fit(X, y), X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_columns_of_codes_and_large_offsets(dtype):
    rng = np.random.default_rng(0)
    X = np.c_[rng.choice([0.1, 2, 7, np.nan], 300), 1e6 + rng.normal(size=300)].astype(dtype)
    model = net(categorical_features=[0]).fit(X, (X[:, 0] == 2) ^ (X[:, 1] > 1e6))
    X[:5, 0] = 99
    assert_agrees(model, X)


def test_a_model_of_sparse_input(digits):
    X = digits[0][:300].astype(np.float32)
    X[::7, 20] = np.nan
    assert_agrees(net().fit(sparse.csr_matrix(X), digits[1][:300]), X)


@pytest.mark.parametrize("opset", [13, None])
def test_pipelines(cancer, table, opset):
    X = cancer[0].astype(np.float32)
    pipeline = make_pipeline(StandardScaler(), PCA(8), net()).fit(X, cancer[1])
    assert_agrees(pipeline, X, target_opset=opset)
    X = table[0].astype({"plan": object})
    for last in (bare(), LogisticRegression()):
        assert_agrees(make_pipeline(TableEncoder(), last).fit(X, table[1]), X, target_opset=opset)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_usual_options(wine, dtype):
    X = wine[0].astype(dtype)
    model = net().fit(X, np.array(["a", "b", "ü"])[wine[1]])
    expected = model.predict_proba(X)
    labels, maps = run(model, X, {"zipmap": True})
    assert_array_equal(labels, model.predict(X))
    assert maps[0] == pytest.approx(dict(zip("abü", expected[0], strict=True)), abs=1e-4)
    assert_allclose(np.transpose(run(model, X, {"zipmap": "columns"})[1:]), expected, atol=1e-4)
    assert_array_equal(run(model, X, {"nocl": True})[0], expected.argmax(1))
    assert_array_equal(run(model, X, {"output_class_labels": True})[2], model.classes_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_inside_meta_estimators(wine, dtype):
    X = wine[0].astype(dtype)
    voting = VotingClassifier([("a", net()), ("b", bare())], voting="soft", flatten_transform=False)
    for meta in (CalibratedClassifierCV(net(), cv=2), voting):
        assert_agrees(meta.fit(X, wine[1]), X)


class Mine(ReLU):
    pass


def test_a_custom_plugin_needs_a_converter(wine):
    register_activation("bent", lambda z: z + np.tanh(z), lambda z: 2 - np.tanh(z) ** 2)
    for activation, name in [(Mine(), "Mine"), ("bent", "'bent'")]:
        model = bare(activation=activation).fit(*wine)
        with pytest.raises(ValueError, match=f"{name} has no ONNX converter"):
            run(model, wine[0])
    ours.register_converter("bent", lambda g, plugin, x, arrays: g("Add", x, g("Tanh", x)))
    assert_agrees(model, wine[0])


def test_text_declared_as_numbers_is_refused(table):
    with pytest.raises(ValueError, match="Declare it StringTensorType"):
        run(net().fit(*table), np.zeros((1, 5), np.float32))
