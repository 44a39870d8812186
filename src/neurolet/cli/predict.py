"""`neurolet predict`."""

from pathlib import Path
from typing import Annotated

import typer

from neurolet.cli.options import Data, Jobs, Model, Reading, check_output, load_model, reads_tables
from neurolet.cli.review import MissCost, Positive, Recall


@reads_tables
def predict(
    model: Model,
    data: Data,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A .csv, .tsv or .parquet file.", show_default="standard output"
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column to copy to the output. Repeatable."),
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(metavar="COVERAGE", help="Add bounds that hold this share, such as 0.9."),
    ] = None,
    contributions: Annotated[
        bool, typer.Option("--contributions", help="Add each column's part in the prediction.")
    ] = False,
    reasons: Annotated[
        int, typer.Option(metavar="N", min=0, help="Add the N columns with the largest parts.")
    ] = 0,
    out_of_range: Annotated[
        bool, typer.Option("--out-of-range", help="Flag rows outside the training range.")
    ] = False,
    recall: Recall = None,
    miss_cost: MissCost = None,
    positive: Positive = None,
    jobs: Jobs = None,
    *,
    reading: Reading,
) -> None:
    """Write a prediction for each row, in order."""
    from neurolet.cli.columns import Answers, label_of
    from neurolet.cli.datafiles import files_for
    from neurolet.cli.writing import write_frames
    from neurolet.explain.assessment import choose_threshold

    fitted = load_model(model, jobs)
    if interval is not None and fitted.head.task == "classification":
        raise ValueError("--interval is for regression; a classifier gives probabilities")
    label = label_of(fitted, positive)
    deciding = None
    if recall is not None or miss_cost is not None:
        deciding = choose_threshold(fitted, recall, miss_cost, positive=label).head
    answers = Answers(
        fitted, keep or [], interval, contributions, reasons, out_of_range, deciding, label
    )
    files = files_for(fitted, data, reading)
    if output:
        check_output(output, [model, *files.paths])
    write_frames(files.map(answers.for_rows), output)
