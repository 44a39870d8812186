"""Learning from one batch after another, with no end in sight."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.fitting.classical import one_more_epoch
from neurolet.fitting.table import TrainingData
from neurolet.fitting.trainer import STEPS_IN_A_CHUNK, Trainer, interleave
from neurolet.heads.regression import Regression
from neurolet.model.config import Config
from neurolet.model.ensemble import Ensemble, Member
from neurolet.model.fitted import FittedModel
from neurolet.network.examples import Examples
from neurolet.network.losses import Loss
from neurolet.network.network import Network
from neurolet.parallel import count_threads
from neurolet.training.history import History

# The rate, as a share of the peak, warms up and then falls as 1 / √steps down to a floor.
FIRST_RATE = 0.5
LEAST_RATE = 0.03
SETTLING_STEPS = 20
WARM_UP_STEPS = 10
MOST_HISTORY = 10_000  # calls whose losses are remembered


def train_on_batch(data: TrainingData, config: Config, start: tuple[Member, ...]) -> list[Member]:
    """Copies of the members, or else new ones, after one pass over the batch."""
    networks = [member.network.copy() for member in start]
    learn = one_more_epoch if config.classical else _one_pass
    trained = learn(data, config, networks)
    members = start or [Member(net, 1 / len(trained)) for net, _ in trained]
    return [
        Member(net, old.weight, _continued(old.history, new))
        for old, (net, new) in zip(members, trained, strict=True)
    ]


def able_to_learn(model: FittedModel, y: ArrayLike, weights: ArrayLike | None) -> FittedModel:
    """The model, without a log link that was chosen for it if y now turns out to be negative."""
    head = model.head
    if not (isinstance(head, Regression) and head.lenient):
        return model
    negative = head.encode(y).min(axis=1) < 0
    if not negative.any():
        return model
    if weights is not None and not checks.sample_weights(weights, len(negative))[negative].any():
        return model
    members = [replace(m, network=_with_linear_output(m.network)) for m in model.members]
    head = Regression(head.centre, head.scale, Loss("squared_error"), head.flat)
    return replace(model, ensemble=Ensemble(model.encoder, members), head=head)


def _with_linear_output(net: Network) -> Network:
    """The same function, with its outputs as one more hidden layer."""
    n_outputs = net.sizes[-1]
    sources = [*net.structure.sources, len(net.weights)]
    sizes = [net.stage, *net.sizes[1:], n_outputs]
    longer = Network(sizes, net.activations, shortcuts=sources, dtype=net.dtype, random_state=0)
    longer.parameters[:] = np.r_[net.parameters, np.eye(n_outputs + 1, n_outputs).ravel()]
    longer.mask[: len(net.mask)] = net.mask
    longer.metadata = net.metadata
    if net.directions is not None:
        longer.directions = np.append(net.directions, net.directions[-n_outputs:])
    return longer


def _continued(old: History, new: History) -> History:
    return replace(old, loss=old.loss[1 - MOST_HISTORY :] + new.loss)


def _one_pass(
    data: TrainingData, config: Config, networks: list[Network]
) -> list[tuple[Network, History]]:
    trainers = [_resumed(net, config, data.seed + i) for i, net in enumerate(networks)]
    if not trainers:
        trainers = [Trainer.new(data.table, config, data.seed, i) for i in range(config.n_networks)]
        for trainer in trainers:
            trainer.net.training_state.update(steps=0, floor=False)
    examples = data.table.examples(trainers[0].net)
    n_threads = count_threads(config.n_jobs) if examples.n_rows > config.batch_size else 1
    interleave([_learn(trainer, examples) for trainer in trainers], n_threads)
    return [(trainer.net, trainer.history) for trainer in trainers]


def _resumed(net: Network, config: Config, seed: int) -> Trainer:
    """A network that `fit` trained has no optimizer's state, and goes on at the least rate."""
    if "steps" not in net.training_state:
        net.training_state = {"seed": seed, "steps": 0, "floor": True}
    checks.whole("the training state's seed", net.training_state.get("seed"), 0)
    if "kind" not in net.metadata:
        return Trainer(net, config)
    movable = np.zeros_like(net.mask)  # the other layers were built to fit each other exactly
    for kind in ("weights", "biases"):
        net.views(kind, movable)[-1][...] = True
    return Trainer(net, config, movable=movable)


def _learn(trainer: Trainer, examples: Examples) -> Iterator[None]:
    state = trainer.net.training_state
    descent = trainer.descent
    descent.decay_schedule = None
    order = descent.shuffled(np.arange(examples.n_rows), state["steps"])
    size = STEPS_IN_A_CHUNK * descent.batch_size
    for chunk in np.split(order, range(size, len(order), size)):
        n_steps = -(-len(chunk) // descent.batch_size)
        steps = state["steps"] + 1.0 + np.arange(n_steps)
        falling = 0 if state["floor"] else FIRST_RATE / np.sqrt(1 + steps / SETTLING_STEPS)
        rates = np.minimum(1, steps / WARM_UP_STEPS) * np.maximum(falling, LEAST_RATE)
        descent.schedule = lambda progress, rates=rates: rates  # type: ignore[misc]
        trainer.learn(examples, chunk, 1.0)
        state["steps"] += n_steps
        yield
    trainer.end_epoch(examples, order[:0])
