"""Drawing a network: its units, weights and biases."""

import numpy as np

from neurolet.network import display
from neurolet.network.base import Names, renamed
from neurolet.network.display import BLUE, ORANGE
from neurolet.network.network import Network
from neurolet.report.canvas import AS_TYPED, INK, Axes, axes

MOST_WEIGHTS = 20_000
MOST_UNITS = 1_000
MOST_NUMBERED = 24  # weights; more numbers than that would cover one another
MOST_NAMED = 40  # units in a layer


def network(
    net: Network, names: Names | None = None, *, bias_units: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw a network. Blue lines are positive weights, orange negative; the wider, the larger.

    A small network also shows each weight on its line, and each bias in its unit.

    Args:
        net: The network.
        names: In place of the units' own, in any form that `Network.names` takes. Hidden units show
            theirs if they have been given one.
        bias_units: Draw the biases as weights from a unit that always gives 1.
        ax: The Matplotlib axes to draw on; by default, a new figure's.

    Returns:
        The axes.
    """
    if not isinstance(net, Network):
        raise TypeError(
            f"this draws a Network, such as model.networks_[0], not {type(net).__name__}"
        )
    structure = net.structure
    labels = renamed(net, names)
    tallest = max(net.sizes)
    if net.n_weights > MOST_WEIGHTS or structure.n_units > MOST_UNITS:
        raise ValueError(
            f"a drawing can show {MOST_WEIGHTS:,} weights and {MOST_UNITS:,} units, but this "
            f"network has {net.n_weights:,} and {structure.n_units:,}: print it instead"
        )
    width, height = np.clip([2.2 * len(net.sizes), 0.8 * tallest + 1], 3.5, [14, 9])
    ax = axes(ax, (width, height))
    places = display.places(net)
    numbered = net.n_weights <= MOST_NUMBERED and tallest <= 8
    diameter = 30 if numbered else min(18, 30 * height / tallest)
    circles = {"s": diameter**2, "edgecolors": INK, "zorder": 3, "clip_on": False}
    inside = {"ha": "center", "va": "center", "fontsize": 8, "zorder": 4}
    links = [(places[a], places[b], weights) for a, b, weights in display.links(net)]
    for i, present in enumerate(net.views("biases", net.mask)):
        ends = places[structure.units(i + 1)][present]
        biases = net.biases[i][present]
        if bias_units and len(ends):
            start = (i + 0.25, places[:, 1].min() - 0.25)
            links.append((np.tile(start, (len(ends), 1)), ends, biases))
            ax.scatter(*start, c="0.9", marker="s", **circles)
            ax.text(*start, "+1", **inside)
        elif numbered:
            for place, bias in zip(ends, biases, strict=True):
                ax.text(*place, f"{bias:.2g}", **inside)
    _draw_links(ax, links, numbered)
    ax.scatter(*places.T, c="white", **circles)
    for layer, size in enumerate(net.sizes):
        side = -1 if layer == 0 else int(layer == len(net.weights))  # 0 is above, for hidden units
        for unit in range(structure.n_units)[structure.units(layer)] if size <= MOST_NAMED else ():
            if side or labels[unit] != f"h{unit - net.sizes[0] + 1}":
                offset = (diameter / 2 + 4) * np.array([side, not side])
                align = {
                    "ha": ("right", "center", "left")[side + 1],
                    "va": "center" if side else "bottom",
                }
                ax.annotate(
                    labels[unit],
                    places[unit],
                    offset,
                    textcoords="offset points",
                    **align,
                    **AS_TYPED,
                )
    ax.set_xticks(range(len(net.sizes)), ["input", *net.activations])
    ax.set(yticks=[], xlim=(-0.3, len(net.sizes) - 0.7), frame_on=False)
    ax.margins(y=0.15)
    ax.tick_params(length=0)
    return ax


def _draw_links(ax: Axes, links: list, numbered: bool) -> None:
    from matplotlib.collections import LineCollection

    sizes = abs(np.concatenate([values for *_, values in links]))
    largest = sizes.max(initial=0) or 1
    for starts, ends, values in links:
        colours = np.where(values < 0, ORANGE, BLUE)
        widths = (0.3 + 2.7 * abs(values) / largest) * min(1, 20 / np.sqrt(len(sizes) + 1))
        lines = list(np.stack([starts, ends], axis=1))
        ax.add_collection(LineCollection(lines, colors=colours, linewidths=widths, alpha=0.75))
        if numbered:
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            spots = 0.7 * starts + 0.3 * ends  # not halfway, where lines cross
            for spot, value in zip(spots, values, strict=True):
                ax.text(*spot, f"{value:.2g}", ha="center", va="center", fontsize=8, bbox=box)
