"""A wide table's reasons come from the first layer's sums, and must be those of whole rows."""

import numpy as np
import polars as pl
import pytest

import neurolet as nl
from neurolet.explain import first_sums

random = np.random.default_rng(0)
NUMBERS = random.normal(size=(200, 70))
X = pl.DataFrame(
    {"constant": np.ones(200), "many": [f"level {i}" for i in random.integers(30, size=200)]}
    | {f"x{j}": np.where(NUMBERS[:, j] > 2, np.nan, NUMBERS[:, j]) for j in range(70)}
    | {"few": random.choice(["a", "b", "c"], 200)}
)
Y = NUMBERS[:, 0] + (X["few"] == "a").to_numpy()


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (nl.NetRegressor(n_networks=2, max_iter=3), Y),
        (nl.NetClassifier(n_networks=2, max_iter=3), np.digitize(Y, [0, 1])),
        (nl.NetRegressor(hidden_layer_sizes=()), Y),
    ],
)
def test_same_as_predicting_whole_rows(model, y, monkeypatch):
    def reasons():
        importance = model.importance(X, y, n_rows=20)
        return (
            [importance[name] for name in X.columns],
            model.contributions(X[:3], n_orders=2).values,
            model.effect("few", X).answers,
        )

    model.set_params(random_state=0).fit(X, y)
    assert first_sums.is_worthwhile(model.model_.ensemble)
    quick = reasons()
    monkeypatch.setattr(first_sums, "WIDE", np.inf)
    for found, expected in zip(quick, reasons(), strict=True):
        assert np.abs(expected).max() > 1e-3
        np.testing.assert_allclose(found, expected, atol=1e-5)
