"""On a real cluster: a scheduler, and two worker processes of one thread, all on loopback."""

import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest

import neurolet as nl
from neurolet.cli.main import main

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
dd = pytest.importorskip("dask.dataframe")

SMALL = {"hidden_layer_sizes": (16,), "n_networks": 3, "max_iter": 4, "random_state": 0}


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    ) as cluster:
        yield cluster


def workers_that_ran(tasks, name):
    return {task["worker"] for task in tasks.data if name in str(task["key"])}


def assert_same_weights(some, others):
    for one, other in zip(some, others, strict=True):
        np.testing.assert_array_equal(one.parameters, other.parameters)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def training(client):
    """The workers that are training networks right now."""
    keys = client.run(lambda dask_worker: str(dask_worker.active_keys))
    return [worker for worker in keys if "train" in keys[worker]]


def test_without_a_client_no_port_is_opened(make_table, write_parts):
    def listening():
        return {c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"}

    before = listening()
    nl.NetRegressor(**SMALL).fit_files(write_parts(make_table(100)), "y", drop="tier")
    assert listening() <= before


def test_workers_read_the_files_themselves(cluster, make_table, write_parts, monkeypatch):
    monkeypatch.chdir(write_parts(make_table(2000).drop("y"), suffix="csv"))
    local = nl.NetClassifier(**SMALL).fit_files("*.csv", "tier")
    with distributed.Client(cluster), distributed.get_task_stream() as tasks:
        remote = nl.NetClassifier(**SMALL).fit_files("*.csv", "tier")
    assert len(workers_that_ran(tasks, "train")) == 2
    assert_same_weights(remote.networks_, local.networks_)


def test_the_command_takes_a_scheduler(cluster, make_table, tmp_path):
    table, path = make_table(300).drop("tier"), tmp_path / "m.nlet"
    table.write_parquet(data := tmp_path / "t.parquet")
    words = ["fit", data, "--target", "y", "-o", path, "--scheduler", cluster.scheduler_address]
    with (
        distributed.Client(cluster, set_as_default=False) as watcher,
        distributed.get_task_stream(watcher) as tasks,
        pytest.raises(SystemExit, match="^0$"),
    ):
        main(list(map(str, words)))
    assert len(workers_that_ran(tasks, "train")) == 2
    local = nl.NetRegressor(random_state=0).fit(table.drop("y"), table["y"])
    assert_same_weights(nl.load(path).networks_, local.networks_)


def test_an_error_on_a_worker_reaches_the_user(cluster, make_table):
    table = make_table(100)
    with distributed.Client(cluster), pytest.raises(nl.DivergenceError):
        nl.NetRegressor(**SMALL, learning_rate_init=1e30).fit(table["a", "b"], table["y"])


def test_an_interrupted_fit_frees_the_workers(cluster, make_table, ctrl_c):
    table, endless = make_table(100), nl.NetRegressor(**SMALL | {"max_iter": 10**9})

    def interrupt():
        wait_until(lambda: len(training(client)) == 2)
        signal.raise_signal(signal.SIGINT)

    with distributed.Client(cluster) as client:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            endless.fit(table["a", "b"], table["y"])
        wait_until(lambda: not training(client))


def test_a_search_finds_the_same_front(cluster, make_table):
    table = make_table(100)
    search = {"max_evaluations": 15, "max_width": 8, "random_state": 0}
    local = nl.search(table["a", "b"].to_numpy(), table["y"], **search)
    with distributed.Client(cluster), distributed.get_task_stream() as tasks:
        remote = nl.search(table["a", "b"].to_numpy(), table["y"], **search)
    assert len(workers_that_ran(tasks, "run")) == 2
    assert_same_weights([c.network for c in remote], [c.network for c in local])


def test_prediction_maps_over_partitions(cluster, make_table):
    table = make_table(300).to_pandas().set_axis(np.arange(300) * 7)
    X = table[["a", "b", "shop"]]
    classifier = nl.NetClassifier(**SMALL).fit(X, table["tier"])
    regressor = nl.NetRegressor(**SMALL).fit(X, table["y"])
    lazy = dd.from_pandas(X, npartitions=3)
    lazy, X = lazy.map_partitions(lambda part: part.loc[1000:]), X.loc[1000:]  # one is empty
    with distributed.Client(cluster):
        labels, chances = classifier.predict(lazy).compute(), classifier.predict_proba(lazy)
        chances, numbers = chances.compute(), regressor.predict(lazy).compute()
    expected = pd.DataFrame(classifier.predict_proba(X), X.index, classifier.classes_)
    pd.testing.assert_frame_equal(chances, expected, check_column_type=False)
    assert labels.tolist() == classifier.predict(X).tolist()
    np.testing.assert_array_equal(numbers, regressor.predict(X))
    with pytest.raises(TypeError, match="fit_files"):
        regressor.fit(lazy, numbers)


def test_a_worker_that_dies_midway_changes_nothing(cluster, make_table):
    def die_after_an_epoch():
        from neurolet.fitting.trainer import Trainer

        Trainer.end_epoch = lambda *_: os._exit(1)

    X, y = (table := make_table(500))["a", "b", "shop"], table["y"]
    local = nl.NetRegressor(**SMALL).fit(X, y)
    with distributed.Client(cluster) as client:
        client.run(die_after_an_epoch, workers=[victim := min(client.nthreads())])
        remote = nl.NetRegressor(**SMALL).fit(X, y)
        assert victim not in client.nthreads()
    assert_same_weights(remote.networks_, local.networks_)


def test_an_adaptive_cluster_with_no_workers_is_given_a_reason_to_start_one(make_table):
    table = make_table(100)
    empty = {"n_workers": 0, "processes": False, "protocol": "inproc", "dashboard_address": None}
    with distributed.LocalCluster(**empty) as cluster, distributed.Client(cluster):
        cluster.adapt(minimum=0, maximum=1, interval="50ms")
        remote = nl.NetRegressor(**SMALL).fit(table["a", "b"], table["y"])
    local = nl.NetRegressor(**SMALL).fit(table["a", "b"], table["y"])
    assert_same_weights(remote.networks_, local.networks_)
