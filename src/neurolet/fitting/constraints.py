"""What the user knows beforehand: a column's exposure, and the directions of others."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral

import numpy as np

from neurolet.encoding.encoder import Encoder, Summary
from neurolet.encoding.exposure import Exposure
from neurolet.encoding.numbers import Curve, MissingFlag, Scaled
from neurolet.heads.head import Head
from neurolet.heads.regression import Regression
from neurolet.io.kinds import CATEGORY, DATE
from neurolet.model.config import Config
from neurolet.model.ensemble import Ensemble
from neurolet.network import monotonic
from neurolet.network.network import Network

CURVE_HEIGHT = 0.6  # taller than free curves start, since these can grow in fewer ways
CURVE_STEEPNESS = 3


def check_directions(name: str, value: Mapping | Iterable) -> dict | tuple:
    is_dict = hasattr(value, "keys")
    each = dict(value) if is_dict else dict(enumerate(np.array(value, ndmin=1).tolist()))
    if any(np.ndim(sign) or sign not in (-1, 0, 1) for sign in each.values()):
        raise ValueError(
            f"{name} must give -1, 0 or 1 to each column, in a list or a dict, not {value!r}"
        )
    signs = {key: int(sign) for key, sign in each.items()}
    return signs if is_dict else tuple(signs.values())


def refuse_unsupported(config: Config, head: Head) -> None:
    if config.exposure is not None and head.output != "exp":
        raise ValueError(
            f"an exposure is for regression with the log link, not loss={head.loss.name!r}: "
            "use 'poisson', 'tweedie' or 'gamma'"
        )
    given = config.monotonic_cst or ()
    if not any(given.values() if isinstance(given, dict) else given):
        return
    if head.output == "softmax":
        raise ValueError(f"monotonic_cst is for regression or two classes, not {head.n_outputs}")
    if config.classical:
        raise ValueError(
            "only the default solver can honour monotonic_cst, with hidden layers or with "
            "hidden_layer_sizes=() and curves=True"
        )


def column_directions(encoder: Encoder, config: Config) -> np.ndarray:
    """(columns,) of -1, 0 and 1."""
    directions = np.zeros(encoder.n_columns, np.int8)
    given = config.monotonic_cst or {}
    for key, sign in given.items() if isinstance(given, dict) else enumerate(given):
        directions[_position(encoder, "monotonic_cst", key, of_numbers=bool(sign))] = sign
    return directions


def learned_directions(ensemble: Ensemble) -> np.ndarray:
    """The `column_directions` that a model was fitted under, for the columns that it reads."""
    directions = np.zeros(ensemble.encoder.n_columns, np.int8)
    for net in ensemble.networks:
        if net.directions is not None:
            columns, units = _ordered_units(ensemble.encoder, net)
            directions[columns] = net.directions[units]
    return directions


def constrained_encoder(encoder: Encoder, config: Config) -> Encoder:
    given = config.monotonic_cst
    if isinstance(given, tuple) and given and len(given) != encoder.n_columns:
        raise ValueError(
            f"monotonic_cst has {len(given)} entries, but X has {encoder.n_columns} columns"
        )
    directions = column_directions(encoder, config)
    encoder = ordered_by(encoder, directions)
    if config.exposure is None:
        return encoder
    j = _position(encoder, "exposure", config.exposure)
    columns = list(encoder.listed)
    if columns[j].kind == DATE or columns[j].low is None or directions[j] < 0:
        raise ValueError(
            f"the exposure {columns[j].name!r} must be amounts, which raise the target"
        )
    columns[j] = replace(columns[j], reason=None)  # it matters even if it is constant so far
    blocks = [block.narrowed(~block.depends_on([j])) for block in encoder.blocks]
    return Encoder(columns, encoder.named, [*blocks, Exposure(np.array([j]))])


def head_for_rates(head: Head, encoder: Encoder, summary: Summary) -> Head:
    """Scaled so that the networks' rates are about 1, whatever the exposure's unit."""
    if not (encoder.has_exposure and isinstance(head, Regression)):
        return head
    return head.per(abs(summary.sample(encoder.block(Exposure).columns[0])).mean() or 1)


def ordered_by(encoder: Encoder, directions: np.ndarray) -> Encoder:
    """Without the outputs that could rise and then fall along a constrained column."""
    if not directions.any():
        return encoder
    blocks = []
    for block in encoder.blocks:
        safe = isinstance(block, Scaled | MissingFlag | Exposure)
        safe = block.periods == 0 if isinstance(block, Curve) else safe
        blocks.append(block.narrowed(safe | ~block.depends_on(np.flatnonzero(directions))))
    return Encoder(encoder.listed, encoder.named, blocks)


def refuse_changes(ensemble: Ensemble, config: Config) -> None:
    """Training can go on only under the constraints that it began with."""
    encoder = ensemble.encoder
    read = encoder.block(Scaled).columns
    same = (column_directions(encoder, config) == learned_directions(ensemble))[read].all()
    exposure = [] if config.exposure is None else [_position(encoder, "exposure", config.exposure)]
    if not same or exposure != encoder.block(Exposure).columns.tolist():
        raise ValueError("monotonic_cst and exposure cannot change after the first fit or batch")


def constrain(
    net: Network, encoder: Encoder, directions: np.ndarray, random: np.random.Generator
) -> None:
    """Bind a new network to the columns' directions. Their curves start as unlike steps."""
    columns, units = _ordered_units(encoder, net)
    inputs = np.zeros(net.sizes[0], np.int8)
    inputs[units] = directions[columns]
    if not inputs.any():
        return
    for curve, column in zip(net.views("curve"), encoder.curve_columns, strict=True):
        if directions[column]:
            n_knots, width = curve.shape
            middles = (np.arange(width) + random.random(width)) / width
            along = np.linspace(0, 1, n_knots)[:, None]
            curve[...] = CURVE_HEIGHT * np.tanh(CURVE_STEEPNESS * (along - middles))
    monotonic.constrain(net, inputs)


def _ordered_units(encoder: Encoder, net: Network) -> tuple[np.ndarray, np.ndarray]:
    """The columns of the input units that can follow a column's order, and those units."""
    scaled = encoder.block(Scaled)
    of_curves = encoder.curve_columns.repeat([width for _, width in net.stage.curves])
    units = np.append(encoder.slots(scaled), net.stage.dense + np.arange(len(of_curves)))
    return np.append(scaled.columns, of_curves), units


def column_position(names: list[str], parameter: str, key: object) -> int:
    """Of the column that a parameter gives, by name or by position."""
    if str(key) in names:
        return names.index(str(key))
    if not isinstance(key, Integral) or not 0 <= int(key) < len(names):
        raise ValueError(f"{parameter} has {key!r}, which is not a column of X")
    return int(key)


def _position(encoder: Encoder, name: str, key: object, of_numbers: bool = True) -> int:
    names = [column.name for column in encoder.columns]
    j = column_position(names, name, key)
    if of_numbers and (j >= len(encoder.listed) or encoder.listed[j].kind == CATEGORY):
        kind = "a category" if j < len(encoder.listed) else "in a sparse matrix"
        raise ValueError(f"{name} needs a dense column of numbers, but {names[j]!r} is {kind}")
    return j
