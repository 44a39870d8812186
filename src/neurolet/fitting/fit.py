"""The one way to fit."""

import warnings
from typing import NamedTuple

import numpy as np

from neurolet.encoding.encoder import Encoder, Summary
from neurolet.files import PathLike
from neurolet.fitting import constraints, defaults
from neurolet.fitting.checkpoint import Checkpoint, Run
from neurolet.fitting.classical import train_classical
from neurolet.fitting.dataset import Dataset
from neurolet.fitting.forward import fit_in_time
from neurolet.fitting.incremental import train_on_batch
from neurolet.fitting.leaks import leaking_columns
from neurolet.fitting.mixing import Candidate
from neurolet.fitting.portfolio import train_portfolio
from neurolet.fitting.progress import progress_bar
from neurolet.fitting.rare import train_cautiously
from neurolet.fitting.table import Table, TrainingData, keep_totals
from neurolet.fitting.unseen import answer_as_commonest
from neurolet.model.config import Config
from neurolet.model.diagnostics import Diagnostics
from neurolet.model.ensemble import Ensemble
from neurolet.model.fitted import FittedModel, left_out
from neurolet.model.rows import DataWarning, HeldOut, Rows, take
from neurolet.network.monotonic import project
from neurolet.parallel import count_threads, row_threads
from neurolet.training.divergence import DivergenceError

UNVARYING = ("constant", "empty")  # the reasons for leaving a column out that need no warning
CHECKED_ROWS = 256  # on which the model must not be far worse than a constant
FEWEST_CHECKED = 10  # a member that holds out one of fewer rows may well lose to their mean


class Fit(NamedTuple):
    """`model.held_out.rows` index `rows` and `folds`, which for a stream are a uniform sample."""

    model: FittedModel
    rows: Rows
    folds: np.ndarray


def fit(
    dataset: Dataset,
    config: Config,
    checkpoint_path: PathLike | None = None,
    start: FittedModel | None = None,
) -> Fit:
    """Fit a model afresh or, if `config.incremental`, go on from `start` without changing it."""
    checkpoint = Checkpoint(checkpoint_path, config, dataset.head.loss)
    config = checkpoint.config
    if start:
        constraints.refuse_changes(start.ensemble, config)
        encoder = start.encoder
    else:
        encoder = _fit_encoder(dataset.summary, config)
        dataset.head = constraints.head_for_rates(dataset.head, encoder, dataset.summary)
    with (
        row_threads(config.n_jobs),
        dataset.prepare(encoder, config) as data,
        progress_bar("training", config.verbose) as bar,
    ):
        checkpoint.match("the data", data.checksum)
        if (data.table.folds == 0).all():
            raise ValueError("validation_fraction leaves no rows to learn from")
        if not config.incremental:
            _warn_of_leaks(encoder, data)
        deadline = dataset.started + config.time_limit
        run = Run(count_threads(config.n_jobs), deadline, bar, checkpoint)
        if config.incremental:
            members = train_on_batch(data, config, start.members if start else ())
            model = FittedModel(Ensemble(encoder, members), dataset.head, config=config)
            folds = data.table.folds
        else:
            model, folds = fit_in_time(data, config, run, _train)
    for net in model.ensemble.networks:
        answer_as_commonest(net, encoder)
    return Fit(model, data.rows, folds)


def _train(data: TrainingData, config: Config, run: Run) -> FittedModel:
    train = train_classical if config.classical else train_portfolio
    cautious = None if config.classical else train_cautiously(data, config, run)
    return _finish(data, *cautious or train(data, config, run))


def _fit_encoder(summary: Summary, config: Config) -> Encoder:
    affordable = max(defaults.FEWEST_BINS, defaults.ALL_BINS // max(1, len(summary.names)))
    encoder = Encoder.from_summary(
        summary,
        bins=min(config.bins, affordable),
        one_hot_limit=config.one_hot_limit,
        squash=not config.classical,
        quadratic=config.quadratic,
        words=not config.classical,
    )
    encoder = constraints.constrained_encoder(encoder, config)
    check_columns(encoder, summary.n_rows, config.incremental)
    return encoder


def check_columns(encoder: Encoder, n_rows: int, incremental: bool = False) -> None:
    """Refuse a table with nothing to learn from, and warn of columns that go unused."""
    reasons = left_out(encoder)
    if len(reasons) + encoder.has_exposure == encoder.n_columns:
        why = ", ".join(sorted(set(reasons.values())))
        raise ValueError(f"no column of X can be learned from ({why}), with n_samples={n_rows}")
    idle = [name for name, why in reasons.items() if why in UNVARYING]
    if others := [f"{name!r} ({why})" for name, why in reasons.items() if why not in UNVARYING]:
        _warn(f"left out: {', '.join(others)}")
    if idle and incremental:
        _warn(
            f"{len(idle)} column(s), such as {idle[0]!r}, do not vary in the first batch and are "
            "left out for good; start with a larger, shuffled batch if they matter"
        )


def _warn_of_leaks(encoder: Encoder, data: TrainingData) -> None:
    if names := leaking_columns(encoder, data.table.head, data.rows):
        _warn(
            f"column {', '.join(map(repr, names))} alone gives the target away; "
            "drop it if it is not known at the time of prediction"
        )


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, 5)  # from the user's call of an estimator's `fit`


def _finish(data: TrainingData, trained: Candidate, config: Config) -> FittedModel:
    table = data.table
    rows = data.rows
    members, held_out, *_ = trained
    for member in members:
        project(member.network)  # averaged weights keep their constraints only up to rounding
    ensemble = Ensemble(table.encoder, members)
    _refuse_if_worse_than_constant(table, ensemble)
    if data.effects:
        ensemble = data.effects.attached(members)
    parsed, targets, weights = take(rows, held_out.rows)
    logits = held_out.logits + table.encoder.offsets(parsed.numbers)
    if table.head.output == "exp" and table.head.estimates_mean and not config.classical:
        training = take(rows, slice(data.digest.n_rows))
        logits += keep_totals(ensemble, table.head, training, data.totals, config.n_jobs)
    held_out = HeldOut(held_out.rows, logits, targets, weights)
    return FittedModel(
        ensemble,
        table.head,
        config=config,
        diagnostics=Diagnostics.of(ensemble, table.head, rows.parsed, held_out),
        digest=data.digest,
        folds=None if config.streamed else table.folds[: data.digest.n_rows],
        held_out=held_out,
    )


def _refuse_if_worse_than_constant(table: Table, ensemble: Ensemble) -> None:
    learned = np.flatnonzero(table.folds != 0)
    if len(learned) < FEWEST_CHECKED:
        return
    weights = table.weights_of(learned)
    chances = None if weights is None else weights / weights.sum()
    n_rows = int(CHECKED_ROWS * (1 + min(table.head.rarity, 20) ** 2))  # to hold enough events
    rows = np.random.default_rng(0).choice(learned, n_rows, p=chances)
    inputs, targets, _ = table.some(rows)
    logits = np.tensordot(ensemble.mixing, ensemble.member_logits(inputs), 1)
    loss, constant = (
        table.head.row_losses(said, targets).mean()
        for said in (logits, np.broadcast_to(table.prior(learned), logits.shape))
    )
    if not loss <= max(2 * constant, constant + 0.5):
        raise DivergenceError(
            f"training diverged: its loss on the training rows is {loss:.3g}, where a constant has "
            f"{constant:.3g}; lower learning_rate_init"
        )
