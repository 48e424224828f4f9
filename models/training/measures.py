"""How good some rankings are. Evaluation and validation share these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SHOWN = 5  # matches remembered for each query
CURVE_RANKS = 100


class Labelled(NamedTuple):
    name: str  # its path within its folder
    label: str
    is_query: bool = False  # whether that is the second folder


@dataclass(frozen=True)
class Asked:
    """One query, and how it was answered. One that failed has no places and no matches."""

    query: Labelled
    places: NDArray[np.int64]  # of all the right matches, counted from 1
    best: Sequence[Labelled]
    wanted: Labelled | None  # the first right match


def judge(query: Labelled, ranked: Sequence[Labelled]) -> Asked:
    places = 1 + np.flatnonzero([each.label == query.label for each in ranked])
    return Asked(query, places, ranked[:SHOWN], ranked[places[0] - 1] if len(places) else None)


def average_precision(ranks: NDArray[np.int64]) -> float:
    """From the places, counted from 1, of all the right matches."""
    return float((np.arange(1, len(ranks) + 1) / ranks).mean()) if len(ranks) else 0.0


def match_curve(answers: Sequence[Asked], ranks: int = CURVE_RANKS) -> list[float]:
    """For each rank from 1, the share of queries that have a right match by then."""
    first = np.array([each.places[0] if len(each.places) else np.inf for each in answers])
    return [round(float((first <= rank).mean()), 4) for rank in range(1, ranks + 1)]


def precision_curve(answers: Sequence[Asked], recalls: Sequence[float]) -> list[float]:
    """The mean, over the queries, of the best precision at each of these recalls or beyond."""
    total = np.zeros(len(recalls))
    for places in (each.places for each in answers if len(each.places)):
        found = np.arange(1, len(places) + 1)
        best = np.maximum.accumulate((found / places)[::-1])[::-1]
        total += best[np.searchsorted(found / len(places), np.subtract(recalls, 1e-9))]
    return [float(each) for each in total / len(answers)]


def figures(answers: Sequence[Asked]) -> dict[str, float]:
    curve = match_curve(answers, 10)
    mean = np.mean([average_precision(each.places) for each in answers])
    return {"map": round(float(mean), 4), **{f"top{k}": curve[k - 1] for k in (1, 5, 10)}}
