"""Changes to a network's shape. A child keeps as much as it can of what its parent learned."""

from dataclasses import dataclass

import numpy as np

from neurolet.architecture.saliency import UnitSurgery
from neurolet.architecture.surgery import compact, used_inputs
from neurolet.network.examples import Examples
from neurolet.network.inputs import take
from neurolet.network.network import Network

SMALL = 0.05  # the scale of new weights, so that they disturb little
Layers = list[list]  # each layer's weights, biases and activation


@dataclass(frozen=True)
class Space:
    """The shapes that may be tried."""

    n_inputs: int
    n_outputs: int
    output: str
    activations: tuple[str, ...]
    max_layers: int
    max_width: int

    def network(self, widths: list[int], random: np.random.Generator) -> Network:
        sizes = [self.n_inputs, *widths, self.n_outputs]
        return Network(
            sizes, str(random.choice(self.activations)), self.output, random_state=random
        )

    def founder(self, scale: float, random: np.random.Generator) -> Network:
        """A new network, from linear at `scale` 0 to the widest at 1."""
        deepest = min(self.max_layers, 2) if scale else 0
        depth = int(random.integers(1, deepest + 1)) if deepest else 0
        return self.network([round(self.max_width**scale)] * depth, random)


class Mutation:
    """Makes one child. Each change returns None where it does not apply."""

    def __init__(
        self, parent: Network, space: Space, examples: Examples, random: np.random.Generator
    ) -> None:
        self.parent = parent
        self.space = space
        self.examples = examples
        self.random = random
        self.inputs = used_inputs(parent)
        self.depth = len(parent.sizes) - 2
        parts = zip(parent.weights, parent.biases, parent.activations, strict=True)
        self.layers: Layers = [[weights.copy(), biases.copy(), a] for weights, biases, a in parts]
        self.layer = int(random.integers(max(self.depth, 1)))  # the hidden layer to change

    def child(self) -> Network:
        odds = {
            self.add_units: 3,
            self.drop_units: 4,
            self.add_layer: 1,
            self.drop_layer: 1,
            self.change_activation: 1,
            self.drop_inputs: 3,
            self.add_input: 1,
            self.start_afresh: 1,
        }
        changes = list(odds)
        shares = np.array(list(odds.values()))
        while True:
            if child := changes[self.random.choice(len(changes), p=shares / shares.sum())]():
                return child

    def add_units(self) -> Network | None:
        if not self.depth or (width := self.parent.sizes[self.layer + 1]) >= self.space.max_width:
            return None
        count = min(self._some(width), self.space.max_width - width)
        own, reader = self.layers[self.layer : self.layer + 2]
        incoming = self.random.normal(size=(len(own[0]), count)) / np.sqrt(len(own[0]))
        own[0] = np.hstack([own[0], incoming])
        own[1] = np.append(own[1], self.random.normal(size=count))
        reader[0] = np.vstack([reader[0], SMALL * self.random.normal(size=(count, len(reader[1])))])
        return self._built()

    def drop_units(self) -> Network | None:
        return self._drop(self.layer + 1, self.parent.sizes[self.layer + 1]) if self.depth else None

    def drop_inputs(self) -> Network | None:
        return self._drop(0, int(self.inputs.sum()))

    def add_input(self) -> Network | None:
        if self.inputs.all():
            return None
        self.inputs[self.random.choice(np.flatnonzero(~self.inputs))] = True
        return self._built()

    def add_layer(self) -> Network | None:
        """A new last hidden layer, with the outputs fitted to what they were."""
        if self.depth >= self.space.max_layers:
            return None
        width = 1 + self._some(2 * self.parent.sizes[-2])
        width = min(width, self.space.max_width)
        fan_in = self.parent.sizes[-2]
        incoming = self.random.normal(size=(fan_in, width)) / np.sqrt(fan_in)
        name = str(self.random.choice(self.space.activations))
        self.layers.insert(-1, [incoming, self.random.normal(size=width) / 2, name])
        return self._refitted(self.depth + 1, self.depth)

    def drop_layer(self) -> Network | None:
        if not self.depth:
            return None
        del self.layers[self.layer]
        return self._refitted(self.layer, self.layer + 1)

    def change_activation(self) -> Network | None:
        others = [a for a in self.space.activations if a != self.layers[self.layer][2]]
        if not self.depth or not others:
            return None
        self.layers[self.layer][2] = str(self.random.choice(others))
        return self._refitted(self.layer + 1, self.layer + 1)

    def start_afresh(self) -> Network:
        """The same widths with new weights, in case the family is in a local minimum."""
        return self._masked(self.space.network(list(self.parent.sizes[1:-1]), self.random))

    def _some(self, total: int) -> int:
        return int(self.random.integers(1, max(total // 2, 1) + 1))

    def _drop(self, layer: int, present: int) -> Network | None:
        if present < 2:
            return None
        surgery = UnitSurgery(self.parent, self.examples, range(layer, layer + 1), self.random)
        for _ in range(self._some(present)):
            surgery.remove_cheapest()
        return compact(surgery.finish())

    def _refitted(self, index: int, parent_index: int) -> Network:
        """Fit `layers[index]` by least squares to the sums of the parent's `parent_index`."""
        widths = [self.space.n_inputs, *(len(biases) for _, biases, _ in self.layers)]
        self.layers[index][0] = np.zeros(widths[index : index + 2])
        child = self._built()
        parent = self.parent
        rows = self.random.permutation(self.examples.n_rows)[:1024]
        X = take(self.examples.X, rows)
        sums = parent.units(X, n_jobs=1)[:, parent.structure.reads(parent_index)]
        sums = sums @ parent.weights[parent_index] + parent.biases[parent_index]
        fed = child.units(X, n_jobs=1)[:, child.structure.reads(index)].astype(float)
        fed *= self.inputs if index == 0 else 1
        centred = fed - fed.mean(axis=0)
        ridge = 1e-2 * len(rows) * np.eye(fed.shape[1])
        child.weights[index][...] = np.linalg.solve(centred.T @ centred + ridge, centred.T @ sums)
        child.biases[index][...] = sums.mean(axis=0) - fed.mean(axis=0) @ child.weights[index]
        return child

    def _built(self) -> Network:
        weights, biases, names = zip(*self.layers, strict=True)
        child = Network(
            [self.space.n_inputs, *map(len, biases)], names[:-1], names[-1], random_state=0
        )
        for target, values in zip(child.weights + child.biases, weights + biases, strict=True):
            target[...] = values
        return self._masked(child)

    def _masked(self, child: Network) -> Network:
        child.views("weights", child.mask)[0][~self.inputs] = False
        child.cut(~child.mask)
        return child
