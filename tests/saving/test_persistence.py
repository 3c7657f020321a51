import copy
import io
import pickle
import threading

import joblib
import numpy as np
import pytest
from helpers import assert_same_weights, bare, net, reloaded
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from saved_models import make
from sklearn.base import clone
from sklearn.metrics import f1_score, make_scorer

from skshallow import ShallowNetClassifier, TableEncoder, _code, register_activation
from skshallow._saving import format as saved_format
from skshallow.activations import FunctionPair
from skshallow.callbacks import CSVLogger
from skshallow.layers import Dense, Layer


def through_skops(model, folder):
    skops = pytest.importorskip("skops.io")
    data = skops.dumps(model)
    return skops.loads(data, trusted=skops.get_untrusted_types(data=data))


def through_joblib(model, folder, mmap_mode=None):
    joblib.dump(model, folder / "model")
    return joblib.load(folder / "model", mmap_mode=mmap_mode)


ROUTES = {
    "pickle": lambda model, folder: reloaded(model),
    "deepcopy": lambda model, folder: copy.deepcopy(model),
    "joblib": through_joblib,
    "mmap": lambda model, folder: through_joblib(model, folder, "r"),
    "skops": through_skops,
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", make.MODELS)
def test_round_trips(name, route, tmp_path):
    model, (X, y) = make.trained(name), make.data(name)
    twin = ROUTES[route](model, tmp_path)
    assert repr(twin) == repr(model)
    assert_equal(getattr(twin, "history_", None), getattr(model, "history_", None))
    assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
    assert_same_weights(twin.partial_fit(X, y), model.partial_fit(X, y))


@pytest.mark.parametrize("path", sorted(make.FOLDER.glob("*/*.pkl")), ids=lambda p: p.stem)
def test_models_of_every_released_format_load_whole(path):
    model, (X, y) = pickle.loads(path.read_bytes()), make.data(path.stem)
    expected = np.load(path.with_suffix(".npz"))
    assert_allclose(model.predict_proba(X), expected["probabilities"], rtol=0, atol=1e-10)
    assert clone(model).fit(X, y).score(X, y) > 0.7
    if path.stem == "stream":
        assert_allclose(model.partial_fit(X, y).predict_proba(X), expected["further"], atol=1e-3)
    model.set_params(warm_start=True).fit(X, y, X_val=X[::2], y_val=y[::2])
    assert model.score(X, y) > 0.7


def test_the_present_format_has_its_saved_models():
    folder = make.FOLDER / f"format_{saved_format.FORMAT}"
    assert {path.stem for path in folder.glob("*.pkl")} == set(make.MODELS)


@pytest.mark.parametrize("name", make.MODELS)
def test_the_state_is_plain_data(name):
    class Strict(pickle.Unpickler):
        def find_class(self, module, item):
            assert module == "skshallow._classifier" or item in {
                "ndarray",
                "dtype",
                "memmap",
                "_reconstruct",
            }
            return super().find_class(module, item)

    assert Strict(io.BytesIO(pickle.dumps(make.trained(name)))).load().n_iter_ > 0


@pytest.mark.parametrize("params", [{}, {"hidden_layer_sizes": (300, 200)}, {"n_estimators": 5}])
def test_the_saved_size(digits, params):
    model = net(**params).fit(*digits)
    model.predict(digits[0])
    assert len(pickle.dumps(model)) <= 5 * sum(w.size for w in model.get_weights()) + 30_000


@pytest.mark.parametrize("params", [{"max_iter": 2000}, {"max_iter": 100, "n_estimators": 10}])
def test_the_saved_size_after_many_epochs(wine, params):
    model = net(hidden_layer_sizes=4, n_iter_no_change=np.inf, batch_size=200, **params).fit(*wine)
    assert len(pickle.dumps(model)) <= 5 * sum(w.size for w in model.get_weights()) + 30_000


def test_no_training_row_is_saved(table):
    X, y = table
    saved = pickle.dumps(net().fit(X.assign(email=[f"user{i}@x" for i in range(len(X))]), y))
    assert b"user1" not in saved


def test_a_newer_format_is_refused(wine, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saved_format, "FORMAT", saved_format.FORMAT + 1)
        saved = pickle.dumps(net().fit(*wine))
    with pytest.raises(ValueError, match="Upgrade skshallow"):
        pickle.loads(saved)


def saved_by_another_python(value, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_code, "_PYTHON", "3.0")
        return pickle.dumps(value)


def test_code_from_another_python_is_refused_only_where_it_is_needed(wine, monkeypatch):
    register_activation("wave", lambda z: np.sin(z), lambda z: np.cos(z))
    needed = saved_by_another_python(net(activation="wave").fit(*wine), monkeypatch)
    with pytest.raises(ValueError, match=r"wave .* Python 3.0.*importable module"):
        pickle.loads(needed)
    model = net(activation=FunctionPair(np.sin, np.cos), callbacks=[lambda run: None]).fit(*wine)
    loaded, unfitted = pickle.loads(saved_by_another_python((model, net()), monkeypatch))
    assert_array_equal(loaded.predict_proba(wine[0]), model.predict_proba(wine[0]))
    assert unfitted.fit(*wine).score(*wine) > 0.95
    with pytest.raises(ValueError, match=r"Python 3\.0"):
        loaded.fit(*wine)


def test_code_that_prediction_does_not_use_never_blocks_saving(wine):
    lock = threading.Lock()
    register_activation("locked", lambda z: lock and z, np.ones_like)
    scorer = make_scorer(lambda y, p: lock and f1_score(y, p, average="macro"))
    model = net(callbacks=[lambda run: lock.locked()], scoring=scorer).fit(*wine)
    loaded, _ = reloaded((model, net()))
    assert_array_equal(loaded.predict(wine[0]), model.predict(wine[0]))
    with pytest.raises(ValueError, match="could not be saved"):
        loaded.fit(*wine)


class Negate(Layer):
    def bind(self, io):
        return lambda: np.negative(io.x, io.out), lambda: np.negative(io.d_out, io.d_x)


def test_skops_audits_importable_plugins_and_refuses_stored_code(wine, tmp_path):
    skops = pytest.importorskip("skops.io")
    model = bare(layers=[Dense(5), Negate()], callbacks=[lambda run: None]).fit(*wine)
    assert "test_persistence.Negate" in skops.get_untrusted_types(data=skops.dumps(model))
    assert_array_equal(through_skops(model, tmp_path).predict(wine[0]), model.predict(wine[0]))
    register_activation("wave", lambda z: np.sin(z), np.cos)
    with pytest.raises(ValueError, match="importable module"):
        skops.dumps(net(activation="wave").fit(*wine))


def test_a_loaded_model_does_not_write_to_the_old_log(wine, tmp_path):
    model = bare(callbacks=[CSVLogger(tmp_path / "fit.csv")], warm_start=True).fit(*wine)
    assert reloaded(model).fit(*wine).files_ == [tmp_path / "fit-1.csv"]


def test_the_encoder_and_subclasses_round_trip(table):
    X, y = table
    encoder = TableEncoder().set_output(transform="pandas").fit(X)
    assert reloaded(encoder).transform(X).equals(encoder.transform(X))
    assert type(reloaded(Subclass().fit(X, y))) is Subclass


class Subclass(ShallowNetClassifier):
    pass
