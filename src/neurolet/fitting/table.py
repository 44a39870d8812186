"""Rows that are ready for training."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from typing import Self

import numpy as np

from neurolet import checks
from neurolet.encoding.encoder import Encoder
from neurolet.fitting.effects import Effects
from neurolet.heads.head import Head
from neurolet.model.config import Config
from neurolet.model.digest import Digest
from neurolet.model.ensemble import Ensemble, Member
from neurolet.model.rows import HeldOut, Rows, take
from neurolet.network.examples import Examples
from neurolet.network.inputs import Inputs
from neurolet.network.network import Network


@dataclass
class Table:
    """Encoded rows, as rates. `weights` include class weights; `folds` has each row's, or NEVER."""

    encoder: Encoder
    head: Head
    inputs: Inputs
    targets: np.ndarray
    weights: np.ndarray | None
    folds: np.ndarray

    @classmethod
    def of(
        cls,
        encoder: Encoder,
        head: Head,
        rows: Rows,
        folds: np.ndarray,
        config: Config,
        counts: np.ndarray | None = None,
        effects: Effects | None = None,
        places: np.ndarray | None = None,
    ) -> Self:
        """`counts` are the classes' sizes and `places` the rows' numbers, in a larger table."""
        if effects:
            encoder = effects.stand_in
            rows = effects.rewritten(rows, folds, places)
        rows = rows.as_rates(encoder)
        inputs = Inputs(*encoder.encode(rows.parsed, config.dtype))
        weights = training_weights(head, rows, config.class_weight, counts)
        targets = rows.targets.clip(0) if head.output == "exp" else rows.targets
        return cls(encoder, head, inputs, targets, weights, folds)

    def fold_for(self, index: int) -> int:
        """Members take the folds in turn."""
        return index % max(1, int(self.folds.max()) + 1)

    def split(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows to learn from, and those of the fold."""
        return np.flatnonzero(self.folds != fold), np.flatnonzero(self.folds == fold)

    def some(self, rows: np.ndarray) -> tuple[Inputs, np.ndarray, np.ndarray | None]:
        return take(self.inputs, rows), self.targets[rows], self.weights_of(rows)

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None or not self.weights[rows].any() else self.weights[rows]

    def prior(self, rows: np.ndarray) -> np.ndarray:
        return self.head.prior(self.targets[rows], self.weights_of(rows))

    def examples(self, net: Network, label_smoothing: float = 0.0) -> Examples:
        targets = self.head.smooth(self.targets, self.weights, label_smoothing)
        return Examples(net, self.inputs, targets, self.head.loss, self.weights)

    def logits(self, member: Member, rows: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
        return member.network.predict(take(self.inputs, rows), raw=True, n_jobs=n_jobs)

    def held_out(self, members: list[Member], n_jobs: int | None) -> HeldOut:
        """Each held-out row's mean logits, over the members that did not learn from it."""
        rows = np.flatnonzero(np.isin(self.folds, np.array([member.fold for member in members])))
        sums = np.zeros((len(rows), self.head.n_outputs))
        counts = np.zeros((len(rows), 1))
        for member in members:
            own = self.folds[rows] == member.fold
            sums[own] += self.logits(member, rows[own], n_jobs)
            counts[own] += 1
        weights = None if self.weights is None else self.weights[rows]
        return HeldOut(rows, sums / counts, self.targets[rows], weights)


class TrainingData(ABC):
    """What trainers read, within a `with` block. A cluster's workers are each sent one.

    Attributes:
        rows, table: all the rows, or else a uniform sample; as parsed, and as encoded. Members are
            initialised and validated on these.
        effects: what stands for text and many-level codes in `table` and the windows, if anything.
        n_windows: how many windows make an epoch.
        digest, checksum: of all the rows; the second covers their weights and folds too.
        totals: `totals_of` all the training rows.
    """

    rows: Rows
    table: Table
    effects: Effects | None = None
    n_windows: int = 1
    seed: int
    digest: Digest
    checksum: int
    totals: np.ndarray

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return None

    @abstractmethod
    def windows(self, start: int, stop: int) -> Generator[tuple[Table, int], None, None]:
        """The windows, numbered through all epochs. Each serves up to the number beside it."""


def training_weights(
    head: Head, rows: Rows, class_weight: object, counts: np.ndarray | None = None
) -> np.ndarray | None:
    """The user's weights, times the classes'."""
    if class_weight is None:
        return rows.weights
    weights = head.row_weights(rows.targets, class_weight, counts) * rows.row_weights
    return weights if counts is not None else checks.sample_weights(weights, len(weights))


def totals_of(rows: Rows, encoder: Encoder) -> np.ndarray:
    """The weighted sum of each target, and then of the exposure."""
    rates = rows.as_rates(encoder)
    return np.append(rates.row_weights @ rates.targets, rates.row_weights.sum())


def keep_totals(
    ensemble: Ensemble, head: Head, rows: Rows, totals: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Shift logarithms so that predictions add up to `totals`, and return the shift.

    `rows` are those that were totalled, or a sample. Early stopping, any deviance but Poisson's
    and averaging logarithms all leave the sum too low.
    """
    rates = rows.as_rates(ensemble.encoder)
    predicted = np.average(head.mean(ensemble.logits(rates.parsed, n_jobs)), 0, rates.row_weights)
    shift = np.log(totals[:-1] / totals[-1] / predicted, where=totals[:-1] > 0, out=0 * predicted)
    for net in ensemble.networks:
        net.biases[-1][...] += shift / ensemble.mixing.sum()
    return shift


def checksum_of(rows: Rows, folds: np.ndarray, earlier: int = 0) -> int:
    return zlib.crc32(rows.row_weights.tobytes() + folds.tobytes(), earlier)
