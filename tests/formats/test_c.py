import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exported import (
    KINDS,
    STRICT,
    awkward,
    every_activation,
    fitted,
    needs,
    run,
    run_c,
    shrunk,
    staged,
)

import neurolet as nl
from neurolet.formats.c import float_program

pytestmark = needs("gcc")


def export(model, folder, *data, name="m", **options):
    report = nl.export(model, folder / f"{name}.c", *data, self_test=True, **options)
    assert report.checked_with and report.difference < 1e-4
    run("gcc", "-std=c99", *STRICT, "-Wshadow", "-fsyntax-only", f"{name}.c", cwd=folder)
    return report


@pytest.mark.parametrize("kind", KINDS)
def test_estimators_pass_their_check(kind, tmp_path):
    model, X, _ = fitted(kind)
    assert export(model, tmp_path, X).n_rows_checked == 256 + X.shape[0]


@pytest.mark.parametrize(
    "case", [("softmax", "float32", True), ("stepwise_sigmoid", "float64", False)]
)
def test_every_activation(case, tmp_path):
    net, X = every_activation(*case)
    report = export(net, tmp_path, X)
    assert report.difference < (1e-4 if net.dtype == np.float32 else 1e-9)


def test_an_input_stage_and_a_pruned_layer(tmp_path):
    net, X = staged()
    export(net, tmp_path, X)
    assert "net0_layer2_sources" in (tmp_path / "m.c").read_text()


@needs("g++")
def test_two_models_called_as_a_user_would_from_c_and_c_plus_plus(tmp_path):
    kinds = {"churn": "binary", "spend": "offset", "tier": "multiclass"}
    row = pd.DataFrame(
        {"age": [np.nan], "income": 3e4, "member": True, "plan": "plus", "town": "Oz"}
    )
    row["joined"] = pd.Timestamp(1650000000, unit="s")
    body = ""
    for name, kind in kinds.items():
        nl.export(fitted(kind)[0], tmp_path / f"{name}.c", check=False)
        levels = f'{name.upper()}_PLAN_PLUS, {name}_town_level_of("Oz")'
        body += f"{name}_input {name} = {{NAN, 3e4, 1, {levels}, 1650000000}};\n"
    body += r"""double p[CHURN_N_CLASSES];
        const char *label = churn_class_name(churn_predict(&churn, p));
        printf("%s %.9f %.6f %d", label, p[1], spend_predict(&spend), tier_predict(&tier, 0));"""
    churn, spend, tier = (fitted(kind)[0] for kind in kinds.values())
    for compiler in (("gcc", "-std=c99"), ("g++", "-std=c++11")):
        label, chance, amount, level = run_c(tmp_path, body, *kinds, compiler=compiler).split()
        assert (label, int(level)) == (churn.predict(row)[0], tier.predict(row)[0])
        assert float(chance) == pytest.approx(churn.predict_proba(row)[0, 1], abs=1e-5)
        assert float(amount) == pytest.approx(spend.predict(row)[0], abs=1e-4)


@needs("g++", "nm")
def test_awkward_names_stay_text_and_nothing_is_writable(tmp_path):
    model, X = awkward()
    report = export(model, tmp_path)
    assert len(set(report.names.values())) == X.shape[1]
    run("g++", *STRICT, "-fsyntax-only", "m.c", cwd=tmp_path)
    body = r"""for (int i = 0; i < M_N_CLASSES; i++)
        printf("%s=%d|", m_class_name(i), (int)m_class_level_of(m_class_name(i)));"""
    column = model.encoder_.columns[list(X).index("class")]
    assert run_c(tmp_path, body, "m") == "".join(
        f"{c}={column.code_of(c)}|" for c in model.classes_
    )
    run("gcc", "-c", "m.c", cwd=tmp_path)
    symbols = [line.split()[-2:] for line in run("nm", "m.o", cwd=tmp_path).splitlines()]
    assert {kind for kind, _ in symbols} <= set("tTrU")
    assert all(name.startswith("m_") for kind, name in symbols if kind == "T")
    text = (tmp_path / "m.c").read_text() + (tmp_path / "m.h").read_text("utf-8")
    assert set(re.findall("#include (.*)", text)) == {'"m.h"', "<math.h>", "<stdint.h>"}


def test_tanh_and_constants_keep_their_precision(tmp_path):
    net = nl.Network([1, 2], output="tanh", bias=False)
    net.weights[0][...] = [1, np.pi * 1e-30]
    export(net, tmp_path)
    body = r"""for (int i = -3000; i <= 3000; i++) {
        float x = i / 256.0f, y[2]; m_predict(&x, y); printf("%.9g %.9g ", y[0], y[1]); }"""
    found = np.array(run_c(tmp_path, body, "m").split(), np.float32).reshape(-1, 2)
    x = np.arange(-3000, 3001) / 256
    assert abs(found[:, 0] - np.tanh(x)).max() < 4e-7
    assert found[3256, 1] == net.weights[0][0, 1]


def test_the_self_test_notices_a_changed_weight(tmp_path):
    net = nl.Network([2, 1], bias=False)
    net.weights[0][...] = 0.625
    export(net, tmp_path)
    source = tmp_path / "m.c"
    source.write_text(source.read_text().replace("0.625f", "0.626f", 1))
    assert int(run_c(tmp_path, 'printf("%d", m_self_test());', "m")) > 0


def test_no_table_holds_nan_which_some_compilers_take_for_no_constant(tmp_path):
    nl.export(fitted("binary")[0], tmp_path / "m.c", self_test=True, check=False)
    source = tmp_path / "m.c"
    runtime_nan = "#include <math.h>\n#undef NAN\nextern float NAN;\n"
    source.write_text(runtime_nan + source.read_text())
    run("gcc", *STRICT, "-fsyntax-only", "m.c", cwd=tmp_path)


def test_a_mismatch_leaves_no_file(tmp_path, monkeypatch):
    net = nl.Network([3, 5, 1], "leaky_relu", random_state=0)
    monkeypatch.setattr(float_program, "LEAK", 0.02)
    with pytest.raises(nl.ExportError, match="disagrees with the model"):
        nl.export(net, tmp_path / "m.c")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["absent-compiler", "false", "true", "gcc '", "gcc -c"])
def test_an_unusable_compiler_gives_not_checked(command, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", command)
    report = nl.export(nl.Network([3, 1]), tmp_path / "m.c")
    assert "NOT CHECKED" in str(report) and (tmp_path / "m.h").exists()


def test_without_compilers_the_report_says_so_and_counts_the_constants(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    report = nl.export(nl.Network([3, 4, 1]), tmp_path / "m.c")
    assert "NOT CHECKED" in str(report)
    assert (report.flash_bytes, report.ram_bytes, report.linked) == (21 * 4, 9 * 4, False)


@pytest.mark.parametrize("flags", ["-Os", "-O3 -march=native", "-O1 -U__SSE2__ -U__ARM_NEON"])
def test_vectors_of_any_width_and_none_agree(flags, tmp_path):
    net = nl.Network([7, 29, 11, 1], ["tanh", "relu"], random_state=0)
    nl.export(net, tmp_path / "m.c", self_test=True, check=False)
    traps = ["-fsanitize=alignment,bounds", "-fsanitize-undefined-trap-on-error"]
    compiler = ("gcc", "-std=c99", *traps, *flags.split())
    assert run_c(tmp_path, 'printf("%d", m_self_test());', "m", compiler=compiler) == "0"


def test_dates_refuse_a_compiler_whose_double_is_a_float(tmp_path):
    small_double = ["gcc", "-E", "-w", "-U__SIZEOF_DOUBLE__", "-D__SIZEOF_DOUBLE__=4", "m.c"]
    nl.export(fitted("array")[0], tmp_path / "m.c", check=False)
    run(*small_double, cwd=tmp_path)
    nl.export(fitted("binary")[0], tmp_path / "m.c", check=False)
    with pytest.raises(AssertionError, match="need a 64-bit double"):
        run(*small_double, cwd=tmp_path)


@needs("arm-none-eabi-gcc", "qemu-system-arm")
@pytest.mark.parametrize(("chip", "integer"), [("M4", False), ("M3", True)])
def test_a_shrunk_model_passes_its_self_test_on_a_cortex_m(chip, integer, tmp_path):
    board = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "cortex_m.py")
    small, X, y = shrunk()
    report = nl.export(small, tmp_path / "m.c", X, y, integer=integer, self_test=True)
    assert board["passes_self_test"](tmp_path, board[chip])
    assert report.linked and report.flash_bytes < (4096 if integer else 16384)
