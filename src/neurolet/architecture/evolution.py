"""`search`: evolve depth, widths, activations and inputs; backpropagation finds the weights."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from neurolet import checks, cluster
from neurolet.architecture.front import Candidate, Front, undominated
from neurolet.architecture.mutations import Mutation, Space
from neurolet.architecture.task import LabelledRows, Standardiser, misclassified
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
STEPS = 3000  # of Adam, for each candidate
CHECKS = 25  # how often it is scored on the way


def search(
    X: ArrayLike,
    y: ArrayLike,
    *,
    max_evaluations: int | None = None,
    max_seconds: float | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    task: str | None = None,
    activations: Sequence[str] = ("tanh", "relu", "silu"),
    max_layers: int = 3,
    max_width: int = 64,
    n_jobs: int | None = None,
    random_state: checks.RandomState = None,
) -> Front:
    """Evolve the networks that give the least validation error for their size.

    With a Dask client open, the candidates are trained on its workers.

    Args:
        X: Numbers, (rows, inputs).
        y: (rows,) or (rows, outputs), as for `grow`.
        max_evaluations: The most networks to train; 200 if there is no other limit.
        max_seconds: A limit in time. Without one, a seed gives the same front for any `n_jobs`.
        validation: (X, y). By default a quarter of the rows; with under 40 rows, all of them both
            train and score.
        task: "classification" or "regression", if it should not be guessed from `y`.
        activations: The hidden units to try.
        max_layers: The most hidden layers.
        max_width: The most units in one.
        n_jobs: The most threads to use.
        random_state: Seeds the whole search.

    Returns:
        The best network of each size.
    """
    started = time.time()
    random = checks.generator(random_state)
    budget = DEFAULT_EVALUATIONS if max_seconds is None else math.inf
    deadline = math.inf
    if max_evaluations is not None:
        budget = checks.whole("max_evaluations", max_evaluations)
    if max_seconds is not None:
        deadline = started + checks.number("max_seconds", max_seconds, positive=True)
    data = LabelledRows.of(X, y, task)
    parts = _split(data, random) if validation is None else (data, data.like(*validation))
    scale = Standardiser(data)
    space = _space(scale, activations, max_layers, max_width)
    training, held_out = (tuple(a.astype(np.float32) for a in scale(part)) for part in parts)
    evaluator = _Evaluator(space, training, held_out, scale.targets.spread, deadline)
    front: list[Candidate] = []
    tried: list[tuple[int, float]] = []
    with (
        cluster.mapping(_Evaluator.run, evaluator, count_threads(n_jobs)) as run,
        one_blas_thread(),
    ):
        while len(tried) < budget and (not front or time.time() < deadline):
            count = int(min(GENERATION, budget - len(tried)))
            parents = _parents(front, count, random) if front else np.linspace(0, 1, count) ** 0.8
            seeds = random.integers(2**63, size=count)
            jobs = zip(parents, seeds, [not front] + [False] * (count - 1), strict=True)
            children = [child for child in run(jobs) if child]
            tried += [(child.n_parameters, child.error) for child in children]
            front = undominated(front + children)
    front = undominated(replace(c, network=scale.fold(c.network)) for c in front)
    return Front(front, tried, "RMSE" if data.output == "linear" else "log loss")


def _space(scale: Standardiser, activations: Sequence[str], layers: int, width: int) -> Space:
    names = (activations,) if isinstance(activations, str) else tuple(activations)
    if not names or "gained_silu" in names:
        raise ValueError(f"activations must name some units without gains, not {activations!r}")
    require_slopes(Network([1] * (len(names) + 2), names))
    sizes = scale.data.X.shape[1], scale.data.Y.shape[1]
    limits = checks.whole("max_layers", layers, 0), checks.whole("max_width", width)
    return Space(*sizes, scale.output, names, *limits)


def _split(data: LabelledRows, random: np.random.Generator) -> tuple[LabelledRows, LabelledRows]:
    """Hold out every fourth row in the order of the targets, so that both parts are alike."""
    if len(data.X) < FEWEST_ROWS_TO_SPLIT:
        return data, data
    order = np.lexsort([random.random(len(data.X)), *data.Y.T])
    held = np.arange(len(order)) % round(1 / HELD_OUT) == 2
    return data.rows(order[~held]), data.rows(order[held])


def _parents(front: list[Candidate], count: int, random: np.random.Generator) -> list[Network]:
    """Members of the front, spread evenly over the logarithm of size, however they crowd."""
    sizes = np.log([candidate.n_parameters for candidate in front])
    wanted = random.uniform(sizes[0], sizes[-1] + 0.3, count)
    return [front[abs(sizes - size).argmin()].network for size in wanted]


@dataclass(frozen=True)
class _Evaluator:
    """All that a worker needs to make, train and score a candidate. Rows are standardised."""

    space: Space
    training: tuple  # (X, Y)
    validation: tuple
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
