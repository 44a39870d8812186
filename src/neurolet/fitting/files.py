"""From files to a fitted model, in memory or as a stream."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from neurolet import checks
from neurolet.files import PathLike
from neurolet.fitting.dataset import Dataset, TableDataset
from neurolet.fitting.first_pass import FirstPass, marked_inputs
from neurolet.fitting.fit import fit
from neurolet.fitting.parameters import check_parameters, is_classical, loss_for, resolve
from neurolet.fitting.stream import FileDataset
from neurolet.heads.classification import Classification
from neurolet.heads.head import Head
from neurolet.heads.regression import Regression
from neurolet.io.cells import level_of
from neurolet.io.roles import Roles, as_y, infer_task
from neurolet.io.streaming import TableFiles
from neurolet.model.ensemble import Ensemble
from neurolet.model.fitted import FittedModel, Schema
from neurolet.model.rows import Rows
from neurolet.parallel import count_threads
from neurolet.plain_data import Data

MOST_BYTES_IN_MEMORY = 2**28  # of table; fitting in memory takes several times as much
TASKS: dict[str, type[Head]] = {"classification": Classification, "regression": Regression}  # type: ignore[type-abstract]


class FileFit(NamedTuple):
    """`model.held_out.rows` index `rows` and `folds`, which for a stream are a uniform sample."""

    model: FittedModel
    rows: Rows
    folds: np.ndarray
    n_rows: int
    skipped: int  # for having no target
    streamed: bool


def fit_table_files(
    files: TableFiles,
    columns: Data,
    task: str | type[Head] | None,
    parameters: Data,
    checkpoint: PathLike | None = None,
    stream: bool | None = None,
) -> FileFit:
    """`columns` are the arguments of `Roles.among`. With no `task`, the target suggests one."""
    kind = TASKS[checks.one_of("task", task, TASKS)] if isinstance(task, str) else task
    classical = is_classical(check_parameters(parameters))
    if stream is None:
        stream = not classical and files.size_in_memory() > MOST_BYTES_IN_MEMORY
    if stream and classical:
        raise ValueError(
            "only the default solver, with hidden layers, learns from a stream; "
            "any other needs the whole table in memory"
        )
    _request_columns(files, columns, kind, parameters, whole=not stream)
    read = _streamed if stream else _in_memory
    dataset, roles, skipped = read(files, columns, kind, parameters)
    n_rows = dataset.summary.n_rows
    config = resolve(parameters, dataset.head, n_rows, dataset.split, streamed=stream)
    model, rows, folds = fit(dataset, config, checkpoint)
    model = noting_files(replace(model, parameters=parameters), files, roles.targets)
    return FileFit(model, rows, folds, n_rows, skipped, stream)


def noting_files(model: FittedModel, files: TableFiles, targets: list[str]) -> FittedModel:
    """With what it needs to read later files as it read these."""
    spellings = {name: column.spelling for name, column in files.settled.items()}
    of_targets = {name: spellings[name] for name in targets if name in spellings}
    ensemble = Ensemble(model.encoder.with_spellings(spellings), model.members)
    seen = files.requests.labels
    labels = {text: seen[text] for text in map(level_of, model.head.classes) if text in seen}
    reading = files.plans[files.paths[0]].lasting()
    schema = Schema(tuple(files.names), tuple(targets), of_targets, labels, reading)
    return replace(model, ensemble=ensemble, schema=schema)


def _request_columns(
    files: TableFiles, columns: Data, kind: type[Head] | None, parameters: Data, whole: bool
) -> None:
    """Tell the reader of the columns that are no plain inputs."""
    special = [parameters.get("time_column"), parameters.get("exposure")]
    keys = [key for given in columns.values() for key in np.array(given, object).flat]
    names = files.first(whole).names_for([*keys, *special])
    roles = Roles.among(names, **columns)
    special += [*roles.targets, roles.weight, roles.groups, *roles.dropped]
    files.requests.verbatim = [name for name in names if name in special]
    files.requests.unused = roles.dropped
    if len(roles.targets) == 1 and kind is not Regression:
        files.requests.target = roles.targets[0]
        files.requests.has_classes = kind is not None


def _streamed(
    files: TableFiles, columns: Data, kind: type[Head] | None, parameters: Data
) -> tuple[Dataset, Roles, int]:
    n_threads = count_threads(parameters.get("n_jobs"))
    first = FirstPass.of(files, columns, parameters.get("categorical_features"), n_threads)
    kind = kind or _suggested(first.distinct_targets, first.n_rows, parameters)
    head = first.fit_head(kind, loss_for(parameters, kind))
    return FileDataset(first, head), first.roles, first.skipped


def _in_memory(
    files: TableFiles, columns: Data, kind: type[Head] | None, parameters: Data
) -> tuple[Dataset, Roles, int]:
    table = files.read()
    roles = Roles.among(table.columns, **columns)
    X, y, weights, groups, skipped = roles.split(table)
    if y.is_empty():
        raise ValueError(f"the target {y.columns[0]!r} has no value in any row")
    kind = kind or _suggested(y, len(y), parameters)
    marked = {"categorical_features": marked_inputs(files, X.columns)} | parameters
    try:
        return TableDataset(X, as_y(y, kind.task), kind, marked, weights, groups), roles, skipped
    except ValueError as error:
        if skipped and " row " in str(error):
            raise ValueError(f"{error} (rows with no target are not counted)") from error
        raise


def _suggested(y: pl.DataFrame, n_rows: int, parameters: Data) -> type[Head]:
    is_amount = "loss" in parameters or "exposure" in parameters
    return Regression if is_amount else TASKS[infer_task(y, n_rows)]
