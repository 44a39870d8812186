"""Our best player: temporal-difference learning from games against itself, with no teacher."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import neurolet as nl
from neurolet import checks
from neurolet.classics.gammon.board import is_over, points_won
from neurolet.classics.gammon.games import GAMES_AT_ONCE, Turn, play_games
from neurolet.classics.gammon.inputs import POSITION_INPUTS, encode_positions
from neurolet.classics.gammon.player import OUTCOME_POINTS, Player
from neurolet.parallel import count_threads

GAMES = 200_000
_HIDDEN = (128, 32)
_GAMES_A_ROUND = 2 * GAMES_AT_ONCE
_LEARNING_RATE = 2e-3
_BATCH = 128
# TD's λ. Real outcomes inform a network that knows nothing; later they bring mostly dice luck.
_FIRST_TRACE = 0.8
_LAST_TRACE = 0.3


def train(
    games: int = GAMES,
    *,
    random_state: checks.RandomState = None,
    progress: Callable[[int], object] | None = None,
) -> Player:
    """Learn by self-play from random weights: a round of games, one pass over them, and so on.

    Args:
        games: How many to play in all.
        random_state: Seeds the weights and the dice.
        progress: Called with the number of games in each round as it ends.

    Returns:
        The trained player.
    """
    games = checks.whole("games", games)
    rng = checks.generator(random_state)
    sizes = [POSITION_INPUTS, *_HIDDEN, len(OUTCOME_POINTS)]
    player = Player(nl.Network(sizes, activation="silu", output="sigmoid", random_state=rng))
    for played in range(0, games, _GAMES_A_ROUND):
        count = min(_GAMES_A_ROUND, games - played)
        left = 1 - played / games
        trace = _LAST_TRACE + (_FIRST_TRACE - _LAST_TRACE) * left**4
        inputs, targets = _play_round(player, count, trace, rng)
        nl.train(
            player.network,
            inputs,
            targets,
            loss="cross_entropy",
            optimizer=nl.Adam(learning_rate=_LEARNING_RATE * left),
            batch_size=_BATCH,
            epochs=1,
            resume=played > 0,
            random_state=rng,
        )
        if progress:
            progress(count)
    player.network.training_state.clear()  # Adam's moments would triple the file
    return player


def _play_round(
    player: Player, games: int, trace: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Share out the games. Each batch has its own dice, so the threads cannot change the result."""
    batches = [min(GAMES_AT_ONCE, games - start) for start in range(0, games, GAMES_AT_ONCE)]
    with ThreadPoolExecutor(count_threads(None)) as threads:
        examples = threads.map(partial(_examples, player, trace), batches, rng.spawn(len(batches)))
        inputs, targets = zip(*examples, strict=True)
    return np.concatenate(inputs), np.concatenate(targets)


def _examples(
    player: Player, trace: float, games: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Inputs and targets for every position that `player` reaches in `games` against itself."""
    turns = list(play_games(player, player, games, rng))
    inputs = encode_positions(np.concatenate([turn.after for turn in turns]))
    return inputs, lambda_returns(turns, player.network.predict(inputs, n_jobs=1), trace)


def lambda_returns(turns: list[Turn], predictions: np.ndarray, trace: float) -> np.ndarray:
    """TD(λ) targets for the `predictions` (n, 3) made after each move of `turns`, in order.

    A move's target is the next move's prediction, blended by `trace` with that move's own target.
    """
    targets = np.empty_like(predictions)
    future = np.zeros((len(turns[0].games), 3), np.float32)
    stop = len(predictions)
    for turn in reversed(turns):
        rows = slice(stop - len(turn.games), stop)
        stop = rows.start
        win, win_gammon, lose_gammon = future[turn.games].T
        target = np.column_stack([1 - win, lose_gammon, win_gammon])  # seen from the other side
        blend = trace * target + (1 - trace) * predictions[rows]
        over = is_over(turn.after)
        target[over] = 1, 0, 0
        target[over, 1] = points_won(turn.after[over]) > 1
        blend[over] = target[over]
        targets[rows] = target
        future[turn.games] = blend
    return targets
