import json

import pytest

import neurolet as nl


@pytest.fixture
def fitted(neurolet, shop):
    shop[:200].write_csv("shop.csv")
    shop[200:].write_csv("new.csv")
    neurolet("fit shop.csv --target tier --drop spend --epochs 20 --seed 0 -o model.nlet")


def test_a_shrunk_model_reads_the_same_files(neurolet, fitted):
    out = neurolet("shrink model.nlet shop.csv -o small.nlet --max-parameters 80").out
    small = nl.load("small.nlet")
    assert small.n_parameters_ <= 80 and f"-> {small.n_parameters_}" in out
    assert small.shrinkage_.basis == "fold" and "estimate" in out
    assert json.loads(neurolet("evaluate small.nlet new.csv --json").out)["accuracy"] > 0.8
    assert set(neurolet("predict small.nlet new.csv").table()["prediction"]) == {
        "low",
        "mid",
        "top",
    }


def test_validation_gives_the_figure_that_evaluate_does(neurolet, fitted):
    neurolet("shrink model.nlet shop.csv -o small.nlet --tolerance 0.5 --validation new.csv")
    loss = json.loads(neurolet("evaluate small.nlet new.csv --json").out)["log_loss"]
    assert nl.load("small.nlet").shrinkage_.error_after == pytest.approx(loss, rel=1e-4)


def test_inputs_are_not_overwritten(neurolet, fitted):
    for output in ("model.nlet", "shop.csv", "new.csv"):
        line = f"shrink model.nlet shop.csv --validation new.csv -o {output}"
        assert "also an input" in neurolet(line, status=1).err
