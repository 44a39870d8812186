"""Rows to try an exported model on, and how closely it must agree."""

from dataclasses import replace

import numpy as np

from neurolet.encoding.crosses import Cross
from neurolet.encoding.exposure import Exposure
from neurolet.encoding.numbers import Curve, Scaled
from neurolet.encoding.words import Words
from neurolet.formats.description import Description, ExportError, Samples
from neurolet.formats.outputs import Answers, Output
from neurolet.io.kinds import BOOLEAN
from neurolet.model.ensemble import Ensemble

TOLERANCE = 1e-4
N_MADE_UP = 256
UNBOUNDED = ("linear", "relu", "leaky_relu", "silu", "exp", "square")
COMMON_LETTERS = "etaoinsr  "  # so that made-up texts have some known tokens


def made_up_samples(description: Description) -> Samples:
    """Rows over the inputs' ranges and beyond, with missing values and unseen categories."""
    random = np.random.default_rng(0)
    n_rows = description.affordable(N_MADE_UP)
    layout = description.layout
    limits = np.array([len(layout.listed[j].levels) + 1 for j in layout.code_columns], int)
    codes = random.integers(limits, size=(n_rows, len(limits))).astype(np.int32)
    for pair in layout.block(Cross).each():  # few pairs would be known by chance
        own, other = description.places[[pair.column, pair.other]]
        rows = random.choice(n_rows, n_rows // 4, replace=False)
        others, codes[rows, own] = np.divmod(random.choice(pair.keys, len(rows)), limits[own])
        if not len(pair.edges):
            codes[rows, other] = others
    texts = np.empty((n_rows, len(description.texts)), object)
    letters = np.array([*map(chr, layout.block(Words).characters), *COMMON_LETTERS * 40])
    for item in description.texts:
        texts[:, item.text] = ["".join(random.choice(letters, n % 64)) for n in range(n_rows)]
        column = layout.listed[layout.code_columns[item.start]]
        codes[:, item.start] = list(map(column.code_of, texts[:, item.text]))
    return Samples(_numbers(description, n_rows, random), codes, texts)


def _numbers(description: Description, n_rows: int, random: np.random.Generator) -> np.ndarray:
    layout = description.layout
    scaled = layout.block(Scaled)
    curves = layout.block(Curve)
    numbers = np.zeros((n_rows, description.n_numbers))
    z = random.normal(size=(n_rows, len(scaled))) * random.choice([0.5, 1, 3], (n_rows, 1))
    z *= random.random(z.shape) < 200 / max(len(scaled), 1)  # wide tables are sparse
    numbers[:, description.sources(scaled)] = scaled.centres + np.minimum(scaled.scales, 1e200) * z
    for i in np.flatnonzero(curves.periods == 0):
        knots = curves.knots[curves.firsts[i] :][: curves.counts[i]]
        inside = np.interp(random.uniform(-1, len(knots), n_rows), range(len(knots)), knots)
        rows = description.head is None or random.random(n_rows) < 0.7
        np.copyto(numbers[:, description.sources(curves)[i]], inside, where=rows)
    for item in description.inputs:
        if item.column and item.column.kind == BOOLEAN:
            numbers[:, item.start] = random.integers(2, size=n_rows)
    if description.head is None:
        numbers = numbers.astype(description.dtype).astype(float)
    else:
        numbers[random.random(numbers.shape) < 0.05] = np.nan
    for j in layout.block(Exposure).columns:
        numbers[:, description.places[j]] = random.uniform(0, layout.listed[j].high or 1, n_rows)
    return numbers


def yardstick(output: Output, values: np.ndarray) -> np.ndarray:
    """What differences are relative to: 1 for probabilities, else each output's spread.

    A prediction further than that from the centre has fewer digits, and is its own yardstick.
    """
    if output.scale is not None:
        return np.maximum(output.scale, abs(values - output.centre))
    if output.link not in UNBOUNDED:
        return np.ones(values.shape)
    usual = np.quantile(abs(values), 0.9, axis=0) / 2  # a ReLU's median could be next to nothing
    return np.maximum(np.where(usual > 0, usual, 1), abs(values))


def differences(output: Output, expected: np.ndarray, found: np.ndarray) -> np.ndarray:
    """(rows, values), relative to the yardstick; infinite for a NaN."""
    with np.errstate(invalid="ignore"):
        relative = np.where(
            found == expected, 0, abs(found - expected) / yardstick(output, expected)
        )
    return np.where(np.isnan(relative), np.inf, relative)


def unsteadiness(description: Description, samples: Samples, expected: Answers) -> np.ndarray:
    """(rows,): how far the model's own answer moves with the last bits of its weights.

    It is large where a threshold unit sits on its edge: there any order of adding may tip it.
    """
    random = np.random.default_rng(0)
    ensemble = description.ensemble
    eps = np.finfo(ensemble.dtype).eps
    moved = []
    for _ in range(8):
        members = [replace(member, network=member.network.copy()) for member in ensemble.members]
        for parameters in (member.network.parameters for member in members):
            parameters *= 1 + random.choice([-2, 2], len(parameters)) * eps
        found = description.answers(samples, Ensemble(ensemble.encoder, members))
        moved.append(differences(description.output, expected.values, found.values))
    return np.max(moved, axis=(0, 2))


def near_ties(output: Output, values: np.ndarray) -> np.ndarray:
    """(rows,): whether a difference within the tolerance could change a decision."""
    if output.threshold is not None:
        is_near = abs(values - output.threshold) <= TOLERANCE * yardstick(output, values)
        return is_near[:, output.is_binary :].any(axis=1)
    if output.labels is not None:
        return np.diff(np.sort(values)[:, -2:])[:, 0] <= 2 * TOLERANCE
    return np.zeros(len(values), bool)


def compare(
    description: Description, samples: Samples, found: Answers, runner: str
) -> tuple[float, int]:
    """The largest difference from the model, and how many rows it is over."""
    expected = description.answers(samples)
    largest = differences(description.output, expected.values, found.values).max(axis=1)
    changed = (found.decisions != expected.decisions).any(axis=1)
    changed &= ~near_ties(description.output, expected.values)
    wrong = changed | (largest > TOLERANCE)
    judged = np.ones(len(wrong), bool)
    if wrong.any():
        unsteady = unsteadiness(description, samples, expected) > TOLERANCE / 2
        judged = ~(wrong & unsteady) if unsteady.mean() < 0.9 else judged
    if (wrong & judged).any():
        raise ExportError(
            f"under {runner} the exported model disagrees with the model on "
            f"{np.count_nonzero(wrong & judged)} of {len(wrong)} rows, by up to "
            f"{largest[judged].max():.2g} (the limit is {TOLERANCE:g}) and with "
            f"{np.count_nonzero(changed & judged)} other decisions; nothing was written"
        )
    return float(largest[judged].max()), int(judged.sum())
