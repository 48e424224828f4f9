"""Scores ids by the features that they share with a query and that agree on a turn and a scale."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from index.base import Ids

SPREAD = 12.0  # bits of distance at which a pair counts 1/e as much
RARITY = 0.75  # at 1, a picture that is stored many times over would be lost in the noise
MAX_PAIRS = 150_000  # the weightiest are counted; lettering can pair up by the million
TURN_SHIFT = 4  # turns fall into 16 bins
GROWTH_SHIFT = 3  # and changes of size into 32, of half an octave each


@dataclass(frozen=True)
class Pairs:
    """A feature of the query with a stored one that looks like it."""

    rows: Ids  # of the query
    ids: Ids
    distances: Ids  # bits
    turns: NDArray[np.uint8]  # differences of angle, modulo 256
    growths: NDArray[np.uint8]  # differences of size, modulo 256


def tally(pairs: Pairs) -> tuple[Ids, NDArray[np.float64]]:
    """The ids, each with the weight of its best group of pairs."""
    if len(pairs.ids) == 0:
        return pairs.ids, np.empty(0)
    likeness = np.exp(-np.square(np.arange(pairs.distances.max() + 1) / SPREAD))[pairs.distances]
    # A feature that is found everywhere says little.
    weights = likeness / ((1 + np.bincount(pairs.rows, likeness)) ** RARITY)[pairs.rows]
    kept = _weightiest(weights)
    ids, owners = np.unique(pairs.ids[kept], return_inverse=True)
    weights = weights[kept] / np.sqrt(_repeats(pairs.rows[kept] * len(ids) + owners))
    return ids, _best_groups(owners, pairs.turns[kept], pairs.growths[kept], weights)


def _weightiest(weights: NDArray[np.float64]) -> Ids:
    if len(weights) <= MAX_PAIRS:
        return np.arange(len(weights))
    return np.argpartition(-weights, MAX_PAIRS)[:MAX_PAIRS]


def _repeats(keys: Ids) -> Ids:
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[places]


def _best_groups(
    owners: Ids, turns: NDArray[np.uint8], growths: NDArray[np.uint8], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Bins are laid twice each way, half a bin apart, so that no group is lost on an edge."""
    best = np.zeros(owners.max() + 1)
    for turn in (0, 1 << TURN_SHIFT - 1):
        for growth in (0, 1 << GROWTH_SHIFT - 1):
            bins = owners << 8 | (turns + turn) >> TURN_SHIFT
            bins = bins << 8 | (growths + growth) >> GROWTH_SHIFT
            groups, places = np.unique(bins, return_inverse=True)
            np.maximum.at(best, groups >> 16, np.bincount(places, weights))
    return best
