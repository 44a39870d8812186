"""A table made ready for training, and what training gives back."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neurolet.estimators.targets import Target
from neurolet.network.examples import Examples
from neurolet.network.inputs import Inputs
from neurolet.network.network import Network
from neurolet.tables.encoder import Encoder
from neurolet.training.history import History


@dataclass
class Problem:
    """`targets` are encoded. `folds` gives each row's fold, or NEVER."""

    encoder: Encoder
    target: Target
    inputs: Inputs
    targets: np.ndarray
    weights: np.ndarray | None
    folds: np.ndarray

    def split(self, member: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that a network learns from, and those that it holds out."""
        held_out = held_out_by(member, self.folds)
        return np.flatnonzero(~held_out), np.flatnonzero(held_out)

    def examples(self, net: Network) -> Examples:
        return Examples(net, self.inputs, self.targets, self.target.loss, self.weights)

    def prior(self, rows: np.ndarray) -> np.ndarray:
        weights = (
            None if self.weights is None or not self.weights[rows].any() else self.weights[rows]
        )
        return self.target.prior(self.targets[rows], weights)


def held_out_by(member: int, folds: np.ndarray) -> np.ndarray:
    """A mask of the rows that a network did not learn from. Networks take the folds in turn."""
    return folds == member % max(1, int(folds.max(initial=0)) + 1)


def take(inputs: Any, rows: Any) -> Any:
    """Some rows of an `Inputs`, an `Encoded` or a `Parsed`."""
    return inputs._make(None if part is None else part[rows] for part in inputs)


class Trained(NamedTuple):
    networks: list[Network]
    histories: list[History]

    @classmethod
    def joined(cls, parts: Iterable["Trained"]) -> "Trained":
        networks, histories = zip(*parts, strict=True)
        return cls(sum(networks, []), sum(histories, []))


class HeldOut(NamedTuple):
    """Raw outputs for training rows, each from networks that did not learn from that row.

    A row number past the last training row is one of the user's validation set.
    """

    rows: np.ndarray
    raw: np.ndarray
    targets: np.ndarray  # encoded
    weights: np.ndarray | None


def held_out_outputs(problem: Problem, networks: list[Network], n_jobs: int | None) -> HeldOut:
    sums = np.zeros((len(problem.folds), problem.target.n_outputs))
    counts = np.zeros(len(sums))
    for member, net in enumerate(networks):
        rows = problem.split(member)[1]
        sums[rows] += net.predict(take(problem.inputs, rows), raw=True, n_jobs=n_jobs)
        counts[rows] += 1
    rows = np.flatnonzero(counts)
    weights = None if problem.weights is None else problem.weights[rows]
    return HeldOut(rows, sums[rows] / counts[rows, None], problem.targets[rows], weights)
