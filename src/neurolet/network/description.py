"""A network in words: its summary and its equations."""

from collections.abc import Iterable, Sequence

import numpy as np

from neurolet import checks
from neurolet.network.base import BaseNetwork, Names, renamed

MOST_IN_EQUATIONS = 1_000  # parameters


def table(rows: Sequence[Sequence[object]]) -> str:
    """Text in aligned columns: the first to the left, the rest to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def headline(net: BaseNetwork) -> str:
    return (
        f"Network({'-'.join(map(str, net.sizes))}, {net.n_weights:,} weights, "
        f"{net.n_biases:,} biases, {net.n_parameters:,} parameters)"
    )


def summary(net: BaseNetwork) -> str:
    return f"{headline(net)}\n{table(layer_rows(net))}"


def layer_rows(net: BaseNetwork) -> list[list[str]]:
    counts = np.zeros((len(net.sizes), 3), int)  # weights, biases, all
    for group in net.structure.groups:
        which = [group.kind == "weights", group.kind == "biases", 1]
        counts[group.layer] += np.count_nonzero(group.of(net.mask)) * np.array(which)
    reads = [f"{s}-{i}" if s < i else str(s) for i, s in enumerate(net.structure.sources)]
    layers = zip(net.sizes, ["input", *net.activations], ["", *reads], counts, strict=True)
    rows = [
        [str(i), str(size), activation, sources, *(f"{count:,}" for count in own)]
        for i, (size, activation, sources, own) in enumerate(layers)
    ]
    heading = ["layer", "units", "activation", "reads", "weights", "biases", "parameters"]
    return [heading, *rows]


def equations(net: BaseNetwork, names: Names | None, digits: int) -> str:
    if net.stage.tables:
        raise ValueError("a network with look-ups has no equations, but its estimator may")
    check_size(net.n_parameters, digits, "use summary()")
    return "\n".join(equation_lines(net, renamed(net, names), digits))


def check_size(n_parameters: int, digits: int, advice: str) -> None:
    checks.whole("digits", digits)
    if n_parameters > MOST_IN_EQUATIONS:
        raise ValueError(
            f"equations are for up to {MOST_IN_EQUATIONS:,} parameters, "
            f"but there are {n_parameters:,}: {advice}"
        )


def equation_lines(net: BaseNetwork, units: Sequence[str], digits: int) -> list[str]:
    structure = net.structure
    lines = []
    gains = np.ones(structure.n_units)
    gains[: net.sizes[0]] = net.gains.get(0, 1)
    for i, activation in enumerate(net.activations):
        reads = structure.reads(i)
        own = units[structure.units(i + 1)]
        matrix = np.vstack([net.weights[i] * gains[reads, None], net.biases[i]])
        sums = [sum_text(zip(row, [*units[reads], ""], strict=True), digits) for row in matrix.T]
        lines += _activated(own, sums, activation, net.gains.get(i + 1, np.empty(0)), digits)
    return lines


def sum_text(terms: Iterable[tuple[float, str]], digits: int) -> str:
    text = ""
    for weight, name in terms:
        if weight:
            size = f"{abs(weight):.{digits}g}"
            term = size if not name else name if size == "1" else f"{size}*{name}"
            text += f" {'-' if weight < 0 else '+'} {term}"
    return ("-" if text.startswith(" -") else "") + (text[3:] or "0")


def _activated(
    names: Sequence[str], sums: list[str], activation: str, gains: np.ndarray, digits: int
) -> list[str]:
    """A layer's lines. Where a sum is used more than once, it gets a line and a name of its own."""
    if activation not in ("softmax", "gained_silu"):
        form = "{} = {}" if activation == "linear" else f"{{}} = {activation}({{}})"
        return list(map(form.format, names, sums))
    zs = [f"z_{name}" for name in names]
    lines = list(map("{} = {}".format, zs, sums))
    if activation == "softmax":
        return [*lines, f"{', '.join(names)} = softmax([{', '.join(zs)}])"]
    return lines + [
        f"{name} = {sum_text([(1 - gain, z), (gain, f'silu({z})')], digits)}"
        for name, z, gain in zip(names, zs, gains, strict=True)
    ]
