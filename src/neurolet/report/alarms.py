"""The report's sections for a detector."""

from xml.etree.ElementTree import Element

import numpy as np

from neurolet.encoding.encoder import Parsed
from neurolet.explain.alarms import score_contributions
from neurolet.model.fitted import FittedModel
from neurolet.report.charts import Chart
from neurolet.report.markup import Row, bar, figure, figures, note, section, shown, table, tag

MOST_POINTS = 600
MOST_LISTED = 10


def alarm_sections(model: FittedModel, parsed: Parsed) -> list[Element]:
    values, baseline, names, _ = score_contributions(model, parsed)
    scores = baseline + values.sum(axis=1)
    offset = vars(model.head)["offset"]
    flagged = np.flatnonzero(scores < offset)
    share = len(flagged) / len(scores)
    summary = f"{len(flagged):,} of {len(scores):,} rows are flagged ({share:.1%})."
    if isinstance(rate := model.parameters.get("false_alarm_rate"), float):
        summary += f" Of new normal rows, about {rate:.1%} would be."
    sections = [
        tag("p", summary, class_="fact"),
        section("Scores", figures(_chart(scores - offset))),
    ]
    if not len(flagged):
        return sections
    leading = np.bincount(values[flagged].argmin(axis=1), minlength=len(names))
    columns: list[Row] = [
        [shown(names[j]), f"{leading[j]:,}", bar(leading[j] / leading.max())]
        for j in np.argsort(-leading, kind="stable")[: min(MOST_LISTED, np.count_nonzero(leading))]
    ]
    worst: list[Row] = [
        [f"{i:,}", shown(scores[i]), ", ".join(shown(names[j]) for j in values[i].argsort()[:3])]
        for i in flagged[scores[flagged].argsort()[:MOST_LISTED]]
    ]
    about = note("How many alarms each column is the largest part of.")
    return [
        *sections,
        section("Behind the alarms", table(["Column", "Alarms", ""], columns, "bars"), about),
        section("The strangest rows", table(["Row, from 0", "Score", "Because of"], worst)),
    ]


def _chart(margins: np.ndarray) -> Element:
    starts = np.arange(0, len(margins), len(margins) // MOST_POINTS + 1)
    heights = np.arcsinh(-np.minimum.reduceat(margins, starts))
    chart = Chart(starts, np.append(heights, 0), "row", "strangeness")
    chart.line(starts, heights).guide([0, starts[-1]], [0, 0])
    caption = "The distance below the threshold, on a logarithmic scale. Above 0 is an alarm."
    return figure("Row by row", chart.svg, caption)
