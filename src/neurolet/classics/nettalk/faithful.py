"""The network of 1987: a window of letters in, articulatory features out."""

from collections.abc import Callable

import numpy as np

import neurolet as nl
from neurolet.classics.nettalk.articulation import PHONEME_UNITS, output_units
from neurolet.classics.nettalk.lexicon import Lexicon
from neurolet.classics.nettalk.sounds import Sound
from neurolet.classics.nettalk.spelling import N_SYMBOLS, by_length, letter_codes


def train_faithful(
    lexicon: Lexicon,
    *,
    window: int = 7,
    n_hidden: int = 80,
    epochs: int | None = None,
    random_state: int | None = 0,
    on_epoch: Callable[[int, int, nl.Network], None] | None = None,
) -> nl.Network:
    """Train the network of 1987, by backpropagation with momentum.

    Args:
        lexicon: The words to learn.
        window: How many letters it sees; an odd number.
        n_hidden: Its hidden units.
        epochs: Passes over the words; 50 by default.
        random_state: Seeds the training.
        on_epoch: Called with the epochs done, the epochs in all, and the network.

    Returns:
        A network for `Reader`.
    """
    if window < 1 or window % 2 == 0:
        raise ValueError(f"window must be an odd number of letters, not {window}")
    epochs = 50 if epochs is None else epochs
    sounds = lexicon.sounds()
    groups = by_length(lexicon.aligned)
    X = np.concatenate([_input_units(group, window) for group in groups])
    labels = np.concatenate([lexicon.labels(group, sounds).ravel() for group in groups])
    y = output_units(sounds, lexicon.notation)[labels]

    rng = np.random.default_rng(random_state)
    network = nl.Network([X.shape[1], n_hidden, y.shape[1]], activation="sigmoid", output="sigmoid")
    for values in (*network.weights, *network.biases):
        values[...] = rng.uniform(-0.3, 0.3, values.shape)
    network.metadata["nettalk"] = {
        "design": "faithful",
        "notation": lexicon.notation,
        "sounds": sounds,
        "window": window,
    }
    nl.train(
        network,
        X,
        y,
        loss="squared_error",
        optimizer=nl.SGD(learning_rate=2.0, momentum=0.9),
        batch_size=6,  # the original updated after every word
        epochs=epochs,
        callback=on_epoch and (lambda history: on_epoch(len(history.loss), epochs, network)),
        random_state=rng,
    )
    return network


def choose_sounds(network: nl.Network, sounds: list[Sound], words: list[str]) -> np.ndarray:
    """(words, letters) of indices into `sounds`, for words of one length.

    The "best guess" is the phoneme whose features are at the smallest angle to the outputs; of
    the stresses that this phoneme can take, the nearest is chosen in the same way.
    """
    about = network.metadata["nettalk"]
    outputs = network.predict(_input_units(words, about["window"]))
    ideal = output_units(sounds, about["notation"])

    def closeness(units: slice) -> np.ndarray:
        return outputs[:, units] @ ideal[:, units].T / np.linalg.norm(ideal[:, units], axis=1)

    phonemes = np.array([sound.phoneme for sound in sounds])
    guess = phonemes[closeness(slice(len(PHONEME_UNITS))).argmax(axis=1)]
    stress = np.where(guess[:, None] == phonemes, closeness(slice(len(PHONEME_UNITS), None)), -1)
    return stress.argmax(axis=1).reshape(len(words), -1)


def _input_units(words: list[str], window: int) -> np.ndarray:
    """(letters, window × 29), with one unit on for each place in each letter's window."""
    windows = np.lib.stride_tricks.sliding_window_view(letter_codes(words, window // 2), window, 1)
    return np.eye(N_SYMBOLS, dtype=np.float32)[windows].reshape(-1, window * N_SYMBOLS)
