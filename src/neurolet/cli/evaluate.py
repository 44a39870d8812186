"""`neurolet evaluate`."""

import json

from neurolet.cli.options import (
    Data,
    Jobs,
    Model,
    Reading,
    Target,
    Weight,
    load_model,
    option,
    reads_tables,
)
from neurolet.cli.terminal import say


@reads_tables
def evaluate(
    model: Model,
    data: Data,
    target: Target = None,
    weight: Weight = None,
    as_json: bool = option("Print one JSON object.", "--json", default=False),
    jobs: Jobs = None,
    *,
    reading: Reading,
) -> None:
    """Score a model on rows whose answers are known."""
    from neurolet.cli.datafiles import LabelledFiles
    from neurolet.cli.summary import say_scores
    from neurolet.report.words import count

    fitted = load_model(model, jobs)
    statistics, skipped = LabelledFiles(fitted, data, reading, target, weight).statistics()
    scores = fitted.head.scores(statistics)
    constant = fitted.head.constant_scores(statistics)
    if as_json:
        counts = {"task": fitted.head.task, "rows": statistics.rows, "skipped": skipped}
        print(json.dumps(counts | scores | {"constant": constant}))
        return
    without = f" ({count(skipped, 'row')} with no target skipped)" * bool(skipped)
    weighted = f", weighted by {weight}" * bool(weight)
    say(f"Scores on {count(statistics.rows, 'row')}{weighted}{without}")
    say_scores(fitted, {"network": scores, "best constant": constant})
