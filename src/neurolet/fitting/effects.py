"""Learning words, rare levels and their pairs by ridge regression, before any network trains.

Left to itself, a network learns such inputs by heart long before it has learned the rest. So each
column's effect is estimated first, shrunk by how rarely each level or word was seen. The networks
train on those few numbers, each row's from a fit without that row's fold. Afterwards the effects
become look-up tables of each member, which is then an ordinary network on the model's encoder.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, zip_longest

import numpy as np
import scipy

from neurolet.encoding.categories import Embedding
from neurolet.encoding.crosses import Cross
from neurolet.encoding.encoder import Encoder, Parsed
from neurolet.encoding.numbers import Scaled
from neurolet.encoding.summary import row_hashes
from neurolet.encoding.words import Words
from neurolet.fitting.ridge import N_FOLDS
from neurolet.io.column import Column
from neurolet.io.kinds import NUMBER
from neurolet.model.ensemble import Ensemble, Member
from neurolet.model.rows import Rows
from neurolet.network.inputs import InputStage
from neurolet.network.network import Network


@dataclass(frozen=True)
class Effects:
    """Attributes:
    encoder: the model's.
    tables: (levels, folds, width) for each of its codes: without each fold, the level's effect
        on each output and how often it was seen.
    words: the same for its sparse inputs, less `offsets`.
    common: for each of its embeddings, a mask of the levels that a network embeds for itself.
    penalties: of the regression's columns.
    least_rows: that a level needs to be `common`.
    rotating: whether members hold out different folds. If not, fold 0 was not learned at all.
    """

    encoder: Encoder
    tables: list[np.ndarray]
    words: np.ndarray
    offsets: np.ndarray
    common: list[np.ndarray]
    penalties: np.ndarray
    least_rows: float
    rotating: bool

    @cached_property
    def stand_in(self) -> Encoder:
        """What networks train on: the effects are more columns of numbers, taken as they are."""
        encoder = self.encoder
        width = sum(table.shape[2] for table in [*self.tables, self.words])
        added = [Column(f"\0{i}", NUMBER, low=-1.0, high=1.0) for i in range(width)]
        plain = [(len(encoder.listed) + i, 0.0, 1.0, 0.0) for i in range(width)]
        scaled = Scaled.of([*zip(*vars(encoder.block(Scaled)).values(), strict=True), *plain])
        columns = list(encoder.listed)
        embedded = []
        for j, common in zip(encoder.block(Embedding).columns.tolist(), self.common, strict=True):
            if count := common.sum():
                columns[j] = replace(columns[j], levels=columns[j].levels[:count])
                embedded.append((j, count + 1))
        replaced = (Scaled, Embedding, Cross, Words)
        blocks = [block for block in encoder.blocks if not isinstance(block, replaced)]
        return Encoder(columns + added, encoder.named, [scaled, Embedding.of(embedded), *blocks])

    def rewritten(self, rows: Rows, folds: np.ndarray, places: np.ndarray | None = None) -> Rows:
        """The rows as `stand_in` would have parsed them, given their validation folds."""
        folds = ridge_folds(folds, places)
        encoder = self.encoder
        encoded = encoder.encode(rows.parsed)
        effects = [
            table[codes, folds] for table, codes in zip(self.tables, encoded.codes.T, strict=True)
        ]
        effects.append(word_scores(encoded.sparse, self.words, folds) - self.offsets[folds])
        codes = rows.parsed.codes.copy()
        for source, common in zip(
            encoder.sources(encoder.block(Embedding)), self.common, strict=True
        ):
            codes[:, source] = _renumbered(common)[codes[:, source]]
        return rows._replace(parsed=Parsed(np.hstack([rows.parsed.numbers, *effects]), codes))

    def attached(self, members: list[Member]) -> Ensemble:
        """Members on `stand_in` as members on `encoder`. None learns from its own fold by this."""
        own = [m.fold if self.rotating else None for m in members]
        networks = map(self._attached, (member.network for member in members), own)
        return Ensemble(
            self.encoder, (replace(m, network=n) for m, n in zip(members, networks, strict=True))
        )

    def _attached(self, net: Network, fold: int | None) -> Network:
        folds = slice(None) if fold is None else ridge_folds(np.array([fold]))
        is_effect = self.stand_in.dense_columns >= len(self.encoder.listed)
        effects = iter(np.flatnonzero(is_effect).tolist())
        units = np.flatnonzero(~is_effect).tolist()  # each new input unit's old number
        n_dense = len(units)
        learned = iter(range(net.stage.dense, net.sizes[0]))
        tables = list(net.views("curve"))
        units += islice(learned, sum(table.shape[1] for table in tables))
        embeddings = iter(net.views("category"))
        for table, common in zip_longest([*self.tables, self.words], self.common):
            parts = [table[:, folds].mean(axis=1)]
            units += islice(effects, table.shape[2])
            if common is not None and common.any():
                parts.append(next(embeddings)[_renumbered(common)])
                units += islice(learned, parts[1].shape[1])
            tables.append(np.hstack(parts))
        *categories, words = (table.shape for table in tables[len(net.stage.curves) :])
        stage = replace(
            net.stage,
            dense=n_dense,
            categories=tuple(categories),
            sparse=words if words[0] else None,
        )
        shifts = np.zeros(len(units))
        shifts[len(units) - words[1] :] = -self.offsets[folds].mean(axis=0)
        return _on_new_stage(net, stage, tables, np.array(units), shifts)


def ridge_folds(folds: np.ndarray, places: np.ndarray | None = None) -> np.ndarray:
    """A validation fold lies within one fold of the ridge. Other rows are dealt by their place."""
    dealt = row_hashes(np.arange(len(folds)) if places is None else places) % np.uint64(N_FOLDS)
    # Members hold out the first few folds, which therefore should be no larger than they must.
    nested = np.where(folds < N_FOLDS, folds, N_FOLDS - 1 - folds % (N_FOLDS - 4))
    return np.where(folds >= 0, nested, dealt.astype(np.int16))


def word_scores(
    matrix: "scipy.sparse.csr_array | None", words: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """(rows, width): each row's sum over its words, in its own fold's table."""
    scores = np.zeros((len(folds), words.shape[2]), np.float32)
    if matrix is not None:
        for fold in range(N_FOLDS):
            scores[folds == fold] = matrix[folds == fold] @ words[:, fold]
    return scores


def _renumbered(common: np.ndarray) -> np.ndarray:
    return common.cumsum() * common


def _on_new_stage(
    net: Network, stage: InputStage, tables: list[np.ndarray], units: np.ndarray, shifts: np.ndarray
) -> Network:
    """`net`, whose input units `units` are now those of `stage`, plus `shifts`."""
    data = net.to_data()
    first = len(net.stage.tables)

    def rearranged(flat: np.ndarray, lookups: list[np.ndarray]) -> np.ndarray:
        parts = list(lookups)
        for group in net.structure.groups[first:]:
            part = group.of(flat)
            is_weights = group.kind == "weights"
            if group.layer == 0 or (is_weights and net.structure.sources[group.layer - 1] == 0):
                part = np.concatenate([part[units], part[len(units) :]])
            parts.append(part)
        return np.concatenate([part.ravel() for part in parts], dtype=flat.dtype)

    data["stage"] = vars(stage)
    data["parameters"] = rearranged(net.parameters, tables)
    data["mask"] = rearranged(net.mask, [np.ones(table.shape, bool) for table in tables])
    if data.get("directions") is not None:
        data["directions"] = np.append(data["directions"][units], data["directions"][len(units) :])
    new = Network.from_data(data)
    for weights, biases, source in zip(new.weights, new.biases, new.structure.sources, strict=True):
        if source == 0:
            biases += (shifts * new.gains.get(0, 1)) @ weights[: len(units)]
    return new
