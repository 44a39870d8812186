"""`neurolet forecast`."""

import re
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

MONTHS = pl.date_range(date(2018, 1, 1), date(2024, 6, 1), "1mo", eager=True).dt.month_end()


def sales():
    months = pl.DataFrame({"month": MONTHS, "t": range(78)})
    table = pl.DataFrame({"shop": ["007", "=b"], "size": [10, 300]}).join(months, how="cross")
    offer = np.random.default_rng(0).random(len(table)) < 0.3
    season = 1 + 0.3 * np.cos(table["t"].to_numpy() * np.pi / 6)
    return table.with_columns(offer=offer, plain=season * table["size"]).select(
        "shop", "month", "offer", "plain", sold=pl.col("plain") * (1 + pl.col("offer") / 2)
    )


def test_a_horizon_goes_on_by_the_calendar_with_a_backtest_and_a_plot(neurolet):
    table = sales()
    later = pl.col("month") > date(2023, 11, 30)
    table.filter(~later).sample(fraction=1, shuffle=True, seed=0).write_csv("past.csv")
    line = "forecast past.csv --target plain --time month --series shop --horizon 7"
    outcome = neurolet(f"{line} -o f.parquet --plot f.png --save m.nlet")
    found = pl.read_parquet("f.parquet").sort("shop", "month")
    assert found["month"].cast(pl.Date).to_list() == table.filter(later)["month"].to_list()
    assert_allclose(found["plain"], table.filter(later)["plain"], rtol=0.01)
    assert (found["plain_low"] <= found["plain_high"]).all()
    assert "not known ahead (see --future): offer, sold" in outcome.err
    assert float(re.search(r"seasonal naive (\S+)\)", outcome.out)[1]) < 1e-3
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")
    neurolet("export m.nlet m.c")
    assert "holds a forecaster" in neurolet("predict m.nlet past.csv", status=1).err


def test_a_future_file_gives_the_known_inputs(neurolet):
    table = sales().drop("plain")
    later = pl.col("month") > date(2023, 6, 30)
    table.filter(~later).write_csv("past.csv")
    table.filter(later).drop("sold").reverse().write_csv("next.csv")
    outcome = neurolet(
        "forecast past.csv --target sold --time month --series shop --future next.csv"
    )
    assert_allclose(outcome.table()["sold"], table.filter(later)["sold"].reverse(), rtol=0.05)
    error, naive = re.search(r"error (\S+) \(seasonal naive (\S+)\)", outcome.err).groups()
    assert float(error) < 0.2 * float(naive)


@pytest.mark.parametrize(("time", "steps"), [("", [1, 2, 3]), ("--time year", [2040, 2041, 2042])])
def test_rows_or_numbers_as_steps(neurolet, time, steps):
    pl.DataFrame({"year": range(2000, 2040), "y": range(40)}).write_csv("y.csv")
    found = neurolet(f"forecast y.csv --target y --horizon 3 --no-backtest {time}").table()
    assert found[:, 0].to_list() == steps
    assert_allclose(found["y"], [40, 41, 42], atol=0.3)
    assert "either" in neurolet("forecast y.csv --target y", status=1).err
