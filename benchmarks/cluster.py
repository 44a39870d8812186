"""A fit of six members on one Dask worker and on two, each of one thread, on loopback.

python benchmarks/cluster.py [--epochs N] [--cases one two killed local]
"""

import argparse
import hashlib
import threading
import time

import psutil
from common import print_table
from distributed import Client, LocalCluster
from streaming import make_table

import neurolet as nl


def fit(table, epochs: int) -> tuple[float, str]:
    """Seconds, and a digest of every weight."""
    model, started = nl.NetRegressor(n_networks=6, max_iter=epochs, random_state=0), time.time()
    model.fit(table.drop("y"), table["y"])
    weights = b"".join(net.parameters.tobytes() for net in model.networks_)
    return time.time() - started, hashlib.sha256(weights).hexdigest()[:12]


def measure(case: str, table, epochs: int, kill_after: float) -> list:
    if case == "local":
        return ["no cluster", *fit(table, epochs)]
    cluster = LocalCluster(
        n_workers=1 if case == "one" else 2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    )
    with cluster, Client(cluster):
        fit(table.head(1000), 1)  # the workers import the library
        if case != "killed":
            return [f"{case} worker{'s' * (case == 'two')}", *fit(table, epochs)]
        killer = threading.Timer(kill_after, psutil.Process(cluster.workers[0].pid).kill)
        killer.start()
        seconds, digest = fit(table, epochs)
        killer.join()
        if seconds < kill_after:
            raise SystemExit("the fit ended before the worker was killed: lower --kill-after")
        return [f"two, one killed after {kill_after:g} s", seconds, digest]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--kill-after", type=float, default=15)
    cases = ["one", "two", "killed", "local"]
    parser.add_argument("--cases", nargs="*", choices=cases, default=cases)
    given = parser.parse_args()
    rows = make_table(given.rows, 0)
    results = (measure(case, rows, given.epochs, given.kill_after) for case in given.cases)
    print_table(["", "seconds", "weights' digest"], results)
