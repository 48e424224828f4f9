"""A pretrained backbone with an adapter. Its descriptions are its base's, so they are shared."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.backbones.base import Candidates, Description, Population, Query, Vectors
from models.backbones.embedding import EmbeddingBackbone, detail
from models.backbones.record import Record
from models.backbones.saved import Arrays
from models.ranking.rematch import unit
from models.runtimes.pool import Runtimes
from models.training import blend
from models.training.blend import Blend
from models.training.metric import Metric


class AdaptedBackbone(EmbeddingBackbone):
    copy_threshold = 0.7  # centred vectors lie further apart, copies included

    def __init__(self, record: Record, runtimes: Runtimes) -> None:
        assert record.saved
        super().__init__(replace(record, name=record.saved.base), runtimes)
        self.transform_key = f"{self.transform_key}-{record.version}"
        arrays = record.saved.arrays()
        self._metric, self._blended = Metric(arrays["mean"], arrays["matrix"]), None
        if "weights" in arrays:
            outline = Metric(arrays["outline_mean"], arrays["outline_matrix"])
            learnt = Blend(outline, arrays["vector_bank"], arrays["outline_bank"])
            self._blended = learnt, arrays["weights"]

    def transform(self, vectors: NDArray[Any]) -> Vectors:
        return self._metric(super().transform(vectors))

    def _words(self, text: Description) -> Vectors:
        """Words do not lie around the pictures' mean, so it is not taken from them."""
        return unit(super().transform(text["subject"].vectors[0]) @ self._metric.matrix)

    def _score(
        self, query: Query, wanted: Vectors, population: Population, shortlist: Candidates
    ) -> Vectors:
        if self._blended is None or not query.liked:
            return super()._score(query, wanted, population, shortlist)
        learnt, weights = self._blended
        drawn = np.mean([each["shape"].vectors[0] for each in query.liked], axis=0)
        outlines = detail(shortlist, "shape", range(len(shortlist.vectors)))
        return blend.scores(learnt.cues(wanted, drawn, shortlist.vectors, outlines), weights)


def as_arrays(metric: Metric, blended: tuple[Blend, Vectors] | None) -> Arrays:
    arrays = {"mean": metric.mean, "matrix": metric.matrix}
    if blended is None:
        return arrays
    learnt, weights = blended
    return arrays | {
        "outline_mean": learnt.outline.mean,
        "outline_matrix": learnt.outline.matrix,
        "vector_bank": learnt.vector_bank,
        "outline_bank": learnt.outline_bank,
        "weights": weights,
    }
