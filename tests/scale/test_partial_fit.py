import numpy as np
import polars as pl
import pytest

import neurolet as nl

SMALL = {"hidden_layer_sizes": (32, 32), "n_networks": 2, "random_state": 0}
INPUTS, TIERS = ["a", "b", "shop"], ["low", "mid", "top"]


def test_batches_add_up_to_a_good_model(make_table):
    model, test = nl.NetRegressor(**SMALL), make_table(1000, 1)
    for batch in make_table(20_000).iter_slices(500):
        model.partial_fit(batch[INPUTS], batch["y"])
    assert model.score(test, test["y"]) > 0.96  # the noise allows 0.98
    assert len(model.loss_curve_) == 40


def test_a_batch_may_lack_a_class_or_bring_a_category(make_table):
    table = make_table(6000)
    first = table.head(300).filter(pl.col("tier") != "top")
    model = nl.NetClassifier(**SMALL).partial_fit(first[INPUTS], first["tier"], classes=TIERS)
    for batch in table.with_columns(pl.col("shop").replace("east", "west")).iter_slices(200):
        model.partial_fit(batch[INPUTS], batch["tier"])
    assert model.score(table, table["tier"]) > 0.8
    west, unseen = ({"a": 0.0, "b": 0.0, "shop": shop} for shop in ("west", "moon"))
    np.testing.assert_array_equal(model.predict_proba(west), model.predict_proba(unseen))


def test_the_optimizers_state_survives_the_model_file(make_table, tmp_path):
    first, second = make_table(1000).iter_slices(500)
    model = nl.NetRegressor(**SMALL).partial_fit(first[INPUTS], first["y"])
    nl.save(model, tmp_path / "m.nlet")
    loaded, forgetful = nl.load(tmp_path / "m.nlet"), nl.load(tmp_path / "m.nlet")
    del forgetful.networks_[0].training_state["means"]
    kept, resumed, restarted = (
        m.partial_fit(second[INPUTS], second["y"]).predict(first)
        for m in (model, loaded, forgetful)
    )
    np.testing.assert_array_equal(kept, resumed)
    assert (kept != restarted).any()


def test_after_fit_it_keeps_what_it_knew_and_follows_a_drift(make_table):
    table, later = make_table(3000), make_table(10_000, 1)
    model = nl.NetRegressor(**SMALL, max_iter=20).fit(table[INPUTS], table["y"])
    before = model.score(later, later["y"])
    model.partial_fit(later[INPUTS][:50], later["y"][:50])
    assert model.score(later, later["y"]) > before - 0.005
    for batch in later.iter_slices(500):
        model.partial_fit(batch[INPUTS], batch["y"] + 2)
    assert model.score(table, table["y"] + 2) > before - 0.02


def test_a_refused_batch_changes_nothing(make_table):
    table = make_table(200)
    X, y, model = table[INPUTS], table["tier"], nl.NetClassifier(**SMALL)
    with pytest.raises(ValueError, match="needs classes="):
        model.partial_fit(X, y)
    before = model.partial_fit(X, y, classes=TIERS).predict_proba(X)
    with pytest.raises(ValueError, match="'vip'"):
        model.partial_fit(X, y.replace("top", "vip"))
    with pytest.raises(nl.DivergenceError):
        model.set_params(learning_rate_init=1e30).partial_fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X), before)
