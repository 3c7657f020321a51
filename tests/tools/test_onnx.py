import pickle
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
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
from skshallow.layers import Dense, Dropout, Layer, LayerNormalization, Residual, Sequential

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
ours = pytest.importorskip("skshallow.onnx")


DTYPES = {"tensor(double)": float, "tensor(float)": np.float32, "tensor(int64)": np.int64}
ROUTES = pytest.mark.parametrize("route", ["export", "skl2onnx"])


def tensor(column, kind):
    """Return a frame's column as the manual says to feed it."""
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0, tz=column.dt.tz)).dt.total_seconds()
    cells = column.astype(object)
    if kind == "tensor(string)":
        return np.array([[str(cell)] for cell in cells], object)
    return np.array(cells.where(column.notna(), np.nan).tolist(), DTYPES.get(kind, bool))[:, None]


def run_graph(exported, X):
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    if isinstance(X, np.ndarray):
        return session.run(None, {"X": X})
    return session.run(None, {i.name: tensor(X[i.name], i.type) for i in session.get_inputs()})


def skl2onnx():
    return pytest.importorskip("skl2onnx", exc_type=ImportError)


def run(model, X, options=None, route="skl2onnx", **settings):
    is_array = isinstance(X, np.ndarray)
    if route == "export":
        return run_graph(ours.export(model, dtype=X.dtype if is_array else float, **settings), X)
    sample, options = X[:1] if is_array else X.dropna()[:1], {"zipmap": False} | (options or {})
    return run_graph(skl2onnx().to_onnx(model, sample, options=options, **settings), X)


def assert_agrees(model, X, route="export", **settings):
    labels, probabilities = run(model, X, route=route, **settings)
    assert_allclose(probabilities, model.predict_proba(X), rtol=0, atol=1e-4)
    assert labels.tolist() == model.predict(X).tolist()


def assert_encodes_alike(model, X):
    """A wrong output that the net happens to ignore would not show in its probabilities."""
    encoder = model.preprocessor_
    assert_allclose(run_graph(ours.export(encoder), X)[0], encoder.transform(X), atol=1e-5)
    assert_agrees(model, X)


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


@ROUTES
@pytest.mark.parametrize("name", ["default", "layers", "ensemble", "stream"])
def test_a_raw_table(name, route):
    X = customers(300, seed=1)[0].astype({"plan": object})
    X.loc[5:9, "city"], X.loc[10:12, "city"] = "Atlantis", " Lima"
    assert_agrees(make.trained(name), X, route)
    saved = pickle.loads((make.FOLDER / "format_1" / f"{name}.pkl").read_bytes())
    assert_agrees(saved, X, route)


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
    assert_agrees(pipeline, X, "skl2onnx", target_opset=opset)
    X = table[0].astype({"plan": object})
    for last in (bare(), LogisticRegression()):
        pipeline = make_pipeline(TableEncoder(), last).fit(X, table[1])
        assert_agrees(pipeline, X, "skl2onnx", target_opset=opset)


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
        assert_agrees(meta.fit(X, wine[1]), X, "skl2onnx")


class Mine(ReLU):
    pass


def test_a_custom_plugin_needs_a_converter(wine):
    register_activation("bent", lambda z: z + np.tanh(z), lambda z: 2 - np.tanh(z) ** 2)
    for activation, name in [(Mine(), "Mine"), ("bent", "'bent'")]:
        model = bare(activation=activation).fit(*wine)
        with pytest.raises(ValueError, match=f"{name} has no ONNX converter"):
            ours.export(model)
    ours.register_converter("bent", lambda g, plugin, x, arrays: g("Add", x, g("Tanh", x)))
    assert_agrees(model, wine[0])


def test_text_declared_as_numbers_is_refused(table):
    with pytest.raises(ValueError, match=r"'city'.*Declare it StringTensorType"):
        run(net().fit(*table), np.zeros((1, 5), np.float32))


def test_inputs_and_outputs_follow_the_fitted_model(table, wine):
    def described(model):
        session = onnxruntime.InferenceSession(ours.export(model).SerializeToString())
        ends = session.get_inputs() + session.get_outputs()
        return {end.name: (end.type[7:-1], *end.shape[1:]) for end in ends}

    assert described(net().fit(*wine)) == {
        "X": ("double", 13),
        "label": ("int64",),
        "probabilities": ("double", 3),
    }
    ignoring = TableEncoder(feature_types={"plan": "ignore", "member": "ignore"})
    X = table[0].rename(columns={"age": "label"})
    assert described(net(preprocessing=ignoring).fit(X, table[1])) == {
        "label": ("double", 1),
        "income": ("double", 1),
        "city": ("string", 1),
        "output_label": ("string",),
        "probabilities": ("double", 2),
    }


def test_export_needs_no_skl2onnx(python):
    program = """
import sys
sys.modules["skl2onnx"] = None
import skshallow.onnx
net = skshallow.ShallowNetClassifier().fit([[0], [1]], [0, 1])
print(skshallow.onnx.export(net).graph.output[1].name)
"""
    assert python(program) == "probabilities\n"


def test_what_export_refuses(wine):
    for model, settings, message in [
        (net(), {}, "not fitted"),
        (make_pipeline(net()), {}, "to_onnx"),
        (bare().fit(*wine), {"dtype": "float16"}, "dtype"),
        (bare().fit(*wine), {"opset": 12}, "13 or more"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            ours.export(model, **settings)


LABELS = {
    "bool": lambda y: y > 0,
    "float": lambda y: y * 2.0 - 1,
    "uint8": lambda y: y.astype(np.uint8),
    "object": lambda y: pd.Series(y, dtype=object),
    "StringDType": lambda y: np.array(["a", "b", "ü"], np.dtypes.StringDType())[y],
}


@ROUTES
@pytest.mark.parametrize("kind", LABELS)
def test_labels_of_every_type(wine, kind, route):
    if kind == "StringDType" and not hasattr(np.dtypes, kind):
        pytest.skip("NumPy 1 lacks it")
    assert_agrees(bare().fit(wine[0], LABELS[kind](wine[1])), wine[0], route)


def chosen(values, dtype=object, n_rows=300):
    """Return a frame whose one column has these values, and labels that tell them apart."""
    codes = np.random.default_rng(0).integers(len(values), size=n_rows)
    return pd.DataFrame({"c": pd.Series([values[code] for code in codes], dtype=dtype)}), codes % 3


COLUMNS = {
    "halves": ([0.5, 1.5, 1, None], "category"),
    "integers": ([1, 2, 30, None], "category"),
    "huge integers": ([2**60, 2**60 + 1, 5], "category"),
    "booleans": ([True, False, None], object),
    "boolean category": ([True, False, None], "category"),
    "decimals": ([Decimal("1.5"), Decimal("20"), Decimal("1E-3"), None], object),
    "mixed": ([1, "b", 2.5, None], object),
    "None and gaps": (["None", "a", "A"], object),
    "postcodes": ([*(f"{code:05d}" for code in range(900, 9000, 100)), "98115-4820", None], object),
    "durations": (list(pd.to_timedelta([1, 50, 900, None], "s")), None),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_columns_of_every_type(kind):
    X, y = chosen(*COLUMNS[kind])
    model = net().fit(X, y)
    if kind == "durations":
        X = X.assign(c=X.c.dt.total_seconds())
    assert_encodes_alike(model, X)


@pytest.mark.parametrize("kind", ["booleans", "decimals", "postcodes"])
def test_columns_that_skl2onnx_declares_as_text(kind):
    X, y = chosen(*COLUMNS[kind])
    declared = [("c", skl2onnx().common.data_types.StringTensorType([None, 1]))]
    assert_agrees(net().fit(X, y), X, "skl2onnx", initial_types=declared)


def test_an_input_that_cannot_hold_its_column_is_refused_by_name():
    types = skl2onnx().common.data_types
    for (values, dtype), declared, message in [
        (COLUMNS["halves"], types.Int64TensorType, "level 0.5"),
        (([2**30, 2**30 + 1, 2], "category"), types.FloatTensorType, "cannot tell apart"),
        ((["$1,200.50", "$3.25", "$7.00"], object), types.StringTensorType, "spelt"),
        ((["2020-01-01", "2021-03-04", "2022-05-06"], object), types.StringTensorType, "seconds"),
    ]:
        model = net(max_iter=1).fit(*chosen(values, dtype))
        with pytest.raises(ValueError, match=f"Column 'c'.*{message}"):
            skl2onnx().to_onnx(model, initial_types=[("c", declared([None, 1]))])


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("level", ["s{}".format, lambda i: 7 * i], ids=["text", "numbers"])
def test_thousands_of_levels(level, streamed):
    X, y = chosen([None] * 50 + [level(i) for i in range(2000)], "category", 6000)
    model = net(hidden_layer_sizes=8, max_iter=3)
    if streamed:
        for part in np.array_split(np.arange(3000), 5):
            model.partial_fit(X.iloc[part], y[part], classes=[0, 1, 2])
    else:
        model.fit(X[:3000], y[:3000])
    assert_encodes_alike(model, X)


@pytest.mark.parametrize("spelt", ["{:05d}", "{} kg", "EUR {}"])
def test_unseen_digits_still_count_as_numbers(spelt):
    X, y = chosen([spelt.format(number) for number in range(100, 900, 20)])
    model = net().fit(X, y)
    assert {"c", f"c={X.c[0]}"} <= set(model.preprocessor_.get_feature_names_out())
    assert_encodes_alike(model, pd.DataFrame({"c": [X.c[0], spelt.format(333), "", "n/a", "7"]}))


def test_the_manuals_pipeline(python):
    """Its block is marked "py", as it cannot run with the other blocks where skl2onnx is broken."""
    skl2onnx()
    page = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```py(?:thon)?\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert python("".join(blocks) + "print(exported.producer_name)") == "skl2onnx\n"


def test_likely_spellings_of_a_level(table):
    X = table[0][:6].assign(city=["OSLO", "oslo", " Lima ", "nan", "Atlantis", ""])
    model = net().fit(*table)
    assert_agrees(model, X, opset=13)
    for city in (X.city, "   Lima  ", "", "  ", ["  ", "Oslo  "] * 3, "Oslo Lima"):
        assert_encodes_alike(model, X.assign(city=city))


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York", "Australia/Lord_Howe"])
def test_dates(zone, streamed):
    seconds = np.sort(np.random.default_rng(0).integers(1.6e9, 1.66e9, 1500))
    stamps = pd.Series(pd.to_datetime(np.r_[seconds, -86_400_005, 4e9], unit="s", utc=True))
    stamps = stamps.dt.tz_convert(zone).mask(stamps.index % 17 == 3)
    X, y = stamps.to_frame("at"), (stamps.dt.hour > 11) ^ (stamps.dt.day_of_week > 4)
    model = net(hidden_layer_sizes=8)
    if streamed:
        model.partial_fit(X[:500], y[:500], [False, True]).partial_fit(X[500:999], y[500:999])
    else:
        model.fit(X[100:1200], y[100:1200])
    assert_encodes_alike(model, X)


def test_free_text_is_refused_by_name(table):
    X = table[0].assign(note=[f"a note about the customer {i}" for i in range(len(table[1]))])
    with pytest.raises(ValueError, match=r"'note'.*feature_types"):
        ours.export(net(max_iter=1).fit(X, table[1]))
    ignoring = TableEncoder(feature_types={"note": "ignore"})
    assert_agrees(net(preprocessing=ignoring).fit(X, table[1]), X)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("n_columns", [4, 300])
def test_tails_placeholders_and_sparse_columns(n_columns, streamed):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, n_columns)) * (rng.random((900, n_columns)) < 0.1)
    X[:, 0] = np.sinh(4 * rng.normal(size=900))
    X[:, 1] = (2000 + X[:, 1]) * (X[:, 1] != 0)
    X[::9, 2], X[700::5, 3], X[::11, 0] = np.nan, np.nan, np.nan
    given, y, model = sparse.csr_matrix(X), X[:, 0] > 30, net(hidden_layer_sizes=8)
    if streamed:
        model.partial_fit(given[:50], y[:50], [False, True]).partial_fit(given[:800], y[:800])
    else:
        model.fit(given[:600], y[:600])
    assert_encodes_alike(model, np.r_[X, 1e9 * X[:20]])


class Gated(Layer):
    """A user's container, whose children both take its input."""

    def children(self):
        return [Dense(6), Sequential([Dense(6, "sigmoid")])]

    def output_width(self, n_inputs):
        return 6

    def bind(self, io):
        value, gate = io.children

        def forward():
            value.forward(), gate.forward()
            np.multiply(value.out, gate.out, io.out)

        def backward():
            value.d_out[...], gate.d_out[...] = io.d_out * gate.out, io.d_out * value.out
            value.backward(), gate.backward()
            if io.needs_d_x:
                np.add(value.d_x, gate.d_x, io.d_x)

        return forward, backward


@ROUTES
def test_nested_layers_and_a_container_of_ones_own(wine, route):
    ours.register_converter(Gated, lambda g, _, x, __: g("Mul", *(f(x) for f in g.children)))
    inner = Residual([LayerNormalization(), Dense(6, "gelu"), Dropout(0.2)])
    layers = [Sequential([Dense(6), Residual([inner, Gated(), inner])]), Dense(5, use_bias=False)]
    assert_agrees(net(layers=layers).fit(*wine), wine[0], route)


@pytest.mark.parametrize("n_estimators", [1, 3])
def test_a_monotonic_model_stays_monotonic(n_estimators):
    X = np.sinh(2 * np.random.default_rng(0).normal(size=(800, 3)))
    y = np.sin(X[:, 0]) + X[:, 0] / 3 + X[:, 1] > 0
    model = net(monotonic_cst=[1, 0, 0], n_estimators=n_estimators).fit(X, y)
    sweep = np.repeat(X[:5, None], 1000, 1)
    sweep[:, :, 0] = np.sinh(np.linspace(-25, 25, 1000))
    risks = run(model, sweep.reshape(-1, 3), route="export")[1][:, 1].reshape(5, -1)
    assert np.diff(risks).min() > -1e-12
    assert np.ptp(risks, axis=1).max() > 0.5


def test_levels_that_came_after_fit():
    X, y = pd.DataFrame({"c": list("abc") * 60 + list("abcde") * 36}), np.arange(360) % 5 % 3
    assert_encodes_alike(net().fit(X[:180], y[:180]).partial_fit(X[180:], y[180:]), X)
