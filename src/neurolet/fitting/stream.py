"""Files as a dataset: a second pass encodes them into a spool, which gives shuffled windows."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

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
from neurolet.model.digest import SIZE, Digest
from neurolet.model.rows import Rows, concatenate, take
from neurolet.network.inputs import Inputs
from neurolet.plain_data import Data

SAMPLE_ROWS = 150_000
SAMPLE_CELLS = 2**23
CELLS_IN_A_TEXT = 100
MOST_BYTES_KEPT = 2**29  # a larger file would not fit in a worker's memory, so each reads it itself

Batch = tuple[dict[str, np.ndarray], np.ndarray]  # the arguments of `Spool.append`


class Part(NamedTuple):
    """Files that can be encoded without the others."""

    files: TableFiles
    first_row: int
    n_rows: int


class Seen(NamedTuple):
    """What is kept of a chunk: its rows of the uniform sample, and sums over all of them."""

    rows: Rows
    folds: np.ndarray
    places: np.ndarray
    sums: np.ndarray  # (1, 3): the digest's two, and the checksum
    totals: np.ndarray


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
        starts = np.cumsum([0, *first.sizes]).tolist()
        step = len(first.sizes) if self.split else 1  # a group's fold depends on those before it
        parts = [
            Part(first.files.part(range(i, i + step)), starts[i], starts[i + step] - starts[i])
            for i in range(0, len(first.sizes), step)
        ]
        stream = Stream(parts, first.roles, first.n_rows, encoder, self.head, counts, config)
        if needs_effects(encoder, config):
            stream.estimate_effects()
        return stream


@dataclass
class Stream(TrainingData):
    """Its fields are all that any process needs to turn the files into the same windows.

    On a cluster each part is encoded by one worker, from which the others fetch it.
    """

    parts: list[Part]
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
            chunks = Shelf((chunk for part in self.parts for chunk in self._chunks(part)), stack)
            samples, folds = zip(*((take(r, some), f[some]) for r, f, some in chunks), strict=True)
            sample = concatenate(list(samples)), np.concatenate(folds)
            every = (chunk[:2] for chunk in chunks)
            keep = partial(Shelf, stack=stack)
            self.effects = estimate_effects(
                self.encoder, self.head, self.config, sample, every, keep
            )

    def __getstate__(self) -> Data:
        return {k: v for k, v in vars(self).items() if k not in ("rows", "_spool", "_stack")}

    def __enter__(self) -> Self:
        self.seed = self.config.random_state
        with ExitStack() as stack:
            if client := cluster.current_client():
                workers = stack.enter_context(cluster.Workers(client, self))
                seen, self._keys = workers.keep(Stream._encode_to_keep, zip(self.parts))
            else:
                self._spool = stack.enter_context(Spool())
                seen = [self._encode(part, self._spool.append) for part in self.parts]
            self.rows, folds, places, sums, totals = concatenate(sum(seen, []))
            contents, order, self.checksum = sums.sum(axis=0).tolist()
            self.digest = Digest(self.n_rows, contents % SIZE, order % SIZE)
            self.totals = totals.sum(axis=0)
            self.table = self._table(self.rows, folds, places)
            if self.table.weights is not None and not self.table.weights.any():
                raise ValueError("the weight is zero in every row, or all but a few")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @cached_property
    def _spool(self) -> Spool:
        """A worker's own, which lasts for as long as it keeps this object."""
        spool = Spool()
        for part, batches in zip(self.parts, cluster.fetch(self._keys), strict=True):
            if batches is None:
                self._encode(part, spool.append)
            for batch in batches or ():
                spool.append(*batch)
        return spool

    @property
    def n_windows(self) -> int:  # type: ignore[override]
        return self._spool.n_windows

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

    def _encode_to_keep(self, part: Part) -> tuple[list[Seen], list[Batch] | None]:
        if part.files.size_in_memory() > MOST_BYTES_KEPT:
            return self._encode(part, None), None
        batches: list[Batch] = []
        return self._encode(part, lambda *batch: batches.append(batch)), batches

    def _encode(self, part: Part, write: Callable[..., None] | None) -> list[Seen]:
        random = np.random.default_rng([self.seed, part.first_row, 2])
        seen = []
        n_rows = part.first_row
        for rows, folds, sampled in self._chunks(part):
            places = n_rows + np.arange(len(folds))
            n_rows, contents, order = Digest(n_rows).add(rows.parsed, rows.targets)
            sums = np.array([[contents, order, checksum_of(rows, folds, order)]])
            totals = totals_of(rows, self.encoder)[None]
            seen.append(Seen(take(rows, sampled), folds[sampled], places[sampled], sums, totals))
            if write:
                write(*self._batch(self._table(rows, folds, places), random))
        return seen

    def _chunks(self, part: Part) -> Iterator[tuple[Rows, np.ndarray, np.ndarray]]:
        """Each chunk's rows, their folds, and which of them belong to the uniform sample."""
        validation = Validation(self.config, self.head, self.n_rows, self.counts, part.first_row)
        width = self.encoder.n_columns + CELLS_IN_A_TEXT * sum(
            c.has_words for c in self.encoder.listed
        )
        n_sampled = min(SAMPLE_ROWS, max(2000, SAMPLE_CELLS // width))
        n_read = 0
        for chunk in part.files.chunks():
            cluster.stop_if_cancelled()
            given = self.roles.split(chunk.frame)
            if not (n := len(given.X)):
                continue
            with chunk.in_errors():
                targets = self.head.encode_columns(given.y)
                if self.counts is not None and (targets < 0).any():
                    raise ValueError("it has a class that is new since the files were first read")
                rows = Rows(self.encoder.parse(given.X), targets, chunk_weights(given))
                rows.as_rates(self.encoder)  # which may refuse a row
                sampled = np.flatnonzero(validation.random.random(n) * self.n_rows < n_sampled)
                folds = validation.assign(targets, given.groups, sampled)
            yield rows, folds, sampled
            n_read += n
        if n_read != part.n_rows:
            raise ValueError(
                f"the files changed while being read: {part.n_rows} rows, then {n_read}"
            )

    def _table(self, rows: Rows, folds: np.ndarray, places: np.ndarray) -> Table:
        rest = self.config, self.counts, self.effects, places
        return Table.of(self.encoder, self.head, rows, folds, *rest)

    def _batch(self, table: Table, random: np.random.Generator) -> Batch:
        targets = table.targets.astype(self.config.dtype)
        arrays = table.inputs._asdict()
        arrays |= {"targets": targets, "weights": table.weights, "folds": table.folds}
        counted = len(targets) if table.weights is None else np.flatnonzero(table.weights)
        present = {name: array for name, array in arrays.items() if array is not None}
        return present, random.permutation(counted)
