"""What `fit` learns from, and the kind that is a table in memory."""

import time
from abc import ABC, abstractmethod
from collections.abc import Generator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.encoding.encoder import Encoder, Summary
from neurolet.fitting.effects import Effects
from neurolet.fitting.estimation import estimate_effects, needs_effects
from neurolet.fitting.exact import has_no_noise
from neurolet.fitting.parameters import loss_for
from neurolet.fitting.table import Table, TrainingData, checksum_of, totals_of
from neurolet.fitting.validation import Validation
from neurolet.heads.head import Head
from neurolet.heads.regression import Regression
from neurolet.model.config import Config
from neurolet.model.digest import Digest
from neurolet.model.rows import Rows, refuse_other_order, take
from neurolet.plain_data import Data


class Dataset(ABC):
    """A table after a first pass, which is enough to choose an encoder and a configuration.

    `split` is "groups" or "given" if the data says how rows must be held out.
    """

    summary: Summary
    head: Head
    split: str | None
    started: float  # by `time.monotonic`; a time limit counts from here

    @abstractmethod
    def prepare(self, encoder: Encoder, config: Config) -> TrainingData: ...


class TableDataset(Dataset):
    """An array, a sparse matrix or a frame. `head` is a fitted one, or the class that fits one."""

    def __init__(
        self,
        X: object,
        y: ArrayLike,
        head: Head | type[Head],
        parameters: Data,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        validation: object = None,
        incremental: bool = False,
    ) -> None:
        if groups is not None and validation is not None:
            raise ValueError("give only one of validation, groups and time_ordered")
        refuse_other_order(X, groups=groups)
        self.started = time.monotonic()
        self.split = "groups" if groups is not None else None if validation is None else "given"
        self._given = X, y, sample_weight
        self._groups = groups
        self._validation = validation
        self._categorical = parameters.get("categorical_features")
        if isinstance(head, type):
            n_rows = self.summary.n_rows
            weights = (
                None if sample_weight is None else checks.sample_weights(sample_weight, n_rows)
            )
            head = head.fit(y, loss_for(parameters, head, incremental), weights)
            # A logarithm suits noise that grows with the target, but makes a function less smooth.
            chose_log = isinstance(head, Regression) and head.lenient and not head.rarity
            if chose_log and weights is None and has_no_noise(self.summary, X, head.encode(y)):
                head = Regression.fit(y, "squared_error")
        self.head = head

    @cached_property
    def summary(self) -> Summary:  # type: ignore[override]
        return Summary.of(self._given[0], self._categorical)

    def prepare(self, encoder: Encoder, config: Config) -> TrainingData:
        rows = Rows.read(encoder, self.head, *self._given)
        n_rows = len(rows.targets)
        if self._validation is not None:
            rows = rows.with_validation(encoder, self.head, self._validation)
        validation = Validation(config, self.head, n_rows)
        folds = validation.assign(rows.targets, self._groups)
        effects = None
        if needs_effects(encoder, config):
            effects = estimate_effects(encoder, self.head, config, (rows, folds), [(rows, folds)])
        table = Table.of(encoder, self.head, rows, folds, config, effects=effects)
        return InMemory(rows, n_rows, table, validation.random, effects)


class InMemory(TrainingData):
    """A stream of one window. Any rows after the first `n_rows` are for validation."""

    def __init__(
        self,
        rows: Rows,
        n_rows: int,
        table: Table,
        random: np.random.Generator,
        effects: Effects | None = None,
    ) -> None:
        self.rows = rows
        self.effects = effects
        self.table = table
        self.seed = int(random.integers(2**53))
        self.digest = Digest().add(*take(rows, slice(n_rows))[:2])
        self.totals = totals_of(take(rows, slice(n_rows)), table.encoder)
        self.checksum = checksum_of(rows, table.folds, self.digest.order)

    def __getstate__(self) -> Data:
        return {"table": self.table, "seed": self.seed}  # a worker needs no more

    def windows(self, start: int, stop: int) -> Generator[tuple[Table, int], None, None]:
        yield self.table, stop
