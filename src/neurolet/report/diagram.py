"""Drawing a network: its units, weights and biases."""

from collections.abc import Sequence

import numpy as np

from neurolet.network.description import unit_names
from neurolet.network.network import Network
from neurolet.report.canvas import AS_TYPED, BLUE, INK, ORANGE, Axes, axes

MOST_WEIGHTS = 20_000
MOST_UNITS = 1_000
MOST_NUMBERED = 24  # weights; more numbers than that would cover one another
MOST_NAMED = 40  # units in a layer


def network(net: Network, names: Sequence[str] | None = None, *, ax: Axes | None = None) -> Axes:
    """Blue lines are positive weights and orange ones negative; the wider, the larger.

    A small network also shows each weight on its line and each bias in its unit.
    """
    if not isinstance(net, Network):
        raise TypeError(
            f"this draws a Network, such as model.networks_[0], not {type(net).__name__}"
        )
    structure = net.structure
    labels = unit_names(net.sizes, names)
    tallest = max(net.sizes)
    if net.n_weights > MOST_WEIGHTS or structure.n_units > MOST_UNITS:
        raise ValueError(
            f"a drawing can show {MOST_WEIGHTS:,} weights and {MOST_UNITS:,} units, but this "
            f"network has {net.n_weights:,} and {structure.n_units:,}: print it instead"
        )
    width, height = np.clip([2.2 * len(net.sizes), 0.8 * tallest + 1], 3.5, [14, 9])
    ax = axes(ax, (width, height))
    places = _places(net)
    numbered = net.n_weights <= MOST_NUMBERED and tallest <= 8
    _draw_weights(ax, net, places, numbered)
    diameter = 30 if numbered else min(18, 30 * height / tallest)
    ax.scatter(*places.T, s=diameter**2, c="white", edgecolors=INK, zorder=3, clip_on=False)
    if numbered:
        for place, bias in zip(places[net.sizes[0] :], np.hstack(net.biases), strict=True):
            ax.text(*place, f"{bias:.2g}", ha="center", va="center", fontsize=8, zorder=4)
    for layer, side, align in ((0, -1, "right"), (len(net.sizes) - 1, 1, "left")):
        units = range(*structure.first_units[layer : layer + 2])
        for unit in units if len(units) <= MOST_NAMED else ():
            offset = {"xytext": (side * (diameter / 2 + 4), 0), "textcoords": "offset points"}
            ax.annotate(labels[unit], places[unit], ha=align, va="center", **offset, **AS_TYPED)
    ax.set_xticks(range(len(net.sizes)), ["input", *net.activations])
    ax.set(yticks=[], xlim=(-0.3, len(net.sizes) - 0.7), frame_on=False)
    ax.margins(y=0.15)
    ax.tick_params(length=0)
    return ax


def _places(net: Network) -> np.ndarray:
    """(units, 2): each layer is a column. One that links skip over is lifted out of their way."""
    places = []
    for layer, size in enumerate(net.sizes):
        skipped = any(source < layer <= i for i, source in enumerate(net.structure.sources))
        heights = 0.5 - (np.arange(size) + 0.5) / size
        lift = 0.6 * np.sin(np.pi * layer / (len(net.sizes) - 1)) if skipped else 0
        places += [(layer, (0.6 if skipped else 1) * height + lift) for height in heights]
    return np.array(places)


def _draw_weights(ax: Axes, net: Network, places: np.ndarray, numbered: bool) -> None:
    from matplotlib.collections import LineCollection

    largest = max(abs(weights).max() for weights in net.weights) or 1
    for i, mask in enumerate(net.views("weights", net.mask)):
        sources, units = np.nonzero(mask)
        values = net.weights[i][mask]
        starts = places[net.structure.reads(i).start + sources]
        ends = places[net.structure.first_units[i + 1] + units]
        colours = np.where(values < 0, ORANGE, BLUE)
        widths = (0.3 + 2.7 * abs(values) / largest) * min(1, 20 / np.sqrt(net.n_weights + 1))
        lines = list(np.stack([starts, ends], axis=1))
        ax.add_collection(LineCollection(lines, colors=colours, linewidths=widths, alpha=0.75))
        if numbered:
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            spots = 0.7 * starts + 0.3 * ends  # not halfway, where lines cross
            for spot, value in zip(spots, values, strict=True):
                ax.text(*spot, f"{value:.2g}", ha="center", va="center", fontsize=8, bbox=box)
