"""The perceptron rule, with its pocket and thermal variants."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from neurolet import checks
from neurolet.kernels.compiler import compiled, inlined
from neurolet.kernels.sweep import scramble
from neurolet.network.memory import read_only
from neurolet.training.objective import refuse, remembered
from neurolet.training.run import Optimizer, TrainingRun

OFF = {"step": 0, "sign": -1}  # what a unit gives when it does not fire
FEW_ROWS = 64


@dataclass(frozen=True)
class Perceptron(Optimizer):
    """The perceptron rule, for a last layer of step or sign units.

    Args:
        learning_rate: The multiple of a row's inputs that a unit gains or loses when it is wrong.
        pocket: End with the weights that made the fewest errors, not the last ones.
        temperature: If above 0, the thermal rule: scale each change by `exp(-|sum| / T)`, while T
            and the rate fall to zero. T starts at this multiple of what a change does to its
            row's sum.
    """

    learning_rate: float = 1.0
    pocket: bool = False
    temperature: float = 0.0

    def __post_init__(self) -> None:
        checks.number("learning_rate", self.learning_rate, positive=True)
        checks.number("temperature", self.temperature)

    def fit(self, run: TrainingRun) -> None:
        _check(run)
        net = run.net
        examples = run.examples
        state = run.state
        reads = net.structure.reads(len(net.sizes) - 2)
        rows = np.ones((examples.n_rows, reads.stop - reads.start + 1))
        rows[:, :-1] = net.units(examples.X, n_jobs=run.n_jobs)[:, reads]
        first = net.structure.groups[-2].start  # the last layer's weights, then its biases
        layer = net.parameters[first:].reshape(rows.shape[1], -1).T
        movable = run.movable[first:].reshape(rows.shape[1], -1).T
        units = [
            _Unit(self, rows, targets > 0, examples.sample_weight, free)
            for targets, free in zip(examples.targets.T, movable, strict=True)
        ]
        kept = np.array(layer, float, order="C")
        working = remembered(state, "working", kept) if self.pocket else kept
        seed = state["seed"] if run.shuffle else -1
        stop = False
        while not stop:
            progress = np.minimum([state["epoch"] / state["horizon"]], 1)
            schedule = self._annealing(progress) * (run.schedule(progress) if run.schedule else 1)
            errors = sum(
                unit.learn(working[j], kept[j], schedule, seed, state["epoch"])
                for j, unit in enumerate(units)
            )
            layer[...] = kept
            kept[...] = layer  # as rounded, which is what a resumed run would start from
            loss = errors / examples.targets.size * (1 - OFF[net.output]) ** 2
            stop = run.end_epoch(loss) or not errors

    def separate(
        self,
        rows: ndarray,
        fires: ndarray,
        epochs: int,
        seed: int,
        *,
        start: ndarray | None = None,
        sample_weight: ndarray | None = None,
    ) -> tuple[ndarray, float]:
        """Train one unit without a network: it fires where `rows @ weights >= 0`.

        `rows` is (rows, inputs), with a column of ones for a bias; `fires` and `sample_weight` are
        (rows,); `seed` orders the `epochs`. Returns the weights, begun at `start` or zeros, and
        their count of errors.
        """
        working = np.zeros(rows.shape[1]) if start is None else np.array(start, float)
        if working.shape != rows.shape[1:]:
            raise ValueError(f"start has shape {working.shape}, but rows has {rows.shape}")
        kept = working.copy() if self.pocket else working
        unit = _Unit(self, rows, fires, sample_weight, np.ones(len(working)))
        return kept, unit.learn(working, kept, self._annealing(np.arange(epochs) / epochs), seed, 0)

    def _annealing(self, progress: ndarray) -> ndarray:
        return 1 - progress if self.temperature else np.ones(len(progress))


def _check(run: TrainingRun) -> None:
    net = run.net
    rule = "the perceptron rule"
    if net.output not in OFF:
        raise ValueError(
            f'{rule} trains output="step" or "sign", not {net.output!r}: '
            'for this output use a gradient rule, such as "adam" or "lbfgs"'
        )
    if run.movable[: net.structure.groups[-2].start].any():
        raise ValueError(
            f"{rule} trains only the last layer: leave out the hidden layers or freeze them, "
            'use grow(), or use sigmoid or tanh units with "adam"'
        )
    refuse(run, rule, "penalty", "dropout", "input_noise")
    if run.batch_size not in (None, 1):
        raise ValueError(f"{rule} learns row by row, not batch_size={run.batch_size}: leave it out")
    if run.examples.loss.name != "squared_error":
        raise ValueError(f"{rule} counts errors: leave out loss={run.examples.loss.name!r}")
    targets = run.examples.targets
    off = OFF[net.output]
    if (bad := (targets != off) & (targets != 1)).any():
        raise ValueError(
            f"{net.output} units need targets of {off} or 1, "
            f"but y has {targets[bad][0]:g} in row {np.argwhere(bad)[0, 0]}"
        )


class _Unit:
    """One unit's task, in the form that the compiled loop takes."""

    def __init__(
        self, rule: Perceptron, rows: ndarray, fires: ndarray, shares: ndarray | None, free: ndarray
    ) -> None:
        self.rows = read_only(np.ascontiguousarray(rows, float)).reshape(rows.shape)
        self.fires = np.array(fires, bool)
        self.shares = np.ones(len(rows)) if shares is None else np.array(shares, float)
        if not self.fires.shape == self.shares.shape == (len(rows),):
            raise ValueError(
                f"there must be one target and one weight for each of {len(rows)} rows"
            )
        self.rates = free * float(rule.learning_rate)
        self.pocket = bool(rule.pocket)
        self.temperature = 0.0
        if rule.temperature:
            change = np.einsum("ri,ri,i->", self.rows, self.rows, self.rates) / len(rows)
            self.temperature = float(rule.temperature * change)

    def learn(
        self, working: ndarray, kept: ndarray, schedule: ndarray, seed: int, epoch: int
    ) -> float:
        task = self.rows, self.fires, self.shares, self.rates, self.temperature, self.pocket
        return _learn(*task, working, kept, schedule.astype(float), seed, epoch)


@inlined
def _weighted_sum(rows: ndarray, row: int, weights: ndarray) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += rows[row, i] * weights[i]
    return total


@inlined
def _count_errors(
    rows: ndarray, fires: ndarray, shares: ndarray, weights: ndarray, enough: float
) -> float:
    errors = 0.0
    for row in range(len(rows)):
        errors += shares[row] * ((_weighted_sum(rows, row, weights) >= 0) != fires[row])
        if errors >= enough:
            break
    return errors


@inlined
def _keep_if_better(
    rows: ndarray, fires: ndarray, shares: ndarray, weights: ndarray, kept: ndarray, fewest: float
) -> float:
    errors = _count_errors(rows, fires, shares, weights, fewest)
    if errors < fewest:
        for i in range(len(weights)):
            kept[i] = weights[i]
    return min(errors, fewest)


@compiled
def _learn(
    rows: ndarray,
    fires: ndarray,
    shares: ndarray,
    rates: ndarray,
    temperature: float,
    pocket: bool,
    weights: ndarray,
    kept: ndarray,
    schedule: ndarray,
    seed: int,
    first_epoch: int,
) -> float:
    """Run an epoch for each rate multiplier in `schedule`, or until no row is wrong.

    Returns the errors of `kept`.
    Without a pocket, `kept` is `weights` itself. A negative seed takes the rows in their order.
    Counting errors after every change would take rows² time, so past FEW_ROWS the pocket looks
    only at the weights that end an epoch or its longest run of right answers so far.
    """
    errors = _count_errors(rows, fires, shares, kept, math.inf)
    order = np.empty(len(rows), np.int64)
    for epoch in range(len(schedule)):
        if errors == 0:
            break
        key = scramble(scramble(seed) + first_epoch + epoch)
        for i in range(len(order)):
            j = i if seed < 0 else min(i, int(scramble(key + i) * 2.0**-62 * (i + 1)))
            order[i] = order[j]
            order[j] = i
        if pocket and temperature == 0 and seed >= 0:
            for i in range(len(order)):  # with replacement, or some weights are never visited
                order[i] = scramble(key + i) % len(order)
        run = 0
        longest_run = 0
        for row in order:
            total = _weighted_sum(rows, row, weights)
            if (total >= 0) == fires[row] or shares[row] == 0:
                run += 1
                continue
            if pocket and (run > longest_run or len(rows) <= FEW_ROWS):
                longest_run = run
                errors = _keep_if_better(rows, fires, shares, weights, kept, errors)
            run = 0
            change = schedule[epoch] * (shares[row] if fires[row] else -shares[row])
            if temperature * schedule[epoch] > 0:
                change *= math.exp(-abs(total) / (temperature * schedule[epoch]))
            for i in range(len(weights)):
                weights[i] += change * rates[i] * rows[row, i]
        errors = _keep_if_better(rows, fires, shares, weights, kept, errors if pocket else math.inf)
    return errors
