"""One small network that learns a teacher's answers, and loses units and inputs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from neurolet.architecture.saliency import UnitSurgery
from neurolet.architecture.surgery import compact, table_units, used_inputs
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.shrinking.encoders import narrower
from neurolet.estimators.shrinking.errors import outputs
from neurolet.estimators.shrinking.lessons import Lessons
from neurolet.estimators.targets import Target
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.inputs import Inputs, InputStage
from neurolet.network.network import Network
from neurolet.network.structure import LOOKUPS, Group
from neurolet.tables.encoder import Encoder
from neurolet.training.descent import Adam, Descent
from neurolet.training.schedules import warm_cosine

DEPTH = 2
ACTIVATION = "silu"
RATE = 0.1
CURVE_RATE = 0.05
DECAY = 0.002
BATCH = 128
EMBEDDING_WIDTH = 3
LONG_TABLE = 256  # rows; a longer look-up table loses its least useful rows too


@dataclass(frozen=True)
class Student:
    """`kept` marks the features of `encoder` that `net` still reads."""

    encoder: Encoder
    target: Target
    net: Network
    kept: np.ndarray
    losses: tuple[float, ...] = ()

    @classmethod
    def new(
        cls,
        encoder: Encoder,
        target: Target,
        size: int,
        lessons: Lessons,
        random: np.random.Generator,
    ) -> Self:
        """Hidden layers of one width, whose weights come to about `size`."""
        looks_up = encoder.n_sparse > LONG_TABLE
        stage = InputStage(
            encoder.n_dense + (0 if looks_up else encoder.n_sparse),
            tuple((knots, 1) for knots in encoder.n_knots),
            tuple((levels, EMBEDDING_WIDTH) for levels in encoder.n_levels),
            (encoder.n_sparse, min(target.n_outputs + 3, 16)) if looks_up else None,
        )
        ends = stage.width + target.n_outputs + DEPTH
        width = int(np.clip(np.roots([DEPTH - 1, ends, -size]).max(), 16, 512))
        sizes = [stage, *[width] * DEPTH, target.n_outputs]
        net = Network(sizes, ACTIVATION, target.output, random_state=random)
        for table in net.tables:
            table[...] = 0  # so a level that the lessons lack adds nothing
        net.weights[0][...] *= 0.5
        net.weights[-1][...] *= 0.1
        net.biases[-1][...] = lessons.raw.mean(axis=0)
        return cls(encoder, target, net, np.ones(len(encoder.features), bool))

    @property
    def size(self) -> int:
        return self.net.n_parameters

    def taught(self, lessons: Lessons, n_rows: int, random: np.random.Generator) -> Self:
        net, state = self.net.copy(), {"seed": int(random.integers(2**53))}
        with Engine(net, BATCH) as engine:
            adam = Adam(RATE, 0.9, 0.99, weight_decay=DECAY)
            descent = Descent(engine, adam, state, BATCH, schedule=warm_cosine, pace=_pace)
            loss = descent.sweep(self._examples(lessons), lessons.draw(n_rows, random))
        return replace(self, net=net, losses=(*self.losses, loss))

    def pruned(self, size: int, lessons: Lessons, random: np.random.Generator) -> Self:
        """Without its least useful units and inputs, down to `size` parameters if that can be."""
        examples = self._examples(lessons)
        net = _shorter_tables(self.net, examples.X, size)
        surgery = UnitSurgery(net, examples, range(len(net.sizes) - 1), random)
        while surgery.net.n_parameters > size and surgery.remove_cheapest():
            pass
        net, kept = compact(surgery.finish()), self.kept.copy()
        if not self.encoder.n_sparse or net.stage.sparse:
            net, still_read = _without_unused_inputs(net)
            kept[kept] = still_read[: kept.sum()]
        return replace(self, net=net, kept=kept)

    def raw(self, inputs: Inputs) -> np.ndarray:
        return self.net.predict(self._read(inputs), raw=True, n_jobs=1).astype(float)

    def predictor(self) -> Predictor:
        return Predictor(narrower(self.encoder, self.kept), [self.net], [1.0])

    def _examples(self, lessons: Lessons) -> Examples:
        answers = outputs(self.target, lessons.raw)
        return Examples(self.net, self._read(lessons.inputs), answers, None, lessons.weights)

    def _read(self, inputs: Inputs) -> Inputs:
        if self.kept.all():
            return inputs
        ends = np.cumsum([inputs.dense.shape[1], inputs.positions.shape[1]])
        parts = zip(inputs[:3], np.split(self.kept, ends), strict=True)
        return Inputs(*(part.compress(kept, axis=1) for part, kept in parts))


def _pace(group: Group) -> tuple[float, float]:
    """Each group's multiples of the learning rate and of the decay."""
    if group.kind == "weights":
        return max(group.shape[0], 8) ** -0.5, 1.0
    return CURVE_RATE if group.kind == "curve" else 0.1, 0.0


def _shorter_tables(net: Network, inputs: Inputs, size: int) -> Network:
    """A copy in which long tables have lost the same share as the whole must, row by row."""
    net, share = net.copy(), size / net.n_parameters
    codes = iter(inputs.codes.T)
    for group, units in table_units(net):
        column = next(codes) if group.kind == "category" else None
        if group.kind == "curve" or group.shape[0] <= LONG_TABLE:
            continue
        matrix, mask = inputs.sparse, group.of(net.mask)
        reads = (matrix.indices, matrix.data**2) if column is None else (column, None)
        effects = np.square(group.of(net.parameters) @ net.weights[0][units]).sum(axis=1)
        worth = np.where(mask.any(axis=1), np.bincount(*reads, len(mask)) * effects, -1)
        mask[np.argsort(-worth)[max(1, int(share * mask.any(axis=1).sum())) :]] = False
    net.cut(~net.mask)
    return net


def _without_unused_inputs(net: Network) -> tuple[Network, np.ndarray]:
    """The network on a narrower input stage, and which dense inputs and tables that still has."""
    used, dense = used_inputs(net), net.stage.dense
    tables = [(group, used[units]) for group, units in table_units(net)]
    curves, categories, sparse = (
        tuple((g.shape[0], int(read.sum())) for g, read in tables if g.kind == kind and read.any())
        for kind in LOOKUPS
    )
    stage = InputStage(int(used[:dense].sum()), curves, categories, next(iter(sparse), None))
    first = net.structure.groups[len(tables)]

    def narrowed(flat: np.ndarray) -> np.ndarray:
        parts = [group.of(flat)[:, read] for group, read in tables]
        parts += [first.of(flat)[used], flat[first.stop :]]
        return np.concatenate([part.ravel() for part in parts])

    changes = {
        "stage": vars(stage),
        "parameters": narrowed(net.parameters),
        "mask": narrowed(net.mask),
    }
    kept = np.append(used[:dense], [read.any() for _, read in tables]).astype(bool)
    return Network.from_data(net.to_data() | changes), kept
