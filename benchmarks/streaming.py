"""Streamed fits beside fits in memory, on synthetic Parquet files that are kept in FOLDER.

python benchmarks/streaming.py FOLDER speed --rows 20000000 --small
python benchmarks/streaming.py FOLDER sorted --rows 400000
"""

import argparse
import resource
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from common import in_own_process, print_table

FILE_ROWS = 1_000_000
SMALL = {"hidden_layer_sizes": (64,), "n_networks": 2}


def make_table(n_rows: int, seed: int) -> pl.DataFrame:
    """28 numbers, 2 categories and a target, `y`, that is nonlinear in some of them."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((28, n_rows), np.float32)
    kind, shop = random.integers(4, size=n_rows), random.integers(200, size=n_rows)
    y = x[:8].sum(axis=0) / 2 + x[8] * x[9] + np.sin(2 * x[10]) + abs(x[11]) * (kind == 0)
    y = y + np.cos(shop) + random.normal(0, 0.5, n_rows)
    text = {"kind": "kind " + pl.Series(kind).cast(str), "shop": "s" + pl.Series(shop).cast(str)}
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(x)} | text | {"y": y})


def write_files(folder: Path, n_rows: int) -> list[Path]:
    """Each file is one row group, the hardest case for a reader."""
    paths = []
    for seed, start in enumerate(range(0, n_rows, FILE_ROWS)):
        size = min(FILE_ROWS, n_rows - start)
        paths.append(path := folder / f"{seed}-{size}.parquet")
        if not path.exists():
            make_table(size, seed).write_parquet(path, compression="snappy", row_group_size=size)
    return paths


def fit(model, paths: list[Path], streamed: bool, target: str = "y"):
    if streamed:
        return model.fit_files(paths, target)
    table = pl.read_parquet(paths)
    return model.fit(table.drop(target), table[target])


def time_a_fit(paths: list[Path], streamed: bool, settings: dict) -> tuple[float, ...]:
    """Seconds in all, seconds of training, rows learned from in that time, and peak MB."""
    import neurolet as nl
    from neurolet.estimators.member import Member

    warm_up = make_table(2000, 0)
    nl.NetRegressor(**settings).fit(warm_up.drop("y"), warm_up["y"])
    learn, calls = Member.learn, []

    def timed_learn(member, examples, order, *more):
        started = time.perf_counter()
        learn(member, examples, order, *more)
        calls.append((started, time.perf_counter(), len(order)))

    Member.learn = timed_learn
    started = time.perf_counter()
    fit(nl.NetRegressor(**settings), paths, streamed)
    whole, (starts, ends, rows) = time.perf_counter() - started, np.array(calls).T
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    return whole, ends.max() - starts.min(), rows.sum(), peak / 1e6


CASES = {  # whether streamed, and the share of the rows
    "streamed": (True, 1),
    "streamed-tenth": (True, 0.1),
    "memory-tenth": (False, 0.1),
    "memory": (False, 1),  # needs about 1 GB for each million rows
}


def speed(folder: Path, n_rows: int, settings: dict, cases: list[str]) -> None:
    def row(case: str) -> list:
        streamed, size = CASES[case][0], round(CASES[case][1] * n_rows)
        paths = in_own_process(write_files, folder, size)
        whole, epoch, rows, peak = in_own_process(time_a_fit, paths, streamed, settings)
        way = "streamed" if streamed else "in memory"
        return [way, size, whole, epoch, rows / whole, rows / epoch, peak]

    rates = ["rows/s, whole fit", "rows/s, training"]
    print_table(["", "rows", "whole fit, s", "training, s", *rates, "peak MB"], map(row, cases))


def sorted_by_target(folder: Path, n_rows: int, settings: dict) -> None:
    from sklearn.metrics import log_loss, root_mean_squared_error

    import neurolet as nl

    def row(task: str) -> list:
        train, test = make_table(n_rows, 0), make_table(100_000, 1)
        if task == "three classes":
            classes = pl.sum_horizontal(pl.col("y") > -1, pl.col("y") > 3).alias("y")
            train, test = train.with_columns(classes), test.with_columns(classes)
        train.sort("y").write_parquet(path := folder / "sorted.parquet")
        errors = []
        for streamed in (False, True):
            if task == "regression":
                model = fit(nl.NetRegressor(**settings), [path], streamed)
                errors.append(root_mean_squared_error(test["y"], model.predict(test)))
            else:
                model = fit(nl.NetClassifier(**settings), [path], streamed)
                errors.append(log_loss(test["y"], model.predict_proba(test)))
        return [task, *(f"{figure:.4f}" for figure in (*errors, errors[1] / errors[0]))]

    header = ["RMSE or log loss", "in memory", "streamed", "ratio"]
    print_table(header, map(row, ["regression", "three classes"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("measure", choices=["speed", "sorted"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--small", action="store_true", help="two networks of 64 hidden units")
    parser.add_argument("--epochs", type=int, help="by default 1 for speed, else the recipe's")
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES)[:3])
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    chosen = {"random_state": 0, "max_iter": given.epochs} | (SMALL if given.small else {})
    if given.measure == "speed":
        speed(given.folder, given.rows, chosen | {"max_iter": given.epochs or 1}, given.cases)
    else:
        sorted_by_target(given.folder, given.rows, chosen)
