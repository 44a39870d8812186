"""`neurolet predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neurolet.cli.options import Data, Jobs, Model, check_output, load_estimator, reads_tables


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
    jobs: Jobs = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Write a prediction for each row, in order."""
    from neurolet.cli.writing import write_frames
    from neurolet.estimators.datafiles import files_for, predictions

    estimator = load_estimator(model, jobs)
    files = files_for(estimator, data, **reading)
    if output:
        check_output(output, [model, *files.paths])
    write_frames(files.map(lambda frame: predictions(estimator, frame, keep or ())), output)
