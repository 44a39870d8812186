"""Each classical rule against the same rule in plain NumPy."""

import itertools
import tracemalloc

import numpy as np
import oracle
import pytest
from scipy import sparse

import neurolet as nl
from neurolet.network.examples import Examples
from neurolet.training.gauss_newton import GaussNewton

FULL_BATCH = ["adaptive", "rprop", "lbfgs", "lm"]
PERCEPTRONS = ["perceptron", "pocket", "thermal"]
GATE = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def task(rule="lm", dtype="float64", n_rows=40):
    """A network that the rule can train, and two targets that it cannot fit exactly."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 3))
    y = np.c_[np.sin(2 * X[:, 0]) + X[:, 1], X[:, 1] * X[:, 2] + X[:, 0]]
    if rule in PERCEPTRONS:
        return nl.Network([3, 2], output="step", dtype=dtype, random_state=0), X, y > 0
    return nl.Network([3, 4, 2], "tanh", dtype=dtype, random_state=0), X, y


def loss_and_gradient(net, X, y, weights=None):
    def loss():
        return oracle.loss(net, X, y, "squared_error", weights)

    return loss(), oracle.finite_differences(net, loss)


def by_parameters(net, function):
    """(parameters, values) by finite differences."""
    return oracle.finite_differences(net, lambda: function().ravel())


def test_adaptive_rate_grows_shrinks_and_undoes():
    net, X, y = task()
    twin, rate, step, undone = net.copy(), 0.5, 0, 0
    for _ in range(25):
        before, (loss, gradient) = twin.parameters.copy(), loss_and_gradient(twin, X, y)
        step = 0.9 * step - rate * gradient
        twin.parameters[:] += step
        if oracle.loss(twin, X, y, "squared_error") < loss:
            rate *= 1.05
        else:
            twin.parameters[:], rate, step, undone = before, rate / 2, 0, undone + 1
    history = nl.train(net, X, y, optimizer=nl.AdaptiveRate(0.5), epochs=25)
    assert undone and (np.diff(history.loss) <= 0).all()
    np.testing.assert_allclose(net.parameters, twin.parameters, atol=1e-6)


def test_rprop():
    net, X, y = task()
    twin, steps, last = net.copy(), np.full(net.n_parameters, 0.01), np.zeros(net.n_parameters)
    for _ in range(25):
        for i, slope in enumerate(loss_and_gradient(twin, X, y)[1]):
            if slope * last[i] < 0:
                steps[i], last[i] = steps[i] / 2, 0
            else:
                steps[i], last[i] = steps[i] * (1.2 if last[i] else 1), slope
                twin.parameters[i] -= np.sign(slope) * steps[i]
    nl.train(net, X, y, optimizer="rprop", epochs=25)
    np.testing.assert_allclose(net.parameters, twin.parameters, atol=1e-12)


def test_the_classic_levenberg_marquardt_step():
    net, X, y = task()
    J, errors = by_parameters(net, lambda: oracle.forward(net, X)[1]), oracle.forward(net, X)[1] - y
    matrix = 2 * J @ J.T / y.size + 0.7 * np.eye(len(J))
    expected = net.parameters - np.linalg.solve(matrix, 2 * J @ errors.ravel() / y.size)
    nl.train(net, X, y, optimizer=nl.LM(damping=0.7, corrections=0), epochs=1)
    np.testing.assert_allclose(net.parameters, expected, atol=1e-8)


def test_corrections_reach_a_lower_loss_in_as_many_epochs():
    net, X, y = task(n_rows=200)
    net = nl.Network([3, 10, 2], "tanh", dtype="float64", random_state=0)
    classic, corrected = (
        nl.train(net.copy(), X, y, optimizer=nl.LM(corrections=n), epochs=40).loss[-1]
        for n in (0, 5)
    )
    assert corrected < 0.8 * classic


@pytest.mark.parametrize(
    "output, loss",
    [
        *((output, "squared_error") for output in ("linear", "tanh", "silu", "sigmoid", "exp")),
        ("sigmoid", "cross_entropy"),
        ("softmax", "cross_entropy"),
        ("exp", "poisson"),
    ],
)
@pytest.mark.parametrize("n_rows", [1, 600])
def test_curvature_with_every_kind_of_parameter(output, loss, n_rows):
    random = np.random.default_rng(1)
    stage = nl.InputStage(2, curves=[(4, 2)], categories=[(3, 1)], sparse=(3, 2), scaled=True)
    net = nl.Network([stage, 3, 3], "gained_silu", output, shortcuts=True, dtype="float64")
    net.parameters[:] = random.normal(size=net.n_parameters) / 2
    X = nl.Inputs(
        random.normal(size=(n_rows, 2)),
        random.uniform(0, 3, (n_rows, 1)).astype(np.float32),
        random.integers(3, size=(n_rows, 1)),
        sparse.csr_array(random.integers(2, size=(n_rows, 3)) * 0.7),
    )
    weights, movable = random.random(n_rows), random.random(net.n_parameters) < 0.8
    J = by_parameters(net, lambda: oracle.forward(net, X)[loss == "squared_error"])[movable]
    p = oracle.forward(net, X)[1][:, :, None]
    middle = {"squared_error": 2 + 0 * p, "cross_entropy": p * (1 - p), "poisson": p}[loss]
    middle = p * (np.eye(3) - p.mT) if output == "softmax" else middle * np.eye(3) / 3
    J = J.reshape(-1, n_rows, 3)
    expected = np.einsum("prj,rjk,r,qrk->pq", J, middle, weights / weights.sum(), J, optimize=True)
    examples = Examples(net, X, np.full((n_rows, 3), 1 / 3), loss, weights)
    with GaussNewton(net, examples, movable) as curvature:
        np.testing.assert_allclose(curvature.matrix(), expected, atol=1e-6 * abs(expected).max())


@pytest.mark.parametrize("frequency, n_rows", [(1, 40), (6, 200)])
def test_bayesian_regularisation_keeps_the_signal_and_drops_the_noise(frequency, n_rows):
    random = np.random.default_rng(0)
    x, grid = random.uniform(-1.7, 1.7, n_rows), np.linspace(-1.5, 1.5, 200)
    y, errors = np.sin(frequency * x) + 0.1 * random.normal(size=n_rows), {}
    for rule in ("lm", "bayesian"):
        net = nl.Network([1, 20, 1], "tanh", dtype="float64", random_state=0)
        nl.train(net, x, y, optimizer=rule, epochs=100)
        errors[rule] = np.std(net.predict(grid)[:, 0] - np.sin(frequency * grid))
    assert errors["bayesian"] < min(0.07, errors["lm"])
    assert 2 < net.training_state["effective_parameters"] < net.n_parameters / 2


def test_eight_bit_parity():
    X = np.array(list(itertools.product([-1, 1], repeat=8)))
    y, learned = X.prod(axis=1, keepdims=True) > 0, 0
    for seed in range(20):
        net = nl.Network([8, 24, 1], "tanh", "sigmoid", random_state=seed)
        nl.train(net, X, y, optimizer="lm", callback=lambda history: history.loss[-1] < 1e-3)
        learned += ((net.predict(X) > 0.5) == y).all()
    assert learned >= 19


def test_levenberg_marquardt_memory_does_not_hold_the_whole_jacobian():
    X = np.random.default_rng(0).normal(size=(40_000, 3))
    net = nl.Network([3, 20, 1], "tanh", dtype="float64", random_state=0)
    nl.train(net, X[:9], X[:9, 0], optimizer="lm", epochs=1)
    tracemalloc.start()
    nl.train(net, X, X[:, 0], optimizer="lm", epochs=1, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * net.n_parameters * 8 / 5


@pytest.mark.parametrize("rule", ["lm", "bayesian", "lbfgs"])
def test_threads_do_not_change_the_result(rule):
    _, X, y = task(n_rows=1300)
    nets = [nl.Network([3, 60, 2], "tanh", dtype="float64", random_state=0) for _ in range(2)]
    for net, n_jobs in zip(nets, (1, 2), strict=True):
        nl.train(net, X, y, optimizer=rule, epochs=3, n_jobs=n_jobs)
    np.testing.assert_array_equal(nets[0].parameters, nets[1].parameters)


@pytest.mark.parametrize("rule", FULL_BATCH)
def test_weighted_ridge_regression_with_a_frozen_and_a_cut_weight(rule):
    _, X, y = task()
    y, weights = y[:, 0], np.linspace(0, 2, len(X))
    net = nl.Network([3, 1], dtype="float64", random_state=0)
    net.cut(2)
    fixed, A = net.parameters[0], np.c_[X[:, 1], np.ones(len(X))]
    matrix = 2 * (A.T * weights) @ A / len(X) + np.diag([0.3, 0])
    slope, bias = np.linalg.solve(matrix, 2 * (A.T * weights) @ (y - fixed * X[:, 0]) / len(X))
    options = {"sample_weight": weights, "penalty": nl.Penalty("decay", 0.3), "frozen": [0]}
    history = nl.train(net, X, y, optimizer=rule, epochs=300, **options)
    np.testing.assert_allclose(net.parameters, [fixed, slope, 0, bias], atol=1e-5)
    loss = oracle.loss(net, X, y[:, None], "squared_error", weights)
    assert history.loss[-1] == pytest.approx(loss + 0.15 * (net.weights[0] ** 2).sum())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("rule", ["momentum", "nesterov", *FULL_BATCH, "bayesian", *PERCEPTRONS])
def test_resuming_across_save_and_load(rule, dtype, tmp_path):
    net, X, y = task(rule, dtype)
    whole, start = net.copy(), net.parameters.copy()
    nl.train(whole, X, y, optimizer=rule, epochs=12, random_state=1)
    nl.train(net, X, y, optimizer=rule, epochs=5, horizon=12, random_state=1)
    nl.save(net, tmp_path / "net.nlet")
    net = nl.load(tmp_path / "net.nlet")
    nl.train(net, X, y, optimizer=rule, epochs=7, resume=True)
    assert (net.parameters != start).mean() > 0.5
    np.testing.assert_array_equal(net.parameters, whole.parameters)


@pytest.mark.parametrize("rule", FULL_BATCH)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_last_loss_is_that_of_the_weights_left(rule, dtype):
    net, X, y = task(dtype=dtype)
    history = nl.train(net, X, y, optimizer=rule, epochs=30)
    assert len(history.loss) == 30 and history.loss[-1] < history.loss[0] / 2
    assert history.loss[-1] == pytest.approx(oracle.loss(net, X, y, "squared_error"), rel=1e-4)


@pytest.mark.parametrize("rule", [*FULL_BATCH, "bayesian"])
def test_nothing_to_move(rule):
    net, X, y = task()
    before = net.parameters.copy()
    history = nl.train(net, X, y, optimizer=rule, epochs=2, frozen=slice(None))
    assert history.loss and (net.parameters == before).all()


@pytest.mark.parametrize("output, off", [("step", 0), ("sign", -1)])
def test_the_perceptron_rule(output, off):
    _, X, y = task("perceptron")
    net = nl.Network([3, 2], output=output, dtype="float64", random_state=0)
    w, shares = np.vstack([net.weights[0], net.biases[0]]), np.linspace(0, 2, len(X))
    for _, row in itertools.product(range(5), range(len(X))):
        x = np.r_[X[row], 1]
        w += 0.3 * shares[row] * np.outer(x, 1.0 * y[row] - (x @ w >= 0))
    rule, targets = nl.Perceptron(0.3), np.where(y, 1, off)
    history = nl.train(
        net, X, targets, optimizer=rule, epochs=5, shuffle=False, sample_weight=shares
    )
    np.testing.assert_allclose(net.parameters, w.ravel(), atol=1e-12)
    assert history.loss[-1] == pytest.approx(oracle.loss(net, X, targets, "squared_error", shares))


@pytest.mark.parametrize("rule", PERCEPTRONS)
def test_a_perceptron_learns_and_but_not_xor(rule):
    net = nl.Network([2, 1], output="step", random_state=0)
    history = nl.train(net, GATE, [0, 0, 0, 1], optimizer=rule, random_state=0)
    assert net.predict(GATE).ravel().tolist() == [0, 0, 0, 1] and len(history.loss) < 100
    history = nl.train(net, GATE, [0, 1, 1, 0], optimizer=rule, random_state=0)
    assert len(history.loss) == 100 and min(history.loss) >= 0.25
    assert rule == "perceptron" or history.loss[-1] == 0.25


def test_pocket_and_thermal_rules_beat_the_plain_one_on_noisy_labels():
    random = np.random.default_rng(0)
    rows = np.c_[random.normal(size=(400, 8)), np.ones(400)]
    flipped = random.random(400) < 0.1
    fires, errors = (rows[:, :3].sum(axis=1) > 0) ^ flipped, []
    for rule in nl.Perceptron(), nl.Perceptron(pocket=True), nl.Perceptron(temperature=0.3):
        weights, count = rule.separate(rows, fires, epochs=100, seed=0)
        assert count == ((rows @ weights >= 0) != fires).sum()
        errors.append(count)
    assert errors[0] > errors[1] > errors[2] and errors[2] <= flipped.sum() + 2


def test_a_perceptron_on_frozen_hidden_units():
    net = nl.Network([2, 30, 1], "step", "step", random_state=0)
    nl.train(net, 2 * GATE - 1, [0, 1, 1, 0], optimizer="perceptron", frozen=slice(90))
    assert net.predict(2 * GATE - 1).ravel().tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    "sizes, units, rule, options, message",
    [
        *(([2, 1], "step", rule, {}, "perceptron") for rule in FULL_BATCH),
        ([2, 1], "linear", "lm", {"loss": "absolute_error"}, "use 'squared_error'.*'lbfgs'"),
        ([2, 2000, 1], "tanh", "lm", {}, "8,001.*512 MB.*'lbfgs'"),
        ([2, 1], "linear", "bayesian", {"penalty": "decay"}, "leave penalty out"),
        ([2, 1], "linear", "rprop", {"batch_size": 2}, "batch_size=2"),
        ([2, 1], "linear", "lbfgs", {"dropout": 0.1}, "dropout"),
        ([2, 1], "linear", "lm", {"input_noise": 0.1}, "input_noise"),
        ([2, 1], "linear", "adaptive", {"schedule": "cosine"}, "schedule"),
        ([2, 1], "sigmoid", "perceptron", {}, "gradient rule"),
        ([2, 2, 1], "step", "perceptron", {}, "only the last layer"),
        ([2, 1], "step", "pocket", {"penalty": "decay"}, "penalty"),
        ([2, 1], "sign", "thermal", {}, "-1 or 1, but y has 0 in row 0"),
    ],
)
def test_a_bad_combination_says_what_to_use(sizes, units, rule, options, message):
    with pytest.raises(ValueError, match=message):
        nl.train(nl.Network(sizes, units, units), GATE, [0, 1, 1, 0], optimizer=rule, **options)
