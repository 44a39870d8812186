import pickle
import signal
import threading

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import neurolet as nl
from neurolet.kernels import in_numpy
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples


def problem(n_rows=40, n_inputs=3, n_outputs=2):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_inputs))
    return X, np.sin(X[:, :n_outputs] + X[:, -1:])


def numpy_gradient(net, X, y):
    hidden = np.tanh(X @ net.weights[0] + net.biases[0])
    delta_2 = 2 * (hidden @ net.weights[1] + net.biases[1] - y) / y.size
    delta_1 = delta_2 @ net.weights[1].T * (1 - hidden**2)
    parts = X.T @ delta_1, delta_1.sum(0), hidden.T @ delta_2, delta_2.sum(0)
    return np.concatenate([part.ravel() for part in parts])


@pytest.mark.parametrize("batch_size", [1, 7, 700, 1100])
@pytest.mark.parametrize(
    "optimizer",
    [nl.SGD(0.02), nl.SGD(0.002, 0.9), nl.SGD(0.002, 0.9, True), nl.Adam(0.003, weight_decay=0.1)],
)
def test_rules_follow_numpy(optimizer, batch_size):
    X, y = problem(1100 if batch_size > 7 else 40)
    net = nl.Network([3, 19, 2], "tanh", dtype="float64", random_state=0)
    twin = net.copy()
    nl.train(net, X, y, optimizer=optimizer, batch_size=batch_size, epochs=3, shuffle=False)
    mean = square = 0
    for t, start in enumerate(3 * list(range(0, len(X), batch_size)), 1):
        g = numpy_gradient(twin, X[start : start + batch_size], y[start : start + batch_size])
        if isinstance(optimizer, nl.Adam):
            mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g * g
            step = mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
        else:
            mean = optimizer.momentum * mean + g
            step = g + optimizer.momentum * mean if optimizer.nesterov else mean
        for weights in twin.weights:
            weights *= 1 - optimizer.learning_rate * optimizer.weight_decay
        twin.parameters[:] -= optimizer.learning_rate * step
    assert_allclose(net.parameters, twin.parameters, atol=1e-11)


@pytest.mark.parametrize("shortcuts", [False, True])
@pytest.mark.parametrize("activation", ["tanh", "gained_silu"])
def test_one_row_moves_layers_narrower_than_a_vector_by_the_gradient(activation, shortcuts):
    X, y = problem(1)
    inputs = nl.InputStage(3, scaled=True)
    net = nl.Network(
        [inputs, 3, 1, 5, 2], activation, shortcuts=shortcuts, dtype="float64", random_state=0
    )
    gradient = oracle.finite_differences(net, lambda: oracle.loss(net, X, y, "squared_error"))
    before = net.parameters.copy()
    nl.train(net, X, y, optimizer=nl.SGD(1), batch_size=1, epochs=1)
    assert_allclose(before - net.parameters, gradient, atol=1e-7)


def test_the_kernels_follow_their_numpy_version():
    X, y = problem()
    net = nl.Network([3, 5, 4, 2], "tanh", "tanh", dtype="float64", random_state=0)
    twin = net.copy()
    history = nl.train(net, X, y, optimizer=nl.SGD(0.3), batch_size=len(X), epochs=50)
    losses = [in_numpy.sweep(list(twin.weights), list(twin.biases), X, y, 0.3) for _ in range(50)]
    assert_allclose(losses, history.loss, rtol=1e-12)
    assert_allclose(twin.parameters, net.parameters, atol=1e-12)


def staged_problem(n_rows):
    random = np.random.default_rng(1)
    stage = nl.InputStage(5, [(9, 3)], [(4, 2), (3000, 4)], (5000, 20), scaled=True)
    X = nl.Inputs(
        random.normal(size=(n_rows, 5)),
        random.uniform(0, 8, (n_rows, 1)),
        random.integers([4, 3000], size=(n_rows, 2)),
        sparse.random(n_rows, 5000, 0.001, "csr", rng=random),
    )
    return stage, X, np.sin(X.positions[:, 0]) + (X.codes[:, 0] == 2)


@pytest.mark.parametrize("batch_size", [200, 600])
def test_threads_change_nothing(batch_size):
    stage, X, y = staged_problem(1300)
    results = []
    for n_jobs in (1, 2, 3):
        net = nl.Network([stage, 150, 130, 1], "gained_silu", random_state=0)
        options = {"dropout": 0.1, "input_noise": 0.1, "schedule": "warm_cosine"}
        history = nl.train(
            net, X, y, epochs=2, batch_size=batch_size, n_jobs=n_jobs, random_state=0, **options
        )
        results.append([*net.parameters, *history.loss])
    assert results[0] == results[1] == results[2]


def test_the_input_stage_learns_and_leaves_unread_rows_alone():
    stage, X, y = staged_problem(1000)
    net = nl.Network([stage, 1], random_state=0)
    unread = np.setdiff1d(np.arange(3000), X.codes[:, 1])
    before = net.tables[2][unread]
    history = nl.train(
        net, X, y, optimizer=nl.Adam(0.02, weight_decay=0.01), epochs=20, random_state=0
    )
    assert history.loss[-1] < 0.02 * y.var()
    assert_array_equal(net.tables[2][unread], before)


def test_resuming_across_a_file_equals_one_run(tmp_path):
    X, y = problem()
    options = {"dropout": 0.1, "schedule": "cosine", "batch_size": 8, "penalty": "elimination"}
    whole = nl.Network([3, 9, 2], random_state=0)
    part = whole.copy()
    nl.train(whole, X, y, epochs=6, random_state=1, **options)
    nl.train(part, X, y, epochs=2, horizon=6, random_state=1, **options)
    nl.save(part, tmp_path / "net.nlet")
    part = pickle.loads(pickle.dumps(nl.load(tmp_path / "net.nlet")))
    nl.train(part, X, y, epochs=4, resume=True, **options)
    assert_array_equal(part.parameters, whole.parameters)


def test_cut_and_frozen_parameters_stay():
    X, y = problem()
    net = nl.Network([3, 4, 2], bias=[True, False], random_state=0)
    net.cut([0, 5])
    before = net.parameters.copy()
    nl.train(net, X, y, optimizer=nl.Adam(weight_decay=1), frozen=[1], epochs=2, random_state=0)
    assert net.n_parameters == 22
    assert_array_equal(np.flatnonzero(net.parameters == before), [0, 1, 5, 24, 25])


@pytest.mark.parametrize("kind", ["decay", "elimination", "unit"])
def test_a_penalty_moves_weights_down_its_gradient(kind):
    X, y = problem()
    net = nl.Network([3, 4, 2], "tanh", dtype="float64", random_state=0)
    penalty = nl.Penalty(kind, 0.3, scale=0.7)
    gradient = numpy_gradient(net, X, y) + oracle.finite_differences(
        net, lambda: penalty.value(net)
    )
    expected = net.parameters - 0.1 * gradient
    nl.train(net, X, y, optimizer=nl.SGD(0.1), penalty=penalty, batch_size=40, epochs=1)
    assert_allclose(net.parameters, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("option", "variance"), [("dropout", 0.25 / 0.75), ("input_noise", 0.25**2)]
)
def test_dropout_and_noise_have_the_stated_size(option, variance):
    net = nl.Network([1, 1, 1], "linear")
    net.parameters[:] = [1, 0, 1, 0]
    ones = np.ones(100_000)
    history = nl.train(
        net, ones, ones, optimizer=nl.SGD(0), epochs=1, random_state=0, **{option: 0.25}
    )
    assert history.loss[0] == pytest.approx(variance, rel=0.02)


def test_patience_keeps_the_best_epoch():
    X, y = problem()
    net = nl.Network([3, 9, 2], "tanh", random_state=0)
    history = nl.train(net, X, y, validation=(X, -y), patience=3, random_state=0)
    assert len(history.loss) == history.best_epoch + 4
    assert oracle.loss(net, X, -y, "squared_error") == pytest.approx(
        min(history.validation_loss), 1e-5
    )


def test_divergence_raises_and_restores():
    X, y = problem()
    net = nl.Network([3, 9, 2], random_state=0)
    before = net.parameters.copy()
    with pytest.raises(nl.DivergenceError, match="learning rate"):
        nl.train(net, X, y, optimizer=nl.SGD(1e3))
    assert_array_equal(net.parameters, before)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_propagates_and_ends_the_threads(n_jobs, ctrl_c):
    X, y = problem(5000, 100)
    net = nl.Network([100, 200, 2])
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        start_timer = lambda history: len(history.loss) == 1 and timer.start()  # noqa: E731
        nl.train(net, X, y, epochs=10**9, batch_size=256, n_jobs=n_jobs, callback=start_timer)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("neurolet")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[0, 0, 0], [0, np.inf, 0]]}, "X has .* row 1, column 1"),
        ({"X": np.zeros((2, 4))}, "takes 3 columns"),
        ({"X": np.zeros((0, 3)), "y": []}, "no rows"),
        ({"y": [0, 1, 1]}, "y has shape"),
        ({"y": [0, 2]}, "class numbers 0 to 1, but y has 2 in row 1"),
        ({"sample_weight": [1, -1]}, "negative in row 1"),
        ({"loss": "huber"}, "use loss='cross_entropy'"),
        ({"batch_size": 0}, "batch_size"),
        ({"dropout": 1}, "dropout"),
        ({"optimizer": "adagrad"}, "optimizer must be one of"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        nl.train(
            nl.Network([3, 2], output="softmax"), **{"X": np.zeros((2, 3)), "y": [0, 1], **change}
        )


@pytest.mark.parametrize("width", [1, 3, 16, 21])
def test_a_curve_learns_by_its_rises(width):
    random, n_knots = np.random.default_rng(width), 7
    stage = nl.InputStage(curves=((n_knots, width), (3, 2)))
    net = nl.Network([stage, 1], dtype="float64", random_state=0)
    X, y = nl.Inputs(positions=random.random((30, 2)) * [6, 2]), random.normal(size=30)
    by_values = net.views("curve", Engine(net).gradient(Examples(net, X, y))[1])[0]
    # values = basis @ (mid-level, rise 1, rise 2, ...)
    basis = np.tril(np.ones((n_knots, n_knots))) - np.r_[0, np.full(n_knots - 1, 0.5)]
    nl.train(net, X, y, optimizer=nl.SGD(0.1), batch_size=30, epochs=1)
    assert_allclose(net.tables[0], -0.1 * basis @ basis.T @ by_values, atol=1e-12)


def test_threads_never_share_a_block_when_the_last_piece_is_short():
    random = np.random.default_rng(0)
    net = nl.Network([64, 256, 256, 1], random_state=0)
    examples = Examples(net, random.normal(size=(512 + 130, 64)), random.normal(size=512 + 130))
    with Engine(net, n_jobs=2) as engine:
        assert {engine.loss(examples) for _ in range(200)} == {Engine(net).loss(examples)}


@pytest.mark.parametrize("optimizer", [nl.SGD(0.1, 0.9), nl.Adam(0.01, weight_decay=0.5), "lbfgs"])
def test_cut_and_frozen_knots_stay_while_the_rest_learn(optimizer):
    net = nl.Network([nl.InputStage(curves=[(5, 1)]), 1], dtype="float64")
    net.parameters[:] = [0, 0, 0, 0.5, 0, 1, 0]
    net.cut(1)
    X = nl.Inputs(positions=np.arange(5.0)[:, None])
    nl.train(net, X, [1, 9, 1, 9, -1], optimizer=optimizer, frozen=[3, 5, 6], epochs=2000)
    assert net.parameters[[1, 3]].tolist() == [0, 0.5]
    assert_allclose(net.parameters[[0, 2, 4]], [1, 1, -1], atol=0.1)


@pytest.mark.parametrize(
    ("output", "y"), [("sigmoid", [-1, 1]), ("tanh", [0, 40]), ("relu", [-2, 1]), ("exp", [-2, -1])]
)
def test_targets_beyond_the_outputs_reach_are_refused(output, y):
    with pytest.raises(ValueError, match=f"{output} output stays within .* from {y[0]} to {y[1]}"):
        nl.train(nl.Network([1, 1], output=output), [0, 1], y, loss="squared_error")


def test_targets_that_barely_stray_are_learned_with_a_warning():
    with pytest.warns(UserWarning, match="from -1.05 to 1"):
        nl.train(nl.Network([1, 1], output="tanh"), [0, 1], [-1.05, 1], epochs=1)


@pytest.mark.parametrize("name", ["X", "y", "sample_weight"])
@pytest.mark.parametrize("form", [np.ma.array, list])
def test_masked_values_are_refused(name, form):
    data = {"X": np.ones((3, 1)), "y": np.ones(3), "sample_weight": np.ones(3)}
    data[name] = np.ma.array(data[name], mask=False)
    nl.train(nl.Network([1, 1]), **data, epochs=1)
    data[name][2] = np.ma.masked
    with pytest.raises(ValueError, match=f"{name} has a masked value in row 2"):
        nl.train(nl.Network([1, 1]), **data | {name: form(data[name])})


def test_masked_codes_and_labels_are_refused():
    masked = np.ma.masked_equal([[0], [1]], 1)
    with pytest.raises(ValueError, match="codes has a masked"):
        nl.Network([nl.InputStage(categories=[(2, 1)]), 1]).predict(nl.Inputs(codes=masked))
    with pytest.raises(ValueError, match="y has a masked"):
        nl.grow([[0], [1]], masked)
