import functools

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor

import neurolet as nl

QUICK = {"exposure": "days", "max_iter": 12, "n_networks": 2, "random_state": 0, "n_jobs": 1}


def policies(n_rows, seed):
    """The rows, their claims, and the expected claims."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"age": random.normal(size=n_rows), "days": random.uniform(1, 730, n_rows)})
    X["town"] = random.choice(["a", "b", "c"], n_rows)
    X.loc[::50, "days"] = 0
    mean = (X.days / 365 * np.exp(0.6 * X.age + 0.5 * (X.town == "b"))).to_numpy()
    return X, random.poisson(mean), mean


X, Y, _ = policies(4000, 0)
NEW, TRUTH, MEAN = policies(2000, 1)


@functools.cache
def fitted():
    return nl.NetRegressor(**QUICK).fit(X, Y)


def saved(folder):
    nl.save(fitted(), folder / "model.nlet")
    return nl.load(folder / "model.nlet")


def streamed(folder):
    X.assign(y=Y).to_parquet(folder / "table.parquet")
    return nl.NetRegressor(**QUICK).fit_files(folder / "table.parquet", "y")


def by_batches(_):
    model = nl.NetRegressor(**QUICK)
    for _ in range(8):
        model.partial_fit(X, Y)
    return model


MODELS = {
    "saved": saved,
    "streamed": streamed,
    "by batches": by_batches,
    "shrunk": lambda _: nl.shrink(fitted(), X, Y, max_parameters=40),
    "shrunk on other rows": lambda _: nl.shrink(fitted(), X[::-1], Y[::-1], max_parameters=40),
    "linear": lambda _: nl.NetRegressor(exposure=1, hidden_layer_sizes=()).fit(X, Y),
}


@pytest.mark.parametrize("kind", MODELS)
def test_predictions_are_proportional_and_right(kind, tmp_path):
    model = MODELS[kind](tmp_path)
    predicted = model.predict(NEW)
    for factor in (0, 1e-6, 3, 1e6):
        scaled = model.predict(NEW.assign(days=factor * NEW.days))
        np.testing.assert_allclose(scaled, factor * predicted, rtol=1e-12)
    assert model.predict(NEW.iloc[1].to_dict()) == pytest.approx(predicted[1])
    assert np.mean(abs(predicted - MEAN)) < 0.1 * MEAN.mean()
    assert model.predict(X).sum() == pytest.approx(
        Y.sum(), rel=0.05 if kind == "by batches" else 1e-3
    )


def test_a_linear_model_is_the_poisson_regression_with_an_offset():
    rows = X[X.days > 0][["age", "days"]]
    y = Y[X.days > 0]
    ours = nl.NetRegressor(exposure="days", hidden_layer_sizes=()).fit(rows, y).coefficients_
    theirs = PoissonRegressor(alpha=0, tol=1e-12, solver="newton-cholesky")
    theirs.fit(rows[["age"]], y / rows.days, rows.days)
    expected = {"(intercept)": theirs.intercept_, "age": theirs.coef_[0], "log(days)": 1}
    assert ours == pytest.approx(expected, abs=1e-5)


def test_explanations_include_it():
    model = fitted()
    rows = NEW[:60]
    parts = model.contributions(rows)
    np.testing.assert_allclose(
        parts.baseline + parts.values.sum(axis=1), model.predict(rows), atol=1e-9
    )
    assert next(iter(model.importance(NEW, TRUTH))) == "age" and model.importance()["days"] == 0
    np.testing.assert_allclose(model.jacobian(rows)[:, 1], model.predict(rows.assign(days=1)))
    values, answers = model.effect("days")
    np.testing.assert_allclose(answers[:, 0], np.array(values) * answers[-1] / values[-1])


def test_intervals_follow_it():
    low, high = fitted().predict_interval(NEW, 0.8).T
    assert (high[NEW.days == 0] == 0).all() and low.min() == 0
    for rows in (NEW.days < 200, NEW.days > 500):
        assert 0.78 < np.mean(((low <= TRUTH) & (high >= TRUTH))[rows]) < 0.95


def test_it_counts_even_if_it_was_constant_in_training():
    model = nl.NetRegressor(**QUICK).fit(X.assign(days=365), Y)
    assert model.predict(NEW.assign(days=730)) == pytest.approx(
        2 * model.predict(NEW.assign(days=365))
    )


@pytest.mark.parametrize(
    ("settings", "days", "message"),
    [
        ({}, -1, "'days' is negative in row 1"),
        ({}, np.nan, "'days' is missing in row 1"),
        ({}, 0, "exposure is 0 in row 1"),
        ({"exposure": "years"}, 1, "'years', which is not a column"),
        ({"exposure": "town"}, 1, "'town' is a category"),
        ({"loss": "huber"}, 1, "log link"),
    ],
)
def test_bad_exposures(settings, days, message):
    rows = X.copy()
    rows.loc[1, "days"] = days
    with pytest.raises(ValueError, match=message):
        nl.NetRegressor(**QUICK | settings).fit(rows, np.where(np.arange(len(Y)) == 1, 1, Y))


def test_prediction_needs_it():
    with pytest.raises(ValueError, match="'days' is missing in row 0"):
        fitted().predict({"age": 0, "town": "a", "days": None})
