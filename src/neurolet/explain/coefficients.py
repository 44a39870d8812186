"""A model with no hidden layer as coefficients of the user's own columns."""

from typing import NamedTuple

import numpy as np

from neurolet.encoding.blocks import NOT_LINEAR
from neurolet.heads.head import Head
from neurolet.heads.regression import Regression
from neurolet.model.fitted import FittedModel
from neurolet.network.base import BaseNetwork


class Coefficients(NamedTuple):
    names: list[str]
    values: np.ndarray  # (outputs, terms)
    intercepts: np.ndarray  # (outputs,)


def coefficients(model: FittedModel) -> Coefficients:
    """Changes in the prediction, in the log-odds for classes, or in the logarithm of a mean.

    A model that is not linear raises AttributeError.
    """
    if model.encoder.n_knots or any(len(net.sizes) > 2 for net in model.ensemble.networks):
        raise AttributeError(NOT_LINEAR)
    weights = np.sum([m.weight * input_weights(m.network) for m in model.members], axis=0)
    biases = np.sum([m.weight * m.network.biases[0].astype(float) for m in model.members], axis=0)
    shift, *terms = model.encoder.terms(weights)
    values = np.array([term.weights for term in terms])
    intercepts = biases + shift.weights
    to_user_units(model.head, values, intercepts)
    return Coefficients([term.name for term in terms], values.T, intercepts)


def to_user_units(head: Head, weights: np.ndarray, biases: np.ndarray) -> None:
    """Fold a target's scaling into a last layer's (inputs, outputs) weights and its biases."""
    if isinstance(head, Regression) and head.output == "exp":
        biases += np.log(head.scale)
    elif isinstance(head, Regression):
        weights *= head.scale
        biases[...] = biases * head.scale + head.centre


def input_weights(net: BaseNetwork, weights: np.ndarray | None = None) -> np.ndarray:
    """The first layer's weights, or these, as those of each dense input and each table's rows."""
    weights = net.weights[0].astype(float) if weights is None else weights
    weights = weights * np.reshape(net.gains.get(0, 1), (-1, 1))
    dense, *links = np.split(weights, net.structure.lookup_records["first_unit"])
    return np.vstack([dense, *map(np.matmul, net.tables, links)])
