"""`neurolet.plot`. Each plot draws on `ax`, or on a new figure, and returns the axes."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.network.display import ORANGE
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.inputs import Features
from neurolet.network.network import Network
from neurolet.report.canvas import INK, Axes, axes, label, legend
from neurolet.report.diagram import network
from neurolet.training.history import History
from neurolet.training.loop import train
from neurolet.training.penalties import choose_penalty

__all__ = ["activation", "boundary", "descent", "loss", "network"]
MOST_CLASSES = 10  # as many as there are distinct colours


def loss(runs: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the loss by epoch, dashed for validation rows.

    Args:
        runs: A `History`, a fitted estimator, or a dict of them by name.
        ax: The Matplotlib axes to draw on; by default, a new figure's.

    Returns:
        The axes.
    """
    ax = axes(ax)
    lines = []
    names = []
    least = np.inf
    for name, run in (runs if isinstance(runs, Mapping) else {"": runs}).items():
        colour = None  # the next in the cycle, and then the same for the validation rows
        if not isinstance(run, History):
            run = History(run.loss_curve_, run.validation_curve_)
        for curve, style, rows in (run.loss, "-", ""), (run.validation_loss, "--", "validation"):
            if curve:
                lines += ax.plot(np.arange(len(curve)) + 1, curve, style, color=colour)
                colour = lines[-1].get_color()
                names.append(f"{name} {rows}".strip() or "training")
                least = min(least, *curve)
    ax.set_yscale("log" if least > 0 else "linear")
    label(ax, "epoch", "loss")
    legend(ax, lines, names)
    return ax


def boundary(
    model: Any, X: ArrayLike, y: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw what a model answers over the plane of two inputs, with the rows on top.

    Args:
        model: A network or a fitted estimator.
        X: (rows, 2).
        y: (rows,), to colour the rows by.
        ax: The Matplotlib axes to draw on; by default, a new figure's.

    Returns:
        The axes.
    """
    points = checks.finite("X", X, float)
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise ValueError(f"a boundary needs rows of 2 columns, but X has shape {points.shape}")
    if y is not None and np.size(y) != len(points):
        raise ValueError(f"y must hold one value for each of {len(points)} rows, not {np.shape(y)}")
    names = list(map(str, getattr(X, "columns", ["x1", "x2"])))
    grid = np.meshgrid(*(_around(column, 0.15, 300) for column in points.T))
    rows = np.stack(grid, axis=-1).reshape(-1, 2)
    if hasattr(X, "columns") and hasattr(model, "feature_names_in_"):
        rows = rows[:, [names.index(name) for name in model.feature_names_in_]]
    with warnings.catch_warnings():
        # The grid's columns are already in the model's order.
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        scores, classes = _answers(model, rows)
    scores = scores.reshape(*grid[0].shape, -1)
    ax = axes(ax)
    targets = None if y is None else np.ravel(y)
    if classes is None:
        filled = ax.contourf(*grid, scores[..., 0], 20, cmap="viridis")
        ax.figure.colorbar(filled, ax=ax, label="prediction")
        colours = {"c": "white"} if y is None else {"c": targets, "norm": filled.norm}
        ax.scatter(*points.T, edgecolors=INK, **colours)
    else:
        _draw_classes(ax, grid, scores, classes, points, targets)
    label(ax, *names)
    return ax


def _answers(model: Any, rows: np.ndarray) -> tuple[np.ndarray, Sequence | None]:
    """Each class's score, and the classes; or else one number a row, and None."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(rows), model.classes_
    outputs = model.predict(rows).reshape(len(rows), -1)
    output = model.output if isinstance(model, Network) else None
    if output and outputs.shape[1] > 1:
        return outputs, range(outputs.shape[1])
    if output in ("step", "sigmoid"):
        return np.hstack([1 - outputs, outputs]), [0, 1]
    if output in ("sign", "tanh"):
        return np.hstack([1 - outputs, 1 + outputs]) / 2, [-1, 1]
    if outputs.shape[1] > 1:
        raise ValueError(f"a boundary shows one target, but the model has {outputs.shape[1]}")
    return outputs, None


def _draw_classes(
    ax: Axes,
    grid: Sequence,
    scores: np.ndarray,
    classes: Sequence,
    points: np.ndarray,
    y: np.ndarray | None,
) -> None:
    from matplotlib.colors import to_rgba_array

    if len(classes) > MOST_CLASSES:
        raise ValueError(f"a boundary shows at most {MOST_CLASSES} classes, not {len(classes)}")
    colours = to_rgba_array([f"C{k}" for k in range(len(classes))])
    winners = scores.argmax(axis=-1)
    image = colours[winners]
    ranked = np.sort(scores, axis=-1)
    image[..., 3] = 0.08 + 0.3 * np.clip(ranked[..., -1] - ranked[..., -2], 0, 1)
    extent = [end for axis in grid for end in (axis.min(), axis.max())]
    ax.imshow(image, origin="lower", extent=extent, aspect="auto")
    for k in np.unique(winners)[1:]:
        lead = scores[..., k] - np.delete(scores, k, axis=-1).max(axis=-1)
        ax.contour(*grid, lead, [0], colors=INK, linewidths=1)
    members = [np.zeros(len(points), bool) if y is None else y == name for name in classes]
    ax.scatter(*points[~np.any(members, axis=0)].T, c="white", edgecolors=INK)
    dots = [
        ax.scatter(*points[rows].T, color=colour, edgecolors="white", linewidths=0.6)
        for rows, colour in zip(members, colours, strict=True)
    ]
    legend(ax, dots, classes)


def activation(
    name: str | Sequence[str],
    weights: ArrayLike = 1.0,
    biases: ArrayLike = 0.0,
    *,
    span: float = 5.0,
    ax: Axes | None = None,
) -> Axes:
    """Draw one unit's output, name(weight × x + bias), for each weight with each bias.

    Args:
        name: An activation, or several.
        weights: One number or several.
        biases: One number or several.
        span: x runs from -span to span.
        ax: The Matplotlib axes to draw on; by default, a new figure's.

    Returns:
        The axes.
    """
    x = np.linspace(-1, 1, 601) * checks.number("span", span, positive=True)
    weights = checks.finite("weights", weights, float)
    biases = checks.finite("biases", biases, float)
    ax = axes(ax)
    lines = []
    names = []
    for one, weight, bias in product(np.ravel(name).tolist(), weights.flat, biases.flat):
        unit = Network([1, 1, 1], one, dtype="float64")
        unit.weights[0][...] = weight
        unit.biases[0][...] = bias
        lines += ax.plot(x, unit.units(x)[:, 1])
        names.append(f"{one}, w = {weight:g}, b = {bias:g}")
    ax.grid(alpha=0.3)
    label(ax, "x", "f(w x + b)")
    legend(ax, lines, names)
    return ax


def descent(
    net: Network,
    X: Features,
    y: ArrayLike,
    parameters: int | Sequence[int] | None = None,
    *,
    starts: ArrayLike | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw the loss over one or two parameters, and the paths that training takes across it.

    Args:
        net: The network, which is not changed. Its other parameters stay fixed.
        X: Rows, as for `train`.
        y: Their targets.
        parameters: One or two indices into `net.parameters`; by default, the first two uncut.
        starts: Values to set out from, (paths, parameters); by default, the network's own.
        ax: The Matplotlib axes to draw on; by default, a new figure's.
        **options: For `train`; by default, 100 epochs of SGD.

    Returns:
        The axes.
    """
    uncut = np.flatnonzero(net.mask).tolist()
    chosen = uncut[:2] if parameters is None else np.ravel(parameters).tolist()
    if len(chosen) not in (1, 2) or len(set(chosen) & set(uncut)) != len(chosen):
        raise ValueError(
            f"parameters must be one or two uncut places in 0 to {len(net.mask) - 1}, "
            f"not {parameters}"
        )
    starts = checks.finite("starts", net.parameters[chosen] if starts is None else starts, float)
    starts = starts.reshape(-1, len(chosen))
    paths = [_path(net.copy(), X, y, chosen, start, options) for start in starts]
    n_points = 300 if len(chosen) == 1 else 60
    grid = np.meshgrid(*(_around(values, 0.3, n_points) for values in np.vstack(paths).T))
    height = _surface(net.copy(), X, y, chosen, options)
    names = [_parameter_name(net, index) for index in chosen]
    ax = axes(ax)
    if len(chosen) == 1:
        ax.plot(grid[0], height(grid[0]))
        paths = [np.hstack([path, height(path)]) for path in paths]
        names.append("loss")
    else:
        _draw_contours(ax, grid, height(*grid))
    for path in paths:
        ax.plot(*path.T, ".-", color=ORANGE, markersize=4, linewidth=1)
        ax.plot(*path[0], "o", color="white", markeredgecolor=INK)
        ax.plot(*path[-1], "*", color=ORANGE, markeredgecolor=INK, markersize=13)
    label(ax, *names)
    return ax


def _draw_contours(ax: Axes, grid: Sequence, heights: np.ndarray) -> None:
    levels = np.unique(np.quantile(heights, np.linspace(0, 1, 16) ** 1.5))
    if len(levels) > 1:
        from matplotlib.colors import BoundaryNorm

        filled = ax.contourf(*grid, heights, levels, cmap="Blues_r", norm=BoundaryNorm(levels, 256))
        ax.figure.colorbar(filled, ax=ax, label="loss", format="%.3g")


def _path(
    net: Network, X: Features, y: ArrayLike, chosen: list[int], start: np.ndarray, options: dict
) -> np.ndarray:
    net.parameters[chosen] = start
    path = [start]
    frozen = np.delete(np.arange(len(net.mask)), chosen)
    options = {"optimizer": "sgd", "epochs": 100, **options}
    train(
        net, X, y, frozen=frozen, callback=lambda _: path.append(net.parameters[chosen]), **options
    )
    return np.array(path)


def _surface(
    net: Network, X: Features, y: ArrayLike, chosen: list[int], options: dict
) -> np.vectorize:
    examples = Examples(net, X, y, options.get("loss"), options.get("sample_weight"))
    engine = Engine(net)
    penalty = choose_penalty(options.get("penalty"))

    def height(*point: float) -> float:
        net.parameters[chosen] = point
        return engine.loss(examples) + (penalty.value(net) if penalty else 0)

    return np.vectorize(height)


def _parameter_name(net: Network, index: int) -> str:
    group = next(group for group in net.structure.groups if index < group.stop)
    if group.kind not in ("weights", "biases"):
        return f"parameters[{index}]"
    place = ", ".join(map(str, np.unravel_index(index - group.start, group.shape)))
    return f"{group.kind}[{group.layer - 1}][{place}]"


def _around(values: np.ndarray, margin: float, count: int) -> np.ndarray:
    extra = margin * np.ptp(values) or 1
    return np.linspace(values.min() - extra, values.max() + extra, count)
