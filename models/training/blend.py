"""The re-match that is learnt from pairs, where a query means the one item that it shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.backbones.base import Vectors
from models.ranking import shape
from models.ranking.rematch import unit
from models.training.metric import Metric

MAX_BANK = 512  # training queries that are remembered
CROWD = 0.1  # share of them, the nearest, by which a candidate's popularity is judged

CUES = ("vector", "outline", "parts", "vector_popularity", "outline_popularity")
USUAL = np.array([16, 6, 16, 12, 4], np.float32)  # their weights as logits, before any are learnt
TRUST = 0.1  # in those, as a ridge: a handful of pairs moves them little
NEWTON_STEPS = 20


@dataclass(frozen=True)
class Blend:
    outline: Metric  # of `coarse` outlines
    vector_bank: Vectors
    outline_bank: Vectors

    def cues(
        self,
        vector: Vectors,
        drawn: NDArray[np.uint8],
        vectors: Vectors,
        outlines: NDArray[np.uint8],
    ) -> Vectors:
        """[candidate, cue], each at most 1.

        Some photos are near to every sketch. Their popularity is held against them.
        """
        asked, shapes = self.outline(coarse(drawn[None]))[0], self.outline(coarse(outlines))
        return np.column_stack(
            [
                vectors @ vector,
                shapes @ asked,
                shape.likeness(drawn, outlines),
                -_popularity(vectors, self.vector_bank),
                -_popularity(shapes, self.outline_bank),
            ]
        )


def scores(cues: Vectors, weights: Vectors) -> Vectors:
    return np.asarray(np.minimum(cues @ weights / weights[:3].sum(), 1))


def coarse(outlines: NDArray[np.uint8]) -> Vectors:
    """With half the cells a side, so that a few hundred pairs say something about each."""
    half = shape.CELLS // 2
    cells = outlines.reshape(-1, half, 2, half, 2, shape.DIRECTIONS)
    return unit(cells.sum(axis=(2, 4), dtype=np.float32).reshape(len(outlines), -1))


def fit_weights(trials: Sequence[tuple[Vectors, NDArray[np.bool_]]]) -> Vectors:
    """Softmax regression, on held-out queries' cues and which of their candidates are right."""
    weights = USUAL.astype(float)
    for _ in range(NEWTON_STEPS):
        gradient, hessian = TRUST * (weights - USUAL), TRUST * np.eye(len(CUES))
        for cues, right in trials:
            logits = cues @ weights
            odds = np.exp(logits - logits.max())
            spread = cues - odds @ cues / odds.sum()
            gradient -= spread[right].mean(axis=0)
            hessian += spread.T * odds / odds.sum() @ spread
        # A cue may be ignored, but never inverted; and a damped step cannot overshoot for long.
        free = (weights > 0) | (gradient < 0)
        weights[free] -= np.linalg.solve(hessian[free][:, free], gradient[free]) / 2
        weights = np.maximum(weights, 0)
    return weights.astype(np.float32) if weights[:3].any() else USUAL


def _popularity(candidates: Vectors, bank: Vectors) -> Vectors:
    crowd = max(1, round(CROWD * len(bank)))
    return np.asarray(np.partition(candidates @ bank.T, -crowd)[:, -crowd:].mean(axis=1))
