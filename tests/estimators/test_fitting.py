"""The configuration, the split, and a fitted model that stays whole."""

import inspect
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import neurolet as nl

X = np.random.default_rng(0).normal(size=(400, 3))
Y = X[:, 0] - X[:, 1] ** 2
QUICK = {"hidden_layer_sizes": (8,), "n_networks": 2, "max_iter": 4, "random_state": 0}


def test_the_configuration_has_every_choice_and_is_saved(tmp_path):
    model = nl.NetRegressor(n_networks=2, max_iter=3, dropout=0.25).fit(X, Y)
    config = model.config_
    assert (config.n_networks, config.max_iter, config.dropout) == (2, 3, 0.25)
    assert config.hidden_layer_sizes == model.networks_[0].sizes[1:-1]
    nl.save(model, tmp_path / "m.nlet")
    assert nl.load(tmp_path / "m.nlet").config_ == config
    again = model.set_params(random_state=config.random_state).predict(X)
    assert_array_equal(model.fit(X, Y).predict(X), again)


@pytest.mark.parametrize("solver", ["adam", "lbfgs", "lm"])
@pytest.mark.parametrize(
    "bad", [{"effort": "most"}, {"dropout": 2}, {"curves": "no"}, {"n_jobs": 0}, {"time_limit": -1}]
)
def test_a_bad_value_is_refused_under_any_solver(solver, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        nl.NetRegressor(solver=solver, **bad).fit(X, Y)


@pytest.mark.parametrize("kind", [nl.NetClassifier, nl.NetRegressor])
def test_help_explains_every_parameter(kind):
    assert [name for name in kind().get_params() if f"    {name}: " not in kind.__doc__] == []
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if method.__module__.startswith("neurolet") and not name.startswith("_"):
            arguments = list(inspect.signature(method).parameters)[1:]
            assert all(f"{argument}: " in method.__doc__ for argument in arguments), name


@pytest.mark.parametrize("share", [0.05, 0.3, 0.4, 0.8])
def test_any_validation_fraction_is_honoured(share):
    folds = nl.NetRegressor(**QUICK, validation_fraction=share).fit(X, Y).folds_
    assert np.mean(folds == 0) == pytest.approx(share, rel=0.06)


def test_groups_share_out_a_rare_class():
    groups = np.arange(400) // 4
    y = groups % 10 == 0
    folds = nl.NetClassifier(**QUICK, validation_fraction=0.1).fit(X, y, groups=groups).folds_
    assert np.bincount(folds[y]).tolist() == [4] * 10


def test_members_cannot_be_replaced_but_their_weights_can_be_edited():
    model = nl.NetRegressor(**QUICK).fit(X, Y)
    before = model.predict(X[:1])
    with pytest.raises(TypeError):
        model.networks_[0] = nl.Network([1000, 1])
    with pytest.raises(AttributeError):
        model.networks_ = []
    model.networks_[0].biases[-1][...] += 1
    assert model.predict(X[:1]) == model.predict(X)[0] != before


def test_a_refit_that_is_interrupted_anywhere_leaves_the_earlier_model():
    model = nl.NetRegressor(**QUICK, n_jobs=1)

    def refit(y, stop):
        calls = 0

        def count(frame, event, _):
            nonlocal calls
            calls += event == "call" and "neurolet" in frame.f_code.co_filename
            if calls == stop:
                raise KeyboardInterrupt

        sys.setprofile(count)
        try:
            model.fit(X, y)
        finally:
            sys.setprofile(None)
        return calls

    model.fit(X, Y)
    n_calls = refit(Y, -1)
    before = model.predict_interval(X)
    for stop in np.linspace(1, 0.95 * n_calls, 12).astype(int):
        with pytest.raises(KeyboardInterrupt):
            refit(-Y, stop)
        assert_array_equal(model.predict_interval(X), before)


def test_rows_of_weight_zero_do_not_set_a_streamed_targets_scale(tmp_path):
    counted = np.arange(400) >= 20
    table = pl.DataFrame({"a": X[:, 0], "y": np.where(counted, Y, 1e7), "w": counted * 1.0})
    table.write_parquet(tmp_path / "t.parquet")
    model = nl.NetRegressor(**QUICK).fit_files(tmp_path / "t.parquet", "y", weight="w")
    assert model.target_.scale == pytest.approx(Y[counted].std())


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
def test_the_same_index_in_another_order_is_refused(name):
    given = {"y": Y, name: pd.Series(np.arange(400.0))[::-1]}
    with pytest.raises(ValueError, match=f"{name} has the same index"):
        nl.NetRegressor(**QUICK).fit(pd.DataFrame(X), **given)


@pytest.mark.parametrize("kind", [nl.NetClassifier, nl.NetRegressor])
def test_a_masked_target_is_missing(kind):
    with pytest.raises(ValueError, match="missing .* row 2"):
        kind(**QUICK).fit(X, np.ma.masked_equal(np.arange(400) % 3, 2))


def test_a_fit_far_worse_than_a_constant_has_diverged():
    with pytest.raises(nl.DivergenceError):
        nl.NetRegressor(learning_rate_init=100, n_networks=1, random_state=0).fit(X, Y)


def test_a_classical_solver_says_when_it_stopped_short(recwarn):
    nl.NetClassifier(hidden_layer_sizes=()).fit(X, Y > 0)
    assert not recwarn.list
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        nl.NetRegressor(solver="lbfgs", max_iter=2).fit(X, Y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_levels", [3, 70])
@pytest.mark.parametrize("solver", ["lm", "lbfgs", "sgd", "adam"])
def test_an_unseen_level_is_answered_among_the_known_ones(solver, n_levels):
    level = np.arange(400) % n_levels
    table = {"x": X[:, 0], "lot": [f"lot {i}" for i in level]}
    model = nl.NetRegressor(solver=solver, hidden_layer_sizes=(4,), max_iter=20, random_state=0)
    model.fit(table, 1000 * X[:, 0] * (1 + level % 3 / 30))
    known = model.predict({"x": [1.0] * n_levels, "lot": table["lot"][:n_levels]})
    assert known.min() - 0.01 <= model.predict({"x": 1.0, "lot": "new"})[0] <= known.max() + 0.01


def test_two_rows_can_be_fitted():
    assert np.isfinite(nl.NetRegressor(random_state=0).fit(X[:2], Y[:2]).predict(X)).all()


def test_names_on_one_side_only_draw_a_warning():
    frame = pd.DataFrame(X).add_prefix("c")
    with pytest.warns(UserWarning, match="was fitted with feature names"):
        nl.NetRegressor(**QUICK).fit(frame, Y).predict(X)
    with pytest.warns(UserWarning, match="was fitted without feature names"):
        nl.NetRegressor(**QUICK).fit(X, Y).predict(frame)


def test_an_automatic_log_link_stays_within_reach_of_the_targets(tmp_path):
    y = np.random.default_rng(0).poisson(np.exp(1 + X[:, 0]))
    model = nl.NetRegressor(**QUICK | {"max_iter": 30}).fit(X, y)
    model.networks_[0].biases[-1][...] += 30
    assert model.predict(X) == pytest.approx(10 * y.max())
    nl.export(model, tmp_path / "m.c")  # which checks that it agrees
