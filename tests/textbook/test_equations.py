"""An estimator's equations, run as Python on the raw columns, give its predictions."""

import re

import numpy as np
import oracle
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose

import neurolet as nl

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

random = np.random.default_rng(0)
X = pl.DataFrame(
    {
        "area": random.lognormal(4.5, 0.5, 300),
        "age": np.where(random.random(300) < 0.1, np.nan, random.uniform(0, 90, 300)),
        "floor": random.choice(["low", "top"], 300),
        "town": random.choice([f"t{i}" for i in range(25)], 300),
    }
)
PRICE = X["area"].to_numpy() * 5000 + 40_000 * (X["floor"] == "top").to_numpy()
RECIPE = {"hidden_layer_sizes": (3, 2), "n_networks": 2, "max_iter": 5, "random_state": 0}
PLAIN = {"hidden_layer_sizes": (3,), "solver": "lbfgs", "max_iter": 5, "random_state": 0}


def run(text):
    """(rows, outputs)."""
    values = {name: X[name].to_numpy() for name in X.columns} | oracle.ACTIVATIONS
    values |= {"interp": np.interp, "softmax": lambda z: np.exp(z) / np.exp(z).sum(axis=0)}
    values["missing"] = np.isnan(values["age"])
    values["age"] = np.nan_to_num(values["age"], nan=float(re.search("counts as (.*)", text)[1]))
    text = re.sub(r"\((\w+)=(\w+)\)", r"(\1 == '\2')", text).replace("^", "**")
    text = re.sub(r"\(\w+ is another level\)", "0", text.replace("age is missing", "missing"))
    exec(text, values)
    return np.column_stack([values[name] for name in values if re.fullmatch(r"y\d*", name)])


@pytest.mark.parametrize(
    "settings",
    [
        PLAIN,
        PLAIN | {"loss": "poisson"},
        {"hidden_layer_sizes": (), "quadratic": True},
        RECIPE,
        RECIPE | {"exposure": "area"},
        RECIPE | {"curves": True, "n_networks": 1, "hidden_layer_sizes": (2,)},
        RECIPE | {"quadratic": True, "loss": "poisson"},
    ],
)
@pytest.mark.parametrize("y", [PRICE, np.c_[PRICE, 9 - np.log(X["area"])]], ids=["one", "two"])
def test_a_regressor(settings, y, monkeypatch):
    monkeypatch.setattr("neurolet.network.description.MOST_IN_EQUATIONS", 5000)  # for the curves
    model = nl.NetRegressor(**settings).fit(X, y)
    assert_allclose(run(model.equations(9)), model.predict(X).reshape(300, -1), rtol=1e-4)


@pytest.mark.parametrize("settings", [PLAIN, RECIPE])
@pytest.mark.parametrize("edges", [[4e5], [4e5, 6e5]])
def test_a_classifier(settings, edges):
    labels = np.array(["a", "b", "c"])[np.digitize(PRICE, edges)]
    model = nl.NetClassifier(**settings).fit(X, labels)
    found = run(text := model.equations())
    assert_allclose(found, model.predict_proba(X)[:, -found.shape[1] :], atol=1e-4)
    assert text.endswith("of 'b'" if len(edges) == 1 else "of 'a', 'b', 'c'")


def test_a_large_model_is_refused():
    with pytest.raises(ValueError, match="up to 1,000 parameters.*shrink"):
        nl.NetRegressor(**RECIPE | {"hidden_layer_sizes": (40, 40)}).fit(X, PRICE).equations()


def test_a_notebook_shows_what_was_learned_with_names_as_text():
    model = nl.NetRegressor(**PLAIN)
    assert "parameters</p>" not in model._repr_html_()
    model.fit(X.with_columns(pl.lit(1).alias("<script>x")), PRICE)
    page = model._repr_mimebundle_()["text/html"]
    assert f"{model.n_parameters_:,} parameters" in page and "25 levels" in page
    assert "<td>&lt;script&gt;x</td><td>left out</td>" in page and "<script>x" not in page
    with sklearn.config_context(display="text"):
        assert "text/html" not in model._repr_mimebundle_()
