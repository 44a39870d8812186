"""Models to export, and ways to run what was exported that share no code with the exporter."""

import functools
import shutil
import subprocess
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import neurolet as nl
from neurolet.model.ensemble import Ensemble, Member
from neurolet.network.structure import HIDDEN

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
ACTIVATIONS = [name for name in HIDDEN if name != "gained_silu"]
QUICK = {
    "hidden_layer_sizes": (12, 7),
    "n_networks": 2,
    "curves": True,
    "max_iter": 12,
    "random_state": 0,
}
AWKWARD = ['a"b', "*/ int x; /*", "??/", "two words", "two-words", "名前", "int", "class"]
AWKWARD += ["9lives", "NAN", "int32_t", "end\\", "new\nline", "prediction", ""]


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {missing}")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_c(folder, body, *models, compiler=("gcc", "-std=c99")):
    """What a `main` with this body prints."""
    includes = "".join(f'#include "{name}.h"\n' for name in models)
    includes = "#include <math.h>\n#include <stdio.h>\n" + includes
    main = f"{includes}int main(void) {{\n{body}\nreturn 0;\n}}\n"
    (folder / "main.c").write_text(main)
    run(*compiler, *STRICT, "main.c", *(f"{name}.c" for name in models), "-lm", cwd=folder)
    return run("./a.out", cwd=folder)


def in_onnx(model, X, folder):
    """The outputs for a frame of raw columns, by name."""
    nl.export(model, folder / "m.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(folder / "m.onnx")
    feed = {}
    for item in session.get_inputs():
        cells = X[[item.name]]
        is_text = item.type == "tensor(string)"
        feed[item.name] = cells.fillna("").to_numpy(object) if is_text else cells.to_numpy(float)
    return dict(zip((o.name for o in session.get_outputs()), session.run(None, feed), strict=True))


def in_c(model, X, folder, *data, answer="m_predict(&in)", before="", **options):
    """An expression's value for each row of a frame of raw columns, through the header alone."""
    report = nl.export(model, folder / "m.c", *data, self_test=True, from_text=True, **options)
    assert report.checked_with
    header = (folder / "m.h").read_text()
    fields = []
    for name, field in report.names.items():
        if X[name].dtype.kind in "fib":
            cells = [str(x).replace("nan", "NAN") for x in X[name].astype(float)]
            kind = "double"
            convert = f"M_{field.upper()}" * bool(report.loss)
        else:
            cells = [
                '"' + "".join(map("\\{:03o}".format, x.encode())) + '"' for x in X[name].fillna("")
            ]
            kind = "char *"
            convert = f"m_{field}_level_of" * (f"m_{field}_level_of" in header)
        before += f"\nstatic const {kind} {field}_cells[] = {{{', '.join(cells)}}};"
        fields.append(f"in.{field} = {convert}({field}_cells[i]);")
    row = f'm_input in; {" ".join(fields)} printf("%.17g ", (double)({answer}));'
    printed = run_c(folder, f"{before}\nfor (int i = 0; i < {len(X)}; i++) {{ {row} }}", "m")
    return np.array(printed.split(), float)


def customers(n_rows=500, seed=0):
    """A table with every kind of column, and a number that depends on them."""
    random = np.random.default_rng(seed)
    seconds = random.integers(1.6e9, 1.7e9, n_rows)
    X = pd.DataFrame(
        {
            "age": np.where(random.random(n_rows) < 0.1, np.nan, random.normal(40, 10, n_rows)),
            "same": 1.0,
            "income": random.lognormal(10, 1.5, n_rows),
            "member": random.random(n_rows) < 0.4,
            "plan": random.choice(np.array(["basic", "plus", "max", None], object), n_rows),
            "town": random.choice([f"town {i}" for i in range(15)], n_rows),
            "joined": pd.to_datetime(seconds, unit="s"),
        }
    )
    y = (
        X.age.fillna(60) / 10
        + np.log(X.income) / 2
        + X.member
        + (X.plan == "plus")
        + (X.town < "town 3")
    )
    return X, y.to_numpy(float) + np.sin(seconds / 86400 * 2 * np.pi) + random.normal(
        0, 0.3, n_rows
    )


@functools.cache
def fitted(kind):
    """A small model of this kind, and the X and y that it learned from."""
    X, number = customers()
    level = np.digitize(number, [9.5, 11])
    model = nl.NetRegressor(**QUICK)
    if kind in ("array", "sparse", "plain"):
        X = np.column_stack([X.age.fillna(60), X.same, np.log(X.income), X.member])
    if kind == "sparse":
        X = sparse.hstack(
            [X / X.max(axis=0), sparse.random(len(X), 300, 0.02, random_state=0)], "csr"
        )
        model.set_params(curves=False)
    if kind == "plain":
        model = nl.NetRegressor(hidden_layer_sizes=(), quadratic=True)
    if kind == "poisson":
        model.set_params(loss="poisson")
    labels = {
        "binary": np.where(level > 0, "yes", "no"),
        "threshold": level > 1,
        "multiclass": np.array([-1, 3, 7])[level],
        "multilabel": np.column_stack([level > 0, level == 1, level > 1]).astype(int),
    }
    numbers = {"offset": number + 1e9, "two targets": np.column_stack([number, -1e-3 * number])}
    y = (labels | numbers).get(kind, number)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nl.DataWarning)
        model = (nl.NetClassifier(**QUICK) if kind in labels else model).fit(X, y)
    if kind == "threshold":
        model._model = replace(model.model_, head=replace(model.model_.head, threshold=0.15))
    return model, X, y


KINDS = ["offset", "two targets", "poisson", "binary", "threshold", "multiclass", "multilabel"]
KINDS += ["array", "sparse", "plain"]


@functools.cache
def awkward():
    """A classifier whose columns, levels and classes all have names that could pass for code."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, len(AWKWARD))), columns=AWKWARD)
    X["class"] = random.choice(AWKWARD, 300)
    y = random.choice(AWKWARD[:-1], 300)
    return nl.NetClassifier(**QUICK).fit(X, y), X


def every_activation(output="linear", dtype="float32", shortcuts=True):
    """A network with a layer of each activation, and rows for it."""
    hidden = [*ACTIVATIONS, "gained_silu"]
    sizes = [5, *np.resize([3, 1, 21, 2, 9], len(hidden)), 3]
    net = nl.Network(sizes, hidden, output, shortcuts=shortcuts, dtype=dtype, random_state=0)
    net.weights[hidden.index("exp")][...] *= 0.2
    net.gains[len(hidden)][...] = np.linspace(-1, 2, sizes[-2])
    return net, np.random.default_rng(0).normal(size=(200, 5))


def staged():
    """A pruned network with every part of an input stage, and rows for it."""
    random = np.random.default_rng(0)
    stage = nl.InputStage(2, ((5, 2), (2, 1)), ((4, 3), (7, 1)), (6, 2), scaled=True)
    net = nl.Network([stage, 40, 30, 2], "tanh", shortcuts=[0, 1, 0], random_state=0)
    for part in (*net.tables, net.gains[0]):
        part[...] = random.normal(size=part.shape)
    net.views("weights", net.mask)[1][random.random((40, 30)) < 0.9] = False
    net.cut(~net.mask)
    positions = np.vstack([random.random((98, 2)) * [4, 1], [0, 0], [4, 1]])
    rest = random.integers([4, 7], size=(100, 2)), sparse.random(100, 6, 0.4, "csr", random_state=0)
    return net, nl.Inputs(random.normal(size=(100, 2)), positions, *rest)


def unlike_members():
    """A regressor whose members differ in depth, activations and the widths of their look-ups."""
    model, X, y = fitted("offset")
    encoder = model.encoder_
    random = np.random.default_rng(0)
    members = [replace(model.model_.members[0], weight=0.7)]
    for width, hidden, activation in [(1, [], "relu"), (3, [5, 9], "tanh"), (2, [30], "relu")]:
        curves = [(n, width) for n in encoder.n_knots]
        stage = nl.InputStage(encoder.n_dense, curves, [(n, 2 * width) for n in encoder.n_levels])
        net = nl.Network([stage, *hidden, 1], activation, shortcuts=width == 3, random_state=0)
        for table in net.tables:
            table[...] = random.normal(size=table.shape)
        members.append(Member(net, 0.1))
    return replace(model.model_, ensemble=Ensemble(encoder, members)), X, y


@functools.cache
def shrunk():
    model, X, y = fitted("multiclass")
    return nl.shrink(model, X, y, max_parameters=200), X, y
