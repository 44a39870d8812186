"""Estimating `Effects`: the ridge regression that they come from, and their scale."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import scipy

from neurolet.encoding.categories import Embedding
from neurolet.encoding.crosses import Cross
from neurolet.encoding.encoder import Encoder
from neurolet.encoding.numbers import Scaled
from neurolet.encoding.words import Words
from neurolet.fitting import ridge
from neurolet.fitting.constraints import column_directions
from neurolet.fitting.effects import Effects, ridge_folds, word_scores
from neurolet.fitting.pairs import MANY_LEVELS, choose_pairs
from neurolet.fitting.ridge import N_FOLDS, Problem
from neurolet.heads.head import Head
from neurolet.model.config import Config
from neurolet.model.rows import Rows, take

# A level with enough rows also has an embedding, for the network to learn. Noise would be learned
# too, so the rows that it takes grow with the share of the variance that is left unexplained.
EMBEDDED_ROWS = (0.2, 0.8), (5, 80)
TUNING_ROWS = 100_000  # on which the pairs and the penalties are chosen
MOST_OUTPUTS = 24  # more are mixed down to so many
SEPARATE_SCORES = 6  # beyond this, all columns of text add into one score for each output
CURVE_PIECES = 8  # for the numbers, which are in the regression so that effects are net of them
CLIPPED = 0.002  # the share at each end of a numeric target that is drawn in
# Where the search for the penalties starts.
FIRST_PENALTIES = {"numbers": 1.0, "levels": 10.0, "pairs": 30.0, "words": 3.0}

Chunk = tuple[Rows, np.ndarray]  # rows and their validation folds


def needs_effects(encoder: Encoder, config: Config) -> bool:
    has_many = max(encoder.n_levels, default=0) > MANY_LEVELS or bool(encoder.block(Words))
    return has_many and not (config.classical or config.incremental)


def estimate_effects(
    encoder: Encoder,
    head: Head,
    config: Config,
    sample: Chunk,
    chunks: Iterable[Chunk],
    keep: Callable[[Iterable[Problem]], Iterable[Problem]] = list,
) -> Effects:
    """Tune on a uniform `sample`, then fit all the `chunks`, which `keep` stores between passes."""
    rows, folds = sample
    is_whole = len(folds) <= TUNING_ROWS and not config.streamed
    if not is_whole:
        chosen = np.sort(np.random.default_rng(0).permutation(len(folds))[:TUNING_ROWS])
        sample = take(rows, chosen), folds[chosen]
    design = Design.of(encoder, head, sample)
    problem = design.problem(sample)
    groups, kinds = design.groups()
    penalties = np.array([FIRST_PENALTIES[kind] for kind in kinds])
    penalties, residuals = ridge.tune(problem, groups, penalties)
    counted = problem.weights > 0
    residuals = (residuals * np.sqrt(problem.weights)[:, None])[counted]
    parsed = take(sample[0].parsed._replace(sparse=None), counted)
    # A combination could rise and then fall along a column that has to be monotonic.
    numbers = encoder.block(Scaled).columns
    free = numbers[column_directions(encoder, config)[numbers] == 0]
    if cross := choose_pairs(encoder, parsed, residuals, free):
        design = replace(
            design, encoder=Encoder(encoder.listed, encoder.named, [*encoder.blocks, cross])
        )
        problem = design.problem(sample)
        groups, kinds = design.groups()
        added = [kinds.index("pairs")] * len(cross)
        penalties = np.insert(penalties, added, FIRST_PENALTIES["pairs"])
        penalties, _ = ridge.tune(problem, groups, penalties)
    problems = [problem] if is_whole else keep(design.problems(chunks))
    least_rows = np.interp(np.square(residuals).mean(), *EMBEDDED_ROWS)
    return _effects(design, problem, problems, penalties[groups], float(least_rows))


def estimate_again(effects: Effects, head: Head, chunk: Chunk) -> Effects:
    """From other rows or folds, with the same pairs and penalties."""
    design = Design.of(effects.encoder, head, chunk)
    problem = design.problem(chunk)
    return _effects(design, problem, [problem], effects.penalties, effects.least_rows)


@dataclass(frozen=True)
class Design:
    """Turns rows into a regression whose columns are: a constant, the dense inputs, the curves'
    knots, each level of each code, and the words.
    """

    encoder: Encoder
    head: Head
    rotating: bool  # as in `Effects`
    bounds: np.ndarray  # (2, outputs), for the targets
    centre: np.ndarray
    mixing: np.ndarray  # (outputs, targets of the regression)
    mean_weight: float

    @classmethod
    def of(cls, encoder: Encoder, head: Head, sample: Chunk) -> "Design":
        rotating = bool(sample[1].max() > 0)
        targets, weights = _targets(encoder, head, sample, rotating)
        if not weights.any():
            raise ValueError("validation and sample_weight leave no rows to learn from")
        targets = targets[weights > 0]
        weights = weights[weights > 0]
        clipped = CLIPPED * (head.task == "regression")
        bounds = np.quantile(targets, [clipped, 1 - clipped], axis=0)
        targets = targets.clip(*bounds)
        mixing = np.eye(targets.shape[1])
        if len(mixing) > MOST_OUTPUTS:
            mixing = np.random.default_rng(0).normal(size=(len(mixing), MOST_OUTPUTS))
        centre = np.average(targets, 0, weights)
        mixing /= np.sqrt(np.average(((targets - centre) @ mixing) ** 2, 0, weights).mean()) or 1
        return cls(encoder, head, rotating, bounds, centre, mixing, weights.mean())

    def groups(self) -> tuple[np.ndarray, list[str]]:
        """The group of each column, and the kind of each group. A group shares a penalty."""
        encoder = self.encoder
        n_pairs = len(encoder.block(Cross))
        n_embedded = len(encoder.n_levels) - n_pairs
        sizes = [1 + encoder.n_dense, len(encoder.n_knots) * (CURVE_PIECES + 1), *encoder.n_levels]
        words = encoder.block(Words)
        distinct, own = np.unique(words.columns * 3 + words.kinds, return_inverse=True)
        groups = np.append(np.repeat(np.arange(len(sizes)), sizes), own + len(sizes))
        kinds = ["numbers"] * 2 + ["levels"] * n_embedded + ["pairs"] * n_pairs
        return groups, kinds + ["words"] * len(distinct)

    def problems(self, chunks: Iterable[Chunk]) -> Iterable[Problem]:
        n_rows = 0
        for chunk in chunks:
            yield self.problem(chunk, n_rows)
            n_rows += len(chunk[1])

    def problem(self, chunk: Chunk, first_row: int = 0) -> Problem:
        encoder = self.encoder
        dense, positions, codes, words = encoder.encode(chunk[0].parsed)
        places = positions * np.float32(CURVE_PIECES / np.subtract(encoder.n_knots, 1))
        below = places.astype(np.int32).clip(max=CURVE_PIECES - 1)
        fractions = places - below
        below += 1 + encoder.n_dense + (CURVE_PIECES + 1) * np.arange(below.shape[1], dtype="i4")
        starts = np.cumsum(
            [1 + encoder.n_dense + below.shape[1] * (CURVE_PIECES + 1), *encoder.n_levels]
        )
        firsts = np.broadcast_to(np.arange(1 + encoder.n_dense), (len(dense), 1 + encoder.n_dense))
        columns = np.hstack([firsts, below, below + 1, codes + starts[:-1]], dtype=np.int32)
        values = [np.ones((len(dense), 1)), dense, 1 - fractions, fractions, codes > 0]
        parts = np.hstack(values, dtype=np.float32).ravel(), columns.ravel()
        ends = np.arange(0, columns.size + 1, columns.shape[1])
        matrix = scipy.sparse.csr_array((*parts, ends), (len(dense), starts[-1]))
        matrix.eliminate_zeros()
        if words is not None:
            matrix = scipy.sparse.hstack([matrix, words], "csr")
        targets, weights = _targets(encoder, self.head, chunk, self.rotating)
        targets = (targets.clip(*self.bounds) - self.centre) @ self.mixing
        weights = (weights / self.mean_weight).astype(np.float32)
        folds = ridge_folds(chunk[1], first_row + np.arange(len(dense)))
        return Problem(matrix, targets.astype(np.float32), weights, folds)


def _targets(encoder: Encoder, head: Head, chunk: Chunk, rotating: bool) -> tuple[np.ndarray, ...]:
    """And their weights, which are 0 for rows that every member holds out."""
    rows = chunk[0].as_rates(encoder)
    targets = head.expand(rows.targets).astype(float)
    if head.output == "exp":  # effects multiply
        targets = np.log1p(targets)  # in units of the mean
    return targets, rows.row_weights * ((chunk[1] != 0) | rotating)


def _effects(
    design: Design,
    sample: Problem,
    problems: Iterable[Problem],
    penalties: np.ndarray,
    least_rows: float,
) -> Effects:
    """Fit, cut the coefficients into tables, and centre and scale each over the sample's rows."""
    encoder = design.encoder
    coefficients, counts = ridge.fit_folds(problems, penalties)
    matrix, _, _, folds = sample
    n_outputs = coefficients.shape[2]
    n_tokens = encoder.n_sparse
    start = len(coefficients) - n_tokens - sum(encoder.n_levels)
    seen = matrix.sum(axis=0) / len(folds)
    tables = []
    common: list[np.ndarray] = []
    for n_levels in encoder.n_levels:
        own = slice(start, start + n_levels)
        start = own.stop
        table = np.dstack([coefficients[own], np.log1p(counts[own]) / 2])
        shares = np.append(max(1 - seen[own].sum(), 0), seen[own][1:])
        table -= np.tensordot(shares, table, 1)
        table[..., :-1] /= _gentle(shares @ np.square(table[..., :-1]).mean(axis=(1, 2)))
        tables.append(table)
        if len(common) < len(encoder.block(Embedding)):  # the pairs come after
            common.append(counts[own].mean(axis=1) >= least_rows)
    spans = list(encoder.block(Words).spans().values())
    spans = spans if len(spans) * n_outputs <= SEPARATE_SCORES else [slice(None)]
    words = np.zeros((n_tokens, N_FOLDS, (len(spans) * n_outputs + 1) * bool(n_tokens)), np.float32)
    offsets = np.zeros(words.shape[1:], np.float32)
    if n_tokens:
        words[..., -1] = 1  # so that a row's sum tells how much text it has
        for i, span in enumerate(spans):
            words[span, :, i * n_outputs : (i + 1) * n_outputs] = coefficients[start:][span]
        variances = word_scores(matrix[:, start:], words, folds).var(axis=0)
        scales = _gentle(variances[:-1].reshape(-1, n_outputs).mean(axis=1)).repeat(n_outputs)
        words /= np.append(scales, 2 * np.sqrt(variances[-1]) or 1)
        offsets[:] = np.tensordot(seen[start:], words, 1)
    return Effects(encoder, tables, words, offsets, common, penalties, least_rows, design.rotating)


def _gentle(variances: np.ndarray) -> np.ndarray:
    """Half of a standardisation: an effect that is small stays smaller than the others."""
    return variances**0.25 + 1e-6
