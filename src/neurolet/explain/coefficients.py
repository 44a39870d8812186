"""A model with no hidden layer as coefficients of the user's own columns."""

from typing import NamedTuple

import numpy as np

from neurolet.encoding.blocks import NOT_LINEAR
from neurolet.heads.regression import Regression
from neurolet.model.fitted import FittedModel
from neurolet.network.network import Network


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
    weights = np.sum([m.weight * _input_weights(m.network) for m in model.members], axis=0)
    biases = np.sum([m.weight * m.network.biases[0].astype(float) for m in model.members], axis=0)
    shift, *terms = model.encoder.terms(weights)
    values = np.array([term.weights for term in terms]).T
    intercepts = biases + shift.weights
    head = model.head
    if isinstance(head, Regression) and head.output == "exp":
        intercepts += np.log(head.scale)
    elif isinstance(head, Regression):
        values *= head.scale[:, None]
        intercepts = intercepts * head.scale + head.centre
    return Coefficients([term.name for term in terms], values, intercepts)


def _input_weights(net: Network) -> np.ndarray:
    """(inputs, outputs): the dense inputs, then each row of each look-up's table."""
    weights = net.weights[0].astype(float) * np.reshape(net.gains.get(0, 1), (-1, 1))
    dense, *links = np.split(weights, net.structure.lookup_records["first_unit"])
    return np.vstack([dense, *map(np.matmul, net.tables, links)])
