import numpy as np
import pytest
from sklearn.datasets import load_wine

import neurolet as nl
from neurolet.architecture.mutations import Mutation, Space
from neurolet.network.examples import Examples

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]]


@pytest.fixture(scope="module")
def amounts():
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (900, 5))
    return 1000 + 50 * X, 300 + 10 * X[:, 1] * X[:, 2] + random.normal(size=900)


@pytest.mark.parametrize("y", [[0, 1, 1, 0], [-1, 1, 1, -1]])
def test_xor_needs_few_units(y):
    net = nl.search(XOR, y, max_evaluations=48, random_state=0).smallest().network
    assert net.n_hidden <= 3 and net.predict(XOR)[:, 0].round().tolist() == y


def test_the_front_is_true_and_finds_the_inputs(amounts):
    X, y = amounts
    front = nl.search(
        X[:600], y[:600], validation=(X[600:], y[600:]), max_evaluations=100, random_state=0
    )
    assert len(front.tried) == 100
    assert (np.diff([c.n_parameters for c in front]) > 0).all()
    assert (np.diff([c.error for c in front]) < 0).all()
    for candidate in front:
        error = np.sqrt(np.mean((candidate.network.predict(X[600:])[:, 0] - y[600:]) ** 2))
        assert error == pytest.approx(candidate.error, rel=1e-3)
    assert front.best.error < 1.3 and front.smallest(0.5).inputs == [1, 2]


def test_a_seed_gives_one_front_for_any_n_jobs():
    X, y = load_wine(return_X_y=True)
    one, two = (nl.search(X, y, max_evaluations=20, n_jobs=n, random_state=1) for n in (1, 2))
    assert one.tried == two.tried and one.best.accuracy > 0.9
    assert (one.best.network.parameters == two.best.network.parameters).all()


def test_a_spent_time_budget_still_gives_a_network(amounts):
    assert len(nl.search(*amounts, max_seconds=1e-9).tried) == 1


@pytest.mark.parametrize("change", ["add_units", "add_layer", "change_activation", "drop_units"])
def test_children_inherit_what_the_parent_learned(change):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3)).astype(np.float32)
    parent = nl.Network([3, 12, 1], "tanh", random_state=0)
    y, space = parent.predict(X), Space(3, 1, "linear", ("tanh", "silu"), 3, 64)
    child = getattr(Mutation(parent, space, Examples(parent, X, y + 1), random), change)()
    assert np.std(child.predict(X) - y) < 0.4 * y.std()


def test_the_plot_shows_the_front():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    front = nl.search(XOR, [0, 1, 1, 0], max_evaluations=12, random_state=0)
    line = front.plot(figure.subplots()).lines[0]
    assert line.get_xydata().tolist() == [[c.n_parameters, c.error] for c in front]
