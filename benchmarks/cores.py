"""What a second thread or Dask worker gains on a long table, and what 16 cores might.

python benchmarks/cores.py [--rows N] [--levels N] [--epochs N] [--cases threads workers ...]
"""

import argparse
import hashlib
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from common import print_table
from distributed import Client, LocalCluster

import neurolet as nl
from neurolet.parallel import Team

CASES = ["threads", "workers", "threads-files", "workers-files", "projection"]
N_FILES = 8
N_CORES = 16


def make_table(n_rows: int, n_levels: int) -> pl.DataFrame:
    """16 numbers, 2 categories and a target, `y`, that is nonlinear in some of them."""
    random = np.random.default_rng(0)
    x = random.normal(size=(16, n_rows))
    shop = random.integers(n_levels, size=n_rows)
    kind = random.integers(4, size=n_rows)
    y = np.sin(x[0] * x[1]) + x[2] * np.tanh(x[3]) + abs(x[4]) + 0.2 * (shop % 3)
    y += random.normal(0, 0.3, n_rows)
    text = {"shop": "s" + pl.Series(shop).cast(str), "kind": "k" + pl.Series(kind).cast(str)}
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(x)} | text | {"y": y})


def fit(source: pl.DataFrame | Path, **parameters: object) -> nl.NetRegressor:
    model = nl.NetRegressor(random_state=0, **parameters)
    if isinstance(source, Path):
        return model.fit_files(source, "y")
    return model.fit(source.drop("y"), source["y"])


@contextmanager
def workers(count: int) -> Iterator[None]:
    """Processes of one thread, on loopback."""
    cluster = LocalCluster(
        n_workers=count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    )
    with cluster, Client(cluster):
        yield


def gain(case: str, table: pl.DataFrame, folder: Path, epochs: int | None) -> list:
    seconds = []
    digests = set()
    small, source = (folder / "small", folder / "all") if "files" in case else (table[:999], table)
    for count in (1, 2):
        with workers(count) if "workers" in case else nullcontext():
            fit(small, n_networks=2, max_iter=1)  # imports and loads the kernels everywhere
            started = time.perf_counter()
            n_jobs = count if "threads" in case else None
            model = fit(source, n_networks=1, max_iter=epochs, n_jobs=n_jobs)
            seconds.append(time.perf_counter() - started)
        digests.add(hashlib.sha256(model.networks_[0].parameters).hexdigest()[:8])
    return [case, model.n_iter_, *seconds, seconds[0] / seconds[1], " ".join(digests)]


def critical_path(job: Callable[[], object]) -> float:
    """The CPU seconds of `job`, counting only the slowest thread wherever a team works."""
    local = threading.local()
    run = Team.run

    def now() -> float:
        return time.thread_time() + getattr(local, "waited", 0)

    def timed_run(team: Team, work: Callable, abort: Callable) -> object:
        spans = {}

        def timed(thread: int) -> object:
            started = now()
            result = work(thread)
            spans[thread] = now() - started
            return result

        result = run(team, timed, abort)
        local.waited = getattr(local, "waited", 0) + max(spans.values()) - spans[0]
        return result

    with patch.object(Team, "run", timed_run):
        started = now()
        job()
        return now() - started


def projection(table: pl.DataFrame, epochs: int | None) -> list:
    """It leaves out what threads lose to each other: memory's speed, and Python's lock."""
    fit(table[:999], max_iter=1)
    started = time.process_time()
    path = critical_path(lambda: fit(table, max_iter=epochs, n_jobs=N_CORES))
    total = time.process_time() - started
    return [total, path, f"{(N_CORES * path / total - 1) / (N_CORES - 1):.1%}", total / path]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--levels", type=int, default=30, help="of the larger category")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--cases", nargs="*", choices=CASES, default=CASES)
    given = parser.parse_args()
    rows = make_table(given.rows, given.levels)
    with tempfile.TemporaryDirectory() as name:
        for part, some in ((Path(name, "small"), rows[:999]), (Path(name, "all"), rows)):
            part.mkdir()
            for i, piece in enumerate(some.iter_slices(-(-len(some) // N_FILES))):
                piece.write_parquet(part / f"{i}.parquet")
        cases = (case for case in given.cases if case != "projection")
        print_table(
            ["one network", "epochs", "seconds on one", "on two", "gain", "weights' digest"],
            (gain(case, rows, Path(name), given.epochs) for case in cases),
        )
    if "projection" in given.cases:
        header = ["default fit, CPU seconds", "on the critical path", "serial share"]
        print_table([*header, f"projected gain on {N_CORES}"], [projection(rows, given.epochs)])
