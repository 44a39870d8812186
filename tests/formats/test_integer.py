import re

import numpy as np
import pandas as pd
import pytest
from exported import (
    KINDS,
    QUICK,
    STRICT,
    customers,
    every_activation,
    fitted,
    needs,
    run,
    run_c,
    staged,
)

import neurolet as nl
from neurolet.formats.c import fixed_point

pytestmark = needs("gcc")


@pytest.fixture(autouse=True)
def undefined_behaviour_is_fatal(monkeypatch):
    monkeypatch.setenv(
        "CC", f"gcc {' '.join(STRICT)} -fsanitize=undefined -fsanitize-undefined-trap-on-error"
    )


def export(model, folder, *data, **options):
    report = nl.export(model, folder / "m.c", *data, integer=True, self_test=True, **options)
    assert report.checked_with == "gcc" and report.difference == 0
    assert not re.search(r"float|double|math\.h|\d\.\d+[^ ]*[,;)]", (folder / "m.c").read_text())
    return report.loss


@pytest.mark.parametrize("kind", KINDS)
def test_estimators_lose_little(kind, tmp_path):
    model, X, y = fitted(kind)
    loss = export(model, tmp_path, X, y)
    assert loss.bits == 8 and abs(loss.added_error) < 0.01 and loss.rms_difference < 0.02


@pytest.mark.parametrize("case", [("softmax", "float32", True), ("leaky_relu", "float64", True)])
def test_every_activation(case, tmp_path):
    net, X = every_activation(*case)
    assert export(net, tmp_path, X, bits=16).rms_difference < 0.02


def test_an_input_stage_and_a_pruned_layer(tmp_path):
    net, X = staged()
    assert export(net, tmp_path, X, bits=8).rms_difference < 0.05
    assert "net0_layer2_sources" in (tmp_path / "m.c").read_text()


def test_the_reported_error_is_that_of_the_c_called_through_its_macros(tmp_path):
    model = fitted("offset")[0]
    (X, y) = customers(60, seed=1)
    loss = export(model, tmp_path, X, y + 1e9, from_text=True)
    body = ""
    for row in X.fillna({"plan": ""}).itertuples():
        numbers = (
            f"M_AGE({str(row.age).upper()}), M_INCOME({row.income}), M_MEMBER({int(row.member)})"
        )
        levels = f'm_plan_level_of("{row.plan}"), m_town_level_of("{row.town}")'
        body += f"{{ m_input in = {{{numbers}, {levels}, M_JOINED({row.joined.timestamp()})}};"
        body += 'printf("%.6f ", M_OUTPUT(m_predict(&in))); }\n'
    found = np.array(run_c(tmp_path, body, "m").split(), float)
    assert np.sqrt(np.mean((found - 1e9 - y) ** 2)) == pytest.approx(loss.error_after, rel=1e-4)
    assert np.sqrt(np.mean((model.predict(X) - 1e9 - y) ** 2)) == pytest.approx(loss.error_before)


def test_16_bits_where_8_lose_too_much(tmp_path):
    net = nl.Network([20, 1], random_state=0)
    X = np.random.default_rng(0).normal(size=(500, 20))
    y = net.predict(X)[:, 0] + np.random.default_rng(1).normal(0, 0.01, 500)
    assert export(net, tmp_path, X, y, bits=8).added_error > 0.02
    loss = export(net, tmp_path, X, y)
    assert loss.bits == 16 and loss.added_error < 0.01


def test_threshold_units_keep_their_exact_ties(tmp_path):
    X = np.indices([2] * 4).reshape(4, -1).T
    net = nl.Network([4, 6, 1], "step", "step")
    for part in net.weights + net.biases:
        part[...] = np.random.default_rng(part.size).integers(-3, 4, part.shape)
    net.biases[1][...] -= net.predict(X, raw=True).max()
    assert net.predict(X).std() > 0 and export(net, tmp_path, X).largest_difference == 0


def test_a_model_that_integers_ruin_is_refused(tmp_path):
    net = nl.Network([1, 2, 1], "linear", bias=False, dtype="float64")
    net.weights[0][...] = [1, 1 + 1e-9]
    net.weights[1][...] = [[1e9], [-1e9]]
    with pytest.raises(nl.ExportError, match="does not survive"):
        nl.export(net, tmp_path / "m.c", np.linspace(-1, 1, 50), integer=True)
    assert not list(tmp_path.iterdir())


def test_each_output_is_judged_by_itself(tmp_path):
    net = nl.Network([20, 2], random_state=0)
    net.weights[0][...] *= [1000, 1]
    X = np.random.default_rng(0).normal(size=(500, 20))
    y = net.predict(X) + np.random.default_rng(1).normal(0, [1000, 0.01], (500, 2))
    coarse = export(net, tmp_path, X, y, bits=8)
    assert coarse.added_error > 0.02 and coarse.error_before == pytest.approx(0.01, rel=0.1)
    assert export(net, tmp_path, X, y).bits == 16


def test_more_loss_than_the_tolerance_is_refused_unless_allowed(tmp_path):
    net = nl.Network([5, 8, 1], "tanh", dtype="float64", random_state=0)
    X = np.random.default_rng(0).normal(size=(300, 5))
    y = net.predict(X) + np.random.default_rng(1).normal(0, 1e-4, (300, 1))
    for options in ({"integer": True}, {"bits": 8, "tolerance": 3}):
        with pytest.raises(nl.ExportError, match="larger tolerance"):
            nl.export(net, tmp_path / "m.c", X, y, **options)
    assert not list(tmp_path.iterdir())
    assert 0.02 < export(net, tmp_path, X, y, tolerance=3).added_error <= 3
    assert export(net, tmp_path, X, y, bits=16).added_error > 0.02


def test_whole_numbers_go_in_as_they_are(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"adc": 2**24 + random.integers(4096, size=400)})
    X["few"] = random.integers(3, size=400)
    y = np.sin(X.adc / 700) + X.few**2
    model = nl.NetRegressor(**QUICK).fit(X, y)
    assert export(model, tmp_path, X, bits=16).largest_difference < 0.002
    body = "".join(
        f'{{ m_input in = {{{adc}, {few}}}; printf("%f ", M_OUTPUT(m_predict(&in))); }}'
        for adc, few in X[:20].to_numpy()
    )
    found = np.array(run_c(tmp_path, body, "m").split(), float)
    np.testing.assert_allclose(found, model.predict(X[:20]), atol=0.002 * y.std())


def test_input_macros_lose_nothing_where_double_has_32_bits(tmp_path):
    random = np.random.default_rng(0)
    X = customers()[0][["joined", "age"]]
    X["count"] = 10**8 + random.integers(100, size=len(X))
    X["hertz"] = random.normal(50_000.3, 2, len(X))
    export(nl.NetRegressor(**QUICK).fit(X, X.hertz), tmp_path, X, bits=8)
    calls = ["M_JOINED(1699999999)", "M_JOINED(1600000001u)", "M_COUNT(100000003)"]
    calls += ["M_COUNT((uint16_t)7)", "M_HERTZ(50001.25f)", "M_HERTZ(49999)", "M_AGE(NAN)"]
    body = "".join(f'printf("%ld ", (long){call});' for call in calls)
    wide = run_c(tmp_path, body, "m")
    assert run_c(tmp_path, body, "m", compiler=("gcc", "-fsingle-precision-constant")) == wide
    late, early, count, seven, above, below, missing = map(int, wide.split())
    assert (late - early, count, seven, missing) == (99999998, 100000003, 7, -(2**31))
    assert above - below == 22500


@pytest.mark.parametrize("name", ["sigmoid", "tanh", "exp", "softsign", "leaky_relu"])
def test_rising_activations_never_fall(name):
    z = np.arange(-14 * 65536, 14 * 65536)
    assert (np.diff(fixed_point.ACTIVATIONS[name].twin(z)) >= 0).all()


def test_gained_units_and_squashed_inputs_never_fall():
    z = np.arange(-14 * 65536, 14 * 65536)
    for gain in (0.3, 0.9):
        assert (np.diff(fixed_point.gained(z, round(gain * 4096))) >= 0).all()
    for limit in (8192, 20001, 65535):
        assert (np.diff(fixed_point.squashed(z, np.array(limit))) >= 0).all()


@needs("g++")
def test_extreme_inputs_saturate(tmp_path):
    export(fitted("multiclass")[0], tmp_path, customers()[0])
    assert "level_of" not in (tmp_path / "m.h").read_text()
    run("g++", *STRICT, "-fsyntax-only", "m.c", cwd=tmp_path)
    body = r"""for (int i = 0; i < 8; i++) {
        int32_t a = i & 1 ? INT32_MAX : -INT32_MAX, b = i & 2 ? a : -a, p[3];
        m_input in = {a, b, a, (enum m_plan_level)-1, (enum m_town_level)99, i & 4 ? a : -a};
        m_predict(&in, p); printf("%d ", (int)(p[0] + p[1] + p[2])); }"""
    checked = ("gcc", "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error")
    assert [
        abs(int(total) - 65536) < 4
        for total in run_c(tmp_path, body, "m", compiler=checked).split()
    ] == [True] * 8


def test_packed_knots_stay_in_place_beside_outliers():
    knots = np.array([-(2**31) + 1, 0, 3, 10, 5001, 5003, 10**6 + 1, 2**31 - 1])
    rounded = fixed_point.round_knots(knots)
    packed = fixed_point.pack_widths(np.diff(rounded)).astype(np.int64)
    assert ((packed >> 5) << (packed & 31)).tolist() == np.diff(rounded).tolist()
    assert rounded[1:4].tolist() == [0, 3, 10] and (np.diff(rounded) > 0).all()
    assert (abs(rounded - knots)[1:] <= np.diff(knots) / 1024).all()
