"""The first pass over a stream: what the encoder and the target must know of all the rows."""

import time
from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.class_weight import compute_class_weight

from neurolet import checks
from neurolet.encoding.summary import Summary
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.datafiles import class_numbers
from neurolet.estimators.targets import MAX_CLASSES, Classes, Target, refuse_wild_values
from neurolet.estimators.tasks import Roles, Rows, answers, marked_inputs
from neurolet.io.streaming import Chunk, TableFiles

SAMPLE_VALUES = 2**19  # of a target's numbers, to set their scale
EXTREMES = 100  # of the lowest and of the highest, to catch an error that the sample missed


class Survey:
    """`columns` are the arguments of `Roles.among`; `marks` is `categorical_features`."""

    summary: Summary
    roles: Roles

    def __init__(self, files: TableFiles, marks: Any = None, **columns: Any) -> None:
        self.files = files
        self.n_rows = 0
        self.skipped = 0
        self.started = time.monotonic()
        self._counts: Counter[tuple] = Counter()  # until there are too many to be classes
        self._sample: np.ndarray | None = None
        self._share = 1.0
        self._random = np.random.default_rng(0)
        self._extremes: dict[int, list[tuple[float, str]]] = {}
        for i, chunk in enumerate(files.chunks()):
            if not i:
                self.roles = Roles.among(files.names, **columns)
            rows = self.roles.split(chunk.frame)
            if len(rows.X):
                self._add_inputs(rows.X, marks, chunk)
                with chunk.in_errors():
                    self._add_targets(rows.y, chunk)
            self.n_rows = self.n_rows + len(rows.X)
            self.skipped = self.skipped + rows.skipped
        if not self.n_rows:
            raise ValueError(f"the target {self.roles.targets[0]!r} has no value in any row")

    @property
    def distinct_targets(self) -> pl.DataFrame:
        """All of the target's values, or else more of them than classes may be."""
        columns = zip(self.roles.targets, zip(*self._counts, strict=True), strict=True)
        return pl.DataFrame([pl.Series(name, values, strict=False) for name, values in columns])

    def fit_target(self, model: NetEstimator) -> Target:
        y = answers(model, self.distinct_targets)
        if model.target_kind is Classes:
            return model._fit_target(y, None)
        assert self._sample is not None
        if str(getattr(model.loss, "name", model.loss)) == "squared_error":
            for j, extremes in self._extremes.items():
                values, places = zip(*extremes, strict=True)
                refuse_wild_values(np.append(values, self._between(j))[:, None], places)
        return model._fit_target(self._sample if y.ndim == 2 else self._sample[:, 0], None)

    def class_sizes(self, target: Target) -> np.ndarray | None:
        if not isinstance(target, Classes) or target.multilabel:
            return None
        classes = class_numbers(target, self.distinct_targets.to_series())[0]
        return np.bincount(classes, list(self._counts.values()))

    def class_weights(self, target: Target, class_weight: Any) -> np.ndarray | None:
        if class_weight is None:
            return None
        if (sizes := self.class_sizes(target)) is None or not isinstance(target, Classes):
            raise ValueError("a stream takes class_weight only for a single target")
        labels = target.labels
        weights = compute_class_weight(class_weight, classes=labels, y=labels, sample_weight=sizes)
        if (weights < 0).any():
            raise ValueError(f"class_weight must not be negative: {class_weight!r}")
        return weights

    def _between(self, j: int) -> np.ndarray:
        """The sample's values of a target that are not among its extremes."""
        assert self._sample is not None
        found = self._extremes[j]
        values = self._sample[:, j]
        if len(found) < 2 * EXTREMES:
            return values[:0]
        return values[(values >= found[EXTREMES - 1][0]) & (values <= found[EXTREMES][0])]

    def _add_inputs(self, X: pl.DataFrame, marks: Any, chunk: Chunk) -> None:
        try:
            if self.n_rows:
                self.summary.update(X)
            else:
                self.summary = Summary.of(X, marks or marked_inputs(self.files, X.columns) or None)
        except ValueError as error:
            earlier = self.n_rows > chunk.first_row and " row " in str(error)
            counting = ", counting on from the files before it" if earlier else ""
            raise ValueError(f"{chunk.path}{counting}: {error}") from error

    def _add_targets(self, y: pl.DataFrame, chunk: Chunk) -> None:
        numeric = all(dtype.is_numeric() or dtype == pl.Boolean for dtype in y.dtypes)
        if self.n_rows and numeric != (self._sample is not None):
            raise ValueError("the target is numbers in some of the rows and text in others")
        if len(self._counts) <= MAX_CLASSES:
            groups = y.group_by(y.columns, maintain_order=True).len("\0").head(MAX_CLASSES + 1)
            self._counts.update({row[:-1]: row[-1] for row in groups.iter_rows()})
        if numeric:
            values = checks.finite("the target", y.cast(pl.Float64).to_numpy(), float)
            self._add_to_sample(values)
            self._add_extremes(values, chunk)

    def _add_to_sample(self, values: np.ndarray) -> None:
        """Each row so far is in the sample with chance `_share`."""
        new = values[self._random.random(len(values)) < self._share]
        self._sample = new if self._sample is None else np.vstack([self._sample, new])
        while self._sample.size > SAMPLE_VALUES and len(self._sample) > 1000:
            self._sample = self._sample[self._random.random(len(self._sample)) < 0.5]
            self._share /= 2

    def _add_extremes(self, values: np.ndarray, chunk: Chunk) -> None:
        for j, column in enumerate(values.T):
            found = self._extremes.get(j, [])
            rows = np.arange(len(column))
            if len(found) == 2 * EXTREMES:
                rows = rows[(column < found[EXTREMES - 1][0]) | (column > found[EXTREMES][0])]
            ends = _ends(rows[np.argsort(column[rows])].tolist())
            found += [(column[i], f"{chunk.first_row + i} of {chunk.path}") for i in ends]
            self._extremes[j] = _ends(sorted(found))


def _ends(items: list) -> list:
    return items if len(items) <= 2 * EXTREMES else items[:EXTREMES] + items[-EXTREMES:]


def encoded_targets(model: NetEstimator, target: Target, rows: Rows) -> np.ndarray:
    if not isinstance(target, Classes) or target.multilabel:
        return target.encode(answers(model, rows.y))
    classes, unknown = class_numbers(target, rows.y.to_series())
    if unknown:
        raise ValueError(f"the class {unknown[0]!r} is new since the files were first read")
    return classes[:, None].astype(np.float32)
