"""Sharing one prediction's distance from a baseline among the columns: Shapley values.

Start from the baseline row and give it the real row's values one column at a time. Each column
is credited with the change that it makes, so the credits add up exactly. They are averaged over
several orders. Each order is also walked backwards, which splits any pair's interaction evenly.
"""

import math
from collections.abc import Callable
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurolet.estimators.explain.swaps import Prober, differences, parts, row_size

Measure = Callable[[np.ndarray], np.ndarray]  # from raw outputs to what is explained, both 2-D


class Contributions(NamedTuple):
    """`baseline + values.sum(axis=1)` is each row's prediction."""

    values: Any  # (rows, columns); CSR for a model fitted on a sparse matrix
    baseline: np.ndarray  # (rows,)
    columns: list[str]
    output: np.ndarray  # (rows,): the class, or the number of the target, that is explained


def shapley_values(
    prober: Prober, measure: Measure, table: Any, baselines: Any, outputs: np.ndarray, n_orders: int
) -> tuple[Any, np.ndarray]:
    """CSR contributions, shaped like `table`, to each row's entry of `outputs`; and baselines."""
    (n_rows, width) = table.shape
    n_baselines = baselines.shape[0]
    starts = measure(prober.raw(baselines))
    blocks = [sparse.csr_array((0, width))]
    for part in parts(n_rows, row_size(table) + row_size(baselines)):
        real = table[part]
        wanted = outputs[part]
        random = np.random.default_rng(0)  # the same orders for every row, whatever is beside it
        block = sparse.csr_array(real.shape)
        for b in range(n_baselines):
            base = baselines[np.full(real.shape[0], b)]
            rows, columns = differences(base, real)
            orders = _orders(width, math.ceil(n_orders / n_baselines), random)
            credits = np.zeros(len(rows))
            for ranks in orders:
                walk = np.lexsort((ranks[columns], rows))
                after = np.empty(len(rows))
                for some, raw in prober.swapped(base, real, rows, columns[walk], ranks):
                    after[some] = measure(raw)[np.arange(len(raw)), wanted[rows[some]]]
                is_first = np.diff(rows, prepend=-1) > 0
                credits[walk] += after - np.where(
                    is_first, starts[b, wanted[rows]], np.roll(after, 1)
                )
            block += sparse.csr_array((credits / len(orders), (rows, columns)), real.shape)
        blocks.append(block / n_baselines)
    return sparse.vstack(blocks, "csr"), starts.mean(axis=0)[outputs]


def _orders(width: int, count: int, random: np.random.Generator) -> list[np.ndarray]:
    """Each column's place, in every order if there are few, or else in random opposite pairs."""
    if math.factorial(min(width, 20)) <= count:
        return [np.array(order) for order in permutations(range(width))]
    forwards = [random.permutation(width) for _ in range(math.ceil(count / 2))]
    return forwards + [-ranks for ranks in forwards]
