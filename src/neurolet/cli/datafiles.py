"""A fitted model on files: reading them as it read its own, and scoring it on them."""

import warnings
from typing import NamedTuple

import numpy as np
import polars as pl

from neurolet import checks
from neurolet.cli.options import Reading
from neurolet.heads.classification import UNKNOWN
from neurolet.heads.metrics import Statistics
from neurolet.io.cells import level_of
from neurolet.io.column import Column
from neurolet.io.kinds import CATEGORY, NUMBER, Spelling
from neurolet.io.roles import Labelled, Roles, as_y, find_column, find_columns
from neurolet.io.streaming import TableFiles, stacked
from neurolet.model.digest import Digest
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import DataWarning, Rows


def files_for(
    model: FittedModel, paths: list[str], reading: Reading, targets: list[str] | None = None
) -> TableFiles:
    """Files to be read with the types that the model learned, for inputs and for `targets`."""
    columns = [*model.encoder.columns, *(_target_column(model, name) for name in targets or ())]
    first_target = next(iter(model.schema.targets), None)
    return TableFiles(
        paths, columns=columns, names=model.schema.columns, target=first_target, **reading
    )


class Table(NamedTuple):
    """As `fit` takes them. A class that the model never met stays as the file has it."""

    X: pl.DataFrame
    y: np.ndarray
    weights: pl.Series | None


class LabelledFiles:
    """Files that hold true answers too."""

    def __init__(
        self,
        model: FittedModel,
        paths: list[str],
        reading: Reading,
        target: list[str] | None = None,
        weight: str | None = None,
    ) -> None:
        self._model = model
        self._targets = target or list(model.schema.targets)
        self._weight = weight
        self.files = files_for(model, paths, reading, self._targets)

    def read(self) -> Table:
        return self._table(self._split(self.files.read()))

    def sample(self, share: float) -> Table:
        random = np.random.default_rng(0)
        frames = self.files.map(lambda frame: frame.filter(random.random(len(frame)) < share))
        return self._table(self._split(stacked(list(frames))))

    def is_training_data(self) -> bool:
        model = self._model
        digest = Digest()
        for X, y, *_ in self.files.map(self._split) if model.digest else ():
            if len(X):
                digest = digest.add(model.encoder.parse(X), model.head.encode_columns(y))
        return model.digest is not None and digest[:2] == model.digest[:2]

    def statistics(self) -> tuple[Statistics, int]:
        """In bounded memory, with the number of rows that have no target."""
        head = self._model.head
        unknown: list[pl.Series] = []

        def of_chunk(frame: pl.DataFrame) -> tuple[Statistics, int]:
            X, y, given, _, skipped = self._split(frame)
            if X.is_empty():
                return Statistics(), skipped
            targets = head.encode_columns(y)
            if head.classes:
                unknown.append(y.to_series().filter(targets[:, 0] == UNKNOWN).cast(pl.String))
            weights = np.ones(len(X)) if given is None else given.to_numpy()
            weights = checks.sample_weights(weights, len(X)) if (weights != 0).any() else weights
            rows = Rows(self._model.encoder.parse(X), targets, weights)
            return self._model.statistics(rows), skipped

        total = Statistics()
        n_skipped = 0
        for statistics, skipped in self.files.map(of_chunk):
            total += statistics
            n_skipped += skipped
        if not total.weight:
            raise ValueError(
                "every row has weight 0" if total.rows else "the target has no value in any row"
            )
        if unknown and len(labels := pl.concat(unknown)):
            problem = (
                f"{len(labels):,} of {total.rows:,} rows have a class that the model never met"
            )
            problem += f", such as {labels.min()!r}"
            if 2 * len(labels) > total.rows:
                raise ValueError(problem)
            warnings.warn(f"{problem}; they count as wrong", DataWarning, 2)
        return total, n_skipped

    def _split(self, frame: pl.DataFrame) -> Labelled:
        """Without a name for the target, it is the one column that the model does not read."""
        head = self._model.head
        weight = self._weight and find_column(frame.columns, self._weight, "weight")
        others = {weight, *(column.name for column in self._model.encoder.columns)}
        given = self._targets or [name for name in frame.columns if name not in others]
        names = find_columns(frame.columns, given, "the target")
        if len(names) != (n_targets := 1 if head.classes else head.n_outputs):
            raise ValueError(f"name the {n_targets} column(s) of true answers with --target")
        rows = Roles(names).split(frame)  # the weight may be an input too
        return rows._replace(weights=rows.X[weight] if weight else None)

    def _table(self, rows: Labelled) -> Table:
        head = self._model.head
        if rows.y.is_empty():
            raise ValueError(f"the target {rows.y.columns[0]!r} has no value in any row")
        if rows.skipped:
            warnings.warn(f"rows with no target were skipped: {rows.skipped:,}", DataWarning, 2)
        if not head.classes:
            return Table(rows.X, as_y(rows.y, head.task), rows.weights)
        places = head.encode_columns(rows.y)[:, 0].astype(int)
        y = head.labels[places]
        if UNKNOWN in places:
            y = np.where(places == UNKNOWN, np.array(rows.y.to_series().to_list(), object), y)
        return Table(rows.X, y, rows.weights)


def _target_column(model: FittedModel, name: str) -> Column:
    head = model.head
    spelling = model.schema.spellings.get(name, Spelling())
    if head.labels.dtype.kind not in "iuf":
        return Column(name, CATEGORY, levels=tuple(map(level_of, head.labels)), spelling=spelling)
    if head.task == "classification" and not head.classes:
        return Column(name, NUMBER, "target")  # true and false, or 1 and 0: as the file has them
    return Column(name, NUMBER, spelling=spelling)
