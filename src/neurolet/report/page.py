"""One self-contained HTML page about a fitted model and a table."""

from importlib.resources import files
from typing import NamedTuple
from xml.etree.ElementTree import Element, tostring

import numpy as np
from numpy.typing import ArrayLike

import neurolet
from neurolet.explain.baselines import baseline_scores
from neurolet.explain.importance import ranked, shuffle_losses
from neurolet.explain.ranges import out_of_range
from neurolet.files import PathLike, replacing
from neurolet.fitting.validation import deal_folds, training_folds
from neurolet.heads.metrics import RARE, Scores
from neurolet.heads.reading import as_labels
from neurolet.model.fitted import FittedModel, fitted_model
from neurolet.model.outcomes import Outcomes
from neurolet.model.rows import Rows, refuse_other_order, take
from neurolet.report import quality, reasons
from neurolet.report.alarms import alarm_sections
from neurolet.report.markup import figures, section, shown, tag

POLICY = "default-src 'none'; style-src 'unsafe-inline'"  # no scripts, and nothing fetched
COVERAGE = 0.9
CROSS_VALIDATED = "The baselines are cross-validated on this table, in five folds."
CANNOT_TELL = "Whether the model was trained on any of these rows cannot be told."


class Evidence(NamedTuple):
    """What the page's figures are drawn from, and the words that say so."""

    outcomes: Outcomes
    scores: dict[str, Scores]
    about_rows: str
    about_scores: str


def write_report(
    model: object,
    X: object,
    y: ArrayLike | None,
    path: PathLike,
    *,
    sample_weight: ArrayLike | None = None,
    title: str = "Model report",
) -> float:
    """Write one HTML page of a model's scores, errors and reasons.

    Args:
        model: a fitted estimator.
        X: (rows, columns), in any form that `predict` takes.
        y: (rows,) or (rows, targets): the true answers; None for a detector.
        path: the page to write.
        sample_weight: (rows,): how much each row counts in the scores.
        title: the page's heading.

    Returns:
        1.0 if this is the whole training table, for which the page shows the figures that were
        held out in training. Otherwise 0.0, since the model cannot recognise single rows.
    """
    model = fitted_model(model, "write_report")
    if model.head.task == "detection":
        _write(path, title, alarm_sections(model, model.ensemble.parse(X)))
        return 0.0
    if y is None:
        raise ValueError("the report needs y, the true answers")
    rows, about_unknown = _of_known_classes(model, X, y, sample_weight)
    seen = model.is_training_data(rows.parsed, rows.targets)
    held_out = model.diagnostics.outcomes if seen else None
    evidence = _held_out(model, rows, held_out) if held_out else _measured(model, rows)
    # On training rows, the true answers would reward a column for helping to memorise them.
    # Of a rare event, a sample of the rows holds too few cases.
    by_truth = not seen and float(np.mean(rows.targets == np.median(rows.targets))) < 1 - RARE
    truth = rows.targets if by_truth else None
    rises = shuffle_losses(model, rows.parsed, truth, weights=rows.weights)
    importance = ranked(model.encoder, rises)
    marginals = model.diagnostics.marginals
    sections = [
        tag("p", _overview(model, rows)),
        tag(
            "p",
            tag("strong", "This is the training data." if seen else CANNOT_TELL, " "),
            evidence.about_rows + about_unknown,
            class_="warning" if seen else "fact",
        ),
        quality.scores_section(model, evidence.scores, evidence.about_scores),
        *quality.thresholds_sections(evidence.outcomes, model.head),
        quality.outcomes_section(evidence.outcomes, model.head),
        *([reasons.drift_section(model, rows.parsed)] if marginals and not seen else []),
        reasons.importance_section(model, importance, by_truth),
        reasons.effects_section(model, rows.parsed, importance),
        section("The model", figures(quality.loss_figure(model), reasons.network_figure(model))),
    ]
    _write(path, title, sections)
    return float(seen)


def _write(path: PathLike, title: str, sections: list[Element]) -> None:
    title = shown(title, 200)
    footer = tag("footer", f"Written by neurolet {neurolet.__version__}")
    with replacing(path) as draft:
        draft.write_text(
            _document(title, tag("main", tag("h1", title), *sections, footer)), "utf-8"
        )


def _of_known_classes(
    model: FittedModel, X: object, y: ArrayLike, weights: ArrayLike | None
) -> tuple[Rows, str]:
    """Without the odd row of a class that training lacked. Many such rows are an error."""
    if classes := set(model.head.classes):
        labels = as_labels(y)
        known = np.array([label in classes for label in labels.ravel().tolist()])
        if labels.ndim == 1 and 0.5 <= known.mean() < 1:
            refuse_other_order(X, y=y)
            labels = np.where(known, labels, labels[known][0])
            rows = Rows.read(model.encoder, model.head, X, labels, weights)
            note = f" Left out: {np.sum(~known):,} more, of classes that the model never met."
            return take(rows, known), note
    return Rows.read(model.encoder, model.head, X, y, weights), ""


def _measured(model: FittedModel, rows: Rows) -> Evidence:
    """From predictions for the table's own rows."""
    rates = rows.as_rates(model.encoder)
    rates = take(rates, rates.row_weights > 0)
    logits = model.logits(rates.parsed)
    outcomes = Outcomes.of(model.head, logits, rates.targets, rates.row_weights, pool=1)
    scores = {"Network": outcomes.scores, **_baselines(model, rows, None)}
    if earlier := model.diagnostics.outcomes:
        scores["Network, held out earlier"] = _stored_scores(model, earlier)
    about_rows = (
        f"The figures below are measured on all {len(logits):,} rows"
        f"{', with their weights' * (rows.weights is not None)}, "
        "and flatter the model as far as it learned from them."
    )
    return Evidence(outcomes, scores, about_rows, CROSS_VALIDATED + _about_intervals(model, rows))


def _about_intervals(model: FittedModel, rows: Rows) -> str:
    intervals = model.diagnostics.intervals
    if not intervals or intervals.most_coverage < COVERAGE:
        return ""
    bounds = intervals.bounds(model.ensemble, model.head, rows.parsed, COVERAGE, model.n_jobs)
    y = model.head.in_units(rows.targets)
    held = np.average(((bounds[..., 0] <= y) & (y <= bounds[..., 1])).mean(1), weights=rows.weights)
    return f" The model's {COVERAGE:.0%} intervals hold {held:.1%} of these true values."


def _held_out(model: FittedModel, rows: Rows, outcomes: Outcomes) -> Evidence:
    """From the counts that the model kept of its predictions for rows that it did not learn."""
    folds = training_folds(model, rows.parsed, rows.targets)
    own_folds = "The baselines are fitted on the networks' own folds."
    return Evidence(
        outcomes,
        {"Network, held out": _stored_scores(model, outcomes), **_baselines(model, rows, folds)},
        f"Scores on it would flatter the model, so the figures below are held-out ones: "
        f"{outcomes.rows:,} rows, each predicted only by networks that did not learn from it.",
        (CROSS_VALIDATED if folds is None else own_folds)
        + " The network's scores have the row weights of its training, and theirs those given now.",
    )


def _stored_scores(model: FittedModel, outcomes: Outcomes) -> Scores:
    """The threshold may have moved since they were stored."""
    if (threshold := getattr(model.head, "threshold", 0.5)) == 0.5:
        return outcomes.scores
    counts = outcomes.decisions(threshold)
    return outcomes.scores | {"accuracy": float(counts.trace() / counts.sum())}


def _baselines(model: FittedModel, rows: Rows, folds: np.ndarray | None) -> dict[str, Scores]:
    own = [member.fold for member in model.members if member.fold is not None]
    if folds is None or not len(scored := np.flatnonzero(np.isin(folds, own))):
        folds = deal_folds(model.head, rows.targets, 5, np.random.default_rng(0)).clip(0)
        scored = np.arange(len(folds))
    scores = baseline_scores(model, rows, folds, scored)
    return {name.capitalize(): values for name, values in scores.items()}


def _overview(model: FittedModel, rows: Rows) -> str:
    task = model.head.name.capitalize()
    if model.schema.targets:
        task += " of " + shown(", ".join(model.schema.targets))
    text = (
        f"{task} from {model.encoder.n_columns:,} columns. The table has {len(rows.targets):,} rows"
    )
    if not model.diagnostics.marginals:  # its range is assumed, or is one batch's
        return text + "."
    outside = np.count_nonzero(out_of_range(model, rows.parsed))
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
