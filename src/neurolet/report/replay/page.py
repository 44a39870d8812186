"""`write_replay`: a network's recording as one HTML page."""

import base64
import hashlib
import json
import math
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from string import Template

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks
from neurolet.files import PathLike, replacing
from neurolet.network.base import BaseNetwork, Names, renamed
from neurolet.network.display import places
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.inputs import is_sparse
from neurolet.network.network import Network
from neurolet.network.recording import Recording, Snapshot
from neurolet.network.trace import trace

MAX_UNITS = 300
MAX_PARAMETERS = 10_000
MAX_NUMBERS = 400_000  # parameters in all the frames; more would make the page slow to open
MAX_ROWS = 500  # drawn and offered for choice
MAX_DELTAS = 1500  # of the outputs in those rows, in each frame


@dataclass(frozen=True, repr=False)
class Replay:
    """A page that a notebook shows inline. `html` is its text."""

    html: str

    def _repr_html_(self) -> str:
        style = "width:100%;height:860px;border:0"
        page = escape(self.html)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        return f"Replay({len(self.html):,} characters of HTML)"


def write_replay(
    net: Network,
    X: ArrayLike,
    y: ArrayLike,
    path: PathLike | None = None,
    *,
    names: Names | None = None,
    title: str | None = None,
) -> Replay:
    """Write a page that plays back a network's training, growth or pruning.

    The page needs no server and fetches nothing. It holds up to 500 of the rows.

    Args:
        net: A network from `train`, `grow` or `prune` with `record=True`.
        X: The rows to show, (rows, inputs). A frame's columns name the inputs.
        y: Their targets, as they were given in training.
        path: The HTML file to write. None only returns the page.
        names: In place of the units' own, in any form that `Network.names` takes.
        title: The page's heading.

    Returns:
        The page, which shows inline as the last value of a notebook's cell.
    """
    if not isinstance(net, Network):
        raise TypeError(f"a replay shows a Network, not {type(net).__name__}")
    if not net.recording:
        raise ValueError("this network has no recording: pass record=True to train, grow or prune")
    data = _page_data(net, net.recording, X, y, names)
    folder = files(__package__)
    script = "".join((folder / f"{name}.js").read_text("utf-8") for name in ("network", "views"))
    html = Template((folder / "page.html").read_text("utf-8")).substitute(
        title=escape(title or f"A {'-'.join(map(str, _outline(net)))} network"),
        style=(folder / "page.css").read_text("utf-8"),
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    if path is not None:
        with replacing(path) as draft:
            draft.write_bytes(html.encode(errors="replace"))
    return Replay(html)


def _outline(net: BaseNetwork) -> tuple[int, ...]:
    """A cascade has a layer for each unit, which is too many to list."""
    return (net.sizes[0], net.n_hidden, net.sizes[-1]) if len(net.sizes) > 6 else net.sizes


def _page_data(
    net: Network, recording: Recording, X: ArrayLike, y: ArrayLike, names: Names | None
) -> dict:
    largest = max((shot.network for shot in recording), key=lambda n: n.structure.n_units)
    _check_size(largest)
    columns = getattr(X, "columns", None)
    X = checks.finite("X", X.toarray() if is_sparse(X) else X, float)  # type: ignore[union-attr]
    examples = Examples(net, X, _as_numbers(net, y), recording.loss)
    X = X.reshape(examples.n_rows, -1)
    examples = examples.like(net, X, examples.targets)
    targets = examples.targets.astype(float)
    if targets.shape[1] < net.sizes[-1]:  # class numbers
        targets = np.eye(net.sizes[-1])[targets[:, 0].astype(int)]
    n_shown = min(len(X), MAX_ROWS, max(MAX_DELTAS // net.sizes[-1], 1))
    shown = np.sort(np.random.default_rng(0).choice(len(X), n_shown, replace=False))
    is_classes = net.output == "softmax" or all(len(set(column)) == 2 for column in targets.T)

    # A pruned network no longer knows the names of the units that it lost.
    labels = renamed(net if net.sizes == largest.sizes else largest, names)
    n_inputs = net.sizes[0]
    if columns is not None and labels[:n_inputs] == tuple(f"x{i + 1}" for i in range(n_inputs)):
        labels = (*map(str, columns), *labels[n_inputs:])
    slots = {name: slot for slot, name in enumerate(largest.names)}

    def frame(shot: Snapshot) -> dict:
        then = shot.network
        outputs = then.predict(X)
        wrong = _count_wrong(outputs, targets, then.output) if is_classes else None
        found = {"step": shot.step, "caption": shot.caption, "wrong": wrong, **_weights(then)}
        found["slots"] = [slots[name] for name in then.names]
        if {"step", "sign"}.isdisjoint(then.activations):
            found["loss"] = _listed(Engine(then).loss(examples), 6)
            deltas = trace(then, X[shown], examples.targets[shown], examples.loss).deltas
            found["deltas"] = _listed(deltas[-1], 5)
        else:
            found["loss"] = _listed(np.mean((outputs - targets) ** 2), 6)
        return found

    n_frames = min(len(recording), MAX_NUMBERS // len(largest.mask))
    kept = np.linspace(0, len(recording) - 1, n_frames).round().astype(int)
    return {
        "unit": recording.unit,
        "lossName": examples.loss.name.replace("_", " "),
        "names": labels,
        "sizes": largest.sizes,
        "places": _listed(places(largest), 4),
        "axes": _most_influential(net, X[shown]),
        "isClasses": is_classes,
        "classes": list(map(str, net.metadata.get("classes", []))),
        "nRows": len(X),
        "rowNumbers": shown.tolist(),
        "X": X[shown].tolist(),
        "Y": _listed(targets[shown], 8),
        "targetRanges": _listed(np.array([targets.min(axis=0), targets.max(axis=0)]).T, 8),
        "frames": [frame(recording[i]) for i in kept],
    }


def _check_size(net: BaseNetwork) -> None:
    if net.stage.tables:
        raise ValueError("a replay cannot show a network with look-ups in its input stage")
    if net.structure.n_units > MAX_UNITS or net.n_parameters > MAX_PARAMETERS:
        raise ValueError(
            f"a replay can show {MAX_UNITS:,} units and {MAX_PARAMETERS:,} parameters, but this "
            f"network has {net.structure.n_units:,} and {net.n_parameters:,}"
        )


def _as_numbers(net: Network, y: ArrayLike) -> ArrayLike:
    """A grown network lists the labels that its outputs stand for."""
    numbers = {label: number for number, label in enumerate(net.metadata.get("classes", []))}
    labels = np.ravel(y).tolist()
    return [numbers[label] for label in labels] if set(labels) <= numbers.keys() else y


def _most_influential(net: Network, X: np.ndarray) -> list[int]:
    """The two inputs, in order, whose replacement by their means changes the outputs most."""
    outputs = net.predict(X)
    changes = [
        abs(net.predict(np.where(one, X.mean(axis=0), X)) - outputs).sum()
        for one in np.eye(X.shape[1], dtype=bool)
    ]
    return sorted(np.argsort(changes)[-2:].tolist())


def _count_wrong(outputs: np.ndarray, targets: np.ndarray, output: str) -> int:
    if output == "softmax":
        return int(np.sum(outputs.argmax(axis=1) != targets.argmax(axis=1)))
    middle = (targets.min(axis=0) + targets.max(axis=0)) / 2
    return int(np.sum(((outputs >= middle) != (targets > middle)).any(axis=1)))


def _weights(net: BaseNetwork) -> dict:
    """Each unit's weights and then its bias, with None for those that are cut."""
    digits = 9 if net.dtype == np.float32 else 17
    values = np.where(net.mask, net.parameters, np.nan)
    parts = zip(net.views("weights", values), net.views("biases", values), strict=True)
    layers = [
        {
            "activation": net.activations[i],
            "firstSource": net.structure.reads(i).start,
            "units": _listed(np.vstack(part).T, digits),
        }
        for i, part in enumerate(parts)
    ]
    gains = {layer: _listed(gains, digits) for layer, gains in net.gains.items()}
    return {"layers": layers, "gains": gains}


def _listed(values: np.ndarray | float, digits: int) -> object:
    """Nested lists of short numbers. JSON has no NaN or infinity, so those become None."""
    flat = [
        float(f"{x:.{digits}g}") if math.isfinite(x) else None for x in np.ravel(values).tolist()
    ]
    return np.array(flat, object).reshape(np.shape(values)).tolist()
