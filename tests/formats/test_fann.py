"""Against files that libfann itself writes, and its own answers."""

import ctypes
import ctypes.util
import re

import numpy as np
import pytest

import neurolet as nl

X = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
Y = np.column_stack([X[:, 0] * X[:, 1] > 0, X[:, 2] > 0]).astype(np.float32)
SUPPORTED = range(18)  # the ReLUs, 18 and 19, came after the last release
TINY = """FANN_FLO_2.1
num_layers=3
network_type=0
layer_sizes=3 3 2
scale_included=1
scale_mean_in=1 2
scale_deviation_in=1 2
scale_new_min_in=-1 -1
scale_factor_in=1 1
scale_mean_out=10
scale_deviation_out=2
scale_new_min_out=-1
scale_factor_out=1
neurons (num_inputs, activation_function, activation_steepness)=(0, 0, 0) (0, 0, 0) (0, 0, 0) \
(3, 3, 0.5) (2, 5, 1) (0, 3, 0) (3, 0, 1) (0, 0, 0)
connections (connected_to_neuron, weight)=(0, 1) (1, -2) (2, 0.5) (2, 1) (1, 3) \
(3, 2) (4, -1) (5, 0.25)
"""


class Fann:
    def __init__(self, kind, sizes=(4, 6, 5, 2)):
        name = ctypes.util.find_library("floatfann") or pytest.skip("needs libfann")
        self.library = ctypes.CDLL(name)
        rate = [ctypes.c_float(0.5)] * (kind == "sparse")
        self.net = self.pointer(
            f"create_{kind}_array", *rate, len(sizes), (ctypes.c_uint * len(sizes))(*sizes)
        )
        self.n_outputs = sizes[-1]
        ctypes.CDLL(None).srand(0)
        self("randomize_weights", -1.5, 1.5)

    def pointer(self, name, *arguments):
        function = getattr(self.library, f"fann_{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def __call__(self, name, *arguments):
        arguments = [ctypes.c_float(a) if isinstance(a, float) else a for a in arguments]
        return self.pointer(name, self.net, *arguments)

    def data(self, folder, X, Y):
        np.savetxt(folder / "d.train", np.hstack([X, Y]), header=f"{len(X)} 4 2", comments="")
        return self.pointer("read_train_from_file", bytes(folder / "d.train"))

    def predict(self, X, scaled=False):
        results = np.empty((len(X), self.n_outputs), np.float32)
        for row, result in zip(X.copy(), results, strict=True):
            if scaled:
                self("scale_input", row.ctypes)
            ctypes.memmove(result.ctypes, self("run", row.ctypes), result.nbytes)
            if scaled:
                self("descale_output", result.ctypes)
        return results

    def imported(self, folder, **options):
        self("save", bytes(folder / "f.net"))
        return nl.read_fann(folder / "f.net", **options)


def assert_same(net, expected, rows=X, tolerance=2e-5):
    """One row may sit on a jump: FANN seeds the wiring of a sparse network by the clock."""
    wrong = ~np.isclose(net.predict(rows), expected, rtol=tolerance, atol=tolerance)
    assert wrong.any(axis=1).sum() <= 1


@pytest.mark.parametrize("kind", ["standard", "sparse", "shortcut"])
@pytest.mark.parametrize("activation", [None, *SUPPORTED])
def test_predicts_what_fann_does(kind, activation, tmp_path):
    fann = Fann(kind)
    if activation is not None:
        fann("set_activation_function_hidden", activation)
        fann("set_activation_function_output", activation)
        fann("set_activation_steepness_hidden", 0.8)
    net = fann.imported(tmp_path)
    assert_same(net, fann.predict(X))
    if activation in (None, 1, 2, 3, 4, 5, 6, 7):
        assert (net.sizes, net.n_parameters) == (
            (4, 6, 5, 2),
            fann.library.fann_get_total_connections(fann.net),
        )


@pytest.mark.parametrize("kind", ["standard", "shortcut"])
@pytest.mark.parametrize("seed", range(3))
def test_each_neuron_with_its_own_activation_and_steepness(kind, seed, tmp_path):
    fann, random = Fann(kind), np.random.default_rng(seed)
    for layer, size in enumerate((6, 5, 2), 1):
        for neuron in range(size):
            fann("set_activation_function", int(random.choice(SUPPORTED)), layer, neuron)
            fann("set_activation_steepness", random.uniform(0, 2), layer, neuron)
    assert_same(fann.imported(tmp_path), fann.predict(X))


@pytest.mark.parametrize(("activation", "steepness", "spread"), [(0, 1.0, 100), (3, 100.0, 1)])
def test_the_clamp_on_sums(activation, steepness, spread, tmp_path):
    fann = Fann("standard", (4, 2))
    fann("set_activation_function_output", activation)
    fann("set_activation_steepness_output", steepness)
    expected = fann.predict(X * spread)
    assert (expected == expected.max()).sum() > 5 and expected.max() != 1
    assert_same(fann.imported(tmp_path), expected, X * spread, 1e-4)


@pytest.mark.parametrize("kind", ["standard", "shortcut"])
@pytest.mark.parametrize("output", [0, 5])
def test_scaling(kind, output, tmp_path):
    fann, rows = Fann(kind), X * np.float32([1, 10, 0.5, 3]) + 5
    fann("set_activation_function_output", output)
    fann("set_scaling_params", fann.data(tmp_path, rows, Y * 50 + 7), -1.0, 0.5, 0.0, 1.0)
    assert_same(fann.imported(tmp_path), fann.predict(rows, scaled=True), rows, 1e-3)
    assert_same(fann.imported(tmp_path, scaling=False), fann.predict(X))


def test_a_constant_input(tmp_path):
    fann = Fann("standard")
    rows = np.where(np.arange(4) == 2, np.float32(7), X)
    fann("set_scaling_params", fann.data(tmp_path, rows, Y), -1.0, 1.0, 0.0, 1.0)
    net = fann.imported(tmp_path)
    assert " 0.000000 " in re.search("scale_deviation_in.*", (tmp_path / "f.net").read_text())[0]
    # Any spread about the constant scales it to the middle of the range.
    spread = np.vstack([rows - [0, 0, 1, 0], rows + [0, 0, 1, 0]])
    fann("set_scaling_params", fann.data(tmp_path, spread, np.vstack([Y, Y])), -1.0, 1.0, 0.0, 1.0)
    assert_same(net, fann.predict(rows, scaled=True), rows, 1e-3)


@pytest.mark.parametrize(("code", "leak"), [(18, 0), (19, 0.01)])
@pytest.mark.parametrize("x", [-1000, -3, 5, 1000])
def test_relus_by_hand(code, leak, x, tmp_path):
    total = np.clip(0.5 * (1 + 3 * (x - 2) / 2), -300, 300)
    relu = max(total, leak * total)
    expected = np.clip(2 / (1 + np.exp(min(x - 2.5, 300))) - relu + 0.25, -150, 150) * 2 + 10
    net = read(tmp_path, TINY.replace("(2, 5, 1)", f"(2, {code}, 0.5)"))
    assert net.predict([[1, x]]) == pytest.approx(expected, rel=1e-4)


def test_a_cascade_that_fann_grew_from_its_default_units(tmp_path):
    fann = Fann("shortcut", (4, 2))
    fann("set_cascade_max_cand_epochs", 10)
    fann("cascadetrain_on_data", fann.data(tmp_path, X[:60], Y[:60]), 6, 0, 0.0)
    net = fann.imported(tmp_path)
    assert net.n_hidden >= 2
    assert_same(net, fann.predict(X), tolerance=1e-3)


def test_data_files(tmp_path):
    fann = Fann("standard")
    fann.library.fann_save_train(fann.data(tmp_path, X, Y), bytes(tmp_path / "saved.train"))
    inputs, outputs = nl.read_fann_data(tmp_path / "saved.train")
    np.testing.assert_allclose(np.hstack([inputs, outputs]), np.hstack([X, Y]), atol=1e-6)
    assert inputs.shape == X.shape


def test_an_imported_network_trains_becomes_an_estimator_and_exports(tmp_path):
    net = Fann("shortcut").imported(tmp_path)
    history = nl.train(net, X, Y, optimizer=nl.Adam(learning_rate=0.02), epochs=40, random_state=0)
    assert history.loss[-1] < history.loss[0] / 2
    np.testing.assert_allclose(nl.as_estimator(net, X).predict(X), net.predict(X), atol=1e-5)
    chosen = nl.as_estimator(net, X, classes=["a", "b"]).predict(X)
    assert chosen.tolist() == ["ab"[i] for i in net.predict(X, raw=True).argmax(axis=1)]
    assert nl.export(net, tmp_path / "m.c", X, integer=True).loss.rms_difference < 0.005


def read(folder, text, reader=nl.read_fann):
    (folder / "file").write_bytes(text.encode("latin-1"))
    return reader(folder / "file")


def test_a_file_worked_by_hand(tmp_path):
    a, b = (3 - 1) / 1, (1 - 2) / 2
    expected = (2 / (1 + np.exp(-(a - 2 * b + 0.5))) - np.tanh(1 + 3 * b) + 0.25) * 2 + 10
    assert read(tmp_path, TINY.replace("\n", "\r\n")).predict([[3, 1]]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("FLO_2.1", "FIX_2.0", "'FANN_FIX_2.0'"),
        ("FLO_2.1", "FLO_1.1", "'FANN_FLO_1.1'"),
        ("(2, 5, 1)", "(2, 99, 1)", "unknown activation 99"),
        ("(2, 5, 1)", "(2, 5, -1)", "negative steepness"),
        ("(1, 3)", "(7, 3)", "neuron 4 reads neuron 7"),
        ("(5, 0.25)", "(5, 0.2", "cut short"),
        ("(5, 0.25)", "(5, nan)", "nan"),
        ("(5, 0.25)", "(5, 0,25)", "not a number"),
        ("3 3 2", "3 2000000000 2", "neurons is cut short"),
    ],
)
def test_errors_name_their_cause(old, new, said, tmp_path):
    with pytest.raises(ValueError, match=said):
        read(tmp_path, TINY.replace(old, new))


def mutations(text, count):
    random = np.random.default_rng(0)
    words = ["", "0", "1", "2", "7", "12", "-1", "0.5", "1e38", "1e-320", "1e999"]
    words += ["4294967296", "nan", "\n", "\0", "\xff", ") (", "="]
    yield from (text[:end] for end in range(0, len(text), 3))
    for _ in range(count):
        parts = re.split(r"(?<![\w.])(-?[\d.]+)", text)
        for place in random.integers(len(parts), size=random.integers(1, 4)):
            parts[place | (random.random() < 0.9 and place + 1 < len(parts))] = random.choice(words)
        yield "".join(parts)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shortcut", [False, True])
def test_damaged_networks_give_a_clear_error_or_a_network_that_runs(shortcut, tmp_path):
    text = (
        TINY.replace("type=0", "type=1").replace("3 3 2", "3 3 1").replace("1) (0, 0, 0)", "1)")
        if shortcut
        else TINY
    )
    n_read = 0
    for damaged in mutations(text, 300):
        try:
            net = read(tmp_path, damaged)
        except ValueError as error:
            assert "as a FANN network: " in str(error)
            assert not re.search("broadcast|zip|reshape|zero-size|concatenate", str(error)), damaged
        else:
            n_read += 1
            assert net.predict(np.zeros((2, net.sizes[0]))).shape == (2, net.sizes[-1])
    assert n_read > 10


def test_damaged_data_gives_a_clear_error_or_a_whole_table(tmp_path):
    for damaged in mutations("3 2 1\n0 1\n1\n1 1\n0\n0.5 0\n1\n", 150):
        try:
            inputs, outputs = read(tmp_path, damaged, nl.read_fann_data)
        except ValueError as error:
            assert "as FANN data: " in str(error)
        else:
            assert inputs.size + outputs.size + 3 == len(damaged.split())
