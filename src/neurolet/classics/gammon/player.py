"""A network that plays backgammon."""

from collections.abc import Sequence

import numpy as np

import neurolet as nl
from neurolet.classics.gammon import board
from neurolet.classics.gammon.games import best_moves
from neurolet.classics.gammon.inputs import (
    MOVE_INPUTS,
    POSITION_INPUTS,
    RAW_MOVE_INPUTS,
    encode_moves,
    encode_positions,
)
from neurolet.files import PathLike

# Our network's outputs: the chances that the side that has just moved wins, wins a gammon and
# loses a gammon. These weights turn them into the points it expects, plus one.
OUTCOME_POINTS = np.array([2, 1, -1], np.float32)

# A network's inputs and outputs say how it plays: by judging positions, or by scoring moves.
_SHAPES = {(POSITION_INPUTS, len(OUTCOME_POINTS)), (MOVE_INPUTS, 1), (RAW_MOVE_INPUTS, 1)}


class Player:
    """Plays the legal move that its `network` rates highest, with no look-ahead.

    Calling it moves many boards at once, so it is a strategy that `match` accepts.
    """

    def __init__(self, network: nl.Network) -> None:
        self.network = network

    @classmethod
    def load(cls, path: PathLike) -> "Player":
        """Return the player that `save` or `neurolet classics gammon train` wrote to `path`."""
        network = nl.load(path)
        if not isinstance(network, nl.Network) or _shape(network) not in _SHAPES:
            raise ValueError(
                f"{path} is not a backgammon player: make one with neurolet classics gammon train"
            )
        return cls(network)

    def save(self, path: PathLike) -> None:
        """Write the player to `path` as an ordinary model file."""
        nl.save(self.network, path)

    def move(self, position_id: str, dice: Sequence[int]) -> str:
        """Play two `dice` from a GNU Backgammon `position_id`, and return the ID that results.

        The opponent is on roll in the result, also when no move is legal.
        """
        before = board.board_from_id(position_id)
        if not before.any(axis=1).all():
            raise ValueError(f"the game is over in position {position_id!r}: a side has no men")
        return board.position_id(self(before[None], _checked(dice)[None])[0])

    def scores(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Rate the moves from `before` to `after` (n, 2, 25), the higher the better.

        Our network gives the points that it expects, and Neurogammon a score from -100 to 100.
        """
        n_inputs, _ = _shape(self.network)
        if n_inputs == POSITION_INPUTS:
            return self.network.predict(encode_positions(after), n_jobs=1) @ OUTCOME_POINTS - 1
        inputs = encode_moves(before, after)[:, :n_inputs]
        return 200 * self.network.predict(inputs, n_jobs=1)[:, 0] - 100

    def __call__(self, boards: np.ndarray, dice: np.ndarray) -> np.ndarray:
        return best_moves(self.scores, boards, dice)

    def __repr__(self) -> str:
        return f"Player({self.network!r})"


def _shape(network: nl.Network) -> tuple[int, int]:
    return network.sizes[0], network.sizes[-1]


def _checked(dice: Sequence[int]) -> np.ndarray:
    pair = np.asarray(dice)
    if pair.shape != (2,) or pair.dtype.kind not in "iu" or pair.min() < 1 or pair.max() > 6:
        raise ValueError(f"dice must be two whole numbers from 1 to 6; got {dice!r}")
    return pair
