"""The columns that `neurolet predict` can write beside a prediction."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from neurolet.encoding.encoder import Parsed
from neurolet.estimators.targets import Classes
from neurolet.io.cells import level_of


@dataclass(frozen=True)
class Remarks:
    """What to add. `positive` is the class to catch and to explain, as text."""

    model: Any
    interval: float | None = None
    contributions: bool = False
    reasons: int = 0
    out_of_range: bool = False
    recall: float | None = None
    miss_cost: float | None = None
    positive: str | None = None

    def __post_init__(self) -> None:
        if self.interval is not None and isinstance(self.model.target_, Classes):
            raise ValueError("--interval is for regression; a classifier gives probabilities")

    def added_to(self, predictions: pl.DataFrame, frame: pl.DataFrame) -> pl.DataFrame:
        """`predictions` are those for the rows of `frame`."""
        if self == Remarks(self.model):
            return predictions
        parsed = self.model.encoder_.parse(frame)
        columns = dict[str, Any]()
        if self.recall is not None or self.miss_cost is not None:
            columns |= self._decisions(parsed)
        if self.interval is not None:
            columns |= self._bounds(parsed)
        if self.out_of_range:
            columns |= self._flags(parsed)
        if self.contributions or self.reasons:
            for output, suffix in self._targets():
                columns |= self._reasons(parsed, output, suffix)
        if clash := set(predictions.columns).intersection(columns):
            raise ValueError(f"cannot keep {clash.pop()!r}: the output has a column of that name")
        return predictions.hstack(pl.DataFrame(columns))

    def _targets(self) -> list[tuple[int | None, str]]:
        """Each target's `output` for `contributions`, and the end of its columns' names."""
        target = self.model.target_
        if target.n_outputs == 1 or target.output == "softmax":
            return [(None, "")]
        names = self.model.metadata_.get("file", {}).get("targets") or range(target.n_outputs)
        return [(j, f"_{name}") for j, name in enumerate(names)]

    def _decisions(self, parsed: Parsed) -> dict[str, Any]:
        wishes = {"recall": self.recall, "miss_cost": self.miss_cost}
        model = with_threshold(copy.copy(self.model), self.positive, **wishes)
        answers = model.predict(parsed).reshape(-1, model.target_.n_outputs)
        columns = {f"decision{end}": answers[:, j or 0].tolist() for j, end in self._targets()}
        return columns | {"threshold": np.full(len(answers), model.threshold_)}

    def _bounds(self, parsed: Parsed) -> dict[str, Any]:
        bounds = self.model.predict_interval(parsed, self.interval)
        bounds = bounds.reshape(-1, self.model.target_.n_outputs, 2)
        return {
            side + end: bounds[:, j or 0, k]
            for j, end in self._targets()
            for k, side in enumerate(("lower", "upper"))
        }

    def _flags(self, parsed: Parsed) -> dict[str, Any]:
        flags = sparse.csr_array(self.model.out_of_range(parsed, by_column=True))
        names = self.model.encoder_.columns
        flagged = np.diff(flags.indptr) > 0
        texts: list[str | None] = [None] * len(flagged)
        for row in np.flatnonzero(flagged):
            cells = flags.indices[flags.indptr[row] : flags.indptr[row + 1]]
            texts[row] = "; ".join(names[j].name for j in cells)
        return {"out_of_range": flagged, "out_of_range_columns": pl.Series(texts, dtype=pl.String)}

    def _reasons(self, parsed: Parsed, output: int | None, end: str) -> dict[str, Any]:
        chosen = _label(self.model, self.positive) if output is None else output
        values, baseline, names, explained = self.model.contributions(parsed, output=chosen)
        values = values.toarray() if sparse.issparse(values) else values
        used = [j for j, column in enumerate(self.model.encoder_.columns) if column.used]
        has_classes = isinstance(self.model.target_, Classes) and output is None
        columns: dict[str, Any] = {"explained": explained.tolist()} if has_classes else {}
        columns[f"baseline{end}"] = baseline
        if self.contributions:
            columns |= {f"contribution{end}_{names[j]}": values[:, j] for j in used}
        ranked = np.array(used)[np.argsort(-abs(values[:, used]), axis=1, kind="stable")]
        for place, top in enumerate(ranked.T[: self.reasons], 1):
            columns[f"reason{end}_{place}"] = pl.Series(names).gather(top)
            columns[f"reason{end}_{place}_contribution"] = values[np.arange(len(top)), top]
        return columns


def with_threshold(model: Any, positive: str | None = None, **wanted: Any) -> Any:
    """`choose_threshold`, with the class to catch given as text."""
    if not isinstance(model.target_, Classes):
        raise ValueError("a threshold is for a classifier, but this model predicts numbers")
    return model.choose_threshold(positive=_label(model, positive), **wanted)


def _label(model: Any, text: str | None) -> Any:
    if text is None:
        return None
    labels = {level_of(label): label for label in np.ravel(getattr(model, "classes_", [])).tolist()}
    if text not in labels:
        raise ValueError(f"--positive must be one of the classes {list(labels)[:20]}, not {text!r}")
    return labels[text]
