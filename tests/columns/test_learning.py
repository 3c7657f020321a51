"""Ids, text and dates are learned, in fits, warm starts and streams, and no label leaks."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import net, reloaded
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skshallow import TableEncoder
from skshallow._columns.kinds import category
from skshallow._columns.labels import Labels
from skshallow._columns.learning import Lesson, learn, learn_more
from skshallow._columns.tables import as_table

SCRIPTS = {"latin": (0x61, " "), "cyrillic": (0x430, " "), "chinese": (0x4E00, "")}


def auc(model, X, y):
    return roc_auc_score(y, model.predict_proba(X)[:, 1])


def shops(n_rows, n_levels, seed=0, first=0):
    rng = np.random.RandomState(seed)
    ids = first + rng.randint(n_levels, size=n_rows)
    effects = np.random.RandomState(9).normal(0, 2.5, first + n_levels)
    return pd.DataFrame({"shop": [f"s{i}" for i in ids]}), effects[ids] > rng.logistic(size=n_rows)


def notes(n_rows, seed=0, script="latin"):
    """Eight of 300 words, of which some are for and some against."""
    start, blank = SCRIPTS[script]
    letters = np.random.RandomState(9).randint(start, start + 26, (300, 4))
    words = np.array(["".join(map(chr, word)) for word in letters])
    drawn = np.random.RandomState(seed).randint(300, size=(n_rows, 8))
    tone = np.linspace(-1, 1, 300)[drawn].sum(1)
    return pd.DataFrame({"note": [blank.join(row) for row in words[drawn]]}), tone > 0


def idle(n_rows=1500):
    """An id, a text and a date, with labels that have nothing to do with them."""
    rng = np.random.RandomState(0)
    X = shops(n_rows, n_rows // 3)[0].join(notes(n_rows)[0])
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta(rng.randint(700, size=n_rows), "D")
    return X, rng.randint(2, size=n_rows)


def test_many_levels_are_learned_as_well_as_by_a_one_hot_regression():
    (X, y), test = shops(8000, 1000), shops(4000, 1000, seed=1)
    rival = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()).fit(X, y)
    assert auc(net().fit(X, y), *test) > auc(rival, *test) - 0.005


def test_many_levels_tell_many_classes():
    ids = np.random.RandomState(0).randint(300, size=4000)
    X, y = pd.DataFrame({"shop": [f"s{i}" for i in ids]}), ids % 30
    assert net().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.97


def test_a_column_keeps_its_levels_beside_many_small_ones():
    rng = np.random.RandomState(0)
    X = pd.DataFrame(rng.choice(["yes", "no"], (400, 200))).add_prefix("q")
    X["state"] = [f"s{i % 50}" for i in range(400)]
    assert sum(n.startswith("state=") for n in TableEncoder().fit(X).get_feature_names_out()) == 50


def test_unique_ids_are_ignored_and_not_stored():
    X = pd.DataFrame({"id": [f"order-{i}" for i in range(200)], "x": np.arange(200)})
    model = net().fit(X, X.x > 99)
    assert model.feature_types_ == {"id": "ignore", "x": "number"}
    assert b"order-17" not in pickle.dumps(model)
    X.loc[:3, "id"] = [None, None, "twice", "twice"]
    assert b"order-17" not in pickle.dumps(net().fit(X, X.x > 99))


@pytest.mark.parametrize("script", SCRIPTS)
def test_text_is_learned_in_any_script_and_not_stored(script):
    X, y = notes(1500, script=script)
    model = net().fit(X, y)
    assert model.feature_types_ == {"note": "text"}
    assert auc(model, *notes(500, 1, script)) > 0.9
    assert X.note[0][:4].encode() not in pickle.dumps(model)


def test_copied_texts_are_learned_like_the_originals():
    (X, y), (X_test, y_test) = notes(1000), notes(500, 1)
    once, thrice = (
        log_loss(y_test, net().fit(pd.concat([X] * n), np.tile(y, n)).predict_proba(X_test))
        for n in (1, 3)
    )
    assert thrice < 1.1 * once


def test_without_labels_text_gives_topics():
    rng, y = np.random.RandomState(0), np.arange(600) % 2
    words = np.array([f"w{chr(97 + i // 26)}{chr(97 + i % 26)}" for i in range(200)])
    X = pd.DataFrame({"note": [" ".join(rng.choice(words[k::2], 12)) for k in y]})
    outputs = TableEncoder().fit(X[:400]).transform(X)
    assert LogisticRegression().fit(outputs[:400], y[:400]).score(outputs[400:], y[400:]) > 0.97


def test_the_encoder_serves_a_regression():
    ids = np.random.RandomState(0).randint(300, size=3000)
    X, y = pd.DataFrame({"shop": [f"s{i}" for i in ids]}), np.sin(ids)
    model = make_pipeline(TableEncoder(), Ridge()).fit(X[:2500], y[:2500])
    assert model.score(X[2500:], y[2500:]) > 0.85


@pytest.mark.parametrize(
    "rule",
    [
        lambda at: at.dt.day_of_week > 4,
        lambda at: at.dt.hour.between(9, 16),
        lambda at: at.dt.month.isin([6, 7, 8]),
        lambda at: at > "2021-03-10",
        lambda at: at.dt.day_of_year * 7919 % 11 < 5,
    ],
    ids=["weekday", "hour", "season", "era", "single days"],
)
def test_dates_are_learned(rule):
    minutes = np.random.RandomState(0).randint(10**6, size=5000)
    X = pd.DataFrame({"at": pd.Timestamp("2020") + pd.to_timedelta(minutes, "min")})
    y = rule(X["at"])
    assert net().fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.94


def test_later_dates_do_no_harm():
    rng = np.random.RandomState(0)
    days, x = np.sort(rng.randint(400, size=4000)), rng.normal(size=4000)
    y = x + 2 * rng.normal(size=41)[days // 10] > rng.logistic(size=4000)
    X = pd.DataFrame({"x": x, "day": pd.Timestamp("2020") + pd.to_timedelta(days, "D")})
    X.loc[5, "day"] = pd.Timestamp("2099")
    dated, undated = (
        log_loss(y[2800:], net().fit(table[:2800], y[:2800]).predict_proba(table[2800:]))
        for table in (X, X[["x"]])
    )
    assert dated < 1.04 * undated


def seen_by_training(X, y, earlier=None, stream=False, **known):
    labels = Labels.learn(np.array([0, 1]))
    lesson = Lesson(labels=labels, codes=labels.encode(np.asarray(y)), **known)
    if earlier is None:
        encoded = learn(TableEncoder().options(), as_table(X), lesson, np.float32, stream)
    else:
        encoded = learn_more(earlier.encoding, as_table(X), lesson, np.float32, stream)
    encoded.commit()
    return encoded


def assert_blind(encoded, y):
    outputs = encoded.matrix[:, :-1]
    varying = outputs[:, np.ptp(outputs, 0) > 0]
    assert np.abs(np.corrcoef(y, varying.T)[0, 1:]).max() < 0.12


@pytest.mark.parametrize("first", ["fit", "stream"])
@pytest.mark.parametrize("then", ["warm start", "stream"])
def test_no_row_sees_its_own_label_however_often_it_comes(first, then):
    X, y = idle()
    encoded = seen_by_training(X[:1000], y[:1000], stream=first == "stream")
    assert_blind(encoded, y[:1000])
    for _ in range(3):
        X, y = X[::-1], y[::-1]
        encoded = seen_by_training(X, y, encoded, stream=then == "stream")
        assert_blind(encoded, y)


def test_groups_and_copies_do_not_vouch_for_each_other():
    X, y = idle()
    twice, labels = pd.concat([X, X]), np.tile(y, 2)
    assert_blind(seen_by_training(twice, labels, copies=True), labels)
    groups = np.tile(np.arange(len(X)), 2)
    assert_blind(seen_by_training(twice.assign(n=range(3000)), labels, groups=groups), labels)


def test_fit_transform_cross_fits():
    X, y = idle()
    outputs = TableEncoder().fit_transform(X, y)
    assert (
        make_pipeline(StandardScaler(), LogisticRegression()).fit(outputs, y).score(outputs, y)
        < 0.6
    )


def test_idle_columns_do_no_harm():
    X, _ = idle(6000)
    rng, losses = np.random.RandomState(1), []
    for _ in range(3):
        X["x"] = rng.normal(size=6000)
        y = 2 * X.x > rng.logistic(size=6000)
        for table in (X, X[["x"]]):
            model = net().fit(table[:2000], y[:2000])
            losses.append(log_loss(y[2000:], model.predict_proba(table[2000:])))
    assert sum(losses[::2]) < 1.05 * sum(losses[1::2])


@pytest.mark.parametrize("start", ["stream", "fit", "warm start"])
def test_ever_new_levels_are_learned(start):
    model = net(warm_start=start == "warm start")
    if start != "stream":
        model.fit(*shops(2000, 40 if start == "warm start" else 200))
    for month in range(1, 4):
        X, y = shops(3000, 200, month, first=200 * month)
        if start == "warm start":
            model.fit(X, y)
        for batch in range(0, 3000, 100) if start != "warm start" else ():
            model.partial_fit(X[batch : batch + 100], y[batch : batch + 100], [False, True])
    assert auc(model, *shops(2000, 200, 7, first=600)) > 0.85


@pytest.mark.parametrize("how", ["fit", "partial_fit"])
def test_new_levels_of_a_column_that_had_few(how):
    model = net().fit(*shops(2000, 4)).set_params(warm_start=True)
    names = model.preprocessor_.get_feature_names_out()
    X, y = shops(3000, 16, 1)
    for rows in np.split(np.arange(3000), 1 if how == "fit" else 60):
        getattr(model, how)(X.iloc[rows], y[rows])
    X, y = shops(2000, 12, 2, first=4)
    assert auc(model, X, y) > 0.8
    assert list(model.preprocessor_.get_feature_names_out()) == list(names)
    assert_allclose(reloaded(model).predict_proba(X[:1]), model.predict_proba(X)[:1], atol=1e-6)


def test_a_streams_vocabulary_is_bounded(monkeypatch):
    monkeypatch.setattr(category, "MAX_VOCABULARY", 600)
    model = net()
    for batch in range(60):
        model.partial_fit(*shops(200, 60, batch, first=60 * (batch // 3)), [False, True])
    assert len(model._model.encoding.encoders[0].levels.values) <= 600
    assert auc(model, *shops(1000, 60, 99, first=60 * 19)) > 0.8


def test_text_is_learned_in_a_stream():
    (X, y), model = notes(3000), net()
    for batch in range(0, 3000, 50):
        model.partial_fit(X[batch : batch + 50], y[batch : batch + 50], [False, True])
    assert auc(model, *notes(500, 1)) > 0.88


@pytest.mark.parametrize("duplicate", [copy.copy, reloaded])
def test_a_copy_of_a_stream_is_its_own(duplicate):
    X, y = idle(900)
    model = net().fit(X[:600], y[:600]).partial_fit(X[600:700], y[600:700])
    twin, before = duplicate(model), model.predict_proba(X)
    model.partial_fit(X[700:], y[700:])
    assert_array_equal(twin.predict_proba(X), before)
    assert_allclose(twin.partial_fit(X[700:], y[700:]).predict_proba(X), model.predict_proba(X))


def test_records_and_single_rows_give_the_frames_predictions():
    X, y = idle(600)
    X = X.assign(x=np.where(y, 1.5, np.nan), city=np.where(y, "Lima", "Oslo"))
    model = net().fit(X, y)
    records = [
        {key: value for key, value in reversed(record.items()) if value == value} | {"request": []}
        for record in X.astype({"day": str})[:20].to_dict("records")
    ]
    expected = model.predict_proba(X[:20])
    assert_allclose(model.predict_proba(records), expected, 1e-5)
    assert_allclose([model.predict_proba([record])[0] for record in records], expected, 1e-5)
    assert_allclose([model.predict_proba(X[i : i + 1])[0] for i in range(20)], expected, 1e-5)
    assert_array_equal(net().fit(X.to_dict("records"), y).predict_proba(X[:20]), expected)


@pytest.mark.parametrize("n_rows", [1, 2])
@pytest.mark.parametrize(
    ("record", "error", "message"),
    [
        ({"x": 1}, ValueError, "'city' is missing from a record"),
        ({"x": [1], "city": "Lima"}, TypeError, "Column 'x'"),
        ({"x": 1, "city": {}}, TypeError, "Column 'city'"),
        ({"x": 10**400, "city": "Lima"}, ValueError, "'x' contains infinity"),
    ],
)
def test_bad_records(record, error, message, n_rows):
    encoder = TableEncoder().fit([{"x": 1, "city": "Lima"}, {"x": 2, "city": "Oslo"}])
    with pytest.raises(error, match=message):
        encoder.transform([record] * n_rows)
    with pytest.raises(TypeError, match="mixes records"):
        encoder.transform([record, None])


def test_a_constraint_needs_a_number_and_then_leaves_no_levels():
    X = pd.DataFrame({"grade": [str(i % 30) for i in range(300)], "city": ["a", "b"] * 150})
    y = np.arange(300) % 3 == 0
    with pytest.raises(ValueError, match=r"'city'.*monotonic_cst"):
        net(monotonic_cst={"city": 1}).fit(X, y)
    model = net(monotonic_cst={"grade": 1}).fit(X, y)
    assert np.diff(model.decision_function(X[:30].assign(city="a"))).min() >= 0
