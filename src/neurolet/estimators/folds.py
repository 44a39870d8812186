"""Which rows each network holds out, to be judged on."""

from typing import Any

import numpy as np

from neurolet.estimators.targets import Classes, Target
from neurolet.io.cells import cells_of

NEVER = -1  # the fold of a row that every network learns from


def deal_folds(
    target: Target, targets: np.ndarray, n_folds: int, random: np.random.Generator
) -> np.ndarray:
    """Deal the rows out in order of target, so that all folds look alike."""
    n_rows = len(targets)
    shuffled = random.permutation(n_rows)
    order = shuffled[np.argsort(targets[shuffled, 0], kind="stable")]
    hands = random.random((-(-n_rows // n_folds), n_folds)).argsort(axis=1)
    folds = np.empty(n_rows, np.int16)
    folds[order] = hands.ravel()[:n_rows]
    if isinstance(target, Classes) and not target.multilabel:
        classes = targets[:, 0].astype(int)
        folds[np.bincount(classes)[classes] == 1] = NEVER
    return folds


def group_folds(groups: Any, n_rows: int, n_folds: int, random: np.random.Generator) -> np.ndarray:
    """Keep each group in one fold, dealing the largest groups first."""
    if np.shape(groups) != (n_rows,):
        raise ValueError(f"groups has shape {np.shape(groups)}, but there are {n_rows} rows")
    names, index = cells_of("groups", groups).indexed()
    if (gaps := np.array([not name for name in names] + [True])[index]).any():
        raise ValueError(f"groups is missing in row {gaps.argmax()}")
    sizes = np.bincount(index)
    if np.count_nonzero(sizes) < 2:
        raise ValueError("groups has only one group, so no rows could be held out")
    fold_of_group = np.empty(len(sizes), np.int16)
    fold_of_group[np.argsort(random.random(len(sizes)) - sizes)] = np.arange(len(sizes)) % n_folds
    return fold_of_group[index]


def last_rows(n_rows: int, n_held_out: int) -> np.ndarray:
    """One fold, for all networks: the latest rows, or a validation set put after the others."""
    return np.where(np.arange(n_rows) < n_rows - n_held_out, NEVER, 0).astype(np.int16)
