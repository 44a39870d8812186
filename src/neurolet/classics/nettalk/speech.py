"""Turning phonemes into sound with espeak-ng, as DECtalk did for the original."""

import shutil
import subprocess
from collections.abc import Iterable

from neurolet.files import PathLike, replacing

# espeak-ng's names for the ARPAbet phonemes. A name with a digit overrides the plain one.
ESPEAK = {
    "AA": "A:", "AE": "a", "AH": "V", "AH0": "@", "AO": "O:", "AW": "aU", "AY": "aI", "EH": "E",
    "ER": "3:", "ER0": "3", "EY": "eI", "IH": "I", "IY": "i:", "IY0": "i", "OW": "oU", "OY": "OI",
    "UH": "U", "UW": "u:", "B": "b", "CH": "tS", "D": "d", "DH": "D", "F": "f", "G": "g",
    "HH": "h", "JH": "dZ", "K": "k", "L": "l", "M": "m", "N": "n", "NG": "N", "P": "p", "R": "r",
    "S": "s", "SH": "S", "T": "t", "TH": "T", "V": "v", "W": "w", "Y": "j", "Z": "z", "ZH": "Z",
}  # fmt: skip
STRESS_MARKS = {"1": "'", "2": ","}
WORDS_A_BREATH = 8  # espeak-ng cuts a long clause wherever its buffer ends, even inside a word


def espeak_script(words: Iterable[list[str]]) -> str:
    """Words of ARPAbet phonemes in the [[...]] form, which bypasses espeak-ng's spelling rules."""
    spoken = ["[[" + "|".join(map(_espeak_name, word)) + "]]" for word in words if word]
    starts = range(0, len(spoken), WORDS_A_BREATH)
    return " ,\n".join(" ".join(spoken[start : start + WORDS_A_BREATH]) for start in starts)


def _espeak_name(phoneme: str) -> str:
    return STRESS_MARKS.get(phoneme[-1], "") + (ESPEAK.get(phoneme) or ESPEAK[phoneme[:-1]])


def run_espeak(text: str, *options: str) -> str:
    """What espeak-ng, with its American voice, prints for `text`."""
    program = shutil.which("espeak-ng")
    if program is None:
        raise FileNotFoundError(
            "speaking needs the espeak-ng program: on Debian or Ubuntu, apt install espeak-ng"
        )
    command = [program, "-v", "en-us", "--stdin", *options]
    done = subprocess.run(command, input=text + "\n", capture_output=True, text=True)
    if done.returncode or done.stderr:  # it exits with 0 after failing to write
        raise OSError(f"espeak-ng failed: {done.stderr.strip()}")
    return done.stdout


def write_wav(words: Iterable[list[str]], path: PathLike) -> None:
    """Speak words of ARPAbet phonemes into a WAV file."""
    with replacing(path) as draft:
        run_espeak(espeak_script(words), "-s", "140", "-w", str(draft))
