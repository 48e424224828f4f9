"""A CNN that was trained on the Fourier pictures of songs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.audio.backbone import SongBackbone
from models.backbones.base import Candidates, Population, Query, Vectors
from models.backbones.embedding import EmbeddingBackbone
from models.backbones.record import Record
from models.backbones.views import network_view
from models.pictures.decoding import Picture
from models.runtimes.pool import Runtimes


class SongNetwork(SongBackbone):
    """It aligns nothing, so that its figures are the network's own."""

    def __init__(self, record: Record, runtimes: Runtimes) -> None:
        super().__init__(record, runtimes)
        self._inner = inner = EmbeddingBackbone(record, runtimes)
        self.fingerprint += f"-{inner.fingerprint}"
        self.dimension, self.transform_key = inner.dimension, inner.transform_key

    @property
    def is_loaded(self) -> bool:
        return self._inner.is_loaded

    def load(self) -> int:
        return self._inner.load()

    def embed(self, picture: Picture, urgent: bool) -> Vectors:
        return self._inner.embed([network_view(picture)], urgent)

    def transform(self, vectors: NDArray[Any]) -> Vectors:
        return self._inner.transform(vectors)

    def rematch(self, query: Query, population: Population, shortlist: Candidates) -> Vectors:
        return np.asarray(np.minimum(shortlist.vectors @ self.blend(query), 1))
