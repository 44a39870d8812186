"""Small series with known laws, and forecasters fitted to them."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import neurolet as nl
from neurolet.fitting.forecasters import fit


@pytest.fixture(scope="package", autouse=True)
def one_network_a_backtest():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fit, "REPEATS", 1)
        yield


@pytest.fixture(scope="package")
def plant(one_network_a_backtest):
    """Two tanks in series with a pump and a valve. The upper one overflows."""
    random = np.random.default_rng(0)
    pump = random.uniform(0, 1, 900).repeat(random.integers(3, 20, 900))[:900]
    valve = random.choice(["open", "half"], 900).repeat(37)[:900]
    y = np.ones((900, 2))
    for t in range(1, 900):
        flows = np.sqrt(y[t - 1]) * [0.25, 0.3 if valve[t - 1] == "open" else 0.15]
        y[t] = (y[t - 1] + [0.5 * pump[t - 1] - flows[0], flows[0] - flows[1]]).clip(0, [2, 9])
    y[:, 1] += random.normal(0, 0.02, 900)
    X = pd.DataFrame({"pump": pump, "valve": valve})
    model = nl.NetForecaster(random_state=0).fit(X[:600], y[:600])
    return SimpleNamespace(X=X, y=y, model=model)


@pytest.fixture(scope="package")
def shops(one_network_a_backtest):
    """Monthly sales of very different sizes, with growth, a season and promotions."""
    random = np.random.default_rng(1)
    months = pd.date_range("2010-01-01", periods=108, freq="MS")
    X = pd.MultiIndex.from_product([range(30), months], names=["shop", "month"]).to_frame(False)
    X["offer"] = random.random(len(X)) < 0.2
    levels = random.normal(0.004, 0.015, (30, 108)).cumsum(axis=1) + random.normal(5, 2, (30, 1))
    logs = levels.ravel() + 0.4 * (X["month"].dt.month == 12) + 0.2 * X["offer"]
    y = np.exp(logs.to_numpy() + random.normal(0, 0.02, len(X)))
    past = (X["month"] < months[96]).to_numpy()
    model = nl.NetForecaster(time_column="month", series_column="shop", random_state=0)
    return SimpleNamespace(X=X, y=y, past=past, model=model.fit(X[past], y[past]))
