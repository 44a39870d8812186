"""The chain rule through the encoder: the derivative of each feature in features.py."""

from typing import Any

import numpy as np

from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.encoding.features import CURVE, PRODUCT, SCALED, WAVE


def column_slopes(encoder: Encoder, parsed: Parsed, by_input: Any) -> np.ndarray:
    """Derivatives by the table's columns, from those by the dense features and curve positions.

    Both are (rows, outputs, inputs). The result is NaN for categories and in gaps.
    """
    if encoder.n_sparse:
        gain, bend = encoder.sparse_scaling
        return by_input * _squash_slope(parsed.sparse.toarray() * gain, bend)[:, None] * gain
    features = encoder.features
    if len(products := features[features["operation"] == PRODUCT]):
        by_input = np.array(by_input, float)
        dense = encoder.encode(parsed, np.float64).dense[:, None]
        for slot, first, second in products[["slot", "first", "count"]].tolist():
            by_input[..., first] += by_input[..., slot] * dense[..., second]
            by_input[..., second] += by_input[..., slot] * dense[..., first]
    result = np.zeros((encoder.n_columns, *by_input.shape[:2]))  # each column in one piece
    for feature in features[np.isin(features["operation"], (SCALED, WAVE, CURVE))]:
        place = feature["slot"] + (encoder.n_dense if feature["operation"] == CURVE else 0)
        slopes = _feature_slope(feature, parsed.numbers[:, feature["source"]], encoder.knots)
        result[encoder.number_columns[feature["source"]]] += by_input[..., place] * slopes[:, None]
    rows, sources = np.isnan(parsed.numbers).nonzero()
    result[np.asarray(encoder.number_columns, int)[sources], rows] = np.nan
    result[encoder.code_columns] = np.nan
    return result.transpose(1, 2, 0)


def _squash_slope(z: np.ndarray, bend: Any) -> np.ndarray:
    return np.hypot(1, bend * z) ** -3


def _feature_slope(feature: Any, x: np.ndarray, all_knots: np.ndarray) -> np.ndarray:
    x = x % feature["period"] if feature["period"] else x
    z = (x - feature["centre"]) / feature["scale"]
    if feature["operation"] == SCALED:
        return _squash_slope(z, feature["bend"]) / feature["scale"]
    if feature["operation"] == WAVE:
        return -np.sin(z) / feature["scale"]
    knots = all_knots[feature["first"] : feature["first"] + feature["count"]]
    return np.r_[0, 1 / np.diff(knots), 0][np.searchsorted(knots, x, side="right")]
