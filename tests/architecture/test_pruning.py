import itertools

import numpy as np
import pytest

import neurolet as nl
from neurolet.architecture.surgery import compact


@pytest.fixture(scope="module")
def wavy():
    """A trained network, and rows of which only columns 0 and 3 matter."""
    X = np.random.default_rng(0).uniform(-2, 2, (400, 6))
    y = np.tanh(2 * X[:, 0]) - np.tanh(X[:, 0] + X[:, 3])
    net = nl.Network([6, 12, 1], "tanh", random_state=0)
    nl.train(net, X, y, optimizer="lbfgs", epochs=150, penalty=nl.Penalty("decay", 1e-4))
    return net, X, y


def rmse(net, X, y):
    return np.sqrt(np.mean((net.predict(X)[:, 0] - y) ** 2))


@pytest.mark.parametrize("seed", range(30))
def test_compacting_changes_no_output(seed):
    random = np.random.default_rng(seed)
    stage = nl.InputStage(2, [(4, 2)], [(3, 2)], scaled=True)
    sources = [int(random.integers(i + 1)) if seed % 2 else i for i in range(4)]
    net = nl.Network([stage, 3, 2, 3, 2], ["sigmoid", "gained_silu", "tanh"], shortcuts=sources)
    net.parameters[:] = random.normal(size=len(net.mask))
    net.cut(random.random(len(net.mask)) < random.uniform(0.3, 0.85))
    X = nl.Inputs(
        random.normal(size=(9, 2)), random.uniform(0, 3, (9, 1)), random.integers(3, size=(9, 1))
    )
    small = compact(net)
    np.testing.assert_allclose(small.predict(X), net.predict(X), atol=1e-5)
    assert small.n_parameters <= net.n_parameters
    assert all(mask.any(axis=0).all() for mask in small.views("weights", small.mask)[:-1])


def test_obs_on_a_linear_network_is_backward_elimination():
    random = np.random.default_rng(1)
    X = random.normal(size=(50, 5)) @ random.normal(size=(5, 5))
    y, design = (
        X @ random.normal(size=5) + random.normal(size=50),
        np.column_stack([X, np.ones(50)]),
    )
    net = nl.Network([5, 1], dtype="float64")
    net.parameters[:] = np.linalg.lstsq(design, y)[0]
    fits = [np.linalg.lstsq(np.delete(design, j, axis=1), y)[:2] for j in range(6)]
    gone = np.argmin([residual for _, residual in fits])
    pruned = nl.prune(net, X, y, "obs", n_parameters=5, epochs=0)
    np.testing.assert_allclose(pruned.parameters, np.insert(fits[gone][0], gone, 0), atol=5e-3)


def test_magnitude_removes_the_smallest_weights():
    net = nl.Network([4, 1])
    net.parameters[:] = [3, -0.1, 0.2, -2, 0.01]
    pruned = nl.prune(net, np.eye(4), np.zeros(4), "magnitude", n_parameters=3, epochs=0)
    assert pruned.parameters.tolist() == pytest.approx([3, 0, 0, -2, 0.01])


@pytest.mark.parametrize(
    ("method", "size"),
    [("obs", {"n_parameters": 8}), ("magnitude", {"n_parameters": 20}), ("units", {"n_hidden": 3})],
)
def test_pruned_networks_are_smaller_still_right_and_stay_cut(wavy, method, size):
    net, X, y = wavy
    before = net.parameters.copy()
    small = nl.prune(net, X, y, method, **size)
    assert all(getattr(small, name) <= most for name, most in size.items())
    assert small.n_hidden < 12 and rmse(small, X, y) < 0.02
    assert (net.parameters == before).all()
    nl.train(small, X, y, epochs=2)
    assert np.count_nonzero(small.parameters) <= small.n_parameters


def test_useless_inputs_go_first(wavy):
    net, X, y = wavy
    for size in ({"n_inputs": 2}, {"tolerance": 0.5}):
        assert nl.prune(net, X, y, "inputs", **size).metadata["used_inputs"] == [0, 3]


def test_a_duplicate_unit_goes_without_retraining():
    X = np.random.default_rng(2).normal(size=(100, 3))
    net = nl.Network([3, 4, 2], "tanh", random_state=0)
    net.weights[0][:, 3], net.biases[0][3] = net.weights[0][:, 1], net.biases[0][1]
    small = nl.prune(net, X, net.predict(X) + 0.1, "units", n_hidden=3, epochs=0)
    np.testing.assert_allclose(small.predict(X), net.predict(X), atol=5e-3)


def test_obs_finds_the_first_monks_rule_in_14_weights():
    sizes = [3, 3, 2, 3, 4, 2]
    robots = np.array(list(itertools.product(*map(range, sizes))))
    X = np.hstack([np.eye(size)[robots[:, j]] for j, size in enumerate(sizes)])
    y = (robots[:, 0] == robots[:, 1]) | (robots[:, 4] == 0)
    seen = np.random.default_rng(0).permutation(432)[:124]
    net = nl.Network([17, 4, 1], "sigmoid", "sigmoid", random_state=0)
    nl.train(net, X[seen], y[seen], optimizer="lbfgs", epochs=300, penalty="decay")
    small = nl.prune(net, X[seen], y[seen], n_parameters=14)
    assert small.n_parameters <= 14 and (small.predict(X)[:, 0].round() == y).all()


def test_a_cascade_can_lose_every_unit():
    X = np.random.default_rng(3).normal(size=(50, 2))
    net = nl.Network([2, 1, 1, 1], "tanh", shortcuts=True, random_state=0)
    small = nl.prune(net, X, X[:, 0], "units", n_hidden=0)
    assert small.sizes == (2, 1) and rmse(small, X, X[:, 0]) < 1e-3


def test_each_decay_removes_what_it_should(wavy):
    _, X, y = wavy
    nets = {
        kind: nl.Network([6, 12, 1], "tanh", random_state=0)
        for kind in ("decay", "elimination", "unit")
    }
    for kind, net in nets.items():
        nl.train(net, X, y, optimizer="lbfgs", epochs=400, penalty=nl.Penalty(kind, 1e-3))
    weights = {kind: sum((abs(w) > 0.02).sum() for w in net.weights) for kind, net in nets.items()}
    units = {kind: (abs(net.weights[0]).max(axis=0) > 0.02).sum() for kind, net in nets.items()}
    assert weights["elimination"] < weights["decay"] and units["unit"] < units["decay"]
    assert all(rmse(net, X, y) < 0.05 for net in nets.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "axe"}, "method must be one of"),
        ({"n_parameters": 0}, "n_parameters must be"),
        ({"n_hidden": 2}, "goes with method='units'"),
        ({"n_parameters": 9, "tolerance": 0.1}, "not both"),
    ],
)
def test_bad_arguments(wavy, options, message):
    with pytest.raises(ValueError, match=message):
        nl.prune(*wavy, **options)
