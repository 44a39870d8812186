"""Finishing the job on data without noise, by small networks and Levenberg-Marquardt."""

import time

import numpy as np

from neurolet.encoding.encoder import Encoder, Summary
from neurolet.fitting.features import CURVE, Features
from neurolet.fitting.lengths import Lengths, fit_lengths
from neurolet.fitting.mixing import Candidate, mean_loss
from neurolet.fitting.shallow import Shallow
from neurolet.fitting.table import Table
from neurolet.model.ensemble import Member
from neurolet.model.rows import take
from neurolet.network.network import Network
from neurolet.training.blas import one_blas_thread
from neurolet.training.history import History
from neurolet.training.loop import train

MOST_ERROR = 0.04  # of a Gaussian process, as a share of the variance; more suggests noise
SURELY_EXACT = 0.002
LINEAR_ENOUGH = 1.5  # times that error; if the linear member has less, what is left is noise
MOST_INPUTS = 40
MOST_ROWS = 3000
FEW_ROWS = 500  # these need more networks, and can afford them
LENGTH_ROWS = 250
LENGTH_STEPS = 30
NEGLIGIBLE = 0.03  # an input's scale, as a share of the largest
EPOCHS = 120
LAST_EPOCHS = 40  # on all the rows, once the held-out ones have been answered
MOST_BITS = 6
TRUTH_SMOOTHING = 0.1


def has_no_noise(summary: Summary, X: object, y: np.ndarray) -> bool:
    """Whether (rows, outputs) `y` is plainly a smooth function of a few columns of numbers."""
    if len(summary.names) > MOST_INPUTS or summary.sparse or len(y) != summary.n_rows:
        return False
    encoder = Encoder.from_summary(summary, bins=0)
    if len(encoder.code_columns) or not encoder.n_dense:
        return False
    some = np.random.default_rng(0).permutation(len(y))[:LENGTH_ROWS]
    with one_blas_thread():
        values = encoder.encode(take(encoder.parse(X), some)).dense
        return _lengths(values / values.std(axis=0).clip(0.1), y[some]).error < SURELY_EXACT


def _lengths(X: np.ndarray, y: np.ndarray) -> Lengths:
    own = np.arange(X.shape[1])
    return fit_lengths(X.astype(float) / np.sqrt(2 * len(own)), y, own, 0 * own, LENGTH_STEPS)


def smooth_function(
    shallow: Shallow, rivals: list[Candidate], seed: int, deadline: float
) -> Candidate | None:
    """Networks with Bayesian regularisation, if they beat the `rivals`, of which one is linear."""
    table = shallow.table
    features = shallow.features
    used = features.kinds != CURVE  # a rank's corners would show
    linear_error = mean_loss(table, rivals[0].held_out)
    most_error = min(MOST_ERROR, linear_error / LINEAR_ENOUGH)
    if used.sum() > MOST_INPUTS or shallow.lengths.error > most_error:
        return None
    values = features.values[:, used]
    mean = values.mean(axis=0)
    spread = values.std(axis=0).clip(0.1)
    y = shallow.targets
    folds = table.folds[shallow.rows]
    order = np.random.default_rng([seed, 0, 6]).permutation(len(y))
    some = order[shallow.learned[order]][:LENGTH_ROWS]
    relevance = _lengths((values[some] - mean) / spread, y[some]).scales
    relevance /= relevance.max()
    # Inputs that matter little are made small, which the penalty on the weights takes for a hint.
    scales = relevance**1.5 / (relevance + NEGLIGIBLE) / spread / 2
    X = (values - mean) * scales
    hidden, n_networks, hopeless = ((8, 8, 6), 4, 4.0) if len(y) < FEW_ROWS else ((14, 12), 2, 1.0)

    def learn(net: Network, rows: np.ndarray, epochs: int) -> History:
        rows = order[rows[order]][:MOST_ROWS]
        return train(
            net,
            X[rows],
            y[rows],
            sample_weight=table.weights_of(shallow.rows[rows]),
            optimizer="bayesian",
            epochs=epochs,
            resume=True,
            callback=lambda _: time.monotonic() > deadline,
            n_jobs=1,
        )

    def member(net: Network, fold: int | None, history: History) -> Member:
        first = np.zeros((len(used), hidden[0]))
        first[used] = scales[:, None] * net.weights[0]
        layers = list(zip(net.weights, net.biases, strict=True))
        layers[0] = first, net.biases[0] - mean @ first[used]
        return Member(features.network("exact", layers, "silu"), 1 / n_networks, history, fold)

    trials = []
    members = []
    for index in range(n_networks):
        fold = table.fold_for(index)
        sizes = [X.shape[1], *hidden, table.head.n_outputs]
        net = Network(sizes, "silu", dtype="float64", random_state=seed + index)
        net.weights[-1][...] *= 0.3
        trials.append(member(net, fold, learn(net, folds != fold, EPOCHS)))
        held_out = table.held_out(trials, 1)
        least = min(mean_loss(table, rival.held_out, held_out.rows) for rival in rivals)
        if mean_loss(table, held_out) > hopeless * least:
            return None
        history = learn(net, shallow.learned, LAST_EPOCHS)
        members.append(member(net, None if shallow.learned.all() else fold, history))
    return Candidate(members, held_out)


def truth_table(table: Table, seed: int) -> Member | None:
    """A network that has learned every row, if they are a Boolean function's few cases.

    There a held-out row is a case that the other rows say nothing of, or the opposite.
    """
    n_rows = len(table.targets)
    n_bits = len(np.unique(table.encoder.dense_columns))
    if not 2 <= n_bits <= MOST_BITS or n_rows >= 4 * 2**n_bits or table.weights is not None:
        return None
    features = Features(table, np.arange(n_rows), 0)
    X = features.values
    counts = [len(np.unique(part, axis=0)) for part in (X, np.hstack([X, table.targets]))]
    is_binary = all(len(np.unique(column)) == 2 for column in (*X.T, *table.targets.T))
    if not is_binary or counts != [2**n_bits] * 2:
        return None
    mean = X.mean(axis=0)
    spread = X.std(axis=0)
    sizes = [X.shape[1], 8 * n_bits, table.head.n_outputs]
    net = Network(sizes, "tanh", table.head.output, dtype="float64", random_state=seed)
    y = table.head.smooth(table.targets, None, TRUTH_SMOOTHING * (table.head.output != "linear"))
    history = train(
        net, (X - mean) / spread, y, optimizer="lm", epochs=EPOCHS, random_state=0, n_jobs=1
    )
    first = net.weights[0] / spread[:, None]
    layers = [(first, net.biases[0] - mean @ first), (net.weights[1], net.biases[1])]
    return Member(features.network("exact", layers, "tanh"), history=history)
