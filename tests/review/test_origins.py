"""However a model came to be, it can be questioned, or says why not."""

import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor

import neurolet as nl


@pytest.fixture(scope="module", params=["shrunk", "streamed", "plain", "batches", "imported"])
def made(request, train, small, regressor, reloaded, tmp_path_factory):
    """The origin, the model after a trip through a file, and what turns a frame into its input."""
    inputs = lambda X: X  # noqa: E731
    if request.param == "shrunk":
        model = nl.shrink(regressor, train.X, train.y, max_parameters=400)
    elif request.param == "streamed":
        path = tmp_path_factory.mktemp("table") / "train.parquet"
        train.X.with_columns(y=train.y).write_parquet(path)
        model = nl.NetRegressor(**small).fit_files(path, "y")
    elif request.param == "plain":
        model = nl.NetRegressor(solver="lm", hidden_layer_sizes=(4,), max_iter=30, random_state=0)
        model.fit(train.X, train.y)
    elif request.param == "batches":
        model = nl.NetRegressor(**small, n_networks=1)
        model.partial_fit(train.X.drop("site"), train.y).partial_fit(train.X, train.y)
    else:
        inputs = lambda X: X.select("heat", "flow", "idle").to_pandas()  # noqa: E731
        theirs = MLPRegressor(hidden_layer_sizes=16, learning_rate_init=0.05, random_state=0)
        model = nl.from_sklearn(theirs.fit(inputs(train.X), train.y))
    return request.param, reloaded(model), inputs


def test_reasons_and_the_report(made, train, fresh, tmp_path):
    origin, model, inputs = made
    X = inputs(fresh.X[:300])
    assert list(model.importance(X))[:2] == ["heat", "flow"]
    values, baseline, *_ = model.contributions(X)
    assert baseline + values.sum(axis=1) == pytest.approx(model.predict(X), abs=1e-3)
    seen = nl.write_report(model, inputs(train.X), train.y, tmp_path / "page.html")
    if origin in ("batches", "imported"):
        assert "cannot be told" in (tmp_path / "page.html").read_text("utf-8")
        with pytest.raises(ValueError, match=r"importance\(X\)"):
            model.importance()
    else:
        assert seen == 1 and list(model.importance())[:2] == ["heat", "flow"]


def test_the_range(made, fresh):
    _, model, inputs = made
    X = inputs(fresh.X[:300].with_columns(heat=np.r_[5.0, np.zeros(299)]))
    assert model.out_of_range(X)[0] and model.out_of_range(X).sum() < 5


def test_intervals(made, fresh):
    origin, model, inputs = made
    if origin in ("batches", "imported"):
        with pytest.raises(ValueError, match="assess"):
            model.predict_interval(inputs(fresh.X))
        model.assess(inputs(fresh.X[:2000]), fresh.y[:2000])
    (low, high), y = model.predict_interval(inputs(fresh.X[2000:])).T, fresh.y[2000:]
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.04)
