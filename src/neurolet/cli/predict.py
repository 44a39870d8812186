"""`neurolet predict`."""

from pathlib import Path

from neurolet.cli.options import (
    Data,
    Jobs,
    Model,
    Reading,
    check_output,
    load_model,
    option,
    reads_tables,
)
from neurolet.cli.review import MissCost, Positive, Recall
from neurolet.cli.terminal import tell


@reads_tables
def predict(
    model: Model,
    data: Data,
    output: Path | None = option(
        "A .csv, .tsv or .parquet file.", "--output", "-o", show_default="standard output"
    ),
    keep: list[str] | None = option(
        "A column to copy to the output. Repeatable.", metavar="COLUMN"
    ),
    interval: float | None = option(
        "Add bounds that hold this share, such as 0.9.", metavar="COVERAGE"
    ),
    contributions: bool = option(
        "Add each column's part in the prediction.", "--contributions", default=False
    ),
    reasons: int = option(
        "Add the N columns with the largest parts.", metavar="N", min=0, default=0
    ),
    out_of_range: bool = option(
        "Flag rows outside the training range.", "--out-of-range", default=False
    ),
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
    from neurolet.io.roles import find_columns

    fitted = load_model(model, jobs)
    if interval is not None and fitted.head.task == "classification":
        raise ValueError("--interval is for regression; a classifier gives probabilities")
    label = label_of(fitted, positive)
    deciding = None
    if recall is not None or miss_cost is not None:
        deciding = choose_threshold(fitted, recall, miss_cost, positive=label).head
    answers = Answers(fitted, interval, contributions, reasons, out_of_range, deciding, label)
    files = files_for(fitted, data, reading | {"every_row": True})
    if output:
        check_output(output, [model, *files.paths])
    if keep:
        files.requests.verbatim = find_columns(files.first().names_for(keep), keep, "keep")
    write_frames(answers.for_chunks(files.chunks()), output)
    for plan in files.plans.values():
        if set(plan.skipped.values()) - {"empty"}:
            tell(f"read {plan}")
