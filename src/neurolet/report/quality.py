"""The report's sections on how good the predictions are."""

from xml.etree.ElementTree import Element

import numpy as np

from neurolet.heads.head import Head
from neurolet.heads.losses import INVERSE_LINKS
from neurolet.heads.metrics import Scores, rare_class
from neurolet.model.fitted import FittedModel
from neurolet.model.outcomes import CONFIDENCE, STEP, Outcomes
from neurolet.report.charts import Chart, with_legend
from neurolet.report.markup import Row, figure, figures, note, number, section, shown, table, tag
from neurolet.report.words import SCORES, about_scores, score_text
from neurolet.training.history import mean_curve

MOST_CLASSES = 30  # in a confusion matrix
CALIBRATION_BINS = 10
RECALLS = (0.1, 0.25, 0.5, 0.7, 0.8, 0.9, 0.95)


def scores_section(model: FittedModel, scores: dict[str, Scores], about: str) -> Element:
    """A column for each entry of `scores`."""
    rows = []
    first = next(iter(scores.values()))
    for key in first:
        name, meaning = SCORES.get(key, (key, "lower is better"))
        cells = (score_text(key, column.get(key)) for column in scores.values())
        rows.append([f"{name[0].upper()}{name[1:]}: {meaning}", *cells])
    about = " ".join([*about_scores(model, first), about])
    return section("Scores", table(["", *scores], rows, "scores"), note(about))


def thresholds_sections(outcomes: Outcomes, head: Head) -> list[Element]:
    """For a rare class, what each recall would cost."""
    sizes = outcomes.decisions(0.5).sum(axis=1) if len(head.classes) == 2 else np.ones(2)
    if (rare := rare_class(*sizes)) is None:
        return []
    rate = sizes[rare] / sizes.sum()
    thresholds = {outcomes.threshold_for_recall(r, not rare): f"for {r:.0%}" for r in RECALLS}
    rows: list[Row] = []
    for threshold, name in [(vars(head)["threshold"], "the model's"), *thresholds.items()]:
        said = outcomes.decisions(threshold)[:, rare]
        low, high = outcomes.recall_intervals(threshold)[rare]
        recall = [_share(said[rare], sizes[rare]), f"{low:.0%} to {high:.0%}"]
        lift = f"{said[rare] / said.sum() / rate:.1f}" if said.any() else "-"
        price = [_share(said.sum(), sizes.sum()), _share(said[rare], said.sum()), lift]
        rows.append([name, f"{threshold:.4g}", *recall, *price])
    header = ["", "Threshold", "Recall", "On new rows", "Rows flagged", "Precision", "Lift"]
    about = (
        f"The class {shown(str(head.labels[rare]))} is {rate:.2%} of these rows; average precision "
        f"and lift are for it. A row is flagged if its probability of {shown(str(head.labels[1]))} "
        f"is {('below', 'above')[rare]} the threshold. Recall on new rows is given with "
        f"{CONFIDENCE:.0%} confidence. The threshold command sets one."
    )
    return [section("Thresholds on offer", table(header, rows), note(about))]


def outcomes_section(outcomes: Outcomes, head: Head) -> Element:
    """The sections follow the counts that the head's outputs allow."""
    if "odds" not in outcomes.tables:
        return section("Residuals", *_of_numbers(outcomes, head))
    about = " Classes are pooled, each against the rest."
    if head.n_outputs == 1:
        about = f" The class is {shown(str(head.labels[1]))}."
    threshold = getattr(head, "threshold", None)
    charts = figures(*_ranking(outcomes, threshold, about), _calibration(outcomes, about))
    return section("Right and wrong answers", _confusion(outcomes, head, threshold), charts)


def _confusion(outcomes: Outcomes, head: Head, threshold: float | None) -> Element:
    labels = [shown(str(label)) for label in head.classes or ("no", "yes")]
    caption = "Rows are the true class, columns the predicted one."
    if threshold is not None:
        counts = outcomes.decisions(threshold)
        caption += f" The answer is {labels[1]} above a probability of {threshold:.3g}."
    else:
        truth, said = outcomes.tables["confusion"][:2].astype(int)
        weights = outcomes.tables["confusion"][2]
        sizes = np.bincount(truth, weights, len(labels))
        if (said == len(labels)).any():  # only the classes that kept a column of their own
            sizes *= np.isin(np.arange(len(labels)), said)
            caption += " Classes that were seldom predicted are among the others."
        common = np.sort(np.argsort(-sizes)[: min(np.count_nonzero(sizes), MOST_CLASSES)])
        places = np.full(len(labels) + 1, len(common))
        places[common] = np.arange(len(common))
        labels = [labels[i] for i in common]
        labels += ["(all others)"] * (places[np.r_[truth, said]] == len(common)).any().item()
        counts = np.zeros((len(labels), len(labels)))
        np.add.at(counts, (places[truth], places[said]), weights)

    def shaded(count: float, total: float) -> Element:
        shade = f"background:rgba(31,111,178,{0.55 * count / (total or 1):.2f})"
        return tag("td", f"{count:,.0f}", style=shade)

    rows: list[Row] = [
        [label, *(shaded(count, row.sum()) for count in row), _share(row[i], row.sum())]
        for i, (label, row) in enumerate(zip(labels, counts, strict=True))
    ]
    rows.append(["precision", *map(_share, counts.diagonal(), counts.sum(axis=0)), ""])
    return figure("Confusion matrix", table(["", *labels, "recall"], rows, "dense"), caption)


def _share(part: float, total: float) -> str:
    return f"{part / total:.1%}" if total else "-"


def _ranking(outcomes: Outcomes, threshold: float | None, about: str) -> list[Element]:
    alarms, hits = outcomes.tables["odds"][2:, ::-1].cumsum(axis=1)
    n_no = alarms[-1]
    n_yes = hits[-1]
    if not (n_no and n_yes):
        return [figure("ROC curve", tag("p", "These rows are all of one class."))]
    roc = Chart([0, 1], [0, 1], "false alarm rate", "recall").guide([0, 1], [0, 1])
    roc.line(np.r_[0, alarms / n_no], np.r_[0, hits / n_yes])
    precision = Chart([0, 1], [0, 1], "recall", "precision")
    precision.guide([0, 1], [n_yes / (n_no + n_yes)] * 2)
    precision.line(hits / n_yes, hits / (hits + alarms).clip(1e-9))
    caption = "The dashed line is guessing." + about
    if threshold is not None:
        alarmed, hit = outcomes.decisions(threshold)[:, 1]
        roc.dots(alarmed / n_no, hit / n_yes, 4.0, series=1)
        precision.dots(hit / n_yes, hit / (hit + alarmed or 1), 4.0, series=1)
        caption += " The dot is the model's threshold."
    charts = {"ROC curve": roc, "Precision and recall": precision}
    return [figure(title, chart.svg, caption) for title, chart in charts.items()]


def _calibration(outcomes: Outcomes, about: str) -> Element:
    odds = outcomes.tables["odds"]
    cuts = np.arange(odds[0, 0], odds[1, -1] + STEP / 2, STEP)
    no, yes = np.diff(outcomes.below(cuts))
    chances = INVERSE_LINKS["sigmoid"](cuts[1:] - STEP / 2)
    weights = no + yes
    # Half by rank and half by probability, so that a rare class still gets several points.
    places = (weights.cumsum() / weights.sum() + chances / chances[-1]) / 2
    bins = np.minimum(places * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    sums = np.array([np.bincount(bins, w) for w in (weights, weights * chances, yes)])
    sums = sums[:, sums[0] > 0]
    chart = _diagonal(*sums[1:] / sums[0], sums[0], "predicted probability", "observed share")
    caption = "On the dashed line, probabilities mean what they say. Larger dots are more rows."
    return figure("Calibration", chart.svg, caption + about)


def _diagonal(said: np.ndarray, found: np.ndarray, weights: np.ndarray, *names: str) -> Chart:
    ends = [min(said.min(), found.min()), max(said.max(), found.max())]
    chart = Chart(ends, ends, names[0], names[1]).guide(ends, ends)
    return chart.line(said, found).dots(said, found, 1.5 + 3.5 * np.sqrt(weights / weights.max()))


def _of_numbers(outcomes: Outcomes, head: Head) -> list[Element]:
    weights, *means, deviations = outcomes.tables["deciles"]
    lows, highs, counts = outcomes.tables["residuals"]
    about = "Rows are in order of prediction, in ten groups of equal weight if there are enough."
    if head.n_outputs == 1:
        unit = np.ptp(head.in_units(np.array([0.0, 1.0])))
        expected, actual = head.in_units(np.array(means))
    else:
        unit = 1.0
        expected, actual = means
        about += " The targets are standardised and pooled."
    by_decile = _diagonal(expected, actual, weights, "expected", "actual")
    expected, actual = (np.r_[m, np.average(m, weights=weights)] for m in (expected, actual))
    rows: list[Row] = [
        ["share of weight", *(_share(weight, weights.sum()) for weight in weights), ""],
        ["expected", *map(number, expected)],
        ["actual", *map(number, actual)],
        ["actual over expected", *map(_share, actual, expected * (expected.min() > 0))],
        ["residuals' deviation", *map(number, deviations * unit), ""],
    ]
    header = ["", *map(str, range(1, len(weights) + 1)), "all"]
    density = counts / (highs - lows) * (highs - lows).min()
    spread = Chart(np.r_[lows, highs] * unit, np.r_[density, 0], "residual", "rows")
    spread.columns(lows * unit, highs * unit, density)
    return [
        figure("Actual against expected, by decile", table(header, rows, "dense"), about),
        figures(
            figure("The deciles' means", by_decile.svg, "On the dashed line there is no bias."),
            figure(
                "Distribution",
                spread.svg,
                "A residual is the true value minus the prediction. "
                "The furthest 0.1% on each side are drawn at the edge.",
            ),
        ),
    ]


def loss_figure(model: FittedModel) -> Element:
    histories = [member.history for member in model.members]
    means = {
        "training": mean_curve([history.loss for history in histories]),
        "held out": mean_curve([history.validation_loss for history in histories]),
    }
    curves = {name: np.array(curve) for name, curve in means.items() if curve}
    if not curves:
        return figure("Loss curves", tag("p", "The model has no record of its training."))
    # The first epochs are often far above the rest, and would flatten it.
    later = [loss for curve in curves.values() for loss in curve[len(curve) // 20 :]]
    chart = Chart([1, max(map(len, curves.values()))], later, "epoch", "loss")
    for series, curve in enumerate(curves.values()):
        epochs = np.flatnonzero(curve <= chart.y.ends[1])
        draw = chart.line if len(epochs) > 1 else chart.dots
        draw(epochs + 1, curve[epochs], series=series)
    caption = "The mean over the networks. Training loss includes any dropout."
    if best := [history.best_epoch for history in histories if history.best_epoch is not None]:
        chart.guide([np.median(best) + 1] * 2, chart.y.ends)
        caption += " The dashed line is their median best epoch."
    return figure("Loss curves", with_legend(chart, list(curves)), caption)
