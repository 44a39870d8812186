"""A fitted model on files: reading them as it read its own, predicting and scoring."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from neurolet.estimators.base import NetEstimator
from neurolet.estimators.preparation import DataWarning
from neurolet.estimators.scoring import UNKNOWN, Scores, Tally
from neurolet.estimators.targets import Classes
from neurolet.estimators.tasks import Roles, Rows, answers, find_columns
from neurolet.io.cells import cells_of, level_of
from neurolet.io.column import Column
from neurolet.io.kinds import CATEGORY, NUMBER, Spelling
from neurolet.io.streaming import Paths, TableFiles, stacked


class Evaluation(NamedTuple):
    task: str
    rows: int
    skipped: int
    scores: Scores
    constant: Scores  # of the one answer that suits these rows best


def files_for(model: NetEstimator, paths: Paths, target: Any = None, **reading: Any) -> TableFiles:
    """Files to be read with the types that the model learned, for inputs and for `target`."""
    noted = model.metadata_.get("file", {})
    columns = [*model.encoder_.columns, *(_target_column(model, name) for name in target or ())]
    trained = {"names": noted.get("columns", ()), "target": next(iter(_targets(model)), None)}
    return TableFiles(paths, columns=columns, **trained, **reading)


def read_labelled(
    model: NetEstimator, paths: Paths, target: Any = None, share: float = 1.0, **reading: Any
) -> tuple[pl.DataFrame, np.ndarray]:
    """X and y of the rows that have a target, or a random `share`.

    y is in the model's labels. A class that the model never met stays as the file has it.
    """
    files = files_for(model, paths, target or _targets(model), **reading)
    random = np.random.default_rng(0)
    samples = files.map(lambda frame: frame.filter(random.random(len(frame)) < share))
    rows = _labelled(model, files.read() if share >= 1 else stacked(list(samples)), target)
    if rows.y.is_empty():
        raise ValueError(f"the target {rows.y.columns[0]!r} has no value in any row")
    if rows.skipped:
        warnings.warn(f"rows with no target were skipped: {rows.skipped:,}", DataWarning, 2)
    if not _has_classes(model):
        return rows.X, answers(model, rows.y)
    codes, unknown = class_numbers(model.target_, rows.y.to_series())
    y = model.target_.labels[codes]
    if unknown:
        y = np.where(codes == UNKNOWN, np.array(rows.y.to_series().to_list(), object), y)
    return rows.X, y


def predictions(model: NetEstimator, frame: pl.DataFrame, keep: Sequence[str] = ()) -> pl.DataFrame:
    """The columns to `keep`, the prediction, and each class's probability."""
    target = model.target_
    raw = model.predictor_.raw(frame, model.n_jobs)
    decoded = target.decode(raw)
    if decoded.ndim == 1:
        columns = {"prediction": decoded.tolist() if decoded.dtype == object else decoded}
        names = [level_of(label) for label in getattr(target, "labels", ())]
    else:
        names = _targets(model) or [str(j) for j in range(decoded.shape[1])]
        columns = {f"prediction_{name}": decoded[:, j] for j, name in enumerate(names)}
    if isinstance(target, Classes):
        chances = target.probabilities(raw).astype(model.networks_[0].dtype)
        columns |= {f"probability_{name}": chances[:, j] for j, name in enumerate(names)}
    kept = find_columns(frame.columns, keep, "keep")
    if clash := set(kept).intersection(columns):
        raise ValueError(f"cannot keep {clash.pop()!r}: the output has a column of that name")
    return pl.DataFrame({name: frame[name] for name in kept} | columns)


def evaluate_files(
    model: NetEstimator, paths: Paths, target: Any = None, **reading: Any
) -> Evaluation:
    """Score in bounded memory. A class that the model never met counts as a wrong answer."""
    tally = Tally(model.target_)
    unknown = set[str]()

    def add(frame: pl.DataFrame) -> int:
        rows = _labelled(model, frame, target)
        if len(rows.X):
            if _has_classes(model):
                codes, strange = class_numbers(model.target_, rows.y.to_series())
                truth = codes[:, None]
                unknown.update(strange[:5])
            else:
                truth = model.target_.encode(answers(model, rows.y))
            tally.add(model.predictor_.raw(rows.X, model.n_jobs), truth)
        return rows.skipped

    skipped = sum(files_for(model, paths, target or _targets(model), **reading).map(add))
    if not tally.rows:
        raise ValueError("the target has no value in any row")
    if unknown:
        problem = f"{tally.unknown:,} of {tally.rows:,} rows have a class that the model never met"
        if 2 * tally.unknown > tally.rows:
            raise ValueError(f"{problem}, such as {min(unknown)!r}")
        warnings.warn(f"{problem}, such as {min(unknown)!r}; they count as wrong", DataWarning, 2)
    task = "classification" if isinstance(model.target_, Classes) else "regression"
    return Evaluation(task, tally.rows, skipped, tally.scores(), tally.constant_scores())


def _targets(model: NetEstimator) -> list[str]:
    return model.metadata_.get("file", {}).get("targets", [])


def _has_classes(model: NetEstimator) -> bool:
    return isinstance(model.target_, Classes) and not model.target_.multilabel


def _target_column(model: NetEstimator, name: str) -> Column:
    spelling = Spelling(*model.metadata_.get("file", {}).get("spellings", {}).get(name, ()))
    spelling = spelling._replace(missing=tuple(spelling.missing))
    if isinstance(model.target_, Classes) and not _has_classes(model):
        return Column(name, NUMBER, "target")  # true and false, or 1 and 0: as the file has them
    if not _has_classes(model) or model.target_.labels.dtype.kind in "iuf":
        return Column(name, NUMBER, spelling=spelling)
    levels = tuple(map(level_of, model.target_.labels))
    return Column(name, CATEGORY, levels=levels, spelling=spelling)


def _labelled(model: NetEstimator, frame: pl.DataFrame, target: Any) -> Rows:
    """Without a name for the target, it is the one column that the model does not read."""
    inputs = {column.name for column in model.encoder_.columns}
    target = target or _targets(model) or [name for name in frame.columns if name not in inputs]
    n_targets = 1 if _has_classes(model) else model.target_.n_outputs
    names = find_columns(frame.columns, target, "the target")
    if len(names) != n_targets:
        raise ValueError(f"name the {n_targets} column(s) of true answers with --target")
    return Roles(names).split(frame)


def class_numbers(target: Classes, column: pl.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's place among the labels, or UNKNOWN, and the texts that are unknown."""
    levels = [level_of(label) for label in target.labels]
    texts, index = cells_of(column.name, column).indexed()
    booleans = target.labels.dtype.kind == "b"
    known = Column(column.name, CATEGORY, levels=tuple(levels))
    spelled = [{"0": "False", "1": "True"}.get(t, t.title()) for t in texts] if booleans else texts
    places = np.array([known.code_of_number(text) or known.code_of(text) for text in spelled]) - 1
    return places[index], [t for t, place in zip(texts, places, strict=True) if place == UNKNOWN]
