"""Fitting a detector: a mixture of Gaussians over normal rows, as a network of squaring units.

Each cluster has a hidden unit for each input, which together whiten a row's distance from the
cluster's mean. Its output adds up their squares, which gives the log density.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from neurolet import checks
from neurolet.encoding.encoder import Encoder, Summary
from neurolet.encoding.lagged import MOST_LAGS, Lagged
from neurolet.encoding.numbers import Scaled
from neurolet.fitting.fit import check_columns
from neurolet.heads.detection import Detection
from neurolet.io.column import Column
from neurolet.io.kinds import CATEGORY, DATE
from neurolet.model.diagnostics import Diagnostics
from neurolet.model.ensemble import Ensemble, Member
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import take
from neurolet.network.inputs import InputStage
from neurolet.network.network import Network
from neurolet.plain_data import Data

MOST_INPUTS = 4000  # a cluster's weights are their square
MOST_WEIGHTS = 2_000_000  # in more than one cluster
MOST_CELLS = 2**23  # rows × inputs to learn from
MOST_CLUSTERS = 15
ROWS_FOR_AN_INPUT = 5  # in each cluster
ROWS_FOR_A_CLUSTER = 25
FEWEST_IN_A_CLUSTER = 10  # a smaller one's mean would come near to giving a row away
ROWS_FOR_CENTRES = 3000  # they only divide the rows, all of which then shape the clusters
PRIOR_ROWS = 20  # of the pooled covariance, added to a cluster's own
LEAST_VARIANCE = 1e-6
FLAG_VARIANCE = 0.01  # added for an input of two values, lest a rare level outweigh all else
N_FOLDS = 5
BLOCKS_IN_A_FOLD = 4  # neighbouring rows are often alike, so they are held out together
COMMON_LEVELS = 32  # that get an input each; the others differ only by their rank
WORD_INPUTS = 32  # into which a text column's words are hashed


class Cluster(NamedTuple):
    mean: np.ndarray
    whitening: np.ndarray  # (inputs, inputs)
    peak: float  # the log density at the mean


def fit_detector(X: object, parameters: Data) -> FittedModel:
    rate = checks.number("false_alarm_rate", parameters["false_alarm_rate"], below=1, positive=True)
    random = checks.generator(parameters["random_state"])
    summary = _NormalSummary.of(X, parameters.get("categorical_features"))
    if summary.n_rows < N_FOLDS:
        raise ValueError(f"a detector needs {N_FOLDS} rows or more, not n_samples={summary.n_rows}")
    encoder = _encoder(summary, checks.flag("time_ordered", parameters["time_ordered"]))
    parsed = encoder.parse(X)
    reader = _network(encoder, 1, 1)
    step = summary.n_rows * reader.sizes[0] // MOST_CELLS + 1
    inputs = take(encoder.encode(parsed, np.float64), slice(None, None, step))
    pooling = _pooling(encoder, reader.sizes[0])
    points = reader.units(inputs)[:, : reader.sizes[0]] @ pooling
    scores = np.concatenate([*_held_out_scores(points, random)])
    # A new row is as likely to fall in any of the n + 1 gaps around n held-out scores.
    offset = float(np.quantile(scores, rate, method="weibull"))
    clusters = _mixture(points, random)
    net = _network(encoder, len(clusters) * points.shape[1], len(clusters))
    net.weights[0][...] = pooling @ np.hstack([cluster.whitening for cluster in clusters])
    net.biases[0][...] = np.hstack([-cluster.mean @ cluster.whitening for cluster in clusters])
    net.weights[1][...] = -0.5 * np.eye(len(clusters)).repeat(points.shape[1], axis=0)
    net.biases[1][...] = [cluster.peak for cluster in clusters]
    ensemble = Ensemble(encoder, [Member(net)])
    head = Detection(len(clusters), offset)
    diagnostics = Diagnostics.of(ensemble, head, parsed, None)
    return FittedModel(ensemble, head, parameters, diagnostics=diagnostics)


class _NormalSummary(Summary):
    """A column that never varied is kept, since any change in it is news."""

    def columns(self, words: bool = False) -> list[Column]:
        return [self._kept(j, column) for j, column in enumerate(super().columns(words))]

    def _kept(self, position: int, column: Column) -> Column:
        if column.reason != "constant" or column.kind == DATE:
            return column
        if column.kind == CATEGORY:
            return replace(column, reason=None, levels=tuple(self.counts(position)))
        value = column.low or 0.0
        margin = 0.01 * (abs(value) or 1)
        return replace(column, reason=None, low=value - margin, high=value + margin)


def _encoder(summary: Summary, time_ordered: bool) -> Encoder:
    encoder = Encoder.from_summary(summary, bins=0, one_hot_limit=0, squash=False, words=True)
    scaled = encoder.block(Scaled)
    # Of a date only the cycles count, or every later row would be an outlier.
    scaled = scaled.narrowed(np.array([c.kind != DATE for c in encoder.described(scaled)], bool))
    blocks = [scaled if isinstance(block, Scaled) else block for block in encoder.blocks]
    if time_ordered:
        affordable = MOST_LAGS * len(scaled) < min(summary.n_rows, MOST_INPUTS / 2)
        blocks.append(Lagged.of_scaled(scaled, MOST_LAGS if affordable else 1))
    encoder = Encoder(encoder.listed, encoder.named, blocks)
    check_columns(encoder, summary.n_rows)
    return encoder


def _network(encoder: Encoder, n_hidden: int, n_outputs: int) -> Network:
    """With fixed tables, that make a few numbers of each category and of each text."""
    origins, sizes = np.unique(encoder.sparse_columns, return_counts=True)
    widths = sizes.clip(max=WORD_INPUTS)
    looks_up = bool(encoder.n_sparse and (encoder.n_levels or encoder.n_sparse > widths.sum()))
    stage = InputStage(
        encoder.n_dense + (0 if looks_up else encoder.n_sparse),
        categories=tuple((n, min(n, COMMON_LEVELS) + 1) for n in encoder.n_levels),
        sparse=(encoder.n_sparse, widths.sum()) if looks_up else None,
    )
    if not 0 < stage.width <= MOST_INPUTS:
        raise ValueError(f"X makes {stage.width:,} inputs; a detector takes 1 to {MOST_INPUTS:,}")
    net = Network([stage, n_hidden, n_outputs], "square", dtype="float64", random_state=0)
    for table in net.views("category"):
        table[...] = np.eye(*table.shape)
        table[:, -1] = np.log(np.roll(np.arange(1, len(table) + 1), 1))  # code 0 is the rarest
    for table in net.views("sparse"):
        column = origins.searchsorted(encoder.sparse_columns)
        tokens = np.arange(len(table))
        table[...] = 0
        table[tokens, (widths.cumsum() - widths)[column] + tokens % widths[column]] = 1
    return net


def _pooling(encoder: Encoder, width: int) -> scipy.sparse.csr_array:
    """(inputs, fewer): lags from 2 on are added up, which shows a small shift that lasts."""
    lagged = encoder.block(Lagged)
    pools = np.arange(width)
    pools[encoder.slots(lagged)] -= (lagged.lags - 2).clip(0)
    return scipy.sparse.csr_array(
        (np.ones(width), (np.arange(width), np.unique(pools, return_inverse=True)[1]))
    )


def _held_out_scores(points: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    n_blocks = min(N_FOLDS * BLOCKS_IN_A_FOLD, len(points))
    folds = np.arange(len(points)) * n_blocks // len(points) % N_FOLDS
    for fold in range(N_FOLDS):
        held_out = points[folds == fold]
        densities = [
            peak - 0.5 * np.square((held_out - mean) @ whitening).sum(axis=1)
            for mean, whitening, peak in _mixture(points[folds != fold], random)
        ]
        yield np.max(densities, axis=0)


def _mixture(points: np.ndarray, random: np.random.Generator) -> list[Cluster]:
    """All the rows, and then clusters by k-means, with covariances shrunk towards their mean."""
    n_rows, width = points.shape
    rows_each = max(ROWS_FOR_A_CLUSTER, ROWS_FOR_AN_INPUT * width)
    n_clusters = min(MOST_CLUSTERS, n_rows // rows_each, MOST_WEIGHTS // width**2)
    groups = [points]
    if n_clusters > 1:
        some = points[random.permutation(n_rows)[:ROWS_FOR_CENTRES]]
        with warnings.catch_warnings(action="ignore"):  # of empty clusters, which are dropped
            centres = scipy.cluster.vq.kmeans2(some, n_clusters, minit="++", rng=random)[0]
        labels = scipy.cluster.vq.vq(points, centres)[0]
        large = np.flatnonzero(np.bincount(labels) >= FEWEST_IN_A_CLUSTER)
        groups += [points[labels == label] for label in large]
    scatters = [np.atleast_2d(np.cov(group.T, ddof=0)) * len(group) for group in groups]
    pooled = sum(scatters[1:] or scatters) / n_rows
    # Exact relations between columns are the best alarms, so only a wide table's are blurred.
    doubt = 0.5 * min(width / n_rows, 1) ** 6
    is_flag = ((points == points.min(axis=0)) | (points == points.max(axis=0))).all(axis=0)
    ridge = np.diag(doubt * np.diag(pooled) + np.where(is_flag, FLAG_VARIANCE, LEAST_VARIANCE))
    clusters = []
    for group, scatter in zip(groups, scatters, strict=True):
        root = np.linalg.cholesky(
            (scatter + PRIOR_ROWS * pooled) / (len(group) + PRIOR_ROWS) + ridge
        )
        peak = np.log(len(group) / len(points)) - np.log(np.diag(root) * np.sqrt(2 * np.pi)).sum()
        whitening = scipy.linalg.lapack.dtrtri(root.T)[0]
        clusters.append(Cluster(group.mean(axis=0), whitening, peak))
    return clusters
