"""What `predict` writes is what the files had, row for row and letter for letter."""

from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import neurolet as nl

FIT = "fit a.csv --target y --hidden 0 -o m.nlet"


def write(labels, top=""):
    rows = [
        f"{i % len(labels) + i % 7 / 20},{i % 5},{labels[i % len(labels)]}\n" for i in range(90)
    ]
    Path("a.csv").write_text(f"{top}x,z,y\n" + "".join(rows))


def test_fit_prints_the_skipped_lines_and_predict_answers_every_row(neurolet):
    write(["+", "-"], "Secret title\n\n")
    assert "skipped lines 1-2: above the table" in neurolet(FIT).out
    Path("new.csv").write_text("x,z\n0,1\n,\n1,1\n\nSent by the lab\n")
    done = neurolet("predict m.nlet new.csv")
    first, _, last = done.table()["prediction"]
    assert (first, last) == ("+", "-")
    assert "lines 5-6: notes" in done.err


def test_keep_copies_cells_exactly_but_for_formulas(neurolet):
    write([0, 1])
    neurolet(FIT)
    kept = {
        "iccid": [str(89 * 10**18 + i) for i in range(4)],
        "x": ["1.10", "NA", "01", "1e0"],
        "day": ["31/01/2024", "1/2/2024", "-", " padded "],
        "sign": ["++", "+/-", "-1,234.50", "-5 kg"],
    }
    formulas = ["=1+1", "-2+3", "@SUM(A1)", "+cmd|' /c calc'!A1"]
    pl.DataFrame(kept | {"z": [1] * 4, "f": formulas}).write_csv("new.csv")
    table = neurolet("predict m.nlet new.csv --keep iccid,x,day,sign,f").table(infer_schema=False)
    assert table[list(kept)].to_dict(as_series=False) == kept
    assert table["f"].to_list() == ["'" + formula for formula in formulas]


@pytest.mark.parametrize("how", ["--no-stream", "--stream --hidden 8 --epochs 1"])
@pytest.mark.parametrize(
    "labels", [["2.1", "2.10", "2.2"], ["FALSE", "TRUE"], ["-1", "+1"], ["0.0", "1.0"]]
)
def test_labels_keep_their_spelling(neurolet, labels, how):
    write(labels)
    neurolet(f"{FIT} --task classification {how}")
    table = neurolet("predict m.nlet a.csv").table(infer_schema=False)
    assert sorted(table.columns[1:]) == sorted(f"probability_{label}" for label in labels)
    assert set(table["prediction"]) <= set(labels)
    assert not neurolet("evaluate m.nlet a.csv").err


def test_a_model_keeps_how_its_file_was_read_but_none_of_its_lines(neurolet):
    write([0, 1], "Secret title\n\n")
    neurolet(FIT)
    assert nl.load("m.nlet").model_.schema.reading["skipped"] == {"above the table": 2}
    assert b"Secret" not in Path("m.nlet").read_bytes()


def test_a_dropped_column_need_not_be_readable(neurolet):
    Path("a.csv").write_text(
        "x,fee,y\n" + "".join(f"{i},{'$€'[i % 2]}{i},{i % 7}.5\n" for i in range(40))
    )
    assert "several units" in neurolet(FIT, status=1).err
    neurolet(f"{FIT} --drop fee")


def test_pandas_index_is_no_input_but_can_be_named(neurolet):
    index = pd.Index([f"k{i % 20}" for i in range(60)], name="key")
    pd.DataFrame({"x": range(60), "y": [i % 7 / 2 for i in range(60)]}, index).to_parquet("a.pq")
    neurolet("fit a.pq --target y --epochs 1 --networks 1 --groups key -o m.nlet")
    assert nl.load("m.nlet").feature_names_in_.tolist() == ["x"]
    assert neurolet("predict m.nlet a.pq --keep key").table()["key"].to_list() == list(index)
