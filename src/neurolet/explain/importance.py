"""How much each column matters, and what it does, over many rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.encoding.words import Words
from neurolet.explain.ranges import as_given, marginals_of
from neurolet.explain.swaps import Swapper, differences, row_size
from neurolet.io.kinds import CATEGORY
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import Rows, take

MOST_ROWS = 4096
GRID_POINTS = 24
EFFECT_ROWS = 256  # fewer, with thousands of columns or outputs


class Effect(NamedTuple):
    """What `effect` returns.

    Attributes:
        values: some of the column's values; None is a missing one.
        answers: (values, outputs): the mean prediction, or probability.
    """

    values: list
    answers: np.ndarray


def importance(
    model: FittedModel, X: object = None, y: ArrayLike | None = None, n_rows: int | None = None
) -> dict[str, float]:
    """Each column's rise in loss when it is shuffled, largest first."""
    if X is None and y is not None:
        raise ValueError("y was given without X")
    n_rows = None if n_rows is None else checks.whole("n_rows", n_rows)
    parsed = _rows(model, X, n_rows)
    targets = None if y is None else Rows.read(model.encoder, model.head, parsed, y).targets
    return ranked(model.encoder, shuffle_losses(model, parsed, targets, n_rows))


def feature_importances(model: FittedModel) -> np.ndarray:
    """`importance` in the columns' order, as shares that add up to 1."""
    if not model.diagnostics.marginals:
        raise AttributeError("this model kept no summary of its columns: use importance(X)")
    rises = shuffle_losses(model, _rows(model, None, None), None, None).clip(0)
    return rises / (rises.sum() or 1)


def ranked(encoder: Encoder, rises: np.ndarray) -> dict[str, float]:
    return {encoder.columns[j].name: float(rises[j]) for j in np.argsort(-rises, kind="stable")}


def shuffle_losses(
    model: FittedModel,
    parsed: Parsed,
    targets: np.ndarray | None,
    n_rows: int | None = None,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """The rise in mean loss when each column is shuffled; with an exposure, in that of the rates.

    Without `targets`, the model's own predictions stand for the truth. That gives the rise to be
    expected if the model is right, and is far less noisy.
    """
    random = np.random.default_rng(0)
    n_rows = n_rows or _affordable_rows(row_size(parsed) * (1 + model.head.n_outputs // 256))
    known = np.zeros((len(parsed.numbers), 1)) if targets is None else targets
    parsed, known, weights = Rows(parsed, known, weights).as_rates(model.encoder)
    if weights is None:
        chosen = np.resize(random.permutation(len(known)), n_rows)
    else:
        chosen = random.choice(len(known), n_rows, p=weights / weights.sum())
    hosts = take(parsed, chosen)
    donors = take(parsed, random.permutation(chosen))
    logits = model.logits(hosts)
    truth = model.head.mean(logits) if targets is None else known[chosen]
    before = model.head.row_losses(logits, truth)
    rises = np.zeros(model.encoder.n_columns)
    rows, columns = differences(model.encoder, hosts, donors)
    for part, shuffled in Swapper(model).logits(hosts, donors, rows, columns):
        after = model.head.row_losses(shuffled, truth[rows[part]])
        np.add.at(rises, columns[part], after - before[rows[part]])
    return rises / n_rows


def effect(model: FittedModel, column: str | int, X: object = None) -> Effect:
    """Partial dependence: the mean answers if every row had each of some values in one column."""
    encoder = model.encoder
    names = [described.name for described in encoder.columns]
    j = names.index(column) if column in names else column
    parsed = _rows(model, X, MOST_ROWS)
    if isinstance(j, str) or (cells := column_cells(encoder, parsed, j)) is None:
        raise ValueError(
            f"{column!r} is not a column that the model uses as a number or a category"
        )
    places = _grid(cells, encoder.columns[j].kind == CATEGORY)
    n_rows = np.clip(2**19 // max(row_size(parsed), 4 * model.head.n_outputs), 32, EFFECT_ROWS)
    sample = np.random.default_rng(0).permutation(len(cells))[:n_rows]
    rows, givers = np.divmod(np.arange(len(sample) * len(places)), len(places))
    donors = take(parsed, places)
    if j in encoder.block(Words).columns:  # made-up rows' words are not those of their levels
        texts = [("", *encoder.columns[j].levels)[int(code)] for code in cells[places]]
        donors = donors._replace(sparse=encoder.block(Words).presence(j, texts))
    sides = take(parsed, sample), donors
    sums = np.zeros((len(places), model.head.n_outputs))
    for part, logits in Swapper(model).logits(*sides, rows, np.full(len(rows), j), givers=givers):
        sums += (givers[part] == np.arange(len(places))[:, None]) @ model.head.mean(logits)
    values = [as_given(encoder.columns[j], value) for value in cells[places]]
    return Effect(values, model.head.in_units(sums / len(sample)))


def column_cells(encoder: Encoder, parsed: Parsed, j: int) -> np.ndarray | None:
    """A column's values, if it is used and has just one in each row. Most texts must recur."""
    origins = encoder.number_columns, encoder.code_columns, encoder.sparse_columns
    for part, columns in zip(parsed, origins, strict=True):
        if len(places := np.flatnonzero(columns == j)) == 1:
            cells = part[:, places]
            if encoder.columns[j].has_words and np.mean(cells > 1) < 0.5:
                return None
            return (cells if isinstance(cells, np.ndarray) else cells.toarray())[:, 0] * 1.0
    return None


def _grid(cells: np.ndarray, is_category: bool) -> np.ndarray:
    """Rows that show a column's commonest levels, or values spread through it."""
    values, places, counts = np.unique(cells, return_index=True, return_counts=True)
    if len(values) <= GRID_POINTS:
        return places
    if is_category:
        return places[np.sort(np.argsort(-counts, kind="stable")[:GRID_POINTS])]
    counts = np.minimum(counts, len(cells) // 8) * ~np.isnan(values)  # a spike is one point
    wanted = np.linspace(0.01, 0.99, GRID_POINTS) * counts.sum()
    return places[np.union1d(counts.cumsum().searchsorted(wanted), np.isnan(values).nonzero())]


def _affordable_rows(cells_in_a_row: int) -> int:
    """Each cell costs a prediction, so a wide table gets fewer rows."""
    affordable = 2**16 // max(cells_in_a_row, 1)
    return int(np.clip(affordable, np.clip(4 * affordable, 16, 128), MOST_ROWS))


def _rows(model: FittedModel, X: object, n_rows: int | None) -> Parsed:
    """X, or rows drawn from the training columns."""
    if X is not None:
        return model.ensemble.parse(X)
    marginals = marginals_of(model)
    return marginals.rows(model.encoder, n_rows or _affordable_rows(marginals.quantiles.shape[1]))
