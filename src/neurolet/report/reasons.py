"""The report's sections on what the model is, and what its answers depend on."""

from xml.etree.ElementTree import Element

import numpy as np

from neurolet.encoding.encoder import Parsed
from neurolet.explain.drift import drift
from neurolet.explain.importance import column_cells, effect
from neurolet.io.column import Column
from neurolet.io.kinds import DATE, NUMBER
from neurolet.model.fitted import FittedModel
from neurolet.network.network import Network
from neurolet.report.charts import COLOURS, HEIGHT, WIDTH, Chart, picture, with_legend
from neurolet.report.markup import (
    Row,
    bar,
    figure,
    figures,
    note,
    number,
    section,
    shown,
    table,
    tag,
)
from neurolet.report.words import networks_text

MOST_RANKED = 20
MOST_EFFECTS = 6
MOST_LEVELS = 10
MOST_OUTPUTS = 4
MOST_UNITS = 10
MOST_LAYERS = 6


def importance_section(model: FittedModel, importance: dict[str, float], by_truth: bool) -> Element:
    left_out = model.left_out
    ranked = [item for item in importance.items() if item[0] not in left_out]
    top = ranked[:MOST_RANKED]
    rows: list[Row] = [
        [shown(name), f"{rise:z.4f}", bar(rise / (abs(top[0][1]) or 1))] for name, rise in top
    ]
    about = "The rise in the model's mean loss when a column is shuffled among the rows."
    about += " The model's own predictions stand for the truth." * (not by_truth)
    if rest := len(ranked) - len(top):
        about += f" {rest:,} less important columns are not shown."
    if unused := [f"{shown(name)} ({shown(why)})" for name, why in left_out.items()]:
        more = ", …" * (len(unused) > MOST_RANKED)
        about += f" Left out: {', '.join(unused[:MOST_RANKED])}{more}."
    return section("Importance", table(["Column", "Rise in loss", ""], rows, "bars"), note(about))


def effects_section(model: FittedModel, parsed: Parsed, importance: dict[str, float]) -> Element:
    columns = model.encoder.columns
    places = {column.name: j for j, column in enumerate(columns) if column.used}
    top = [places[name] for name in importance if name in places][:MOST_EFFECTS]
    top = [j for j in top if column_cells(model.encoder, parsed, j) is not None]
    effects = [effect(model, j, parsed) for j in top]
    names = _output_names(model)
    movement = sum((np.ptp(e.answers, axis=0) for e in effects), np.zeros(len(names)))
    drawn = np.sort(np.argsort(-movement, kind="stable")[:MOST_OUTPUTS])
    about = (
        "The mean prediction, or probability, if every row had the given value and kept its other "
        "columns. This describes the model; it is no proof of cause."
    )
    if len(drawn) < len(names):
        about += f" Of {len(names):,} outputs, the {len(drawn)} that move most are shown."
    names = [shown(str(names[j])) for j in drawn]
    charts = (
        figure(shown(columns[j].name), _effect(columns[j], values, answers[:, drawn], names))
        for j, (values, answers) in zip(top, effects, strict=True)
    )
    return section("Effect of the top columns", figures(*charts), note(about))


def drift_section(model: FittedModel, parsed: Parsed) -> Element:
    found = drift(model, parsed)
    drifted = [name for name in found if found[name].drifted]
    rows: list[Row] = [
        [shown(name), "drifted" * found[name].drifted, f"{found[name].distance:.3f}"]
        + [bar(found[name].distance)]
        for name in drifted[:MOST_RANKED] or list(found)[:MOST_EFFECTS]
    ]
    about = (
        f"{len(drifted):,} of {len(found):,} differ from training by more than chance would. "
        "The distance is the largest difference between the shares of rows below any value."
    )
    return section("Drift", table(["Column", "", "Distance", ""], rows, "bars"), note(about))


def _output_names(model: FittedModel) -> list:
    n_outputs = model.head.n_outputs
    if names := model.head.classes[-n_outputs:] or list(model.schema.targets):
        return names
    return [f"target {j}" for j in range(n_outputs)] if n_outputs > 1 else ["prediction"]


def _effect(column: Column, values: list, answers: np.ndarray, names: list[str]) -> Element:
    present = np.array([value is not None for value in values])
    if column.kind not in (NUMBER, DATE) or present.sum() < 3:
        return _by_level(values[:MOST_LEVELS], answers[:MOST_LEVELS], names)
    xs = np.array([value for value in values if value is not None]).astype(float)
    unit = "M8[D]" if np.ptp(xs) > 5 * 86400 else "M8[m]"

    def date(seconds: float) -> str:
        return str(np.datetime64(round(seconds), "s").astype(unit))

    chart = Chart(
        xs, answers[present], "value", "mean answer", date if column.kind == DATE else None
    )
    for series, ys in enumerate(answers[present].T):
        chart.line(xs, ys, series).dots(xs, ys, 2.0, series)
    for if_missing in answers[~present]:
        names = [f"{name} (if missing, {x:.3g})" for name, x in zip(names, if_missing, strict=True)]
    return with_legend(chart, names)


def _by_level(values: list, answers: np.ndarray, names: list[str]) -> Element:
    rows: list[Row] = [
        [shown(v), *map(number, row)] for v, row in zip(values, answers, strict=True)
    ]
    if len(names) > 1:
        return table(["", *names], rows, "dense")
    lengths = answers[:, 0] - min(answers.min(), 0)
    for row, length in zip(rows, lengths, strict=True):
        row.append(bar(length / (lengths.max() or 1)))
    return table(["", *names, ""], rows, "bars")


def network_figure(model: FittedModel) -> Element:
    net = max(model.members, key=lambda member: member.weight).network
    caption = f"{networks_text(model)}. Blue weights are positive, orange ones negative."
    if len(model.members) > 1:
        caption += " The network that counts most is drawn."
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
                x1, y1 = places[source]
                x2, y2 = places[first + j]
                pen = {
                    "stroke": COLOURS[int(row[j] < 0)],
                    "stroke_width": 0.1 + 2 * abs(row[j]) / largest,
                }
                svg.append(tag("line", x1=x1, y1=y1, x2=x2, y2=y2, **pen))
    svg.extend(tag("circle", cx=x, cy=y, r=5, class_="unit") for x, y in places.values())
    return svg
