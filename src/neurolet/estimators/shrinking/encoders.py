"""A student's encoder: the teacher's columns with coarse curves, and then fewer features."""

from dataclasses import replace

import numpy as np

from neurolet.tables.encoder import Encoder, Parsed
from neurolet.tables.features import CURVE
from neurolet.tables.recipe import Recipe
from neurolet.tables.storage import reads_codes

BINS = 11
ONE_HOT_LIMIT = 8


def student_encoder(encoder: Encoder, rows: Parsed) -> Encoder:
    """Parses as `encoder` does, but scales by `rows`: an imported model may have no scaling."""
    if encoder.n_sparse:
        return encoder
    columns, recipe = list(encoder.columns), Recipe(BINS, ONE_HOT_LIMIT, squash=True)
    for source, j in enumerate(encoder.number_columns):
        values = rows.numbers[:, source]
        if len(sample := np.sort(values[~np.isnan(values)])):
            low, high, has_gaps = float(sample[0]), float(sample[-1]), len(sample) < len(values)
            seen = replace(columns[j], low=low, high=high, has_gaps=has_gaps)
            recipe.add_number(source, seen, sample)
    for source, j in enumerate(encoder.code_columns):
        recipe.add_category(source, columns[j], not rows.codes[:, source].all())
    features, knots = recipe.arrays()
    if not len(features):
        raise ValueError("no column that the model uses varies in X, so there is nothing to learn")
    return Encoder(columns, encoder.named, features, knots, encoder.sparse_scaling)


def narrower(encoder: Encoder, kept: np.ndarray) -> Encoder:
    """Only the features marked in `kept`. Columns that none of them reads are left out."""
    if encoder.n_sparse:
        return encoder
    features, columns = encoder.features[kept], list(encoder.columns)
    knots: list[float] = []
    for i in np.flatnonzero(features["operation"] == CURVE):
        first, features["first"][i] = features["first"][i], len(knots)
        knots += encoder.knots[first : first + features["count"][i]].tolist()
    outputs = np.maximum(features["operation"], CURVE - 1)
    features["slot"] = np.arange(len(features)) - np.searchsorted(outputs, outputs)
    of_codes, sources = reads_codes(features), features["source"]
    for reads, places in ((~of_codes, encoder.number_columns), (of_codes, encoder.code_columns)):
        read, sources[reads] = np.unique(sources[reads], return_inverse=True)
        for j in np.delete(places, read):
            columns[j] = replace(columns[j], reason="pruned")
    return Encoder(columns, encoder.named, features, np.array(knots, float), encoder.sparse_scaling)


def reparsed(rows: Parsed, wide: Encoder, narrow: Encoder) -> Parsed:
    """What `narrow` would have parsed, given what `wide` did."""
    return rows._replace(
        numbers=rows.numbers[:, np.isin(wide.number_columns, narrow.number_columns)],
        codes=rows.codes[:, np.isin(wide.code_columns, narrow.code_columns)],
    )
