"""Training on its defaults, names, and a loss of the user's own."""

from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import neurolet as nl

PAIRS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
XOR = np.array([0, 1, 1, 0])
X = np.random.default_rng(0).normal(size=(700, 3))


@pytest.mark.parametrize("units", [("relu", "linear"), ("tanh", "sigmoid"), ("sigmoid", "linear")])
def test_the_defaults_learn_xor(units):
    learned = 0
    for seed in range(20):
        net = nl.Network([2, 4, 1], *units, random_state=seed)
        nl.train(net, PAIRS, XOR, random_state=seed)
        learned += abs(net.predict(PAIRS)[:, 0] - XOR).max() < 0.1
    assert learned >= 18


def test_the_defaults_reach_the_least_squares_line_and_stop():
    y = X @ [5, -3, 1] + np.random.default_rng(1).normal(size=len(X))
    history = nl.train(nl.Network([3, 1], random_state=0), X, y, random_state=0)
    least = np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[1][0] / len(X)
    assert history.loss[-1] == pytest.approx(least, rel=2e-3) and 100 < len(history.loss) < 1000


@pytest.mark.parametrize("options", [{"epochs": 100}, {"schedule": "cosine"}])
def test_a_run_of_fixed_length_leaves_dead_units_dead(options):
    net = nl.Network([2, 4, 1], random_state=0)
    net.biases[0] = -10
    assert len(nl.train(net, PAIRS, XOR, **options).loss) == 100
    assert not net.units(PAIRS)[:, 2:6].any()


@pytest.mark.parametrize(("scale", "said"), [(100, "not converged"), (1e6, "than a constant")])
def test_a_run_that_gets_nowhere_says_so(scale, said):
    with pytest.warns(ConvergenceWarning, match=said):
        nl.train(nl.Network([3, 1], random_state=0), X, scale * (5 + X[:, 0]), random_state=0)


def test_names_are_used_saved_and_survive_pruning(tmp_path):
    net = nl.Network([2, 2, 1], names=["a", "b"])
    net.parameters[:] = 0, 1, 0, 1, 0, -1, 0, 2, 0
    net.names = {"h2": "<AND>", "y": "out"}
    nl.save(net, tmp_path / "net.nlet")
    net = nl.prune(
        nl.load(tmp_path / "net.nlet"), PAIRS, [0, 0, 0, 2], "units", n_hidden=1, epochs=0
    )
    assert net.names == ("a", "b", "<AND>", "out")
    assert net.equations({"a": "p"}).startswith("<AND> = relu(p + b - 1)\nout = ")
    assert "<AND>" in str(net.trace([1, 1]))
    display = ElementTree.fromstring(net._repr_html_())
    assert [title.text for title in display.findall(".//circle/title")] == list(net.names)


@pytest.mark.parametrize(
    ("names", "said"),
    [({"h9": "a"}, "no unit 'h9'"), (["a"], "2 inputs"), (["a", "y"], "two units")],
)
def test_bad_names(names, said):
    with pytest.raises(ValueError, match=said):
        nl.Network([2, 2, 1], names=names)


def squared(outputs, targets):
    return (outputs - targets) ** 2, 2 * (outputs - targets)


def cross_entropy(outputs, targets):
    return -2 * targets * np.log(outputs), -2 * targets / outputs  # a mean over the two outputs


@pytest.mark.parametrize(("output", "own"), [("tanh", squared), ("softmax", cross_entropy)])
@pytest.mark.parametrize(
    "options",
    [{"batch_size": 1}, {"batch_size": 600, "schedule": "cosine"}, {"optimizer": "lbfgs"}],
)
def test_your_own_loss_trains_as_the_built_in_one_does(output, own, options):
    y = np.eye(2)[(X[:, 0] > X[:, 1] ** 2) * 1]
    options |= {"epochs": 3, "sample_weight": abs(X[:, 2]), "validation": (X[:9], y[:9])}
    net = nl.Network([3, 4, 2], "tanh", output, dtype="float64", random_state=0)
    twin = net.copy()
    found = nl.train(net, X, y, loss=own, random_state=0, **options)
    wanted = nl.train(twin, X, y, random_state=0, **options)
    assert_allclose(found.loss + found.validation_loss, wanted.loss + wanted.validation_loss)
    assert_allclose(net.parameters, twin.parameters, atol=1e-9)
    assert_allclose(net.trace(X[0], y[0], own).deltas[0], twin.trace(X[0], y[0]).deltas[0])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"loss": lambda outputs, targets: outputs - targets}, "must return the losses and their"),
        ({"loss": squared, "dropout": 0.1}, "dropout"),
        ({"loss": squared, "optimizer": "lm"}, "cannot take loss='squared"),
    ],
)
def test_what_your_own_loss_cannot_do(options, said):
    net = nl.Network([2, 1], random_state=0)
    before = net.parameters.copy()
    with pytest.raises(ValueError, match=said):
        nl.train(net, PAIRS, XOR, **options)
    assert_array_equal(net.parameters, before)
