"""`neurolet report`."""

from dataclasses import replace
from pathlib import Path

from neurolet.cli.options import (
    Data,
    Jobs,
    Model,
    Reading,
    Target,
    Weight,
    check_output,
    load_model,
    option,
    reads_tables,
)
from neurolet.cli.terminal import listed, say

MOST_BYTES = 2**28  # of table in memory; a larger one is sampled


@reads_tables
def report(
    model: Model,
    data: Data,
    output: Path = option("The page to write.", "--output", "-o", default=Path("report.html")),
    target: Target = None,
    weight: Weight = None,
    jobs: Jobs = None,
    *,
    reading: Reading,
) -> None:
    """Write one HTML page on a model's scores, errors and reasons."""
    from neurolet.cli.datafiles import LabelledFiles
    from neurolet.model.digest import Digest
    from neurolet.report.page import write_report

    fitted = load_model(model, jobs)
    labelled = LabelledFiles(fitted, data, reading, target, weight)
    check_output(output, [model, *labelled.files.paths])
    if fitted.head.task == "detection":
        write_report(fitted, labelled.files.read(), None, output, title=model.name)
        say(f"Wrote {output}")
        return
    share = MOST_BYTES / max(labelled.files.size_in_memory(), MOST_BYTES)
    X, y, weights = labelled.sample(share) if share < 1 else labelled.read()
    if share < 1 and labelled.is_training_data():  # which the sample alone could not show
        digest = Digest().add(fitted.encoder.parse(X), fitted.head.encode(y))
        fitted = replace(fitted, digest=digest, config=None)
    sample = f"a sample of {len(X):,} rows of " if share < 1 else ""
    title = f"{model.name} on {sample}{listed([Path(path).name for path in data], 3)}"
    if write_report(fitted, X, y, output, sample_weight=weights, title=title):
        say("This is the training data; the page says what that means for its figures")
    say(f"Wrote {output}")
