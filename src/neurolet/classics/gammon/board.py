"""The backgammon board, and GNU Backgammon's position IDs.

A board is an int8 array of shape (2, 25): the men of the side that is WAITING, then of the side
ON_ROLL. Each side counts from its own ace point (index 0) to its bar (index 24), so one side's
index i is the other's 23 - i. Men that are borne off appear nowhere.
"""

import base64
import re

import numpy as np

WAITING = 0
ON_ROLL = 1
BAR = 24
HOME = 6  # indices below this are a side's home board
MEN = 15

START = np.zeros((2, 25), np.int8)
START[:, [5, 7, 12, 23]] = 5, 3, 5, 2
START.flags.writeable = False


def position_id(board: np.ndarray) -> str:
    """The board as 14 characters: for each place, a 1 bit a man and then a 0 bit, in base 64."""
    bits = "".join("1" * men + "0" for men in board.ravel().tolist())
    return base64.b64encode(int(bits[::-1], 2).to_bytes(10, "little")).decode()[:14]


def board_from_id(text: str) -> np.ndarray:
    """The board that a position ID describes, if it is one that the rules allow."""
    if not isinstance(text, str):
        raise TypeError(f"a position ID is a string, such as '4HPwATDgc/ABMA'; got {text!r}")
    if not re.fullmatch(r"[A-Za-z0-9+/]{14}", text):
        raise ValueError(f"{text!r} is not a position ID, which is 14 characters of base 64")
    bits = f"{int.from_bytes(base64.b64decode(text + '=='), 'little'):080b}"[::-1]
    counts = [len(run) for run in bits.split("0")]
    if max(sum(counts[:25]), sum(counts[25:])) > MEN or any(counts[50:]):
        raise ValueError(f"position {text!r} gives a side more than {MEN} men")
    board = np.array(counts[:50], np.int8).reshape(2, 25)
    shared = np.flatnonzero((board[ON_ROLL, :BAR] > 0) & (board[WAITING, BAR - 1 :: -1] > 0))
    if len(shared):
        raise ValueError(f"position {text!r} has men of both sides on point {shared[0] + 1}")
    return board


def is_over(boards: np.ndarray) -> np.ndarray:
    """Whether the side that has just moved has borne off its last man. (n, 2, 25) to (n,)."""
    return np.logical_not(boards[:, WAITING].any(axis=1))


def points_won(boards: np.ndarray) -> np.ndarray:
    """1 for a plain win, 2 for a gammon, 3 for a backgammon, of finished games (n, 2, 25)."""
    loser = boards[:, ON_ROLL]
    gammon = loser.sum(axis=1) == MEN
    return 1 + gammon + (gammon & loser[:, BAR - HOME :].any(axis=1))
