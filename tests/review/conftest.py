import numpy as np
import polars as pl
import pytest

import neurolet as nl

SMALL = {"hidden_layer_sizes": (32, 32), "curves": True, "max_iter": 30, "random_state": 0}


class Plant:
    """Rows whose causes are known: `terms` add up to `mean`, and only `wobble` sets the noise."""

    def __init__(self, n_rows, seed):
        random = np.random.default_rng(seed)
        heat, flow, wobble, idle = random.uniform(-1, 1, (4, n_rows))
        line = random.choice(["a", "b", "c"], n_rows, p=[0.5, 0.3, 0.2])
        alarm = random.random(n_rows) < 0.02
        self.terms = {
            "heat": 3 * heat,
            "flow": 3 * flow**2,
            "line": 1.2 * (line == "b"),
            "alarm": -2.5 * alarm,
        }
        columns = {"site": ["x"] * n_rows, "line": line, "heat": heat, "idle": idle}
        self.X = pl.DataFrame(columns | {"flow": flow, "wobble": wobble, "alarm": alarm})
        self.mean = sum(self.terms.values())
        self.y = self.mean + random.normal(size=n_rows) * (0.05 + 0.5 * abs(wobble))
        self.fault = np.where(self.mean + random.logistic(size=n_rows) > 4.5, "fault", "clear")
        self.grade = np.array(["low", "mid", "top"])[np.digitize(self.y, [0, 2])]


@pytest.fixture(scope="session")
def small():
    return dict(SMALL)


@pytest.fixture(scope="session")
def train():
    return Plant(3000, 0)


@pytest.fixture(scope="session")
def fresh():
    return Plant(10_000, 1)


@pytest.fixture(scope="session")
def reloaded(tmp_path_factory):
    def through_a_file(model):
        nl.save(model, path := tmp_path_factory.mktemp("model") / "model.nlet")
        return nl.load(path)

    return through_a_file


# These come out of files, because everything must work without the training rows.
@pytest.fixture(scope="session")
def regressor(train, reloaded):
    return reloaded(nl.NetRegressor(**SMALL).fit(train.X, train.y))


@pytest.fixture(scope="session")
def detector(train, reloaded):
    return reloaded(nl.NetClassifier(**SMALL).fit(train.X, train.fault))


@pytest.fixture(scope="session")
def grader(train, reloaded):
    return reloaded(nl.NetClassifier(**SMALL, n_networks=2).fit(train.X, train.grade))
