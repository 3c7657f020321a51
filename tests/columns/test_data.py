"""Tables as users have them."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_same_weights, bare, customers, net
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.model_selection import train_test_split

from skshallow import TableEncoder


def read_only_memmap(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


CONTAINERS = {
    "list": lambda X, folder: X.tolist(),
    "int": lambda X, folder: X.astype(np.int64),
    "uint8": lambda X, folder: X.astype(np.uint8),
    "float16": lambda X, folder: X.astype(np.float16),
    "big-endian": lambda X, folder: X.astype(">f8"),
    "object": lambda X, folder: X.astype(object),
    "fortran": lambda X, folder: np.asfortranarray(X),
    "strided": lambda X, folder: np.repeat(X, 2, 1)[:, ::2],
    "memmap": read_only_memmap,
    "pandas": lambda X, folder: pd.DataFrame(X),
    "polars": lambda X, folder: pl.DataFrame(X),
}


@pytest.mark.parametrize("make", [net, bare])
@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_give_the_result_of_the_float_array(digits, container, make, tmp_path):
    X, y = digits[0][:300, 18:38], digits[1][:300]
    X.flags.writeable = False
    given = CONTAINERS[container](X, tmp_path)
    expected = make().fit(X, y).predict_proba(X)
    assert_allclose(make().fit(given, y).predict_proba(given), expected, atol=1e-6)
    assert_array_equal(np.asarray(given), X)


def test_booleans_are_zeros_and_ones(digits):
    X, y = digits[0][:300] > 8, digits[1][:300]
    assert_same_weights(net().fit(X, y), net().fit(X * 1.0, y))


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_sparse_formats(digits, form):
    X, X_test, y, y_test = train_test_split(*digits, train_size=600, random_state=0)
    given = sparse.csr_array(X).asformat(form)
    model = net().fit(given, y)
    assert model.score(sparse.csr_matrix(X_test).asformat(form), y_test) > 0.94
    assert_allclose(model.predict_proba(X_test), model.predict_proba(sparse.csr_array(X_test)))
    assert_array_equal(given.toarray(), X)


def test_wide_sparse_input_stays_sparse():
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 2
    columns = np.c_[rng.integers(10, 300_000, (1000, 5)), y * 5 + rng.integers(0, 5, 1000)]
    X = sparse.csr_array((np.ones(6000), columns.ravel(), np.arange(1001) * 6), (1000, 300_000))
    assert TableEncoder().fit_transform(X).nnz <= X.nnz
    assert net(hidden_layer_sizes=4).fit(X[:700], y[:700]).score(X[700:], y[700:]) > 0.97


def test_encoding_block_by_block_gives_the_same_model(table):
    cached = net().fit(*table)
    with config_context(working_memory=0):
        assert_same_weights(net().fit(*table), cached)


def to_polars(X):
    cells = X.astype(object).where(X.notna(), None)
    return pl.DataFrame({name: cells[name].tolist() for name in X})


FRAMES = {
    "object": lambda X: X.astype(object),
    "nullable": lambda X: X.astype(
        {"age": "Int64", "income": "Float64", "city": "string", "member": "boolean"}
    ),
    "category": lambda X: X.astype(
        {"city": pd.CategoricalDtype(["Pune", "unused", "Lima", "Oslo", "Köln"])}
    ),
    "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "index": lambda X: X.set_index(np.arange(len(X))[::-1] // 3),
    "blanks": lambda X: X.assign(city=" " + X.city.fillna("") + "  "),
    "decomposed": lambda X: X.assign(city=X.city.str.normalize("NFD")),
    "csv": lambda X: pd.read_csv(io.StringIO(X.to_csv(index=False))),
    "polars": to_polars,
    "polars categorical": lambda X: to_polars(X).cast({"city": pl.Categorical}),
    "pyarrow": lambda X: to_polars(X).to_arrow(),
}


@pytest.mark.parametrize("form", FRAMES)
def test_the_same_values_give_the_same_model(table, form):
    X, y = table
    given, clean = FRAMES[form](X), net().fit(X, y)
    model = net().fit(given, y)
    assert_same_weights(model, clean)
    assert_allclose(model.predict_proba(given), clean.predict_proba(X))
    rows = [clean.predict_proba(given[i : i + 1]) for i in range(40)]
    assert_allclose(np.vstack(rows), clean.predict_proba(X[:40]))


@pytest.mark.parametrize("form", ["polars", "polars categorical", "nullable"])
def test_long_frames_with_gaps_in_every_kind_of_column(form):
    X, y = customers(3000)
    X = X.astype({"age": "Int64", "member": "boolean"})
    X.loc[::11, ["age", "member"]] = pd.NA
    assert_same_weights(net().fit(FRAMES[form](X), y), net().fit(X.astype(object), y))


def test_the_default_learns_a_raw_table(table):
    assert net().fit(*table).score(*customers(1000, seed=1)) > 0.87


def test_missingness_can_be_the_signal():
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = np.arange(600) % 2
    X[y == 1, 0] = np.nan
    assert net().fit(X[:400], y[:400]).score(X[400:], y[400:]) == 1


@pytest.mark.parametrize("declared", [[0], ["code"], [True, False], np.array([0])], ids=str)
def test_columns_of_codes(declared):
    X = pd.DataFrame({"code": np.arange(400) % 20, "noise": np.arange(400) % 7})
    model = net(categorical_features=declared).fit(X, X.code % 2)
    assert model.score(X, X.code % 2) == 1
    assert "code=19" in model.preprocessor_.get_feature_names_out()


def test_an_unseen_category_is_neutral(table):
    encoder = TableEncoder().set_output(transform="pandas").fit(table[0])
    encoded = encoder.transform(table[0].assign(city="Atlantis")).filter(like="city=")
    assert encoded.shape[1] == 5
    assert not encoded.to_numpy().any()


def test_a_one_row_csv_gives_the_result_within_a_batch(table):
    X, y = table
    model = net().fit(X, y)
    gaps = X[X.city.isna() | X.income.isna()][:15]
    rows = [pd.read_csv(io.StringIO(gaps[i : i + 1].to_csv(index=False))) for i in range(15)]
    assert_allclose(np.vstack(list(map(model.predict_proba, rows))), model.predict_proba(gaps))


def test_text_codes_that_arrive_as_numbers():
    X = pd.DataFrame({"code": ["01", "A2", "7", "07"] * 20})
    model = net().fit(X, [0, 1, 2, 3] * 20)
    assert model.predict(pd.DataFrame({"code": [1]})) == 0
    assert_array_equal(model.predict(pd.DataFrame({"code": [1.0, 1.0]})), 0)
    with pytest.raises(ValueError, match=r"'code'.*matches '07' and '7'"):
        model.predict(pd.DataFrame({"code": [7]}))
    with pytest.raises(ValueError, match="matches none"):
        model.predict(pd.DataFrame({"code": [3]}))


ODD_COLUMNS = {
    "constant": lambda noise: noise * 0 + 3,
    "missing": lambda noise: noise * np.nan,
    "tiny": lambda noise: noise * 1e-30,
    "huge": lambda noise: noise * 1e300,
    "extreme": lambda noise: np.sign(noise) * 1.7e308,
    "outlier": lambda noise: np.where(np.arange(len(noise)) % 300 == 7, 1e200, noise),
    "serial": lambda noise: [str(i) for i in range(len(noise))],
    "zip": lambda noise: [f"{i * 170:05d}" for i in range(len(noise))],
    "id": lambda noise: [f"row {i}" for i in range(len(noise))],
}


@pytest.mark.parametrize("kind", ODD_COLUMNS)
def test_an_odd_column_costs_no_accuracy(cancer, kind):
    X = pd.DataFrame(cancer[0]).add_prefix("x")
    X["odd"] = ODD_COLUMNS[kind](np.random.default_rng(0).normal(size=len(X)))
    X, X_test, y, y_test = train_test_split(X, cancer[1], random_state=0)
    model = net().fit(X, y)
    assert model.score(X_test, y_test) > 0.94
    assert len(model.coefs_[0]) < 200


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e300, 0), (1, 1e12)])
def test_scaling_comes_before_the_cast_to_float32(wine, scale, shift):
    X, y = wine
    moved = X * scale + shift
    expected = net().fit(X, y).predict_proba(X)
    assert np.abs(net().fit(moved, y).predict_proba(moved) - expected).mean() < 0.003


@pytest.mark.parametrize("usual", [(0.3, 0.1 + 0.2), (0, 0.1 + 0.2 - 0.3), (0.3, np.float32(0.3))])
def test_rounding_noise_is_not_a_scale(usual):
    rng = np.random.default_rng(0)
    X = np.where(rng.random(1500) < 0.7, rng.choice(usual, 1500), rng.uniform(-9, 9, 1500))[:, None]
    assert net().fit(X, X[:, 0] > 4).score(X, X[:, 0] > 4) > 0.99


def test_a_level_is_one_level_in_any_type():
    mixed = pd.DataFrame({"c": [1, "1", 2.0, "2", "A"]})
    assert list(TableEncoder().fit(mixed).get_feature_names_out()) == ["c=1", "c=2", "c=A"]
    encoder = TableEncoder([0]).fit(np.array([[0.1], [0.2]], np.float32))
    assert_array_equal(encoder.transform([[0.2], [0.1]]), [[-0.5, 0.5], [0.5, -0.5]])


def test_reordered_columns_with_numbers_for_labels(wine):
    X = pd.DataFrame(wine[0])
    model = net().fit(X, wine[1])
    assert_array_equal(model.predict_proba(X[X.columns[::-1]]), model.predict_proba(X))


def test_the_number_of_levels_is_bounded():
    X = pd.DataFrame({f"c{j}": [f"v{i % 2000}" for i in range(4000)] for j in range(20)})
    assert TableEncoder().fit_transform(X[["c0"]]).shape[1] == 256 + 1  # and the count
    assert sum("=" in name for name in TableEncoder().fit(X).get_feature_names_out()) <= 4096


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.rename(columns={"age": "years"}), "years"),
        (lambda X: X.drop(columns="age"), "missing"),
        (lambda X: X.assign(income=np.inf), "'income' contains infinity"),
        (lambda X: X.assign(income="1,5"), "'income' must hold numbers"),
        (lambda X: X.assign(age=pd.Timestamp("2020-01-01")), "'age' must hold numbers"),
    ],
)
def test_bad_columns_at_predict(table, change, message, rows):
    with pytest.raises(ValueError, match=message):
        net().fit(*table).predict(change(table[0][:rows]))


def test_a_frame_without_columns(table):
    with pytest.raises(ValueError, match="0 feature"):
        net().fit(table[0][[]], table[1])


def test_without_preprocessing_gaps_and_text_are_refused(table):
    X, y = table
    with pytest.raises(ValueError, match=r"'income' contains NaN.*preprocessing"):
        bare().fit(X[["age", "income"]], y)
    with pytest.raises(ValueError, match="'city' must hold numbers"):
        bare().fit(X, y)


def test_validation_rows_do_not_shape_the_preprocessing(table):
    X, y = table
    model = net().fit(X, y, X_val=X.assign(city="Atlantis", age=X.age + 3), y_val=y)
    assert_array_equal(model.preprocessor_.transform(X), TableEncoder().fit_transform(X))
