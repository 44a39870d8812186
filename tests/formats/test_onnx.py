import json
import sys

import numpy as np
import oracle
import pandas as pd
import pytest
from exported import (
    ACTIVATIONS,
    AWKWARD,
    KINDS,
    awkward,
    customers,
    every_activation,
    fitted,
    staged,
)

import neurolet as nl
from neurolet.formats import onnx_model

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def session(model, folder, *data):
    report = nl.export(model, folder / "m.onnx", *data)
    assert report.checked_with == "ONNX Runtime" and report.difference < 1e-4
    onnx.checker.check_model(folder / "m.onnx", full_check=True)
    assert {node.domain for node in onnx.load(folder / "m.onnx").graph.node} <= {"", "ai.onnx.ml"}
    return onnxruntime.InferenceSession(folder / "m.onnx")


def column(values):
    if values.dtype.kind == "M":
        return column((values - pd.Timestamp(0)).dt.total_seconds())
    if values.dtype.kind in "fib":
        return values.to_numpy(float)[:, None]
    return values.fillna("").to_numpy(object)[:, None]


@pytest.mark.parametrize("kind", KINDS)
def test_estimators_predict_the_same(kind, tmp_path):
    model, X, y = fitted(kind)
    runner = session(model, tmp_path, X)
    if isinstance(X, pd.DataFrame):
        X = customers(200, seed=1)[0]
        X.loc[:20, ["plan", "town"]] = "new"
        X.loc[15:30, ["income", "joined"]] = None
        X.loc[31:35, "plan"] = "N/A"
        X.loc[36:40, "income"] = 1e300
        assert [i.name for i in runner.get_inputs()] == [name for name in X if name != "same"]
        feed = {i.name: column(X[i.name]) for i in runner.get_inputs()}
    else:
        feed = {"X": X.toarray() if kind == "sparse" else X}
    prediction, *probabilities = runner.run(None, feed)
    assert prediction.shape == model.predict(X).shape
    if probabilities:
        np.testing.assert_allclose(probabilities[0], model.predict_proba(X), atol=1e-5)
        assert prediction.tolist() == model.predict(X).tolist()
    else:
        assert (abs(prediction - model.predict(X)) < 1e-4 * y.std(axis=0)).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("output", [*ACTIVATIONS, "softmax"])
def test_every_activation(output, dtype, tmp_path):
    net, X = every_activation(output, dtype)
    (found,) = session(net, tmp_path).run(["prediction"], {"X": X.astype(dtype)})
    tolerance = 1e-4 if dtype == "float32" else 1e-9
    np.testing.assert_allclose(found, net.predict(X), atol=tolerance, rtol=tolerance)


def test_an_input_stage(tmp_path):
    net, X = staged()
    feed = {
        name: np.float32(part)
        for name, part in X._replace(sparse=X.sparse.toarray())._asdict().items()
    }
    (found,) = session(net, tmp_path, X).run(None, feed | {"codes": X.codes})
    np.testing.assert_allclose(found, oracle.forward(net, X)[1], atol=1e-4)


def test_a_threshold_unit_fires_at_exactly_zero(tmp_path):
    net = nl.Network([2, 1], output="step")
    net.weights[0][...] = 1
    net.biases[0][...] = -2
    (found,) = session(net, tmp_path).run(None, {"X": np.float32([[1, 1], [1, 0]])})
    assert found.tolist() == [[1], [0]]


def test_awkward_names_are_kept_or_renamed_by_the_rule(tmp_path):
    model, X = awkward()
    runner = session(model, tmp_path, X)
    columns = json.loads(runner.get_modelmeta().custom_metadata_map["columns"])
    assert list(columns) == [*AWKWARD[:-2], "prediction_", "_"]
    labels, _ = runner.run(None, {name: column(X[old]) for name, old in columns.items()})
    assert labels.tolist() == model.predict(X).tolist()


def test_a_mismatch_is_an_error_and_keeps_the_old_file(tmp_path, monkeypatch):
    (tmp_path / "m.onnx").write_text("old")
    monkeypatch.setattr(onnx_model, "LEAK", 0.02)
    with pytest.raises(nl.ExportError, match="disagrees with the model"):
        nl.export(nl.Network([3, 5, 1], "leaky_relu", random_state=0), tmp_path / "m.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_without_onnx_runtime_the_report_says_so(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "NOT CHECKED" in str(nl.export(nl.Network([2, 1]), tmp_path / "m.onnx"))


@pytest.mark.parametrize(
    ("model", "name", "options", "said"),
    [
        ("m.nlet", "m.onnx", {}, "not str"),
        (nl.NetRegressor(), "m.onnx", {}, "not fitted"),
        (nl.Network([2, 1]), "m.txt", {}, "must end in"),
        (nl.Network([2, 1]), "m.onnx", {"integer": True}, "for C"),
        (nl.Network([2, 1]), "m.c", {"integer": True}, "give X"),
        (nl.Network([2, 1]), "m.c", {"bits": 4}, "8 or 16"),
        (nl.Network([2, 1]), "m.c", {"prefix": "a; b"}, "prefix must"),
        (nl.Network([2, 1]), 'm".c', {}, "cannot include"),
        (nl.Network([2, 1]), "m.c", {"X": np.ones((4, 3))}, "takes 2 columns"),
    ],
)
def test_bad_requests_write_nothing(model, name, options, said, tmp_path):
    with pytest.raises((ValueError, TypeError), match=said):
        nl.export(model, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
