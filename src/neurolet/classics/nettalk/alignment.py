"""Deciding which letter of a word stands for which of its phonemes.

A letter stands for a chunk of zero, one or two phonemes. We find each word's likeliest chunks
under a table of P(chunk | letter), count them into a new table, and repeat (Viterbi training).
"""

import numpy as np

from neurolet.classics.nettalk.sounds import SILENT, Pronunciation, Sound, unstressed
from neurolet.classics.nettalk.spelling import N_SYMBOLS, letter_codes
from neurolet.kernels.compiler import compiled

ROUNDS = 6


def align(dictionary: dict[str, list[str]]) -> dict[str, Pronunciation]:
    """Share each word's ARPAbet phonemes out among its letters.

    Words with more than two phonemes a letter, which are abbreviations, are left out.
    """
    dictionary = {word: said for word, said in dictionary.items() if len(said) <= 2 * len(word)}
    written = [phoneme for said in dictionary.values() for phoneme in said]
    plain = {phoneme: unstressed(phoneme) for phoneme in set(written)}
    names = sorted(set(plain.values()))
    code = {phoneme: 1 + names.index(name) for phoneme, name in plain.items()}
    sizes = _chunk_sizes(
        letter_codes(["".join(dictionary)])[0],
        np.array([code[phoneme] for phoneme in written], dtype=np.int32),
        np.array([len(word) for word in dictionary]),
        np.array([len(said) for said in dictionary.values()]),
    )
    ends = np.cumsum(sizes).tolist()
    chunks = [tuple(written[a:b]) for a, b in zip([0, *ends], ends, strict=False)]
    sound_of = {chunk: _sound(chunk) for chunk in set(chunks)}
    sounds = (sound_of[chunk] for chunk in chunks)
    return {word: tuple(next(sounds) for _ in word) for word in dictionary}


def _sound(chunk: tuple[str, ...]) -> Sound:
    if not chunk:
        return SILENT
    stress = next((phoneme[-1] for phoneme in chunk if phoneme[-1].isdigit()), SILENT.stress)
    return Sound(unstressed(" ".join(chunk)), stress)


def _chunk_sizes(
    letters: np.ndarray, phonemes: np.ndarray, n_letters: np.ndarray, n_phonemes: np.ndarray
) -> np.ndarray:
    """How many phonemes each letter takes, for all words laid end to end."""
    # counts[letter, first, second], with 0 for no phoneme. The prior makes pairs a last resort.
    prior = np.full((N_SYMBOLS, phonemes.max() + 1, phonemes.max() + 1), 0.001)
    prior[:, :, 0] = 0.1
    # Start from the words with as many phonemes as letters, most of which match one to one.
    even = n_letters == n_phonemes
    counts = prior.copy()
    np.add.at(counts, (letters[even.repeat(n_letters)], phonemes[even.repeat(n_phonemes)], 0), 1)
    counts[:, 0, 0] = 0.1 * counts.sum(axis=(1, 2))
    padded = np.append(phonemes, [0, 0])
    for _ in range(ROUNDS):
        # Whole numbers add up exactly, so that every "ll" breaks its tie the same way.
        costs = np.rint(-1000 * np.log(counts / counts.sum(axis=(1, 2), keepdims=True)))
        sizes = _cheapest_chunks(letters, phonemes, n_letters, n_phonemes, costs)
        first = np.cumsum(sizes) - sizes
        counts = prior.copy()
        np.add.at(
            counts, (letters, padded[first] * (sizes > 0), padded[first + 1] * (sizes > 1)), 1
        )
    return sizes


@compiled
def _cheapest_chunks(
    letters: np.ndarray,
    phonemes: np.ndarray,
    n_letters: np.ndarray,
    n_phonemes: np.ndarray,
    costs: np.ndarray,
) -> np.ndarray:
    sizes = np.empty(len(letters), np.int64)
    # For the first i letters and j phonemes of a word: their least cost, and the last chunk's size.
    least = np.empty((n_letters.max() + 1, n_phonemes.max() + 1))
    last = np.empty(least.shape, np.int64)
    for word in range(len(n_letters)):
        for j in range(n_phonemes[word] + 1):
            least[0, j] = 0.0 if j == 0 else np.inf
        for i in range(1, n_letters[word] + 1):
            for j in range(n_phonemes[word] + 1):
                least[i, j] = np.inf
                for size in range(min(j, 2) + 1):
                    first = phonemes[j - size] if size > 0 else 0
                    second = phonemes[j - 1] if size > 1 else 0
                    cost = least[i - 1, j - size] + costs[letters[i - 1], first, second]
                    if cost < least[i, j]:
                        least[i, j] = cost
                        last[i, j] = size
        j = n_phonemes[word]
        start = len(sizes) - len(letters)
        for i in range(n_letters[word], 0, -1):
            sizes[start + i - 1] = last[i, j]
            j -= last[i, j]
        letters = letters[n_letters[word] :]
        phonemes = phonemes[n_phonemes[word] :]
    return sizes
