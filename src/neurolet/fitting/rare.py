"""Targets that are mostly zero, such as claims, where noise can drown what a network learns.

A deep network that stops at its best epoch prices a policy differently for every seed. A shallow
one under strong decay, trained to the end, settles on the same few effects each time.
"""

from dataclasses import replace

import numpy as np

from neurolet.fitting.checkpoint import Run
from neurolet.fitting.ensemble import trainer_for
from neurolet.fitting.mixing import Candidate
from neurolet.fitting.table import Table, TrainingData
from neurolet.model.config import Config
from neurolet.model.rows import HeldOut

WIDTH = 32
EPOCHS = 12  # at REFERENCE_ROWS; both these and the decay fall as there are more
DECAY = 0.004  # for each unit of the target's deviation over its mean
# Adam would move a rare level without claims as fast as any other, all the way to a price of zero.
# A large epsilon lets the decay hold back what has little evidence, and smoothing sets a floor.
EPSILON = 0.01
SMOOTHING = 0.04
REFERENCE_ROWS = 75_000
MOST_EXPLAINED = 0.35  # of the deviance; a target that is more predictable gets the usual recipe


def train_cautiously(
    data: TrainingData, config: Config, run: Run
) -> tuple[Candidate, Config] | None:
    """The members and their configuration, or None if the usual recipe suits the table better."""
    table = data.table
    rarity = table.head.rarity
    if not rarity or config.chosen.get("hidden_layer_sizes"):
        return None
    size = data.digest.n_rows / REFERENCE_ROWS
    settings = {
        "hidden_layer_sizes": (WIDTH,),
        "n_networks": min(2 * config.n_networks, max(8, config.n_networks)),
        "max_iter": round(min(EPOCHS * size**-0.36, 3 * EPOCHS)),
        "weight_decay": DECAY * rarity * min(size**-0.5, 2),
        "epsilon": EPSILON,
        "label_smoothing": SMOOTHING,
    }
    config = replace(config, **settings | config.chosen, keeps_best=False, next_stage=None)
    with trainer_for(data, run) as train:
        members = train(config, [])
    held_out = table.held_out(members, config.n_jobs)
    return None if _is_predictable(table, held_out) else (Candidate(members, held_out), config)


def _is_predictable(table: Table, held_out: HeldOut) -> bool:
    """Beyond doubt, since a few large claims can make a noisy table look so."""
    rows, logits, targets, _ = held_out
    if not len(rows):
        return False
    constant = table.head.row_losses(np.broadcast_to(table.prior(rows), logits.shape), targets)
    margins = (1 - MOST_EXPLAINED) * constant - table.head.row_losses(logits, targets)
    if (weights := table.weights_of(rows)) is not None:
        margins *= weights
    return bool(margins.mean() > 2 * margins.std() / np.sqrt(len(rows)))
