"""What must not depend on the versions and builds of the libraries underneath."""

import io
import pickle
import pickletools
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import threadpoolctl
from helpers import bare, net
from numpy.testing import assert_array_equal

from skshallow import TableEncoder
from skshallow._base import threads
from skshallow.activations import FunctionPair


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_pickles_name_only_the_modules_of_numpy_that_the_oldest_has(table, protocol):
    modules = set()

    class Watchful(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    X, y = table
    saved = net(warm_start=True).fit(X, y), TableEncoder().fit(X)
    model, encoder = Watchful(io.BytesIO(pickle.dumps(saved, protocol))).load()
    named = {module.replace("._core", ".core") for module in modules if module.startswith("numpy")}
    assert named == {"numpy", "numpy.core.multiarray"}
    assert_array_equal(model.predict_proba(X), saved[0].predict_proba(X))
    assert_array_equal(encoder.transform(X), saved[1].transform(X))
    assert type(model.classes_) is np.ndarray


@pytest.mark.parametrize("protocol", [4, 5])
def test_joblib_maps_saved_arrays(wine, tmp_path, protocol):
    model = net().fit(*wine)
    model.extra_ = np.arange(100.0)
    joblib.dump(model, tmp_path / "model", protocol=protocol)
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    assert isinstance(loaded.extra_.base, np.memmap)
    assert loaded.extra_.base.filename == str(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(wine[0]), model.predict_proba(wine[0]))


def test_a_long_list_is_saved_in_one_piece_and_exactly():
    odd = [
        "",
        '"',
        "\\",
        "\0",
        "\n",
        "Köln",
        "\ud83d\ude00",
        "\U0001f600",
        None,
        True,
        1,
        1.0,
        2**70,
    ]
    model = net()
    model.levels_ = np.array([*odd, np.inf, *map(str, range(10_000))], object)
    saved = pickle.dumps(model)
    assert len(list(pickletools.genops(saved))) < 1000
    assert repr(pickle.loads(saved).levels_.tolist()) == repr(model.levels_.tolist())


class PerThreadBlas(threadpoolctl.LibController):
    """Its limit is each thread's own, as MKL's is."""

    user_api, internal_api, filename_prefixes = "blas", "per_thread", ()

    def __init__(self):
        self.prefix = self.filepath = "per_thread"
        self.limit = threading.local()

    def get_num_threads(self):
        return getattr(self.limit, "count", 4)

    def set_num_threads(self, num_threads):
        self.limit.count = num_threads

    def get_version(self):
        return None


def test_each_thread_sets_and_lifts_a_limit_that_is_its_own(wine, monkeypatch):
    blas, together, during = PerThreadBlas(), threading.Barrier(3, timeout=60), []
    controller = threadpoolctl.ThreadpoolController().select(user_api="blas")
    controller.lib_controllers.append(blas)
    monkeypatch.setattr(threads, "_blas", lambda: controller)

    def watch(run):
        together.wait()
        during.append(blas.get_num_threads())

    def fit(_):
        bare(max_iter=5, callbacks=[watch]).fit(*wine)
        return blas.get_num_threads()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fit, range(3))) == [4] * 3
    assert during == [1] * 15


@pytest.mark.parametrize("rows", [1, 50])
def test_threads_that_predict_together_keep_their_own_error_modes(wine, rows):
    """On NumPy 1, threads swap the modes that an errstate decorator is to restore."""
    together = []

    def meet(z):
        for barrier in together:
            barrier.wait()
        return np.tanh(z)

    model = net(activation=FunctionPair(meet, lambda z: 1 - np.tanh(z) ** 2)).fit(*wine)
    together.append(threading.Barrier(2, timeout=60))

    def predict(mode):
        np.seterr(all=mode)
        model.predict_proba(wine[0][:rows])
        return set(np.geterr().values())

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(predict, ["warn", "print"])) == [{"warn"}, {"print"}]
