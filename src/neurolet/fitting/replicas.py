"""Local SGD: copies of one network share out a long table's rows, and average their weights."""

from collections.abc import Callable

import numpy as np

from neurolet.network.examples import Examples
from neurolet.network.network import Network
from neurolet.parallel import Team
from neurolet.training.descent import Descent


class Replicas:
    """Stands in for a network's `Descent`. The result does not depend on the number of threads.

    Each copy keeps its own optimizer's state, within the network's.
    """

    def __init__(
        self, net: Network, count: int, descent_for: Callable[[Network], Descent], n_threads: int
    ) -> None:
        seed = net.training_state["seed"]
        fresh = [{"seed": seed + (i << 40)} for i in range(count)]
        self._net = net
        self._descents = []
        for state in net.training_state.setdefault("replicas", fresh):
            replica = net.copy()
            replica.training_state = state
            self._descents.append(descent_for(replica))
        self._n_threads = min(n_threads, count)

    def sweep(self, examples: Examples, order: np.ndarray, start: float, end: float) -> float:
        shares = [share for share in np.array_split(order, len(self._descents)) if len(share)]
        losses = np.zeros(len(shares))

        def learn(thread: int) -> None:
            for i in range(thread, len(shares), self._n_threads):
                self._descents[i].engine.net.parameters[:] = self._net.parameters
                losses[i] = self._descents[i].sweep(examples, shares[i], start, end)

        with Team(self._n_threads) as team:
            team.run(learn, abort=lambda: None)
        learned = [descent.engine.net.parameters for descent in self._descents[: len(shares)]]
        self._net.parameters[:] = np.mean(learned, axis=0)
        return float(np.average(losses, weights=[len(share) for share in shares]))
