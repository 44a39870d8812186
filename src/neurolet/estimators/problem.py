"""A table made ready for training, and what training gives back."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neurolet.encoding.encoder import Encoder
from neurolet.estimators.targets import Classes, Target
from neurolet.network.examples import Examples
from neurolet.network.inputs import Inputs
from neurolet.network.network import Network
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

    def examples(self, net: Network, smoothing: float = 0.0) -> Examples:
        """`smoothing` blends each label with the classes' frequencies, so rare ones stay rare."""
        targets = self.targets
        if smoothing and isinstance(self.target, Classes):
            targets = self.target.indicators(targets)
            usual = np.average(targets, axis=0, weights=self.weights).astype(targets.dtype)
            targets = (1 - smoothing) * targets + smoothing * usual
        return Examples(net, self.inputs, targets, self.target.loss, self.weights)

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
    masks = [held_out_by(member, problem.folds) for member in range(len(networks))]
    counts = np.sum(masks, axis=0)
    rows = np.flatnonzero(counts)
    sums = np.zeros((len(rows), problem.target.n_outputs))
    for net, mask in zip(networks, masks, strict=True):
        sums[mask[rows]] += net.predict(
            take(problem.inputs, np.flatnonzero(mask)), raw=True, n_jobs=n_jobs
        )
    weights = None if problem.weights is None else problem.weights[rows]
    return HeldOut(rows, sums / counts[rows, None], problem.targets[rows], weights)
