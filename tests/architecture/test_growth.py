import itertools

import numpy as np
import pytest
from sklearn.datasets import load_iris

import neurolet as nl
from neurolet.architecture.constructive import _first_to_fire
from neurolet.architecture.hyperplanes import Patterns

CONSTRUCTIVE = ["sequential", "upstart", "tiling"]


def bits(n):
    return np.array(list(itertools.product([0, 1], repeat=n)))


@pytest.mark.parametrize("method", CONSTRUCTIVE)
@pytest.mark.parametrize("n", range(2, 9))
def test_parity(method, n):
    y = bits(n).sum(axis=1) % 2
    net = nl.grow(bits(n), y, method, random_state=n)
    assert (net.predict(bits(n))[:, 0] == y).all()
    assert net.n_hidden <= n + 1


@pytest.mark.parametrize("method", CONSTRUCTIVE)
def test_random_functions_in_any_coding(method):
    random = np.random.default_rng(0)
    for low, high in [(0, 1), (-1, 1), (1e6, 1e6 + 0.25)] * 3:
        X, y = np.where(bits(5), high, low), random.choice([-1, 1], (32, 2))
        assert (nl.grow(X, y, method, random_state=random).predict(X) == y).all()


@pytest.mark.parametrize("method", CONSTRUCTIVE)
def test_growth_ends_even_if_the_perceptron_is_useless(method, monkeypatch):
    monkeypatch.setattr(Patterns, "perceptron", lambda self, *_, **__: 0 * self.X[0])
    random = np.random.default_rng(1)
    for X in (bits(6), random.normal(size=(60, 2)), np.arange(40.0)[:, None]):
        y = random.random(len(X)) < 0.3
        assert (nl.grow(X, y, method, random_state=0).predict(X)[:, 0] == y).all()


@pytest.mark.parametrize("method", [*CONSTRUCTIVE, "cascade"])
def test_real_inputs_and_named_classes_survive_saving(method, tmp_path):
    X, y = load_iris(return_X_y=True)
    names = np.array(["setosa", "versicolor", "virginica"], object)[y]
    nl.save(nl.grow(X, names, method, random_state=0), tmp_path / "iris.nlet")
    net = nl.load(tmp_path / "iris.nlet")
    assert (np.array(net.metadata["classes"])[net.predict(X).argmax(axis=1)] == names).all()


@pytest.mark.parametrize("method", [*CONSTRUCTIVE, "cascade"])
@pytest.mark.parametrize("value", [0, 1])
def test_one_target_needs_no_hidden_unit(method, value):
    net = nl.grow(bits(2), [value] * 4, method)
    assert net.n_hidden == 0 and (net.predict(bits(2)).round() == value).all()


@pytest.mark.parametrize("method", CONSTRUCTIVE)
def test_contradictions_are_named_or_outvoted(method):
    X, y = np.vstack([bits(2), [[0, 1], [0, 1]]]), [0, 0, 1, 0, 1, 1]
    with pytest.raises(ValueError, match="rows 1, 4 and 5|rows 1 and 4"):
        nl.grow(X, y, method)
    net = nl.grow(X, y, method, max_units=5, random_state=0)
    assert net.predict(bits(2))[:, 0].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("method", [*CONSTRUCTIVE, "cascade"])
@pytest.mark.parametrize("limit", [0, 3])
def test_the_limit_holds(method, limit):
    random = np.random.default_rng(2)
    X, y = random.normal(size=(200, 3)), random.integers(2, size=200)
    assert nl.grow(X, y, method, max_units=limit, random_state=0).n_hidden <= limit


@pytest.mark.parametrize("method", CONSTRUCTIVE)
def test_rows_that_only_rounding_separates_are_an_error(method):
    with pytest.raises(ValueError, match="too close"):
        nl.grow([[0.0], [1.0], [1 + 3e-16], [2.0]], [0, 0, 1, 1], method)


@pytest.mark.parametrize("length", [5, 120])
def test_the_first_unit_to_fire_decides_even_in_float32(length):
    random = np.random.default_rng(3)
    answers, default = random.random((length, 2)) < 0.5, np.array([True, False])
    fired = np.triu(random.random((length + 1, length)) < 0.5) | np.eye(
        length + 1, length, dtype=bool
    )
    values = fired
    for weights, biases, *_ in _first_to_fire(answers, default):
        values = values @ weights.astype(np.float32) + biases.astype(np.float32) >= 0
    assert (values == np.vstack([answers, default])).all()


def test_cascade_solves_the_two_spirals():
    turn = np.arange(97)
    arm = (6.5 * (104 - turn) / 104 * np.exp(1j * np.pi * turn / 16)).view(float).reshape(-1, 2)
    X, y = np.vstack([arm, -arm]), np.repeat([0, 1], 97)
    net = nl.grow(X, y, "cascade", random_state=0)
    assert net.n_hidden <= 19 and (net.predict(X)[:, 0].round() == y).all()


def test_cascade_learns_regression_and_stops_on_validation():
    random = np.random.default_rng(4)
    X = random.uniform(100, 106, (400, 1))
    y = 500 + 20 * np.sin(X[:, 0]) + random.normal(size=400)
    net = nl.grow(X[:200], y[:200], validation=(X[200:], y[200:]), random_state=0)
    assert net.n_hidden < 25 and np.std(net.predict(X[200:])[:, 0] - y[200:]) < 1.5


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([[0], [1]], [0, 1], {"method": "boost"}, "method must be one of"),
        ([[0], [np.nan]], [0, 1], {}, "row 1"),
        ([[0], [1]], [0, 1, 1], {}, "2 rows"),
        ([[0], [1]], ["a", None], {}, "no value in row 1"),
        ([[0], [1]], [0.3, 1.7], {"method": "tiling"}, "continuous"),
        ([[0], [1]], [0, 1], {"validation": ([[0]], [2])}, "class 2"),
    ],
)
def test_bad_arguments(X, y, options, message):
    with pytest.raises(ValueError, match=message):
        nl.grow(X, y, **options)
