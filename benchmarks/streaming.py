"""Streamed fits beside fits in memory, on synthetic Parquet files that are kept in FOLDER.

python benchmarks/streaming.py FOLDER speed --rows 20000000 --small
python benchmarks/streaming.py FOLDER sorted --rows 400000
python benchmarks/streaming.py FOLDER sorted --tables TABLES [--names letter diamonds]
"""

import argparse
import resource
import sys
import time
from collections.abc import Iterable, Iterator
from itertools import starmap
from pathlib import Path

import numpy as np
import polars as pl
from common import in_own_process, print_table
from tables import Split, evaluate, load_tables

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
    from neurolet.fitting.trainer import Trainer

    warm_up = make_table(2000, 0)
    nl.NetRegressor(**settings).fit(warm_up.drop("y"), warm_up["y"])
    learn, calls = Trainer.learn, []

    def timed_learn(member, examples, order, *more):
        started = time.perf_counter()
        learn(member, examples, order, *more)
        calls.append((started, time.perf_counter(), len(order)))

    Trainer.learn = timed_learn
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


def synthetic_splits(n_rows: int) -> Iterator[tuple[str, bool, Split]]:
    train, test = make_table(n_rows, 0).to_pandas(), make_table(100_000, 1).to_pandas()
    y_train, y_test = train.pop("y").to_numpy(), test.pop("y").to_numpy()
    yield "synthetic numbers", True, Split(train, y_train, test, y_test)
    y_train, y_test = np.digitize(y_train, [-1, 3]), np.digitize(y_test, [-1, 3])
    yield "synthetic classes", False, Split(train, y_train, test, y_test)


def sorted_by_target(folder: Path, splits: Iterable[tuple], settings: dict) -> None:
    import neurolet as nl

    def row(name: str, is_regression: bool, split: Split) -> list:
        table = pl.from_pandas(split.X_train).with_columns(target=pl.Series(split.y_train.tolist()))
        table.sort("target").write_parquet(path := folder / "sorted.parquet")
        kind = nl.NetRegressor if is_regression else nl.NetClassifier
        models = (fit(kind(**settings), [path], streamed, "target") for streamed in (False, True))
        errors = [evaluate(model, split.X_test, split.y_test)[0] for model in models]
        return [name, len(table), *(f"{x:.5g}" for x in errors), f"{errors[1] / errors[0]:.3f}"]

    print_table(
        ["RMSE or log loss", "rows", "in memory", "streamed", "ratio"], starmap(row, splits)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("measure", choices=["speed", "sorted"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--small", action="store_true", help="two networks of 64 hidden units")
    parser.add_argument("--epochs", type=int, help="by default 1 for speed, else the recipe's")
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES)[:3])
    parser.add_argument("--tables", help="for `sorted`: a folder of real tables (see tables.py)")
    parser.add_argument("--names", nargs="*", help="some of those tables")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    chosen = {"random_state": 0, "max_iter": given.epochs} | (SMALL if given.small else {})
    if given.measure == "speed":
        speed(given.folder, given.rows, chosen | {"max_iter": given.epochs or 1}, given.cases)
    elif given.tables:
        tables = load_tables(given.tables, given.names)
        splits = ((table.name, table.is_regression, next(table.splits())) for table in tables)
        sorted_by_target(given.folder, splits, chosen)
    else:
        sorted_by_target(given.folder, synthetic_splits(given.rows), chosen)
