"""The designs that a forecaster tries, and training one on its own predictions."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neurolet.fitting.forecasters.panel import SAMPLE_ROWS, Panel, ridge
from neurolet.fitting.initialisation import _wave
from neurolet.forecasting.forecaster import Member
from neurolet.network.examples import Examples
from neurolet.network.inputs import InputStage
from neurolet.network.losses import Loss
from neurolet.network.network import Network
from neurolet.network.structure import Group
from neurolet.training.descent import Adam, Descent
from neurolet.training.schedules import warm_cosine

RIDGE = 1e-3
KEPT = 0.97  # of the last output: where a design that reverts to a level starts
TABLE_WIDTH = 4
RUNS = 32  # in a batch
USUAL_ROWS = 30_000  # more get up to three times the updates
RATES = {"biases": 0.15, "curve": 0.1, "category": 0.3, "sparse": 0.015}


class Design(NamedTuple):
    """How a member reads the past, and how it is trained.

    Attributes:
        memory: "drifting" sees only changes, so it goes on from any level; "reverting" sees the
            level too, as a plant needs; "none" sees only the known inputs and their past.
        updates, epochs: The most of each.
        reach: Windows that begin further back are not read.
        unrolled: The most steps that an error is sent back through.
        solved: Whether it starts from the one-step linear model.
        tables: Whether it reads curves, embeddings and the trend.
    """

    memory: str
    hidden: tuple[int, ...]
    updates: int
    rate: float
    epochs: int = 1000
    reach: float = math.inf
    unrolled: int = 64
    solved: bool = False
    tables: bool = False
    decay: float = 0.03


DESIGNS = {
    "smoothing": Design("drifting", (), 0, 0),
    "linear, drifting": Design("drifting", (), 400, 0.01, solved=True),
    "linear, reverting": Design("reverting", (), 400, 0.01, solved=True),
    "network, drifting": Design("drifting", (32,), 500, 0.03, solved=True),
    "network, short": Design("reverting", (24, 24), 2000, 0.2, 4000, 4, 16, solved=True),
    "network, medium": Design("reverting", (32,), 700, 0.3, 4000, 16, decay=0.15),
    "network, cautious": Design("reverting", (32,), 600, 0.3, 4000, 32, decay=0.4),
    "network, long": Design("reverting", (32,), 800, 0.2, 2000),
    "network, tables": Design("reverting", (32,), 800, 0.1, tables=True),
    "network, inputs only": Design("none", (64, 64), 10_000, 0.07, 60, unrolled=1, tables=True),
}


def designs_for(panel: Panel) -> list[str]:
    lags = panel.features.lags
    encoder = panel.features.timeline.encoder
    has_inputs = encoder.n_dense or encoder.n_levels or encoder.n_sparse
    return [
        name
        for name, design in DESIGNS.items()
        if (has_inputs or not design.tables)
        and (design.reach == math.inf or (design.reach < lags.count and not lags.seasons))
    ]


def train(name: str, panel: Panel, learned: np.ndarray, seed: list[int]) -> Member:
    """`learned` marks the places whose outputs it may learn from."""
    design = DESIGNS[name]
    random = np.random.default_rng(seed)
    lags = panel.features.lags
    starts = panel.starts(learned)
    net = _network(design, panel, random)
    carry, error = _start(design, net, panel, random.permutation(starts)[:SAMPLE_ROWS])
    member = Member(name, net, carry)

    def multipliers(group: Group) -> tuple[float, float]:
        rate = RATES.get(group.kind, group.shape[0] ** -0.5)
        if group.layer == len(net.weights):  # its steps suit the error that is left
            return rate * error, 0.0
        return rate, float(group.kind != "biases")

    two_seasons = max(2 * lags.seasons[-1], 12) if lags.seasons else math.inf
    n_steps = int(min(design.unrolled, two_seasons, panel.length // 4))
    n_updates = design.updates * np.clip(math.sqrt(len(starts) / USUAL_ROWS), 1, 3)
    n_updates = min(n_updates, max(100, design.epochs * len(starts) / (n_steps * RUNS)))
    delta = error * max(1, math.sqrt(n_steps) / 2)
    examples = Examples(
        net, member.reads(panel.inputs), panel.outputs, Loss("huber", delta), learned
    )
    engine = member.engine(panel.features, panel.grid)
    rule = Adam(design.rate, 0.9, 0.985, weight_decay=design.decay)
    descent = Descent(
        engine, rule, {"seed": 0}, RUNS, schedule=warm_cosine, rate_multipliers=multipliers
    )
    for begin, end in pairwise((0, 0.1, 0.25, 0.5, 1) if n_updates else ()):
        engine.n_steps = math.ceil(n_steps * min(1, begin + end))  # short runs are steadier
        engine.largest_error = 4 * engine.n_steps * delta
        order = random.choice(starts, RUNS * int(n_updates * (end - begin)))
        descent.sweep(examples, order, begin, end)
    return member


def _network(design: Design, panel: Panel, random: np.random.Generator) -> Network:
    """Its last layer also reads the inputs: that is the linear path."""
    features = panel.features
    encoder = features.timeline.encoder
    stage = InputStage(features.n_dense)
    if design.tables:
        stage = InputStage(
            stage.dense,
            tuple((n, TABLE_WIDTH) for n in encoder.n_knots),
            tuple((n, TABLE_WIDTH) for n in encoder.n_levels),
            (encoder.n_sparse, 4 * TABLE_WIDTH) if encoder.n_sparse else None,
        )
    feeds_back = design.memory != "none"
    net = Network(
        [stage, *design.hidden, len(panel.unit)],
        "tanh" if feeds_back else "silu",  # what is fed back had better be bounded
        shortcuts=[*range(len(design.hidden)), 0],
        random_state=random,
    )
    for table in net.views("category"):
        table *= 0.1
        table[0] = 0  # training may never meet the code for an unseen level
    for table in net.views("curve"):
        table[...] = _wave(len(table), TABLE_WIDTH, random)
    net.weights[0][...] *= 0.5 if feeds_back else 1
    net.weights[-1][...] = 0
    near = np.array(features.lags.edges[:-1]) < design.reach
    taps = np.append(near, design.memory == "reverting") & feeds_back
    windows = near[: features.lags.n_input_windows].repeat(len(features.lagged))
    read = np.r_[np.ones(encoder.n_dense, bool), windows, taps.repeat(len(panel.unit))]
    read[features.trends] = design.tables
    for index in (0, -1):
        net.views("weights", net.mask)[index][: stage.dense] = read[:, None]
    net.cut(~net.mask)
    return net


def _start(
    design: Design, net: Network, panel: Panel, places: np.ndarray
) -> tuple[np.ndarray, float]:
    """Set the linear path. Returns the carry, and the error of a one-step linear model."""
    lags = panel.features.lags
    past, inputs = panel.one_step(places)
    outputs = panel.outputs[places]
    carry = KEPT * (design.memory == "reverting") * (np.arange(lags.count, 0, -1) == 1)
    if design.memory == "drifting":
        carry = min(lags.smoothers(), key=lambda weights: (outputs - weights @ past).std())
    left = outputs - carry @ past
    read = net.views("weights", net.mask)[-1][: inputs.shape[1], 0]
    weights, biases, residuals = ridge(inputs * read, left, RIDGE)
    net.weights[-1][: len(weights)] = weights * design.solved
    net.biases[-1][...] = biases if design.solved else left.mean(axis=0)
    return carry, max(float(residuals.std()), 1e-4)
