"""However a column is spelt or stored, it gives the result of clean data or a clear error."""

import datetime as dt
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import net, reloaded
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skshallow import TableEncoder
from skshallow._columns.levels import loose
from skshallow._columns.notation import as_amount
from skshallow._columns.times import as_moment, as_span
from skshallow._columns.tokens import tokenize

rng = np.random.RandomState(0)
AMOUNTS = pd.Series(rng.lognormal(7, 1, 60).round(2))
COUNTS = pd.Series(rng.randint(0, 900, 60))
STAMPS = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.randint(0, 10**6, 60), "min"))
DAYS = STAMPS.dt.normalize()
SPANS = pd.Series(pd.to_timedelta(rng.randint(0, 300_000, 60), "s"))
CLOCKS = STAMPS - DAYS


def frame(cells):
    return pd.DataFrame({"c": cells})


def assert_reads_as(given, clean, feature_type):
    """At fit, at predict, and row by row."""
    expected, encoder = TableEncoder().fit_transform(frame(clean)), TableEncoder().fit(given)
    assert list(encoder.feature_types_.values()) == [feature_type]
    assert_allclose(reloaded(encoder).transform(given), expected, atol=1e-6)
    rows = [encoder.transform(given[i : i + 1]) for i in range(6)]
    assert_allclose(np.vstack(rows), expected[:6], atol=1e-6)


def german(amount):
    return f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "spell",
    [
        *(
            form.format
            for form in [
                "{}",
                " {:e} ",
                "₹{:.2f}",
                "USD {:.2f}",
                "{:.2f} kg",
                "{:,.2f}",
                "${:,.2f}",
            ]
        ),
        *(form.format for form in ["{:.2f}%", "R$ {:.2f}", "{:+.2f}", "'{:.2f}"]),
        *(form.format for form in ["USD{:.2f}", "{:.2f} sq ft"]),
        german,
        lambda amount: german(amount).replace(".", "\u202f") + " €",
        lambda amount: f"{amount:,.2f}".replace(",", "'"),
        lambda amount: Decimal(str(amount)),
    ],
)
def test_numbers_as_text(spell):
    assert_reads_as(frame(AMOUNTS.map(spell)), AMOUNTS, "number")


@pytest.mark.parametrize("form", ["({:.2f})", "\u2212{:.2f}", "-${:,.2f}", "$-{:.2f}", "{:,.2f}-"])
def test_negative_numbers_as_text(form):
    assert_reads_as(frame(AMOUNTS.map(form.format)), -AMOUNTS, "number")


@pytest.mark.parametrize("clean", [AMOUNTS, COUNTS], ids=["amounts", "counts"])
@pytest.mark.parametrize("gap", ["?", "#DIV/0!", " ", "n/a", "-", "refused"])
def test_placeholders_among_numbers(clean, gap):
    keep = clean.index != 3
    assert_reads_as(frame(clean.astype(str).where(keep, gap)), clean.where(keep), "number")


@pytest.mark.parametrize("unit", ["", " €"])
@pytest.mark.parametrize("mark", ",.")
def test_whole_numbers_with_marks_for_thousands(mark, unit):
    given = [f"{count:,}{unit}".replace(",", mark) for count in COUNTS * 3]
    assert_reads_as(frame(given), COUNTS * 3, "number")


def test_three_decimals_are_no_thousands():
    clean = pd.Series([0, *(1 + COUNTS / 1000)])
    assert_reads_as(frame(["0", *clean[1:].map("{:.3f}".format)]), clean, "number")


def test_a_bare_number_is_not_taken_for_thousands():
    views = [f"{n / 1000:.1f}k" if n >= 1000 else str(n) for n in COUNTS * 9]
    with pytest.raises(ValueError, match=r"'c' holds numbers such as '.*k', but also '\d+'"):
        TableEncoder().fit(frame(views))


def test_bytes_of_any_encoding_are_levels():
    assert TableEncoder().fit_transform(frame([b"K\xf6ln", b"K\xe4ln"])).shape == (2, 2)


def test_hours_without_minutes():
    hours = STAMPS.dt.floor("h")
    assert_reads_as(frame(hours.dt.strftime("%Y-%m-%d %I%p")), hours, "date")


def test_a_stream_that_starts_with_a_placeholder_has_levels():
    encoder = TableEncoder().partial_fit(frame(["unknown"])).partial_fit(frame(["Lima"]))
    assert list(encoder.get_feature_names_out()[:2]) == ["c=unknown", "c=Lima"]


def test_numbers_stacked_with_strings():
    cities = rng.choice(["Lima", "Oslo"], 60)
    clean = pd.DataFrame({0: AMOUNTS, 1: cities})
    stacked = np.column_stack([AMOUNTS, cities])
    assert_allclose(TableEncoder().fit_transform(stacked), TableEncoder().fit_transform(clean))


def test_another_unit_at_predict_is_refused():
    encoder = TableEncoder().fit(frame(AMOUNTS.map("{} kg".format)))
    with pytest.raises(ValueError, match=r"'c' must hold numbers such as '12.5 kg'.*'3 lb'"):
        encoder.transform(frame(["3 lb"]))


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y%m%dT%H%M%S", "%Y/%m/%d %H:%M"),
        *("%m/%d/%Y, %I:%M %p", "%d/%m/%y %H:%M", "%d.%m.%Y %H:%M", "%d%b%Y:%H:%M:%S"),
        *("%a %b %d %H:%M:%S %Y", "%A, %B %d, %Y at %I:%M%p", "%Y年%m月%d日 %H:%M"),
        *("%Y-%m-%d %H:%M IST", "%a %b %d %H:%M:%S AEST %Y", "%H:%M %b %d %Y"),
    ],
)
def test_timestamps_as_text(form):
    assert_reads_as(frame([stamp.strftime(form) for stamp in STAMPS]), STAMPS, "date")


@pytest.mark.parametrize(
    "given",
    [
        frame(DAYS.dt.date),
        frame(DAYS.astype(object)),
        frame(DAYS.dt.to_period("D")),
        frame(DAYS.astype("M8[s]")),
        frame(DAYS.dt.tz_localize("Asia/Tokyo")),
        frame(DAYS.dt.strftime("%d-%b-%y")),
        frame(DAYS.dt.strftime("%Y-%m-%d 00:00+05:30")),
        frame(DAYS.dt.date.astype(pd.ArrowDtype(pa.date32()))),
        DAYS.to_numpy("M8[D]")[:, None],
        DAYS.dt.date.to_numpy()[:, None],
        pl.DataFrame({"c": DAYS.dt.date.tolist()}),
        pa.table({"c": DAYS.dt.date.tolist()}),
        [{"c": day} for day in DAYS.dt.date],
    ],
)
def test_dates_in_any_container(given):
    assert_reads_as(given, DAYS, "date")


@pytest.mark.parametrize("gap", ["unknown", "TBD", "", None, "0000-00-00"])
def test_a_date_with_a_gap(gap):
    keep = DAYS.index != 3
    given = DAYS.dt.strftime("%Y-%m-%d").astype(object).where(keep, gap)
    assert_reads_as(frame(given), DAYS.where(keep), "date")


def test_the_same_instant_in_another_zone():
    oslo = STAMPS.dt.tz_localize("UTC").dt.tz_convert("Europe/Oslo")
    assert_reads_as(frame(oslo), oslo.dt.tz_localize(None), "date")
    encoder, lima = TableEncoder().fit(frame(oslo)), oslo.dt.tz_convert("America/Lima")
    others = frame(lima), frame(lima.astype(str)), frame(lima.astype(object))
    for other in (*others, pl.from_pandas(frame(lima)), frame(lima).to_dict("records")):
        assert_allclose(encoder.transform(other), encoder.transform(frame(oslo)))


@pytest.mark.parametrize(
    ("given", "clean"),
    [
        (frame(SPANS), SPANS),
        (frame(pd.Series(SPANS.to_numpy("m8[s]").tolist(), dtype=object)), SPANS),
        (frame(SPANS.astype(str)), SPANS),
        (frame(SPANS.map(pd.Timedelta.isoformat)), SPANS),
        (pl.from_pandas(frame(SPANS)), SPANS),
        (frame(STAMPS.dt.time), CLOCKS),
        (frame(STAMPS.dt.strftime("%H:%M")), CLOCKS),
        (frame(STAMPS.dt.strftime("%I:%M:%S %p")), CLOCKS),
        (pl.DataFrame({"c": STAMPS.dt.time.tolist()}), CLOCKS),
    ],
)
def test_durations_and_clock_times_are_seconds(given, clean):
    assert_reads_as(given, clean.dt.total_seconds(), "date")


def test_the_order_of_day_and_month_is_kept_from_fit():
    encoder = TableEncoder().fit(frame(DAYS.dt.strftime("%d/%m/%Y")))
    expected = encoder.transform(frame([dt.date(2021, 4, 3)]))
    assert_array_equal(encoder.transform(frame(["03/04/2021"])), expected)
    with pytest.raises(ValueError, match=r"'c' must hold dates.*two ways"):
        TableEncoder().fit(frame(DAYS)).transform(frame(["03/04/2021"]))


def test_one_error_lists_all_undecided_columns():
    X = pd.DataFrame(
        {
            "when": [f"0{1 + i % 9}/0{1 + i % 7}/2025" for i in range(60)],
            "fine": AMOUNTS,
            "price": [f"{1 + i},500" for i in range(60)],
            "mass": ["300 g", *AMOUNTS[1:].map("{} kg".format)],
        }
    )
    with pytest.raises(ValueError, match=r"'when'.*month.*\n.*'price'.*comma.*\n.*'mass'.*'300 g'"):
        TableEncoder().fit(X)
    types = {"when": "category", "price": "ignore", -1: "text"}
    found = TableEncoder(feature_types=types).fit(X).feature_types_
    assert found == {"when": "category", "fine": "number", "price": "ignore", "mass": "text"}


@pytest.mark.parametrize(
    "levels",
    [
        ["1.9.0.0", "1.10.0.0", "2.0.1.3"],
        ["1.2.10", "1.3.11", "2.1.12"],
        [f"192.168.{100 + i}.{200 + i}" for i in range(25)],
        ["1", "2-10", "11-100"],
        ["1", "2", "3+"],
        ["36 months", "60 months"],
        ["120 pm", "154 pm"],
        ["May", "June", "July"],
        ["+", "-"],
        ["2019-20", "2020-21", "2021-22"],
        [f"{row}{seat}" for row in range(1, 15) for seat in "AB"],
        [f"s{i}" for i in range(30)],
        [f"20250304-00{i}" for i in range(10, 40)],
    ],
    ids=lambda levels: levels[0],
)
def test_what_only_looks_like_a_number_or_a_date(levels):
    encoder = TableEncoder().fit(frame(levels * 3))
    assert set(encoder.get_feature_names_out()) == {f"c={level}" for level in levels}


@pytest.mark.parametrize("odd", ["02134", "98115-4820", "unknown"])
@pytest.mark.parametrize("fold", [slice(0, 600), slice(1, 601)], ids=["with", "without"])
def test_postcodes_work_in_every_fold(odd, fold):
    codes = 98100 + np.arange(601) % 40
    X, y = frame([odd, *map(str, codes[1:])]), codes % 2
    assert net().fit(X[fold], y[fold]).score(X, y) > 0.99


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (["yes", "no"], ["Yes", "NO."]),
        (["a", None], ["a", "nan"]),
        (["NA", "EU"], [np.nan, "EU"]),
        ([True, False], ["TRUE", "false"]),
        ([2**60, 2**60 + 1], [str(2**60), str(2**60 + 1)]),
        (pd.to_datetime(["2020-01-01", "2020-01-02"]), ["2020-01-01", "2020-01-02T00:00"]),
    ],
)
def test_levels_are_matched_in_another_spelling_or_type(trained, given):
    encoder = TableEncoder(["c"]).fit(frame(trained))
    expected = encoder.transform(frame(trained))
    assert_array_equal(np.abs(expected), 0.5)
    assert_array_equal(encoder.transform(frame(given)), expected)
    assert_array_equal([encoder.transform([{"c": cell}])[0] for cell in given], expected)


def test_stray_spellings_are_one_level_but_frequent_codes_are_two():
    cells = ["Oslo"] * 30 + ["OSLO", "Oslo.", "\uff2f\uff53\uff4c\uff4f"] + ["ab", "AB"] * 20
    encoder = TableEncoder().fit(frame(cells))
    assert list(encoder.get_feature_names_out()) == ["c=AB", "c=Oslo", "c=ab"]
    assert len(np.unique(encoder.transform(frame(cells[:33])), axis=0)) == 1
    with pytest.raises(ValueError, match="'c' holds 'Ab', which matches 'AB' and 'ab'"):
        encoder.transform(frame(["Ab"]))


def test_the_level_none_beside_gaps():
    names = TableEncoder().fit(frame(["None", None, "Some"])).get_feature_names_out()
    assert list(names) == ["c=None", "c=Some", "c=<missing>"]


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
@pytest.mark.parametrize("gap", [None, np.nan])
def test_numpys_strings_with_gaps(gap):
    cells = np.array(["a", gap, "b", "a"], np.dtypes.StringDType(na_object=gap))
    assert_reads_as(np.tile(cells, 2)[:, None], ["a", None, "b", "a"] * 2, "category")
    with pytest.raises(ValueError, match="y contains NaN"):
        net().fit(np.eye(4), cells)


def test_arrow_dictionaries_and_record_batches():
    codes = pa.array([10, 20, 30] * 4).dictionary_encode()
    table = pa.table({"c": codes, "x": np.arange(12.0)})
    encoder = TableEncoder().fit(table)
    assert encoder.feature_types_ == {"c": "category", "x": "number"}
    for other in (table.to_pandas(types_mapper=pd.ArrowDtype), table.to_batches()[0]):
        assert_array_equal(TableEncoder().fit_transform(other), encoder.transform(table))
    reordered = table.select(["x", "c"]).to_batches()[0]
    assert_array_equal(encoder.transform(reordered), encoder.transform(table))


def test_a_frame_of_sparse_columns_stays_sparse():
    matrix = sparse.random(50, 300, 0.02, "csr", random_state=0)
    X = pd.DataFrame(matrix.toarray()).add_prefix("w").astype(pd.SparseDtype(float, 0))
    encoder, expected = TableEncoder().fit(X), TableEncoder().fit_transform(matrix).toarray()
    assert_array_equal(encoder.transform(X[X.columns[::-1]]).toarray(), expected)
    assert_array_equal(encoder.transform(X[:1]).toarray(), expected[:1])


def test_declaring_columns():
    X = pd.DataFrame({("a", 1): [1, 2, 3], ("b", 2): [20250101, 20250102, 20250103]})
    for declared, types in ([-2], "category number"), ([("b", 2)], "number category"):
        assert list(TableEncoder(declared).fit(X).feature_types_.values()) == types.split()
    dates = TableEncoder(feature_types={0: "ignore", ("b", 2): "date"}).fit_transform(X)
    assert_array_equal(dates, TableEncoder().fit_transform(frame(pd.date_range("2025", periods=3))))


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ({"d": "text"}, "names 'd', which is not a column"),
        ({"c": "string"}, "must be one of 'date', 'number'"),
        (["c"], "must be a dict"),
        ({"c": "number"}, "'c' must hold numbers.*'a1'"),
        ({"c": "date"}, "'c' must hold dates.*'a1'"),
    ],
)
def test_wrong_declarations(types, message):
    with pytest.raises(ValueError, match=message):
        TableEncoder(feature_types=types).fit(frame(["a1", "b2"]))


def test_an_ignored_column_may_hold_anything():
    X = pd.DataFrame({"x": AMOUNTS, "tags": [["a"]] * 60})
    model = net(preprocessing=TableEncoder(feature_types={"tags": "ignore"})).fit(X, AMOUNTS > 999)
    assert_array_equal(model.predict_proba([{"x": AMOUNTS[0]}]), model.predict_proba(X[:1]))


def test_a_csv_round_trip_gives_the_same_model():
    X, y = pd.DataFrame({"at": STAMPS, "paid": AMOUNTS}), COUNTS % 2
    back = pd.read_csv(io.StringIO(X.to_csv(index=False)))
    assert_allclose(TableEncoder().fit_transform(back, y), TableEncoder().fit_transform(X, y))


def test_labels():
    X = np.arange(60.0)[:, None]
    with pytest.raises(ValueError, match="masked labels"):
        net().fit(X, np.ma.masked_equal(np.arange(60) % 3, 2))
    objects = pd.Series(np.arange(60) // 30, dtype=object)
    assert net().fit(X, objects).score(X, objects) > 0.9
    assert list(net().fit(X, ["Polish", "polish"] * 30).classes_) == ["Polish", "polish"]
    with pytest.raises(ValueError, match="'Polish' and 'polish'"):
        net().fit(X, ["Polish", "French"] * 29 + ["polish", "French"])


PIECES = [*"0123456789.,-+/: '$%()eTZP²٣", "12", "2024", "Mar", "pm", "days", "kg", "+99:99"]
TEXTS = st.one_of(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.text(max_size=9))


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(TEXTS)
def test_the_parsers_give_a_value_or_none(text):
    for decimal in ".,":
        assert isinstance((as_amount(text, decimal) or (0.0, ""))[0], float)
    for order in ("dmy", "mdy", "ymd", None):
        assert isinstance(as_moment(text, order), dt.datetime | None)
    assert isinstance(as_span(text), float | int | None)
    assert loose(text) == loose(text)
    tokens, starts = tokenize([text, "", text], fragments=True, bits=12)
    assert_array_equal(tokens[: starts[1]], tokens[starts[2] :])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(TEXTS, min_size=2, max_size=5), st.sampled_from([None, "number", "date", "text"]))
def test_any_text_is_encoded_or_refused_by_name(cells, declared):
    encoder, X = TableEncoder(feature_types=declared and {"c": declared}), frame(cells * 2)
    try:
        outputs = encoder.fit_transform(X, np.arange(len(X)) % 2)
    except ValueError as error:
        assert str(error).startswith("Column 'c'")  # noqa: PT017
    else:
        assert np.isfinite(outputs).all()


@pytest.mark.parametrize("piece", ["1", "1,", " 1", "1:", "a "])
def test_huge_cells_reach_no_parser(piece):
    cell = piece * 300_000
    assert as_amount(cell, ".") is as_moment(cell, None) is as_span(cell) is None
    assert np.isfinite(TableEncoder().fit_transform(frame([cell, "b" + cell]), [0, 1])).all()


def test_a_table_of_ignored_columns_is_refused():
    with pytest.raises(ValueError, match=r"Every column of X is ignored"):
        net().fit(frame([f"id{i}" for i in range(60)]), COUNTS % 2)


@pytest.mark.parametrize("later", [DAYS, DAYS.astype(str), AMOUNTS.map("${:.2f}".format)])
def test_a_column_that_started_empty_is_not_misread(later):
    encoder = TableEncoder().partial_fit(frame([None, None]))
    with pytest.raises(ValueError, match=r"'c' was empty in the first batch.*feature_types"):
        encoder.partial_fit(frame(later))


def test_a_column_that_started_empty_reads_numbers_as_text():
    encoder = TableEncoder().partial_fit(frame([None, None]))
    encoder.partial_fit(frame(AMOUNTS.astype(str)))
    as_text, as_numbers = (encoder.transform(frame(x))[:, 0] for x in (AMOUNTS.map(str), AMOUNTS))
    assert np.ptp(as_text) > 1
    assert_allclose(as_text, as_numbers)


@pytest.mark.parametrize("cells", [["a", "b", " "], ["2024-01-01", "2024-02-01", "TBD"]])
def test_a_record_may_lack_a_key_whose_gaps_were_text(cells):
    encoder = TableEncoder().fit(frame(cells * 2))
    assert_array_equal(encoder.transform([{}]), encoder.transform([{"c": cells[2]}]))


def test_a_few_sparse_columns_are_a_frame_like_any():
    dense, encoder = frame(COUNTS % 3), TableEncoder(["c"]).set_output(transform="pandas")
    given = dense.astype(pd.SparseDtype(int, 0))
    assert encoder.fit_transform(given).equals(encoder.fit_transform(dense))


@pytest.mark.parametrize(
    ("given", "clean"),
    [
        (AMOUNTS.astype(object), AMOUNTS),
        (COUNTS - 1000, COUNTS),
        (np.where(np.c_[COUNTS % 2, COUNTS % 3], "yes", "no"), np.c_[COUNTS % 2, COUNTS % 3] > 0),
    ],
)
def test_the_encoder_takes_the_targets_of_other_estimators(given, clean):
    X = frame(DAYS)
    assert_allclose(TableEncoder().fit_transform(X, given), TableEncoder().fit_transform(X, clean))
