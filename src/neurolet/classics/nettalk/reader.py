"""A trained network that reads words aloud, and how well it does."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import neurolet as nl
from neurolet.classics.nettalk import faithful, feedback
from neurolet.classics.nettalk.lexicon import WORD, Lexicon
from neurolet.classics.nettalk.sounds import (
    SILENT,
    Pronunciation,
    Sound,
    in_arpabet,
    transcribe,
    unstressed,
)
from neurolet.classics.nettalk.speech import write_wav
from neurolet.classics.nettalk.spelling import by_length
from neurolet.files import PathLike

UNREADABLE = re.compile(r"""[^A-Za-z'’\-.,;:!?"() ]""")
DESIGNS = {"faithful": faithful, "feedback": feedback}


@dataclass(frozen=True)
class Score:
    """The shares of letters given their right `phonemes`, and of `words` wholly right."""

    phonemes: float
    words: float

    def __str__(self) -> str:
        return f"{self.phonemes:.1%} of phonemes and {self.words:.1%} of whole words"


class Reader:
    """Pronounces words with a `network` from `train` or `train_faithful`."""

    def __init__(self, network: nl.Network) -> None:
        about = getattr(network, "metadata", {}).get("nettalk")
        if about is None:
            raise ValueError("this is no NETtalk model: use `neurolet classics nettalk train`")
        self.network = network
        self.notation = about["notation"]
        self._design = DESIGNS[about["design"]]
        self._sounds = [Sound(*sound) for sound in about["sounds"]]

    @classmethod
    def load(cls, path: PathLike) -> "Reader":
        """Return the reader in the model file at `path`."""
        return cls(nl.load(path))

    def save(self, path: PathLike) -> None:
        """Write the network to `path` as a model file."""
        nl.save(self.network, path)

    def pronounce(self, words: Iterable[str]) -> list[Pronunciation]:
        """Return a sound for each character of `words`. Case is ignored; punctuation is silent."""
        if isinstance(words, str):
            raise TypeError(f"words must be a list of words, such as [{words!r}]")
        words = list(words)
        parts = [_parts(word) for word in words]
        said: dict[str, Iterable[int]] = {}
        for group in by_length(dict.fromkeys(part for word in parts for part in word)):
            chosen = self._design.choose_sounds(self.network, self._sounds, group)
            said.update(zip(group, chosen, strict=True))
        pronunciations = []
        for word, its_parts in zip(words, parts, strict=True):
            sounds = (self._sounds[index] for part in its_parts for index in said[part])
            pronunciations.append(tuple(next(sounds) if c.isalpha() else SILENT for c in word))
        return pronunciations

    def transcribe(self, words: Iterable[str]) -> list[str]:
        """Return the phonemes of each of `words`, in the notation that the network learned."""
        return [transcribe(said, self.notation) for said in self.pronounce(words)]

    def speak(self, words: Iterable[str], path: PathLike) -> None:
        """Write to `path` a WAV file in which espeak-ng voices the phonemes of `words`."""
        write_wav([in_arpabet(said, self.notation) for said in self.pronounce(words)], path)

    def score(self, lexicon: Lexicon) -> Score:
        """Return how well it reads the words of `lexicon`."""
        if lexicon.notation != self.notation:
            raise ValueError(f"the model speaks {self.notation}, the words {lexicon.notation}")
        if not lexicon.aligned:
            raise ValueError("there are no words to score")
        said = dict(zip(lexicon.accepted, self.pronounce(lexicon.accepted), strict=True))
        letters = [
            ours.phoneme == right.phoneme
            for word, answer in lexicon.aligned.items()
            for ours, right in zip(said[word], answer, strict=True)
        ]
        words = [
            unstressed(transcribe(said[word], self.notation)) in accepted
            for word, accepted in lexicon.accepted.items()
        ]
        return Score(sum(letters) / len(letters), sum(words) / len(words))


def _parts(word: str) -> list[str]:
    """The runs of letters that are read as one: "don't" has one and "well-known" two."""
    if unreadable := UNREADABLE.search(word):
        raise ValueError(f"cannot read {word!r}: {unreadable[0]!r} is not a letter from a to z")
    return WORD.findall(re.sub("['’]", "", word.lower()))
