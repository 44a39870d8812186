"""`NetForecaster`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neurolet as nl


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2, axis=0))


def test_a_plant_is_simulated_far_better_than_by_a_linear_model(plant):
    u = np.c_[plant.X["pump"], plant.X["valve"] == "open", np.ones(900)]
    weights = np.linalg.lstsq(np.c_[plant.y, u][:599], plant.y[1:600])[0]
    linear = [plant.y[599]]
    for t in range(599, 899):
        linear.append(np.r_[linear[-1], u[t]] @ weights)
    run = plant.model.predict(plant.X[600:])
    assert (rmse(run, plant.y[600:]) < 0.6 * rmse(linear[1:], plant.y[600:])).all()
    assert run[:, 0].max() <= 2
    assert plant.model.predict_interval(plant.X[600:]).shape == (300, 2, 2)


def test_it_goes_on_from_another_history(plant):
    X, y, model = plant.X, plant.y, plant.model
    assert_allclose(model.predict(X[600:], start=(X[:600], y[:600])), model.predict(X[600:]))
    short = model.predict(X[710:720], start=(X[700:710], y[700:710]))
    assert rmse(short, y[710:720]).max() < 0.15
    with pytest.raises(ValueError, match="check its units"):
        model.predict(X[710:], start=(X[:710], 1e4 * y[:710]))


def test_many_series_are_near_the_best_possible_and_their_intervals_cover(shops):
    future = shops.X[~shops.past]
    y = shops.y[~shops.past]
    best = np.sqrt(0.02**2 + 0.015**2 * 7.3)  # the noise, and the walk's mean variance
    assert rmse(np.log(shops.model.predict(future)), np.log(y)) < 1.3 * best
    low, high = shops.model.predict_interval(future, coverage=0.9).T
    assert 0.84 < np.mean((low <= y) & (y <= high)) < 0.97
    widths = np.log(high / low).reshape(30, 12)
    assert (np.diff(widths) >= -1e-9).all()
    assert (widths[:, -1] > 1.5 * widths[:, 0]).all()


def test_the_order_of_rows_does_not_matter(shops):
    random = np.random.default_rng(0)
    past = random.permutation(np.flatnonzero(shops.past))
    model = nl.NetForecaster(**shops.model.get_params() | {"n_jobs": 1})
    model.fit(shops.X.iloc[past], shops.y[past])
    future = shops.X[~shops.past]
    some = random.permutation(len(future))
    assert_allclose(model.predict(future.iloc[some]), shops.model.predict(future)[some], rtol=1e-4)


def test_a_series_needs_a_history_and_a_new_one_gets_its_own_scale(shops):
    rows = (shops.X["shop"] == 3).to_numpy()
    X = shops.X.assign(shop="new")
    with pytest.raises(ValueError, match="'new' has no history"):
        shops.model.predict(X[rows & ~shops.past])
    start = X[rows & shops.past], 1e6 * shops.y[rows & shops.past]
    expected = 1e6 * shops.model.predict(shops.X[rows & ~shops.past])
    assert_allclose(shops.model.predict(X[rows & ~shops.past], start=start), expected, rtol=0.02)


@pytest.mark.parametrize(
    ("frequency", "zone", "season"),
    [("ME", None, 12), ("QS", None, 4), ("D", "Europe/Paris", 7), ("h", "Europe/Paris", 24)],
)
def test_missing_steps_uneven_months_and_summer_time(frequency, zone, season):
    times = pd.date_range("2021-10-27", periods=260, freq=frequency, tz=zone)
    y = np.sin(np.arange(260) * 2 * np.pi / season) + np.arange(260) / 200
    random = np.random.default_rng(0)
    kept = np.flatnonzero(random.random(240) > 0.1)
    measured = np.where(random.random(len(kept)) > 0.05, y[kept], np.nan)
    model = nl.NetForecaster(time_column="t", random_state=0).fit(
        {"t": times[kept].to_series()}, measured
    )
    assert season in model.seasons_
    future = times[245::2].to_series()
    assert rmse(model.predict({"t": future}), y[245::2]) < 0.15
    assert_array_equal(
        model.predict({"t": future.dt.tz_localize(None)}), model.predict({"t": future})
    )


def test_a_bare_series_shows_its_season_and_a_constant_stays():
    y = np.tile([1.0, 5, 2, 8, 3], 20)
    model = nl.NetForecaster(random_state=0).fit(None, y)
    assert model.seasons_ == (5,)
    assert_allclose(model.predict(10), y[:10], atol=0.05)
    assert_allclose(nl.NetForecaster().fit(None, np.full(10, -7)).predict(3), -7, atol=1e-3)


def test_a_linear_law_falls_to_the_linear_path():
    random = np.random.default_rng(0)
    u = random.normal(size=(140, 1))
    u[120:] *= 4  # far outside training, where bounded units cannot follow
    y = np.zeros(140)
    for t in range(1, 140):
        y[t] = 0.8 * y[t - 1] + u[t - 1, 0]
    model = nl.NetForecaster(random_state=0).fit(u[:120], y[:120])
    assert rmse(model.predict(u[120:]), y[120:]) < 0.15 * y[120:].std()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t[19], "'day' has a repeated time .* in row 20"),
        (lambda t: t[20] + pd.Timedelta("7h"), r"'day' is irregular.*1 day\(s\) in row 20"),
        (lambda t: t[20] + pd.Timedelta(days=36500), "'day' is irregular.* in row 20"),
        (lambda t: pd.NaT, "'day' is missing in row 20"),
    ],
)
def test_bad_times_are_refused_by_name(change, cause):
    days = pd.Series(pd.date_range("2024-01-01", periods=50))
    days[20] = change(days)
    with pytest.raises(ValueError, match=cause):
        nl.NetForecaster(time_column="day").fit({"day": days}, np.arange(50))


def test_other_mistakes_are_named(shops):
    with pytest.raises(ValueError, match="'month' is not after the end of the history"):
        shops.model.predict(shops.X)
    with pytest.raises(ValueError, match="lacks the column 'offer'"):
        shops.model.predict(shops.X[~shops.past].drop(columns="offer"))
    with pytest.raises(ValueError, match="series_column .*'store'"):
        nl.NetForecaster(series_column="store").fit(shops.X, shops.y)
    with pytest.raises(ValueError, match="at least 10 known steps"):
        nl.NetForecaster().fit(None, np.arange(5))
    with pytest.raises(TypeError, match="not NetForecaster"):
        nl.shrink(shops.model, shops.X, shops.y)


def test_it_saves_and_a_damaged_one_is_refused(shops, tmp_path):
    future = shops.X[~shops.past]
    nl.save(shops.model, tmp_path / "model")
    for copy in nl.load(tmp_path / "model"), pickle.loads(pickle.dumps(shops.model)):
        assert copy.get_params() == shops.model.get_params()
        assert_array_equal(copy.predict_interval(future), shops.model.predict_interval(future))
    data = shops.model.model_.to_data()
    design, network, carry = data["members"][0]
    data["members"][0] = design, network, carry[:-1]
    with pytest.raises(ValueError, match="do not fit together"):
        shops.model.model_.from_data(data)
