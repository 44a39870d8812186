"""`search`: evolve depth, widths, activations and inputs; backpropagation finds the weights."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurolet import checks, cluster
from neurolet.architecture.front import Candidate, Front, undominated
from neurolet.architecture.mutations import Mutation, Space
from neurolet.architecture.problem import Problem, Standardiser, misclassified
from neurolet.network.engine import Engine
from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.parallel import count_threads
from neurolet.training.blas import one_blas_thread
from neurolet.training.descent import Adam
from neurolet.training.loop import train
from neurolet.training.run import require_slopes

GENERATION = 12  # fixed, so that results do not depend on n_jobs
DEFAULT_EVALUATIONS = 200
FEWEST_ROWS_TO_SPLIT = 40
HELD_OUT = 0.25
STEPS = 3000
CHECKS = 25  # of Adam for a candidate, and how often it is scored on the way


def search(
    X: Any,
    y: Any,
    *,
    max_evaluations: int | None = None,
    max_seconds: float | None = None,
    validation: tuple[Any, Any] | None = None,
    task: str | None = None,
    activations: Sequence[str] = ("tanh", "relu", "silu"),
    max_layers: int = 3,
    max_width: int = 64,
    n_jobs: int | None = None,
    random_state: checks.RandomState = None,
) -> Front:
    """Find the networks that give the least validation error for their size.

    max_evaluations, max_seconds: the budget, whichever ends first; 200 evaluations by default.
        Without a limit in seconds, a seed gives the same front for any `n_jobs`.
    validation: (X, y). By default a quarter of the rows; with under 40 rows, all of them both
        train and score.
    y, task: as for `grow`.

    With a Dask client open, the candidates are trained on its workers.
    """
    started = time.time()
    random = checks.generator(random_state)
    budget = DEFAULT_EVALUATIONS if max_seconds is None else math.inf
    deadline = math.inf
    if max_evaluations is not None:
        budget = checks.whole("max_evaluations", max_evaluations)
    if max_seconds is not None:
        deadline = started + checks.number("max_seconds", max_seconds, positive=True)
    problem = Problem.of(X, y, task)
    parts = _split(problem, random) if validation is None else (problem, problem.like(*validation))
    scale = Standardiser(problem)
    space = _space(scale, activations, max_layers, max_width)
    X_train, Y_train, X_held, Y_held = (a.astype(np.float32) for p in parts for a in scale(p))
    trial = _Trial(space, (X_train, Y_train), (X_held, Y_held), scale.targets.spread, deadline)
    front: list[Candidate] = []
    tried: list[tuple[int, float]] = []
    with cluster.mapping(_Trial.run, trial, count_threads(n_jobs)) as run, one_blas_thread():
        while len(tried) < budget and (not front or time.time() < deadline):
            count = int(min(GENERATION, budget - len(tried)))
            parents = _parents(front, count, random) if front else np.linspace(0, 1, count) ** 0.8
            seeds = random.integers(2**63, size=count)
            jobs = zip(parents, seeds, [not front] + [False] * (count - 1), strict=True)
            children = [child for child in run(jobs) if child]
            tried += [(child.n_parameters, child.error) for child in children]
            front = undominated(front + children)
    front = undominated(replace(c, network=scale.fold(c.network)) for c in front)
    return Front(front, tried, "RMSE" if problem.output == "linear" else "log loss")


def _space(scale: Standardiser, activations: Sequence[str], layers: int, width: int) -> Space:
    names = (activations,) if isinstance(activations, str) else tuple(activations)
    if not names or "gained_silu" in names:
        raise ValueError(f"activations must name some units without gains, not {activations!r}")
    require_slopes(Network([1] * (len(names) + 2), names))
    sizes = scale.problem.X.shape[1], scale.problem.Y.shape[1]
    limits = checks.whole("max_layers", layers, 0), checks.whole("max_width", width)
    return Space(*sizes, scale.output, names, *limits)


def _split(problem: Problem, random: np.random.Generator) -> tuple[Problem, Problem]:
    """Hold out every fourth row in the order of the targets, so that both parts are alike."""
    if len(problem.X) < FEWEST_ROWS_TO_SPLIT:
        return problem, problem
    order = np.lexsort([random.random(len(problem.X)), *problem.Y.T])
    held = np.arange(len(order)) % round(1 / HELD_OUT) == 2
    return problem.rows(order[~held]), problem.rows(order[held])


def _parents(front: list[Candidate], count: int, random: np.random.Generator) -> list[Network]:
    """Members of the front, spread evenly over the logarithm of size, however they crowd."""
    sizes = np.log([candidate.n_parameters for candidate in front])
    wanted = random.uniform(sizes[0], sizes[-1] + 0.3, count)
    return [front[abs(sizes - size).argmin()].network for size in wanted]


@dataclass(frozen=True)
class _Trial:
    """All that a worker needs to make, train and score a candidate. Rows are standardised."""

    space: Space
    training: tuple[np.ndarray, np.ndarray]
    validation: tuple[np.ndarray, np.ndarray]
    spread: np.ndarray  # of each target
    deadline: float

    def run(self, parent: Network | float, seed: int, needed: bool) -> Candidate | None:
        """Train a child of `parent`, or a founder of that scale. None if the time is up."""
        if time.time() > self.deadline and not needed:
            return None
        random = np.random.default_rng(seed)
        with one_blas_thread():
            if isinstance(parent, Network):
                net = Mutation(parent, self.space, Examples(parent, *self.training), random).child()
            else:
                net = self.space.founder(parent, random)
        self._train(net, random)
        return self._scored(net)

    def _train(self, net: Network, random: np.random.Generator) -> None:
        X, Y = self.training
        batch_size = int(np.clip(len(X) // 16, 32, 256))
        steps = max(STEPS, 2 * len(X) // batch_size)
        # Small tables are repeated within an epoch, which keeps the loop in compiled code.
        repeats = max(1, steps * batch_size // (CHECKS * len(X)))
        rate = math.exp(random.uniform(-1, 1)) * 0.08 / math.sqrt(max(net.sizes[1:]))
        train(
            net,
            np.tile(X, (repeats, 1)),
            np.tile(Y, (repeats, 1)),
            optimizer=Adam(rate, beta_2=0.99, weight_decay=0.01),
            epochs=math.ceil(steps * batch_size / (repeats * len(X))),
            batch_size=batch_size,
            schedule="warm_cosine",
            validation=self.validation,
            patience=CHECKS,
            callback=lambda _: time.time() > self.deadline,
            n_jobs=1,
            random_state=random,
        )
        net.training_state = {}

    def _scored(self, net: Network) -> Candidate:
        X, Y = self.validation
        outputs = net.predict(X, n_jobs=1)
        if net.output == "linear":
            return Candidate(net, float(np.sqrt(np.mean(((outputs - Y) * self.spread) ** 2))))
        accuracy = 1 - float(misclassified(outputs, Y, net.output).mean())
        return Candidate(net, Engine(net).loss(Examples(net, X, Y)), accuracy)
