"""What the commands say of a model and its scores."""

from collections import Counter
from collections.abc import Callable
from statistics import fmean, stdev

from neurolet.cli.terminal import listed, say, say_table
from neurolet.heads.metrics import Scores
from neurolet.io.column import Column
from neurolet.model.fitted import FittedModel
from neurolet.report.words import SCORES, about_scores, count, networks_text, score_text

MOST_COLUMNS = 40  # a wider table's other columns are only counted


def say_model(model: FittedModel, inferred: bool) -> None:
    task = f"{model.head.name} of {listed(model.schema.targets)}"
    task += f" into {listed(model.head.classes)}" * bool(model.head.classes)
    say(f"Task: {task}" + " (inferred; --task overrides)" * inferred)
    if model.head.output == "exp":
        say(f"Link: log, so no prediction is negative; the loss is {model.head.loss.name}")
    say("", "Columns")
    columns = model.encoder.columns
    say_table([[column.name[:60], _described(column)] for column in columns[:MOST_COLUMNS]])
    if rest := Counter(c.kind if c.used else "left out" for c in columns[MOST_COLUMNS:]):
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in rest.most_common())
        say(f"  and {rest.total():,} more: {kinds}")
    say("", f"Model: {networks_text(model)}")


def say_scores(model: FittedModel, scores: dict[str, Scores]) -> None:
    """A row for each model, a column for each score."""
    keys = list(next(iter(scores.values())))
    rows = [[name, *(score_text(k, values[k]) for k in keys)] for name, values in scores.items()]
    say_table([["", *(SCORES.get(key, [key])[0] for key in keys)], *rows], numbers=True)
    for note in about_scores(model, next(iter(scores.values()))):
        say(f"  {note}")


def say_folds(model: FittedModel, folds: list[Scores]) -> None:
    """Each score's mean and spread over the folds that define it."""
    defined = {key: [s for fold in folds if (s := fold[key]) is not None] for key in folds[0]}
    summaries: dict[str, Callable] = {
        "mean": fmean,
        "deviation": stdev,
        "lowest": min,
        "highest": max,
    }
    rows = {
        name: {key: summary(s) if len(s) > 1 else None for key, s in defined.items()}
        for name, summary in summaries.items()
    }
    say_scores(model, rows)


def _described(column: Column) -> str:
    if not column.used:
        return f"left out ({column.reason})"
    if column.has_words:
        return "text" + ", some missing" * column.has_gaps
    levels = f", {count(sum(map(bool, column.levels)), 'level')}" if column.levels else ""
    return column.kind + levels + ", some missing" * column.has_gaps
