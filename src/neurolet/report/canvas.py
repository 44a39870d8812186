"""What the plots share."""

from collections.abc import Sequence
from typing import Any

from neurolet.extras import require

Axes = Any  # matplotlib's, which is optional
INK = "#222222"
AS_TYPED = {"parse_math": False, "usetex": False}  # a name such as "$ in $" is not a formula


def axes(ax: Axes | None, size: tuple[float, float] = (6, 4.5)) -> Axes:
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]


def label(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, **AS_TYPED)
    ax.set_ylabel(y, **AS_TYPED)


def legend(ax: Axes, handles: Sequence, labels: Sequence) -> None:
    """Add entries to the legend, after any that earlier plots on these axes put there."""
    if earlier := ax.get_legend():
        handles = [*earlier.legend_handles, *handles]
        labels = [*(text.get_text() for text in earlier.get_texts()), *labels]
    # set afterwards, because matplotlib leaves out a label that starts with an underscore
    texts = ax.legend(handles, ["text"] * len(handles), fontsize="small").get_texts()
    for text, words in zip(texts, labels, strict=True):
        text.set(text=str(words), **AS_TYPED)
