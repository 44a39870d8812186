import functools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import neurolet as nl

DIRECTIONS = {"up": 1, "down": -1, "flag": 1}
QUICK = {
    "monotonic_cst": DIRECTIONS,
    "max_iter": 10,
    "n_networks": 2,
    "random_state": 0,
    "n_jobs": 1,
}
ROUNDING = 1e-5  # of float32 logits


def table(n_rows, seed):
    """The target goes against each constraint somewhere, so that training pushes on them."""
    random = np.random.default_rng(seed)
    up, free = random.normal(size=(2, n_rows))
    down = random.lognormal(0, 1.5, n_rows)
    flag = random.random(n_rows) < 0.3
    town = random.integers(12, size=n_rows)
    y = up + np.sin(4 * up) - np.log(down) * (town > 2) + flag * free + np.cos(3 * free)
    down[::17] = np.nan
    X = pd.DataFrame({"up": up, "free": free, "down": down, "flag": flag})
    return X.assign(town=[f"t{i}" for i in town]), y + random.normal(0, 0.3, n_rows)


X, Y = table(2000, 0)
TARGETS = {"amounts": Y, "counts": np.round(np.exp(Y / 2)), "classes": Y > 0}


def estimator(kind, **settings):
    return (nl.NetClassifier if kind == "classes" else nl.NetRegressor)(**QUICK | settings)


@functools.cache
def fitted(kind):
    return estimator(kind).fit(X, TARGETS[kind])


def sweeps(column):
    """Random and extreme rows, each followed along rising values of one column."""
    rows = table(60, 1)[0]
    rows.loc[::3, ["up", "free", "down"]] *= np.geomspace(3, 1e9, 20)[:, None]
    rows.loc[::7, "town"] = "unseen"
    far = np.geomspace(4, 1e12, 20)
    values = [False, True] if column == "flag" else np.r_[-far[::-1], np.linspace(-3, 3, 120), far]
    swept = rows.loc[rows.index.repeat(len(values))].assign(**{column: np.tile(values, len(rows))})
    return swept, (len(rows), len(values))


def worst_fall(predict):
    falls = []
    for column, direction in DIRECTIONS.items():
        rows, shape = sweeps(column)
        answers = direction * np.reshape(predict(rows), shape).astype(float)
        falls.append((np.maximum.accumulate(answers, axis=1) - answers) / (1 + abs(answers)))
    return max(fall.max() for fall in falls)


def saved(kind, folder):
    nl.save(fitted(kind), folder / "model.nlet")
    return nl.load(folder / "model.nlet")


def streamed(kind, folder):
    X.assign(y=TARGETS[kind]).to_parquet(folder / "table.parquet")
    return estimator(kind).fit_files(folder / "table.parquet", "y")


def taught_otherwise(kind, folder):
    """Later batches go against every constraint."""
    model = saved(kind, folder).set_params(learning_rate_init=1)
    for _ in range(3):
        model.partial_fit(X.assign(up=-X.up, down=1 / X.down), TARGETS[kind])
    return model


MODELS = {
    "defaults": lambda kind, _: estimator(kind, max_iter=None, n_networks=None).fit(
        X, TARGETS[kind]
    ),
    "saved": saved,
    "streamed": streamed,
    "taught otherwise": taught_otherwise,
    "shrunk": lambda kind, _: nl.shrink(fitted(kind), X, TARGETS[kind], max_parameters=150),
    "shrunk anew": lambda kind, _: nl.shrink(
        fitted(kind), X[::-1], TARGETS[kind][::-1], max_parameters=300
    ),
    "additive": lambda kind, _: estimator(kind, hidden_layer_sizes=(), curves=True).fit(
        X, TARGETS[kind]
    ),
    "tanh, quadratic": lambda kind, _: estimator(
        kind, hidden_layer_sizes=(9, 5), activation="tanh", quadratic=True
    ).fit(X, TARGETS[kind]),
}


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("way", MODELS)
def test_no_row_violates_a_constraint(kind, way, tmp_path):
    model = MODELS[way](kind, tmp_path)
    assert worst_fall(model.model_.logits) < ROUNDING
    if way != "taught otherwise":
        assert np.corrcoef(model.model_.logits(X)[:, 0], Y)[0, 1] > 0.7


def test_without_constraints_the_same_rows_show_violations():
    model = estimator("amounts", monotonic_cst=None).fit(X, Y)
    assert worst_fall(model.model_.logits) > 0.1


def test_true_constraints_leave_other_columns_and_either_bend_free():
    random = np.random.default_rng(0)
    rows = random.random((6000, 4))
    a, b, c, d = rows.T
    y = np.sqrt(a * b) * 3 - 2 * np.tanh(8 * (c - 0.5)) * d + np.sin(9 * d)
    model = nl.NetRegressor(**QUICK | {"monotonic_cst": [1, 1, -1, 0], "max_iter": 30})
    assert model.fit(rows[:4000], y[:4000]).score(rows[4000:], y[4000:]) > 0.997


def test_a_constrained_date_loses_its_cycles():
    days = pd.date_range("2020-01-01", periods=900)
    y = np.arange(900) / 300 + (days.day_of_week > 4)
    model = nl.NetRegressor(**QUICK | {"monotonic_cst": {"day": 1}})
    predicted = model.fit(pd.DataFrame({"day": days}), y).predict(pd.DataFrame({"day": days}))
    assert np.diff(predicted).min() > -ROUNDING and np.ptp(predicted) > 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": {"size": 1}}, "'size', which is not a column"),
        ({"monotonic_cst": {"town": 1}}, "'town' is a category"),
        ({"monotonic_cst": {"up": 2}}, "-1, 0 or 1"),
        ({"monotonic_cst": "up"}, "-1, 0 or 1"),
        ({"monotonic_cst": [1, 0]}, "2 entries, but X has 5 columns"),
        ({"solver": "lbfgs"}, "only the default solver"),
        ({"hidden_layer_sizes": ()}, "curves=True"),
        ({"activation": "silu"}, "silu units do not always rise"),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        estimator("amounts", **settings).fit(X, Y)


def test_other_refusals(tmp_path):
    with pytest.raises(ValueError, match="regression or two classes, not 3"):
        estimator("classes").fit(X, np.digitize(Y, [-1, 1]))
    with pytest.raises(ValueError, match="in a sparse matrix"):
        nl.NetRegressor(monotonic_cst=[1, 0]).fit(sparse.csr_array(X[["up", "free"]].values), Y)
    model = saved("amounts", tmp_path)
    with pytest.raises(ValueError, match="cannot change after the first fit"):
        model.set_params(monotonic_cst={"free": 1}).partial_fit(X, Y)
    with pytest.raises(ValueError, match="only 'adam' and 'sgd'"):
        nl.train(model.networks_[0], model.encoder_.transform(X), Y, optimizer="lbfgs")
