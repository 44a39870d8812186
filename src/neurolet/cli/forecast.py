"""`neurolet forecast`."""

from pathlib import Path

from neurolet.cli.options import Data, Jobs, Reading, Seed, check_output, option, reads_tables
from neurolet.cli.terminal import listed, say, tell


@reads_tables
def forecast(
    data: Data,
    target: list[str] = option("What to forecast. Repeatable.", metavar="COLUMN", default=...),
    time: str | None = option("Dates or numbers; else rows are steps.", metavar="COLUMN"),
    series: str | None = option("What tells several series apart.", metavar="COLUMN"),
    horizon: int | None = option("Steps to forecast, with no known inputs.", metavar="N", min=1),
    future: Path | None = option("Rows to forecast, with what is known of them.", metavar="FILE"),
    output: Path | None = option(
        "A .csv, .tsv or .parquet file.", "--output", "-o", show_default="standard output"
    ),
    interval: float = option("The share that the bounds hold.", metavar="COVERAGE", default=0.9),
    backtest: bool = option("Fit again without the last steps, and score.", default=True),
    plot: Path | None = option("A picture to write, such as forecast.png.", metavar="FILE"),
    save: Path | None = option("A model file to write, for export or Python.", metavar="FILE"),
    seed: Seed = 0,
    jobs: Jobs = None,
    *,
    reading: Reading,
) -> None:
    """Forecast series from their past, and from what is known ahead."""
    import numpy as np
    import polars as pl

    from neurolet import checks
    from neurolet.cli import forecasts
    from neurolet.cli.writing import write_frames
    from neurolet.fitting.forecasters.fit import fit_forecaster
    from neurolet.io.roles import as_y, find_column, find_columns
    from neurolet.io.streaming import TableFiles
    from neurolet.model import file

    if (horizon is None) == (future is None):
        raise ValueError("give either --horizon or --future")
    checks.number("--interval", interval, below=1, positive=True)
    files = TableFiles(data, **reading)
    for path in filter(None, (output, plot, save)):
        check_output(path, [*files.paths, *filter(None, [future])])
    table = files.read()
    targets = find_columns(table.columns, target, "the target")
    time = time and find_column(table.columns, time, "--time")
    series = series and find_column(table.columns, series, "--series")
    keys = [name for name in (series, time) if name]
    y = as_y(table[targets], "regression").reshape(len(table), -1)
    ahead = None
    if future:
        ahead = TableFiles(future, columns=list(files.settled.values()), **reading).read()
    known = [n for n in table.columns if ahead is not None and n in ahead and n not in targets]
    X = (
        table[list(dict.fromkeys(keys + known))]
        if keys + known
        else pl.DataFrame({"step": np.zeros(len(y))})
    )
    if unknown := [name for name in table.columns if name not in X and name not in targets]:
        tell(f"left out, as not known ahead (see --future): {listed(unknown)}")
    parameters = {"time_column": time, "series_column": series, "random_state": seed}
    model = fit_forecaster(X, y, parameters | {"n_jobs": jobs})
    ahead = forecasts.next_steps(model, X, horizon or 0) if ahead is None else ahead
    predicted, bounds = model.forecast(ahead, None, interval)
    answers = [
        pl.Series(name + suffix, values[:, j])
        for j, name in enumerate(targets)
        for suffix, values in (("", predicted), ("_low", bounds[..., 0]), ("_high", bounds[..., 1]))
    ]
    shown = [ahead[name] for name in keys or ["step"] * bool(horizon)]
    write_frames([pl.DataFrame(shown + answers)], output)
    if save:
        file.save(model, save)
    if plot:
        forecasts.draw(model, (X, y), (ahead, predicted, bounds), targets[0], plot)
    for line in forecasts.backtest(model, X, y, ahead, targets, interval) if backtest else ():
        (say if output else tell)(line)
