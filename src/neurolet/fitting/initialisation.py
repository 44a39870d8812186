"""A member's network, and its weights before training."""

import numpy as np

from neurolet.encoding.encoder import Encoder
from neurolet.fitting.constraints import column_directions, constrain
from neurolet.fitting.table import Table
from neurolet.model.config import Config
from neurolet.model.rows import take
from neurolet.network.inputs import InputStage
from neurolet.network.monotonic import bounds
from neurolet.network.network import Network
from neurolet.network.structure import Group

SAMPLE_ROWS = 256
CURVE_UNITS = 36
EMBEDDING_UNITS = 96  # shared among the columns, each getting 3 to 8
WORDS_WIDTH = 8  # of the table of words, where there are no effects to stand for them
WIDE_SPARSE = 256  # more sparse columns go through a table, whose cost follows the non-zeros


def input_stage(encoder: Encoder, config: Config) -> InputStage:
    sparse = None
    if encoder.n_sparse and encoder.listed:
        sparse = (encoder.n_sparse, WORDS_WIDTH)
    elif encoder.n_sparse > WIDE_SPARSE:
        sparse = (encoder.n_sparse, (*config.hidden_layer_sizes, 1)[0])
    curve_width = _share(CURVE_UNITS, len(encoder.n_knots))
    embedding_width = _share(EMBEDDING_UNITS, len(encoder.n_levels))
    return InputStage(
        encoder.n_dense if sparse else encoder.n_dense + encoder.n_sparse,
        tuple((knots, curve_width) for knots in encoder.n_knots),
        tuple((levels, min(levels, embedding_width)) for levels in encoder.n_levels),
        sparse,
        scaled=config.curves and not sparse,
    )


def _share(n_units: int, n_columns: int) -> int:
    return min(max(n_units // max(1, n_columns), 3), 8)


def new_network(
    table: Table,
    config: Config,
    rows: np.ndarray,
    random: np.random.Generator,
    start: Network | None = None,
) -> Network:
    """A network that predicts the prior or, if given, what the narrower `start` does."""
    if start and start.sizes[1:-1] == config.hidden_layer_sizes:
        return start.copy()
    net = _untrained(table, config, rows, random)
    if start:
        for view in (*net.weights, *net.biases):
            view *= 0.5  # trained units have smaller sums than new ones
        for new, old in zip(net.weights, start.weights, strict=True):
            new[:, : old.shape[1]] = 0
        for new_group, old_group in zip(net.structure.groups, start.structure.groups, strict=True):
            corner = tuple(map(slice, old_group.shape))
            new_group.of(net.parameters)[corner] = old_group.of(start.parameters)
    return net


def _untrained(
    table: Table, config: Config, rows: np.ndarray, random: np.random.Generator
) -> Network:
    """Each hidden unit has its kink inside the data."""
    sizes = [input_stage(table.encoder, config), *config.hidden_layer_sizes, table.head.n_outputs]
    net = Network(
        sizes, config.activation, table.head.output, dtype=config.dtype, random_state=random
    )
    for lookup in net.views("category"):
        lookup *= 0.3
        lookup[0] = 0  # training may never meet the code for an unseen level
    for lookup in net.views("curve"):
        lookup[...] = _wave(len(lookup), lookup.shape[1], random)
    constrain(net, table.encoder, column_directions(table.encoder, config), random)
    sample = take(table.inputs, random.choice(rows, SAMPLE_ROWS))
    lower, upper = (net.views("weights", bound) for bound in bounds(net))
    for i, (weights, biases) in enumerate(zip(net.weights[:-1], net.biases[:-1], strict=True)):
        layer = Network(weights.shape, bias=False, dtype=net.dtype, random_state=random)
        layer.weights[0][...] = layer.weights[0].clip(lower[i], upper[i])
        sums = layer.predict(net.units(sample, n_jobs=1)[:, net.structure.reads(i)], n_jobs=1)
        spread = sums.std(axis=0)
        # Among few distinct rows a unit's sum may hardly vary by chance; that must not be blown up.
        spread = np.maximum(spread, 0.2 * spread.mean())
        spread[spread < 1e-4] = 1
        weights[...] = layer.weights[0] / spread
        picks = random.integers(SAMPLE_ROWS, size=(3, len(biases)))
        biases[...] = -np.take_along_axis(sums, picks, axis=0).mean(axis=0) / spread
    if net.stage.sparse:  # its random start tells rows apart, and must not be blown up
        first = net.weights[0]
        first /= np.sqrt(len(first)) * (first.std() or 1)
    net.weights[-1][...] = 0
    net.biases[-1][...] = table.prior(rows)
    return net


def _wave(n_knots: int, width: int, random: np.random.Generator) -> np.ndarray:
    """Curves that start as unlike waves tell apart more parts of a column than flat ones do."""
    along = np.linspace(0, np.pi, n_knots)[:, None]
    return 0.3 * np.cos(along * random.uniform(0.5, 4, width) + random.uniform(0, 2 * np.pi, width))


def rate_multipliers(config: Config, group: Group) -> tuple[float, float]:
    """Each group's multiples of the learning rate and of the decay."""
    if group.kind == "weights":
        return group.shape[0] ** -0.5 * (config.first_layer_rate if group.layer == 1 else 1), 1
    if group.kind == "gains" and group.layer == 0:
        return 6, 1  # quick, so that useless columns fade out early
    if group.kind == "curve":
        return 0.1 * min(1, 32 / group.shape[0]) ** 0.35, 1
    if group.kind == "category":
        return 0.3, 1
    if group.kind == "sparse":  # a row adds up many of these, and Adam moves rare ones as far
        return 0.015, 1
    return 0.3 if group.kind == "gains" else 0.15, 0
