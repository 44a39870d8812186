"""What a letter can sound like, in the NETtalk corpus's notation and in CMUdict's ARPAbet."""

from typing import Literal, NamedTuple

Notation = Literal["nettalk", "arpabet"]


class Sound(NamedTuple):
    """What one letter stands for.

    `phoneme` is one symbol of the corpus, or one or two ARPAbet phonemes such as "K S"; "-" is
    silence. `stress` is "1", "2" or "0" on a vowel (primary, secondary, none), ">" before a
    syllable's vowel and "<" after it. CMUdict marks no syllables, so there ">" never appears.
    """

    phoneme: str
    stress: str


Pronunciation = tuple[Sound, ...]  # one sound for each letter

SILENT = Sound("-", "<")
STRESSES = "012<>"
VOWELS = frozenset({
    "AA", "AE", "AH", "AO", "AW", "AY", "EH", "ER", "EY", "IH", "IY", "OW", "OY", "UH", "UW"
})  # fmt: skip
ARPABET = {
    "a": "AA", "@": "AE", "^": "AH", "x": "AH", "c": "AO", "W": "AW", "A": "AY", "E": "EH",
    "R": "ER", "e": "EY", "I": "IH", "i": "IY", "o": "OW", "O": "OY", "U": "UH", "u": "UW",
    "b": "B", "C": "CH", "d": "D", "D": "DH", "f": "F", "g": "G", "h": "HH", "J": "JH", "k": "K",
    "l": "L", "m": "M", "n": "N", "G": "NG", "p": "P", "r": "R", "s": "S", "S": "SH", "t": "T",
    "T": "TH", "v": "V", "*": "W", "w": "W", "y": "Y", "z": "Z", "Z": "ZH",
    "K": "K SH", "L": "AH L", "M": "AH M", "N": "AH N", "Q": "K W", "X": "K S", "Y": "Y UW",
    "!": "T S", "#": "G Z", "+": "W AA", "-": "-",
}  # fmt: skip


def in_arpabet(sounds: Pronunciation, notation: Notation) -> list[str]:
    """The phonemes as CMUdict writes them: no silences, and a stress digit on each vowel."""
    written = []
    for phoneme, stress in sounds:
        digit = stress if stress.isdigit() else "0"
        for part in (ARPABET[phoneme] if notation == "nettalk" else phoneme).split():
            if part != SILENT.phoneme:
                written.append(part + digit if part in VOWELS else part)
    return written


def transcribe(sounds: Pronunciation, notation: Notation) -> str:
    """The phonemes as the dictionary of that notation writes them."""
    if notation == "nettalk":
        return "".join(sound.phoneme for sound in sounds)
    return " ".join(in_arpabet(sounds, notation))


def unstressed(transcription: str) -> str:
    """A transcription in either notation, less its stress digits."""
    return transcription.translate(str.maketrans("", "", "012"))
