"""Networks of threshold units that grow until no pattern is wrong.

Each method takes distinct patterns `X`, Boolean targets `Y` of shape (patterns, outputs) and a
limit on hidden units. As it adds units, it yields a function that gives the layers so far; only a
recording calls any but the last.
"""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from neurolet.architecture.hyperplanes import (
    InseparableError,
    Patterns,
    Unit,
    fewest_errors,
    most_progress,
    most_pure_hits,
)

LARGEST_EXACT = 2.0**22  # float32 adds whole numbers and halves exactly up to here
WIDENING_FAILURES = 6


class Layer(NamedTuple):
    weights: np.ndarray  # (fan_in, units)
    biases: np.ndarray
    reads_all: bool = False  # the inputs and all earlier layers, not just the last
    ages: tuple[int, ...] = ()  # when each unit was made, if that is not their order in the network

    @classmethod
    def of(cls, units: list[Unit]) -> "Layer":
        return cls(np.array([u.weights for u in units]).T, np.array([u.bias for u in units]))


Stages = Iterator[Callable[[], list[Layer]]]


def sequential(X: np.ndarray, Y: np.ndarray, limit: float, random: np.random.Generator) -> Stages:
    """Marchand, Golea and Ruján: each unit splits off patterns of one target, which then leave."""
    patterns = Patterns(X, random)
    rows = np.arange(len(X))
    answers, targets = np.unique(Y, axis=0, return_inverse=True)
    units: list[Unit] = []
    owners: list[int] = []

    def layers() -> list[Layer]:
        default = answers[np.bincount(targets[rows]).argmax()]
        if not units:
            return [Layer(np.zeros((X.shape[1], len(default))), default - 0.5)]
        return [Layer.of(units), *_first_to_fire(answers[owners], default)]

    yield layers
    while len(left := np.unique(targets[rows])) > 1 and len(units) < limit:
        pure = {t: patterns.unit(rows, targets[rows] == t, most_pure_hits) for t in left}
        rivals = sorted(pure, key=lambda t: -pure[t].score)[:2]
        pure = {t: _widen(patterns, rows, targets[rows] == t, pure[t]) for t in rivals}
        owner = max(pure, key=lambda t: pure[t].score)
        if pure[owner].score <= 0:
            raise InseparableError(rows)
        units.append(pure[owner])
        owners.append(owner)
        patterns.remember(pure[owner])
        rows = rows[pure[owner].sums(X[rows]) < 0]
        yield layers


def _widen(patterns: Patterns, rows: np.ndarray, fires: np.ndarray, unit: Unit) -> Unit:
    """Add the nearest missed patterns to those split off, while a perceptron can still do it."""
    stride = 1
    refused = np.zeros(len(rows), bool)
    while refused.sum() < WIDENING_FAILURES:
        sums = unit.sums(patterns.X[rows])
        missed = np.flatnonzero(fires & (sums < 0) & ~refused)
        if not len(missed):
            break
        added = missed[np.argsort(-sums[missed])[:stride]]
        shown = ~fires | (sums >= 0)
        shown[added] = True
        direction = patterns.perceptron(rows[shown], fires[shown], 0.0, pocket=False)
        wider = patterns.best_cut(rows, fires, most_pure_hits, [direction])
        if wider.score > unit.score:
            unit = wider
            stride *= 2
        else:
            refused[added[0]] = stride == 1
            stride = 1
    return unit


def _first_to_fire(answers: np.ndarray, default: np.ndarray) -> list[Layer]:
    """Layers that give the answer of the first unit that fires, or else `default`.

    Each unit outweighs all later ones that disagree. Those weights grow exponentially, so past
    what float32 holds, a layer of gates picks the first run of agreeing units instead.
    """
    signs = np.where(answers, 1.0, -1.0)
    biases = default - 0.5
    weights = np.zeros_like(signs)
    for i in reversed(range(len(signs))):
        against = np.maximum(-signs[i] * weights[i + 1 :], 0).sum(axis=0)
        weights[i] = signs[i] * (against + (answers[i] != default))
        if abs(weights).sum(axis=0).max() > LARGEST_EXACT:
            break
    else:
        return [Layer(weights, biases)]
    runs = [list(run) for _, run in groupby(range(len(answers)), lambda i: answers[i].tobytes())]
    runs = [run for run in runs if (answers[run[0]] != default).any()]
    gates = np.zeros((len(answers), len(runs)))
    for j, run in enumerate(runs):
        gates[: run[0], j] = -len(run)
        gates[run, j] = 1
    changes = answers[[run[0] for run in runs]].astype(float) - default
    return [Layer(gates, np.full(len(runs), -0.5)), Layer(changes, biases)]


@dataclass(eq=False)
class _Node:
    """A unit of the upstart tree, with its weight into its parent."""

    rows: np.ndarray
    fires: np.ndarray
    parent: "_Node | None" = None
    link: float = 0.0
    depth: int = 0
    unit: Unit = field(init=False)


def upstart(X: np.ndarray, Y: np.ndarray, limit: float, random: np.random.Generator) -> Stages:
    """Frean: one daughter corrects a unit's wrongly-on patterns, and one its wrongly-off ones."""
    patterns = Patterns(X, random)
    nodes = list[_Node]()
    waiting = [(-np.inf, j, _Node(np.arange(len(X)), fires)) for j, fires in enumerate(Y.T)]
    while waiting and len(nodes) - Y.shape[1] < limit:
        node = heapq.heappop(waiting)[-1]  # the one that corrects most, in case of a limit
        node.unit = patterns.unit(node.rows, node.fires, most_progress)
        if node.unit.score <= 0:
            raise InseparableError(node.rows)
        nodes.append(node)
        patterns.remember(node.unit)
        sums = node.unit.sums(X[node.rows])
        for on in (True, False):
            wrong = ((sums >= 0) == on) & (node.fires != on)
            if wrong.any():
                matters = wrong | (node.fires == on)  # elsewhere the daughter can only agree
                link = (-2 if on else 2) * abs(sums[wrong]).max()
                daughter = _Node(node.rows[matters], wrong[matters], node, link, node.depth + 1)
                heapq.heappush(waiting, (-wrong.sum(), 2 * len(nodes) + on, daughter))
        if len(nodes) >= Y.shape[1]:
            yield partial(_tree_layers, nodes, X.shape[1])


def _tree_layers(nodes: list[_Node], n_inputs: int) -> list[Layer]:
    """The deepest daughters come first. Every unit reads the inputs and its own daughters."""
    layers: list[Layer] = []
    daughters: list[_Node] = []
    fan_in = n_inputs
    ages = {node: age for age, node in enumerate(nodes)}
    for _, group in groupby(sorted(nodes, key=lambda node: -node.depth), lambda node: node.depth):
        level = {node: j for j, node in enumerate(group)}
        own = Layer.of([node.unit for node in level])
        weights = np.zeros((fan_in, len(level)))
        weights[:n_inputs] = own.weights
        for i, daughter in enumerate(daughters, fan_in - len(daughters)):
            assert daughter.parent is not None
            weights[i, level[daughter.parent]] = daughter.link
        layers.append(Layer(weights, own.biases, True, tuple(map(ages.__getitem__, level))))
        daughters = list(level)
        fan_in += len(level)
    return layers


def tiling(X: np.ndarray, Y: np.ndarray, limit: float, random: np.random.Generator) -> Stages:
    """Mézard and Nadal: a master for each output, then ancillaries until the layer is faithful."""
    layers: list[Layer] = []
    rows = np.arange(len(X))
    while True:
        patterns = Patterns(X, random)
        masters = [
            patterns.unit(rows, fires, fewest_errors, [_one_better(X, fires, j)] if layers else [])
            for j, fires in enumerate(Y.T)
        ]
        yield partial(list, [*layers, Layer.of(masters)])
        units = None
        if any(master.score < 0 for master in masters):
            units = _make_faithful(patterns, Y, masters, limit)
        if units is None:
            return
        layers.append(Layer.of(units))
        X = 1.0 * (X @ layers[-1].weights + layers[-1].biases >= 0)
        limit -= len(units)


def _one_better(codes: np.ndarray, fires: np.ndarray, master: int) -> np.ndarray:
    """A direction that repeats the last master, except on one code that it got wrong."""
    weights = np.zeros(codes.shape[1])
    for row in np.flatnonzero(codes[:, master] != fires)[:1]:
        weights = (2 * codes[row] - 1) * (1 if fires[row] else -1)
    weights[master] = max(len(weights) - 1, 0.5)
    return weights


def _make_faithful(
    patterns: Patterns, Y: np.ndarray, masters: list[Unit], limit: float
) -> list[Unit] | None:
    """Add units until patterns with one code have one target; None if that passes the limit."""
    units = list(masters)
    codes = np.zeros(len(Y), int)
    fresh = masters
    while len(units) <= limit:
        for unit in fresh:
            codes = np.unique(2 * codes + (unit.sums(patterns.X) >= 0), return_inverse=True)[1]
            patterns.remember(unit)
        on = np.array([np.bincount(codes, fires) for fires in Y.T])
        mixed = np.minimum(on, np.bincount(codes) - on)  # (outputs, codes)
        if not mixed.any():
            return units
        output, code = np.unravel_index(mixed.argmax(), mixed.shape)
        rows = np.flatnonzero(codes == code)
        unit = patterns.unit(rows, Y[rows, output], most_progress)
        if unit.score <= 0:
            raise InseparableError(rows)
        fresh = [_clear_of_ties(unit, patterns.X, rows)]
        units += fresh
    return None


def _clear_of_ties(unit: Unit, X: np.ndarray, rows: np.ndarray) -> Unit:
    """The same cut through `rows`, with the threshold in the widest gap among all patterns."""
    sums = unit.sums(X)
    margin = abs(sums[rows]).min()
    near = np.sort(np.append(sums[abs(sums) < margin], [-margin, margin]))
    widest = np.diff(near).argmax()
    return unit._replace(bias=unit.bias - near[widest : widest + 2].mean())
