"""A model as an ONNX graph, and running that graph."""

import json
from functools import reduce

import numpy as np

from neurolet.estimators.targets import Classes, Numbers
from neurolet.formats.description import (
    STEPWISE_EDGE,
    STEPWISE_LINES,
    Answers,
    Description,
    Rows,
    places_of,
)
from neurolet.formats.onnx_features import NOT_TEXT, Encoded, encode, input_type
from neurolet.formats.onnx_graph import Graph
from neurolet.kernels.layout import LEAK
from neurolet.network.network import Network

OUTPUTS = ("prediction", "probabilities")


def input_names(description: Description) -> dict[str, str]:
    """The graph's name for each input: its own, unless that cannot be."""
    names = [item.name for item in description.inputs]
    taken = {*names, *OUTPUTS}
    renamed = {}
    for name in names:
        new = NOT_TEXT.sub("_", name).replace("\0", "_") or "_"
        if new != name or name in OUTPUTS:
            while new in taken:
                new += "_"
            taken.add(new)
        renamed[name] = new
    return renamed


def onnx_bytes(description: Description) -> bytes:
    names = input_names(description)
    g = Graph([*names.values(), *OUTPUTS])
    encoded = encode(g, description, names)
    members = [g.cast(_last_sums(g, net, encoded), float) for net in description.networks]
    raw = reduce(lambda a, b: g("Add", a, b), members)
    metadata = {"columns": json.dumps({new: old for old, new in names.items()})}
    target = description.target
    n_outputs = description.n_outputs
    if isinstance(target, Classes):
        _classify(g, description, target, raw)
        metadata["classes"] = json.dumps(_labels(target).tolist())
    elif isinstance(target, Numbers):
        y = g("Exp", raw) if description.output == "exp" else raw
        y = g("Add", g("Mul", y, target.scale), target.centre)
        if target.flat:
            g.output("prediction", g("Reshape", y, np.array([-1])), float)
        else:
            g.output("prediction", y, float, n_outputs)
    else:
        y = _activate(g, description.output, raw, description.dtype, np.float64)
        g.output("prediction", g.cast(y, description.dtype), description.dtype, n_outputs)
    return g.finish(metadata)


def _last_sums(g: Graph, net: Network, encoded: Encoded) -> str:
    parts = [encoded.dense] if encoded.dense else []
    parts += (
        [_look_up(g, net.views("curve"), encoded.knots, encoded.fractions)] if encoded.knots else []
    )
    parts += [_look_up(g, net.views("category"), encoded.levels)] if encoded.levels else []
    layers = [g.side_by_side(parts)]
    for i, (weights, biases) in enumerate(zip(net.weights, net.biases, strict=True)):
        z = g("Gemm", g.side_by_side(layers[net.structure.sources[i] :]), weights, biases)
        if i + 1 == len(net.weights):
            break
        if net.activations[i] == "gained_silu":  # z × (1 - gain + gain × sigmoid(z))
            gains = net.gains[i + 1]
            layers.append(g("Mul", z, g("Add", g("Mul", g("Sigmoid", z), gains), 1 - gains)))
        else:
            layers.append(_activate(g, net.activations[i], z, net.dtype, net.dtype.type))
    return z


def _look_up(g: Graph, tables: tuple[np.ndarray, ...], rows: str, fractions: str = "") -> str:
    """All of one kind at once, from a stack of the tables padded to one width."""
    widths = np.array([table.shape[1] for table in tables])
    width = widths.max()
    stack = np.vstack([_widened(table, width) for table in tables])
    values = g("Gather", stack, rows)
    if fractions:
        values = g("Add", values, g("Mul", g("Gather", np.diff(stack, axis=0), rows), fractions))
    wanted = np.flatnonzero(np.arange(width) < widths[:, None])
    return g.columns(g("Flatten", values), width * len(tables), wanted)


def _widened(table: np.ndarray, width: int) -> np.ndarray:
    spare = width - table.shape[1]
    return np.pad(table, [(0, 0), (0, spare)]) if spare else table


def _activate(g: Graph, name: str, z: str, engine: np.dtype, number: type) -> str:
    """`z` holds `number`s. Only operators that ONNX Runtime has for double too are used."""
    match name:
        case "linear":
            return z
        case "relu" | "sigmoid" | "tanh" | "softmax":
            return g(name.title(), z)
        case "leaky_relu":
            return g("Max", z, g("Mul", z, number(LEAK)))
        case "silu" if number is np.float64:
            # Older ONNX Runtimes fuse the usual form into an operator that they lack for doubles.
            return g("Div", z, g("Add", g("Exp", g("Neg", z)), number(1)))
        case "silu":
            return g("Mul", z, g("Sigmoid", z))
        case "exp":
            limit = 87 if engine == np.float32 else 708
            return g("Exp", g("Clip", z, number(-limit), number(limit)))
        case "step" | "sign":
            return g(
                "Where", g("Less", z, number(0)), number(0 if name == "step" else -1), number(1)
            )
        case "stepwise_tanh":
            size = g("Abs", z)
            lines = [g("Add", g("Mul", size, number(a)), number(b)) for a, b in STEPWISE_LINES]
            t = g("Where", g("Greater", size, number(STEPWISE_EDGE)), number(1), g("Min", *lines))
            return g("Mul", t, g("Sign", z))
        case "stepwise_sigmoid":
            t = _activate(g, "stepwise_tanh", g("Mul", z, number(0.5)), engine, number)
            return g("Mul", g("Add", t, number(1)), number(0.5))
    raise ValueError(f"the activation {name!r} cannot be exported")


def _labels(target: Classes) -> np.ndarray:
    """The classes as int64, double, bool or, failing those, text."""
    labels = target.labels
    if labels.dtype.kind in "biuf" and np.all(labels < 2.0**63):
        return labels.astype({"b": bool, "f": float}.get(labels.dtype.kind, np.int64))
    texts = [label.decode() if isinstance(label, bytes) else str(label) for label in labels]
    return np.array([text.encode(errors="backslashreplace").decode() for text in texts], object)


def _classify(g: Graph, description: Description, target: Classes, raw: str) -> None:
    labels = _labels(target)
    if description.output == "softmax":
        probabilities = g("Softmax", raw)
        chosen = g("ArgMax", raw, axis=1, keepdims=0)
    else:
        probabilities = g("Sigmoid", g("Mul", raw, np.array([-1.0, 1.0])) if target.binary else raw)
        chosen = g.cast(g("Greater", raw, np.float64(description.yes_above)), np.int64)
    if target.multilabel:
        g.output("prediction", chosen, np.int64, len(labels))
    else:
        chosen = g("Reshape", chosen, np.array([-1]))
        g.output("prediction", g("Gather", labels, chosen), labels.dtype)
    g.output("probabilities", probabilities, float, len(labels))


def run_onnx(description: Description, graph: bytes, rows: Rows) -> Answers:
    """ONNX Runtime's answers."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    names = input_names(description)
    feed = {}
    for codes, matrix in ((False, rows.numbers), (True, rows.codes)):
        for item, place in description.places(codes):
            values = matrix[:, place : place + (item.width or 1)]
            if codes and item.column:
                levels = item.column.levels
                values = np.array([max(["", *levels], key=len) + " unseen", *levels], object)[
                    values
                ]
            feed[names[item.name]] = np.ascontiguousarray(values, input_type(description, item))
    prediction, *probabilities = session.run(None, feed)
    target = description.target
    if not isinstance(target, Classes):
        values = prediction.reshape(len(prediction), -1).astype(float)
        return Answers(values, np.empty((len(values), 0), int))
    return Answers(
        probabilities[0],
        prediction if target.multilabel else places_of(prediction, _labels(target)),
    )
