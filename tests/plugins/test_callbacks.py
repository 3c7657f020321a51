import pickle
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_weights, bare, net
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_validate

from skshallow.callbacks import Callback, CSVLogger, EarlyStopping, ModelCheckpoint, TimeLimit


def test_the_callback_is_the_mechanism_of_the_parameter(wine):
    by_parameter = net(early_stopping=True, n_iter_no_change=2, tol=0.01).fit(*wine)
    by_callback = net(callbacks=[EarlyStopping(patience=2, min_delta=0.01)]).fit(*wine)
    assert by_parameter.n_iter_ == by_callback.n_iter_
    assert_same_weights(by_parameter, by_callback)


def test_a_function_sees_the_logs_and_may_stop(wine):
    seen = []
    model = net(callbacks=[lambda run: seen.append(run.logs) or run.epoch == 4]).fit(*wine)
    assert pd.DataFrame(seen).to_dict("list") == model.history_
    assert set(model.history_) == {"loss", "learning_rate", "val_loss", "val_score"}
    assert model.n_iter_ == 4


def test_a_function_may_return_a_numpy_boolean(wine):
    assert net(callbacks=[lambda run: np.float64(run.epoch) > 2]).fit(*wine).n_iter_ == 3


@dataclass
class Counter(Callback):
    epochs: list = field(default_factory=list)

    def on_epoch_end(self, run):
        self.epochs.append(run.epoch)
        return len(self.epochs) == 3


def test_each_fit_starts_a_shared_callback_afresh(wine):
    shared = Counter()
    assert [net(callbacks=[shared]).fit(*wine).n_iter_ for _ in "ab"] == [3, 3]
    assert shared.epochs == []


def test_time_limit(wine):
    assert net(callbacks=[TimeLimit(0)]).fit(*wine).n_iter_ == 1
    assert bare(callbacks=[TimeLimit(1e6)]).fit(*wine).n_iter_ == 20


def test_csv_logger_appends_during_further_training(wine, tmp_path):
    logger = CSVLogger(tmp_path / "fit.csv")
    model = net(callbacks=[logger], warm_start=True, max_iter=3).fit(*wine).fit(*wine)
    log = pd.read_csv(tmp_path / "fit.csv")
    assert log.pop("epoch").tolist() == [1, 2, 3, 4, 5, 6]
    assert_allclose(log, pd.DataFrame(model.history_))
    assert list(tmp_path.iterdir()) == model.files_


def test_parallel_folds_keep_a_file_each(wine, tmp_path):
    (tmp_path / "fit.csv").write_text("mine")
    callbacks = [CSVLogger(tmp_path / "fit.csv"), ModelCheckpoint(tmp_path / "net.pkl")]
    cross_validate(
        bare(callbacks=callbacks, max_iter=5), *wine, cv=4, n_jobs=2, error_score="raise"
    )
    assert (tmp_path / "fit.csv").read_text() == "mine"
    assert [len(pd.read_csv(path)) for path in tmp_path.glob("fit-*.csv")] == [5] * 4
    assert len(list(tmp_path.glob("net*.pkl"))) == 4
    assert len(list(tmp_path.iterdir())) == 9


@pytest.mark.parametrize("best_only", [False, True])
def test_a_checkpoint_predicts_like_the_model_of_its_epoch(table, tmp_path, best_only):
    X, y = table
    checkpoint = ModelCheckpoint(tmp_path / "net.pkl", save_best_only=best_only)
    model = net(callbacks=[checkpoint], early_stopping=best_only, calibration=False).fit(X, y)
    saved = pickle.loads((tmp_path / "net.pkl").read_bytes())
    assert_array_equal(saved.predict_proba(X), model.predict_proba(X))


def test_a_warm_start_keeps_a_better_checkpoint(table, tmp_path):
    best = ModelCheckpoint(tmp_path / "net.pkl", save_best_only=True)
    model = net(callbacks=[best], warm_start=True).fit(*table)
    before = (tmp_path / "net.pkl").read_bytes()
    model.set_params(max_iter=1, learning_rate="constant", learning_rate_init=1.0).fit(*table)
    assert (tmp_path / "net.pkl").read_bytes() == before


def test_a_streams_checkpoint_resumes_exactly(wine, tmp_path):
    model = net(callbacks=[ModelCheckpoint(tmp_path / "net.pkl")])
    model.partial_fit(*wine, classes=[0, 1, 2]).partial_fit(*wine)
    resumed = pickle.loads((tmp_path / "net.pkl").read_bytes())
    assert_same_weights(resumed.partial_fit(*wine), model.partial_fit(*wine))


def test_overwrite_spares_a_models_own_log(wine, tmp_path):
    model = bare(callbacks=[CSVLogger(tmp_path / "fit.csv", True)], warm_start=True).fit(*wine)
    pickle.loads(pickle.dumps(model)).fit(*wine)
    assert len(pd.read_csv(tmp_path / "fit.csv")) == 40
    model.set_params(warm_start=False).fit(*wine)
    assert len(pd.read_csv(tmp_path / "fit.csv")) == 20
    with pytest.raises(ValueError, match="overwrite each other"):
        model.set_params(n_estimators=2).fit(*wine)


def test_the_callback_watches_the_estimators_scoring(table):
    model = net(scoring="f1_macro", callbacks=[EarlyStopping()]).fit(*table)
    assert model.best_epoch_ == np.argmax(model.history_["val_score"]) + 1


def test_a_failed_write_keeps_the_last_checkpoint(wine, tmp_path, monkeypatch):
    def fill_the_disk(run):
        def full(descriptor):
            raise OSError("disk full")

        monkeypatch.setattr("os.fsync", full)

    with pytest.raises(OSError, match="disk full"):
        net(callbacks=[ModelCheckpoint(tmp_path / "net.pkl"), fill_the_disk]).fit(*wine)
    (path,) = tmp_path.iterdir()
    assert pickle.loads(path.read_bytes()).n_iter_ == 1


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (EarlyStopping("val_los"), "monitor must be one of"),
        (CSVLogger("no/such/folder/fit.csv"), "existing folder"),
        (ModelCheckpoint("unused.pkl", monitor="val_loss"), "no validation rows"),
        (EarlyStopping, "Callback object or a function"),
    ],
)
def test_bad_callbacks(wine, callback, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bare(callbacks=[callback]).fit(*wine)


def test_the_progress_bar_shows_the_losses(wine, capsys):
    model = net(verbose=1, early_stopping=True).fit(*wine)
    last = capsys.readouterr().err.rsplit("\r", 1)[-1]
    assert f"{model.n_iter_}/{model.n_iter_}" in last
    assert "val_loss=" in last
    net().fit(*wine)
    assert capsys.readouterr() == ("", "")
