"""A small model as equations of the user's own columns, with all scaling folded into them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from neurolet.encoding.blocks import INTERCEPT
from neurolet.encoding.encoder import Encoder
from neurolet.encoding.numbers import Curve, Product, Scaled
from neurolet.explain.coefficients import input_weights, to_user_units
from neurolet.model.fitted import FittedModel
from neurolet.network import description
from neurolet.network.base import BaseNetwork
from neurolet.network.inputs import InputStage
from neurolet.network.structure import Structure

EXTRA_DIGITS = 4  # for a column's own values, such as dates, which can lie far from zero


def equations(model: FittedModel, digits: int) -> str:
    description.check_size(model.n_parameters, digits, "shrink it, or fit fewer hidden units")
    encoder = model.encoder
    n_outputs = model.head.n_outputs
    is_alone = len(model.members) == 1
    lines = list(_preamble(encoder, digits))
    logits = []
    for k, member in enumerate(model.members, 1):
        suffix = "" if is_alone else f"_{k}"
        net, inputs = _on_columns(encoder, member.network, digits)
        names = [*inputs, *(name + suffix for name in net.names[len(inputs) :])]
        logits += names[-n_outputs:]
        if not is_alone:
            lines += description.equation_lines(net, names, digits)
    if is_alone:
        net.weights[-1][...] *= member.weight
        net.biases[-1][...] *= member.weight
    else:
        net = BaseNetwork(_structure((len(logits), n_outputs), ("linear",), (0,)), float)
        net.weights[0][...] = np.kron(model.ensemble.mixing[:, None], np.eye(n_outputs))
        names = [*logits, *net.names[len(logits) :]]
    to_user_units(model.head, net.weights[-1], net.biases[-1])
    net.structure = replace(net.structure, activations=(*net.activations[:-1], model.head.output))
    lines += description.equation_lines(net, names, digits)
    for block in encoder.blocks:
        if block.writes == "offset":
            exposure = _symbol(encoder.described(block)[0].name)
            lines[-n_outputs:] = [f"{line}*{exposure}" for line in lines[-n_outputs:]]
    if classes := model.head.classes[-n_outputs:]:
        lines[-1] += f"  # the probability of {', '.join(map(repr, classes))}"
    return "\n".join(lines)


def _structure(sizes: tuple[int, ...], activations: tuple[str, ...], sources: tuple) -> Structure:
    return Structure(InputStage(sizes[0]), sizes, activations, sources)


def _symbol(name: str) -> str:
    return name if name.isidentifier() else f"({name})"


def _preamble(encoder: Encoder, digits: int) -> Iterator[str]:
    """What stands for a missing number, and each number that the default recipe squashes."""
    scaled = encoder.block(Scaled)
    for i, column in enumerate(encoder.described(scaled)):
        x = _symbol(column.name)
        centre = scaled.centres[i]
        if column.has_gaps:
            yield f"# a missing {x} counts as {centre:.{digits}g}"
        if scaled.bends.any():
            j = scaled.columns[i] + 1
            centred = description.sum_text([(1, x), (-centre, "")], digits + EXTRA_DIGITS)
            yield f"z_{j} = ({centred})/{scaled.scales[i]:.{digits}g}"
            yield f"s_{j} = z_{j}/(1 + ({scaled.bends[i]:.{digits}g}*z_{j})**2)**0.5"


def _on_columns(encoder: Encoder, net: BaseNetwork, digits: int) -> tuple[BaseNetwork, list[str]]:
    """A network with the same logits, whose inputs are terms of the columns; and their names."""
    terms: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(net.sizes[0]))
    for name, shares in _terms(encoder, net, digits):
        terms[name] += shares
    constant = terms.pop("", np.zeros(net.sizes[0]))
    terms = terms or {"0": 0 * constant}
    sizes = (len(terms), *net.sizes[1:])
    activations = (*net.activations[:-1], "linear")
    folded = BaseNetwork(_structure(sizes, activations, net.structure.sources), float)
    for i, (weights, biases) in enumerate(zip(net.weights, net.biases, strict=True)):
        if net.structure.sources[i] == 0:
            from_inputs, rest = np.split(weights, [net.sizes[0]])
            weights = np.vstack([np.array(list(terms.values())) @ from_inputs, rest])
            biases = biases + constant @ from_inputs
        folded.weights[i][...] = weights
        folded.biases[i][...] = biases
    for layer, gains in folded.gains.items():
        gains[...] = net.gains[layer]
    return folded, list(terms)


def _terms(encoder: Encoder, net: BaseNetwork, digits: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each term, or "" for a constant, and how much of it each unit of the input stage gives."""
    shares = input_weights(net, np.eye(net.sizes[0]))
    sizes = np.cumsum([encoder.n_dense, sum(encoder.n_knots), sum(encoder.n_levels)])
    dense, knots, levels, sparse = np.split(shares, sizes)
    is_squashed = encoder.block(Scaled).bends.any()
    for block in encoder.blocks:
        if isinstance(block, Curve):
            yield from _curve_terms(encoder, block, knots, digits)
        elif isinstance(block, Scaled | Product) and is_squashed:
            factors = (
                [block.columns, block.others] if isinstance(block, Product) else [block.columns]
            )
            names = ("*".join(f"s_{j + 1}" for j in each) for each in np.transpose(factors))
            yield from zip(names, dense[encoder.slots(block)], strict=True)
        elif block.writes != "offset":
            part = {"dense": dense, "sparse": sparse}.get(block.writes)
            own = levels if part is None else part[encoder.slots(block)]
            try:
                terms = list(block.terms(encoder, own))
            except AttributeError:
                raise ValueError(f"{type(block).__name__} inputs have no equations") from None
            yield from (("" if t.order == INTERCEPT else _symbol(t.name), t.weights) for t in terms)


def _curve_terms(
    encoder: Encoder, curves: Curve, shares: np.ndarray, digits: int
) -> Iterator[tuple[str, np.ndarray]]:
    """As calls of NumPy's `interp`, one for each unit that a curve gives."""
    for i, column in enumerate(encoder.described(curves)):
        x = _symbol(column.name) + (f" % {curves.periods[i]:.0f}" if curves.periods[i] else "")
        own = slice(curves.firsts[i], curves.firsts[i] + curves.counts[i])
        knots = ", ".join(f"{knot:.{digits + EXTRA_DIGITS}g}" for knot in curves.knots[own])
        for unit in np.flatnonzero(shares[own].any(axis=0)):
            values = ", ".join(f"{value:.{digits}g}" for value in shares[own, unit])
            yield f"interp({x}, [{knots}], [{values}])", np.arange(shares.shape[1]) == unit
