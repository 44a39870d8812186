"""One model in many threads, and in a forked process."""

import os

import pytest

FIT = """
import numpy as np, polars as pl
import neurolet as nl
random = np.random.default_rng(0)
kinds = random.choice([*"abcdefghijkl", None], 3000).tolist()
days = np.datetime64("2024-01-01") + np.arange(3000)
X = pl.DataFrame({"x": random.normal(size=3000), "kind": kinds, "day": days}).with_columns(
    flag=pl.col("kind") > "c",
    level=pl.col("kind").shift().cast(pl.Categorical),
    moment=pl.col("day").cast(pl.Datetime).dt.replace_time_zone("Asia/Tokyo"),
)
y = X["x"] + (X["kind"] == "a").fill_null(False)
def fit(X=X):
    return nl.NetRegressor(n_networks=2, max_iter=2, n_jobs=2, random_state=0).fit(X, y)
model = fit()
"""

THREADS = """
import sys
from concurrent.futures import ThreadPoolExecutor
nl.save(model, "model.nlet")
def ask(model, i):
    rows = X[i : i + 1 + i % 5 * 200]
    one = model.predict(X.row(i, named=True))
    return one.tobytes(), model.predict(rows).tobytes(), model.predict_interval(rows).tobytes()
wanted, untouched = [ask(model, i) for i in range(64)], nl.load("model.nlet")
sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(8) as pool:
    print(list(pool.map(ask, [untouched] * 64, range(64))) == wanted)
"""

FORK = """
import os, signal
from neurolet.io import forks
X.write_csv("table.csv")
frames = X, X.to_pandas(), X.to_arrow()
def work():
    return [model.predict(frame).tobytes() for frame in frames], fit().predict(X).tobytes()
wanted = work()
if os.fork():
    os.wait()
else:
    signal.alarm(300)  # a child that hangs must not outlive the test
    print(work() == wanted, flush=True)
    forks.PATIENCE = 0.5
    try:
        print(len(nl.read_table("table.csv")), flush=True)
    except OSError as error:
        print(error, flush=True)
    os._exit(0)
"""


def test_eight_threads_predict_the_same_bits_as_one(python):
    out, errors = python(FIT + THREADS).communicate()
    assert out == "True\n", errors


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_after_a_fit_predicts_and_fits_and_never_hangs(python):
    out, errors = python(FIT + FORK, POLARS_MAX_THREADS=2).communicate()
    assert out.startswith(("True\n3000", "True\npolars cannot read files")), errors


CLUSTER = """
import os, distributed, joblib
from neurolet.parallel import count_threads
with distributed.Client(n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
    print(client.submit(count_threads, None).result(), os.environ["OMP_NUM_THREADS"])
print(count_threads(None), joblib.cpu_count())
"""


@pytest.mark.parametrize("own_limit", [None, 1])
def test_a_closed_cluster_leaves_the_threads_as_it_found_them(python, own_limit):
    pytest.importorskip("distributed")
    out, errors = python(CLUSTER, OMP_NUM_THREADS=own_limit).communicate()
    assert out.startswith("1 1"), errors
    threads, cores = map(int, out.split()[2:])
    assert threads == (own_limit or cores)
