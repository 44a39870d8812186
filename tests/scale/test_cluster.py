"""On a real cluster: a scheduler, and two worker processes of one thread, all on loopback."""

import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest

import neurolet as nl
from neurolet.cli.main import main
from neurolet.fitting import defaults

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


def test_without_a_client_no_port_is_opened(make_table, write_parts):
    def listening():
        return {c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"}

    before = listening()
    nl.NetRegressor(**SMALL).fit_files(write_parts(make_table(100)), "y", drop="tier")
    assert listening() <= before


def make_punctual(client):
    """These fits are so short that they could end before an assistant is ready."""

    def patch():
        from neurolet.cluster import Assistant

        Assistant.__enter__ = lambda self: self._future.exception() or self

    client.wait_for_workers(2)
    client.run(patch, workers=[min(client.nthreads())])


def spied(client, fit):
    """The model, and the files that each worker opened and the rows that it learned from."""

    def spy():
        from neurolet.io.streaming import TableFiles
        from neurolet.training.descent import Descent

        noted = distributed.get_worker().noted = {"files": set(), "rows": 0}
        open_file, sweep = TableFiles._open, Descent.sweep

        def opening(self, path, *rest):
            noted["files"].add(path.name)
            return open_file(self, path, *rest)

        def sweeping(self, examples, order, *rest):
            noted["rows"] += len(order)
            return sweep(self, examples, order, *rest)

        TableFiles._open, Descent.sweep = opening, sweeping

    make_punctual(client)
    for worker in client.nthreads():
        client.submit(spy, workers=[worker], pure=False).result()
    return fit(), [*client.run(lambda dask_worker: dask_worker.noted).values()]


@pytest.fixture
def replicated(monkeypatch):
    """Settings under which a few thousand rows make one network of four replicas."""
    monkeypatch.setattr(defaults, "ROWS_FOR_A_REPLICA", 1000)
    return SMALL | {"n_networks": 1, "batch_size": 16, "max_iter": 10}


def test_workers_share_out_the_files(cluster, make_table, write_parts, monkeypatch):
    table = make_table(2000).drop("y").sort("tier")
    monkeypatch.chdir(write_parts(table, 12, suffix="csv"))
    local = nl.NetClassifier(**SMALL).fit_files("*.csv", "tier")
    with distributed.Client(cluster) as client:
        remote, noted = spied(client, lambda: nl.NetClassifier(**SMALL).fit_files("*.csv", "tier"))
    assert all(0 < len(one["files"]) < 12 and one["rows"] for one in noted)
    assert_same_weights(remote.networks_, local.networks_)


def test_a_file_is_read_with_what_those_before_it_settle(cluster, tmp_path):
    days = [[None], ["25/03/2024", "26/03/2024"], ["03/04/2024", "04/05/2024"], ["05/06/2024"]]
    for i, some in enumerate(days):
        day = pl.Series(some * 30, dtype=pl.String)
        pl.DataFrame({"day": day, "y": np.arange(len(day))}).write_csv(tmp_path / f"{i}.csv")
    local = nl.NetRegressor(**SMALL).fit_files(tmp_path, "y")
    with distributed.Client(cluster):
        remote = nl.NetRegressor(**SMALL).fit_files(tmp_path, "y")
        (tmp_path / "3.csv").write_text("day,y\nsoon,1\n")
        with pytest.raises(ValueError, match="3.csv.*'soon'"):
            nl.NetRegressor(**SMALL).fit_files(tmp_path, "y")
    assert remote.encoder_.columns[0].high == pd.Timestamp("2024-06-05").timestamp()
    assert_same_weights(remote.networks_, local.networks_)


def test_one_network_trains_on_two_workers(cluster, make_table, replicated):
    X, y = (table := make_table(4000))["a", "b", "shop"], table["y"]
    local = nl.NetRegressor(**replicated).fit(X, y)
    with distributed.Client(cluster) as client:
        remote, noted = spied(client, lambda: nl.NetRegressor(**replicated).fit(X, y))
    assert all(one["rows"] == pytest.approx(18_000, rel=0.01) for one in noted)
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


@pytest.mark.parametrize("n_networks", [1, 2])
def test_an_interrupted_fit_frees_the_workers(cluster, make_table, ctrl_c, replicated, n_networks):
    table = make_table(4000)
    endless = nl.NetRegressor(**replicated | {"max_iter": 10**9, "n_networks": n_networks})

    def held():
        states = client.run(
            lambda dask_worker: {*dask_worker.active_keys, *dask_worker.state.tasks}
        )
        return [str(keys) for keys in states.values() if keys]

    def interrupt():
        wait_until(lambda: sum("train" in keys or "Actor" in keys for keys in held()) == 2)
        signal.raise_signal(signal.SIGINT)

    with distributed.Client(cluster) as client:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            endless.fit(table["a", "b"], table["y"])
        wait_until(lambda: not held())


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


@pytest.mark.parametrize("victim", [min, max], ids=["trainer", "assistant"])
def test_a_worker_that_dies_midway_changes_nothing(
    cluster, make_table, write_parts, replicated, victim
):
    def die_in_the_ninth_sweep():
        from neurolet.training.descent import Descent

        sweeps = iter([Descent.sweep] * 8)
        Descent.sweep = lambda *given: next(sweeps, lambda *_: os._exit(1))(*given)

    folder = write_parts(make_table(4000).drop("tier"), 4)
    local = nl.NetRegressor(**replicated).fit_files(folder, "y")
    with distributed.Client(cluster) as client:
        make_punctual(client)
        client.run(die_in_the_ninth_sweep, workers=[address := victim(client.nthreads())])
        remote = nl.NetRegressor(**replicated).fit_files(folder, "y")
        assert address not in client.nthreads()
    assert_same_weights(remote.networks_, local.networks_)


def test_an_adaptive_cluster_with_no_workers_is_given_a_reason_to_start_one(
    make_table, write_parts
):
    folder = write_parts(make_table(100).drop("tier"))
    empty = {"n_workers": 0, "processes": False, "protocol": "inproc", "dashboard_address": None}
    with distributed.LocalCluster(**empty) as cluster, distributed.Client(cluster):
        cluster.adapt(minimum=0, maximum=1, interval="50ms")
        remote = nl.NetRegressor(**SMALL).fit_files(folder, "y")
    local = nl.NetRegressor(**SMALL).fit_files(folder, "y")
    assert_same_weights(remote.networks_, local.networks_)
