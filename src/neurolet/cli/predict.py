"""`neurolet predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neurolet.cli.options import Data, Jobs, Model, check_output, load_estimator, reads_tables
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
    reading: dict[str, Any],
) -> None:
    """Write a prediction for each row, in order."""
    from neurolet.cli.writing import write_frames
    from neurolet.estimators.datafiles import files_for, predictions
    from neurolet.estimators.explain.remarks import Remarks

    estimator = load_estimator(model, jobs)
    remarks = Remarks(
        estimator, interval, contributions, reasons, out_of_range, recall, miss_cost, positive
    )
    files = files_for(estimator, data, **reading)
    if output:
        check_output(output, [model, *files.paths])

    def answer(frame: Any) -> Any:
        return remarks.added_to(predictions(estimator, frame, keep or ()), frame)

    write_frames(files.map(answer), output)
