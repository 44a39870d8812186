"""What our network sees as it moves through a word."""

import numpy as np

import neurolet as nl
from neurolet.classics.nettalk.sounds import Sound
from neurolet.classics.nettalk.spelling import N_SYMBOLS, letter_codes

FORWARDS = 1
BACKWARDS = -1
# The size of the vector learnt for each symbol, by distance from the letter being read.
LETTER_WIDTHS = (24, 16, 16, 16, 12, 8, 8, 4, 4, 4)
SOUND_WIDTHS = (24, 16, 12, 8, 4, 4)
REACH = len(LETTER_WIDTHS) - 1


def input_stage(sounds: list[Sound]) -> nl.InputStage:
    """A look-up table for each column of `Reading.codes`."""
    letters = [(N_SYMBOLS, width) for width in LETTER_WIDTHS[:0:-1] + LETTER_WIDTHS]
    chosen = [(len(sounds) + 1, width) for width in SOUND_WIDTHS[::-1] + SOUND_WIDTHS]
    return nl.InputStage(categories=(*letters, *chosen, (4, 8)))


class Reading:
    """Words of one length part way through being read, each with some candidate pronunciations."""

    def __init__(self, sounds: list[Sound], words: list[str], direction: int) -> None:
        self.places = range(len(words[0]))[::direction]
        self._forwards = direction == FORWARDS
        self._is_primary = np.array([sound.stress == "1" for sound in sounds])
        self._letters = letter_codes(words, REACH)[:, None]
        # (words, candidates, margin + letters + margin), where len(sounds) stands for none yet
        self._chosen = np.full(self._letters.shape, len(sounds), np.int32)
        self._has_primary = np.zeros((len(words), 1), np.int32)

    @property
    def candidates(self) -> np.ndarray:
        return self._chosen[:, :, REACH:-REACH]

    def codes(self, place: int) -> np.ndarray:
        """(words × candidates, inputs) for reading the letter at `place`.

        They are the letters around it, the sounds chosen around it, and one code for the
        direction and whether the main stress has been placed.
        """
        centre = place + REACH
        n = len(SOUND_WIDTHS)
        letters = self._letters[:, :, centre - REACH : centre + REACH + 1]
        columns = [
            letters.repeat(self.candidates.shape[1], axis=1),
            self._chosen[:, :, centre - n : centre],
            self._chosen[:, :, centre + 1 : centre + n + 1],
            2 * self._has_primary + self._forwards,
        ]
        return np.dstack(columns).reshape(self._has_primary.size, -1)

    def log_probabilities(self, network: nl.Network, place: int) -> np.ndarray:
        """(words, candidates, sounds) for the letter at `place`."""
        probabilities = network.predict(nl.Inputs(codes=self.codes(place)))
        return np.log(probabilities + 1e-30).reshape(*self._has_primary.shape, -1)

    def keep(self, parents: np.ndarray) -> None:
        """Go on with these candidates, (words, new candidates)."""
        kept = np.arange(len(parents))[:, None], parents
        self._chosen = self._chosen[kept]
        self._has_primary = self._has_primary[kept]

    def choose(self, place: int, sounds: np.ndarray) -> None:
        """Give the letter at `place` a sound in each candidate, (words, candidates)."""
        self._chosen[:, :, place + REACH] = sounds
        self._has_primary |= self._is_primary[sounds]
