"""Local SGD: copies of one network share out a long table's rows, and average their weights."""

from collections.abc import Callable, Iterable

import numpy as np

from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.parallel import Team
from neurolet.training.descent import Descent

Arrays = dict[int, list[np.ndarray]]  # for some of the replicas, by number


class Replicas:
    """Stands in for a network's `Descent`. The result does not depend on who does the work.

    Each copy keeps its own optimizer's state, within the network's. An assistant starts
    `learn_for_another` on a twin of this object elsewhere, and returns a function that waits for
    its answer, or for None if there will be none.
    """

    def __init__(
        self, net: Network, count: int, descent_for: Callable[[Network], Descent], n_threads: int
    ) -> None:
        seed = net.training_state["seed"]
        fresh = [{"seed": seed + (i << 40)} for i in range(count)]
        self.assistants: list[Callable[..., Callable[[], Arrays | None]]] = []
        self._net = net
        self._descents = []
        copies = [net.copy() for _ in range(count)]
        for replica, state in zip(
            copies, net.training_state.setdefault("replicas", fresh), strict=True
        ):
            replica.training_state = state
            self._descents.append(descent_for(replica))
        self._losses = np.zeros(count)
        self._n_threads = n_threads

    def sweep(self, examples: Examples, order: np.ndarray, start: float, end: float) -> float:
        shares = np.array_split(order, min(len(self._descents), len(order)))
        copies = [descent.engine.net.parameters for descent in self._descents[: len(shares)]]
        for parameters in copies:
            parameters[:] = self._net.parameters
        step = 1 + len(self.assistants)
        own, *others = (dict([*enumerate(shares)][i::step]) for i in range(step))
        answers = [
            ask(self._memories(theirs), theirs, start, end)
            for ask, theirs in zip(self.assistants, others, strict=True)
        ]
        self._learn(examples, own, start, end)
        for answer, theirs in zip(answers, others, strict=True):
            if memories := answer():
                self._recall(memories)
            else:
                self._learn(examples, theirs, start, end)
        self._net.parameters[:] = np.mean(copies, axis=0)
        return float(self._losses[: len(shares)] @ [len(share) for share in shares] / len(order))

    def learn_for_another(
        self,
        examples: Examples,
        memories: Arrays,
        shares: dict[int, np.ndarray],
        start: float,
        end: float,
    ) -> Arrays:
        self._recall(memories)
        self._learn(examples, shares, start, end)
        return self._memories(shares)

    def _learn(
        self, examples: Examples, shares: dict[int, np.ndarray], start: float, end: float
    ) -> None:
        def learn(thread: int) -> None:
            for i in [*shares][thread :: self._n_threads]:
                self._losses[i] = self._descents[i].sweep(examples, shares[i], start, end)

        with Team(min(self._n_threads, len(shares))) as team:
            team.run(learn, abort=lambda: None)

    def _memories(self, numbers: Iterable[int]) -> Arrays:
        """Views of all that a sweep changes."""
        return {
            i: [
                self._descents[i].engine.net.parameters,
                self._losses[i : i + 1],
                *(self._descents[i].state[name] for name in ("clock", "means", "squares")),
            ]
            for i in numbers
        }

    def _recall(self, memories: Arrays) -> None:
        for i, views in self._memories(memories).items():
            for view, values in zip(views, memories[i], strict=True):
                view[:] = values
