"""`prune`: take weights, units or inputs away, and retrain what is left."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.architecture.retraining import Retrainer, weak_decay
from neurolet.architecture.saliency import UnitSurgery, least_salient_weights, smallest_weights
from neurolet.architecture.surgery import compact, used_inputs
from neurolet.network.examples import Examples
from neurolet.network.inputs import Features
from neurolet.network.losses import LossLike
from neurolet.network.network import Network
from neurolet.network.recording import Recording
from neurolet.training.blas import one_blas_thread
from neurolet.training.optimizers import choose_optimizer
from neurolet.training.penalties import Penalty, choose_penalty
from neurolet.training.run import Optimizer, require_slopes

METHODS = ("obs", "magnitude", "units", "inputs")
SHARE = 0.15  # of what is left, removed in one round
FEW = 40  # from this many parameters down, they go one at a time
SECOND_OPINIONS = 6  # other cuts to try when the least salient one does harm
HARM = 1.1  # the growth of the loss that counts as harm
ELIMINATION = 8  # its strength, as a multiple of the weak decay's


def prune(
    net: Network,
    X: Features,
    y: ArrayLike,
    method: str = "obs",
    *,
    n_parameters: int | None = None,
    n_hidden: int | None = None,
    n_inputs: int | None = None,
    tolerance: float | None = None,
    validation: tuple | None = None,
    loss: LossLike = None,
    sample_weight: ArrayLike | None = None,
    optimizer: str | Optimizer | None = None,
    epochs: int | None = None,
    penalty: str | Penalty | None = None,
    record: bool = False,
    n_jobs: int | None = None,
    random_state: checks.RandomState = 0,
) -> Network:
    """Remove weights, units or inputs from a trained network, retraining after each round.

    Args:
        net: The network, which is not changed.
        X: Its training rows, as for `train`.
        y: Their targets.
        method: "obs" (Optimal Brain Surgeon) or "magnitude" for weights; "units"; or "inputs".
        n_parameters: Prune until there are at most this many parameters.
        n_hidden: The same for hidden units, with `method="units"`.
        n_inputs: The same for inputs, with `method="inputs"`.
        tolerance: Without a size, find the smallest network whose error is within this share of the
            original's (0.05). Error is the share of rows misclassified, or else the loss.
        validation: (X, y), on which the error is then measured and retraining stops early.
        loss: As for `train`.
        sample_weight: (rows,).
        optimizer: The rule for retraining; by default, the fastest for the size.
        epochs: Of retraining in each round; 0 is none.
        penalty: For retraining; by default, a weak decay for classifiers.
        record: Keep a snapshot of each round in the result's `recording`, for `write_replay`.
        n_jobs: The most threads to use.
        random_state: Seeds the retraining.

    Returns:
        A smaller copy, with dead units removed. Its cut weights stay zero in later training.
    """
    if not isinstance(net, Network):
        raise TypeError(f"prune takes a Network, not {type(net).__name__}; for a model use shrink")
    require_slopes(net)
    size = _SizeLimit(checks.one_of("method", method, METHODS), n_parameters, n_hidden, n_inputs)
    if size.is_set and tolerance is not None:
        raise ValueError("give prune a size or a tolerance, not both")
    tolerance = checks.number("tolerance", 0.05 if tolerance is None else tolerance)
    examples = Examples(net, X, y, loss, sample_weight)
    trainer = Retrainer(
        examples,
        validation,
        None if optimizer is None else choose_optimizer(optimizer),
        None if epochs is None else checks.whole("epochs", epochs, 0),
        choose_penalty(penalty) or weak_decay(net, examples),
        n_jobs,
        checks.generator(random_state),
    )
    was_named = bool(net._names)
    net = net.copy()
    if record:
        net.names = net.names  # so that each unit keeps its name when others go
        net.recording = Recording("round", examples.loss)
        net.recording.add(net, 0, f"{net.n_parameters:,} parameters")
    start = compact(net)
    start.recording = net.recording
    to_few = method == "obs" and penalty is None and 0 < (n_parameters or 0) < FEW
    with one_blas_thread():
        if to_few and trainer.penalty:
            net = _to_few(start, size, trainer)
        elif size.is_set:
            net = _to_size(start, size, trainer)
        else:
            net = _within(tolerance, start, size, trainer)
    if not was_named:
        net._names = None
    net.training_state = {}
    net.metadata["used_inputs"] = np.flatnonzero(used_inputs(net)).tolist()
    return net


@dataclass(frozen=True)
class _SizeLimit:
    method: str
    n_parameters: int | None
    n_hidden: int | None
    n_inputs: int | None

    def __post_init__(self) -> None:
        for name, least, method in (
            ("n_parameters", 1, self.method),
            ("n_hidden", 0, "units"),
            ("n_inputs", 0, "inputs"),
        ):
            if getattr(self, name) is not None:
                checks.whole(name, getattr(self, name), least)
                if method != self.method:
                    raise ValueError(f"{name} goes with method={method!r}, not {self.method!r}")

    @property
    def is_set(self) -> bool:
        return (self.n_parameters, self.n_hidden, self.n_inputs) != (None, None, None)

    def n_items(self, net: Network) -> int:
        """How many there are of what the method removes."""
        counts = {"units": net.n_hidden, "inputs": int(used_inputs(net).sum())}
        return counts.get(self.method, net.n_parameters)

    def excess(self, net: Network) -> tuple[int, int]:
        """How many parameters, and how many units or inputs, must still go."""
        most = self.n_hidden if self.method == "units" else self.n_inputs
        return (
            0 if self.n_parameters is None else max(net.n_parameters - self.n_parameters, 0),
            0 if most is None else max(self.n_items(net) - most, 0),
        )


def _to_size(net: Network, size: _SizeLimit, trainer: Retrainer) -> Network:
    while any(size.excess(net)):
        smaller = _round(net, size, trainer, *size.excess(net)) if size.n_items(net) else net
        if smaller.n_parameters >= net.n_parameters and size.n_items(smaller) >= size.n_items(net):
            raise ValueError(
                f"removing {size.method} leaves {net.n_parameters} parameters, not "
                f'{size.n_parameters}: go on with method="obs" or "magnitude"'
            )
        net = smaller
    return net


def _to_few(net: Network, size: _SizeLimit, trainer: Retrainer) -> Network:
    """Decay shares a job among many weights, and elimination gives it to few. Either may win."""
    assert trainer.penalty
    error = trainer.error(net)
    net = _to_size(net, replace(size, n_parameters=FEW), trainer)
    results = [_to_size(net, size, trainer)]
    if trainer.error(results[0]) > error:
        penalty = Penalty("elimination", ELIMINATION * trainer.penalty.strength)
        results.append(_to_size(net, size, replace(trainer, penalty=penalty)))
    return min(results, key=trainer.error)


def _within(tolerance: float, net: Network, size: _SizeLimit, trainer: Retrainer) -> Network:
    """Error is not monotonic in size, so go on until it has been too high three rounds running."""
    best = net
    limit = (1 + tolerance) * trainer.error(net)
    failures = 0
    while failures < 3 and size.n_items(net) > (size.method in ("obs", "magnitude")):
        net = _round(net, size, trainer, net.n_parameters, 0)
        failures += 1
        if trainer.error(net) <= limit:
            best = net
            failures = 0
    return best


def _round(
    net: Network, size: _SizeLimit, trainer: Retrainer, parameters: int, items: int
) -> Network:
    """The next smaller network. It has a recording of its own, since it may be turned down."""
    smaller = _cut_and_retrain(net, size, trainer, parameters, items)
    if net.recording:
        smaller.recording = copy.copy(net.recording)
        step = net.recording[-1].step + 1
        smaller.recording.add(smaller, step, f"{smaller.n_parameters:,} parameters")
    return smaller


def _cut_and_retrain(
    net: Network, size: _SizeLimit, trainer: Retrainer, parameters: int, items: int
) -> Network:
    """Remove a share of the network, but no more than `parameters` and `items` call for."""
    count = max(1, int(SHARE * size.n_items(net)))
    if size.method in ("units", "inputs"):
        layers = range(1) if size.method == "inputs" else range(1, len(net.sizes) - 1)
        surgery = UnitSurgery(net, trainer.examples, layers, trainer.random)
        for done in range(count):
            if parameters > 0 or done < items:
                parameters -= surgery.remove_cheapest() or surgery.remove_cheapest(done > 0)
        return trainer.retrained(surgery.finish())
    count = min(count, parameters, max(1, net.n_parameters - FEW))
    if size.method == "magnitude":
        return trainer.retrained(smallest_weights(net, count))
    coefficients = trainer.penalty.coefficients(net) if trainer.penalty else np.zeros(len(net.mask))
    choices = least_salient_weights(net, trainer.examples, coefficients, count, trainer.n_jobs)
    return _first_harmless(net, islice(choices, 1 + SECOND_OPINIONS * (count == 1)), trainer)


def _first_harmless(net: Network, choices: Iterator[Network], trainer: Retrainer) -> Network:
    """Saliency is a quadratic guess, and a poor one for the large weights that go last."""
    harmless = HARM * trainer.objective(net)
    tried = []
    for choice in map(trainer.retrained, choices):
        tried.append((trainer.objective(choice), choice))
        if tried[-1][0] <= harmless:
            break
    return min(tried, key=lambda pair: pair[0])[1]
