"""Timing, and printing results as the Markdown that the docs hold."""

import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np


def times(action: Callable[[int], object], count: int) -> list[float]:
    """Milliseconds for each of `count` calls, which are given their number."""
    found = []
    for number in range(count):
        started = time.perf_counter()
        action(number)
        found.append(1000 * (time.perf_counter() - started))
    return found


def median(action: Callable[[int], object], count: int) -> float:
    return float(np.median(times(action, count)))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("\n| " + " | ".join(headings) + " |\n|" + "---|" * len(headings), flush=True)
    for row in rows:
        print(
            "| "
            + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
            + " |",
            flush=True,
        )
