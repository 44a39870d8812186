"""`neurolet report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neurolet.cli.options import (
    Data,
    Jobs,
    Model,
    Target,
    check_output,
    load_estimator,
    reads_tables,
)
from neurolet.cli.terminal import listed, say

MOST_BYTES = 2**28  # of table in memory; a larger one is sampled


@reads_tables
def report(
    model: Model,
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path(
        "report.html"
    ),
    target: Target = None,
    jobs: Jobs = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Write one HTML page on a model's scores, errors and reasons."""
    from neurolet.estimators.datafiles import files_for, read_labelled
    from neurolet.report.page import write_report

    estimator = load_estimator(model, jobs)
    files = files_for(estimator, data, **reading)
    check_output(output, [model, *files.paths])
    share = MOST_BYTES / max(files.size_in_memory(), MOST_BYTES)
    X, y = read_labelled(estimator, data, target, share, **reading)
    sample = f"a sample of {len(X):,} rows of " if share < 1 else ""
    title = f"{model.name} on {sample}{listed([Path(path).name for path in data], 3)}"
    if seen := write_report(estimator, X, y, output, title=title):
        these = "This is the" if seen == 1 else f"About {seen:.0%} of these rows are"
        say(f"{these} training data; the page says what that means for its figures")
    say(f"Wrote {output}")
