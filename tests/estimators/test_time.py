"""Time in the ordinary estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import neurolet as nl

SMALL = {"n_networks": 2, "random_state": 0, "n_jobs": 1, "effort": "fast"}
START = pd.Timestamp("2020-01-01")


def shops(n_days, n_shops=8, wander=0.15):
    """Sorted by shop and then by day. Each shop's level is a random walk."""
    random = np.random.default_rng(0)
    days = np.tile(np.arange(n_days), n_shops)
    X = pd.DataFrame(
        {
            "shop": np.repeat([f"shop {i}" for i in range(n_shops)], n_days),
            "day": START + pd.to_timedelta(days, "D"),
            "price": random.normal(size=len(days)),
        }
    )
    walks = random.normal(0, wander, (n_shops, n_days)).cumsum(axis=1).ravel()
    return X, walks - X["price"].to_numpy() + random.normal(0, 0.2, len(days)), days


@pytest.mark.parametrize("settings", [{"time_column": "day"}, {"time_ordered": True}])
def test_the_latest_days_are_held_out_whatever_the_order_and_are_learned_too(settings):
    X, y, days = shops(200, wander=0)
    y += 5 * (days >= 170)
    model = nl.NetRegressor(**SMALL | settings).fit(X, y)
    assert_array_equal(np.sort(model.held_out_.rows), np.flatnonzero(days >= 160))
    assert model.review_.outcomes.scores["rmse"] > 3  # the step could not be foreseen
    assert abs(model.predict(X) - y)[days >= 180].mean() < 0.4


def test_a_classifier_is_validated_by_a_column_of_numbers():
    X, y, days = shops(100, wander=0)
    model = nl.NetClassifier(time_column=0, **SMALL).fit(np.c_[days, X["price"]], y > 0)
    assert_array_equal(np.sort(model.held_out_.rows), np.flatnonzero(days >= 80))


def test_bare_intervals_widen_after_training_and_cover_the_future(tmp_path):
    X, y, days = shops(250, n_shops=40)
    past = days < 200
    nl.save(nl.NetRegressor(**SMALL).fit(X[past], y[past]), tmp_path / "model")
    low, high = nl.load(tmp_path / "model").predict_interval(X).T
    covered = (low <= y) & (y <= high)
    assert 0.82 < covered[~past].mean() < 0.97
    assert covered[past].mean() < 0.97
    widths = [(high - low)[days == day].mean() for day in (190, 205, 225, 249)]
    assert (np.diff(widths) > 0).all()


def test_a_date_that_does_not_matter_costs_no_side_model():
    X, y, _ = shops(200, wander=0)
    assert nl.NetRegressor(**SMALL).fit(X, y).review_.intervals.ageing is None


@pytest.mark.parametrize(
    ("column", "cause"), [("when", "'when', which is not a column"), ("shop", "'shop'.*category")]
)
def test_a_bad_time_column_is_named(column, cause):
    X, y, _ = shops(30)
    with pytest.raises(ValueError, match=cause):
        nl.NetRegressor(time_column=column, **SMALL).fit(X, y)
