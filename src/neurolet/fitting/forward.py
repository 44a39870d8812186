"""Forward validation: a side model learns the earlier rows, and is judged on the later ones.

The model itself still learns from all rows, the newest included.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from neurolet.encoding.encoder import Encoder
from neurolet.fitting.checkpoint import Checkpoint, Run
from neurolet.fitting.constraints import column_position
from neurolet.fitting.dataset import InMemory
from neurolet.fitting.estimation import estimate_again
from neurolet.fitting.table import TrainingData
from neurolet.fitting.validation import NEVER
from neurolet.io.kinds import DATE
from neurolet.model.config import Config
from neurolet.model.ensemble import Ensemble
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import HeldOut, take
from neurolet.network.inputs import Inputs

LATER_SHARE = 0.2  # of the rows: enough to show how errors grow, and the side model is still good
FEWEST_LATER_ROWS = 20
MATTERING = 1.05  # a date matters if shuffling it multiplies the loss by this
SHUFFLED_ROWS = 2000
SPARE_EPOCHS = 2  # times the side model's best, since the model's own rate has to fall as well

Fitter = Callable[[TrainingData, Config, Run], FittedModel]


class Forward(NamedTuple):
    """The side model, and the column of the parsed numbers that is the time, if there is one."""

    model: FittedModel
    later: HeldOut
    folds: np.ndarray
    source: int | None


def fit_in_time(
    data: TrainingData, config: Config, run: Run, fit: Fitter
) -> tuple[FittedModel, np.ndarray]:
    """A model by `fit`, and the folds that its held-out figures come from."""
    if config.split == "time":
        return _fit_in_order(data, config, run, fit)
    encoder = data.table.encoder
    dates = _dates(encoder) if data.table.head.task == "regression" else []
    model = fit(data, config, run.part(2 / 3) if dates else run)
    gains = {source: _loss_if_shuffled(model, data, source) for source in dates}
    if max(gains.values(), default=0) > MATTERING and config.split != "given":
        assert model.config is not None
        half = replace(model.config, n_networks=-(-config.n_networks // 2), next_stage=None)
        if forward := _validate(data, half, run, fit, max(gains, key=gains.__getitem__)):
            model = _aged(model, data, forward)
    return model, data.table.folds


def _fit_in_order(
    data: TrainingData, config: Config, run: Run, fit: Fitter
) -> tuple[FittedModel, np.ndarray]:
    """The later rows choose the stage and the epochs, and give the curves and held-out figures."""
    source = time_source(data.table.encoder, config.time_column)
    forward = _validate(data, config, run.part(1 / 2), fit, source)
    if forward is None:
        raise ValueError("no rows are later than the others, so none can be held out by time")
    side = forward.model
    assert side.config is not None
    if not config.streamed and not config.classical:  # a stream's side model saw only a sample
        best = max(member.history.best_epoch or 0 for member in side.members)
        epochs = min(side.config.max_iter, SPARE_EPOCHS * (best + 1))
        config = replace(side.config, max_iter=epochs, next_stage=None)
    model = fit(data, config, run)
    members = [
        replace(member, history=twin.history) if member.history.loss else member
        for member, twin in zip(model.members, cycle(side.members), strict=False)
    ]
    model = replace(model, ensemble=Ensemble(model.encoder, members))
    diagnostics = replace(model.diagnostics, outcomes=side.diagnostics.outcomes)
    if source is None:
        diagnostics = diagnostics.assessed(
            model.ensemble, model.head, data.rows.parsed, forward.later
        )
    model = replace(model, diagnostics=diagnostics, held_out=forward.later)
    return _aged(model, data, forward), forward.folds


def _validate(
    data: TrainingData, config: Config, run: Run, fit: Fitter, source: int | None
) -> Forward | None:
    table = data.table
    n_rows = len(table.folds)
    times = np.arange(n_rows) if source is None else data.rows.parsed.numbers[:, source]
    given = config.split == "time" and "validation_fraction" in config.given
    share = config.validation_fraction if given else LATER_SHARE
    later = times > np.nanquantile(times, 1 - share, method="inverted_cdf")
    if not later.any():
        later = times == np.nanmax(times)
    if later.all() or later.sum() < FEWEST_LATER_ROWS * (config.split != "time"):
        return None
    order = np.argsort(later, kind="stable")  # the later rows follow, as if given for validation
    folds = np.where(later, 0, NEVER).astype(np.int16)
    rows = take(data.rows, order)
    inputs, targets, weights = table.some(order)
    if effects := data.effects:  # these too must not know the later rows
        effects = estimate_again(effects, table.head, (rows, folds[order]))
        table = replace(table, encoder=effects.stand_in)
        inputs = Inputs(
            *table.encoder.encode(effects.rewritten(rows, folds[order]).parsed, config.dtype)
        )
    # Curves must end where the side model's rows do, as the model's end with its own.
    np.minimum(inputs.positions, table.inputs.positions[~later].max(axis=0), out=inputs.positions)
    table = replace(table, inputs=inputs, targets=targets, weights=weights, folds=folds[order])
    random = np.random.default_rng(data.seed)
    earlier = InMemory(rows, n_rows - int(later.sum()), table, random, effects)
    side = fit(earlier, config, run._replace(checkpoint=Checkpoint(None, config)))
    assert side.held_out is not None
    return Forward(side, side.held_out._replace(rows=order[side.held_out.rows]), folds, source)


def _aged(model: FittedModel, data: TrainingData, forward: Forward) -> FittedModel:
    """The model with intervals that widen after its last row as the side model's errors did."""
    intervals = model.diagnostics.intervals
    later = forward.later
    if intervals is None or forward.source is None:
        return model
    parsed = data.rows.parsed
    times = parsed.numbers[:, forward.source]
    ages = times[later.rows] - np.nanmax(times[forward.folds == NEVER])
    intervals = intervals.aged(model.ensemble, model.head, parsed, later, forward.source, ages)
    return replace(model, diagnostics=replace(model.diagnostics, intervals=intervals))


def _dates(encoder: Encoder) -> list[int]:
    kinds = [encoder.columns[j].kind for j in encoder.number_columns]
    return [source for source, kind in enumerate(kinds) if kind == DATE]


def time_source(encoder: Encoder, key: str | int | None) -> int | None:
    if key is None:
        dates = _dates(encoder)
        return dates[0] if len(dates) == 1 else None
    position = column_position([column.name for column in encoder.columns], "time_column", key)
    if position not in encoder.number_columns:
        why = encoder.columns[position].reason or "category"
        raise ValueError(f"time_column {key!r} must hold dates or numbers, but is: {why}")
    return int(np.searchsorted(encoder.number_columns, position))


def _loss_if_shuffled(model: FittedModel, data: TrainingData, source: int) -> float:
    """As a multiple of the loss; 0 if no rows were held out."""
    if not model.diagnostics.intervals:
        return 0.0
    random = np.random.default_rng(0)
    parsed, targets, _ = take(data.rows, random.permutation(len(data.table.folds))[:SHUFFLED_ROWS])
    loss = model.head.row_losses(model.logits(parsed), targets).mean()
    random.shuffle(parsed.numbers[:, source])
    return model.head.row_losses(model.logits(parsed), targets).mean() / max(loss, 1e-300)
