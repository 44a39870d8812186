"""Reading and encoding tables; saving, loading, exporting and importing models."""

import gzip
import subprocess
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from scipy.io.arff import loadarff
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import neurolet as nl
from neurolet.encoding.encoder import Encoder, Summary
from sweep_cases import peers
from sweep_cases.data import csv_file, fitted, fitted_peer, numbers, table
from sweep_cases.registry import case


@case("read CSV", "polars", ["plain", "wide", "text"])
def read_csv(kind, scale):
    path = csv_file(kind, scale, 2 if kind == "wide" else 10)
    return partial(nl.read_table, path), partial(pl.read_csv, path)


@case("read", "polars", ["gzip", "Parquet", "xlsx"])
def read_other(form, scale):
    path, source = Path("table"), csv_file("plain", scale, 10)
    if form == "gzip":
        path.write_bytes(gzip.compress(source.read_bytes(), 1))
    elif form == "Parquet":
        pl.read_csv(source).write_parquet(path)
    else:
        pl.read_csv(source, n_rows=500 * scale).write_excel(path := Path("table.xlsx"))
    peer = {"gzip": pl.read_csv, "Parquet": pl.read_parquet, "xlsx": pl.read_excel}[form]
    return partial(nl.read_table, path), partial(peer, path)


@case("read", "polars", ["JSON", "JSON lines"])
def read_json(form, scale):
    frame = table("plain", scale, 2)[0]
    (frame.write_json if form == "JSON" else frame.write_ndjson)("a.json")
    peer = pl.read_json if form == "JSON" else pl.read_ndjson
    return partial(nl.read_table, "a.json"), partial(peer, "a.json")


@case("read ARFF", "SciPy")
def read_arff(scale):
    X, _ = numbers(2000 * scale, 12)
    lines = ["@relation a", *(f"@attribute x{j} numeric" for j in range(12)), "@data"]
    np.savetxt("a.arff", X, "%g", ",", header="\n".join(lines), comments="")
    return partial(nl.read_table, "a.arff"), partial(loadarff, "a.arff")


@case("read libsvm", "scikit-learn")
def read_libsvm(scale):
    X, y = numbers(2000 * scale, 40)
    dump_svmlight_file(X * (X > 0.5), y, "a.svm", zero_based=False)
    return partial(nl.read_table, "a.svm"), partial(load_svmlight_file, "a.svm")


@case("encode", "scikit-learn", ["plain", "wide", "sparse", "text"])
def encode(kind, scale):
    X, _ = table(kind, scale, 1 if kind == "wide" else 4)
    return (
        lambda: Encoder.from_summary(Summary.of(X)).transform(X),
        partial(peers.encoder(X).fit_transform, X),
    )


@case("save", "joblib", ["wide", "text"])
def save(kind, scale):
    model = fitted(kind, scale)[0]
    return partial(nl.save, model, "a.nlet"), partial(joblib.dump, model, "a.joblib")


@case("load", "joblib", ["wide", "text"])
def load(kind, scale):
    for write in save(kind, scale):
        write()
    return partial(nl.load, "a.nlet"), partial(joblib.load, "a.joblib")


@case(
    "export ONNX", "skl2onnx, networks only", ["wide", "sparse", "text", "classes", "prose", "ids"]
)
def export_onnx(kind, scale):
    model, peer = fitted(kind, scale)[0], fitted_peer(kind, scale)
    return partial(nl.export, model, "a.onnx"), partial(peers.to_onnx, peer)


def print_and_compile(networks):
    for net in networks:
        ",".join(map("{:.9g}".format, net.parameters.tolist()))
    subprocess.run(["cc", "-O2", "-c", "a.c"], check=True)


@case(
    "export C",
    "print the weights, and compile the result once",
    ["text", "targets", "integer", "prose", "ids", "claims"],
)
def export_c(kind, scale):
    integer = kind == "integer"
    model, X, _ = fitted("targets" if integer else kind, scale)
    return (
        partial(nl.export, model, "a.c", X if integer else None, integer=integer),
        partial(print_and_compile, model.networks_),
    )


@case("from_sklearn", "copy it, and predict its rows")
def from_sklearn(scale):
    X, y = numbers(500, 50 * scale)
    net = peers.mlp(y, (100,), 1).fit(X, y)
    return partial(nl.from_sklearn, net, X), lambda: (clone(net), net.predict(X))


@case("read_fann_data", "NumPy")
def read_fann_data(scale):
    X, _ = numbers(2000 * scale, 12)
    np.savetxt("a.train", X, "%g", header=f"{len(X)} 11 1", comments="")
    return partial(nl.read_fann_data, "a.train"), partial(np.loadtxt, "a.train", skiprows=1)


@case("read_fann", "split and convert its numbers")
def read_fann(scale):
    n, hidden = 40 * scale, 50
    neurons = ["(0, 0, 0)"] * (n + 1) + [f"({n + 1}, 3, 0.5)"] * hidden + ["(0, 3, 0)"]
    neurons += [f"({hidden + 1}, 0, 1)", "(0, 0, 0)"]
    sources = [*range(n + 1)] * hidden + [*range(n + 1, n + hidden + 2)]
    links = " ".join(f"({source}, {np.sin(i):.20e})" for i, source in enumerate(sources))
    Path("a.net").write_text(
        f"FANN_FLO_2.1\nnum_layers=3\nnetwork_type=0\nlayer_sizes={n + 1} {hidden + 1} 2\n"
        f"neurons (num_inputs, activation_function, activation_steepness)={' '.join(neurons)}\n"
        f"connections (connected_to_neuron, weight)={links}\n"
    )
    bare = str.maketrans("(),", "   ")
    return partial(nl.read_fann, "a.net"), lambda: np.array(links.translate(bare).split(), float)
