import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import ks_2samp

import neurolet as nl


def drifted(model, X):
    return {name for name, found in model.drift(X).items() if found.drifted}


@pytest.mark.parametrize("n_rows", [1, 50, 500, 10_000])
def test_ordinary_batches_are_seldom_flagged(regressor, grader, fresh, n_rows):
    batches = list(fresh.X[: 20 * n_rows].iter_slices(n_rows))
    assert sum(bool(drifted(model, X)) for X in batches for model in (regressor, grader)) <= 2


@pytest.mark.parametrize(
    "change",
    [
        pl.col("idle") * 0,
        pl.col("idle") * 1.3,
        pl.col("idle") + 0.29,
        pl.when(pl.col("heat") > -0.8).then(pl.col("idle")),
        pl.col("line").replace("c", "new"),
        pl.col("alarm") | (pl.col("idle") > 0.8),
    ],
    ids=["frozen", "rescaled", "shifted", "missing", "new level", "commoner"],
)
def test_the_changed_column_is_named(regressor, fresh, change):
    X = fresh.X[:500].with_columns(change)
    assert drifted(regressor, X) == {change.meta.output_name()}


def test_the_distance_is_kolmogorovs_and_the_predictions_are_watched(regressor, train, fresh):
    X = fresh.X[:2000].with_columns(pl.col("heat") + 0.5)
    found = regressor.drift(X)
    assert list(found)[:2] == ["heat", "(prediction)"] and found["(prediction)"].drifted
    assert set(found) == {*X.columns, "(prediction)"} - {"site"}
    for name in ("heat", "flow"):
        exact = ks_2samp(train.X[name], X[name]).statistic
        assert exact - 0.02 < found[name].distance <= exact + 1e-9


@pytest.mark.parametrize("unit", [0.1, 1e300])
def test_rounding_is_no_drift_whatever_the_unit(small, unit):
    X = np.random.default_rng(0).integers(1, 4, size=(1000, 2)) * unit
    model = nl.NetRegressor(**small | {"max_iter": 2}).fit(X[:500], np.arange(500) % 7)
    assert drifted(model, X[500:] * [1 + 5e-8, 1.5]) - {"(prediction)"} == {"x1"}


def test_sparse_columns_drift_in_how_often_and_how_large(small):
    X = sparse.random_array((4000, 40), density=0.1, rng=np.random.default_rng(0)).tocsr()
    model = nl.NetRegressor(**small | {"max_iter": 2}).fit(X[:2000], X[:2000, [0]].toarray()[:, 0])
    assert not drifted(model, X[2000:])
    assert drifted(model, X[2000:] @ sparse.diags_array(np.r_[[1.0] * 38, 0, 2])) == {"x38", "x39"}


def test_the_range_flag_spares_ordinary_rows_of_a_short_wide_table_with_rare_levels(small):
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.normal(size=(2000, 60)))
    X = X.with_columns(name=pl.Series(random.zipf(1.5, 2000)).cast(str) + "th")
    model = nl.NetRegressor(**small | {"max_iter": 2}).fit(X[:200], random.normal(size=200))
    assert not model.out_of_range(X[:200]).any() and model.out_of_range(X[200:]).mean() < 0.03
    assert model.out_of_range(X[200:].with_columns(column_7=12.0)).all()
