"""Files that are not delimited text."""

import bz2
import gzip
import json
from datetime import date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from sklearn.datasets import dump_svmlight_file

import neurolet as nl
from neurolet.encoding.encoder import Encoder, Summary
from neurolet.io.column import Column

RECORDS = [
    {"n": 1, "x": 0.5, "kind": "fern", "ok": True, "day": "2024-01-31", "at": {"lat": 2.5}},
    {"n": 2, "x": float("nan"), "kind": None, "ok": False, "day": "2024-02-01", "late": "007"},
]


@pytest.mark.parametrize(
    "text",
    [
        "".join(json.dumps(record) + "\n\n" for record in RECORDS),
        json.dumps(RECORDS),
        json.dumps({"count": 2, "data": RECORDS}, indent=2),
    ],
)
@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
def test_json(save, text, pack):
    table = nl.read_table(save(pack(text)))
    assert table.columns == ["n", "x", "kind", "ok", "day", "at.lat", "late"]
    assert table.rows() == [
        (1, 0.5, "fern", True, date(2024, 1, 31), 2.5, None),
        (2, None, None, False, date(2024, 2, 1), None, "007"),
    ]


def test_flat_json_lines_read_as_the_same_records_in_an_array_do(save):
    records = [
        {"n": i, "x": i / 4, "ok": i > 2, "day": "2024-01-31", "k": " a"} for i in range(300)
    ]
    records.append({"x": 1, "k": "NA", "late": "007"})
    lines = nl.read_table(save("\n".join(map(json.dumps, records)).encode()))
    array = nl.read_table(save(json.dumps(records).encode()))
    assert lines.schema == array.schema and lines.rows() == array.rows()
    assert lines["late"][-1] == "007"


def test_arff(save):
    table = nl.read_table(
        save(
            "% Plants\n@RELATION plants\n@attribute 'leaf size' integer\n@attribute\tgrade {1,2}\n"
            "@attribute note string\n@attribute day date 'yyyy-MM-dd'\n@data\n"
            "1.5,2,'a, b',2024-01-31\n% none\n?,1,?,?\n{2 c,3 2024-02-01}\n"
        )
    )
    assert table.columns == ["leaf size", "grade", "note", "day"]
    assert table["grade"].dtype == pl.Categorical
    assert table.rows() == [
        (1.5, "2", "a, b", date(2024, 1, 31)),
        (None, "1", None, None),
        (0, "1", "c", date(2024, 2, 1)),
    ]


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_columns_keep_their_places_in_a_file_that_lacks_some(save, tmp_path, zero_based):
    X = np.array([[0.5, 0, 2], [0, 1.5, 0]])
    dump_svmlight_file(X, [1, -1], str(tmp_path / "a"), zero_based=zero_based, comment="ours")
    dump_svmlight_file(X[1:], [-1], str(tmp_path / "b"), zero_based=zero_based)
    table = nl.read_table(tmp_path / "a")
    assert table.rows() == [(1, 0.5, 0, 2), (-1, 0, 1.5, 0)]
    columns = [Column(name, "number") for name in table.columns[1:]]
    assert nl.read_table(tmp_path / "b", columns=columns).to_dicts() == table[1:].to_dicts()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("2 2 1\n0 1 \n1\n1 1\n-1\n", [(0, 1, 1), (1, 1, -1)]),
        ("1 3 3\n1 2 3\n4 5 6\n", [(1, 2, 3, 4, 5, 6)]),
        ("5 3 3\n1 2 3\n4 5 6\n", [(5, 3, 3), (1, 2, 3), (4, 5, 6)]),
        ("5 2 1\n1 2 3\n4 5 6\n", [(5, 2, 1), (1, 2, 3), (4, 5, 6)]),
        ("1 12:30 5\n2 13:45 6\n", [(1, time(12, 30), 5), (2, time(13, 45), 6)]),
    ],
)
def test_fann_files_and_tables_that_only_look_like_datasets(save, text, rows):
    assert nl.read_table(save(text)).rows() == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": 2\n{"a": 3}\n', "line 3"),
        ('{"a": {"0": 1}, "b": {"0": 2}}', "not records"),
        ("@relation r\n@attribute a {x}\n@data\ny\n", "ARFF.*y"),
        ("3 2 1\n0 1\n1\n", "promises 3 pairs"),
        ("1 1:1 2000000:1\n", "load_svmlight_file"),
    ],
)
def test_a_bad_dataset_is_named_with_the_cause(save, text, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        nl.read_table(save(text))


@pytest.mark.parametrize("level", [1, 5, 9])
def test_bzip2_at_any_level(save, level):
    assert nl.read_table(save(bz2.compress(b"a,b\n1,2\n", level))).rows() == [(1, 2)]


def test_a_parquet_folder_keeps_its_partition_columns(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3], "year": [2023, 2023, 2024], "zone": ["a/b", None, "c d"]})
    frame.to_parquet(tmp_path / "rate=2", partition_cols=["year", "zone"])
    for path in (tmp_path / "rate=2", tmp_path / "*" / "*" / "*" / "*.parquet"):
        assert nl.read_table(path).sort("x").rows() == pl.from_pandas(frame).rows()


@pytest.mark.parametrize("name", [None, "key"])
def test_the_index_that_pandas_stores_is_dropped_unless_a_model_has_it(tmp_path, name):
    pd.DataFrame({"x": [1, 2, 3]}, pd.Index([7, 3, 5], name=name)).to_parquet(tmp_path / "a")
    assert nl.read_table(tmp_path / "a").columns == ["x"]
    (index,) = nl.read_plan(tmp_path / "a").dropped
    assert nl.read_table(tmp_path / "a", columns=[Column(index, "number")])[index][0] == 7


def test_parquet_from_pandas_encodes_as_the_frame_does(tmp_path):
    frame = pd.DataFrame(
        {
            "at": pd.date_range("2024-01-01T10:00+05:30", periods=40, freq="5h"),
            "key": [b"\xff\0", b"ab"] * 20,
            "band": pd.cut(np.arange(40) % 9, [-1, 4, 9], right=False).astype("interval"),
        }
    )
    frame.to_parquet(tmp_path / "a")
    table = nl.read_table(tmp_path / "a")
    assert table["at"][0].isoformat() == "2024-01-01T10:00:00+05:30"
    encoder = Encoder.from_summary(Summary.of(frame))
    for ours, theirs in zip(encoder.parse(table)[:2], encoder.parse(frame)[:2], strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("from_1904", [False, True])
def test_durations_and_times_in_a_workbook_with_a_hidden_sheet(tmp_path, from_1904):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"date_1904": from_1904}) as book:
        hidden = book.add_worksheet()
        sheet = book.add_worksheet()
        for i in range(3):
            hidden.write_row(i, 0, ["key", i])
        sheet.write_row(0, 0, ["took", "at", "on"])
        styles = [book.add_format({"num_format": f}) for f in ("[h]:mm", "hh:mm", "yyyy-mm-dd")]
        for i, hours in enumerate([23.5, 25], 1):
            for j, value in enumerate([hours / 24, time(i, 30), datetime(2020, 1, i)]):
                sheet.write(i, j, value, styles[j])
        sheet.activate()
        hidden.hide()
    assert nl.read_table(tmp_path / "a.xlsx").rows() == [
        (84600, time(1, 30), date(2020, 1, 1)),
        (90000, time(2, 30), date(2020, 1, 2)),
    ]
