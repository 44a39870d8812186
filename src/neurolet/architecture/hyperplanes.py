"""Finding one threshold unit: the step that all the constructive methods repeat."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from neurolet.architecture.task import Scaling
from neurolet.training.perceptron import Perceptron

TEMPERATURES = (0.5, 2.0, 8.0)
PRESENTATIONS = 30_000  # patterns shown to a perceptron, if that is at least MIN_EPOCHS
MIN_EPOCHS = 4
MAX_EPOCHS = 200
NARROWEST_GAP = 1e-12  # as a share of a sum's terms; rounding must not move a pattern across

# From the counts of hits, false alarms, patterns that should fire, and those that should not
Score = Callable[[np.ndarray, np.ndarray, int, int], np.ndarray]


class Unit(NamedTuple):
    weights: np.ndarray
    bias: float
    score: float = 0.0

    def sums(self, X: np.ndarray) -> np.ndarray:
        return X @ self.weights + self.bias


def fewest_errors(hits: np.ndarray, alarms: np.ndarray, n_on: int, n_off: int) -> np.ndarray:
    return hits - alarms - n_on


def most_pure_hits(hits: np.ndarray, alarms: np.ndarray, n_on: int, n_off: int) -> np.ndarray:
    return np.where(alarms == 0, hits, -1)


def most_progress(hits: np.ndarray, alarms: np.ndarray, n_on: int, n_off: int) -> np.ndarray:
    """Fewest errors if that beats every constant answer; if not, the most better than chance.

    Above 0, fewer pairs of opposite patterns remain to be told apart, so growth must end.
    """
    spared = max(min(n_on, n_off), 1) + fewest_errors(hits, alarms, n_on, n_off)
    return np.where(spared > 0, 1 + spared, hits / max(n_on, 1) - alarms / max(n_off, 1))


class Patterns:
    """Rows of inputs, (patterns, inputs), and ways to cut through them."""

    def __init__(self, X: np.ndarray, random: np.random.Generator) -> None:
        self.X = X
        self.random = random
        scaling = Scaling.of(X)
        self._spread = scaling.spread
        self._scaled = np.column_stack([scaling(X), np.ones(len(X))])
        self._recent: deque[np.ndarray] = deque(maxlen=4)

    def unit(
        self, rows: np.ndarray, fires: np.ndarray, score: Score, hints: Iterable[np.ndarray] = ()
    ) -> Unit:
        """The best unit found for firing on those of `rows` that are marked in `fires`."""
        trained = [self.perceptron(rows, fires, temperature) for temperature in TEMPERATURES]
        directions = [*hints, *self._recent, *trained, *self._corners(rows, fires)]
        return self.best_cut(rows, fires, score, directions)

    def remember(self, unit: Unit) -> None:
        """Later units try this one's direction too: regular problems need parallel cuts."""
        self._recent.append(unit.weights)

    def perceptron(
        self, rows: np.ndarray, fires: np.ndarray, temperature: float, pocket: bool = True
    ) -> np.ndarray:
        """The direction that a thermal perceptron finds."""
        epochs = int(np.clip(PRESENTATIONS // len(rows), MIN_EPOCHS, MAX_EPOCHS))
        weights, _ = Perceptron(pocket=pocket, temperature=temperature).separate(
            self._scaled[rows], fires, epochs, int(self.random.integers(2**31))
        )
        return weights[:-1] / self._spread

    def _corners(self, rows: np.ndarray, fires: np.ndarray) -> list[np.ndarray]:
        """Directions that always make progress, however the perceptron fares.

        The pattern farthest from the centre is a corner of the hull, so it can be cut off alone;
        so can any Boolean pattern. And two opposite patterns can always be cut apart.
        """
        points = self._scaled[rows, :-1]
        reach = np.einsum("ri,ri->r", points, points)
        on, off = (points[side][reach[side].argmax()] for side in _sides(fires))
        return [direction / self._spread for direction in (on, off, on - off)]

    def best_cut(
        self, rows: np.ndarray, fires: np.ndarray, score: Score, directions: list[np.ndarray]
    ) -> Unit:
        """Try every threshold along each direction, both ways. Ties go to the widest margin."""
        X = self.X[rows]
        weights = np.array(directions)
        sums = weights @ X.T
        order = np.argsort(-sums, axis=1)
        sums = np.take_along_axis(sums, order, axis=1)
        fired = fires[order]
        sums = np.vstack([sums, -sums[:, ::-1]])
        fired = np.vstack([fired, fired[:, ::-1]])
        weights = np.vstack([weights, -weights])
        size = np.maximum(abs(weights) @ abs(X).max(axis=0), 1e-300)[:, None]
        edges = np.hstack([sums[:, :1] + size + 1, sums, sums[:, -1:] - size - 1])
        gaps = np.minimum(edges[:, :-1] - edges[:, 1:], size) / size
        hits = np.hstack([np.zeros((len(sums), 1), int), fired.cumsum(axis=1)])
        n_on = int(fires.sum())
        scores = score(hits, np.arange(len(rows) + 1) - hits, n_on, len(rows) - n_on)
        scores = np.where(gaps > NARROWEST_GAP, scores, -np.inf)
        best = np.where(scores == scores.max(), gaps, -1).argmax()
        i, cut = np.unravel_index(best, gaps.shape)
        return Unit(weights[i], -float(edges[i, cut : cut + 2].mean()), float(scores[i, cut]))


def _sides(fires: np.ndarray) -> list[np.ndarray]:
    return [side if side.any() else ~side for side in (fires, ~fires)]


class InseparableError(ValueError):
    """Patterns with different targets differ by no more than rounding does."""

    def __init__(self, rows: np.ndarray) -> None:
        super().__init__("some rows with different targets are too close together to tell apart")
        self.rows = rows
