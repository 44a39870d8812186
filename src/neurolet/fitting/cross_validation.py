"""An estimate of a fit's scores on new rows, from repeating all of it on parts of the table."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from neurolet.fitting.dataset import TableDataset
from neurolet.fitting.fit import fit
from neurolet.fitting.forward import time_source
from neurolet.fitting.parameters import resolve
from neurolet.fitting.validation import Validation
from neurolet.heads.metrics import Scores
from neurolet.io.roles import Labelled, as_y
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import DataWarning, Rows


def cross_validate(model: FittedModel, table: Labelled, n_folds: int) -> list[Scores]:
    """Each fold's scores, for a `model` that was fitted on all of `table`."""
    head = model.head
    y = as_y(table.y, head.task)
    weights, groups = (None if c is None else c.to_numpy() for c in (table.weights, table.groups))
    # The folds' scores must be of one kind, and their columns of the types that the model has.
    parameters = model.parameters | {"verbose": False}
    if parameters.get("loss", "auto") == "auto" and head.task == "regression":
        parameters["loss"] = head.loss.name
    parameters["categorical_features"] = [c.name for c in model.encoder.columns if c.levels]
    scores = []
    for training, testing in _splits(model, table, n_folds):
        if not (training.any() and testing.any()):
            raise ValueError(f"there are too few rows, groups or times for {n_folds} folds")
        own_weights, own_groups = (None if v is None else v[training] for v in (weights, groups))
        X = table.X.filter(training)
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # the fit gave them
            data = TableDataset(X, y[training], type(head), parameters, own_weights, own_groups)
            fitted = fit(data, resolve(parameters, data.head, training.sum(), data.split)).model
        rows = Rows(
            fitted.encoder.parse(table.X.filter(testing)),
            fitted.head.encode_columns(table.y.filter(testing)),
            None if weights is None else weights[testing],
        )
        scores.append(fitted.head.scores(fitted.statistics(rows)))
    return scores


def _splits(
    model: FittedModel, table: Labelled, n_folds: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Masks of the rows to learn from and to test. In time, only earlier rows are learned."""
    config = model.config
    assert config is not None
    if config.time_ordered or config.time_column is not None:
        source = time_source(model.encoder, config.time_column)
        times = np.arange(len(table.X))
        if source is not None:
            times = model.encoder.parse(table.X).numbers[:, source]
        ends = np.nanquantile(times, np.linspace(0, 1, n_folds + 2)[1:], method="inverted_cdf")
        spans = np.where(np.isnan(times), 0, ends.searchsorted(times))
        return ((spans <= fold, spans == fold + 1) for fold in range(n_folds))
    split = "stratified" if table.groups is None else "groups"
    config = replace(config, split=split, validation_fraction=1 / n_folds)
    targets = model.head.encode_columns(table.y)
    folds = Validation(config, model.head, len(targets)).assign(targets, table.groups)
    return ((folds != fold, folds == fold) for fold in range(n_folds))
