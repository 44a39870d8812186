"""The default model: which kinds of member a table gets, and how long the deep ones train."""

import time
from dataclasses import replace
from statistics import fmean

import numpy as np

from neurolet.fitting import defaults, dense_ridge, exact
from neurolet.fitting.checkpoint import Run
from neurolet.fitting.ensemble import Train, trainer_for
from neurolet.fitting.initialisation import WIDE_SPARSE
from neurolet.fitting.mixing import Candidate, calibrated, mean_loss, mix
from neurolet.fitting.shallow import Shallow
from neurolet.fitting.table import Table, TrainingData
from neurolet.model.config import Config
from neurolet.model.ensemble import Member
from neurolet.training.blas import one_blas_thread

# Past these sizes the deep networks gain nothing from the shallow ones, or those cost too much.
MOST_ROWS = {"fast": 3000, "default": 20_000, "best": 50_000}
MOST_CELLS = 2**24
MOST_RANK = 2000
ROWS_FOR_A_CENTRE = 12  # with more, a radial member is too coarse to help
FEWEST_ROWS = 8
FAR_BEHIND = 1.15  # times the error of the best other member, even after two more such gains
NEXT_STAGE_COST = 2  # times the time of the stages before it, roughly


def train_portfolio(data: TrainingData, config: Config, run: Run) -> tuple[Candidate, Config]:
    """The mixed members, and the stage that made the deep ones."""
    table = data.table
    with one_blas_thread(), trainer_for(data, run) as train:
        may_learn_all = config.mixed and config.split == "stratified"
        if may_learn_all and (member := exact.truth_table(table, data.seed)):
            return Candidate([member], table.held_out([member], 1)), config
        others = _shallow(table, config, data.seed, run.deadline) if config.mixed else []
        rival = min((mean_loss(table, other.held_out) for other in others), default=np.inf)
        deep, kept = _deep(table, config, train, rival, run.deadline)
        variants = [
            _deep(table, variant, train, rival, run.deadline)[0]
            for variant in defaults.variants(config)
            if time.monotonic() < run.deadline
        ]
        prior = (1 + len(variants)) ** -0.75  # they are much alike, so they share theirs
        deeps = [candidate._replace(prior=prior) for candidate in (deep, *variants)]
        return mix(table, [*deeps, *others]), kept


def _shallow(table: Table, config: Config, seed: int, deadline: float) -> list[Candidate]:
    encoder = table.encoder
    rows = np.arange(len(table.folds)) if table.weights is None else np.flatnonzero(table.weights)
    n_held_out = np.count_nonzero(table.folds[rows] == 0)
    if not table.head.estimates_mean or len(rows) < FEWEST_ROWS or n_held_out in (0, len(rows)):
        return []
    n_answers = len(dense_ridge.PENALTIES) * table.head.n_outputs
    if len(rows) * n_answers > MOST_CELLS * (1 + 3 * bool(encoder.n_sparse)):
        return []
    shallow = Shallow(table, config, rows, seed)
    width = encoder.n_dense + encoder.n_sparse + len(encoder.n_knots) + sum(encoder.n_levels)
    if (
        len(rows) > MOST_ROWS[config.effort]
        or len(rows) * width > MOST_CELLS
        or min(len(rows), width) > MOST_RANK
        or encoder.n_sparse > MOST_RANK
    ):
        is_solvable = (
            width == encoder.n_sparse > WIDE_SPARSE and width * n_answers < 16 * MOST_CELLS
        )
        return [shallow.sparse_linear()] if is_solvable else []
    found = [shallow.linear()]
    if not config.n_centres or time.monotonic() > deadline:
        return found
    if len(rows) <= ROWS_FOR_A_CENTRE * config.n_centres and (
        radial := shallow.radial(config.n_centres)
    ):
        found.append(radial)
    if table.head.output == "linear":
        found += filter(None, [exact.smooth_function(shallow, found, seed, deadline)])
    return found


def _deep(
    table: Table, stage: Config, train: Train, rival: float, deadline: float
) -> tuple[Candidate, Config]:
    """Each stage goes on from the one before, if that gained enough and may catch the `rival`.

    The configuration is of one run as long as the stages that were kept.
    """
    started = time.monotonic()
    members: list[Member] = []
    kept: tuple[Candidate, Config] | None = None
    error = np.inf
    n_epochs = 0
    while True:
        members = train(stage, members)
        held_out = table.held_out(members, stage.n_jobs)
        candidate = calibrated(table, Candidate(members, held_out))
        before = error if kept else _halfway_ratio(table, members, stage)
        loss = mean_loss(table, candidate.held_out) - candidate.saving
        error = table.head.error(loss)
        gain = before / max(error, 1e-300) if kept else before
        if kept and gain <= 1:
            return kept
        n_epochs += stage.max_iter
        kept = candidate, replace(stage, max_iter=n_epochs)
        now = time.monotonic()
        if (
            not stage.next_stage
            or gain < stage.underfitting
            or error / gain**2 > FAR_BEHIND * table.head.error(rival)
            or now + NEXT_STAGE_COST * (now - started) > deadline
        ):
            return kept
        stage = replace(stage.next_stage, random_state=stage.random_state)


def _halfway_ratio(table: Table, members: list[Member], stage: Config) -> float:
    """By what factor the second half of the first stage lowered the members' error."""
    curves = [member.history.validation_loss or [0.0] for member in members]
    halfway, final = (
        table.head.error(fmean(min(curve[:n_epochs]) for curve in curves))
        for n_epochs in (max(stage.max_iter // 2, 1), None)
    )
    return halfway / final if final > 0 else 1.0
