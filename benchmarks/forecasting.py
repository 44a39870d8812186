"""NetForecaster on three real problems, beside a bare NetRegressor and statsforecast's ETS.

python benchmarks/forecasting.py FOLDER [forecaster] [regressor] [ets]

FOLDER has tanks.parquet, retail.parquet and electricity.parquet. The part `ets` needs only pandas,
pyarrow and statsforecast, so it can run in an environment of its own.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

SEEDS = range(3)
HISTORY = 20  # steps of the tanks' test run that are given
JOBS = {  # the target, the time and series columns, and the error
    "tanks": ("level", None, None, lambda p, y: np.sqrt(np.mean((p - y) ** 2))),
    "retail": ("turnover", "month", "series", lambda p, y: 100 * abs(p - y).sum() / y.sum()),
    "electricity": ("demand", "time", None, lambda p, y: 100 * np.mean(abs(p - y) / y)),
}


def read(folder, name):
    X = pd.read_parquet(folder / f"{name}.parquet")
    test = X.pop("test").to_numpy()
    y = X.pop(JOBS[name][0]).to_numpy()
    return X[~test], y[~test], X[test], y[test]


def describe(error, low, high, truth):
    return f"error {error:.3f}, covered {np.mean((low <= truth) & (truth <= high)):.1%}"


def ours(folder, name, kind):
    import neurolet as nl

    X, y, future, truth = read(folder, name)
    _, time_column, series_column, error = JOBS[name]
    options = {}
    if time_column is None:
        options = {"start": (future[:HISTORY], truth[:HISTORY])}
        future = future[HISTORY:]
        truth = truth[HISTORY:]
    for seed in SEEDS:
        model = nl.NetRegressor(random_state=seed)
        if kind == "forecaster":
            columns = {"time_column": time_column, "series_column": series_column}
            model = nl.NetForecaster(**columns, random_state=seed)
        rows = np.random.default_rng(seed).permutation(len(y)) if time_column else slice(None)
        started = np.array([time.perf_counter(), time.process_time()])
        model.fit(X.iloc[rows], y[rows])
        wall, cpu = [time.perf_counter(), time.process_time()] - started
        low, high = model.predict_interval(future, 0.9, **options).T
        scores = describe(error(model.predict(future, **options), truth), low, high, truth)
        print(f"{name}, {kind}, seed {seed}: {scores}, {wall:.1f} s ({cpu:.1f} CPU)", flush=True)
    if time_column is None:
        with tempfile.TemporaryDirectory() as scratch:
            print(*str(nl.export(model, Path(scratch, "m.c"), future)).splitlines()[1:], sep="\n")


def ets(folder, name):
    """It reads no inputs, so on the tanks and on electricity it is only a floor."""
    from statsforecast.models import AutoETS

    X, y, future, truth = read(folder, name)
    season = {"tanks": 1, "retail": 12, "electricity": 24}[name]
    if name == "tanks":
        X, y, future, truth = future[:HISTORY], truth[:HISTORY], future[HISTORY:], truth[HISTORY:]
    before, after = (np.array(part.get("series", [0] * len(part))) for part in (X, future))
    found = np.empty((3, len(truth)))
    started = time.perf_counter()
    for series in np.unique(after):
        rows = after == series
        result = AutoETS(season_length=season).forecast(y[before == series], rows.sum(), level=[90])
        found[:, rows] = result["mean"], result["lo-90"], result["hi-90"]
    scores = describe(JOBS[name][3](found[0], truth), *found[1:], truth)
    print(f"{name}, ETS: {scores}, {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    for kind in sys.argv[2:] or ["forecaster", "regressor", "ets"]:
        for name in list(JOBS)[kind == "regressor" :]:
            ets(Path(sys.argv[1]), name) if kind == "ets" else ours(Path(sys.argv[1]), name, kind)
