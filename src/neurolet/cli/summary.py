"""What `neurolet fit` says when it is done."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from neurolet.cli.terminal import count, listed, say, say_scores, say_table

if TYPE_CHECKING:
    from neurolet.estimators.scale.fitting import Fitted

MOST_COLUMNS = 40  # a wider table's other columns are only counted


def say_summary(fitted: "Fitted", inferred: bool) -> None:
    model = fitted.model
    roles = fitted.roles
    skipped = fitted.skipped
    compared = fitted.compare()
    without = f"; skipped {count(skipped, 'row')} with no target" if skipped else ""
    say(f"Learned from {count(fitted.n_rows, 'row')}{', streamed' * fitted.streamed}{without}")
    say(f"Task: {_task(model, roles.targets)}" + " (inferred; --task overrides)" * inferred)
    say("", "Columns")
    columns = model.encoder_.columns
    say_table([[column.name[:60], _described(column)] for column in columns[:MOST_COLUMNS]])
    if rest := Counter(c.kind if c.used else "left out" for c in columns[MOST_COLUMNS:]):
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in rest.most_common())
        say(f"  and {rest.total():,} more: {kinds}")
    shape = "-".join(map(str, model.networks_[0].sizes))
    networks = count(len(model.networks_), "network")
    say("", f"Model: {networks} of {shape} units, {count(model.n_parameters_, 'parameter')}")
    if compared is None:
        say("", "No rows were held out, so there is no score")
        return
    say("", f"Scores on {count(compared.rows, 'held-out row')}")
    say_scores(compared.scores)


def _task(model: Any, targets: list[str]) -> str:
    names = listed(targets)
    if not hasattr(model, "classes_"):
        return f"regression of {names}"
    if model.target_.multilabel:
        return f"multilabel classification of {names}"
    kind = "binary" if model.target_.binary else f"{len(model.classes_):,}-way"
    return f"{kind} classification of {names} into {listed(model.classes_.tolist())}"


def _described(column: Any) -> str:
    if not column.used:
        return f"left out ({column.reason})"
    levels = f", {count(sum(map(bool, column.levels)), 'level')}" if column.levels else ""
    return column.kind + levels + ", with gaps" * column.has_gaps
