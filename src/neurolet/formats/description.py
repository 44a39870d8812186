"""Every model in the one form that the ONNX and C writers read.

    inputs -> numbers and codes -> blocks -> the sum of the members' logits -> output

The dense blocks' outputs lie one block after another, and whatever can be folded into weights
(input gains, a sparse matrix's table, each member's share) already is.
"""

import re
from collections.abc import Mapping
from functools import reduce
from itertools import pairwise
from operator import add
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from neurolet.encoding.blocks import FeatureBlock, Layout
from neurolet.encoding.categories import Embedding
from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.encoding.lagged import Lagged
from neurolet.encoding.numbers import Curve, Scaled
from neurolet.encoding.sources import sparse_rows
from neurolet.encoding.sparse import SparseBag
from neurolet.encoding.words import Words
from neurolet.formats.outputs import OUTPUTS, Answers, Output
from neurolet.io.column import Column
from neurolet.io.kinds import CATEGORY, NUMBER
from neurolet.kernels.layout import STEPWISE_OUTPUTS, STEPWISE_SUMS
from neurolet.model.ensemble import Ensemble, Member
from neurolet.model.fitted import fitted_model
from neurolet.model.rows import take
from neurolet.network.inputs import InputStage, check_inputs
from neurolet.network.network import Network

MAX_PARAMETERS = 20_000_000
MOST_CELLS = 4_000_000  # rows × columns that are read at once
NOT_IN_A_STRING = re.compile("[\0\ud800-\udfff]")  # like a space, each separates words

# Up to its edge, |stepwise_tanh(z)| is the least of these lines (slope, height) at |z|.
STEPWISE_EDGE = STEPWISE_SUMS[-1]
STEPWISE_LINES = [
    ((y1 - y0) / (x1 - x0), y0 - x0 * (y1 - y0) / (x1 - x0))
    for (x0, y0), (x1, y1) in pairwise([(0, 0), *zip(STEPWISE_SUMS, STEPWISE_OUTPUTS, strict=True)])
]

Emitter = TypeVar("Emitter")


class ExportError(ValueError):
    """The exported model could not be built, or does not predict what the model does."""


def emitter(table: Mapping[type, Emitter], part: object, form: str) -> Emitter:
    """The table's entry for a block or a head."""
    if type(part) not in table:
        raise ExportError(f"{form} cannot hold this model's {type(part).__name__}")
    return table[type(part)]


class Input(NamedTuple):
    """One column of a table or, with a `width`, several nameless ones."""

    name: str
    part: str  # the field of `Samples` that holds it
    start: int  # its first column there
    width: int = 0
    column: Column | None = None
    text: int | None = None  # if it is read word by word: its column of the samples' texts


class Samples(NamedTuple):
    """Rows of the inputs."""

    numbers: np.ndarray  # float64 (rows, numbers); NaN is a missing value
    codes: np.ndarray  # int32 (rows, codes)
    texts: np.ndarray  # str (rows, columns that are read word by word), which have codes too


class Layer(NamedTuple):
    """`reads` is among a member's units: the dense inputs, the look-ups, and each layer's own."""

    weights: np.ndarray
    biases: np.ndarray
    activation: str
    gains: np.ndarray | None
    reads: slice


class Folded(NamedTuple):
    """A member, with its share of the logits."""

    tables: dict[str, tuple[np.ndarray, ...]]  # by kind: "curve", "category" and "words"
    layers: list[Layer]


class Description:
    """A `Network` is described as an ensemble of one, whose encoder changes nothing."""

    def __init__(self, model: object) -> None:
        if isinstance(model, Network):
            self.ensemble = Ensemble(_plain_encoder(model.stage), [Member(model)])
            self.head = None
            self.output = Output(model.output, model.sizes[-1])
            self.inputs = _network_inputs(model.stage)
        else:
            model = fitted_model(model, "export")
            self.ensemble = model.ensemble
            self.head = model.head
            self.output = emitter(OUTPUTS, model.head, "an export")(model.head)
            self.inputs = _table_inputs(model.encoder)
        networks = self.ensemble.networks
        if (size := sum(len(net.parameters) for net in networks)) > MAX_PARAMETERS:
            raise ValueError(f"the model has {size:,} parameters; the limit is {MAX_PARAMETERS:,}")
        if not all(np.isfinite(net.parameters).all() for net in networks):
            raise ValueError("the model has NaN or infinity among its parameters")
        encoder = self.ensemble.encoder
        self.dtype = self.ensemble.dtype
        self.is_array = [(item.name, item.column) for item in self.inputs] == [("X", None)]
        self.n_numbers = sum(item.width or 1 for item in self.inputs if item.part == "numbers")
        self.n_codes = len(encoder.code_columns)
        self.categories = [item for item in self.inputs if item.column and item.part == "codes"]
        self.texts = [item for item in self.inputs if item.text is not None]
        self.places = np.arange(encoder.n_columns)
        if not self.is_array:
            numbers = np.append(encoder.number_columns, encoder.block(SparseBag).columns)
            self.places[numbers] = range(self.n_numbers)
            self.places[encoder.code_columns] = range(self.n_codes)
        self.layout, order = dense_layout(encoder)
        self.n_dense = len(order)
        self.members = [folded(member, order) for member in self.ensemble.members]

    def sources(self, block: FeatureBlock) -> np.ndarray:
        """The column of the numbers or codes that each of a block's outputs reads."""
        return self.places[block.columns]

    def affordable(self, n_rows: int) -> int:
        """Fewer rows of a very wide table."""
        return int(np.clip(MOST_CELLS // (self.n_numbers + 1), 16, n_rows))

    def read(self, X: object, most: int) -> tuple[Samples, np.ndarray, int]:
        """Up to `most` rows of the user's data, which rows they are, and how many there were."""
        ensemble = self.ensemble
        parsed = ensemble.parse(X) if self.head else _network_rows(ensemble.networks[0], X)
        if not (n_rows := len(parsed.numbers)):
            raise ValueError("X has no rows")
        in_order = self.layout.block(Lagged)
        order = np.arange(n_rows) if in_order else np.random.default_rng(0).permutation(n_rows)
        chosen = np.sort(order[: self.affordable(most)])
        parsed = take(parsed, chosen)
        numbers = np.zeros((len(chosen), self.n_numbers))
        listed = ensemble.encoder.number_columns[: parsed.numbers.shape[1]]
        numbers[:, self.places[listed]] = parsed.numbers
        texts = np.empty((len(chosen), len(self.texts)), object)
        if self.texts:
            for own, cells in zip(texts.T, ensemble.encoder.texts(X).values(), strict=True):
                own[:] = [NOT_IN_A_STRING.sub(" ", cells[row]) for row in chosen]
        elif parsed.sparse is not None:
            numbers[:, -parsed.sparse.shape[1] :] = parsed.sparse.toarray()
        return Samples(numbers, parsed.codes, texts), chosen, n_rows

    def parsed(self, samples: Samples) -> Parsed:
        encoder = self.ensemble.encoder
        numbers = np.ascontiguousarray(samples.numbers[:, self.places[encoder.number_columns]])
        if words := encoder.block(Words):
            found = map(words.presence, words.spans(), samples.texts.T.tolist())
            return Parsed(numbers, samples.codes, reduce(add, found))
        sparse = samples.numbers[:, self.sources(encoder.block(SparseBag))]
        return Parsed(numbers, samples.codes, sparse_rows(sparse) if sparse.size else None)

    def answers(self, samples: Samples, ensemble: Ensemble | None = None) -> Answers:
        """What the model says, by its own code; or what it would with another ensemble."""
        ensemble = ensemble or self.ensemble
        parsed = self.parsed(samples)
        if self.head is None:
            values = ensemble.networks[0].predict(ensemble.encode(parsed))
            return Answers.of(values, values, self.output)
        logits = ensemble.logits(parsed)
        return Answers.of(self.head.values(logits), self.head.decode(logits), self.output)


def _table_inputs(encoder: Encoder) -> list[Input]:
    used = [column for column in encoder.listed if column.used]
    if not encoder.named and all(column.kind == NUMBER for column in used):
        return [Input("X", "numbers", 0, encoder.n_columns)]
    inputs = []
    counts = {"numbers": 0, "codes": 0}
    texts = {encoder.listed[j].name: i for i, j in enumerate(encoder.block(Words).spans())}
    for column in used:
        part = "codes" if column.kind == CATEGORY else "numbers"
        inputs.append(Input(column.name, part, counts[part], 0, column, texts.get(column.name)))
        counts[part] += 1
    n_sparse = len(encoder.block(SparseBag))
    return inputs + [Input("sparse", "numbers", counts["numbers"], n_sparse)] * bool(n_sparse)


def _network_inputs(stage: InputStage) -> list[Input]:
    n_curves = len(stage.curves)
    inputs = [
        Input("dense" if stage.tables else "X", "numbers", 0, stage.dense),
        Input("positions", "numbers", stage.dense, n_curves),
        Input("codes", "codes", 0, len(stage.categories)),
        Input("sparse", "numbers", stage.dense + n_curves, stage.sparse[0] if stage.sparse else 0),
    ]
    return [item for item in inputs if item.width]


def _plain_encoder(stage: InputStage) -> Encoder:
    """Numbers are scaled by 1, and positions are places among the knots 0, 1, 2..."""
    n_numbers = stage.dense + len(stage.curves)
    columns = [Column("", NUMBER)] * n_numbers
    columns += [Column("", CATEGORY, levels=("",) * (n - 1)) for n, _ in stage.categories]
    n_sparse = stage.sparse[0] if stage.sparse else 0
    blocks = [
        Scaled.of([(j, 0, 1, 0) for j in range(stage.dense)]),
        Curve.of([(j, 0, 0, n, range(n)) for j, (n, _) in enumerate(stage.curves, stage.dense)]),
        Embedding.of([(j, n) for j, (n, _) in enumerate(stage.categories, n_numbers)]),
        SparseBag.of([(len(columns) + j, 1, 0) for j in range(n_sparse)]),
    ]
    return Encoder(columns, False, blocks)


def _network_rows(net: Network, X: object) -> Parsed:
    flat, n_rows = check_inputs(X, net.stage, net.dtype)
    dense, positions, codes = (
        part.reshape(n_rows, width) for part, width in zip(flat[:3], flat[-3:], strict=True)
    )
    n_sparse = net.stage.sparse[0] if net.stage.sparse else net.stage.dense - dense.shape[1]
    matrix = csr_array(flat[3:6], (n_rows, n_sparse)) if n_sparse else None
    return Parsed(np.hstack([dense, positions]), codes, matrix)


def dense_layout(encoder: Encoder) -> tuple[Layout, np.ndarray]:
    """The blocks, with a sparse matrix's among the scaled, and each dense output's old slot."""
    scaled = encoder.block(Scaled)
    bag = encoder.block(SparseBag)
    as_scaled = bag.columns, 0 * bag.gains, 1 / np.maximum(bag.gains, 1e-300), bag.bends
    joined = Scaled(*(np.r_[pair] for pair in zip(vars(scaled).values(), as_scaled, strict=True)))
    others = [block for block in encoder.blocks if type(block) not in (Scaled, SparseBag)]
    others.sort(key=lambda block: block.rank)
    slots = [encoder.slots(scaled), encoder.n_dense + encoder.slots(bag)]
    slots += [encoder.slots(block) for block in others if block.writes == "dense"]
    return Layout(encoder.listed, [joined, *others]), np.concatenate(slots)


def folded(member: Member, order: np.ndarray) -> Folded:
    """With dense inputs in `order`. The network inputs that those lack are words."""
    net = member.network
    stage = net.stage
    n_looked_up = stage.width - stage.dense - (stage.sparse[1] if stage.sparse else 0)
    n_words = stage.dense + (stage.sparse[0] if stage.sparse else 0) - len(order)
    tables = {"curve": net.views("curve"), "category": net.views("category")}
    if n_words:
        tables["words"] = net.views("sparse") or (np.eye(n_words, dtype=net.dtype),)
    n_added = len(order) + sum(t.shape[1] for own in tables.values() for t in own) - stage.width
    layers = []
    for i, (weights, biases) in enumerate(zip(net.weights, net.biases, strict=True)):
        share = member.weight if i + 1 == len(net.weights) else 1
        weights = share * weights.astype(float)
        reads = net.structure.reads(i)
        if reads.start == 0:
            weights[: stage.width] *= np.reshape(net.gains.get(0, 1), (-1, 1))
            ends = [stage.dense, stage.dense + n_looked_up, stage.width]
            dense, looked_up, sparse, hidden = np.split(weights, ends)
            if stage.sparse and not n_words:
                sparse = net.views("sparse")[0] @ sparse
            inputs = np.vstack([dense, sparse])
            weights = np.vstack([inputs[order], looked_up, inputs[len(order) :], hidden])
        reads = slice(reads.start and reads.start + n_added, reads.stop + n_added)
        arrays = weights.astype(net.dtype), (share * biases).astype(net.dtype)
        layers.append(Layer(*arrays, net.activations[i], net.gains.get(i + 1), reads))
    return Folded({kind: own for kind, own in tables.items() if own}, layers)
