"""Timing and printing, for every benchmark."""

import math
import timeit
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

SHORTEST_TIMING = 0.05  # seconds; anything shorter is repeated until it takes about this long


def best_seconds(run: Callable[[], object], repeats: int = 5) -> float:
    """Return the best time of one call, after a first call that may compile."""
    run()
    number = math.ceil(SHORTEST_TIMING / timeit.timeit(run, number=1))
    return min(timeit.repeat(run, number=number, repeat=repeats)) / number


def fresh_processes(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, mp_context=get_context("spawn"))


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function in a process that then ends: idle thread pools spin, and slow the next."""
    with fresh_processes(1) as process:
        return process.submit(function, *arguments).result()


def figure(value: Any) -> str:
    """Format a cell: three significant digits or more, and nothing for a missing number."""
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else str(value)
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print("\n| " + " | ".join(header) + " |")
    print("| --- " + "| ---: " * (len(header) - 1) + "|")
    for row in rows:
        print("| " + " | ".join(map(figure, row)) + " |", flush=True)
    print()
