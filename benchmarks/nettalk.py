"""NETtalk's figures, beside the published ones and espeak-ng's spelling rules.

    python benchmarks/nettalk.py faithful FOLDER [--picture FILE]
    python benchmarks/nettalk.py espeak

FOLDER holds nettalk.data and nettalk.list. espeak-ng reads the CMUdict words on which
`neurolet classics nettalk train --held-out 5000` scores our network.
"""

import argparse
import time
from pathlib import Path

from neurolet.classics import nettalk
from neurolet.classics.nettalk.sounds import unstressed
from neurolet.classics.nettalk.speech import ESPEAK, run_espeak

# What espeak-ng's phonemes are in ARPAbet. It has some that our bridge never sends it.
FROM_ESPEAK = {name: unstressed(phoneme) for phoneme, name in ESPEAK.items()} | {
    "0": "AA", "aa": "AE", "a#": "AH", "@-": "AH", "@2": "AH", "@5": "AH", "@L": "AH L",
    "I#": "IH", "I2": "IH", "O": "AO", "O2": "AO", "o": "OW", "A@": "AA R", "O@": "AO R",
    "o@": "AO R", "e@": "EH R", "U@": "UH R", "i@": "IY AH", "i@3": "IH R", "aI@": "AY AH",
    "aI3": "AY ER", "i::": "IY", "A~": "AA N", "O~": "AO N", "t#": "T", "t2": "T", "?": "T",
    "n-": "AH N", "l#": "L", "x": "K", "r-": "", ";": "", "_": "", "_:": "", "_!": "", "_|": "",
}  # fmt: skip


def espeak_words_right(lexicon):
    lines = run_espeak(".\n\n".join(lexicon.accepted), "-q", "-x", "--sep= ").splitlines()
    n_right = 0
    for line, accepted in zip(lines, lexicon.accepted.values(), strict=True):
        phonemes = " ".join(FROM_ESPEAK[name.lstrip("',")] for name in line.split())
        n_right += " ".join(phonemes.split()).replace("R R", "R") in accepted
    return n_right / len(lexicon)


def timed(name, lexicon, test, **options):
    start = time.process_time()
    reader = nettalk.Reader(nettalk.train_faithful(lexicon, **options))
    seconds = time.process_time() - start
    print(f"{name}: {reader.network.n_parameters:,} parameters, {seconds:.0f} CPU s")
    print(f"  {len(test):,} held-out words: {reader.score(test)}")
    return reader


def faithful(arguments):
    corpus = nettalk.read_corpus(arguments.folder / "nettalk.data")
    common, others = corpus.split(nettalk.read_words(arguments.folder / "nettalk.list"))
    sample, _ = others.sample(2000)
    curve = []

    def record(epoch, _, network):
        reader = nettalk.Reader(network)
        curve.append((epoch, reader.score(common).phonemes, reader.score(sample).phonemes))

    reader = timed("faithful", common, others, on_epoch=record)
    print(f"  {len(common):,} training words: {reader.score(common)}")
    for epoch, trained, new in curve:
        if epoch in (1, 2, 5) or epoch % 10 == 0:
            print(f"  epoch {epoch}: {trained:.1%} on its words, {new:.1%} on 2,000 new ones")
    if arguments.picture:
        draw(curve, arguments.picture)
    test, rest = corpus.sample(len(corpus) - 18_000)
    timed("11 letters", rest, test, window=11, n_hidden=120, epochs=30)


def draw(curve, path):
    from matplotlib.figure import Figure

    epochs, trained, new = zip(*curve, strict=True)
    figure = Figure(figsize=(6.4, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, shares, published in ("training words", trained, 95), ("new words", new, 78):
        (line,) = axes.plot(epochs, [100 * share for share in shares], label=name)
        axes.axhline(published, color=line.get_color(), ls=":", label=f"published, {name}")
    axes.set(xlabel="epoch", ylabel="phonemes right (%)", xlim=(0, epochs[-1]), ylim=(50, 100))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=2, loc="lower right")
    figure.savefig(path, dpi=100)


def espeak(_):
    _, test = nettalk.divide(nettalk.load_cmudict(), n_held_out=5000)
    print(f"espeak-ng, {len(test):,} words: {espeak_words_right(test):.1%} of whole words")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("espeak").set_defaults(run=espeak)
    command = commands.add_parser("faithful")
    command.add_argument("folder", type=Path)
    command.add_argument("--picture", type=Path)
    command.set_defaults(run=faithful)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
