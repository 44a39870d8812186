"""Any model in the one form that the ONNX and C writers read.

    inputs -> numbers and codes -> features -> the sum of the networks' last sums -> answers

Whatever can be folded into weights (input gains, a sparse table, mixing) already is, and features
of one operation lie together, so that a writer needs one step for each operation.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logit

from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.encoding.features import CODE, CURVE, FEATURE, PRODUCT, SCALED, encode_rows, plain_run
from neurolet.encoding.storage import reads_codes
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.targets import Classes, Numbers
from neurolet.io.column import Column
from neurolet.io.kinds import CATEGORY, NUMBER
from neurolet.kernels.layout import STEPWISE_OUTPUTS, STEPWISE_SUMS
from neurolet.network.inputs import Inputs, InputStage, check_inputs
from neurolet.network.network import Network

CODES = "codes"  # the kind of a bare network's block of integer codes
MAX_PARAMETERS = 20_000_000

# Up to its edge, |stepwise_tanh(z)| is the least of these lines (slope, height) at |z|.
STEPWISE_EDGE = STEPWISE_SUMS[-1]
STEPWISE_LINES = [
    ((y1 - y0) / (x1 - x0), y0 - x0 * (y1 - y0) / (x1 - x0))
    for (x0, y0), (x1, y1) in pairwise([(0, 0), *zip(STEPWISE_SUMS, STEPWISE_OUTPUTS, strict=True)])
]


class Input(NamedTuple):
    """One column of a table or, with a `width`, a block of nameless ones."""

    name: str
    kind: str
    width: int | None = None
    column: Column | None = None

    @property
    def is_code(self) -> bool:
        return self.kind in (CATEGORY, CODES)

    @property
    def spellings(self) -> dict[str, int]:
        """The code of each text that a category knows, words for a gap and "1.0" included."""
        assert self.column is not None
        whole = [f"{level}.0" for level in self.column.levels if level.lstrip("-").isdecimal()]
        return {text: self.column.code_of(text) for text in ["", *self.column.codes, *whole]}


class Rows(NamedTuple):
    """The inputs of each sort, side by side."""

    numbers: np.ndarray  # float64 (rows, numbers); NaN is a gap
    codes: np.ndarray  # int32 (rows, codes)

    def take(self, which: Any) -> "Rows":
        return Rows(self.numbers[which], self.codes[which])


class Answers(NamedTuple):
    values: np.ndarray  # (rows, values): probabilities, or numbers in the user's units
    decisions: np.ndarray  # (rows, decisions): a class's place, a 0 or 1 a label, or nothing


@dataclass(frozen=True)
class Description:
    """`features` and `knots` are as in tables/features.py, except that none has a period: each of
    `cycles` appends a number, `numbers[source]` modulo `period`, which features read instead.
    """

    model: Any
    inputs: list[Input]
    cycles: list[tuple[int, float]]
    features: np.ndarray
    knots: np.ndarray
    networks: list[Network]
    target: Numbers | Classes | None  # None for a bare network

    @property
    def dtype(self) -> np.dtype:
        return self.networks[0].dtype

    @property
    def output(self) -> str:
        return self.networks[0].output

    @property
    def n_outputs(self) -> int:
        return self.networks[0].sizes[-1]

    @property
    def n_values(self) -> int:
        return len(self.target.labels) if isinstance(self.target, Classes) else self.n_outputs

    @property
    def n_decisions(self) -> int:
        if not isinstance(self.target, Classes):
            return 0
        return self.n_outputs if self.target.multilabel else 1

    @property
    def yes_above(self) -> float:
        """A sigmoid classifier's threshold, as a raw output."""
        assert isinstance(self.target, Classes)
        return max(float(logit(self.target.threshold)), -745.0)

    def places(self, codes: bool) -> list[tuple[Input, int]]:
        """The inputs of one sort, each with its first place in `Rows`."""
        inputs = [item for item in self.inputs if item.is_code == codes]
        starts = np.cumsum([0, *(item.width or 1 for item in inputs)]).tolist()
        return list(zip(inputs, starts, strict=False))

    def count(self, codes: bool) -> int:
        return sum(item.width or 1 for item, _ in self.places(codes))

    def select(self, operation: int) -> np.ndarray:
        return self.features[self.features["operation"] == operation]

    def with_cycles(self, numbers: np.ndarray) -> np.ndarray:
        return np.column_stack([numbers, *(numbers[:, j] % period for j, period in self.cycles)])

    def encode(self, rows: Rows) -> Inputs:
        """What `networks` take."""
        stage = self.networks[0].stage
        n_rows = len(rows.numbers)
        dense = np.empty((n_rows, stage.dense), self.dtype)
        positions = np.empty((n_rows, len(stage.curves)), np.float32)
        embedded = np.empty((n_rows, len(stage.categories)), np.int32)
        numbers = np.array(self.with_cycles(rows.numbers), order="C")
        codes = rows.codes.copy()
        numbers.flags.writeable = codes.flags.writeable = False  # as the encoder compiles it
        table = self.features, plain_run(self.features), self.knots
        encode_rows(numbers, codes, len(numbers), *table, dense, positions, embedded)
        return Inputs(dense, positions, embedded)

    def read(self, X: Any, most: int) -> tuple[Rows, np.ndarray, int]:
        """Up to `most` rows of the user's data, which rows they are, and how many there were."""
        if self.target is None:
            parts, n_rows = _network_parts(self.model, X)
        else:
            parts = self.model.encoder_.parse(X)
            n_rows = len(parts.numbers)
        if n_rows == 0:
            raise ValueError("X has no rows")
        chosen = np.sort(np.random.default_rng(0).permutation(n_rows)[:most])
        numbers = parts.numbers[chosen]
        if parts.sparse is not None:
            numbers = np.hstack([numbers, parts.sparse[chosen].toarray()])
        elif self.target is not None and self.inputs[0].width:
            numbers = np.zeros((len(chosen), self.inputs[0].width))
            numbers[:, self.model.encoder_.number_columns] = parts.numbers[chosen]
        return Rows(numbers, parts.codes[chosen]), chosen, n_rows

    def answers(self, rows: Rows) -> Answers:
        """What the model itself says, by its own code."""
        numbers = rows.numbers
        none = np.empty((len(rows.numbers), 0), np.int64)
        if self.target is None:
            stage = self.model.stage
            dense, positions, rest = np.split(
                numbers, np.cumsum([stage.dense, len(stage.curves)]), 1
            )
            X = Inputs(dense, positions, rows.codes, csr_array(rest) if stage.sparse else None)
            return Answers(self.model.predict(X).astype(float), none)
        encoder = self.model.encoder_
        if encoder.n_sparse:
            parsed = encoder.parse(numbers)
        else:
            used = encoder.number_columns if self.inputs[0].width else slice(None)
            parsed = Parsed(np.ascontiguousarray(numbers[:, used]), rows.codes)
        predicted = self.model.predict(parsed)
        if isinstance(self.target, Numbers):
            return Answers(predicted.reshape(len(numbers), -1), none)
        decisions = (
            predicted if self.target.multilabel else places_of(predicted, self.target.labels)
        )
        return Answers(self.model.predict_proba(parsed), decisions)


def places_of(found: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(rows, 1): the place of each label found among `labels`, or -1."""
    places = {label: i for i, label in enumerate(labels.tolist())}
    return np.array([[places.get(label, -1)] for label in found.tolist()])


def describe(model: Any) -> Description:
    if isinstance(model, Network):
        networks = [model]
        mixing = np.ones(1)
        target = None
        knots = _counting_knots(model.stage)
        inputs, features = _network_inputs(model.stage)
    elif isinstance(model, NetEstimator):
        networks = model.networks_
        mixing = model.mixing_
        target = model.target_
        (inputs, features) = _encoder_inputs(model.encoder_)
        knots = model.encoder_.knots
    else:
        raise TypeError(
            f"export takes a Network, NetClassifier or NetRegressor and then a path, not "
            f"{type(model).__name__}; from_sklearn and read_fann convert other models"
        )
    if (size := sum(len(net.parameters) for net in networks)) > MAX_PARAMETERS:
        raise ValueError(f"the model has {size:,} parameters; export's limit is {MAX_PARAMETERS:,}")
    if not all(np.isfinite(net.parameters).all() for net in networks):
        raise ValueError("the model has NaN or infinity among its parameters")
    cycles = _take_out_cycles(features, sum(i.width or 1 for i in inputs if not i.is_code))
    features, order = _by_operation(features)
    networks = [_folded(net, order, share) for net, share in zip(networks, mixing, strict=True)]
    return Description(model, inputs, cycles, features, knots, networks, target)


def _features(operation: int, sources: Any, **fields: Any) -> np.ndarray:
    features = np.zeros(len(sources), FEATURE)
    for name, values in {"operation": operation, "source": sources, "scale": 1, **fields}.items():
        features[name] = values
    return features


def _encoder_inputs(encoder: Encoder) -> tuple[list[Input], np.ndarray]:
    block = [Input("X", NUMBER, encoder.n_columns)]
    if encoder.n_sparse:
        gain, bend = encoder.sparse_scaling
        scale = 1 / np.maximum(gain, 1e-300)
        return block, _features(SCALED, range(encoder.n_sparse), scale=scale, bend=bend)
    features = encoder.features.copy()
    used = [c for c in encoder.columns if c.used]
    if encoder.named or any(column.kind != NUMBER for column in used):
        return [Input(column.name, column.kind, None, column) for column in used], features
    features["source"] = encoder.number_columns[features["source"]]
    return block, features


def _network_inputs(stage: InputStage) -> tuple[list[Input], np.ndarray]:
    """Plain numbers are features that scale by 1, and positions are places among 0, 1, 2..."""
    n_curves = len(stage.curves)
    n_sparse = stage.sparse[0] if stage.sparse else 0
    blocks = [
        Input("dense" if stage.tables else "X", NUMBER, stage.dense),
        Input("positions", NUMBER, n_curves),
        Input("codes", CODES, len(stage.categories)),
        Input("sparse", NUMBER, n_sparse),
    ]
    positions = stage.dense + np.arange(n_curves)
    counts = np.array([count for count, _ in stage.curves], int)
    features = [
        _features(SCALED, np.delete(np.arange(stage.dense + n_curves + n_sparse), positions)),
        _features(CURVE, positions, first=np.cumsum(counts) - counts, count=counts),
        _features(CODE, range(len(stage.categories)), count=[n for n, _ in stage.categories]),
    ]
    return [block for block in blocks if block.width], np.concatenate(features, dtype=FEATURE)


def _counting_knots(stage: InputStage) -> np.ndarray:
    return np.array([knot for count, _ in stage.curves for knot in range(count)], float)


def _network_parts(net: Network, X: Any) -> tuple[Parsed, int]:
    flat, n_rows = check_inputs(X, net.stage, net.dtype)
    dense, positions, codes = (
        part.reshape(n_rows, width) for part, width in zip(flat[:3], flat[-3:], strict=True)
    )
    n_sparse = net.stage.sparse[0] if net.stage.sparse else net.stage.dense - dense.shape[1]
    matrix = csr_array(flat[3:6], (n_rows, n_sparse)) if n_sparse else None
    return Parsed(np.hstack([dense, positions]).astype(float), codes, matrix), n_rows


def _take_out_cycles(features: np.ndarray, n_numbers: int) -> list[tuple[int, float]]:
    cycles: dict[tuple[int, float], int] = {}
    for i in np.flatnonzero((features["period"] != 0) & ~reads_codes(features)):
        cycle = int(features["source"][i]), float(features["period"][i])
        features["source"][i] = cycles.setdefault(cycle, n_numbers + len(cycles))
    features["period"] = 0
    return list(cycles)


def _by_operation(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted features, and the old slot of each dense one."""
    order = np.argsort(features["operation"], kind="stable")
    features = features[order]
    operations = features["operation"]
    for output in (operations < CURVE, operations == CURVE, operations == CODE):
        features["slot"][output] = np.arange(np.count_nonzero(output))
    old_slots = order[operations < CURVE]
    for factor in ("first", "count"):
        products = operations == PRODUCT
        features[factor][products] = np.argsort(old_slots)[features[factor][products]]
    return features, old_slots


def _folded(net: Network, order: np.ndarray, share: float) -> Network:
    """`share` times the network's sums, from dense inputs in `order`, curves and categories."""
    stage = replace(net.stage, dense=len(order), sparse=None, scaled=False)
    sources = list(net.structure.sources)
    folded = Network(
        [stage, *net.sizes[1:]],
        net.activations[:-1],
        net.output,
        shortcuts=sources,
        dtype=net.dtype,
    )
    for table, old in zip(folded.tables, net.tables, strict=False):
        table[...] = old
    for layer, gains in folded.gains.items():
        gains[...] = net.gains[layer]
    for i, (weights, biases) in enumerate(zip(net.weights, net.biases, strict=True)):
        factor = share if i == len(sources) - 1 else 1
        weights = weights.astype(float) if sources[i] else _from_plain_stage(net, weights, order)
        folded.weights[i][...] = weights * factor
        folded.biases[i][...] = biases * factor
    return folded


def _from_plain_stage(net: Network, weights: np.ndarray, order: np.ndarray) -> np.ndarray:
    stage = net.stage
    weights = weights.astype(float)
    weights[: stage.width] *= np.reshape(net.gains.get(0, 1), (-1, 1))
    first_sparse = stage.width - (stage.sparse[1] if stage.sparse else 0)
    dense, tables, sparse, hidden = np.split(weights, [stage.dense, first_sparse, stage.width])
    dense = np.vstack([dense, *(table @ sparse for table in net.views("sparse"))])
    return np.vstack([dense[order], tables, hidden])
