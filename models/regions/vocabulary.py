"""Descriptors to visual words, each with a signature that says where in the word it lies."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from models.backbones.base import Vectors

VOCABULARY = Path(__file__).parents[1] / "assets" / "regions-vocabulary.npz"

BITS = 64  # of a signature, one for each axis that descriptors are projected onto
SYLLABLES = 256  # centres for each half of those axes; a word is one from each half


@dataclass(frozen=True)
class Vocabulary:
    mean: Vectors  # [128]
    axes: Vectors  # [128, BITS]
    centres: Vectors  # [2, SYLLABLES, BITS / 2]

    @classmethod
    def load(cls) -> "Vocabulary":
        with np.load(VOCABULARY) as arrays:
            return cls(**{name: arrays[name].astype(np.float32) for name in arrays})

    def spell(
        self, descriptors: Vectors, probes: int
    ) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
        """The [n, probes] nearest words, and each descriptor's signature in each of them."""
        projected = (descriptors - self.mean) @ self.axes
        (firsts, first_costs), (seconds, second_costs) = (
            _nearest(half, centres, probes)
            for half, centres in zip(np.hsplit(projected, 2), self.centres, strict=True)
        )
        costs = (first_costs[:, :, None] + second_costs[:, None, :]).reshape(-1, probes * probes)
        best = np.argsort(costs, axis=1)[:, :probes]
        first = np.take_along_axis(firsts, best // probes, axis=1)
        second = np.take_along_axis(seconds, best % probes, axis=1)
        centres = np.concatenate([self.centres[0][first], self.centres[1][second]], axis=2)
        signatures = np.packbits(projected[:, None] > centres, axis=2).view("<u8")[..., 0]
        return first * SYLLABLES + second, signatures


def _nearest(points: Vectors, centres: Vectors, count: int) -> tuple[NDArray[np.int64], Vectors]:
    """The nearest centres in any order, and their squared distances up to a constant."""
    costs = np.square(centres).sum(axis=1) - 2 * points @ centres.T
    nearest = np.argpartition(costs, count - 1, axis=1)[:, :count]
    return nearest, np.take_along_axis(costs, nearest, axis=1)
