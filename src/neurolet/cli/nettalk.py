"""`neurolet classics nettalk`: teach a network to read English, and hear it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neurolet.cli.options import Model, NewModel, Seed, check_output, option
from neurolet.cli.terminal import tell

if TYPE_CHECKING:
    from neurolet import Network

app = typer.Typer(help="NETtalk: a network that reads English aloud.", no_args_is_help=True)


@app.command()
def train(
    output: NewModel,
    corpus: Path | None = option("A file like nettalk.data.", show_default="CMUdict"),
    faithful: bool = option(
        "The published network, on about 1,000 words.", "--faithful", default=False
    ),
    words: Path | None = option(
        "Train on these words, and score on others.",
        show_default="with --faithful, nettalk.list beside the corpus or 1,024 at random",
    ),
    held_out: int | None = option(
        "Words kept back for scoring.", min=0, show_default="1 in 19, to 1,000"
    ),
    epochs: int | None = option("Passes through the words.", min=1),
    seed: Seed = 0,
) -> None:
    """Train a reader from nothing, and score it on words that it has not seen."""
    from neurolet.classics import nettalk
    from neurolet.files import replacing

    if faithful and corpus and not words and corpus.with_name("nettalk.list").is_file():
        words = corpus.with_name("nettalk.list")
    check_output(output, filter(None, [corpus, words]))
    with replacing(output) as draft:
        draft.touch()  # find out before training whether the model can be written
        lexicon = nettalk.read_corpus(corpus) if corpus else nettalk.load_cmudict()
        listed = nettalk.read_words(words) if words else None
        taught, unseen = nettalk.divide(
            lexicon, listed, faithful=faithful, n_held_out=held_out, random_state=seed
        )
        tell(f"learning {len(taught):,} words from {words or corpus or 'CMUdict'}")

        def report(epoch: int, n_epochs: int, network: "Network") -> None:
            if not faithful:
                tell(f"epoch {epoch} of {n_epochs}")
            elif epoch in (1, 2, 5) or epoch % 10 == 0:
                tell(f"epoch {epoch}: {nettalk.Reader(network).score(taught)}")

        learn = nettalk.train_faithful if faithful else nettalk.train
        reader = nettalk.Reader(learn(taught, epochs=epochs, random_state=seed, on_epoch=report))
        reader.save(draft)
    if faithful:
        typer.echo(f"{len(taught):,} training words: {reader.score(taught)}")
    if unseen.aligned:
        typer.echo(f"{len(unseen):,} held-out words: {reader.score(unseen)}")
    typer.echo(f"Wrote {output}")


@app.command()
def say(
    model: Model,
    words: Annotated[list[str], typer.Argument(help="English words, real or invented.")],
    wav: Path | None = option("Also speak them into this file."),
) -> None:
    """Print each word, a tab and its phonemes."""
    from neurolet.classics import nettalk

    if wav:
        check_output(wav, [model])
    reader = nettalk.Reader.load(model)
    words = " ".join(words).split()
    for word, phonemes in zip(words, reader.transcribe(words), strict=True):
        typer.echo(f"{word}\t{phonemes}")
    if wav:
        reader.speak(words, wav)
