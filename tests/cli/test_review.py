import numpy as np
import polars as pl
import pytest

import neurolet as nl

QUICK = "--hidden 16 --epochs 15 --networks 3"


@pytest.fixture
def buyers(neurolet, shop):
    """Two classes, under names that a spreadsheet or a terminal would act on."""
    buys = np.where(shop["spend"] > 1.5, "=yes", "no")
    table = shop.select(pl.col("a").alias("@a\x1b[31m"), "b", "zone", buys=buys)
    table.write_csv("buyers.csv")
    neurolet(f"fit buyers.csv --target buys -o buys.nlet {QUICK}")
    return table


def test_predict_adds_intervals_contributions_and_the_flag(neurolet, shop):
    shop.write_csv("shop.csv")
    neurolet(f"fit shop.csv --target spend --drop tier -o m.nlet {QUICK}")
    rows = shop[:20].with_columns(a=np.r_[50.0, shop["a"][1:20]])
    rows.write_csv("new.csv")
    out = neurolet("predict m.nlet new.csv --interval 0.8 --contributions --out-of-range").table()
    bounds = nl.load("m.nlet").predict_interval(rows, 0.8)
    assert out.select("lower", "upper").to_numpy() == pytest.approx(bounds, rel=1e-5)
    parts = out.select("baseline", "contribution_a", "contribution_b", "contribution_zone")
    assert parts.to_numpy().sum(axis=1) == pytest.approx(out["prediction"].to_numpy(), abs=1e-3)
    assert out["out_of_range_columns"].to_list() == ["a"] + [None] * 19
    assert "for a classifier" in neurolet("predict m.nlet new.csv --recall 0.9", status=1).err


def test_reasons_name_the_class_and_stay_text(neurolet, buyers):
    out = neurolet("predict buys.nlet buyers.csv --reasons 3 --positive =yes").table()
    assert set(out["explained"]) == {"'=yes"} and out["reason_1"].mode()[0] == "'@a\x1b[31m"
    parts = out.select("baseline", r"^reason_\d_contribution$").to_numpy()
    assert parts.sum(axis=1) == pytest.approx(out["probability_=yes"].to_numpy(), abs=1e-5)
    assert neurolet("importance buys.nlet").out.split()[0] == r"@a\x1b[31m"
    for wrong, cause in {"--interval 0.9": "regression", "--reasons 1 --positive x": "'x'"}.items():
        assert cause in neurolet(f"predict buys.nlet buyers.csv {wrong}", status=1).err


def test_a_threshold_is_a_column_or_is_saved(neurolet, buyers):
    wish = "--recall 0.99 --positive =yes"
    out = neurolet(f"predict buys.nlet buyers.csv {wish}").table()
    assert (out["decision"] == "'=yes").sum() > (out["prediction"] == "'=yes").sum()
    assert "truly =yes" in neurolet(f"threshold buys.nlet -o buys.nlet {wish}").out
    assert neurolet("predict buys.nlet buyers.csv").table()["prediction"].equals(out["decision"])


def test_report_knows_its_training_file_and_samples_a_large_one(
    neurolet, buyers, tmp_path, monkeypatch
):
    assert "This is the training data" in neurolet("report buys.nlet buyers.csv").out
    assert "own folds" in (tmp_path / "report.html").read_text("utf-8")
    monkeypatch.setattr("neurolet.cli.report.MOST_BYTES", (tmp_path / "buyers.csv").stat().st_size)
    assert "training data" in neurolet("report buys.nlet buyers.csv -o part.html").out
    assert "on a sample of 1" in (tmp_path / "part.html").read_text("utf-8")
    assert "also an input" in neurolet("report buys.nlet buyers.csv -o buys.nlet", status=1).err
