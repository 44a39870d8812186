"""A value means what it meant in training, in whatever form it comes."""

from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import neurolet as nl
from neurolet.encoding.encoder import Encoder, Summary

BIG = 2**53
BANDS = pd.cut([1, 15], [0, 10, 20])


def fitted(column, marks=None):
    return Encoder.from_summary(Summary.of({"a": column}, marks))


def codes(encoder, column):
    """As a batch, which must agree with the same values one at a time."""
    found = encoder.parse({"a": column}).codes.ravel().tolist()
    values = column.to_pylist() if isinstance(column, pa.Array) else column
    assert [encoder.parse({"a": value}).codes.item() for value in values] == found
    return found


@pytest.mark.parametrize(
    ("learned", "given"),
    [
        (["basic", "Top End"], [" BASIC", "top  end "]),
        (["Köln", "Straße"], ["KO\u0308LN", "STRASSE"]),
        ([" a", " A"], ["a", "A"]),
        (["00417", "03862"], ["417", "3862.0"]),
        (["00417", "03862"], np.array([417, 3862], np.float32)),
        ([417, 3862], ["00417", "03862"]),
        (["7", "007"], [" 7", "007 "]),
        (["2.1", "2.10"], ["2.1", "2.10"]),
        ([False, True], [0, 1.0]),
        ([0, 1], ["FALSE", "true"]),
        (["0.0", "1.0"], [False, True]),
        ([0.1, 0.7], np.array([0.1, 0.7], np.float32)),
        (np.array([0.1, 0.7], np.float32), [0.1, "0.7"]),
        ([2**24 + 1, 2**25 + 1], np.array([2**24 + 1, 2**25 + 1], np.float32)),
        ([BIG + 1, BIG + 9], np.array([BIG + 1, BIG + 9], float)),
        (np.array([BIG + 1, BIG + 9], float), [BIG + 1, BIG + 9]),
        ([BIG, BIG + 1, None], pd.Series([BIG, BIG + 1, None], dtype="Int64")),
        (pl.Series([BIG, BIG + 1, None]), [str(BIG), str(BIG + 1), ""]),
        ([10**20, 10**20 + 1], [str(10**20), 10**20 + 1]),
        (pd.Series(BANDS), list(BANDS)),
        (pd.Series(BANDS), ["(0.0, 10.0]", "(10,20]"]),
        (["None", "Tile"], [np.nan, "Tile"]),
        ([None, "Tile"], ["None", "Tile"]),
        (["None", None, "Tile"], ["none", np.nan, "Tile"]),
        (["NA", "EU"], [None, "EU"]),
        (pl.Series([date(2024, 1, 1), date(2024, 2, 1)]), [date(2024, 1, 1), "2024-02-01"]),
        (["2024-01", "2024-02"], pl.Series([date(2024, 1, 1), date(2024, 2, 1)])),
        (["ab", "cd"], [b"ab", b"cd"]),
        ([1, 2, None], np.ma.masked_equal([1, 2, -9], -9)),
    ],
)
def test_a_level_in_another_form_is_that_level(learned, given):
    encoder = fitted(learned, ["a"])
    expected = codes(encoder, learned)
    assert sorted(expected) == list(range(1, len(learned) + 1))
    assert codes(encoder, given) == expected


def test_what_training_told_apart_or_never_saw_is_no_level():
    assert codes(fitted(["mW", "MW"]), ["mw", "kW", None]) == [0, 0, 0]
    assert codes(fitted([BIG + 1, BIG + 9], ["a"]), [BIG]) == [0]
    for first, dtype in ((BIG, float), (2**24, np.float32)):
        with pytest.raises(ValueError, match="'a'.*lost the digits"):
            fitted([first, first + 1], ["a"]).parse({"a": np.array([first + 1], dtype)})


def test_a_recoded_column_is_refused_but_new_levels_are_not():
    encoder = fitted(["basic", "plus", "top", None])
    with pytest.raises(ValueError, match="'a' seems to be recoded.*'1'.*'basic'"):
        encoder.parse({"a": [1, 2, 3, None] * 30})
    for batch in (["x", "y"], ["x"] * 100, ["x", "y"] * 50 + ["top"], [f"x{i}" for i in range(99)]):
        assert encoder.parse({"a": batch}).codes[0] == 0


def test_a_number_is_a_date_only_if_it_spells_one():
    encoder = fitted([date(2022, 1, 1), date(2022, 12, 1)])
    expected = encoder.parse({"a": date(2022, 4, 11)}).numbers
    for X in ({"a": 20220411}, {"a": ["20220411"]}, np.array([[20220411.0]])):
        assert encoder.parse(X).numbers == expected
    for number in (44662, 1649635200, 1649635200000, 2022):
        for X in ({"a": number}, pd.DataFrame({"a": [number]}), np.array([[number]], float)):
            with pytest.raises(ValueError, match="'a' holds dates"):
                encoder.parse(X)


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "Asia/Kolkata", "America/St_Johns", "Asia/Seoul"]
)
@pytest.mark.parametrize("form", ["pandas", "polars", "arrow", "objects", "text", "file"])
def test_times_are_on_the_local_clock_of_training(save, zone, form):
    moments = pd.Series(pd.date_range("2022-01-01", periods=400, freq="23h", tz=zone))
    texts = [moment.isoformat() for moment in moments]
    forms = {
        "pandas": lambda: moments,
        "polars": lambda: pl.Series(moments),
        "arrow": lambda: pa.array(moments),
        "objects": lambda: moments.dt.to_pydatetime().tolist(),
        "text": lambda: texts,
        "file": lambda: nl.read_table(save("\n".join(["a", *texts])))["a"],
    }
    encoder = fitted(forms[form]())
    clock = moments.dt.tz_localize(None)
    expected = (clock - pd.Timestamp(0)).dt.total_seconds()
    elsewhere = moments.dt.tz_convert(timezone(timedelta(hours=-7)))
    for given in (moments, clock, moments.dt.tz_convert("UTC"), elsewhere, elsewhere.astype(str)):
        assert_array_equal(encoder.parse({"a": given}).numbers.ravel(), expected)
        assert encoder.parse({"a": given[200]}).numbers == expected[200]


def test_a_model_without_a_zone_reads_each_time_on_its_own_clock():
    encoder = fitted([datetime(1970, 1, 1), datetime(1970, 2, 1)])
    given = [datetime(1970, 1, 1, 2, tzinfo=zone) for zone in (UTC, ZoneInfo("Asia/Seoul"), None)]
    assert encoder.parse({"a": given}).numbers.ravel().tolist() == [7200] * 3


def test_masked_values_are_missing_in_every_form():
    masked = np.ma.masked_equal([[1.0, -9], [-9, 4]], -9)
    encoder = Encoder.from_summary(Summary.of(masked))
    columns = {"x0": masked[:, 0], "x1": masked[:, 1]}
    records = [dict(zip(columns, row, strict=True)) for row in masked]
    for X in (masked, masked.astype(int), list(masked), columns, records):
        assert_array_equal(encoder.parse(X).numbers, [[1, np.nan], [np.nan, 4]])
    assert_array_equal(encoder.parse(records[0]).numbers, [[1, np.nan]])


def test_a_flag_learned_as_numbers_may_come_as_words():
    assert fitted([0, 1]).parse({"a": ["FALSE", "True"]}).numbers.tolist() == [[0], [1]]


def column_in_a_file(save, cells):
    return nl.read_table(save("a,b\n" + "".join(f'"{cell}",1\n' for cell in cells)))["a"]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        ([f"{i}.5 hp" if i % 9 else "0" for i in range(1, 400)], 1.5),
        ([f"{i}m2" if i % 9 else str(i) for i in range(1, 40)], 1),
        ([f"{i} kg" if i % 4 == 1 else str(i) for i in range(1, 90)], 1),
        (["1 year", *(f"{i} years" for i in range(2, 30))], 1),
        ([f"USD {i},000.50" for i in range(1, 30)], 1000.5),
        ([f"${i}" if i % 3 else str(i) for i in range(1, 30)], 1),
        (["20211120T000000", "20211121T120000"], datetime(2021, 11, 20)),
        (["2011-02", "2011-03"], date(2011, 2, 1)),
        (["Feb 2011", "March 2011"], date(2011, 2, 1)),
        (["2010-11", "2011-12", "2012-13"], "2010-11"),
        ([f"{i % 30 + 1}{'ABCDEF'[i % 7 % 6]}" for i in range(200)], "1A"),
        ([f"{250 + i % 60}.10" if i % 40 else f"V{i % 7 + 50}" for i in range(1, 1200)], "251.10"),
        ([f"{250 + i % 600}.10" for i in range(9000)] + ["V57", "E849.0", "V58"], "250.10"),
        ([str(85000 + i) + "ABC"[i % 3] * (i % 20 == 0) for i in range(1, 200)], "85001"),
    ],
)
def test_amounts_dates_and_codes(save, cells, first):
    column = column_in_a_file(save, cells)
    assert column[0] == first
    assert fitted(cells).columns[0].kind == fitted(column).columns[0].kind


@pytest.mark.parametrize(
    "cells",
    [
        [f"{i / 4} km/{'kg' if i == 397 else 'l'}" for i in range(400)],
        [f"{i}{['kg', 'lb'][i % 2]}" for i in range(50)],
        [f"{i}{['', '', '', ' kg', ' lb'][i % 5]}" for i in range(50)],
        [f"{'$¥€'[i % 3]}{i}" for i in range(60)],
        [f"{i} {['EUR', 'USD'][i % 2]}" for i in range(60)],
        [f"{i}{['K', 'M'][i % 2]}" for i in range(60)],
        [f"{i}k" if i % 9 else "800" for i in range(60)],
        [f"{i}%" if i % 9 else "45" for i in range(60)],
    ],
)
def test_amounts_in_several_units_are_refused(save, cells):
    for read in (fitted, lambda cells: column_in_a_file(save, cells)):
        with pytest.raises(ValueError, match="'a' has amounts in several units"):
            read(cells)


@pytest.mark.parametrize(("form", "other"), [("${}", "€5"), ("{} kg", "5 lb")])
def test_another_unit_at_prediction_is_refused(form, other):
    encoder = fitted([form.format(i) for i in range(20)])
    assert encoder.parse({"a": [form.format(5), "5"]}).numbers.tolist() == [[5], [5]]
    with pytest.raises(ValueError, match="several units"):
        encoder.parse({"a": other})


def test_a_recoded_column_is_reported_by_the_checks_that_look_for_one():
    X = {"kind": ["basic", "plus", "top"] * 40, "size": np.arange(120.0)}
    model = nl.NetRegressor(hidden_layer_sizes=()).fit(X, np.arange(120) % 7)
    recoded = X | {"kind": ["1", "2", "3"] * 40}
    assert model.out_of_range(recoded).all() and model.drift(recoded)["kind"].drifted
