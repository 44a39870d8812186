"""What `neurolet forecast` does with a fitted forecaster: future rows, a backtest and a plot."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from neurolet.extras import require
from neurolet.files import replacing
from neurolet.fitting.forecasters.fit import fit_forecaster
from neurolet.fitting.forecasters.panel import FEWEST_STEPS
from neurolet.forecasting.forecaster import FittedForecaster
from neurolet.forecasting.timeline import MONTH
from neurolet.io.spellings import DAY
from neurolet.report.canvas import AS_TYPED

MOST_SERIES_DRAWN = 6


def next_steps(model: FittedForecaster, X: pl.DataFrame, n: int) -> pl.DataFrame:
    """The `n` rows after each series' last known one."""
    timeline = model.features.timeline
    stamps = timeline.stamps(X)
    lasts = np.flatnonzero(stamps.times == model.history.times[stamps.series])
    counts = pl.Series(np.tile(np.arange(1, n + 1), len(stamps.names)))
    if timeline.time is None:
        return X[np.unique(stamps.series, return_index=True)[1].repeat(n)].with_columns(
            *[counts.alias("step")] * (timeline.series is None)
        )
    rows = X[lasts.repeat(n)]
    times = rows.to_series(timeline.time)
    if not timeline.is_dated:
        return rows.with_columns((times + counts * timeline.step).cast(times.dtype))
    units = {"mo": MONTH, "d": DAY, "us": 1e-6}
    unit = next(u for u, size in units.items() if u == "us" or timeline.step / size % 1 < 1e-9)
    later = times.dt.offset_by((counts * round(timeline.step / units[unit])).cast(str) + unit)
    column = X.to_series(timeline.time)
    at_month_ends = unit == "mo" and (column.dt.month_end() == column).all()
    return rows.with_columns(later.dt.month_end() if at_month_ends else later)


def backtest(
    model: FittedForecaster,
    X: pl.DataFrame,
    y: np.ndarray,
    future: pl.DataFrame,
    targets: list[str],
    coverage: float,
) -> Iterator[str]:
    """Lines that say how a fit without the last steps does on them, beside repeating a season."""
    timeline = model.features.timeline
    grid = timeline.grid(timeline.stamps(X), 0)
    lengths = (grid.lasts - grid.firsts + 1)[grid.series[grid.places]]
    horizon = min(np.bincount(timeline.stamps(future).series).max(), lengths.max() // 4)
    ahead = grid.steps[grid.places] - lengths + horizon
    late = (ahead >= 0) & (lengths >= horizon + FEWEST_STEPS)
    if not np.isfinite(y[late]).any():
        yield "The series are too short for a backtest"
        return
    early = fit_forecaster(X.filter(~late), y[~late], model.parameters)
    predicted, bounds = early.forecast(X.filter(late), None, coverage)
    series = grid.series[grid.places[late]]
    naive = []
    for season in (1, *early.features.lags.seasons):
        repeated = early.history.outputs[series, ahead[late] % season - season]
        naive.append(np.nanmean(abs(early.in_units(repeated, early.history, series) - y[late]), 0))
    errors = np.nanmean(abs(predicted - y[late]), axis=0)
    held = ((bounds[..., 0] <= y[late]) & (y[late] <= bounds[..., 1])).sum(axis=0)
    shares = held / np.isfinite(y[late]).sum(axis=0)
    for name, error, other, share in zip(targets, errors, np.min(naive, 0), shares, strict=True):
        yield (
            f"Backtest of {name} on the last {horizon} steps: mean absolute error {error:.4g} "
            f"(seasonal naive {other:.4g}); {coverage:.0%} intervals held {share:.0%}"
        )


def draw(model: FittedForecaster, past: tuple, future: tuple, target: str, path: Path) -> None:
    """The first target of the first few series, from (X, y) and (X, forecasts, bounds)."""
    timeline = model.features.timeline
    before = timeline.stamps(past[0])
    after = timeline.stamps(future[0])
    names = after.names[:MOST_SERIES_DRAWN]
    figure = require("matplotlib.figure", "plot").Figure((9, 1 + 2 * len(names)), layout="tight")
    for i, ax in enumerate(figure.subplots(len(names), squeeze=False)[:, 0]):
        new = np.flatnonzero(after.series == i)
        new = new[np.argsort(after.times[new])]
        old = np.flatnonzero(before.series == before.names.index(names[i]))
        old = old[np.argsort(before.times[old])]
        times = np.r_[before.times[old], after.times[new] + len(old) * (timeline.time is None)]
        x = (times * 1e3).astype("datetime64[ms]") if timeline.is_dated else times
        shown = slice(max(0, len(old) - 4 * len(new) - 20), len(old))
        ax.plot(x[shown], past[1][old[shown], 0], color="black")
        ax.plot(x[len(old) :], future[1][new, 0])
        ax.fill_between(x[len(old) :], *future[2][new, 0].T, alpha=0.25)
        ax.set_title(f"{target} {names[i]}", **AS_TYPED)
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:] or "png")
