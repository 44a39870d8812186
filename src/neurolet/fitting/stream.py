"""Files as a dataset: a second pass encodes them into a spool, which gives shuffled windows."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, fields
from functools import partial
from typing import Self

import numpy as np

from neurolet import cluster
from neurolet.encoding.encoder import Encoder
from neurolet.fitting.dataset import Dataset
from neurolet.fitting.effects import Effects
from neurolet.fitting.estimation import estimate_effects, needs_effects
from neurolet.fitting.first_pass import FirstPass, chunk_weights
from neurolet.fitting.spool import Shelf, Spool
from neurolet.fitting.table import Table, TrainingData, checksum_of, totals_of
from neurolet.fitting.validation import Validation
from neurolet.heads.head import Head
from neurolet.io.roles import Roles
from neurolet.io.streaming import TableFiles, ahead
from neurolet.model.config import Config
from neurolet.model.digest import Digest
from neurolet.model.rows import Rows, concatenate, take
from neurolet.network.inputs import Inputs
from neurolet.plain_data import Data

SAMPLE_ROWS = 150_000
SAMPLE_CELLS = 2**23
CELLS_IN_A_TEXT = 100


class FileDataset(Dataset):
    def __init__(self, first: FirstPass, head: Head) -> None:
        self.summary = first.summary
        self.head = head
        self.split = "groups" if first.roles.groups else None
        self.started = first.started
        self._first = first

    def prepare(self, encoder: Encoder, config: Config) -> TrainingData:
        first = self._first
        counts = first.class_counts(self.head)
        if config.class_weight is not None and counts is None:
            raise ValueError("a stream takes class_weight only for classification of one target")
        stream = Stream(first.files, first.roles, first.n_rows, encoder, self.head, counts, config)
        if needs_effects(encoder, config):
            stream.estimate_effects()
        return stream


@dataclass
class Stream(TrainingData):
    """Its fields are all that any process needs to turn the files into the same windows."""

    files: TableFiles
    roles: Roles
    n_rows: int
    encoder: Encoder
    head: Head
    counts: np.ndarray | None  # of the classes
    config: Config
    effects: Effects | None = None

    def estimate_effects(self) -> None:
        """One more pass over the files, and then some over a temporary copy."""
        with ExitStack() as stack:
            chunks = Shelf(self._chunks(), stack)
            samples, folds = zip(*((take(r, some), f[some]) for r, f, some in chunks), strict=True)
            sample = concatenate(list(samples)), np.concatenate(folds)
            every = (chunk[:2] for chunk in chunks)
            keep = partial(Shelf, stack=stack)
            self.effects = estimate_effects(
                self.encoder, self.head, self.config, sample, every, keep
            )

    def __getstate__(self) -> Data:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __enter__(self) -> Self:
        self.seed = self.config.random_state
        self.digest = Digest()
        self.checksum = 0
        self._spool = Spool()
        random = np.random.default_rng([self.seed, 0, 2])
        samples = []
        sample_places = []
        sample_folds = []
        for rows, folds, sampled in self._chunks():
            samples.append(take(rows, sampled))
            sample_places.append(self.digest.n_rows + sampled)
            places = self.digest.n_rows + np.arange(len(folds))
            sample_folds.append(folds[sampled])
            self.digest = self.digest.add(rows.parsed, rows.targets)
            self.checksum = checksum_of(rows, folds, self.checksum ^ self.digest.order)
            if not cluster.current_client():  # else the workers read the files for themselves
                self._write(self._table(rows, folds, places), random)
        self.rows = concatenate(samples)
        self.table = self._table(self.rows, *map(np.concatenate, (sample_folds, sample_places)))
        if self.table.weights is not None and not self.table.weights.any():
            raise ValueError("the weight is zero in every row, or all but a few")
        self.n_windows = self._spool.n_windows if self._spool.n_rows else 0
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.__exit__()

    def windows(self, start: int, stop: int) -> Generator[tuple[Table, int], None, None]:
        return ahead(self._windows(start, stop))

    def _windows(self, start: int, stop: int) -> Iterator[tuple[Table, int]]:
        for number in range(start, stop):
            epoch, place = divmod(number, self.n_windows)
            if number == start or place == 0:
                blocks = self._spool.deal(np.random.default_rng([self.seed, epoch, 3]))
            arrays = self._spool.read(blocks[place])
            inputs = Inputs(*map(arrays.get, Inputs._fields))
            rest = arrays["targets"], arrays.get("weights"), arrays["folds"]
            yield Table(self.table.encoder, self.head, inputs, *rest), number + 1

    def _chunks(self) -> Iterator[tuple[Rows, np.ndarray, np.ndarray]]:
        """Each chunk's rows, their folds, and which of them belong to the uniform sample."""
        validation = Validation(self.config, self.head, self.n_rows, self.counts)
        width = self.encoder.n_columns + CELLS_IN_A_TEXT * sum(
            c.has_words for c in self.encoder.listed
        )
        n_sampled = min(SAMPLE_ROWS, max(2000, SAMPLE_CELLS // width))
        n_read = 0
        self.totals = np.zeros(1)
        for chunk in self.files.chunks():
            given = self.roles.split(chunk.frame)
            if not (n := len(given.X)):
                continue
            with chunk.in_errors():
                targets = self.head.encode_columns(given.y)
                if self.counts is not None and (targets < 0).any():
                    raise ValueError("it has a class that is new since the files were first read")
                rows = Rows(self.encoder.parse(given.X), targets, chunk_weights(given))
                self.totals = self.totals + totals_of(rows, self.encoder)
                sampled = np.flatnonzero(validation.random.random(n) * self.n_rows < n_sampled)
                folds = validation.assign(targets, given.groups, sampled)
            yield rows, folds, sampled
            n_read += n
        if n_read != self.n_rows:
            raise ValueError(
                f"the files changed while being read: {self.n_rows} rows, then {n_read}"
            )

    def _table(self, rows: Rows, folds: np.ndarray, places: np.ndarray) -> Table:
        rest = self.config, self.counts, self.effects, places
        return Table.of(self.encoder, self.head, rows, folds, *rest)

    def _write(self, table: Table, random: np.random.Generator) -> None:
        targets = table.targets.astype(self.config.dtype)
        arrays = table.inputs._asdict()
        arrays |= {"targets": targets, "weights": table.weights, "folds": table.folds}
        counted = len(targets) if table.weights is None else np.flatnonzero(table.weights)
        present = {name: array for name, array in arrays.items() if array is not None}
        self._spool.append(present, random.permutation(counted))
