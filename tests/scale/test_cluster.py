"""On a real cluster of two worker processes, which listen on loopback only."""

import threading
import time

import numpy as np
import pytest

import neurolet as nl
from neurolet.cli.main import main

distributed = pytest.importorskip("distributed")
SMALL = {"hidden_layer_sizes": (16,), "n_networks": 4, "max_iter": 5, "random_state": 0}
INPUTS = ["a", "b", "shop"]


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


@pytest.fixture
def workers_used(cluster):
    """A function that says which workers have finished jobs since the test began."""
    used = set()

    class Watcher(distributed.SchedulerPlugin):
        def transition(self, key, start, finish, *_, worker=None, **__):
            if finish == "memory" and not str(key).startswith("open"):
                used.add(worker)

    cluster.scheduler.add_plugin(Watcher(), name="watcher")
    yield used
    cluster.scheduler.remove_plugin("watcher")


def assert_same(one, other):
    for a, b in zip(one.networks_, other.networks_, strict=True):
        np.testing.assert_array_equal(a.parameters, b.parameters)


@pytest.mark.parametrize("source", ["memory", "files"])
def test_workers_give_the_local_model(cluster, workers_used, make_table, write_parts, source):
    table = make_table(2000).drop("y")
    folder = write_parts(table)

    def fit():
        model = nl.NetClassifier(**SMALL)
        if source == "files":
            return model.fit_files(folder, "tier")
        return model.fit(table[INPUTS], table["tier"])

    local = fit()
    assert not workers_used
    with distributed.Client(cluster):
        assert_same(fit(), local)
    assert len(workers_used) == 2


def test_the_command_takes_a_scheduler(cluster, workers_used, make_table, write_parts):
    folder = write_parts(make_table(500))
    options = ["--target", "y", "--epochs", "1", "--scheduler", cluster.scheduler_address]
    with pytest.raises(SystemExit, match="^0$"):
        main(["fit", str(folder), *options])
    assert len(workers_used) == 2


def test_prediction_maps_over_partitions(cluster, make_table):
    frames = pytest.importorskip("dask.dataframe")
    table = make_table(600).to_pandas()
    model = nl.NetClassifier(**SMALL).fit(table[INPUTS], table["tier"])
    parts, rows = frames.from_pandas(table, npartitions=3), table[200:]
    parts = parts[parts.index >= 200]  # which leaves a partition empty
    with distributed.Client(cluster):
        labels, chances = model.predict(parts).compute(), model.predict_proba(parts).compute()
    assert labels.index.equals(rows.index) and labels.tolist() == model.predict(rows).tolist()
    assert list(chances.columns) == ["low", "mid", "top"]
    np.testing.assert_allclose(chances, model.predict_proba(rows), atol=1e-6)


def test_a_fit_without_a_client_listens_on_no_port(make_table, write_parts):
    psutil = pytest.importorskip("psutil")

    def listening():
        return {c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"}

    before = listening()
    nl.NetRegressor(**SMALL).fit_files(write_parts(make_table(500)), "y")
    assert listening() == before


def test_killing_a_worker_changes_nothing(cluster, make_table):
    psutil = pytest.importorskip("psutil")
    table, settings = make_table(5000), SMALL | {"max_iter": 100}
    local = nl.NetRegressor(**settings).fit(table[INPUTS], table["y"])
    nanny, killed = next(iter(cluster.workers.values())), []

    def kill_when_busy():
        worker, deadline = cluster.scheduler.workers[nanny.worker_address], time.time() + 60
        while len(worker.processing) < 2 and time.time() < deadline:
            time.sleep(0.001)
        killed.append(len(worker.processing))
        psutil.Process(nanny.pid).kill()

    killer = threading.Thread(target=kill_when_busy)
    with distributed.Client(cluster):
        killer.start()
        assert_same(nl.NetRegressor(**settings).fit(table[INPUTS], table["y"]), local)
        killer.join()
    assert killed[0] > 0
