import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import neurolet as nl


def test_counts():
    net = nl.Network([3, 4, 4, 1], activation="sigmoid")
    assert (net.n_weights, net.n_biases, net.n_parameters, net.n_hidden) == (32, 9, 41, 8)
    assert nl.Network([3, 4, 4, 1], shortcuts=True).weights[2].shape == (11, 1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["sigmoid", "tanh", "silu", "exp", "step", "sign"])
def test_activations_are_good_to_a_few_units_in_the_last_place(name, dtype):
    net = nl.Network([1, 1], output=name, dtype=dtype)
    net.parameters[:] = [1, 0]
    z = np.geomspace(1e-20, 80, 5000).astype(dtype)
    z = np.concatenate([-z, [0], z])
    expected = oracle.ACTIVATIONS[name](z.astype(float))
    assert_allclose(net.predict(z)[:, 0], expected, rtol=5 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["gaussian", "sine", "cosine", "softsign"])
def test_bounded_activations_are_exact_to_rounding_and_stay_bounded(name, dtype):
    net = nl.Network([1, 1], output=name, dtype=dtype)
    net.parameters[:] = [1, 0]
    z = np.linspace(-3000, 3000, 50_001).astype(dtype)
    expected = oracle.ACTIVATIONS[name](z.astype(float))
    assert_allclose(net.predict(z)[:, 0], expected, rtol=0, atol=3 * np.finfo(dtype).eps)
    assert abs(net.predict(np.geomspace(1e3, 1e35, 500))).max() < 1.001


@pytest.mark.parametrize(("output", "n_outputs"), [("sigmoid", 1), ("softmax", 2)])
def test_extreme_logits_are_stable(output, n_outputs):
    net = nl.Network([1, n_outputs], output=output)
    net.parameters[:] = 0
    net.weights[0][0, -1] = 1
    X, y = np.array([-1e30, -1e4, 1e4, 1e30]), np.array([0, 1, 1, 1])
    assert_allclose(net.predict(X)[:, -1], [0, 0, 1, 1], atol=1e-30)
    assert nl.train(net, X, y, optimizer=nl.SGD(0), epochs=1).loss == pytest.approx([1e4 / 4])


def test_a_row_gets_the_same_bits_alone_in_company_and_sparse():
    net = nl.Network([300, 70, 33, 5], "gained_silu", "softmax", random_state=0)
    X = sparse.random(2000, 300, 0.1, "csr", rng=0)
    together = net.predict(X.toarray(), n_jobs=2)
    assert_array_equal(net.predict(X), together)
    assert_array_equal(net.predict(X[77].toarray()), together[77:78])


def test_codes_out_of_range_are_refused():
    net = nl.Network([nl.InputStage(categories=[(3, 2)]), 1])
    with pytest.raises(ValueError, match="3 in row 1, column 0, outside 0 to 2"):
        net.predict(nl.Inputs(codes=[[0], [3]]))


def test_a_network_past_the_limit_is_refused_before_it_is_made():
    with pytest.raises(ValueError, match="limits"):
        nl.Network([100_000, 100_000, 1])


@pytest.mark.parametrize(
    "setting",
    [{"NUMBA_BOUNDSCHECK": "1"}, {"NUMBA_CPU_NAME": "generic"}],
    ids=["bounds checks", "narrow vectors"],
)
def test_the_engine_when_compiled_another_way(setting):
    folder = Path(__file__).parent
    tests = [f"{folder}/test_gradients.py", f"{folder}/test_training.py"]
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", *tests]
    result = subprocess.run(command, env=os.environ | setting, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
