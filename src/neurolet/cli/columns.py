"""The columns that `neurolet predict` writes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from neurolet.encoding.encoder import Parsed
from neurolet.encoding.lagged import MOST_LAGS, Lagged
from neurolet.explain.alarms import score_contributions
from neurolet.explain.assessment import predict_interval
from neurolet.explain.contributions import contributions
from neurolet.explain.ranges import out_of_range
from neurolet.heads.head import Head
from neurolet.io.cells import level_of
from neurolet.io.streaming import Chunk
from neurolet.model.fitted import FittedModel
from neurolet.model.rows import concatenate, take

Columns = Iterator[tuple[str, np.ndarray | pl.Series | list]]


class Answers(NamedTuple):
    """What to write. `deciding` has another threshold, and `positive` is the class to explain."""

    model: FittedModel
    interval: float | None
    contributions: bool
    reasons: int
    out_of_range: bool
    deciding: Head | None
    positive: object

    def for_chunks(self, chunks: Iterator[Chunk]) -> Iterator[pl.DataFrame]:
        encoder = self.model.encoder
        earlier: list[Parsed] = []  # the last chunk's end, for a model that reads the rows before
        for chunk in chunks:
            with chunk.in_errors():
                parsed = encoder.parse(chunk.frame)
                if encoder.block(Lagged):
                    parsed = concatenate([*earlier, parsed])
                    earlier = [take(parsed, slice(-MOST_LAGS, None))]
                answers = pl.DataFrame(dict(self._columns(parsed))).tail(len(chunk.frame))
            if clash := set(chunk.verbatim.columns).intersection(answers.columns):
                name = clash.pop()
                raise ValueError(f"cannot keep {name!r}: the output has a column of that name")
            yield pl.DataFrame(chunk.verbatim.to_dict() | answers.to_dict())

    def _columns(self, parsed: Parsed) -> Columns:
        model = self.model
        head = model.head
        logits = model.logits(parsed)
        yield from self._by_target("prediction", self._as_in_training(head.decode(logits)))
        if head.task == "classification":
            names = [f"_{_spelled(model, label)}" for label in head.classes] or self._suffixes()
            chances = head.values(logits).astype(model.ensemble.dtype)
            yield from zip((f"probability{name}" for name in names), chances.T, strict=True)
        if head.task == "detection":
            yield "score", head.values(logits)[:, 0]
        if self.deciding:
            yield from self._by_target(
                "decision", self._as_in_training(self.deciding.decode(logits))
            )
            yield "threshold", np.full(len(logits), vars(self.deciding)["threshold"])
        if self.interval is not None:
            bounds = predict_interval(model, parsed, self.interval)
            sides = (
                self._by_target("lower", bounds[..., 0]),
                self._by_target("upper", bounds[..., 1]),
            )
            yield from (column for pair in zip(*sides, strict=True) for column in pair)
        if self.out_of_range:
            yield from self._flags(parsed)
        if self.contributions or self.reasons:
            for j, suffix in enumerate(self._suffixes()):
                yield from self._reasons(parsed, j if suffix else self.positive, suffix)

    def _as_in_training(self, labels: np.ndarray) -> np.ndarray:
        """Classes that were read as numbers or booleans, as their file spelled them."""
        spellings = self.model.schema.labels
        if not spellings or (labels.dtype != bool and [*spellings] == [*spellings.values()]):
            return labels
        distinct, index = np.unique(labels, return_inverse=True)
        return np.array([_spelled(self.model, label) for label in distinct], object)[index]

    def _suffixes(self) -> list[str]:
        """The end of each target's columns' names."""
        head = self.model.head
        if head.classes or len(head.labels) == 1:
            return [""]
        return [f"_{name}" for name in self.model.schema.targets or range(head.n_outputs)]

    def _by_target(self, name: str, values: np.ndarray) -> Columns:
        for suffix, column in zip(self._suffixes(), values.reshape(len(values), -1).T, strict=True):
            yield name + suffix, column.tolist() if column.dtype.kind in "OT" else column

    def _flags(self, parsed: Parsed) -> Columns:
        names: list[list[str]] = [[] for _ in parsed.numbers]
        for row, j in zip(*out_of_range(self.model, parsed, True).nonzero(), strict=True):
            names[row].append(self.model.encoder.columns[j].name)
        yield "out_of_range", list(map(bool, names))
        yield (
            "out_of_range_columns",
            pl.Series(["; ".join(n) or None for n in names], dtype=pl.String),
        )

    def _reasons(self, parsed: Parsed, output: object, suffix: str) -> Columns:
        if self.model.head.task == "detection":
            values, baseline, names, explained = score_contributions(self.model, parsed)
        else:
            values, baseline, names, explained = contributions(self.model, parsed, output=output)
        values = values if isinstance(values, np.ndarray) else values.toarray()
        used = np.flatnonzero([column.used for column in self.model.encoder.columns])
        if self.model.head.classes:
            yield "explained", self._as_in_training(explained).tolist()
        yield f"baseline{suffix}", baseline
        if self.contributions:
            yield from ((f"contribution{suffix}_{names[j]}", values[:, j]) for j in used)
        ranked = used[np.argsort(-abs(values[:, used]), axis=1, kind="stable")]
        for place, top in enumerate(ranked.T[: self.reasons], 1):
            yield f"reason{suffix}_{place}", pl.Series(names).gather(top)
            yield f"reason{suffix}_{place}_contribution", values[np.arange(len(top)), top]


def _spelled(model: FittedModel, label: object) -> str:
    return model.schema.labels.get(level_of(label), level_of(label))


def label_of(model: FittedModel, text: str | None) -> object:
    """The class that --positive names."""
    labels = {_spelled(model, label): label for label in model.head.classes}
    labels |= {level_of(label): label for label in model.head.classes}
    if text is not None and text not in labels:
        raise ValueError(f"--positive must be one of the classes {list(labels)[:20]}, not {text!r}")
    return None if text is None else labels[text]
