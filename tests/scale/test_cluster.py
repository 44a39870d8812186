"""On a real cluster: a scheduler, and two worker processes of one thread, all on loopback."""

import time

import numpy as np
import pandas as pd
import pytest

import neurolet as nl

distributed = pytest.importorskip("distributed")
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


def test_workers_read_the_files_themselves(cluster, make_table, write_parts, monkeypatch):
    monkeypatch.chdir(write_parts(make_table(2000).drop("y"), suffix="csv"))
    local = nl.NetClassifier(**SMALL).fit_files("*.csv", "tier")
    with distributed.Client(cluster), distributed.get_task_stream() as tasks:
        remote = nl.NetClassifier(**SMALL).fit_files("*.csv", "tier")
    assert len(workers_that_ran(tasks, "train")) == 2
    assert_same_weights(remote.networks_, local.networks_)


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
