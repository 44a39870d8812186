"""`grow`: build a network unit by unit."""

import math

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.architecture.cascade import DEFAULT_LIMIT, cascade
from neurolet.architecture.constructive import Layer, sequential, tiling, upstart
from neurolet.architecture.hyperplanes import InseparableError
from neurolet.architecture.task import LabelledRows
from neurolet.network.network import Network
from neurolet.network.recording import Recording

CONSTRUCTIVE = {"sequential": sequential, "upstart": upstart, "tiling": tiling}
OUTPUTS = {"sigmoid": "step", "tanh": "sign", "softmax": "softmax"}
DECISIVE = 40  # a softmax sum this far above the rest gives 1, to within rounding


def grow(
    X: ArrayLike,
    y: ArrayLike,
    method: str = "cascade",
    *,
    max_units: int | None = None,
    task: str | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    record: bool = False,
    random_state: checks.RandomState = None,
) -> Network:
    """Grow a network, unit by unit, until it has learned the rows.

    Args:
        X: (rows, inputs) of 0/1, ±1 or real numbers.
        y: (rows,) or (rows, outputs). 0/1 and ±1 are answered in kind. Other labels are listed in
            `net.metadata["classes"]`, and three or more get an output each.
        method: "sequential", "upstart" and "tiling" use threshold units and end with no row wrong.
            "cascade" uses smooth units, gives probabilities and can also do regression.
        max_units: Stop at this many hidden units (cascade: 50 by default). With a limit, equal rows
            that differ in target take their commonest one; without, they are an error.
        task: "classification" or "regression". By default, text and a few whole numbers are
            classes.
        validation: (X, y), for cascade: keep the size that does best on these rows.
        record: Keep a snapshot of each size in the result's `recording`, for `write_replay`.
        random_state: Seeds the search for each unit.

    Returns:
        A network that takes and gives the user's own units.
    """
    checks.one_of("method", method, [*CONSTRUCTIVE, "cascade"])
    if max_units is not None:
        checks.whole("max_units", max_units, 0)
    random = checks.generator(random_state)
    recording = Recording("round") if record else None
    if method == "cascade":
        data = LabelledRows.of(X, y, task)
        held_out = None if validation is None else data.like(*validation)
        limit = DEFAULT_LIMIT if max_units is None else max_units
        net = cascade(data, held_out, limit, random, recording)
    else:
        if validation is not None:
            raise ValueError(
                f'{method} learns every row, so it takes no validation; "cascade" does'
            )
        whole_numbers = np.asarray(y).dtype.kind in "iu"
        data = LabelledRows.of(X, y, task or ("classification" if whole_numbers else None))
        if data.output == "linear":
            raise ValueError(f'{method} learns classes, but y is continuous: use method="cascade"')
        net = data.label(_construct(data, method, max_units, random, recording))
    net.recording = recording
    return net


def _construct(
    data: LabelledRows,
    method: str,
    max_units: int | None,
    random: np.random.Generator,
    recording: Recording | None,
) -> Network:
    rows = _consistent_rows(data, tolerant=max_units is not None)
    X = data.X[rows]
    output = OUTPUTS[data.output]
    limit = math.inf if max_units is None else max_units
    try:
        for step, layers in enumerate(CONSTRUCTIVE[method](X, data.Y[rows] > 0, limit, random)):
            if recording is not None and recording.is_due(step):
                _record(recording, step, layers(), output, X)
    except InseparableError as error:
        raise ValueError(f"{error}, among rows {_listed(rows[error.rows])}: round X") from None
    if recording and recording[-1].step < step:
        _record(recording, step, layers(), output, X)
    return _network(layers(), output, X)


def _record(
    recording: Recording, step: int, layers: list[Layer], output: str, X: np.ndarray
) -> None:
    net = _network(layers, output, X)
    ages = (age for layer in layers[:-1] for age in layer.ages)
    net.names = {f"h{i}": f"h{age}" for i, age in enumerate(ages, 1)}
    recording.add(net, step, f"hidden units: {net.n_hidden:,}")


def _consistent_rows(data: LabelledRows, tolerant: bool) -> np.ndarray:
    """One row for each distinct pattern: the first with that pattern's commonest target."""
    patterns = np.unique(data.X + 0.0, axis=0, return_inverse=True)[1]  # + 0.0 turns -0 into 0
    pairs = np.column_stack([patterns, data.Y])
    _, rows, counts = np.unique(pairs, axis=0, return_index=True, return_counts=True)
    rows = rows[np.lexsort([rows, -counts, patterns[rows]])]
    repeated = np.append(False, np.diff(patterns[rows]) == 0)
    if repeated.any() and not tolerant:
        clashing = np.unique(patterns[rows[repeated]])
        example = np.sort(rows[patterns[rows] == clashing[0]])
        raise ValueError(
            f"rows {_listed(example)} have the same inputs but different targets "
            f"({len(clashing)} such patterns in all), so no network can get every row right: "
            "remove them, or give max_units to follow the majority"
        )
    return np.sort(rows[~repeated])


def _listed(rows: np.ndarray) -> str:
    *first, last = rows[:10].tolist()
    return f"{', '.join(map(str, first))} and {last if len(rows) <= 10 else 'more'}"


def _network(layers: list[Layer], output: str, X: np.ndarray) -> Network:
    sizes = [len(layers[0].weights), *(len(layer.biases) for layer in layers)]
    sources = [0 if layer.reads_all else i for i, layer in enumerate(layers)]
    net = Network(sizes, "step", output, shortcuts=sources, dtype="float64")
    for layer, weights, biases in zip(layers, net.weights, net.biases, strict=True):
        weights[...] = layer.weights
        biases[...] = layer.biases
    net.cut(net.parameters == 0)
    if output == "softmax":
        gain = DECISIVE / max(abs(net.predict(X, raw=True)).min(), 1e-12)
        net.weights[-1][...] *= gain
        net.biases[-1][...] *= gain
    return net
