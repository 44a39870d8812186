"""Where each unit goes in a drawing, and a network's display in a notebook."""

from collections.abc import Iterator
from html import escape

import numpy as np

from neurolet.network.base import BaseNetwork
from neurolet.network.description import headline, layer_rows

BLUE = "#1f77b4"  # for positive weights
ORANGE = "#e8710a"
MOST_INLINE = (30, 600)  # units in a layer, and weights, that a small drawing can tell apart


def places(net: BaseNetwork) -> np.ndarray:
    """(units, 2): each layer is a column. One that links skip over is lifted out of their way."""
    found = []
    for layer, size in enumerate(net.sizes):
        skipped = any(source < layer <= i for i, source in enumerate(net.structure.sources))
        heights = 0.5 - (np.arange(size) + 0.5) / size
        lift = 0.6 * np.sin(np.pi * layer / (len(net.sizes) - 1)) if skipped else 0
        found += [(layer, (0.6 if skipped else 1) * height + lift) for height in heights]
    return np.array(found)


def links(net: BaseNetwork) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each layer, its uncut weights: the units that they join, and their values."""
    for i, mask in enumerate(net.views("weights", net.mask)):
        sources, targets = np.nonzero(mask)
        sources += net.structure.reads(i).start
        yield sources, targets + net.structure.first_units[i + 1], net.weights[i][mask]


def html_table(rows: list[list[str]]) -> str:
    """The first row is the heading."""
    lines = [
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for row, tag in zip(rows, ["th"] + ["td"] * len(rows), strict=False)
    ]
    return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>"


def as_html(net: BaseNetwork) -> str:
    """The table of layers and, for a small network, a drawing."""
    small = max(net.sizes) <= MOST_INLINE[0] and net.n_weights <= MOST_INLINE[1]
    drawing = _drawing(net) if small else ""
    return f"<div><b>{headline(net)}</b>{drawing}{html_table(layer_rows(net))}</div>"


def _drawing(net: BaseNetwork) -> str:
    margin = 90  # pixels on each side, for names
    width = min(130 * len(net.weights), 700)
    height = max(22 * max(net.sizes), 120)
    x, y = places(net).T
    x = margin + x * width / len(net.weights)
    y = 10 + height * (y.max() - y) / (np.ptp(y) or 1)
    names = list(map(escape, net.names))
    largest = max(abs(weights).max() for weights in net.weights) or 1
    parts = [
        f'<path d="M{x[a]:.0f} {y[a]:.0f}L{x[b]:.0f} {y[b]:.0f}" opacity=".75" '
        f'stroke="{ORANGE if weight < 0 else BLUE}" '
        f'stroke-width="{0.4 + 3 * abs(weight) / largest:.1f}">'
        f"<title>{names[a]} → {names[b]}: {weight:.4g}</title></path>"
        for layer in links(net)
        for a, b, weight in zip(*layer, strict=True)
    ]
    for unit, name in enumerate(names):
        parts.append(
            f'<circle cx="{x[unit]:.0f}" cy="{y[unit]:.0f}" r="7" fill="white" stroke="#555">'
            f"<title>{name}</title></circle>"
        )
        if not net.sizes[0] <= unit < len(names) - net.sizes[-1]:
            shift, anchor = (-12, "end") if unit < net.sizes[0] else (12, "start")
            place = f'x="{x[unit] + shift:.0f}" y="{y[unit] + 4:.0f}" text-anchor="{anchor}"'
            parts.append(f'<text {place} fill="currentColor" font-size="12">{name}</text>')
    return (
        f'<svg viewBox="0 0 {width + 2 * margin} {y.max() + 10:.0f}" width="{width + 2 * margin}" '
        f'style="display:block;max-width:100%;margin:8px 0">{"".join(parts)}</svg>'
    )
