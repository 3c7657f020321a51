"""Whatever the input: sound probabilities, or a clear refusal."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from helpers import net
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
quick = settings(max_examples=250, derandomize=True, deadline=None, database=None)

LABELS = [[0, 1], [False, True], ["a", "b", "c"], [-1.0, 2.0, 7.0, 9.0]]
SCALES = [1.0, 1e-300, 1e-30, 1e6, 1e30, 1e300]
CELLS = st.one_of(
    st.none(),
    st.just(pd.NA),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text("a1., ", max_size=3),
)
PARAMS = st.fixed_dictionaries(
    {"hidden_layer_sizes": st.sampled_from([(), 3, (3, 2)]), "max_iter": st.just(3)},
    optional={
        "solver": st.sampled_from(["sgd", "lbfgs"]),
        "activation": st.sampled_from(["tanh", "gelu", "selu"]),
        "preprocessing": st.none(),
        "early_stopping": st.booleans(),
        "class_weight": st.just("balanced"),
        "dtype": st.just("float64"),
        "n_estimators": st.just(2),
    },
)


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 9)))
    shape = draw(st.sampled_from([1, 2, 3, 17, 60, 200])), draw(st.integers(1, 4))
    X = rng.normal(size=shape) * [draw(st.sampled_from(SCALES)) for _ in range(shape[1])]
    X[rng.random(shape) < draw(st.sampled_from([0, 0.3, 1]))] = draw(st.sampled_from([0, np.nan]))
    with np.errstate(all="ignore"):
        X = X.astype(draw(st.sampled_from([float, np.float32, np.int64, bool])))
    container = draw(st.sampled_from([np.asarray, pd.DataFrame, sparse.csr_matrix]))
    y = rng.choice(draw(st.sampled_from(LABELS)), shape[0])
    weights = draw(st.sampled_from([None, [0, 1], [1e-20], [1e-8, 1e8], [1e30]]))
    return container(X), y, weights and rng.choice(weights, shape[0])


@contextlib.contextmanager
def refusals_allowed():
    try:
        yield
    except (ValueError, TypeError) as error:
        # Our own refusals are raised outright, not by NumPy from within a computation.
        last = error.__traceback__
        while last.tb_next:
            last = last.tb_next
        code = last.tb_frame.f_code
        if "skshallow" not in code.co_filename or not str(error).endswith("."):
            raise


def assert_sound(model, X):
    assert_allclose(model.predict_proba(X).sum(1), 1, rtol=1e-5)
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert set(model.predict(X)) <= set(model.classes_)


@quick
@given(problems(), PARAMS, st.booleans())
def test_numbers(problem, params, streamed):
    (X, y, weights), model = problem, net(**params)
    with refusals_allowed():
        if streamed and hasattr(model, "partial_fit"):
            model.partial_fit(X, y, np.unique(y), weights).partial_fit(X, y, None, weights)
        else:
            model.fit(X, y, weights)
        assert_sound(model, X)


@quick
@given(st.lists(st.tuples(CELLS, CELLS), min_size=3, max_size=12), st.booleans())
def test_cells_of_any_type(rows, streamed):
    X, y = pd.DataFrame(rows, columns=["a", "b"], dtype=object), np.arange(len(rows)) % 2
    model = net(hidden_layer_sizes=3, max_iter=2)
    with refusals_allowed():
        if streamed:
            for row in range(len(X)):
                model.partial_fit(X[row : row + 1], y[[row]], [0, 1])
        else:
            model.fit(X, y)
        assert_sound(model, X)
        assert_allclose(model.predict_proba(X[:1]), model.predict_proba(X)[:1])
