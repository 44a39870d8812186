"""The legal moves of backgammon, compiled. A move is known by the board that it leaves."""

from typing import Any

import numpy as np

from neurolet.classics.gammon.board import BAR, HOME, ON_ROLL, WAITING
from neurolet.kernels.compiler import compiled, inlined, routine

# A double makes at most 3,060 + 680 + 120 + 15 + 1 boards: the ways to share up to four steps
# among 15 men.
MOST_BOARDS = 4096


@inlined
def rearmost(men: np.ndarray) -> int:
    """The index of the man furthest from home among one side's `men` (25,), or -1 with none."""
    for index in range(BAR, -1, -1):
        if men[index]:
            return index
    return -1


@inlined
def can_step(board: np.ndarray, source: int, die: int, last: int) -> bool:
    """Whether a man on `source` may move by `die`, when the rearmost man is on `last`."""
    if board[ON_ROLL, source] == 0 or (last == BAR and source != BAR):
        return False
    target = source - die
    if target >= 0:
        return board[WAITING, 23 - target] < 2
    return last < HOME and (target == -1 or source == last)


@inlined
def step(board: np.ndarray, source: int, die: int) -> None:
    """Move one man in place, sending a blot that it lands on to the bar."""
    board[ON_ROLL, source] -= 1
    target = source - die
    if target >= 0:
        board[ON_ROLL, target] += 1
        board[WAITING, BAR] += board[WAITING, 23 - target]
        board[WAITING, 23 - target] = 0


@routine
def _play_die(
    tree: np.ndarray, sources: np.ndarray, start: int, stop: int, end: int, die: int
) -> int:
    """Write from `end` on each way to play `die` on `tree[start:stop]`; return the new end.

    No step starts further back than the step before it, whose source is in `sources`. Every move
    can be played in that order, and most are then found only once.
    """
    for parent in range(start, stop):
        board = tree[parent]
        last = rearmost(board[ON_ROLL])
        for source in range(min(last, sources[parent]), -1, -1):
            if can_step(board, source, die, last):
                for side in range(2):
                    for index in range(25):
                        tree[end, side, index] = board[side, index]
                step(tree[end], source, die)
                sources[end] = source
                end += 1
    return end


@routine
def _play_roll(tree: np.ndarray, sources: np.ndarray, high: int, low: int) -> tuple[int, int]:
    """Grow the moves of the board `tree[0]`; return the range of those that use the most dice."""
    sources[0] = BAR
    start: Any = np.int64(0)  # literals would each have their own version compiled
    stop = start + 1
    if high == low:
        for _ in range(4):
            end = _play_die(tree, sources, start, stop, stop, high)
            if end > stop:
                start = stop
                stop = end
        return start, stop
    after_high = _play_die(tree, sources, start, stop, stop, high)
    after_low = _play_die(tree, sources, start, stop, after_high, low)
    end = _play_die(tree, sources, stop, after_high, after_low, low)
    end = _play_die(tree, sources, after_high, after_low, end, high)
    if end > after_low:
        return after_low, end
    if after_high > stop:  # when only one die can be played, it must be the higher
        return stop, after_high
    if after_low > stop:
        return stop, after_low
    return start, stop


@routine
def _is_repeat(tree: np.ndarray, start: int, move: int) -> bool:
    """Whether `tree[move]` is also among `tree[start:move]`."""
    for other in range(start, move):
        differences = 0
        for side in range(2):
            for index in range(25):
                differences |= tree[other, side, index] ^ tree[move, side, index]
        if differences == 0:
            return True
    return False


@compiled
def _fill_moves(
    boards: np.ndarray,
    dice: np.ndarray,
    moves: np.ndarray,
    starts: np.ndarray,
    tree: np.ndarray,
    sources: np.ndarray,
) -> bool:
    """Fill `moves` and `starts` as `legal_moves` returns them; False if `moves` is too short."""
    count = 0
    for game in range(len(boards)):
        for side in range(2):
            for index in range(25):
                tree[0, side, index] = boards[game, side, index]
        high = max(dice[game, 0], dice[game, 1])
        low = min(dice[game, 0], dice[game, 1])
        start, stop = _play_roll(tree, sources, high, low)
        if count + stop - start > len(moves):
            return False
        for move in range(start, stop):
            if high == low or not _is_repeat(tree, start, move):
                for side in range(2):
                    for index in range(25):
                        moves[count, 1 - side, index] = tree[move, side, index]
                count += 1
        starts[game + 1] = count
    return True


def legal_moves(boards: np.ndarray, dice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct boards that the rolls `dice` (n, 2) can make of `boards` (n, 2, 25).

    Returns `moves` (m, 2, 25), with the other side on roll, and `starts` (n + 1,): those of board
    i are `moves[starts[i]:starts[i + 1]]`. A side that cannot move has one, which moves no man.
    """
    boards = np.ascontiguousarray(boards, np.int8)
    dice = np.ascontiguousarray(dice, np.int64)
    starts = np.zeros(len(boards) + 1, np.int64)
    tree = np.empty((MOST_BOARDS, 2, 25), np.int8)
    sources = np.empty(MOST_BOARDS, np.int64)
    moves = np.empty((MOST_BOARDS + 32 * len(boards), 2, 25), np.int8)
    while not _fill_moves(boards, dice, moves, starts, tree, sources):
        moves = np.empty((2 * len(moves), 2, 25), np.int8)
    return moves[: starts[-1]], starts
