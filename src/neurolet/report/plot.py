"""`neurolet.plot`. Each plot draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from neurolet import checks
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.report.canvas import INK, ORANGE, Axes, axes, label, legend
from neurolet.report.diagram import network
from neurolet.training.history import History
from neurolet.training.loop import train
from neurolet.training.penalties import Penalty

__all__ = ["activation", "boundary", "descent", "loss", "network"]
MOST_CLASSES = 10  # as many as there are distinct colours


def loss(runs: Any, *, ax: Axes | None = None) -> Axes:
    """Loss by epoch, dashed on validation rows: a `History`, an estimator, or a dict of them."""
    ax = axes(ax)
    lines = []
    names = []
    least = np.inf
    for i, (name, run) in enumerate((runs if isinstance(runs, Mapping) else {"": runs}).items()):
        if not isinstance(run, History):
            run = History(run.loss_curve_, run.validation_curve_)
        for curve, style, rows in (run.loss, "-", ""), (run.validation_loss, "--", "validation"):
            if curve:
                lines += ax.plot(np.arange(len(curve)) + 1, curve, style, color=f"C{i}")
                names.append(f"{name} {rows}".strip() or "training")
                least = min(least, *curve)
    ax.set_yscale("log" if least > 0 else "linear")
    label(ax, "epoch", "loss")
    legend(ax, lines, names)
    return ax


def boundary(model: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """What a network or an estimator answers over the plane of two inputs, with the rows on top."""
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
    scores, classes = _answers(model, rows)
    scores = scores.reshape(*grid[0].shape, -1)
    ax = axes(ax)
    y = None if y is None else np.ravel(y)
    if classes is None:
        filled = ax.contourf(*grid, scores[..., 0], 20, cmap="viridis")
        ax.figure.colorbar(filled, ax=ax, label="prediction")
        colours = {"c": "white"} if y is None else {"c": y, "norm": filled.norm}
        ax.scatter(*points.T, edgecolors=INK, **colours)
    else:
        _draw_classes(ax, grid, scores, classes, points, y)
    label(ax, *names)
    return ax


def _answers(model: Any, rows: np.ndarray) -> tuple[np.ndarray, Sequence[Any] | None]:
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
    ax: Axes, grid: Any, scores: np.ndarray, classes: Sequence[Any], points: np.ndarray, y: Any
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
    name: str, weights: Any = 1.0, biases: Any = 0.0, *, span: float = 5.0, ax: Axes | None = None
) -> Axes:
    """One unit's output, name(weight × x + bias), for each weight with each bias."""
    unit = Network([1, 1, 1], name, dtype="float64")
    x = np.linspace(-1, 1, 601) * checks.number("span", span, positive=True)
    weights = checks.finite("weights", weights, float)
    biases = checks.finite("biases", biases, float)
    ax = axes(ax)
    lines = []
    names = []
    for weight, bias in product(weights.flat, biases.flat):
        unit.weights[0][...] = weight
        unit.biases[0][...] = bias
        lines += ax.plot(x, unit.units(x)[:, 1])
        names.append(f"w = {weight:g}, b = {bias:g}")
    ax.grid(alpha=0.3)
    label(ax, "x", f"{name}(w x + b)")
    legend(ax, lines, names)
    return ax


def descent(
    net: Network,
    X: Any,
    y: Any,
    parameters: tuple[int, int] = (0, 1),
    *,
    starts: Any = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """The loss over two of `net.parameters`, and the paths that training takes across it.

    The other parameters stay fixed, so the paths lie on the surface, and `net` itself is not
    changed. `starts` lists pairs to set out from; `options` go to `train`.
    """
    pair = list(parameters)
    size = len(net.mask)
    if len(pair) != 2 or len(set(pair) & set(np.flatnonzero(net.mask).tolist())) != 2:
        raise ValueError(
            f"parameters must be two uncut places in 0 to {size - 1}, not {parameters}"
        )
    starts = checks.finite("starts", net.parameters[pair] if starts is None else starts, float)
    paths = [_path(net.copy(), X, y, pair, start, options) for start in starts.reshape(-1, 2)]
    grid = np.meshgrid(*(_around(values, 0.3, 60) for values in np.vstack(paths).T))
    ax = axes(ax)
    heights = _surface(net.copy(), X, y, pair, grid, options)
    levels = np.unique(np.quantile(heights, np.linspace(0, 1, 16) ** 1.5))
    if len(levels) > 1:
        from matplotlib.colors import BoundaryNorm

        filled = ax.contourf(*grid, heights, levels, cmap="Blues_r", norm=BoundaryNorm(levels, 256))
        ax.figure.colorbar(filled, ax=ax, label="loss", format="%.3g")
    for path in paths:
        ax.plot(*path.T, ".-", color=ORANGE, markersize=4, linewidth=1)
        ax.plot(*path[0], "o", color="white", markeredgecolor=INK)
        ax.plot(*path[-1], "*", color=ORANGE, markeredgecolor=INK, markersize=13)
    label(ax, *(_parameter_name(net, index) for index in pair))
    return ax


def _path(net: Network, X: Any, y: Any, pair: list[int], start: Any, options: Any) -> np.ndarray:
    net.parameters[pair] = start
    path = [start]
    frozen = np.delete(np.arange(len(net.mask)), pair)
    options = {"optimizer": "sgd", **options}
    train(net, X, y, frozen=frozen, callback=lambda _: path.append(net.parameters[pair]), **options)
    return np.array(path)


def _surface(net: Network, X: Any, y: Any, pair: list[int], grid: Any, options: Any) -> np.ndarray:
    examples = Examples(net, X, y, options.get("loss"), options.get("sample_weight"))
    engine = Engine(net)
    penalty = options.get("penalty")
    penalty = Penalty(penalty) if isinstance(penalty, str) else penalty

    def height(*point: float) -> float:
        net.parameters[pair] = point
        return engine.loss(examples) + (penalty.value(net) if penalty else 0)

    return np.vectorize(height)(*grid)


def _parameter_name(net: Network, index: int) -> str:
    group = next(group for group in net.structure.groups if index < group.stop)
    if group.kind not in ("weights", "biases"):
        return f"parameters[{index}]"
    place = ", ".join(map(str, np.unravel_index(index - group.start, group.shape)))
    return f"{group.kind}[{group.layer - 1}][{place}]"


def _around(values: np.ndarray, margin: float, count: int) -> np.ndarray:
    extra = margin * np.ptp(values) or 1
    return np.linspace(values.min() - extra, values.max() + extra, count)
