"""A model as an ONNX graph, and running that graph."""

import json
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from neurolet.encoding.lagged import Lagged
from neurolet.formats.description import STEPWISE_EDGE, STEPWISE_LINES, Description, Folded, Samples
from neurolet.formats.onnx_blocks import EncoderGraph, input_type
from neurolet.formats.onnx_graph import Graph
from neurolet.formats.onnx_text import NOT_TEXT
from neurolet.formats.outputs import Answers, Output
from neurolet.kernels.layout import LEAK

TEXTS_AT_ONCE = 32  # rows; each takes as much memory as the longest
LARGEST_EXPONENTS = {np.float32: 87, np.float64: 708}


def _stepwise_tanh(g: Graph, z: str, c: type) -> str:
    size = g("Abs", z)
    least = g("Min", *(g("Add", g("Mul", size, c(a)), c(b)) for a, b in STEPWISE_LINES))
    return g("Mul", g("Where", g("Greater", size, c(STEPWISE_EDGE)), c(1), least), g("Sign", z))


def _silu(g: Graph, z: str, c: type) -> str:
    if c is np.float32:
        return g("Mul", z, g("Sigmoid", z))
    # Older ONNX Runtimes fuse the usual form into an operator that they lack for doubles.
    return g("Div", z, g("Add", g("Exp", g("Neg", z)), 1.0))


# `c` makes a constant of z's type. Only operators that ONNX Runtime has for double too are used.
ACTIVATIONS: dict[str, Callable[..., str]] = {
    "linear": lambda g, z, c: z,
    "relu": lambda g, z, c: g("Relu", z),
    "leaky_relu": lambda g, z, c: g("Max", z, g("Mul", z, c(LEAK))),
    "sigmoid": lambda g, z, c: g("Sigmoid", z),
    "tanh": lambda g, z, c: g("Tanh", z),
    "softmax": lambda g, z, c: g("Softmax", z),
    "silu": _silu,
    "gained_silu": lambda g, z, c, gains: g(
        "Mul", z, g("Add", g("Mul", g("Sigmoid", z), gains), 1 - gains)
    ),
    "exp": lambda g, z, c: g("Exp", g("Clip", z, c(-np.inf), c(LARGEST_EXPONENTS[c]))),
    "square": lambda g, z, c: g("Mul", z, z),
    "gaussian": lambda g, z, c: g("Exp", g("Neg", g("Mul", z, z))),
    "sine": lambda g, z, c: g("Sin", z),
    "cosine": lambda g, z, c: g.cast(g("Sin", g("Add", g.cast(z, float), np.pi / 2)), c),
    "softsign": lambda g, z, c: g("Div", z, g("Add", g("Abs", z), c(1))),
    "step": lambda g, z, c: g("Where", g("Less", z, c(0)), c(0), c(1)),
    "sign": lambda g, z, c: g("Where", g("Less", z, c(0)), c(-1), c(1)),
    "stepwise_tanh": _stepwise_tanh,
    "stepwise_sigmoid": lambda g, z, c: g(
        "Mul", g("Add", _stepwise_tanh(g, g("Mul", z, c(0.5)), c), c(1)), c(0.5)
    ),
}


def input_names(description: Description) -> dict[str, str]:
    """The graph's name for each input: its own, unless that cannot be."""
    names = [item.name for item in description.inputs]
    outputs = {"prediction", "probabilities", description.output.name}
    taken = {*names, *outputs}
    renamed = {}
    for name in names:
        new = NOT_TEXT.sub("_", name).replace("\0", "_") or "_"
        while new in taken and (new != name or name in outputs):
            new += "_"
        taken.add(new)
        renamed[name] = new
    return renamed


def onnx_bytes(description: Description) -> bytes:
    names = input_names(description)
    output = description.output
    g = EncoderGraph(description, names, ["prediction", output.name])
    terms = [_logits(g, member) for member in description.members]
    logits = reduce(partial(g, "Add"), [*terms, *filter(None, [g.encoded.get("offset")])])
    if output.pooled:
        logits = g("TopK", logits, [1])
    number = np.float64 if description.head else description.dtype.type
    logits = g.cast(logits, number)
    if output.largest_logit < np.inf:
        logits = g(
            "Where", g("Greater", logits, output.largest_logit), output.largest_logit, logits
        )
    signed = g("Mul", logits, [-1.0, 1.0]) if output.is_binary else logits
    values = ACTIVATIONS[output.link](g, signed, number)
    if output.scale is not None:
        values = g("Add", g("Mul", values, output.scale), output.centre)
    metadata = {"columns": json.dumps({new: old for old, new in names.items()})}
    if output.n_decisions:
        metadata["classes"] = json.dumps(_decide(g, output, logits).tolist())
    g.output(output.name, values, number, None if output.flat else output.n_values)
    return g.finish(metadata)


def _logits(g: EncoderGraph, member: Folded) -> str:
    dtype = g.description.dtype
    parts = [g.encoded["dense"]] if g.description.n_dense else []
    if curves := member.tables.get("curve"):
        low = g("Floor", g.encoded["positions"])
        fractions = g.cast(g("Sub", g.encoded["positions"], low), dtype)
        parts.append(_look_up(g, curves, g.cast(low, np.int64), g("Unsqueeze", fractions, [2])))
    if embeddings := member.tables.get("category"):
        starts = np.cumsum([0, *map(len, embeddings[:-1])])
        parts.append(_look_up(g, embeddings, g("Add", g.encoded["codes"], starts)))
    for table in member.tables.get("words", ()):
        parts.append(g("Flatten", g("MatMul", g.encoded["sparse"], g("Gather", table, g.tokens))))
    units = {0: g.side_by_side(parts)}  # each layer's, by where they start
    for layer in member.layers:
        sources = [value for start, value in units.items() if start >= layer.reads.start]
        z = g("Gemm", g.side_by_side(sources), layer.weights, layer.biases)
        if layer is not member.layers[-1]:
            gains = [] if layer.gains is None else [layer.gains]
            units[layer.reads.stop] = ACTIVATIONS[layer.activation](g, z, dtype.type, *gains)
    return g.cast(z, float)


def _look_up(g: Graph, tables: tuple[np.ndarray, ...], rows: str, fractions: str = "") -> str:
    """All of one kind at once, from a stack of the tables padded to one width."""
    widths = np.array([table.shape[1] for table in tables])
    width = widths.max()
    stack = np.vstack(
        [
            t if n == 0 else np.pad(t, [(0, 0), (0, n)])
            for t, n in zip(tables, width - widths, strict=True)
        ]
    )
    values = g("Gather", stack, rows)
    if fractions:
        rises = g("Gather", np.diff(stack, axis=0, append=stack[-1:]), rows)
        values = g("Add", values, g("Mul", rises, fractions))
    wanted = np.flatnonzero(np.arange(width) < widths[:, None])
    return g.columns(g("Flatten", values), width * len(tables), wanted)


def _labels(labels: np.ndarray) -> np.ndarray:
    """The classes as int64, double, bool or, failing those, text."""
    if labels.dtype.kind in "biuf" and np.all(labels < 2.0**63):
        return labels.astype({"b": bool, "f": float}.get(labels.dtype.kind, np.int64))
    texts = [x.decode(errors="backslashreplace") if isinstance(x, bytes) else x for x in labels]
    return np.array([str(text).encode(errors="backslashreplace").decode() for text in texts], "O")


def _decide(g: Graph, output: Output, logits: str) -> np.ndarray:
    """Add a classifier's prediction, and return its classes."""
    if output.threshold is None:
        chosen = g("ArgMax", logits, axis=1)
    else:
        chosen = g.cast(g("Greater", logits, output.threshold_logit), np.int64)
    if output.labels is None:
        g.output("prediction", chosen, np.int64, output.n_values)
        return np.arange(output.n_values)
    labels = _labels(output.labels)
    g.output("prediction", g("Gather", labels, chosen), labels.dtype, None)
    return labels


def run_onnx(description: Description, graph: bytes, samples: Samples) -> Answers:
    """ONNX Runtime's answers."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    feed = {}
    for item, name in zip(description.inputs, input_names(description).values(), strict=True):
        values = getattr(samples, item.part)[:, item.start :][:, : item.width or 1]
        if item.text is not None:
            values = samples.texts[:, [item.text]]
        elif item.part == "codes" and item.column:
            unseen = max(["", *item.column.levels], key=len) + " unseen"
            values = np.array([unseen, *item.column.levels], object)[values]
        feed[name] = np.ascontiguousarray(values, input_type(description, item))
    n_rows = len(samples.numbers)
    step = TEXTS_AT_ONCE if description.texts and not description.layout.block(Lagged) else n_rows
    batches = ({k: v[i : i + step] for k, v in feed.items()} for i in range(0, n_rows, step))
    found = list(map(np.concatenate, zip(*(session.run(None, b) for b in batches), strict=True)))
    output = description.output
    if output.labels is not None:
        output = output._replace(labels=_labels(output.labels))
    return Answers.of(found[-1], found[0], output)
