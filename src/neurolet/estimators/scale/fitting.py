"""From files to a fitted estimator of the right kind, in memory or as a stream."""

from collections.abc import Callable
from typing import Any, NamedTuple

from neurolet import checks
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.plain import is_plain
from neurolet.estimators.regressor import NetRegressor
from neurolet.estimators.scale.streaming import check_streamable, fit_surveyed
from neurolet.estimators.scale.survey import Survey
from neurolet.estimators.scoring import Comparison, compare, held_out_scores
from neurolet.estimators.tasks import Roles, answers, estimator_for, marked_inputs
from neurolet.files import PathLike
from neurolet.io.streaming import Paths, TableFiles

MOST_BYTES_IN_MEMORY = 2**28  # of table; fitting in memory takes several times as much


class Fitted(NamedTuple):
    model: NetEstimator
    roles: Roles
    n_rows: int
    skipped: int
    streamed: bool
    compare: Callable[[], Comparison | None]  # with the baselines, on held-out rows


def fit_files(
    paths: Paths,
    target: Any,
    *,
    task: str | None = None,
    drop: Any = (),
    weight: Any = None,
    groups: Any = None,
    checkpoint: PathLike | None = None,
    reading: dict[str, Any] | None = None,
    **parameters: Any,
) -> NetEstimator:
    """Like an estimator's `fit_files`, but the target's values choose which estimator.

    `reading` has options of `read_table`, and `parameters` are the estimator's.
    """
    if task is not None:
        checks.one_of("task", task, ("classification", "regression"))
    columns = {"target": target, "drop": drop, "weight": weight, "groups": groups}
    files = TableFiles(paths, **reading or {})
    return fit_streamed(files, columns, task, parameters, checkpoint).model


def should_stream(files: TableFiles, settings: dict[str, Any]) -> bool:
    return not is_plain(_in_full(settings)) and files.size_in_memory() > MOST_BYTES_IN_MEMORY


def fit_streamed(
    files: TableFiles,
    columns: dict[str, Any],
    task: str | None,
    settings: dict[str, Any],
    checkpoint: PathLike | None,
) -> Fitted:
    check_streamable(_in_full(settings), columns["groups"])
    survey = Survey(files, settings.get("categorical_features"), **columns)
    model = estimator_for(survey.distinct_targets, survey.n_rows, task, settings)
    part = fit_surveyed(model, survey, checkpoint)

    def comparison() -> Comparison | None:
        if (held_out := model.held_out_) is None or not len(held_out.rows):
            return None
        return compare(model, part.parsed, part.targets, part.weights, part.folds, *held_out[:2])

    return Fitted(model, survey.roles, survey.n_rows, survey.skipped, True, comparison)


def fit_in_memory(
    files: TableFiles,
    columns: dict[str, Any],
    task: str | None,
    settings: dict[str, Any],
    checkpoint: PathLike | None,
) -> Fitted:
    table = files.read()
    roles = Roles.among(table.columns, **columns)
    X, y, weights, groups, skipped = roles.split(table)
    marks = {"categorical_features": marked_inputs(files, X.columns) or None}
    model = estimator_for(y, len(y), task, settings | marks)
    y = answers(model, y)
    try:
        model.fit(X, y, weights, groups=groups, checkpoint=checkpoint)
    except ValueError as error:
        if skipped and " row " in str(error):
            raise ValueError(f"{error} (rows with no target are not counted)") from error
        raise
    roles.remember(model, files)
    return Fitted(
        model, roles, len(X), skipped, False, lambda: held_out_scores(model, X, y, weights)
    )


def _in_full(settings: dict[str, Any]) -> dict[str, Any]:
    return NetRegressor().get_params(deep=False) | settings
