"""Passing a text column's contribution on to its words.

A row's text is built up one word at a time, in several orders, while its other columns stay as
they are. A pair of words counts once both are there.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import scipy

from neurolet.encoding.encoder import Parsed
from neurolet.encoding.words import Words
from neurolet.explain.contributions import Contributions, orders_of
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import slices, take


def by_word(
    model: FittedModel, X: object, by_column: Contributions, log_odds: bool, n_orders: int
) -> Contributions:
    """With a further column, "name: word", for each word in X. Each row's sum stays the same."""
    encoder = model.encoder
    parsed = encoder.parse(X)
    measure = model.head.log_odds if log_odds else model.head.values
    labels = model.head.labels.tolist()
    places: dict[str, int] = {}
    cells: list[tuple[int, int, float]] = []
    for j, texts in encoder.texts(X).items():
        for row, text in enumerate(texts):
            output = labels.index(by_column.output[row])
            credits = _credits(model, take(parsed, np.array([row])), j, text, measure, n_orders)
            for word, credit in credits.items():
                place = places.setdefault(f"{encoder.listed[j].name}: {word}", len(places))
                cells.append((row, encoder.n_columns + place, credit[output]))
                cells.append((row, j, -credit[output]))
    rows, columns, values = np.reshape(cells, (-1, 3)).T
    whole = scipy.sparse.csr_array(by_column.values, copy=True)
    whole.resize(whole.shape[0], encoder.n_columns + len(places))
    whole += scipy.sparse.csr_array((values, (rows.astype(int), columns.astype(int))), whole.shape)
    return by_column._replace(values=whole, columns=[*by_column.columns, *places])


def _credits(
    model: FittedModel,
    row: Parsed,
    j: int,
    text: str,
    measure: Callable[[np.ndarray], np.ndarray],
    n_orders: int,
) -> dict[str, np.ndarray]:
    """What each distinct word adds to each output, on average over the orders."""
    block = model.encoder.block(Words)
    if not (words := block.split(text)):
        return {}
    distinct, numbers = np.unique([word.lower() for word in words], return_inverse=True)
    # The words, and then each with the next; both of a pair's numbers are needed for it.
    tokens = block.presence(j, [*words, *map(" ".join, pairwise(words))])
    needs = np.array([np.append(numbers, numbers[:-1]), np.append(numbers, numbers[1:])])
    row.codes[:, model.encoder.code_columns == j] = 0  # a part of a text is no known level
    row.sparse.data *= block.columns[row.sparse.indices] != j
    steps = np.arange(len(distinct) + 1)
    orders = orders_of(len(distinct), n_orders, np.random.default_rng(0))
    credits = np.zeros(1)
    for order in orders:
        ranks = order.argsort().argsort()
        answers = []
        for part in slices(len(steps), tokens.nnz + row.sparse.nnz):
            present = scipy.sparse.csr_array(ranks[needs].max(axis=0) < steps[part, None]) @ tokens
            rows = take(row, 0 * steps[part])
            answers.append(
                measure(model.logits(rows._replace(sparse=rows.sparse + present.sign())))
            )
        credits = credits + np.diff(np.vstack(answers), axis=0)[ranks] / len(orders)
    return dict(zip(distinct.tolist(), credits, strict=True))
