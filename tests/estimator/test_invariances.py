"""Changes that carry no information change the model by no more than another seed does."""

import numpy as np
import pytest
from helpers import assert_same_weights, net
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

from skshallow import TableEncoder, activations, losses, optimizers, schedules

quick = settings(
    max_examples=8, derandomize=True, deadline=None, database=None, phases=[Phase.generate]
)
ROWS, TEST_ROWS = 600, 500
SHAPES = {
    "normal": lambda z: z,
    "skewed": lambda z: np.exp(2 * z),
    "mostly zero": lambda z: np.maximum(z - 0.5, 0),
    "years or zero": lambda z: np.where(z > -0.3, np.rint(2000 + 8 * z), 0),
    "counts": lambda z: np.floor(np.exp(z)),
    "flag": lambda z: (z > 0.5) * 1.0,
}


@st.composite
def tables(draw):
    """Return training rows, their labels and test rows, with columns of several shapes."""
    shapes = draw(st.lists(st.sampled_from(list(SHAPES)), min_size=3, max_size=6))
    rng = np.random.RandomState(draw(st.integers(0, 1000)))
    Z = rng.normal(size=(ROWS + TEST_ROWS, len(shapes)))
    X = np.column_stack([SHAPES[shape](z) for shape, z in zip(shapes, Z.T, strict=True)])
    y = (rng.rand(len(Z)) < expit(2 * Z[:, 0] - Z[:, 1])).astype(int)
    return X[:ROWS], y[:ROWS], X[ROWS:]


def fitted(X, y, X_test, weights=None, seed=0):
    return net(random_state=seed).fit(X, y, weights).predict_proba(X_test)[:, 1]


def streamed(X, y, X_test, seed=0):
    model = net(random_state=seed)
    for start in range(0, len(y), 20):
        model.partial_fit(X[start : start + 20], y[start : start + 20], classes=[0, 1])
    return model.predict_proba(X_test)[:, 1]


def assert_within_noise(changed, table, train=fitted):
    usual = np.array([train(*table, seed=seed) for seed in range(4)])
    noise = np.abs(usual[:, None] - usual).mean(2).max()
    assert np.abs(changed - usual).mean(1).min() <= 1.5 * noise


@quick
@given(tables(), st.integers(2, 4), st.sampled_from([np.repeat, np.tile]))
def test_copying_every_row(table, copies, spread):
    X, y, X_test = table
    rows = spread(np.arange(ROWS), copies)
    assert_within_noise(fitted(X[rows], y[rows], X_test), table)


@quick
@given(tables(), st.sampled_from([1e-6, 1 / ROWS, 0.5, 3, 1e6]))
def test_one_weight_for_every_row(table, weight):
    assert_within_noise(fitted(*table, np.full(ROWS, weight)), table)


@quick
@given(tables())
def test_the_order_of_rows_and_columns_and_the_names_of_classes(table):
    X, y, X_test = table
    rows = np.argsort(y, kind="stable")
    assert_within_noise(1 - fitted(X[rows, ::-1], 1 - y[rows], X_test[:, ::-1]), table)


@pytest.mark.parametrize("train", [fitted, streamed])
@quick
@given(
    table=tables(),
    unit=st.sampled_from([1e-12, 1e-3, -1, 2.54, 1e9]),
    origin=st.sampled_from([273.15, -40, 0, 1.7e9]),
)
def test_a_column_s_unit_and_origin(train, table, unit, origin):
    X, y, X_test = table

    def converted(rows):
        return np.c_[(rows[:, 0] + origin) * unit, rows[:, 1:]]

    assert_within_noise(train(converted(X), y, converted(X_test)), table, train)


@pytest.mark.parametrize("train", [fitted, streamed])
@quick
@given(table=tables(), container=st.sampled_from([sparse.csr_array, sparse.csc_matrix]))
def test_sparse_against_dense(train, table, container):
    X, y, X_test = table
    assert_within_noise(train(container(X), y, container(X_test)), table, train)


@quick
@given(tables(), st.booleans())
def test_a_model_predicts_sparse_and_dense_rows_alike(table, fit_sparse):
    X, y, X_test = table
    model = net().fit(sparse.csr_array(X) if fit_sparse else X, y)
    assert_allclose(
        model.predict_proba(sparse.csr_array(X_test)), model.predict_proba(X_test), atol=1e-9
    )


def own_values():
    """Yield a parameter, a name for it, and one of that plugin's settings with its value."""
    for parameter, module, names in [
        ("solver", optimizers, ["auto", "adam", "sgd"]),
        ("learning_rate", schedules, ["auto", "cosine"]),
        ("loss", losses, ["auto", "cross_entropy", "focal"]),
        ("activation", activations, ["leaky_relu"]),
    ]:
        for name in names:
            for setting, value in module.registry.get(name).get_params().items():
                yield parameter, name, setting, value
    for setting, value in TableEncoder().get_params().items():
        yield "preprocessing", "auto", setting, value


@pytest.mark.parametrize(("parameter", "name", "setting", "value"), list(own_values()))
def test_a_nested_setting_set_to_its_own_value_changes_nothing(
    table, parameter, name, setting, value
):
    X, y = table
    y = np.where(np.arange(len(y)) < 4, "rare", y)  # the recipe adapts to a rare class
    plain, touched = net(**{parameter: name}), net(**{parameter: name})
    touched.set_params(**{f"{parameter}__{setting}": value})
    if name != "cosine":  # which needs an end
        for start in range(0, len(y), 100):
            for model in (plain, touched):
                model.partial_fit(X[start : start + 100], y[start : start + 100], np.unique(y))
        assert_same_weights(touched, plain)
    assert_same_weights(touched.fit(X, y), plain.fit(X, y))
    assert touched.temperature_ == plain.temperature_
