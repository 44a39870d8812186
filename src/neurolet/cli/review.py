"""`neurolet importance`, `neurolet drift` and `neurolet threshold`."""

from pathlib import Path
from typing import Annotated

import typer

from neurolet.cli.options import Data, Jobs, Model, Reading, check_output, load_model, reads_tables
from neurolet.cli.terminal import say, say_table

Recall = Annotated[
    float | None, typer.Option(metavar="SHARE", help="A threshold that catches this share.")
]
MissCost = Annotated[
    float | None, typer.Option(help="The cheapest threshold, if a false alarm costs 1.")
]
Positive = Annotated[
    str | None,
    typer.Option(metavar="CLASS", help="The class to catch or explain.", show_default="the second"),
]


def importance(model: Model, jobs: Jobs = None) -> None:
    """List the columns by their share in the model's predictions."""
    from neurolet.explain.importance import importance

    fitted = load_model(model, jobs)
    rises = {name: max(rise, 0) for name, rise in importance(fitted).items()}
    total = sum(rises.values()) or 1
    unused = fitted.left_out
    rows = [[name, f"{rise / total:.1%}"] for name, rise in rises.items() if name not in unused]
    say_table(rows, numbers=True)


@reads_tables
def drift(model: Model, data: Data, jobs: Jobs = None, *, reading: Reading) -> None:
    """Compare a batch with the training rows, column by column."""
    from neurolet.cli.datafiles import files_for
    from neurolet.explain.drift import drift

    fitted = load_model(model, jobs)
    found = drift(fitted, files_for(fitted, data, reading).read())
    rows = [[name, f"{far:.3f}", "drifted" * drifted] for name, (far, drifted) in found.items()]
    say_table([["", "distance", ""], *rows], numbers=True)


def threshold(
    model: Model,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The model file to write; it may be MODEL.")
    ],
    recall: Recall = None,
    miss_cost: MissCost = None,
    positive: Positive = None,
) -> None:
    """Choose a decision threshold on the held-out predictions, and save it with the model."""
    from neurolet.cli.columns import label_of
    from neurolet.explain.assessment import choose_threshold
    from neurolet.model.file import save

    check_output(output, [])
    fitted = load_model(model)
    fitted = choose_threshold(fitted, recall, miss_cost, positive=label_of(fitted, positive))
    save(fitted, output)
    no, yes = fitted.head.classes or ("no", "yes")
    chosen = vars(fitted.head)["threshold"]
    outcomes = fitted.diagnostics.outcomes
    assert outcomes
    say(f"The answer is {yes} above a probability of {chosen:.4g}", "", "Held out:")
    rows = [["", f"said {no}", f"said {yes}", "recall", "on new rows (90% sure)"]]
    for i, counts in enumerate(outcomes.decisions(chosen)):
        low, high = outcomes.recall_intervals(chosen)[i]
        recalls = [f"{counts[i] / counts.sum():.1%}", f"{low:.1%} to {high:.1%}"]
        rows.append([f"truly {(no, yes)[i]}", *(f"{n:,.0f}" for n in counts), *recalls])
    say_table(rows, numbers=True)
    say("", f"Saved {output}")
