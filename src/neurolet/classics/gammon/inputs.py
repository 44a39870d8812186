"""Boards and moves as a network's inputs."""

import numpy as np

from neurolet.classics.gammon.board import BAR, HOME, MEN, ON_ROLL, WAITING
from neurolet.classics.gammon.features import FEATURES, N_FEATURES, describe
from neurolet.kernels.compiler import compiled, inlined

_MEN = np.arange(MEN + 1)[:, None]

# For each number of men on a place: one, two or more, three or more, and the rest.
_PLACE_CODE = np.hstack([_MEN == 1, _MEN >= 2, _MEN >= 3, np.maximum(_MEN - 3, 0) / 2])
_PLACE_CODE = _PLACE_CODE.astype(np.float32)
_PLACES = 2 * 25 * 4
_CONTACT = FEATURES.index("contact")
POSITION_INPUTS = _PLACES + 2 * N_FEATURES + 9

_UNITS_A_POINT = 17
RAW_MOVE_INPUTS = 24 * _UNITS_A_POINT + 11
MOVE_INPUTS = RAW_MOVE_INPUTS + 4 * N_FEATURES


def encode_positions(boards: np.ndarray) -> np.ndarray:
    """The inputs (n, 229) from which our network tells who will win from `boards` (n, 2, 25)."""
    inputs = np.empty((len(boards), POSITION_INPUTS), np.float32)
    _fill_positions(np.ascontiguousarray(boards, np.int8), inputs)
    return inputs


def encode_moves(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Neurogammon's inputs (n, 459) for the moves that turn `before` into `after` (n, 2, 25).

    The first RAW_MOVE_INPUTS code the position and the move; the rest are the features of both
    sides before and after it.
    """
    inputs = np.zeros((len(before), MOVE_INPUTS), np.float32)
    unturned = np.ascontiguousarray(after[:, ::-1], np.int8)
    _fill_moves(np.ascontiguousarray(before, np.int8), unturned, inputs)
    return inputs


@inlined
def _borne_off(men: np.ndarray) -> float:
    """The share of a side's men that have left the board."""
    left = 0
    for index in range(BAR + 1):
        left += men[index]
    return 1 - left / MEN


@inlined
def _rolls_needed(men: np.ndarray) -> tuple[float, float]:
    """About how many rolls a side needs to bear off its first man, and its last.

    A roll averages 8.2 pips, of which some are wasted on men that are deep in the home board.
    """
    pips = 0
    pips_outside = 0
    crossings = 0
    for index in range(BAR + 1):
        pips += men[index] * (index + 1)
        pips_outside += men[index] * max(index + 1 - HOME, 0)
        crossings += men[index] * (index // HOME)
    wasted = 2.5 * men[0] + 1.5 * men[1] + 0.7 * men[2]
    return (pips_outside + crossings) / 8.2, (pips + wasted) / 8.2


@inlined
def _fill_race(board: np.ndarray, in_contact: bool, out: np.ndarray) -> None:
    """Nine inputs on the races for the game and for a gammon, which the places show poorly."""
    first_off, last_off = _rolls_needed(board[WAITING])
    enemy_first_off, enemy_last_off = _rolls_needed(board[ON_ROLL])
    out[0] = _borne_off(board[WAITING])
    out[1] = _borne_off(board[ON_ROLL])
    out[2] = first_off / 10
    out[3] = enemy_first_off / 10
    lead = _lead(last_off, enemy_last_off)
    out[4] = lead * in_contact
    out[5] = lead * (not in_contact)
    out[6] = not in_contact
    out[7] = max(_lead(last_off, enemy_first_off) + 1, 0) * (out[1] == 0)
    out[8] = max(_lead(enemy_last_off, first_off) + 1, 0) * (out[0] == 0)


@inlined
def _lead(rolls: float, enemy_rolls: float) -> float:
    """A lead in a race, in units that grow as the luck still to come does."""
    return (enemy_rolls - rolls) / np.sqrt(enemy_rolls + rolls + 1)


@compiled
def _fill_positions(boards: np.ndarray, inputs: np.ndarray) -> None:
    for row in range(len(boards)):
        board = boards[row]
        out = inputs[row]
        for side in range(2):
            for index in range(25):
                for unit in range(4):
                    out[100 * side + 4 * index + unit] = _PLACE_CODE[board[side, index], unit]
        describe(board, out[_PLACES:])
        _fill_race(board, out[_PLACES + _CONTACT] > 0, out[_PLACES + 2 * N_FEATURES :])


@inlined
def _fill_point(was: int, now: int, enemy_was: int, enemy_now: int, out: np.ndarray) -> None:
    """One point's 17 units, from the mover's and the enemy's men before and after the move."""
    for men in range(5):
        out[men] = was > men
    out[5] = enemy_was == 1
    out[6] = enemy_was >= 2
    out[7] = enemy_was >= 5
    out[8] = enemy_now < enemy_was
    # Empty, blot or held: one unit for each of the six changes among these.
    old = min(was, 2)
    new = min(now, 2)
    if old != new:
        out[9 + 2 * old + (new if new < old else new - 1)] = 1
    out[15] = now > max(was, 2)  # a spare man arrives
    out[16] = was > max(now, 2)  # a spare man leaves


@compiled
def _fill_moves(before: np.ndarray, after: np.ndarray, inputs: np.ndarray) -> None:
    for row in range(len(before)):
        was = before[row, ON_ROLL]
        now = after[row, ON_ROLL]
        enemy_was = before[row, WAITING]
        enemy_now = after[row, WAITING]
        for index in range(24):
            out = inputs[row, _UNITS_A_POINT * index :]
            _fill_point(was[index], now[index], enemy_was[23 - index], enemy_now[23 - index], out)
        out = inputs[row, _UNITS_A_POINT * 24 :]
        for men in range(2):
            out[men] = was[BAR] > men
            out[2 + men] = enemy_was[BAR] > men
            out[4 + men] = was[BAR] - now[BAR] > men
            out[6 + men] = enemy_now[BAR] - enemy_was[BAR] > men
        out[8] = _borne_off(was)
        out[9] = _borne_off(enemy_was)
        out[10] = (_borne_off(now) - out[8]) * MEN / 2
        describe(before[row], inputs[row, RAW_MOVE_INPUTS:])
        describe(after[row], inputs[row, RAW_MOVE_INPUTS + 2 * N_FEATURES :])
