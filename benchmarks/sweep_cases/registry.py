"""What a case is."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple


class Case(NamedTuple):
    peer: str
    prepare: Callable  # from a scale, 1 or 10, to two calls: ours and the peer's


class Finished(NamedTuple):
    """What a call that runs another process returns."""

    megabytes: float


CASES: dict[str, Case] = {}


def case(name, peer, variants=()):
    """Register a function of the scale or, once for each variant, of that and the scale."""

    def register(prepare):
        for variant in variants:
            CASES[f"{name} {variant}"] = Case(peer, partial(prepare, variant))
        if not variants:
            CASES[name] = Case(peer, prepare)
        return prepare

    return register
