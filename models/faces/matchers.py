"""The four face backbones."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from models.backbones.base import Candidates, Description, Population, Query, Vectors
from models.backbones.saved import Arrays
from models.faces import cca, dogogh, strokes
from models.faces.backbone import FaceBackbone, aligned_face, stored
from models.faces.detector import Pixels
from models.faces.orientations import levelled
from models.ranking.rematch import probe, unit


class Static(FaceBackbone):
    """DoGOGH. The index finds the nearest by inner product, and L1 distance orders them."""

    frame, recipe = dogogh.FRAME, 1
    channel, dimension, depth = "static", prod(dogogh.STATIC), 256
    copy_threshold = 0.95

    def features(self, aligned: Pixels) -> Mapping[str, NDArray[Any]]:
        return {"static": dogogh.static_patches(dogogh.dense_patches(aligned))}

    def transform(self, vectors: NDArray[Any]) -> Vectors:
        return levelled(vectors, dogogh.BINS)

    def aim(self, query: Query, population: Population) -> Vectors:
        # Uncentred, inner products follow L1 distances most closely.
        return super().aim(query, replace(population, mean=np.zeros_like(population.mean)))

    def scores(
        self, example: Description, population: Population, shortlist: Candidates
    ) -> Vectors:
        sketch = example["static"].vectors[0]
        return 1 - dogogh.static_distances(sketch, stored(shortlist, "static"))


class Cascade(Static):
    """The nearest by static DoGOGH, in the order of dynamic DoGOGH."""

    nearest = 50

    def features(self, aligned: Pixels) -> Mapping[str, NDArray[Any]]:
        dense = dogogh.dense_patches(aligned)
        return {"static": dogogh.static_patches(dense), "dense": dense}

    def scores(
        self, example: Description, population: Population, shortlist: Candidates
    ) -> Vectors:
        scores = super().scores(example, population, shortlist)
        best = np.argsort(-scores, kind="stable")[: self.nearest]
        photos = stored(shortlist, "dense", best.tolist())
        # Staying put is one of a patch's moves, so these only rise, and stay ahead of the rest.
        scores[best] = 1 - dogogh.dynamic_distances(example["static"].vectors[0], photos)
        return scores


class Canonical(FaceBackbone):
    """CCA fusion, with dynamic DoGOGH at the sketch's patches of interest."""

    frame, recipe = dogogh.FRAME, 1
    channel, dimension, depth = "features", cca.NEUTRAL_WIDTH, 100
    copy_threshold = 0.95
    fit_from, fit_sample = 32, 1000
    _fit: Arrays | None = None

    def features(self, aligned: Pixels) -> Mapping[str, NDArray[Any]]:
        return {"features": cca.features(aligned), "dense": dogogh.dense_patches(aligned)}

    def fit(self, vectors: NDArray[Any]) -> Arrays:
        return cca.fit(vectors[: self.fit_sample])  # a picture may have many faces

    def fitted(self, arrays: Arrays) -> Self:
        twin = copy.copy(self)
        twin._fit, twin.dimension = arrays, arrays["projection"].shape[1]
        return twin

    def transform(self, vectors: NDArray[Any]) -> Vectors:
        return cca.neutral(vectors) if self._fit is None else cca.fused(vectors, self._fit)

    def scores(
        self, example: Description, population: Population, shortlist: Candidates
    ) -> Vectors:
        wanted, faces = (
            unit(probe(each, population.mean, population.size))
            for each in (self.indexed(example), shortlist.vectors)
        )
        local = dogogh.distances_of_interest(aligned_face(example), stored(shortlist, "dense"))
        return 1 - (_min_max(1 - faces @ wanted) + _min_max(local)) / 2


class Strokes(FaceBackbone):
    """Stroke maps, about the collection's mean face: shortlisted rigid, and re-matched elastic."""

    frame, colour, recipe = strokes.FRAME, True, 1
    channel, dimension, depth = "strokes", prod(strokes.SHAPE), 256

    def features(self, aligned: Pixels) -> Mapping[str, NDArray[Any]]:
        static = strokes.static_map(strokes.dense_map(aligned))
        return {"strokes": np.rint(127 * static / max(np.abs(static).max(), 1e-9)).astype(np.int8)}

    def transform(self, vectors: NDArray[Any]) -> Vectors:
        return unit(vectors.astype(np.float32))

    def scores(
        self, example: Description, population: Population, shortlist: Candidates
    ) -> Vectors:
        return self.elastic(aligned_face(example), population, shortlist)

    def elastic(self, head: Pixels, population: Population, shortlist: Candidates) -> Vectors:
        """The query's parts are the ones that move, so the index holds all that a photo needs."""
        dense = strokes.dense_map(head)
        dense /= max(float(np.linalg.norm(strokes.static_map(dense))), 1e-9)
        return strokes.elastic_scores(
            probe(dense, strokes.enlarged(population.mean), population.size),
            probe(shortlist.vectors, population.mean, population.size),
        )


def _min_max(distances: Vectors) -> Vectors:
    return np.asarray((distances - distances.min()) / max(np.ptp(distances), 1e-6), np.float32)
