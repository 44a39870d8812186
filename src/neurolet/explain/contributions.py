"""Sharing one prediction's distance from a baseline among the columns: Shapley values.

Start from the baseline row and give it the real row's values one column at a time. Each column
is credited with the change that it makes, so the credits add up exactly. They are averaged over
several orders. Each order is also walked backwards, which splits any pair's interaction evenly.
"""

import math
from itertools import permutations
from typing import NamedTuple

import numpy as np
import scipy

from neurolet import checks
from neurolet.explain.ranges import typical
from neurolet.explain.swaps import Swapper, differences, row_size, used_columns
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import slices, take


class Contributions(NamedTuple):
    """What `contributions` returns. `baseline + values.sum(axis=1)` is each row's prediction.

    Attributes:
        values: (rows, columns); CSR for a model that was fitted on a sparse matrix.
        baseline: (rows,): the prediction for the baseline.
        columns: the columns' names.
        output: (rows,): the class, or the number of the target, that is explained.
    """

    values: "np.ndarray | scipy.sparse.csr_array"
    baseline: np.ndarray
    columns: list[str]
    output: np.ndarray


def contributions(
    model: FittedModel,
    X: object,
    baseline: object = None,
    output: object = None,
    log_odds: bool = False,
    n_orders: int = 8,
) -> Contributions:
    encoder = model.encoder
    parsed = model.ensemble.parse(X)
    baselines = typical(encoder) if baseline is None else model.ensemble.parse(baseline)
    n_baselines = len(baselines.numbers)
    n_orders = math.ceil(checks.whole("n_orders", n_orders) / n_baselines)
    measure = model.head.log_odds if log_odds else model.head.values
    starts = measure(model.logits(baselines))
    outputs = _outputs(model, model.logits(parsed), output)
    swapper = Swapper(model)
    used = used_columns(encoder)
    ranks = np.zeros(encoder.n_columns, int)
    blocks = []
    for part in slices(len(outputs), row_size(parsed) + row_size(baselines)):
        real = take(parsed, part)
        random = np.random.default_rng(0)  # the same orders for every row, whatever is beside it
        block = scipy.sparse.csr_array((len(real.numbers), encoder.n_columns))
        for b in range(n_baselines):
            base = take(baselines, np.full(len(real.numbers), b))
            rows, columns = differences(encoder, base, real)
            wanted = outputs[part][rows]
            is_first = np.diff(rows, prepend=-1) > 0
            credits = np.zeros(len(rows))
            orders = orders_of(len(used), n_orders, random)
            for order in orders:
                ranks[used] = order
                walk = np.lexsort((ranks[columns], rows))
                after = np.empty(len(rows))
                for some, logits in swapper.logits(base, real, rows, columns[walk], ranks):
                    after[some] = measure(logits)[np.arange(len(logits)), wanted[some]]
                credits[walk] += after - np.where(is_first, starts[b, wanted], np.roll(after, 1))
            block += scipy.sparse.csr_array((credits / len(orders), (rows, columns)), block.shape)
        blocks.append(block / n_baselines)
    values = scipy.sparse.vstack(blocks, "csr")
    return Contributions(
        values if encoder.n_columns > len(encoder.listed) else values.toarray(),
        starts.mean(axis=0)[outputs],
        [column.name for column in encoder.columns],
        model.head.labels[outputs],
    )


def _outputs(model: FittedModel, logits: np.ndarray, output: object) -> np.ndarray:
    """The place among the head's labels of the one to explain in each row."""
    if output is None and (leading := model.head.leading_outputs(logits)) is not None:
        return leading
    if output not in (labels := model.head.labels.tolist()):
        raise ValueError(f"output must be one of {labels[:20]}, not {output!r}")
    return np.full(len(logits), labels.index(output))


def orders_of(width: int, count: int, random: np.random.Generator) -> list[np.ndarray]:
    """Each column's place, in every order if there are few, or else in random opposite pairs."""
    if math.factorial(min(width, 20)) <= count:
        return [np.array(order) for order in permutations(range(width))]
    forwards = [random.permutation(width) for _ in range(math.ceil(count / 2))]
    return forwards + [-ranks for ranks in forwards]
