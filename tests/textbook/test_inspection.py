"""Traces, Jacobians, summaries and equations."""

import numpy as np
import oracle
import pytest
from scipy import sparse

import neurolet as nl
from neurolet.network.structure import OUTPUT

X = np.random.default_rng(0).normal(size=(520, 3))


def network(output, activation=("tanh", "gained_silu")):
    net = nl.Network([3, 4, 2, 3], activation, output, shortcuts=[0, 0, 1], dtype="float64")
    net.parameters[:] = np.random.default_rng(1).normal(size=net.n_parameters) / 2
    return net


@pytest.mark.parametrize(
    "output, loss", [("tanh", "huber"), ("softmax", "cross_entropy"), ("exp", "poisson")]
)
@pytest.mark.parametrize("rows", [0, slice(None)])
def test_a_trace_agrees_with_finite_differences(output, loss, rows):
    net, y = network(output), np.tile([0.2, 0.3, 0.5], (len(X), 1))
    trace, x, target = net.trace(X[rows], y[rows], loss), *np.atleast_2d(X[rows], y[rows])
    sums, outputs = oracle.forward(net, x)
    assert trace.sums[0].shape == trace.deltas[0].shape == (*X[rows].shape[:-1], 4)
    np.testing.assert_allclose(np.atleast_2d(trace.sums[-1]), sums, atol=1e-12)
    np.testing.assert_allclose(np.atleast_2d(trace.outputs[-1]), outputs, atol=1e-12)
    assert trace.loss == pytest.approx(oracle.loss(net, x, target, loss))
    gradient = oracle.finite_differences(net, lambda: oracle.loss(net, x, target, loss))
    for i in range(3):
        by_weight, by_bias = net.views("weights", gradient)[i], net.views("biases", gradient)[i]
        np.testing.assert_allclose(trace.weight_gradients[i], by_weight, atol=1e-7)
        np.testing.assert_allclose(trace.bias_gradients[i], by_bias, atol=1e-7)
        np.testing.assert_allclose(np.atleast_2d(trace.deltas[i]).mean(axis=0), by_bias, atol=1e-7)


def test_a_trace_prints_as_a_table():
    net = nl.Network([2, 1], output="step")
    net.parameters[:] = 1, 1, -1.5
    assert str(net.trace([1, 0])).split() == ["unit", "sum", "output", "y", "-0.5", "0"]
    assert str(net.trace(np.ones((20, 2)))).endswith("0.5         1\nand 4 more rows")


@pytest.mark.parametrize("output", oracle.ACTIVATIONS)
def test_the_jacobian_agrees_with_finite_differences(output):
    net = network(output)
    expected = [
        (oracle.forward(net, X + h)[1] - oracle.forward(net, X - h)[1]) / 2e-6
        for h in 1e-6 * np.eye(3)
    ]
    np.testing.assert_allclose(net.jacobian(X), np.stack(expected, -1), rtol=1e-6, atol=1e-7)


def test_the_summary_counts_what_is_not_cut():
    net = nl.Network([3, 4, 4, 1], bias=[True, False, True], shortcuts=[0, 1, 1])
    net.cut(0)
    lines = str(net).splitlines()
    assert lines[0] == repr(net) == "Network(3-4-4-1, 35 weights, 5 biases, 40 parameters)"
    assert lines[3].split() == ["1", "4", "relu", "0", "11", "4", "15"]
    assert lines[5].split() == ["3", "1", "linear", "1-2", "8", "1", "9"]


@pytest.mark.parametrize("output", ["linear", "sigmoid", "softmax"])
def test_equations_compute_what_the_network_does(output):
    net = network(output)
    values = {**oracle.ACTIVATIONS, **dict(zip("abc", X[0], strict=True))}
    values["softmax"] = lambda sums: np.exp(sums) / np.exp(sums).sum()
    exec(net.equations(["a", "b", "c"], digits=15), values)
    np.testing.assert_allclose([values[y] for y in ("y1", "y2", "y3")], net.predict(X[0])[0])


def test_equations_leave_out_zeros_and_refuse_a_large_network():
    net = nl.Network([3, 1], output="step")
    net.parameters[:] = -1, 0, 2.5, -1
    assert net.equations() == "y = step(-x1 + 2.5*x3 - 1)"
    with pytest.raises(ValueError, match="3 inputs"):
        net.equations(["a"])
    with pytest.raises(ValueError, match="10,201"):
        nl.Network([100, 100, 1]).equations()


def test_a_layer_can_be_assigned_and_stepped_by_hand():
    net = nl.Network([2, 1])
    net.weights[0], net.biases[0] = [[1], [2]], 3
    net.weights[0] -= 0.5
    assert net.predict([[10, 100]]) == 5 + 150 + 3


@pytest.mark.parametrize("name", [*OUTPUT, "gained_silu"])
@pytest.mark.parametrize("n_outputs", [2, 9])  # fewer than the inputs, and more
def test_the_jacobian_through_an_input_stage_and_each_activation(name, n_outputs):
    stage = nl.InputStage(2, curves=((4, 2),), categories=((3, 2),), sparse=(2, 3), scaled=True)
    hidden, output = {"softmax": "silu"}.get(name, name), {"gained_silu": "tanh"}.get(name, name)
    net = nl.Network([stage, 4, n_outputs], hidden, output, shortcuts=True, dtype="float64")
    random = np.random.default_rng(0)
    net.parameters[:] = random.normal(size=net.n_parameters) / 3
    numbers, codes = random.integers(1, 12, (20, 5)) / 4 + 1 / 8, random.integers(3, size=(20, 1))

    def inputs(A):
        return nl.Inputs(A[:, :2], A[:, 2:3], codes, sparse.csr_array(A[:, 3:]))

    for raw in (False, True):
        expected = [
            net.predict(inputs(numbers + h), raw=raw) - net.predict(inputs(numbers - h), raw=raw)
            for h in np.eye(5) / 2**20  # exact in float32, as positions must be
        ]
        found = net.jacobian(inputs(numbers), raw=raw)
        np.testing.assert_allclose(found, np.stack(expected, -1) * 2**19, rtol=1e-5, atol=1e-6)
