import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import neurolet as nl

QUICK = "--networks 2 --epochs 25 --hidden 16"
FIT_TIER = f"fit shop.csv --target tier --drop spend -o m.nlet {QUICK}"


def test_free_text_is_listed_as_text(neurolet):
    random = np.random.default_rng(0)
    words = random.choice(["good", "bad", "soup", "tea", "fish", "rice", "cake", "wine"], (200, 6))
    reviews = {"review": [" ".join(row) for row in words], "liked": (words == "good").any(axis=1)}
    pl.DataFrame(reviews).write_csv("reviews.csv")
    assert "  review  text\n" in neurolet(f"fit reviews.csv --target liked {QUICK}").out


def test_classes_from_file_to_scores(neurolet, shop):
    shop.write_csv("shop.csv")
    summary = neurolet(FIT_TIER).out
    assert "3-way classification of tier into low, mid, top (inferred" in summary
    assert "\nColumns\n" in summary and "zone  category, 3 levels" in summary
    assert "spend" not in summary
    assert all(f"\n  {name} " in summary for name in ("network", "linear", "constant"))

    answers, model = neurolet("predict m.nlet shop.csv").table(), nl.load("m.nlet")
    assert answers.columns == ["prediction", *(f"probability_{c}" for c in ("low", "mid", "top"))]
    assert answers["prediction"].to_list() == model.predict(shop).tolist()
    chances = model.predict_proba(shop)
    np.testing.assert_allclose(answers.drop("prediction"), chances, atol=1e-6)

    scores = json.loads(neurolet("evaluate m.nlet shop.csv --json").out)
    assert scores["rows"] == 300 and scores["accuracy"] > 0.8
    assert scores["accuracy"] == pytest.approx((answers["prediction"] == shop["tier"]).mean())
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(shop["tier"], chances))


@pytest.mark.parametrize("suffix", ["tsv", "parquet"])
def test_numbers_in_other_formats(neurolet, shop, suffix):
    name = f"shop.{suffix}"
    shop.write_parquet(name) if suffix == "parquet" else shop.write_csv(name, separator="\t")
    assert "regression" in neurolet(f"fit {name} --target spend --drop tier -o m.nlet {QUICK}").out
    neurolet(f"predict m.nlet {name} -o out.{suffix} --keep zone")
    written = nl.read_table(f"out.{suffix}")
    assert written["zone"].equals(shop["zone"])
    scores = json.loads(neurolet(f"evaluate m.nlet {name} --json").out)
    assert scores["r2"] == pytest.approx(metrics.r2_score(shop["spend"], written["prediction"]))
    assert scores["r2"] > 0.9


@pytest.mark.parametrize(
    "labels", [(0, 1), (True, False), ("007", "7"), ("yes", "Yes"), (-1, 1), (0.5, 1.5)], ids=str
)
def test_labels_keep_their_form(neurolet, shop, labels):
    y = pl.Series("y", [labels[int(a > 0)] for a in shop["a"]])
    shop.select("a", "b", y).write_csv("two.csv")
    neurolet(f"fit two.csv --target y --task classification -o m.nlet {QUICK}")
    said = neurolet("predict m.nlet two.csv").table(schema_overrides={"prediction": y.dtype})
    assert (said["prediction"] == y).mean() > 0.9
    shop.select("a", "b", y).filter(y == labels[1]).write_csv("one.csv")
    scores = json.loads(neurolet("evaluate m.nlet one.csv --json").out)
    assert scores["accuracy"] > 0.9 and scores["auc"] is None


@pytest.mark.parametrize("flags", [False, True])
def test_several_targets(neurolet, shop, flags):
    u, v = pl.col("a") * 1000, pl.col("a") + pl.col("b")
    shop.select("a", "b", u=u > 0 if flags else u, v=v > 0 if flags else v).write_csv("uv.csv")
    summary = neurolet(f"fit uv.csv --target u --target v -o m.nlet {QUICK}").out
    assert ("multilabel" if flags else "regression") in summary
    assert neurolet("predict m.nlet uv.csv").out.startswith("prediction_u,prediction_v")
    assert (
        json.loads(neurolet("evaluate m.nlet uv.csv --json").out)["accuracy" if flags else "r2"]
        > 0.9
    )


def test_later_files_are_read_with_the_learned_types(neurolet, shop):
    shop.write_csv("shop.csv", separator=";", decimal_comma=True)
    neurolet(f"fit shop.csv --target spend --drop tier -o m.nlet {QUICK}")
    Path("one.csv").write_text("zone;b;a\n200;;1,250\n")
    expected = nl.load("m.nlet").predict({"a": 1.25, "b": None, "zone": "200"})
    assert neurolet("predict m.nlet one.csv").table().item() == pytest.approx(expected[0])


def test_no_header_with_and_without_the_target(neurolet, shop):
    shop["spend", "a", "b"].write_csv("all.csv", include_header=False)
    shop["a", "b"].write_csv("inputs.csv", include_header=False)
    neurolet(f"fit all.csv --target 0 -o m.nlet {QUICK}")
    assert neurolet("predict m.nlet all.csv").out == neurolet("predict m.nlet inputs.csv").out
    assert json.loads(neurolet("evaluate m.nlet all.csv --json").out)["r2"] > 0.85


def test_rows_without_a_target_are_counted_and_still_predicted(neurolet, shop):
    shop.with_columns(shop["tier"].scatter([0, 5, 9], None)).write_csv("shop.csv")
    assert "297 rows; skipped 3 rows" in neurolet(FIT_TIER).out
    assert json.loads(neurolet("evaluate m.nlet shop.csv --json").out)["skipped"] == 3
    assert len(neurolet("predict m.nlet shop.csv").table()) == 300


def test_a_model_from_python_and_a_class_it_never_met(neurolet, shop):
    model = nl.NetClassifier(n_networks=1, max_iter=20, random_state=0)
    nl.save(model.fit(shop["a", "b"], shop["tier"]), "m.nlet")
    changed = shop["a", "b"].with_columns(shop["tier"].clone().scatter([0, 1], "new"))
    changed.write_csv("new.csv")
    neurolet("report m.nlet new.csv -o page.html")
    assert "Left out: 2 more" in Path("page.html").read_text("utf-8")
    outcome = neurolet("evaluate m.nlet new.csv --json")
    assert "warning: 2 of 300 rows have a class that the model never met" in outcome.err
    assert json.loads(outcome.out)["accuracy"] == pytest.approx(
        model.score(changed, changed["tier"])
    )


def test_users_text_stays_text(neurolet, shop):
    labels = {"low": "=1+1", "mid": "-5", "top": "@x\x1b[2J"}
    table = shop.with_columns(pl.col("tier").replace(labels))
    table.rename({"a": "[red]a\x1b[31m", "zone": "+zone"}).write_csv("shop.csv")
    summary = neurolet(FIT_TIER).out
    assert "[red]a\\x1b[31m" in summary and "\x1b" not in summary
    said = neurolet("predict m.nlet shop.csv --keep +zone").table(infer_schema=False)
    assert set(said["prediction"]) == {"'=1+1", "-5", "'@x\x1b[2J"}
    assert said.columns[0] == "'+zone"


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("fit nowhere.csv --target a", 1, "no file nowhere.csv"),
        ("fit shop.csv --target Tiers", 1, "did you mean 'tier'"),
        ("fit shop.csv --target tier --drop colour", 1, "'colour'"),
        ("fit shop.csv --target tier --task regression -o m.nlet", 1, "'tier' holds text"),
        ("fit shop.csv --target tier --epochs 0 -o m.nlet", 1, "at least 1"),
        ("fit shop.csv --target tier --hidden big", 1, "--hidden"),
        ("fit shop.csv --target tier -o shop.csv", 1, "also an input"),
        ("fit shop.csv --target tier -o no/m.nlet", 1, "no folder"),
        ("fit shop.csv", 2, "--target"),
        ("predict shop.csv shop.csv", 1, "not a neurolet model"),
        ("predict m.nlet less.csv -o out.csv", 1, "lacks the column 'b'"),
        ("predict m.nlet typo.csv -o out.csv", 1, "'abc'"),
        ("predict m.nlet shop.csv -o m.nlet", 1, "also an input"),
        ("evaluate m.nlet less.csv", 1, "'tier'"),
    ],
)
def test_bad_input_is_one_line_and_changes_no_file(neurolet, shop, line, status, cause):
    shop.write_csv("shop.csv")
    shop["a", "zone"].write_csv("less.csv")
    Path("typo.csv").write_text("a,b,zone\n1,2,007\nabc,2,007\n")
    neurolet(f"{FIT_TIER} --epochs 1")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = neurolet(line, status=status)
    assert cause in outcome.err and outcome.err.count("\n") == 1 and not outcome.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def imported_by(line):
    command = [sys.executable, "-X", "importtime", "-m", "neurolet", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_commands_import_nothing_heavy_that_they_do_not_need(neurolet, shop):
    assert imported_by("--help") & {"typer", "numpy", "numba", "polars", "sklearn"} == {"typer"}
    shop.write_csv("shop.csv")
    assert "sklearn" not in imported_by(FIT_TIER)
    neurolet("predict m.nlet shop.csv")  # compiles
    slow = {"numba", "sklearn", "scipy.linalg", "scipy.sparse", "scipy.optimize", "rich"}
    assert imported_by("predict m.nlet shop.csv") & slow == {"numba"}
