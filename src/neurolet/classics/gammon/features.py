"""What a player works out about a position: the race, the shots, the blockade.

Sets of points are bit masks, so that one shift moves every man by a die at once.
"""

import numpy as np

from neurolet.classics.gammon.board import BAR, HOME
from neurolet.kernels.compiler import inlined, routine

FEATURES = (
    "pip count",
    "rearmost man",
    "contact",  # pips to go before every man has passed the last enemy
    "home points",
    "anchors",  # points held in the enemy's home board
    "men in the enemy home",
    "prime",  # the longest run of held points
    "shots",  # the chance of a roll that hits a blot, which is the enemy's blot exposure
    "pips gained by shots",
    "blockade",  # the chance of a roll that the rearmost man cannot play in full
)
N_FEATURES = len(FEATURES)
_BIT_LENGTH = np.array([mask.bit_length() for mask in range(1 << 12)], np.int8)


@inlined
def _reach(men: int, on_bar: int, open_points: int, first: int, second: int) -> int:
    """The points that `men`, and `on_bar` more, can land on by playing `first` then `second`."""
    entered = (1 << BAR >> first) & open_points
    if first != second:
        if on_bar > 1:
            return entered
        landed = entered if on_bar else (men >> first) & open_points
        movers = men | landed if landed else 0
        return landed | (movers >> second) & open_points
    if on_bar and not entered:
        return 0
    landed = entered if on_bar else 0
    for _ in range(4 - on_bar):
        landed |= ((men | landed) >> first) & open_points
    return landed


@routine
def _shots(men: int, on_bar: int, open_points: int, blots: int) -> tuple[int, int]:
    """How many of the 36 rolls hit one of `blots`, and the pips that their best hits add up to."""
    rolls = 0
    pips = 0
    for high in range(1, 7):
        for low in range(1, high + 1):
            hit = _reach(men, on_bar, open_points, high, low)
            hit = (hit | _reach(men, on_bar, open_points, low, high)) & blots
            ways = 1 if high == low else 2
            rolls += ways * (hit != 0)
            pips += ways * (12 + _BIT_LENGTH[hit >> 12] if hit >> 12 else _BIT_LENGTH[hit])
    return rolls, pips


@routine
def _blocked_rolls(blocked: int, source: int) -> int:
    """How many of the 36 rolls do not let a man on `source` move by both dice."""
    ahead = blocked << 12 >> source  # bit 12 - d is the point d pips ahead
    rolls = 0
    for first in range(1, 7):
        for second in range(1, 7):
            both = ahead >> (12 - first) & ahead >> (12 - second)
            rolls += (both | ahead >> (12 - first - second)) & 1
    return rolls


@routine
def _describe_side(own: np.ndarray, enemy: np.ndarray, out: np.ndarray) -> None:
    """Write one side's FEATURES into `out`, each scaled to about 0 to 1."""
    men = 0
    held = 0
    blots = 0
    blocked = 0
    last = -1
    enemy_last = BAR  # both counted from this side's ace point
    for index in range(BAR):
        facing = enemy[23 - index]
        men |= (own[index] > 0) << index
        held |= (own[index] > 1) << index
        blots |= (facing == 1) << index
        blocked |= (facing > 1) << index
        last = index if own[index] else last
        enemy_last = min(enemy_last, index if facing else BAR)
    last = BAR if own[BAR] else last
    enemy_last = -1 if enemy[BAR] else enemy_last

    pips = 0
    contact = 0
    for index in range(BAR + 1):
        pips += own[index] * (index + 1)
        contact += own[index] * (index - enemy_last + 1) * (index > enemy_last)
    home_points = 0
    anchors = 0
    men_back = np.int64(own[BAR])
    for index in range(HOME):
        home_points += own[index] > 1
        anchors += own[23 - index] > 1
        men_back += own[23 - index]
    prime = 0
    while held:
        held &= held >> 1
        prime += 1
    shots = 0
    gain = 0
    if contact and blots:
        shots, gain = _shots(men, np.int64(own[BAR]), ~blocked, blots)

    out[0] = pips / 167
    out[1] = (last + 1) / 25
    out[2] = contact / 167
    out[3] = home_points / 6
    out[4] = anchors / 2
    out[5] = men_back / 4
    out[6] = prime / 6
    out[7] = shots / 36
    out[8] = gain / (36 * 12)
    out[9] = _blocked_rolls(blocked, last) / 36 if contact else 0


@routine
def describe(board: np.ndarray, out: np.ndarray) -> None:
    """Write the FEATURES of the waiting side, then of the side on roll, into `out`."""
    for side in range(2):
        _describe_side(board[side], board[1 - side], out[side * N_FEATURES :])
