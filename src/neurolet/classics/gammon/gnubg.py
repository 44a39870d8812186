"""The teacher and the opponent, both called from the optional gnubg-nn package."""

from types import ModuleType

import numpy as np

from neurolet.classics.gammon.games import best_moves
from neurolet.classics.gammon.rules import step
from neurolet.extras import require


def _engine() -> ModuleType:
    return require("gnubg_nn", "gammon")


def pubeval(boards: np.ndarray, dice: np.ndarray) -> np.ndarray:
    """Tesauro's linear benchmark: return `boards` (n, 2, 25) after it plays `dice` (n, 2)."""
    choose = _engine().pub_best_move
    after = boards.copy()
    for board, (first, second) in zip(after, dice.tolist(), strict=True):
        places = choose(board.tolist(), first, second)  # source, target, source, target...
        for source, target in zip(places[::2], places[1::2], strict=True):
            if source >= 0:
                step(board, source, source - target)
    return after[:, ::-1]


def equities(boards: np.ndarray) -> np.ndarray:
    """The points that GNU Backgammon, without look-ahead, expects for the side that has moved."""
    evaluate = _engine().probabilities
    chances = np.array([evaluate(board, 0) for board in boards.tolist()])
    # The side on roll's chances: to win, to win a gammon and a backgammon, and to lose those two.
    return 1 - chances @ (2, 1, 1, -1, -1)


def gnu_backgammon(boards: np.ndarray, dice: np.ndarray) -> np.ndarray:
    """GNU Backgammon at 0 ply: return `boards` (n, 2, 25) after it plays `dice` (n, 2)."""
    return best_moves(lambda _, after: equities(after), boards, dice)
