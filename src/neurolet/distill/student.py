"""One small network with its encoder, which learns a teacher's answers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from neurolet.distill.data import DistillationData, RealRows
from neurolet.distill.pruning import pruned
from neurolet.distill.table_rows import LONG_TABLE
from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.fitting.constraints import constrain
from neurolet.model.rows import Rows, take
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.inputs import Inputs, InputStage
from neurolet.network.losses import Loss
from neurolet.network.network import Network
from neurolet.network.structure import Group
from neurolet.training.descent import Adam, Descent
from neurolet.training.schedules import WARM_UP

ACTIVATION = "silu"
MONOTONIC_ACTIVATION = "gained_silu"
EMBEDDING_WIDTH = 3
SECOND_LAYER = 0.7  # of the first's width
RATE_FOR_NUMBERS = 0.1
RATE_FOR_CLASSES = 0.05
DECAY = 0.001
BATCH_SIZE = 96
FULL_RATE_WEIGHTS = 4000  # a larger student has more to lose by long steps
FEWEST_TO_PRICE = 1024
MOST_TO_PRICE = 4096  # rows on which the worth of units is measured


@dataclass(frozen=True)
class Student:
    encoder: Encoder
    net: Network
    losses: tuple[float, ...] = ()  # on the distillation data, each time that it was trained

    @classmethod
    def new(cls, real: RealRows, size: int, random: np.random.Generator) -> Self:
        """About `size` weights. The outputs read both hidden layers, so the second can go whole."""
        encoder = real.encoder
        head = real.model.head
        n_outputs = head.n_outputs
        # Only a narrow matrix, with nothing beside it, can stand for dense inputs.
        looks_up = encoder.n_sparse > (0 if len(encoder.blocks) > 1 else LONG_TABLE)
        stage = InputStage(
            encoder.n_dense + (0 if looks_up else encoder.n_sparse),
            tuple((knots, 1) for knots in encoder.n_knots),
            tuple((levels, EMBEDDING_WIDTH) for levels in encoder.n_levels),
            (encoder.n_sparse, min(n_outputs + 3, 16)) if looks_up else None,
        )
        ends = stage.width + (1 + SECOND_LAYER) * n_outputs
        width = int(np.clip(np.roots([SECOND_LAYER, ends, -size]).max(), 12, 512))
        sizes = [stage, width, int(SECOND_LAYER * width), n_outputs]
        activation = MONOTONIC_ACTIVATION if real.directions.any() else ACTIVATION
        net = Network(sizes, activation, head.output, shortcuts=[0, 1, 1], random_state=random)
        for table in net.tables:
            table[...] = 0  # so a level that the data lack adds nothing
        constrain(net, encoder, real.directions, random)
        net.weights[0][...] *= 0.5
        net.weights[-1][...] *= 0.1
        net.biases[-1][...] = head.prior(real.rows.targets[real.training], None)
        return cls(encoder, net)

    @classmethod
    def of_member(cls, encoder: Encoder, member: Network) -> Self:
        """One of the model's own networks, with its inputs' gains folded into the weights."""
        member = member.copy(np.float32)
        for weights, source in zip(member.weights, member.structure.sources, strict=True):
            if source == 0:
                weights[: member.sizes[0]] *= member.gains[0][:, None]
        gains = next(group for group in member.structure.groups if group.kind == "gains")
        stage = replace(member.stage, scaled=False)
        gone = slice(gains.start, gains.stop)
        flat = {name: np.delete(getattr(member, name), gone) for name in ("parameters", "mask")}
        return cls(encoder, Network.from_data(member.to_data() | flat | {"stage": vars(stage)}))

    def trained(
        self, data: DistillationData, n_rows: int, random: np.random.Generator, n_jobs: int | None
    ) -> Self:
        net = self.net.copy()
        state = {"seed": int(random.integers(2**53))}
        rate = RATE_FOR_NUMBERS if net.output == "linear" else RATE_FOR_CLASSES
        rate *= min(1, FULL_RATE_WEIGHTS / net.n_weights) ** 0.4
        adam = Adam(rate, 0.9, 0.99, weight_decay=DECAY)
        with Engine(net, BATCH_SIZE, n_jobs) as engine:
            descent = Descent(
                engine, adam, state, BATCH_SIZE, schedule=_schedule, rate_multipliers=_multipliers
            )
            loss = descent.sweep(self._examples(data.rows, data.loss), data.draw(n_rows, random))
        if not (np.isfinite(loss) and np.isfinite(net.parameters).all()):
            return self  # an exponential output overflowed; what there was is evaluated instead
        return replace(self, net=net, losses=(*self.losses, loss))

    def pruned(self, size: int, data: DistillationData, random: np.random.Generator) -> Self:
        n_rows = min(max(data.n_real, FEWEST_TO_PRICE), MOST_TO_PRICE)
        sample = self._examples(take(data.rows, data.draw(n_rows, random)), data.loss)
        encoder, net = pruned(self.encoder, self.net, sample, size, random)
        return replace(self, encoder=encoder, net=net)

    def logits(self, rows: Parsed) -> np.ndarray:
        return self.net.predict(self.encoder.encode(rows), raw=True, n_jobs=1).astype(float)

    def _examples(self, rows: Rows, loss: Loss | None) -> Examples:
        inputs = Inputs(*self.encoder.encode(rows.parsed))
        return Examples(self.net, inputs, rows.targets, loss, rows.weights)


def _schedule(progress: np.ndarray) -> np.ndarray:
    """The rate rises first, since Adam's first steps are blind and would undo what was learned."""
    return np.minimum(progress / WARM_UP, 1 - progress)


def _multipliers(group: Group) -> tuple[float, float]:
    """Each group's multiples of the learning rate and of the decay."""
    if group.kind == "weights":
        return max(group.shape[0], 8) ** -0.5, 1.0
    if group.kind == "curve":  # a step moves every rise, so a fine curve moves further
        return 0.12 * min(1, 16 / group.shape[0]) ** 0.5, 0.0
    return 0.1, 0.0
