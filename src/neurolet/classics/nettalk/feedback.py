"""Our network: it sees a wide window of letters, and the sounds it has already chosen.

One network learns to read in both directions. A beam search in each direction proposes
pronunciations, both directions score them all, and the one nearest their consensus is said.
"""

from collections.abc import Callable

import numpy as np

import neurolet as nl
from neurolet.classics.nettalk.lexicon import Lexicon
from neurolet.classics.nettalk.reading import BACKWARDS, FORWARDS, Reading, input_stage
from neurolet.classics.nettalk.sounds import Sound
from neurolet.classics.nettalk.spelling import by_length

BEAM = 4


def train(
    lexicon: Lexicon,
    *,
    epochs: int | None = None,
    random_state: int | None = 0,
    on_epoch: Callable[[int, int, nl.Network], None] | None = None,
) -> nl.Network:
    """Train our network on every letter, read in both directions.

    Args:
        lexicon: The words to learn.
        epochs: Passes over them; by default, the more letters the fewer.
        random_state: Seeds the training.
        on_epoch: Called with the epochs done, the epochs in all, and the network.

    Returns:
        A network for `Reader`.
    """
    sounds = lexicon.sounds(rarest=2e-5)
    codes, labels = _examples(lexicon, sounds)
    if epochs is None:
        epochs = min(max(round(6.6e6 / len(labels)), 6), 40)
    plenty = max(len(labels) / 3e5, 1) ** 0.5  # more examples need less regularising
    network = nl.Network(
        [input_stage(sounds), 384, 384, 384, len(sounds)],
        activation="silu",
        output="softmax",
        random_state=random_state,
    )
    network.metadata["nettalk"] = {
        "design": "feedback",
        "notation": lexicon.notation,
        "sounds": sounds,
    }
    nl.train(
        network,
        nl.Inputs(codes=codes),
        labels,
        loss="cross_entropy",
        optimizer=nl.Adam(learning_rate=5e-3, weight_decay=0.08 / plenty**2),
        schedule="warm_cosine",
        batch_size=256 * round(plenty),
        epochs=epochs,
        dropout=0.1 / plenty,
        callback=on_epoch and (lambda history: on_epoch(len(history.loss), epochs, network)),
        random_state=random_state,
    )
    network.training_state = {}  # Adam's moments would triple the file
    return network


def choose_sounds(network: nl.Network, sounds: list[Sound], words: list[str]) -> np.ndarray:
    """(words, letters) of indices into `sounds`, for words of one length."""
    directions = FORWARDS, BACKWARDS
    candidates = np.hstack([_search(network, sounds, words, way) for way in directions])
    forwards, backwards = (_rescore(network, sounds, words, candidates, way) for way in directions)
    likelihood = (forwards + 2 * backwards) / 3  # English stress is counted from a word's end
    belief = np.exp(likelihood - likelihood.max(axis=1, keepdims=True))
    belief /= (candidates[:, :, None] == candidates[:, None]).all(axis=3).sum(axis=2)  # repeats
    phonemes = np.unique([sound.phoneme for sound in sounds], return_inverse=True)[1][candidates]
    agreement = (phonemes[:, :, None] == phonemes[:, None]).sum(axis=3)
    expected = (agreement * belief[:, None]).sum(axis=2)
    # Candidates that differ only in stress tie, and the likelier one wins.
    best = np.lexsort((likelihood, expected))[:, -1]
    return candidates[np.arange(len(words)), best]


def _examples(lexicon: Lexicon, sounds: list[Sound]) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and label of every letter in each direction, with the right sounds fed back."""
    known = set(sounds)
    codes = []
    labels = []
    for words in by_length(w for w, said in lexicon.aligned.items() if known.issuperset(said)):
        right = lexicon.labels(words, sounds)
        for direction in FORWARDS, BACKWARDS:
            reading = Reading(sounds, words, direction)
            for place in reading.places:
                codes.append(reading.codes(place))
                labels.append(right[:, place])
                reading.choose(place, right[:, place, None])
    return np.concatenate(codes), np.concatenate(labels)


def _search(
    network: nl.Network, sounds: list[Sound], words: list[str], direction: int
) -> np.ndarray:
    """(words, BEAM, letters): the likeliest pronunciations found by reading in one direction."""
    reading = Reading(sounds, words, direction)
    likelihood = np.zeros((len(words), 1), np.float32)
    for place in reading.places:
        longer = likelihood[:, :, None] + reading.log_probabilities(network, place)
        longer = longer.reshape(len(words), -1)
        best = np.argsort(-longer)[:, :BEAM]
        likelihood = np.take_along_axis(longer, best, axis=1)
        reading.keep(best // len(sounds))
        reading.choose(place, best % len(sounds))
    return reading.candidates


def _rescore(
    network: nl.Network,
    sounds: list[Sound],
    words: list[str],
    candidates: np.ndarray,
    direction: int,
) -> np.ndarray:
    """(words, candidates): the log-likelihood of each candidate when read in one direction."""
    reading = Reading(sounds, words, direction)
    reading.keep(np.zeros(candidates.shape[:2], int))
    likelihood = np.zeros(candidates.shape[:2])
    for place in reading.places:
        possible = reading.log_probabilities(network, place)
        likelihood += np.take_along_axis(possible, candidates[:, :, place, None], axis=2)[:, :, 0]
        reading.choose(place, candidates[:, :, place])
    return likelihood
