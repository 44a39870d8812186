import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import neurolet as nl
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples

HIDDEN = ["linear", "relu", "leaky_relu", "sigmoid", "tanh", "silu", "gained_silu"]
OUTPUTS = [
    ("linear", "squared_error"),
    ("linear", "absolute_error"),
    ("linear", "huber"),
    ("linear", "quantile"),
    ("sigmoid", "squared_error"),
    ("tanh", "squared_error"),
    ("sigmoid", "cross_entropy"),
    ("softmax", "cross_entropy"),
    ("exp", "poisson"),
]


def random_inputs(stage, n_rows, random):
    dense = random.normal(size=(n_rows, stage.dense))
    if not stage.tables:
        return dense
    positions = random.uniform(-0.1, 1.1, (n_rows, len(stage.curves))).clip(0, 1)
    return nl.Inputs(
        dense,
        positions * [knots - 1 for knots, _ in stage.curves],
        random.integers([n for n, _ in stage.categories], size=(n_rows, len(stage.categories))),
        stage.sparse and sparse.random(n_rows, stage.sparse[0], 0.3, "csr", rng=random),
    )


def check(net, n_rows, loss_name, random):
    net.parameters[:] += random.normal(0, 0.05, len(net.parameters))
    X = random_inputs(net.stage, n_rows, random)
    y = random.random((n_rows, net.sizes[-1]))
    if net.output == "softmax":
        y = y.argmax(axis=1) if random.random() < 0.5 else y / y.sum(axis=1, keepdims=True)
    weights = random.random(n_rows) if random.random() < 0.5 else None
    loss = nl.Loss(loss_name, delta=0.3, quantile=0.8)

    def expected_loss():
        return oracle.loss(net, X, y, loss_name, weights, delta=0.3, quantile=0.8)

    some = [random.integers(g.start, g.stop, 3) for g in net.structure.groups]
    some = np.concatenate([*some, [g.stop - 1 for g in net.structure.groups]])
    expected = oracle.finite_differences(net, expected_loss, some, step=1e-7)
    for dtype, tolerance in [("float64", 1e-6), ("float32", 2e-3)]:
        twin = net.copy(dtype)
        assert_allclose(twin.predict(X), oracle.forward(net, X)[1], rtol=tolerance, atol=tolerance)
        value, gradient = Engine(twin).gradient(Examples(twin, X, y, loss, weights))
        assert_allclose(value, expected_loss(), rtol=tolerance)
        assert_allclose(gradient[some], expected, atol=tolerance * (1 + abs(expected).max()))


@pytest.mark.parametrize("n_rows", [1, 37])
@pytest.mark.parametrize(
    "activation", [*HIDDEN, "gaussian", "sine", "cosine", "softsign", "square"]
)
@pytest.mark.parametrize(("output", "loss"), OUTPUTS)
def test_every_activation_and_loss(activation, output, loss, n_rows):
    net = nl.Network([3, 5, 4, 3], activation, output, dtype="float64", random_state=0)
    check(net, n_rows, loss, np.random.default_rng(n_rows))


@pytest.mark.parametrize("seed", range(120))
def test_odd_shapes_stages_and_shortcuts(seed):
    random = np.random.default_rng(seed)

    def size():
        return int(random.choice([1, 2, 3, 5, 7, 16, 17, 33, 64, 100, 201]))

    def shapes(least):
        return [(size() + least, min(size(), 20)) for _ in range(random.integers(3))]

    stage = nl.InputStage(size(), scaled=seed % 4 == 0)
    if seed % 2:
        sparse_shape = (size(), size()) if seed % 3 else None
        stage = nl.InputStage(
            size() - 1, shapes(1), [*shapes(0), (3, 2)], sparse_shape, seed % 4 == 1
        )
    hidden = [size() for _ in range(random.integers(4))]
    output, loss = OUTPUTS[seed % len(OUTPUTS)]
    sources = [random.integers(i + 1) for i in range(len(hidden) + 1)]
    net = nl.Network(
        [stage, *hidden, min(size(), 33) + (output == "softmax")],
        random.choice(HIDDEN, len(hidden)).tolist(),
        output,
        shortcuts=sources if seed % 3 == 0 else False,
        dtype="float64",
        random_state=seed,
    )
    check(net, int(random.choice([1, 1, 2, 15, 16, 17, 64, 65, 200, 513])), loss, random)
