"""How students are judged: which rows they learn from, who teaches, and what they must match."""

from typing import Any, NamedTuple

import numpy as np

from neurolet.estimators.base import NetEstimator
from neurolet.estimators.folds import deal_folds
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.problem import held_out_by
from neurolet.tables.encoder import Parsed

VALIDATION, FOLD, NEW_ROWS, SEEN_ROWS = "validation", "fold", "new rows", "seen rows"


class Trial(NamedTuple):
    """`teacher` is the model, or those of its networks that never learned the `judged` rows."""

    basis: str
    teacher: Predictor
    taught: np.ndarray
    judged: np.ndarray


def choose_trial(
    model: NetEstimator,
    rows: Parsed,
    targets: np.ndarray,
    weights: Any,
    n_rows: int,
    random: np.random.Generator,
) -> Trial:
    """Rows from `n_rows` on are the user's validation set."""
    whole, footprint, folds = model.predictor_, model.review_.footprint, model.folds_
    counted = np.ones(len(targets), bool) if weights is None else weights > 0

    def trial(basis: str, teacher: Predictor, held_out: np.ndarray) -> Trial:
        return Trial(
            basis, teacher, np.flatnonzero(counted & ~held_out), np.flatnonzero(counted & held_out)
        )

    if n_rows < len(targets):
        return trial(VALIDATION, whole, np.arange(len(targets)) >= n_rows)
    if (
        folds is not None
        and footprint
        and len(folds) == n_rows
        and footprint.in_order(rows, targets)
    ):
        held_out = held_out_by(int(whole.mixing.argmax()), folds)
        if (counted & held_out).any() and (counted & ~held_out).any():
            members = [
                m for m in range(len(whole.networks)) if (held_out_by(m, folds) == held_out).all()
            ]
            mixing = whole.mixing[members] * whole.mixing.sum() / whole.mixing[members].sum()
            return trial(
                FOLD,
                Predictor(whole.encoder, [whole.networks[m] for m in members], mixing),
                held_out,
            )
    held_out = np.zeros(n_rows, bool)
    held_out[counted] = deal_folds(model.target_, targets[counted], 5, random) == 0
    new = footprint and not footprint.share_seen(rows, targets)
    return trial(NEW_ROWS if new else SEEN_ROWS, whole, held_out)
