"""A trained `face-markov`. It matches among sketches, and draws each photo first."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.backbones.base import Candidates, Description, Population, Sight, Vectors
from models.backbones.record import Record
from models.backbones.saved import Arrays
from models.errors import PictureError
from models.faces.backbone import FaceBackbone, aligned_face, stored
from models.faces.detector import Pixels
from models.faces.matchers import Strokes
from models.pictures.decoding import Picture
from models.ranking.rematch import probe, unit
from models.runtimes.pool import Runtimes
from models.synthesis import fusion
from models.synthesis.base import Rendering
from models.synthesis.frame import FRAME, framed, grey, is_drawn, settled
from models.synthesis.network import MarkovNetwork, Method

USUAL_FROM = 48  # training sketches whose mean is taken for the usual features


class MarkovBackbone(FaceBackbone):
    frame, colour = FRAME, True
    recipe = 1 + Strokes.recipe  # it has their stroke maps
    channel, dimension, depth = "whole", Strokes.dimension, 256

    method, weights = Method(), fusion.Fusion()
    remembered = 32  # syntheses; a query's is needed to describe it, to re-match and to explain

    def __init__(self, record: Record, runtimes: Runtimes) -> None:
        super().__init__(record, runtimes)
        assert record.saved
        self._saved = record.saved
        self._redrawn = lru_cache(self.remembered)(self._redraw)

    def load(self) -> int:
        _ = self._to_sketch, self._usual
        return super().load()

    def synthesize(self, picture: Picture, to: Rendering) -> Image.Image:
        return Image.fromarray(self._redrawn(framed(self.detector, picture).tobytes(), to))

    def describe(
        self, pictures: Sequence[Picture], urgent: bool
    ) -> list[Description | PictureError]:
        return super().describe([settled(self.detector, each) for each in pictures], urgent)

    def describe_query(self, pictures: Sequence[Picture]) -> list[Description | PictureError]:
        return super().describe_query([settled(self.detector, each) for each in pictures])

    def features(self, aligned: Pixels) -> Mapping[str, NDArray[Any]]:
        sketch = self._as_sketch(aligned)
        parts = fusion.parts_in_place(fusion.feature_map(sketch, self._usual))
        return {"whole": _as_bytes(fusion.whole_map(sketch)), "parts": _as_bytes(parts)}

    def transform(self, vectors: NDArray[Any]) -> Vectors:
        return unit(vectors.astype(np.float32))

    def scores(
        self, example: Description, population: Population, shortlist: Candidates
    ) -> Vectors:
        wanted, faces = (
            unit(probe(each, population.mean, population.size))
            for each in (self.indexed(example), shortlist.vectors)
        )
        seen = fusion.feature_map(self._as_sketch(aligned_face(example)), self._usual)
        geometry, features = fusion.compare_parts(seen, stored(shortlist, "parts"))
        return self.weights.fuse(faces @ wanted, geometry, features)

    def explain(self, example: Description) -> Sight:
        """With the face as the other medium has it."""
        sight, face = super().explain(example), aligned_face(example)
        other = self._redrawn(face.tobytes(), "photo" if is_drawn(face) else "sketch")
        return replace(sight, pictures={**sight.pictures, "synthesised": Image.fromarray(other)})

    def _as_sketch(self, face: Pixels) -> Pixels:
        return grey(face) if is_drawn(face) else self._redrawn(face.tobytes(), "sketch")

    def _redraw(self, pixels: bytes, to: Rendering) -> Pixels:
        face = np.frombuffer(pixels, np.uint8).reshape(FRAME.height, FRAME.width, 3)
        return self._to_sketch.redraw(face) if to == "sketch" else self._to_photo.redraw(grey(face))

    @cached_property
    def _pairs(self) -> Arrays:
        return self._saved.arrays()

    @cached_property
    def _to_sketch(self) -> MarkovNetwork:
        return MarkovNetwork(self._pairs["photos"], self._pairs["sketches"], self.method)

    @cached_property
    def _to_photo(self) -> MarkovNetwork:
        return MarkovNetwork(self._pairs["sketches"], self._pairs["photos"], self.method)

    @cached_property
    def _usual(self) -> Vectors:
        sketches = self._pairs["sketches"]
        some = sketches[:: -(-len(sketches) // USUAL_FROM)]
        return np.asarray(np.mean([fusion.feature_map(each) for each in some], axis=0))


def _as_bytes(values: Vectors) -> NDArray[np.int8]:
    """Only their direction is ever used."""
    return np.asarray(np.rint(127 * values / max(np.abs(values).max(), 1e-9)), np.int8)
