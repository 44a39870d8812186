"""`neurolet evaluate`."""

import json
from typing import Annotated, Any

import typer

from neurolet.cli.options import Data, Jobs, Model, Target, load_estimator, reads_tables
from neurolet.cli.terminal import count, say, say_scores


@reads_tables
def evaluate(
    model: Model,
    data: Data,
    target: Target = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    jobs: Jobs = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a model on rows whose answers are known."""
    from neurolet.estimators.datafiles import evaluate_files

    result = evaluate_files(load_estimator(model, jobs), data, target, **reading)
    if as_json:
        head = {"task": result.task, "rows": result.rows, "skipped": result.skipped}
        print(json.dumps(head | result.scores | {"constant": result.constant}))
        return
    skipped = f" ({count(result.skipped, 'row')} with no target skipped)" if result.skipped else ""
    say(f"Scores on {count(result.rows, 'row')}{skipped}")
    say_scores({"network": result.scores, "best constant": result.constant})
