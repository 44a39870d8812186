"""The report's sections on what the model is, and what its answers depend on."""

from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from neurolet.encoding.encoder import Parsed
from neurolet.estimators.targets import Classes
from neurolet.io.column import Column
from neurolet.io.kinds import DATE, NUMBER
from neurolet.network.network import Network
from neurolet.report.charts import COLOURS, HEIGHT, WIDTH, Chart, picture, with_legend
from neurolet.report.markup import bar, figure, figures, number, section, shown, table, tag

MOST_RANKED = 20
MOST_EFFECTS = 6
MOST_LEVELS = 10
MOST_OUTPUTS = 4
MOST_UNITS = 10
MOST_LAYERS = 6


def importance_section(model: Any, importance: dict[str, float], note: str) -> Element:
    left_out = model.left_out_
    ranked = [item for item in importance.items() if item[0] not in left_out]
    top = ranked[:MOST_RANKED]
    rest = len(ranked) - MOST_RANKED
    rows: list[Any] = [
        [shown(name), f"{rise:z.4f}", bar(rise / (abs(top[0][1]) or 1))] for name, rise in top
    ]
    note += f" {rest:,} less important columns are not shown." * (rest > 0)
    if unused := [f"{shown(name)} ({shown(why)})" for name, why in left_out.items()]:
        note += (
            f" Left out: {', '.join(unused[:MOST_RANKED])}{', …' * (len(unused) > MOST_RANKED)}."
        )
    header = ["Column", "Rise in loss", ""]
    return section("Importance", table(header, rows, "bars"), tag("p", note, class_="note"))


def effects_section(model: Any, parsed: Parsed, importance: dict[str, float]) -> Element:
    columns = {column.name: column for column in model.encoder_.columns if column.used}
    top = [columns[name] for name in importance if name in columns][:MOST_EFFECTS]
    effects = [model.effect(column.name, parsed) for column in top]
    y_name, names = _output_names(model)
    movement = sum((np.ptp(e.answers, axis=0) for e in effects), np.zeros(len(names)))
    drawn = np.sort(np.argsort(-movement, kind="stable")[:MOST_OUTPUTS])
    note = (
        "The mean answer if every row had the given value and kept its other columns. "
        "This describes the model; it is no proof of cause."
    )
    if len(drawn) < len(names):
        note += f" Of {len(names):,} outputs, the {len(drawn)} that move most are shown."
    names = [names[j] for j in drawn]
    charts = (
        figure(shown(column.name), _effect(column, values, answers[:, drawn], y_name, names))
        for column, (values, answers) in zip(top, effects, strict=True)
    )
    return section("Effect of the top columns", figures(*charts), tag("p", note, class_="note"))


def _output_names(model: Any) -> tuple[str, list[str]]:
    """What kind of thing the outputs are, and each one's name."""
    target = model.target_
    kind = "probability" if isinstance(target, Classes) else "prediction"
    names = model.metadata_.get("file", {}).get("targets", [])
    if isinstance(target, Classes) and not target.multilabel:
        names = target.labels[-target.n_outputs :]
    if len(names) != target.n_outputs:
        names = [f"target {j}" for j in range(target.n_outputs)] if target.n_outputs > 1 else [kind]
    return kind, [shown(str(name)) for name in names]


def _effect(
    column: Column, values: list[Any], answers: np.ndarray, y_name: str, names: list[str]
) -> Element:
    present = np.array([value is not None for value in values])
    if column.kind not in (NUMBER, DATE) or present.sum() < 3:
        return _by_level(values[:MOST_LEVELS], answers[:MOST_LEVELS], names)
    xs = np.array([value for value in values if value is not None]).astype(float)
    unit: Any = "D" if np.ptp(xs) > 5 * 86400 else "m"

    def date(seconds: float) -> str:
        return str(np.datetime_as_string(np.datetime64(round(seconds), "s"), unit))

    chart = Chart(xs, answers[present], "value", y_name, date if column.kind == DATE else None)
    for series, ys in enumerate(answers[present].T):
        chart.line(xs, ys, series).dots(xs, ys, 2.0, series)
    for for_a_gap in answers[~present]:
        names = [f"{name} (for a gap, {x:.3g})" for name, x in zip(names, for_a_gap, strict=True)]
    return with_legend(chart, names)


def _by_level(values: list[Any], answers: np.ndarray, names: list[str]) -> Element:
    rows: list[Any] = [
        [shown(v), *map(number, row)] for v, row in zip(values, answers, strict=True)
    ]
    if len(names) > 1:
        return table(["", *names], rows, "dense")
    lengths = answers[:, 0] - min(answers.min(), 0)
    for row, length in zip(rows, lengths, strict=True):
        row.append(bar(length / (lengths.max() or 1)))
    return table(["", *names, ""], rows, "bars")


def network_figure(model: Any) -> Element:
    net = model.networks_[0]
    count = len(model.networks_)
    caption = (
        f"{'One network' if count == 1 else f'The first of {count} networks'}, of "
        f"{'-'.join(map(str, net.sizes))} units; {model.n_parameters_:,} parameters in all. "
        "Blue weights are positive, orange ones negative."
    )
    if max(net.sizes) > MOST_UNITS:
        caption += f" At most {MOST_UNITS} units of a layer are drawn."
    return figure("Network", _diagram(net), caption)


def _diagram(net: Network) -> Element:
    structure = net.structure
    svg = picture(WIDTH, HEIGHT, "the network's layers and weights")
    places = {}  # from a drawn unit's number to its centre
    for layer, x in enumerate(np.linspace(34, WIDTH - 34, len(net.sizes))):
        drawn = min(net.sizes[layer], MOST_UNITS)
        for i in range(drawn):
            places[structure.first_units[layer] + i] = x, 106 + 21 * (i - (drawn - 1) / 2)
        if len(net.sizes) <= MOST_LAYERS:
            name = ("inputs", *net.activations)[layer].replace("_", " ")
            for text, y in ((f"{net.sizes[layer]:,}", HEIGHT - 22), (name, HEIGHT - 8)):
                svg.append(tag("text", text, x=x, y=y, text_anchor="middle"))
    for i, weights in enumerate(net.weights):
        reads = structure.reads(i)
        first = structure.first_units[i + 1]
        largest = abs(weights).max()
        for source in (unit for unit in places if reads.start <= unit < reads.stop):
            row = weights[source - reads.start, :MOST_UNITS].astype(float)
            for j in np.flatnonzero(row).tolist():
                (x1, y1) = places[source]
                (x2, y2) = places[first + j]
                pen = {
                    "stroke": COLOURS[int(row[j] < 0)],
                    "stroke_width": 0.1 + 2 * abs(row[j]) / largest,
                }
                svg.append(tag("line", x1=x1, y1=y1, x2=x2, y2=y2, **pen))
    svg.extend(tag("circle", cx=x, cy=y, r=5, class_="unit") for x, y in places.values())
    return svg
