"""Finishing the job on data without noise, by small networks and Levenberg-Marquardt."""

import time

import numpy as np

from neurolet.fitting.features import CURVE, Features
from neurolet.fitting.mixing import Candidate, mean_loss
from neurolet.fitting.shallow import Shallow
from neurolet.fitting.table import Table
from neurolet.model.ensemble import Member
from neurolet.network.network import Network
from neurolet.training.history import History
from neurolet.training.loop import train

MOST_NOISE = 0.02  # as a share of the target's variance
MOST_INPUTS = 40
MOST_ROWS = 3000
N_NETWORKS = 4
EPOCHS = 120
LAST_EPOCHS = 40  # on all the rows, once the held-out ones have been answered
HOPELESS = 3.0  # times the best loss so far; if the first network has more, no other is trained
MOST_BITS = 6
TRUTH_SMOOTHING = 0.1


def smooth_function(
    shallow: Shallow, rival: Candidate, seed: int, deadline: float
) -> Candidate | None:
    """Networks with Bayesian regularisation, if the target seems to have no noise."""
    table = shallow.table
    features = shallow.features
    used = features.kinds != CURVE  # a rank's corners would show
    if used.sum() > MOST_INPUTS or shallow.lengths.noise > MOST_NOISE:
        return None
    values = features.values[:, used]
    mean = values.mean(axis=0)
    # Inputs that matter little start small, which the penalty then takes for a hint.
    spread = values.std(axis=0).clip(0.1)
    relevance = shallow.lengths.scales[used] * spread
    scales = (relevance / relevance.max()) ** POWER / spread
    X = (values - mean) * scales
    folds = table.folds[shallow.rows]
    order = np.random.default_rng([seed, 0, 6]).permutation(len(X))
    hidden = SMALL if len(X) < 500 else (14, 12)

    def learn(net: Network, rows: np.ndarray, epochs: int) -> History:
        rows = order[rows[order]][:MOST_ROWS]
        return train(
            net,
            X[rows],
            shallow.targets[rows],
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
        return Member(features.network("exact", layers, "silu"), 1 / N_NETWORKS, history, fold)

    trials = []
    members = []
    for index in range(N_NETWORKS):
        fold = table.fold_for(index)
        sizes = [X.shape[1], *hidden, table.head.n_outputs]
        net = Network(sizes, "silu", dtype="float64", random_state=seed + index)
        trials.append(member(net, fold, learn(net, folds != fold, EPOCHS)))
        held_out = table.held_out(trials, 1)
        if mean_loss(table, held_out) > HOPELESS * mean_loss(table, rival.held_out, held_out.rows):
            return None
        history = learn(net, shallow.learned, LAST_EPOCHS)
        members.append(member(net, None if shallow.learned.all() else fold, history))
    return Candidate(members, held_out)


POWER = 0.7
SMALL = (10, 8)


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
