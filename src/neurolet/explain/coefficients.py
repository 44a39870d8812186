"""A network with no hidden layer as coefficients of the user's own columns."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from neurolet.encoding.encoder import Encoder
from neurolet.encoding.features import GAP, LEVEL, PRODUCT, SCALED
from neurolet.estimators.predictor import Predictor
from neurolet.estimators.targets import Numbers, Target
from neurolet.io.column import Column
from neurolet.io.spellings import DAY
from neurolet.network.network import Network

# A term is where it sorts (its column, then its place there) and its name.
Terms = defaultdict[tuple[int, int, str], Any]


class Coefficients(NamedTuple):
    names: list[str]
    values: np.ndarray  # (outputs, terms)
    intercepts: np.ndarray  # (outputs,)


def read_coefficients(predictor: Predictor, target: Target) -> Coefficients:
    encoder = predictor.encoder
    networks = predictor.networks
    bent = encoder.features["bend"].any() or encoder.sparse_scaling[1].any() or encoder.n_knots
    if bent or any(len(net.sizes) > 2 for net in networks):
        raise AttributeError("only a model fitted with hidden_layer_sizes=() has coefficients")
    mixed = list(zip(networks, predictor.mixing, strict=True))
    weights = np.sum([share * _input_weights(net) for net, share in mixed], axis=0)
    intercepts = np.sum([share * net.biases[0] for net, share in mixed], axis=0, dtype=float)
    if encoder.n_sparse:
        names = [column.name for column in encoder.columns]
        values = weights.T * encoder.sparse_scaling[0]
    else:
        terms, shift = _terms(encoder, weights)
        names = [name for *_, name in sorted(terms)]
        intercepts = intercepts + shift
        values = np.array([terms[key] for key in sorted(terms)]).T
    if not isinstance(target, Numbers):
        return Coefficients(names, values, intercepts)
    if target.output == "exp":
        return Coefficients(names, values, intercepts + np.log(target.scale))
    return Coefficients(
        names, values * target.scale[:, None], intercepts * target.scale + target.centre
    )


def _input_weights(net: Network) -> np.ndarray:
    """(inputs, outputs): the dense inputs, then each row of each look-up's table."""
    weights = net.weights[0].astype(float) * np.reshape(net.gains.get(0, 1), (-1, 1))
    dense, *links = np.split(weights, net.structure.lookup_records["first_unit"])
    return np.vstack([dense, *map(np.matmul, net.tables, links)])


def _terms(encoder: Encoder, weights: np.ndarray) -> tuple[Terms, np.ndarray]:
    """Undo the scaling, feature by feature. Also returns what that adds to the intercepts."""
    columns = encoder.columns
    features = encoder.features
    origins = encoder.dense_columns.tolist()
    shift = np.zeros(weights.shape[1])
    terms: Terms = defaultdict(lambda: np.zeros_like(shift))

    def add_number(slot: int, weight: np.ndarray) -> None:
        """Add weight × (x - centre)."""
        terms[origins[slot], 0, columns[origins[slot]].name] += weight
        shift[:] -= weight * features[slot]["centre"]

    for slot, j in enumerate(origins):
        feature = features[slot]
        weight = weights[slot]
        name = columns[j].name
        if feature["operation"] == SCALED:
            add_number(slot, weight / feature["scale"])
        elif feature["operation"] == PRODUCT:  # (x - a)(y - b) = xy - b(x - a) - a(y - b) - ab
            first = int(feature["first"])
            second = int(feature["count"])
            (a, b) = features["centre"][[first, second]]
            other = columns[origins[second]].name
            weight = weight / features["scale"][[first, second]].prod()
            terms[len(columns), slot, f"{name}^2" if first == second else f"{name}*{other}"] = (
                weight
            )
            add_number(first, -b * weight)
            add_number(second, -a * weight)
            shift -= a * b * weight
        elif feature["operation"] == LEVEL:
            terms[j, slot + 1, _level_name(columns[j], feature["first"])] = weight
        elif feature["operation"] == GAP:
            terms[j, slot + 1, f"{name} is missing"] = weight
        else:
            wave = "sin" if feature["centre"] else "cos"
            terms[j, slot + 1, f"{wave}({name}, {feature['period'] / DAY:g} days)"] = weight
    levels = iter(weights[encoder.n_dense :])
    for j, count in zip(encoder.embedded_columns.tolist(), encoder.n_levels, strict=True):
        for code in range(count):
            terms[j, code, _level_name(columns[j], code)] = next(levels)
    for j in set(range(len(columns))) - {key[0] for key in terms}:
        terms[j, 0, columns[j].name] = np.zeros_like(shift)
    return terms, shift


def _level_name(column: Column, code: int) -> str:
    if code == 0:
        return f"{column.name} is another level"
    level = column.levels[code - 1]
    return f"{column.name}={level}" if level else f"{column.name} is missing"
