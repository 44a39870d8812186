"""Pronouncing dictionaries: the NETtalk corpus and CMUdict."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurolet.classics.nettalk.alignment import align
from neurolet.classics.nettalk.sounds import (
    ARPABET,
    STRESSES,
    Notation,
    Pronunciation,
    Sound,
    unstressed,
)
from neurolet.extras import require
from neurolet.files import PathLike

WORD = re.compile("[a-z]+")


@dataclass(frozen=True, repr=False)
class Lexicon:
    """Words and how they are said.

    Attributes:
        notation: "nettalk" or "arpabet".
        accepted: Every word, with the transcriptions that count as right, stress ignored.
        aligned: A sound for each letter, for all words but a few abbreviations.
    """

    notation: Notation
    accepted: dict[str, set[str]]
    aligned: dict[str, Pronunciation]

    def __len__(self) -> int:
        return len(self.accepted)

    def __repr__(self) -> str:
        return f"Lexicon({len(self):,} words, {self.notation} notation)"

    def split(self, words: Iterable[str]) -> tuple["Lexicon", "Lexicon"]:
        """Return the entries of `words`, and all the others."""
        chosen = set(words)
        if missing := chosen - self.accepted.keys():
            message = f"the dictionary lacks {len(missing)} of the words, such as {min(missing)!r}"
            warnings.warn(message, stacklevel=2)
        return self._only(chosen), self._only(self.accepted.keys() - chosen)

    def sample(self, n_words: int, random_state: int | None = 0) -> tuple["Lexicon", "Lexicon"]:
        """Return `n_words` entries drawn with the seed `random_state`, and all the others."""
        if not 0 <= n_words <= len(self):
            raise ValueError(f"cannot draw {n_words} words from a dictionary of {len(self)}")
        words = list(self.accepted)
        drawn = np.random.default_rng(random_state).permutation(len(words))[:n_words]
        return self.split(words[i] for i in drawn)

    def sounds(self, rarest: float = 0.0) -> list[Sound]:
        """The sounds in use, less any that under `rarest` of the letters have."""
        if not self.aligned:
            raise ValueError("there are no words to learn from")
        counts = Counter(sound for said in self.aligned.values() for sound in said)
        least = rarest * counts.total()
        return sorted(sound for sound, count in counts.items() if count >= least)

    def labels(self, words: list[str], sounds: list[Sound]) -> np.ndarray:
        """(words, letters) of indices into `sounds`, for words of one length."""
        index = {sound: i for i, sound in enumerate(sounds)}
        return np.array([[index[sound] for sound in self.aligned[word]] for word in words])

    def _only(self, words: set[str]) -> "Lexicon":
        return Lexicon(
            self.notation,
            {word: said for word, said in self.accepted.items() if word in words},
            {word: said for word, said in self.aligned.items() if word in words},
        )


def divide(
    lexicon: Lexicon,
    words: list[str] | None = None,
    *,
    faithful: bool = False,
    n_held_out: int | None = None,
    random_state: int | None = 0,
) -> tuple[Lexicon, Lexicon]:
    """Split a dictionary for training and testing.

    Args:
        lexicon: The dictionary.
        words: The words to learn; by default, all that are not held out.
        faithful: Without `words`, learn only 1,024, as in 1987.
        n_held_out: How many to test on; by default one in 19, up to 1,000.
        random_state: Seeds the draw.

    Returns:
        The training words and the test words.
    """
    if words is not None:
        training, others = lexicon.split(words)
        n_held_out = min(len(others), 1000) if n_held_out is None else n_held_out
        return training, others.sample(n_held_out, random_state)[0]
    n_held_out = min(len(lexicon) // 19, 1000) if n_held_out is None else n_held_out
    unseen, training = lexicon.sample(n_held_out, random_state)
    if faithful:
        training, _ = training.sample(min(len(training), 1024), random_state)
    return training, unseen


def read_corpus(path: PathLike) -> Lexicon:
    """Return each word's first pronunciation in the file at `path`, laid out like nettalk.data.

    Lines before the first entry are its header. A malformed line after it brings a warning.
    """
    aligned: dict[str, Pronunciation] = {}
    malformed = []
    for number, line in enumerate(_text(path).splitlines(), start=1):
        fields = line.split()
        if _is_entry(fields):
            aligned.setdefault(fields[0], tuple(map(Sound, fields[1], fields[2])))
        elif aligned and fields:
            malformed.append(f"line {number} ({fields[0]!r})")
    if not aligned:
        raise ValueError(
            f"{path} is no NETtalk corpus: no line has a word, then a phoneme for each of its "
            "letters, then a stress mark for each"
        )
    if malformed:
        more = f" and {len(malformed) - 3} more" if len(malformed) > 3 else ""
        warnings.warn(f"{path}: skipped malformed {', '.join(malformed[:3])}{more}", stacklevel=2)
    accepted = {word: {"".join(s.phoneme for s in said)} for word, said in aligned.items()}
    return Lexicon("nettalk", accepted, aligned)


def _is_entry(fields: list[str]) -> bool:
    if len(fields) < 3:
        return False
    word, phonemes, stresses = fields[:3]
    return (
        WORD.fullmatch(word) is not None
        and len(word) == len(phonemes) == len(stresses)
        and set(phonemes) <= ARPABET.keys()
        and set(stresses) <= set(STRESSES)
    )


def read_words(path: PathLike) -> list[str]:
    """Return the words at `path`; if it has brackets, like nettalk.list, those in the last pair."""
    words = _text(path).rpartition("(")[2].partition(")")[0].lower().split()
    if not words:
        raise ValueError(f"{path} lists no words")
    return words


def _text(path: PathLike) -> str:
    return Path(path).read_text(encoding="utf-8-sig", errors="replace")


def load_cmudict() -> Lexicon:
    """CMUdict's words of plain letters, each aligned with its first pronunciation."""
    entries = require("cmudict", "nettalk").dict()
    entries = {word: variants for word, variants in entries.items() if WORD.fullmatch(word)}
    accepted = {
        word: {unstressed(" ".join(said)) for said in variants}
        for word, variants in entries.items()
    }
    return Lexicon("arpabet", accepted, align({word: said[0] for word, said in entries.items()}))
