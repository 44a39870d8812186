"""Boards and moves as players write them: `24/18 13/11`, `bar/22*`, `6/off(2)`."""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from neurolet.classics.gammon.board import BAR, MEN, ON_ROLL, WAITING
from neurolet.classics.gammon.rules import can_step, legal_moves, rearmost, step

_PLACES = {"off": -1, **{str(index + 1): index for index in range(BAR)}, "bar": BAR}
_NAMES = {index: name for name, index in _PLACES.items()}
_SHOWN = 5  # men drawn on a point; a taller stack shows its count


def write_move(board: np.ndarray, dice: np.ndarray, after: np.ndarray) -> str:
    """The steps by which `dice` turn `board` into `after`, or "" if no man moves."""
    high, low = sorted(dice.tolist(), reverse=True)
    orders = [[high] * 4] if high == low else [[high, low], [low, high]]
    found = (
        steps
        for order in orders
        for steps, result in _paths(board, order, BAR)
        if np.array_equal(result, after[::-1])
    )
    longest = max(found, key=len)
    return " ".join(longest)


def _paths(
    board: np.ndarray, dice: list[int], limit: int
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Each way to play some or all of `dice` in order, the men furthest back first."""
    yield [], board
    last = rearmost(board[ON_ROLL])
    for source in range(limit, -1, -1):
        if dice and can_step(board, source, dice[0], last):
            moved = board.copy()
            step(moved, source, dice[0])
            hit = "*" * int(moved[WAITING, BAR] > board[WAITING, BAR])
            text = f"{_NAMES[source]}/{_NAMES[max(source - dice[0], -1)]}{hit}"
            for steps, result in _paths(moved, dice[1:], source):
                yield [text, *steps], result


def read_move(board: np.ndarray, dice: np.ndarray, text: str) -> np.ndarray:
    """The board after the move `text`, with the other side on roll, if the move is legal.

    A man hits on every point that the text names, and on its way there only if it has to.
    """
    men = board[ON_ROLL].astype(int)
    enemy = board[WAITING].copy()
    for source, target in _read_steps(text):
        men[source] -= 1
        if target >= 0:
            men[target] += 1
            enemy[23 - target] = 0 if enemy[23 - target] == 1 else enemy[23 - target]
    moves, _ = legal_moves(board[None], dice[None])
    moves = moves[(moves[:, WAITING] == men).all(axis=1)]
    moves = moves[(moves[:, ON_ROLL, :BAR] <= enemy[:BAR]).all(axis=1)]
    if not len(moves):
        raise ValueError(f"{text!r} is not a legal way to play {dice[0]}-{dice[1]}")
    hits = moves[:, ON_ROLL, BAR]
    if np.sum(hits == hits.min()) > 1:
        raise ValueError(f"{text!r} can hit in two ways: name the point that the man stops on")
    return moves[hits.argmin()]


def _read_steps(text: str) -> Iterator[tuple[int, int]]:
    for word in text.lower().replace("*", "").replace(",", " ").split():
        found = re.fullmatch(r"(\w+(?:/\w+)+)(?:\(([1-4])\))?", word)
        places = [_PLACES.get(name) for name in found[1].split("/")] if found else []
        steps = list(pairwise(place for place in places if place is not None))
        if not found or None in places or any(source <= target for source, target in steps):
            raise ValueError(f"cannot read {word!r}: write moves like 24/18, bar/22 or 6/off(2)")
        yield from steps * int(found[2] or 1)


def draw(board: np.ndarray) -> str:
    """The board as text, numbered for the side on roll, whose men are O."""
    top = range(12, 24)
    bottom = range(11, -1, -1)
    rule = "+" + "-" * 19 + "+" + "-" * 19 + "+"
    lines = [_line([str(index + 1) for index in top], " "), rule]
    lines += [_line([_cell(board, index, row) for index in top], "|") for row in range(_SHOWN)]
    lines += [_line([""] * 12, "|")]
    for row in reversed(range(_SHOWN)):
        lines += [_line([_cell(board, index, row) for index in bottom], "|")]
    lines += [rule, _line([str(index + 1) for index in bottom], " ")]
    for line, mark, men in ((2, "X", board[WAITING]), (-3, "O", board[ON_ROLL])):
        pips = men @ np.arange(1, BAR + 2)
        lines[line] += f"  {mark}: {pips} pips, {men[BAR]} on the bar, {MEN - men.sum()} off"
    return "\n".join(line.rstrip() for line in lines)


def _cell(board: np.ndarray, index: int, row: int) -> str:
    own = board[ON_ROLL, index]
    enemy = board[WAITING, 23 - index]
    if own + enemy <= row:
        return "." if row == 0 else ""
    if row == _SHOWN - 1 and own + enemy > _SHOWN:
        return str(own + enemy)
    return "O" if own else "X"


def _line(cells: list[str], edge: str) -> str:
    halves = ["".join(f"{cell:>3}" for cell in half) for half in (cells[:6], cells[6:])]
    return f"{edge}{halves[0]} {edge}{halves[1]} {edge}"
