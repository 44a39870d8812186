"""Weights, exposure, deviance and cross-validation, from the command line."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import neurolet as nl

QUICK = "--networks 2 --epochs 15 --hidden 8"


def row(out, name):
    """The figures of a row of the last table that has one of this name."""
    line = re.findall(rf"\n  {name} +(.*)", out)[-1]
    return [float(cell.replace(",", "")) for cell in line.split()]


@pytest.fixture
def policies(neurolet):
    random = np.random.default_rng(0)
    risk, years, weight = random.uniform([[-1], [0.1], [0]], 1, (3, 2000))
    claims = random.poisson(0.6 * years * np.exp(risk))
    table = pl.DataFrame({"claims": claims, "risk": risk, "years": years, "weight": weight})
    table.write_csv("all.csv")
    table[:900].write_csv("some.csv")
    return table


@pytest.mark.parametrize("loss, power", [("", 1), ("--loss tweedie --power 1.3", 1.3)])
def test_counts_are_scored_by_their_deviance_per_exposure(neurolet, policies, loss, power):
    line = "fit all.csv --target claims --drop weight --exposure 2 --monotonic risk=+ -o m.nlet"
    out = neurolet(f"{line} {loss} {QUICK}").out
    assert "regression of claims" in out and row(out, "network")[0] < row(out, "constant")[0]
    model = nl.load("m.nlet")
    assert (model.exposure, model.monotonic_cst) == ("years", {"risk": 1})

    claims, _, years, weight = policies[:900].to_numpy().T
    rates = claims / years
    said = model.predict(policies[:900]) / years
    constant = np.full(900, np.average(rates, weights=years * weight))
    expected = [
        metrics.mean_tweedie_deviance(rates, p, sample_weight=years * weight, power=power)
        for p in (said, constant)
    ]
    scores = json.loads(neurolet("evaluate m.nlet some.csv --weight weight --json").out)
    assert [scores["deviance"], scores["constant"]["deviance"]] == pytest.approx(expected, 1e-5)

    neurolet("report m.nlet some.csv --weight weight")
    page = Path("report.html").read_text("utf-8")
    assert f"<td>{expected[0]:#.4g}</td>" in page
    cells = re.findall(r"<td>(.*?)</td>", re.search(r">actual</th>(.*?)</tr>", page)[1])
    *deciles, overall = map(float, cells)
    assert len(deciles) == 10 and deciles[0] < overall / 2 < deciles[-1] / 3
    assert overall == pytest.approx(constant[0], 1e-3)


@pytest.mark.parametrize("bad, cause", [(-1.0, "negative"), (None, "NaN"), (0.0, "weight 0")])
def test_bad_weights_are_refused(neurolet, policies, bad, cause):
    neurolet(f"fit all.csv --target claims --drop weight --loss poisson -o m.nlet {QUICK}")
    policies.with_columns(weight=pl.lit(bad, float)).write_parquet("bad.parquet")
    assert cause in neurolet("evaluate m.nlet bad.parquet --weight weight", status=1).err


def test_cross_validation_estimates_the_score_on_new_rows(neurolet, shop):
    shop[:200].write_csv("shop.csv")
    shop[200:].write_csv("new.csv")
    out = neurolet(f"fit shop.csv --target tier --drop spend --cv 4 -o m.nlet {QUICK}").out
    mean, deviation, lowest, highest = (
        row(out, n)[-1] for n in ("mean", "deviation", "lowest", "highest")
    )
    new = json.loads(neurolet("evaluate m.nlet new.csv --json").out)["log_loss"]
    assert lowest < mean < highest and 0 < deviation < highest - lowest
    assert mean == pytest.approx(new, abs=0.15)


@pytest.mark.parametrize("respect", ["--groups site", "--time x"])
def test_cross_validation_cannot_learn_a_tested_group_or_time(neurolet, respect):
    """Each site has its own level, which only its own rows show."""
    random = np.random.default_rng(0)
    site = np.arange(600) // 50
    x = site + random.uniform(0, 0.2, 600)
    table = pl.DataFrame({"site": site, "x": x, "y": random.normal(size=12)[site]})
    table.sample(fraction=1, shuffle=True, seed=0).write_csv("sites.csv")
    line = "fit sites.csv --target y --cv 3 --networks 1 --epochs 60"
    assert row(neurolet(f"{line} --drop site").out, "mean")[-1] > 0.8
    assert row(neurolet(f"{line} --drop site {respect}").out, "mean")[-1] < 0.3


def test_a_rare_event_leads_with_thresholds_and_their_uncertainty(neurolet):
    random = np.random.default_rng(0)
    x = random.normal(size=4000)
    fraud = x + random.normal(size=4000) > 3
    pl.DataFrame({"x": x, "y": np.where(fraud, "fraud", "ok")}).write_csv("a.csv")
    neurolet(f"fit a.csv --target y -o m.nlet {QUICK}")
    neurolet("report m.nlet a.csv")
    page = Path("report.html").read_text("utf-8")
    order = ["Average precision:", "Lift:", "Accuracy:", "Thresholds on offer", "Confusion matrix"]
    assert sorted(order, key=page.index) == order and "The class fraud is" in page
    done = neurolet("threshold m.nlet -o m.nlet --recall 0.8 --positive fraud")
    assert re.search(r"truly fraud .* \d+\.\d% to \d+\.\d%", done.out)
    assert "may be anywhere from" in done.err


def test_drift_is_a_command_and_a_section(neurolet, shop):
    shop.write_csv("shop.csv")
    shop.with_columns(b=pl.col("b") + 1).write_csv("later.csv")
    neurolet(f"fit shop.csv --target spend --drop tier -o m.nlet {QUICK}")
    assert re.findall(r"(\w+) +\S+ +drifted", neurolet("drift m.nlet later.csv").out) == ["b"]
    neurolet("report m.nlet later.csv")
    assert ">b</th><td>drifted</td>" in Path("report.html").read_text("utf-8")
