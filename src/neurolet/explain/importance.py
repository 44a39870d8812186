"""How much each column matters, and what it does, over many rows."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax, softmax

from neurolet.estimators.explain.swaps import Prober, differences, row_size
from neurolet.estimators.targets import Target

GRID_POINTS = 24
EFFECT_ROWS = 256


def rows_to_shuffle(cells_in_a_row: int) -> int:
    """Each cell costs a prediction, so a wide table gets fewer rows."""
    affordable = 2**16 // max(cells_in_a_row, 1)
    return int(np.clip(affordable, np.clip(4 * affordable, 16, 128), 4096))


def expected(target: Target, raw: np.ndarray) -> np.ndarray:
    """The network's outputs after their activation: probabilities, or standardised numbers."""
    if target.output == "softmax":
        return softmax(raw, axis=1)
    return {"sigmoid": expit, "exp": np.exp, "linear": np.asarray}[target.output](raw)


def answers(target: Any, raw: np.ndarray) -> np.ndarray:
    """(rows, outputs) in the user's terms: probabilities, or numbers in the target's units."""
    values = expected(target, raw)
    return values * target.scale + target.centre if hasattr(target, "scale") else values


def shuffle_losses(
    prober: Prober, target: Target, table: Any, targets: np.ndarray | None, n_rows: int | None
) -> np.ndarray:
    """The rise in mean loss when each column of `table` is shuffled.

    Without `targets`, the model's own predictions stand for the truth. That gives the rise to be
    expected if the model is right, and is far less noisy.
    """
    random = np.random.default_rng(0)
    n_rows = n_rows or rows_to_shuffle(row_size(table))
    chosen = np.resize(random.permutation(table.shape[0]), n_rows)
    hosts = table[chosen]
    donors = table[random.permutation(chosen)]
    raw = prober.raw(hosts)
    if targets is None:
        truth = expected(target, raw)
    elif target.output == "softmax":
        truth = targets[chosen] == np.arange(target.n_outputs)
    else:
        truth = targets[chosen]
    before = _losses(target, raw, truth)
    rises = np.zeros(table.shape[1])
    rows, columns = differences(hosts, donors)
    for part, shuffled in prober.swapped(hosts, donors, rows, columns):
        after = _losses(target, shuffled, truth[rows[part]])
        np.add.at(rises, columns[part], after - before[rows[part]])
    return rises / n_rows


def _losses(target: Target, raw: np.ndarray, truth: np.ndarray) -> np.ndarray:
    if target.output == "softmax":
        return -(truth * log_softmax(raw, axis=1)).sum(axis=1)
    if target.output == "sigmoid":
        return ((1 - truth) * raw - log_expit(raw)).mean(axis=1)
    return ((expected(target, raw) - truth) ** 2).mean(axis=1)


def partial_dependence(
    prober: Prober, target: Target, table: Any, column: int, is_category: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Some of a column's values, and the mean answers (values, outputs) if every row had each."""
    cells = table[:, [column]]
    cells = (cells.toarray() if sparse.issparse(cells) else cells)[:, 0]
    values, places, counts = np.unique(cells, return_index=True, return_counts=True)
    if len(values) > GRID_POINTS and is_category:
        places = places[np.sort(np.argsort(-counts, kind="stable")[:GRID_POINTS])]
    elif len(values) > GRID_POINTS:
        counts = np.minimum(counts, len(cells) // 8) * ~np.isnan(values)  # a spike is one point
        wanted = np.linspace(0.01, 0.99, GRID_POINTS) * counts.sum()
        places = places[
            np.union1d(counts.cumsum().searchsorted(wanted), np.isnan(values).nonzero())
        ]
    sample = np.random.default_rng(0).permutation(len(cells))[:EFFECT_ROWS]
    rows, givers = np.divmod(np.arange(len(sample) * len(places)), len(places))
    columns = np.full(len(rows), column)
    found = prober.swapped(table[sample], table[places], rows, columns, givers=givers)
    raw = np.vstack([raw for _, raw in found])
    means = answers(target, raw).reshape(len(sample), len(places), -1).mean(axis=0)
    return cells[places], means
