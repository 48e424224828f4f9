"""A linear map that shrinks the directions in which one label's examples differ."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.backbones.base import Vectors
from models.ranking.rematch import unit

# A whitened direction's weight is ((variance + a) / (variance + b)) ** c: those in which nothing
# varies are played down, but kept for labels that were not trained on.
EMPHASIS = (0.3, 3, 0.25)


@dataclass(frozen=True)
class Metric:
    mean: Vectors
    matrix: Vectors

    def __call__(self, vectors: Vectors) -> Vectors:
        return unit((vectors - self.mean) @ self.matrix)


class Scatter:
    """How some labelled vectors vary, within their labels and in all."""

    def __init__(self, vectors: Vectors, labels: NDArray[np.int64]) -> None:
        _, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
        sums = np.zeros((len(counts), vectors.shape[1]), np.float32)
        np.add.at(sums, numbers, vectors)
        within, self._axes = _axes(vectors - sums[numbers] / counts[numbers, None].astype("f"))
        self._within, self._mean = within, vectors.mean(axis=0)
        turned = (vectors - self._mean) @ self._axes
        self._total = turned.T @ turned

    def metric(self, ridge: float, emphasise: bool) -> Metric:
        """Within-class covariance normalisation. The larger `ridge` is, the less it changes."""
        scale = 1 / np.sqrt(1 + self._within / ridge)
        matrix = self._axes * scale
        if emphasise:
            variances, axes = _spectrum(self._total * scale * scale[:, None])
            low, high, power = EMPHASIS
            matrix = matrix @ axes * ((variances + low) / (variances + high)) ** power
        return Metric(self._mean, matrix.astype(np.float32))


def _axes(residuals: Vectors) -> tuple[NDArray[Any], NDArray[Any]]:
    return _spectrum(residuals.T @ residuals)


def _spectrum(scatter: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The variances, as multiples of their mean, and their axes."""
    variances, axes = np.linalg.eigh(scatter)
    return np.maximum(variances, 0) / max(variances.mean(), 1e-12), axes
