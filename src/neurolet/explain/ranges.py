"""What is typical of the training columns, and what they never showed."""

import numpy as np
import scipy

from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.encoding.numbers import Scaled
from neurolet.io.column import Column
from neurolet.io.kinds import BOOLEAN, CATEGORY, DATE, NUMBER
from neurolet.model.fitted import FittedModel
from neurolet.model.marginals import Marginals, distance_beyond, training_range

SLACK = 1e-6  # of a column's range: more than rounding, less than anything that matters
BY_CHANCE = 0.01  # about the most of ordinary rows that are flagged for their numbers
TAIL = 8  # the quantile from each end, about the 7th percentile, from which a tail is measured
USUAL = 3  # the quantile, about the 1st percentile, that shows unlearned levels to be usual


def typical_row(model: FittedModel) -> dict[str, object]:
    encoder = model.encoder
    row = typical(encoder)
    cells = dict.fromkeys(encoder.sparse_columns, 0.0)
    cells.update(zip(encoder.number_columns, row.numbers[0], strict=True))
    cells.update(zip(encoder.code_columns, row.codes[0], strict=True))
    return {encoder.columns[j].name: as_given(encoder.columns[j], cells[j]) for j in sorted(cells)}


def typical(encoder: Encoder) -> Parsed:
    """Numbers at their centres, the commonest levels, and no text or sparse value."""
    numbers = training_range(encoder)[0]
    scaled = encoder.block(Scaled)
    numbers[encoder.sources(scaled)] = scaled.centres
    booleans = [encoder.columns[j].kind == BOOLEAN for j in encoder.number_columns]
    numbers = np.where(booleans, numbers.round(), numbers)
    zeros = scipy.sparse.csr_array((1, encoder.n_sparse)) if encoder.n_sparse else None
    coded = (encoder.columns[j] for j in encoder.code_columns)
    codes = [column.code_of("") if column.has_words else 1 for column in coded]
    return Parsed(numbers[None], np.array([codes], np.int32), zeros)


def out_of_range(
    model: FittedModel, X: object, by_column: bool = False
) -> "np.ndarray | scipy.sparse.csr_array":
    """Which rows, or cells, hold a number out of range, a new level, or a first missing value."""
    encoder = model.encoder
    numbers, codes, matrix = X if isinstance(X, Parsed) else encoder.parse(X, allow_recoded=True)
    complete = np.array([not encoder.columns[j].has_gaps for j in encoder.number_columns], bool)
    ends = training_range(encoder)
    learned = np.ones(codes.shape[1], bool)
    if marginals := model.diagnostics.marginals:
        ends = _with_margins(ends, marginals)
        learned = marginals.quantiles[USUAL, numbers.shape[1] :] > 0
    beyond = distance_beyond(numbers, *ends) > SLACK
    flags = np.zeros((len(numbers), len(encoder.listed)), bool)
    flags[:, encoder.number_columns] = beyond | (np.isnan(numbers) & complete)
    flags[:, encoder.code_columns] = (codes == 0) & learned
    if encoder.n_columns > len(encoder.listed):
        ends = marginals_of(model).nonzeros[3:, matrix.indices]
        rest = matrix.astype(bool)
        rest.data = distance_beyond(matrix.data, *ends) > SLACK
        rest.eliminate_zeros()
        flags = scipy.sparse.hstack([scipy.sparse.csr_array(flags), rest], "csr")
    return flags if by_column else flags.sum(axis=1) > 0


def _with_margins(ends: np.ndarray, marginals: Marginals) -> np.ndarray:
    """An ordinary value is beyond n others 2 times in n, so a short or wide table needs a margin.

    Each tail is taken to thin out exponentially, at the rate that its last quantiles show.
    """
    n_numbers = ends.shape[1]
    too_often = 2 * n_numbers / marginals.n_rows / BY_CHANCE
    if too_often <= 1:
        return ends
    quantiles = marginals.quantiles[:, :n_numbers]
    n_present = np.count_nonzero(~np.isnan(quantiles), axis=0)
    inner = quantiles[TAIL], quantiles[(n_present - 1 - TAIL).clip(0), np.arange(n_numbers)]
    n_in_tail = 1 + marginals.places[TAIL] * marginals.n_rows / marginals.n_sampled
    with np.errstate(over="ignore"):
        lengths = np.nan_to_num(ends - inner) / (np.log(n_in_tail) + np.euler_gamma)
        return ends + lengths * np.log(too_often)


def marginals_of(model: FittedModel) -> Marginals:
    if model.diagnostics.marginals is None:
        raise ValueError(
            "this model was imported or learned in batches, and has no summary of its training "
            "columns: refit it for drift, or give it rows, as in importance(X)"
        )
    return model.diagnostics.marginals


def as_given(column: Column, value: float) -> object:
    """A parsed cell, back in the form that the user knows."""
    if column.kind == CATEGORY:
        return (column.levels[int(value) - 1] or None) if value else "(other)"
    if np.isnan(value):
        return None
    if column.kind == DATE:
        return np.datetime64(round(value), "s")
    return {BOOLEAN: bool(value), NUMBER: float(value)}.get(column.kind)
