import copy

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import neurolet as nl
from neurolet.model.marginals import range_of_others


def covered(bounds, y):
    return (bounds[..., 0] <= y) & (y <= bounds[..., 1])


def widths(model, X):
    return np.diff(model.predict_interval(X))[:, 0]


@pytest.mark.parametrize("coverage", [0.5, 0.8, 0.9, 0.99])
def test_intervals_cover_what_they_promise(regressor, fresh, coverage):
    bounds = regressor.predict_interval(fresh.X, coverage)
    assert bounds.shape == (len(fresh.y), 2)
    assert covered(bounds, fresh.y).mean() == pytest.approx(
        coverage, abs=0.1 * (1 - coverage) ** 0.5
    )


def test_width_follows_a_column_that_sets_only_the_noise(regressor, fresh):
    wobble = fresh.X["wobble"].abs().to_numpy()
    assert np.corrcoef(widths(regressor, fresh.X), wobble)[0, 1] > 0.8
    hits = covered(regressor.predict_interval(fresh.X), fresh.y)
    assert hits[wobble > 0.7].mean() > 0.83  # one width for all would cover 0.74


def test_rows_far_outside_the_training_range_get_wider_intervals(regressor, fresh):
    X = fresh.X[:200]
    assert (widths(regressor, X.with_columns(heat=pl.lit(8.0))) > 2 * widths(regressor, X)).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"n_networks": 1},
        {"time_ordered": True, "n_networks": 2},
        {"loss": nl.Loss("quantile", quantile=0.8), "n_networks": 2},
        {"solver": "lm", "hidden_layer_sizes": (4,), "curves": None},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_other_kinds_of_fit_cover_too(train, fresh, small, settings):
    model = nl.NetRegressor(**small | settings).fit(train.X, train.y)
    assert 0.86 < covered(model.predict_interval(fresh.X), fresh.y).mean() < 0.94


def test_each_of_several_targets_of_sparse_rows_has_its_own_interval(small, reloaded):
    random = np.random.default_rng(0)
    X = sparse.random_array((4000, 12), density=0.3, rng=random).tocsr()
    Y = X[:, :2].toarray() * [5, 500] + random.normal(size=(4000, 2)) * [0.1, 100]
    model = reloaded(nl.NetRegressor(**small, n_networks=2).fit(X[:2000], Y[:2000]))
    bounds = model.predict_interval(X[2000:])
    assert bounds.shape == (2000, 2, 2)
    assert covered(bounds, Y[2000:]).mean(axis=0) == pytest.approx([0.9, 0.9], abs=0.04)


def test_counts_get_no_negative_bound(small):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 2))
    y = random.poisson(np.exp(1 + X[:, 0]))
    model = nl.NetRegressor(**small, loss="poisson", n_networks=2).fit(X[:1500], y[:1500])
    bounds = model.predict_interval(X[1500:])
    assert bounds.min() == 0 and 0.86 < covered(bounds, y[1500:]).mean() < 0.96


def test_rows_of_no_weight_do_not_widen_intervals(train, fresh, small):
    junk = np.arange(len(train.y)) % 3 == 0
    model = nl.NetRegressor(**small, n_networks=2).fit(train.X, train.y + 9 * junk, 1.0 - junk)
    assert 0.86 < covered(model.predict_interval(fresh.X), fresh.y).mean() < 0.94


def test_with_no_held_out_rows_it_says_what_to_do(train, fresh, small):
    model = nl.NetRegressor(**small, n_networks=1, validation_fraction=0).fit(train.X, train.y)
    with pytest.raises(ValueError, match="assess"):
        model.predict_interval(fresh.X)
    with pytest.raises(ValueError, match="trained on these rows"):
        model.assess(train.X[::-1], train.y[::-1])
    model.assess(fresh.X[:2000], fresh.y[:2000])
    assert 0.87 < covered(model.predict_interval(fresh.X[2000:]), fresh.y[2000:]).mean() < 0.93


def test_a_coverage_that_the_rows_cannot_support_is_refused(regressor, train, fresh):
    model = copy.copy(regressor).assess(fresh.X[:19], fresh.y[:19])
    assert np.isfinite(model.predict_interval(train.X, 0.9)).all()
    with pytest.raises(ValueError, match=r"too few rows.*0\.9000"):
        model.predict_interval(train.X, 0.95)
    for bad in (0, 1, 90, "most"):
        with pytest.raises(ValueError, match="coverage"):
            model.predict_interval(train.X, bad)


def test_a_wide_table_is_not_over_covered_though_most_new_rows_leave_some_range(small):
    random = np.random.default_rng(0)
    X, y = random.lognormal(size=(1200, 500)), random.normal(size=1200)
    model = nl.NetRegressor(**small | {"n_networks": 4, "max_iter": 2}).fit(X[:300], y[:300])
    assert (X[300:] > X[:300].max(axis=0)).any(axis=1).mean() > 0.7
    assert 0.84 < covered(model.predict_interval(X[300:]), y[300:]).mean() < 0.94


def test_a_row_that_set_an_end_of_a_range_is_measured_from_the_other_rows():
    numbers = np.array([[0, 5, 0], [1, 5, 0], [2, np.nan, 1], [10, 6, 0], [2, 6, 0]])
    found = range_of_others(numbers, np.array([[0, 5, 0], [10, 6, 1]]))
    assert found.tolist() == [[1, 5, 0], [2, 6, 1]]
