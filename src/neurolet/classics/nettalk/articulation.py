"""The 26 output units of 1987: 21 for how a phoneme is made, 5 for stress and syllables.

The assignments are Sejnowski and Rosenberg's, by way of U. Qadir's transcription of their
appendix, except that J, which has G's features there, is the voiced affricate that it is in "gin".
"""

import numpy as np

from neurolet.classics.nettalk.sounds import ARPABET, Notation, Sound

# Each unit, and the corpus symbols that turn it on.
PHONEME_UNITS = {
    "labial, or front 1": "bfimpvwEIQY!*",
    "dental, or front 2": "elADEMTXY@!",
    "alveolar, or central 1": "dnstzALOXY*^",
    "palatal, or central 2": "arxyCJKNOSWZ#+",
    "velar, or back 1": "cgkGKQRUW#",
    "glottal, or back 2": "hou",
    "stop": "bdgkptQ",
    "nasal": "mnGMN",
    "fricative": "fsvzDKSTZ",
    "affricate": "CJKQX!#",
    "glide": "hwy*",
    "liquid": "lrLR",
    "voiced": "bdglmnrvwyzDGJLMNQRZ#*",
    "tensed": "aeiouAOWY+",
    "high": "iuIUWY",
    "medium": "ceoxAEOW+",
    "low": "a@*^",
    "silent": "-",
    "elided": "-",
    "pause": "",  # this unit, the next and the word boundary serve running text only
    "full stop": "",
}
STRESS_UNITS = {"right": ">", "left": "<", "strong": "12", "weak": "01", "word boundary": ""}

_SYMBOLS = {phoneme: symbol for symbol, phoneme in ARPABET.items()}


def output_units(sounds: list[Sound], notation: Notation) -> np.ndarray:
    """(sounds, 26) of 0 and 1. A pair of ARPAbet phonemes has the features of both."""
    rows = []
    for phoneme, stress in sounds:
        symbols = {phoneme} if notation == "nettalk" else {_SYMBOLS[p] for p in phoneme.split()}
        rows.append(
            [not symbols.isdisjoint(members) for members in PHONEME_UNITS.values()]
            + [stress in members for members in STRESS_UNITS.values()]
        )
    return np.array(rows, dtype=np.float32)
