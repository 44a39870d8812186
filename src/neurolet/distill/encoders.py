"""A student's encoder: made for the teacher's columns, it then loses features and knots."""

from dataclasses import replace

import numpy as np

from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.encoding.features import CURVE
from neurolet.encoding.recipe import Recipe
from neurolet.encoding.storage import reads_codes

FEWEST_BINS = 6
MOST_BINS = 128
ALL_BINS = 600
ROWS_IN_A_BIN = 48
ONE_HOT_LIMIT = 8


def student_encoder(encoder: Encoder, rows: Parsed) -> Encoder:
    """Parses as `encoder` does, but scales by `rows`: an imported model may have no scaling."""
    if encoder.n_sparse:
        return encoder
    n_rows, n_numbers = rows.numbers.shape
    bins = min(n_rows // ROWS_IN_A_BIN, ALL_BINS // max(n_numbers, 1), MOST_BINS)
    recipe = Recipe(max(bins, FEWEST_BINS), ONE_HOT_LIMIT, squash=True)
    for source, j in enumerate(encoder.number_columns):
        values = rows.numbers[:, source]
        if len(sample := np.sort(values[~np.isnan(values)])):
            seen = {"low": sample[0], "high": sample[-1], "has_gaps": len(sample) < n_rows}
            recipe.add_number(source, replace(encoder.columns[j], **seen), sample)
    for source, j in enumerate(encoder.code_columns):
        recipe.add_category(source, encoder.columns[j], not rows.codes[:, source].all())
    features, knots = recipe.arrays()
    if not len(features):
        raise ValueError("no column that the model uses varies in X, so there is nothing to learn")
    return Encoder(encoder.columns, encoder.named, features, knots, encoder.sparse_scaling)


def narrower(encoder: Encoder, kept: np.ndarray, kept_knots: np.ndarray) -> Encoder:
    """Only the marked features and knots. It still parses the same columns."""
    of_curves = encoder.features["operation"] == CURVE
    curve_of_knot = np.repeat(np.flatnonzero(of_curves), encoder.n_knots)
    kept_knots = kept_knots & kept[curve_of_knot]
    features = encoder.features.copy()
    counts = np.bincount(curve_of_knot[kept_knots], minlength=len(kept))[of_curves]
    features["count"][of_curves] = counts
    features["first"][of_curves] = counts.cumsum() - counts
    features = features[kept]
    outputs = np.maximum(features["operation"], CURVE - 1)
    features["slot"] = np.arange(len(features)) - np.searchsorted(outputs, outputs)
    knots = encoder.knots[kept_knots]
    return Encoder(encoder.columns, encoder.named, features, knots, encoder.sparse_scaling)


def without_unread_columns(encoder: Encoder, rows: Parsed) -> tuple[Encoder, Parsed]:
    """An encoder that no longer asks for the columns that no feature reads, and its `rows`."""
    if encoder.n_sparse:
        return encoder, rows
    features = encoder.features.copy()
    columns = list(encoder.columns)
    parts = []
    of_codes = reads_codes(features)
    sources = features["source"]
    for reads, places, part in (
        (~of_codes, encoder.number_columns, rows.numbers),
        (of_codes, encoder.code_columns, rows.codes),
    ):
        read, sources[reads] = np.unique(sources[reads], return_inverse=True)
        parts.append(part[:, read])
        for j in np.delete(places, read):
            columns[j] = replace(columns[j], reason="pruned")
    narrow = Encoder(columns, encoder.named, features, encoder.knots, encoder.sparse_scaling)
    return narrow, Parsed(*parts)
