"""The report's sections on how good the predictions are."""

from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from scipy.special import expit

from neurolet.estimators.explain.outcomes import STEP, Outcomes
from neurolet.estimators.scoring import Scores
from neurolet.estimators.targets import Classes, Numbers
from neurolet.report.charts import Chart, with_legend
from neurolet.report.markup import figure, figures, number, section, shown, table, tag

MOST_CLASSES = 30  # in a confusion matrix
CALIBRATION_BINS = 10
SCORES = {
    "accuracy": "Accuracy: the share of right answers",
    "balanced_accuracy": "Balanced accuracy: the classes' mean recall",
    "auc": "AUC: 1 ranks perfectly, 0.5 by chance",
    "log_loss": "Log loss: lower is better",
    "rmse": "RMSE: root mean squared error",
    "mae": "MAE: mean absolute error",
    "r2": "R²: the share of variance explained",
}


def scores_section(scores: dict[str, Scores], note: str) -> Element:
    """A column for each entry of `scores`."""
    keys = [key for key in SCORES if key in next(iter(scores.values()))]

    def text(key: str, value: float | None) -> str:
        return number(value) if value is None or key in ("rmse", "mae") else f"{value:z.4f}"

    rows = [[SCORES[k], *(text(k, column.get(k)) for column in scores.values())] for k in keys]
    return section("Scores", table(["", *scores], rows, "scores"), tag("p", note, class_="note"))


def classes_section(outcomes: Outcomes, target: Classes) -> Element:
    pooled = " Classes are pooled, each against the rest."
    if target.binary:
        pooled = f" The class is {shown(str(target.labels[1]))}."
    charts = figures(*_ranking(outcomes, target, pooled), _calibration(outcomes, pooled))
    return section("Right and wrong answers", _confusion(outcomes, target), charts)


def _confusion(outcomes: Outcomes, target: Classes) -> Element:
    labels = ["no", "yes"] if target.multilabel else [shown(str(label)) for label in target.labels]
    caption = "Rows are the true class, columns the predicted one."
    if target.output == "sigmoid":
        counts = outcomes.decisions(target.threshold)
        caption += f" The answer is {labels[1]} above a probability of {target.threshold:.3g}."
    else:
        (truth, said) = outcomes.confusion[:2].astype(int)
        weights = outcomes.confusion[2]
        places = np.arange(len(labels))
        if len(labels) > MOST_CLASSES:
            common = np.argsort(-np.bincount(truth, weights, len(labels)))[: MOST_CLASSES - 1]
            common.sort()
            places[:] = len(common)
            places[common] = np.arange(len(common))
            labels = [*(labels[i] for i in common), "(all others)"]
        counts = np.zeros((len(labels), len(labels)))
        np.add.at(counts, (places[truth], places[said]), weights)

    def shaded(count: float, total: float) -> Element:
        shade = f"background:rgba(31,111,178,{0.55 * count / (total or 1):.2f})"
        return tag("td", f"{count:,.0f}", style=shade)

    def share(right: float, total: float) -> str:
        return f"{right / total:.1%}" if total else "–"

    rows: list[Any] = [
        [label, *(shaded(count, row.sum()) for count in row), share(row[i], row.sum())]
        for i, (label, row) in enumerate(zip(labels, counts, strict=True))
    ]
    rows.append(["precision", *map(share, counts.diagonal(), counts.sum(axis=0)), ""])
    return figure("Confusion matrix", table(["", *labels, "recall"], rows, "dense"), caption)


def _ranking(outcomes: Outcomes, target: Classes, pooled: str) -> list[Element]:
    alarms, hits = outcomes.cells[1:, ::-1].cumsum(axis=1)
    n_no = alarms[-1]
    n_yes = hits[-1]
    if not (n_no and n_yes):
        return [figure("ROC curve", tag("p", "These rows are all of one class."))]
    roc = Chart([0, 1], [0, 1], "false alarm rate", "recall").guide([0, 1], [0, 1])
    roc.line(np.r_[0, alarms / n_no], np.r_[0, hits / n_yes])
    precision = Chart([0, 1], [0, 1], "recall", "precision")
    precision.guide([0, 1], [n_yes / (n_no + n_yes)] * 2).line(hits / n_yes, hits / (hits + alarms))
    caption = "The dashed line is guessing." + pooled
    if target.output == "sigmoid":
        alarmed, hit = outcomes.decisions(target.threshold)[:, 1]
        roc.dots(alarmed / n_no, hit / n_yes, 4.0, series=1)
        precision.dots(hit / n_yes, hit / (hit + alarmed or 1), 4.0, series=1)
        caption += " The dot is the model's threshold."
    return [
        figure("ROC curve", roc.svg, caption),
        figure("Precision and recall", precision.svg, caption),
    ]


def _calibration(outcomes: Outcomes, pooled: str) -> Element:
    log_odds, no, yes = outcomes.cells
    chances = expit(log_odds - STEP / 2)
    weights = no + yes
    # Half by rank and half by probability, so that a rare class still gets several points.
    places = (weights.cumsum() / weights.sum() + chances / chances[-1]) / 2
    bins = np.minimum(places * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    totals, expected, observed = (np.bincount(bins, w) for w in (weights, weights * chances, yes))
    used = totals > 0
    said = expected[used] / totals[used]
    found = observed[used] / totals[used]
    ends = [0, max(said.max(), found.max())]
    chart = Chart(ends, ends, "predicted probability", "observed share").guide(ends, ends)
    chart.line(said, found).dots(said, found, 1.5 + 3.5 * np.sqrt(totals[used] / totals.max()))
    caption = "On the dashed line, probabilities mean what they say. Larger dots are more rows."
    return figure("Calibration", chart.svg, caption + pooled)


def residuals_section(outcomes: Outcomes, target: Numbers) -> Element:
    predicted, residuals, weights = outcomes.cells
    caption = "A residual is the true value minus the prediction."
    if target.n_outputs == 1:
        predicted = predicted * target.scale + target.centre
        residuals = residuals * target.scale
    else:
        caption += " The targets are standardised and pooled."
    radii = 1.2 + 3 * np.sqrt(weights / weights.max())
    cloud = Chart(predicted, np.r_[residuals, 0], "prediction", "residual")
    cloud.dots(predicted, residuals, radii).guide(cloud.x.ends, [0, 0])
    values, index = np.unique(residuals, return_inverse=True)
    counts = np.bincount(index, weights)
    width = min(np.diff(values), default=1.0)
    spread = Chart(np.r_[values - width, values + width], np.r_[counts, 0], "residual", "rows")
    return section(
        "Residuals",
        figures(
            figure("By prediction", cloud.svg, caption + " Larger dots are more rows."),
            figure(
                "Distribution",
                spread.columns(values, counts, width).svg,
                "The furthest 0.1% on each side are drawn at the edge.",
            ),
        ),
    )


def loss_figure(model: Any) -> Element:
    curves = {"training": model.loss_curve_, "held out": model.validation_curve_}
    curves = {name: curve for name, curve in curves.items() if curve}
    if not curves:
        return figure("Loss curves", tag("p", "The model has no record of its training."))
    # The first epochs are often far above the rest, and would flatten it.
    later = [loss for curve in curves.values() for loss in curve[len(curve) // 20 :]]
    chart = Chart([1, max(map(len, curves.values()))], later, "epoch", "loss")
    for series, curve in enumerate(map(np.array, curves.values())):
        epochs = np.flatnonzero(curve <= chart.y.ends[1])
        draw = chart.line if len(epochs) > 1 else chart.dots
        draw(epochs + 1, curve[epochs], series=series)
    caption = "The mean over the networks. Training loss includes any dropout."
    if best := [
        history.best_epoch for history in model.histories_ if history.best_epoch is not None
    ]:
        chart.guide([np.median(best) + 1] * 2, chart.y.ends)
        caption += " The dashed line is their median best epoch."
    return figure("Loss curves", with_legend(chart, list(curves)), caption)
