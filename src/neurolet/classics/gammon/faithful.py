"""Tesauro and Sejnowski's network: it learns to score moves from a teacher's scores."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import neurolet as nl
from neurolet import checks
from neurolet.classics.gammon.games import play_games
from neurolet.classics.gammon.gnubg import equities, gnu_backgammon
from neurolet.classics.gammon.inputs import MOVE_INPUTS, RAW_MOVE_INPUTS, encode_moves
from neurolet.classics.gammon.player import Player
from neurolet.classics.gammon.rules import legal_moves

POSITIONS = 3000
EPOCHS = 30
_HIDDEN = (24, 24)
_POSITIONS_A_GAME = 10  # few of a game's positions are kept, as neighbours teach much the same
_GOOD_MOVES = 3  # the teacher scores its best few moves, and one other
_WORST_LOSS = 0.25  # a move that gives up this many points or more scores -100
_NOISE = (-65, 35)
_NOISY_MOVES = 4  # for each position, in each epoch
_RATE = 0.5


class ScoredMoves(NamedTuple):
    """Every legal move of some positions."""

    inputs: np.ndarray  # (moves, 459)
    scores: np.ndarray  # (moves,): from -100 to 100, or NaN where the teacher gave none
    positions: np.ndarray  # (moves,): which position each move belongs to


def train_faithful(
    positions: int = POSITIONS,
    *,
    features: bool = True,
    noise: bool = True,
    random_state: checks.RandomState = None,
    progress: Callable[[int], object] | None = None,
) -> Player:
    """Train the 459-24-24-1 network on moves that GNU Backgammon scores.

    Args:
        positions: How many positions to score moves in.
        features: Give the network the precomputed features as well as the board.
        noise: Give random low scores to the moves that the teacher left unscored.
        random_state: Seeds the games and the training.
        progress: Called with 1 after each epoch.

    Returns:
        The trained player.
    """
    positions = checks.whole("positions", positions)
    rng = checks.generator(random_state)
    scored = collect_moves(positions, rng)
    n_inputs = MOVE_INPUTS if features else RAW_MOVE_INPUTS
    network = nl.Network(
        [n_inputs, *_HIDDEN, 1], activation="sigmoid", output="sigmoid", random_state=rng
    )
    for epoch in range(EPOCHS):
        rows, scores = epoch_scores(scored, noise, rng)
        nl.train(
            network,
            scored.inputs[rows, :n_inputs],
            (scores + 100) / 200,
            loss="squared_error",
            optimizer=nl.SGD(learning_rate=_RATE * (1 - epoch / EPOCHS), momentum=0.9),
            batch_size=16,
            epochs=1,
            random_state=rng,
        )
        if progress:
            progress(1)
    return Player(network)


def collect_moves(count: int, rng: np.random.Generator) -> ScoredMoves:
    """Have the teacher score a few moves in each of `count` positions from its own games."""
    turns = list(play_games(gnu_backgammon, gnu_backgammon, count // _POSITIONS_A_GAME + 5, rng))
    boards = np.concatenate([turn.before for turn in turns])
    dice = np.concatenate([turn.dice for turn in turns])
    has_choice = np.diff(legal_moves(boards, dice)[1]) > 1
    kept = rng.choice(np.flatnonzero(has_choice), count, replace=False)
    moves, starts = legal_moves(boards[kept], dice[kept])
    positions = np.repeat(np.arange(count), np.diff(starts))
    scores = [_score_some(values, rng) for values in np.split(equities(moves), starts[1:-1])]
    return ScoredMoves(
        encode_moves(boards[kept][positions], moves), np.concatenate(scores), positions
    )


def _score_some(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Score one position's moves as an expert would: only the contenders and one mistake."""
    ranking = np.argsort(-values, kind="stable")
    chosen = np.append(ranking[:_GOOD_MOVES], rng.permutation(ranking[_GOOD_MOVES:])[:1])
    scores = np.full(len(values), np.nan)
    scores[chosen] = 100 - 200 * np.minimum((values.max() - values[chosen]) / _WORST_LOSS, 1)
    return scores


def epoch_scores(
    scored: ScoredMoves, noise: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The moves to show in one epoch, and their scores."""
    unscored = np.isnan(scored.scores)
    rows = np.flatnonzero(~unscored)
    if not noise:
        return rows, scored.scores[rows]
    unscored_here = np.bincount(scored.positions, unscored)[scored.positions]
    noisy = np.flatnonzero(unscored & (rng.random(len(unscored)) * unscored_here < _NOISY_MOVES))
    return np.append(rows, noisy), np.append(scored.scores[rows], rng.uniform(*_NOISE, len(noisy)))
