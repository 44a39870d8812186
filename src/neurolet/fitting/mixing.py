"""Calibrating members of several kinds, and weighing them, by their loss on held-out rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from neurolet.fitting.table import Table
from neurolet.fitting.validation import deal_folds
from neurolet.model.ensemble import Member
from neurolet.model.rows import HeldOut, take

AVERAGING_ROWS = 2000  # on which the effects of averaging the members are measured
MOST_CELLS = 40_000  # rows × outputs that the weights are fitted to
PULL = 4.0  # towards the prior weights, in units of log likelihood
LEAST_WEIGHT = 0.06


class Candidate(NamedTuple):
    """Members of one kind, whose weights add up to 1.

    `prior` is its weight if in doubt, and `saving` how much less its loss is than `held_out` shows.
    """

    members: list[Member]
    held_out: HeldOut
    prior: float = 1.0
    uncalibrated: HeldOut | None = None
    saving: float = 0.0

    def rescaled(self, scale: float, shift: np.ndarray) -> "Candidate":
        members = [replace(member, network=member.network.copy()) for member in self.members]
        for net in (member.network for member in members):
            net.weights[-1][...] *= scale
            net.biases[-1][...] = net.biases[-1] * scale + shift
        held_out = self.held_out._replace(logits=self.held_out.logits * scale + shift)
        return self._replace(members=members, held_out=held_out)


def calibrated(table: Table, candidate: Candidate) -> Candidate:
    """With the head's calibration folded into the members' last layers."""
    head = table.head
    held_out = candidate.held_out
    if not (weights := _weights(held_out)).any():
        return candidate
    candidate = candidate._replace(uncalibrated=held_out).rescaled(
        *head.calibration(held_out.logits, held_out.targets, weights)
    )
    if len({member.fold for member in candidate.members}) == 1:  # their mean was calibrated
        return candidate
    rows = np.random.default_rng(0).permutation(len(table.folds))[:AVERAGING_ROWS]
    logits = np.array([table.logits(member, rows) for member in candidate.members], float)
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
    weights = weights / (weights.mean() or 1)
    shifted = candidate.rescaled(1.0, head.averaging_shift(lambda: (logits, weights)))
    candidate = candidate._replace(members=shifted.members)
    if not head.estimates_mean:
        return candidate
    # A held-out row has one member's answer. Their mean errs less, by how much they disagree.
    together = logits.mean(axis=0)
    losses = [weights @ head.row_losses(said, head.mean(together)) for said in (together, *logits)]
    disagreement = (np.mean(losses[1:]) - losses[0]) / len(rows)
    # But each member also chose its epoch on those rows, which flatters it.
    loss = mean_loss(table, candidate.held_out)
    flattery = len(logits) / len(held_out.rows) * (2 * loss if head.task == "regression" else 1)
    return candidate._replace(saving=float(np.clip(disagreement - flattery, -loss / 4, loss / 2)))


def mean_loss(table: Table, held_out: HeldOut, rows: np.ndarray | None = None) -> float:
    """On all of the held-out rows, or on those that are among `rows`."""
    held_out = held_out if rows is None else take(held_out, np.isin(held_out.rows, rows))
    weights = _weights(held_out)
    losses = table.head.row_losses(held_out.logits, held_out.targets)
    return float(weights @ losses / (weights.sum() or 1))


def mix(table: Table, candidates: list[Candidate]) -> Candidate:
    """The likeliest weights under a Dirichlet prior, less the candidates that get next to none."""
    rows = min((candidate.held_out.rows for candidate in candidates), key=len)
    for candidate in candidates:
        rows = np.intersect1d(rows, candidate.held_out.rows)
    parts = [take(c.held_out, np.isin(c.held_out.rows, rows)) for c in candidates]
    logits = np.array([part.logits for part in parts])
    weights = _fit_weights(table, parts[0], logits, candidates)
    if weights.min() < LEAST_WEIGHT:
        return mix(table, [c for i, c in enumerate(candidates) if i != weights.argmin()])
    members = [
        replace(member, weight=float(weight * member.weight))
        for weight, candidate in zip(weights, candidates, strict=True)
        for member in candidate.members
    ]
    sources = (c.uncalibrated or c.held_out for c in candidates)
    parts = [take(source, np.isin(source.rows, rows)) for source in sources]
    return Candidate(members, _cross_fitted(table, parts, candidates))


def _cross_fitted(table: Table, parts: list[HeldOut], candidates: list[Candidate]) -> HeldOut:
    """Each half of the rows, calibrated and mixed as the other half asks: fair to score."""
    head = table.head
    halves = deal_folds(head, parts[0].targets, 2, np.random.default_rng(0)) == 0
    mixed = np.empty_like(parts[0].logits)
    for own in (halves, ~halves):
        others = take(parts[0], ~own)
        logits = np.array([part.logits for part in parts])
        if (counts := _weights(others)).any():
            for each in logits:
                scale, shift = head.calibration(each[~own], others.targets, counts)
                each[:] = each * scale + shift
        weights = _fit_weights(table, others, logits[:, ~own], candidates)
        mixed[own] = np.tensordot(weights, logits[:, own], 1)
    return parts[0]._replace(logits=mixed)


def _fit_weights(
    table: Table, held_out: HeldOut, logits: np.ndarray, candidates: list[Candidate]
) -> np.ndarray:
    priors = np.array([candidate.prior for candidate in candidates])
    priors = priors / priors.sum()
    if len(priors) == 1 or not _weights(held_out).any():
        return priors
    head = table.head
    some = slice(None, None, 1 + held_out.logits.size // MOST_CELLS)
    counts = _weights(held_out)[some]
    counts = counts * counts.sum() / (counts @ counts or 1)  # uneven weights leave fewer rows
    savings = counts.sum() * np.array([candidate.saving for candidate in candidates])

    def cost(logs: np.ndarray) -> float:
        logs = scipy.special.log_softmax(logs)
        mixed = np.tensordot(np.exp(logs), logits[:, some], 1)
        loss = counts @ head.row_losses(mixed, held_out.targets[some])
        loss = max(loss - savings @ np.exp(2 * logs), loss / 2)
        if head.task == "regression":  # the noise's variance is unknown
            loss = counts.sum() / 2 * np.log(max(loss, 1e-300))
        return float(loss - PULL * priors @ logs)

    found = scipy.optimize.minimize(cost, np.log(priors), method="L-BFGS-B", tol=1e-7)
    return scipy.special.softmax(found.x)


def _weights(held_out: HeldOut) -> np.ndarray:
    return np.ones(len(held_out.rows)) if held_out.weights is None else held_out.weights
