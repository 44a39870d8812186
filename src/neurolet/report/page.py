"""One self-contained HTML page about a fitted model and a table."""

from importlib.resources import files
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, tostring

import numpy as np

import neurolet
from neurolet.encoding.encoder import Parsed
from neurolet.estimators.base import NetEstimator
from neurolet.estimators.explain.outcomes import Outcomes
from neurolet.estimators.folds import NEVER, deal_folds
from neurolet.estimators.preparation import encode_targets
from neurolet.estimators.problem import take
from neurolet.estimators.scoring import Scores, compare
from neurolet.estimators.targets import Classes
from neurolet.files import PathLike, replacing
from neurolet.report import quality, reasons
from neurolet.report.markup import figures, section, shown, tag

POLICY = "default-src 'none'; style-src 'unsafe-inline'"  # no scripts, and nothing fetched
MOSTLY = 0.5  # a table with more than this share of training rows counts as the training data
COVERAGE = 0.9
CROSS_VALIDATED = (
    "The linear model and the constant are cross-validated on this table, in five folds."
)
SHUFFLED = "The rise in {loss} when a column is shuffled among the rows"


class Evidence(NamedTuple):
    """What the page's figures are drawn from, and the words that say so."""

    outcomes: Outcomes
    scores: dict[str, Scores]
    about_rows: str
    about_scores: str


def write_report(
    model: Any, X: Any, y: Any, path: PathLike, *, title: str = "Model report"
) -> float:
    """Write the page, and return about what share of the rows the model was trained on.

    If that is most of them, the page says so and shows the figures held out in training.
    """
    if not isinstance(model, NetEstimator):
        raise TypeError(
            f"a report is of a NetClassifier or NetRegressor, not {type(model).__name__}"
        )
    target = model.target_
    parsed, y, about_unknown = _of_known_classes(target, model.encoder_.parse(X), y)
    targets = encode_targets(target, y, len(parsed.numbers))
    footprint = model.review_.footprint
    seen = footprint.share_seen(parsed, targets) if footprint else 0.0
    is_new = bool(footprint and not seen and footprint.rules_out(parsed, targets))
    if seen > MOSTLY and model.review_.outcomes:
        evidence = _held_out(model, parsed, targets)
    else:
        evidence = _measured(model, parsed, targets)

    loss = "log loss" if isinstance(target, Classes) else "the standardised target's squared error"
    about_importance = SHUFFLED.format(loss=loss) + "."
    if seen:  # the true answers would reward a column for helping to memorise them
        about_importance += (
            " The model's own predictions stand for the truth, as it knows these rows."
        )
    importance = model.importance(parsed, None if seen else y)
    body = tag(
        "main",
        tag("h1", title := shown(title, 200)),
        tag("p", _overview(model, parsed)),
        tag(
            "p",
            tag("strong", _about_data(model, seen, is_new), " "),
            evidence.about_rows + about_unknown,
            class_="fact" if is_new else "warning",
        ),
        quality.scores_section(evidence.scores, evidence.about_scores),
        quality.classes_section(evidence.outcomes, target)
        if isinstance(target, Classes)
        else quality.residuals_section(evidence.outcomes, target),
        reasons.importance_section(model, importance, about_importance),
        reasons.effects_section(model, parsed, importance),
        section("The model", figures(quality.loss_figure(model), reasons.network_figure(model))),
        tag("footer", f"Written by neurolet {neurolet.__version__}"),
    )
    with replacing(path) as draft:
        draft.write_text(_document(title, body), "utf-8")
    return seen


def _of_known_classes(target: Any, parsed: Parsed, y: Any) -> tuple[Parsed, Any, str]:
    """Without the odd row of a class that training lacked. Many such rows are an error, later."""
    if isinstance(target, Classes):
        known, classes = target.known(y)
        if len(known) == len(parsed.numbers) and MOSTLY <= known.mean() < 1:
            note = f" Left out: {np.sum(~known):,} more, of classes that the model never met."
            return take(parsed, known), classes, note
    return parsed, y, ""


def _measured(model: Any, parsed: Parsed, targets: np.ndarray) -> Evidence:
    """From predictions for the table's own rows."""
    raw = model.predictor_.raw(parsed, model.n_jobs)
    outcomes = Outcomes.of(model.target_, raw, targets, np.ones(len(raw)))
    scores = {"Network": outcomes.scores, **_baselines(model, parsed, targets, None)}
    if model.review_.outcomes:
        scores["Network, held out earlier"] = _stored_scores(model)
    about_rows = f"The figures below are measured on all {len(raw):,} rows."
    return Evidence(
        outcomes, scores, about_rows, CROSS_VALIDATED + _about_intervals(model, parsed, targets)
    )


def _about_intervals(model: Any, parsed: Parsed, targets: np.ndarray) -> str:
    intervals = model.review_.intervals
    target = model.target_
    if not intervals or intervals.most_coverage < COVERAGE:
        return ""
    bounds = intervals.bounds(model.predictor_, target, parsed, COVERAGE, model.n_jobs)
    y = targets * target.scale + target.centre
    held = np.mean((bounds[..., 0] <= y) & (y <= bounds[..., 1]))
    return f" The model's {COVERAGE:.0%} intervals hold {held:.1%} of these true values."


def _held_out(model: Any, parsed: Parsed, targets: np.ndarray) -> Evidence:
    """From the counts that the model kept of its predictions for rows that it did not learn."""
    outcomes = model.review_.outcomes
    folds = model.folds_
    about = "The linear model and the constant are fitted on the networks' own folds."
    same_rows = folds is not None and len(folds) == len(targets) and (folds != NEVER).any()
    if not (same_rows and model.review_.footprint.in_order(parsed, targets)):
        about = CROSS_VALIDATED
        folds = None
    return Evidence(
        outcomes,
        {"Network, held out": _stored_scores(model), **_baselines(model, parsed, targets, folds)},
        f"Scores on it would flatter the model, so the figures below are held-out ones: "
        f"{outcomes.rows:,} rows, each predicted only by networks that did not learn from it.",
        about + " Any row weights in training count in the network's scores, but not in theirs.",
    )


def _stored_scores(model: Any) -> Scores:
    outcomes = model.review_.outcomes
    target = model.target_
    if target.output != "sigmoid":
        return outcomes.scores
    counts = outcomes.decisions(target.threshold)  # the threshold may have moved since
    return outcomes.scores | {"accuracy": float(counts.trace() / counts.sum())}


def _baselines(model: Any, parsed: Parsed, targets: np.ndarray, folds: Any) -> dict[str, Scores]:
    if folds is None:
        folds = deal_folds(model.target_, targets, 5, np.random.default_rng(0)).clip(0)
        rows = np.arange(len(folds))
    else:
        rows = np.flatnonzero((folds != NEVER) & (folds < len(model.networks_)))
    unscored = np.zeros((len(rows), model.target_.n_outputs))
    scores = compare(model, parsed, targets, None, folds, rows, unscored).scores
    return {"Linear model": scores["linear"], "Constant": scores["constant"]}


def _about_data(model: Any, seen: float, is_new: bool) -> str:
    if model.review_.footprint is None:
        return "The model kept no trace of its training rows, so these may be among them."
    if is_new:
        return "This is not the training data."
    if not seen:
        return (
            "These rows are too few, or too alike, to tell whether the model was trained on them."
        )
    these = "This is the" if seen == 1 else f"About {seen:.0%} of these rows are"
    flatters = seen <= MOSTLY or model.review_.outcomes is None
    return f"{these} training data." + flatters * " That flatters the model: report on new rows."


def _overview(model: Any, parsed: Parsed) -> str:
    target = model.target_
    n_rows = len(parsed.numbers)
    task = "Regression"
    if isinstance(target, Classes):
        task = (
            "Multilabel classification"
            if target.multilabel
            else f"{len(target.labels):,}-class classification"
        )
    if names := model.metadata_.get("file", {}).get("targets"):
        task += " of " + shown(", ".join(names))
    text = f"{task} from {model.n_features_in_:,} columns. The table has {n_rows:,} rows"
    if not model.review_.marginals:  # its range is assumed, or is one batch's
        return text + "."
    outside = np.count_nonzero(model.out_of_range(parsed))
    return f"{text}; rows outside the training range, or with a level not learned: {outside:,}."


def _document(title: str, body: Element) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", files("neurolet.report").joinpath("page.css").read_text("utf-8")),
    )
    page = tag("html", head, tag("body", body), lang="en")
    return "<!doctype html>\n" + tostring(page, "unicode", method="html")
