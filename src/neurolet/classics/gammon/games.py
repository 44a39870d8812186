"""Playing many games side by side, so that a network sees their moves in one batch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from neurolet import checks
from neurolet.classics.gammon.board import START, WAITING, is_over, points_won
from neurolet.classics.gammon.rules import legal_moves, rearmost
from neurolet.kernels.compiler import compiled

# Takes boards (n, 2, 25) and dice (n, 2); gives the boards after its moves, the other side on roll.
Strategy = Callable[[np.ndarray, np.ndarray], np.ndarray]
# Takes the boards before and after n moves; gives n scores, the higher the better for the mover.
Evaluator = Callable[[np.ndarray, np.ndarray], np.ndarray]

GAMES_AT_ONCE = 128


class Turn(NamedTuple):
    """One move in each of the games that are still going."""

    games: np.ndarray
    before: np.ndarray
    dice: np.ndarray
    after: np.ndarray


@dataclass(frozen=True)
class MatchResult:
    """A player's `wins` in `games`, its `win_rate` with Wilson's 95% `interval`, and its mean
    `points_per_game`, of which a gammon counts 2 and a backgammon 3.
    """

    games: int
    wins: int
    win_rate: float
    interval: tuple[float, float]
    points_per_game: float

    def __str__(self) -> str:
        low, high = self.interval
        return (
            f"won {self.wins:,} of {self.games:,} games: {self.win_rate:.1%} "
            f"(95% interval {low:.1%} to {high:.1%}), {self.points_per_game:+.3f} points a game"
        )


def best_moves(evaluate: Evaluator, boards: np.ndarray, dice: np.ndarray) -> np.ndarray:
    """Play each roll in the way that `evaluate` scores highest, or that ends the game."""
    moves, starts = legal_moves(boards, dice)
    scores = evaluate(np.repeat(boards, np.diff(starts), axis=0), moves)
    return moves[_highest(np.ascontiguousarray(scores, np.float32), moves, starts)]


@compiled
def _highest(scores: np.ndarray, moves: np.ndarray, starts: np.ndarray) -> np.ndarray:
    best = starts[:-1].copy()
    for game in range(len(best)):
        for move in range(starts[game], starts[game + 1]):
            if rearmost(moves[move, WAITING]) < 0:
                best[game] = move
                break
            if scores[move] > scores[best[game]]:
                best[game] = move
    return best


def roll(count: int, rng: np.random.Generator, *, opening: bool = False) -> np.ndarray:
    """Dice (count, 2). The opening roll is one die from each side, and so never a double."""
    dice = rng.integers(1, 7, (count, 2))
    if opening:
        dice[:, 1] = (dice[:, 0] + rng.integers(0, 5, count)) % 6 + 1
    return dice


def play_games(
    first: Strategy, second: Strategy, count: int, rng: np.random.Generator
) -> Iterator[Turn]:
    """Play `count` games to their end, `first` opening each one."""
    games = np.arange(count)
    boards = np.repeat(START[None], count, axis=0)
    dice = roll(count, rng, opening=True)
    while len(games):
        after = first(boards, dice)
        yield Turn(games, boards, dice, after)
        going = ~is_over(after)
        games = games[going]
        boards = after[going]
        first, second = second, first
        dice = roll(len(games), rng)


def match(
    player: Strategy, opponent: Strategy, games: int, *, random_state: checks.RandomState = None
) -> MatchResult:
    """Play cubeless games, each side opening half of them.

    Args:
        player: A `Player`, or any function from boards (n, 2, 25) and dice (n, 2) to the boards
            after its moves.
        opponent: The same for the other side, such as `pubeval`.
        games: How many to play.
        random_state: Seeds the dice.

    Returns:
        How `player` fared.
    """
    games = checks.whole("games", games)
    rng = checks.generator(random_state)
    wins = 0
    points = 0
    for sign, share in ((1, games - games // 2), (-1, games // 2)):
        first, second = (player, opponent)[::sign]
        for played in range(0, share, GAMES_AT_ONCE):
            turns = play_games(first, second, min(GAMES_AT_ONCE, share - played), rng)
            for number, turn in enumerate(turns):
                won = points_won(turn.after[is_over(turn.after)]) * sign * (-1) ** number
                wins += int(np.sum(won > 0))
                points += int(np.sum(won))
    low, high = binomtest(wins, games).proportion_ci(method="wilson")
    return MatchResult(games, wins, wins / games, (float(low), float(high)), points / games)
