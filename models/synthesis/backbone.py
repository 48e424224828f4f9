"""A trained `face-markov`. It matches among sketches, and draws each photo first."""

import math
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
from models.faces.alignment import warp
from models.faces.backbone import aligned_face, stored
from models.faces.detector import Pixels
from models.faces.matchers import Strokes
from models.pictures.decoding import Picture
from models.runtimes.pool import Runtimes
from models.synthesis import fusion
from models.synthesis.base import Rendering
from models.synthesis.frame import FRAME, framed, settled
from models.synthesis.network import MarkovNetwork, Method
from models.synthesis.paper import is_drawn, on_white

REMEMBERED = 32  # syntheses; a query's is needed to describe it, to re-match and to explain
USUAL_FROM = 48  # training sketches whose mean is taken for the usual features


class MarkovBackbone(Strokes):
    """The stroke maps that it inherits are its structural information, and they shortlist."""

    frame, recipe = FRAME, 1 + Strokes.recipe
    method, weights = Method(), fusion.Fusion()

    def __init__(self, record: Record, runtimes: Runtimes) -> None:
        super().__init__(record, runtimes)
        assert record.saved
        self._saved = record.saved
        self.redrawn = lru_cache(REMEMBERED)(self._redraw)

    def load(self) -> int:
        _ = self._to_sketch, self._usual
        return super().load()

    def synthesize(self, picture: Picture, to: Rendering) -> Image.Image:
        return Image.fromarray(self.redrawn(framed(self.detector, picture).tobytes(), to))

    def describe(
        self, pictures: Sequence[Picture], urgent: bool
    ) -> list[Description | PictureError]:
        return super().describe([settled(self.detector, each) for each in pictures], urgent)

    def describe_query(self, pictures: Sequence[Picture]) -> list[Description | PictureError]:
        return super().describe_query([settled(self.detector, each) for each in pictures])

    def features(self, aligned: Pixels) -> Mapping[str, NDArray[Any]]:
        sketch = self._as_sketch(aligned)
        parts = fusion.parts_in_place(fusion.feature_map(sketch, self._usual))
        return {**super().features(_head(sketch)), "parts": parts}

    def scores(
        self, example: Description, population: Population, shortlist: Candidates
    ) -> Vectors:
        sketch = self._as_sketch(aligned_face(example))
        seen = fusion.feature_map(sketch, self._usual)
        geometry, features = fusion.compare_parts(seen, stored(shortlist, "parts"))
        whole = self.elastic(_head(sketch), population, shortlist)
        return self.weights.fuse(whole, geometry, features)

    def explain(self, example: Description) -> Sight:
        """With the face as the other medium has it."""
        sight, face = super().explain(example), aligned_face(example)
        other = self.redrawn(face.tobytes(), "photo" if is_drawn(face) else "sketch")
        return replace(sight, pictures={**sight.pictures, "synthesised": Image.fromarray(other)})

    def _as_sketch(self, face: Pixels) -> Pixels:
        return on_white(face) if is_drawn(face) else self.redrawn(face.tobytes(), "sketch")

    def _redraw(self, pixels: bytes, to: Rendering) -> Pixels:
        face = np.frombuffer(pixels, np.uint8).reshape(FRAME.height, FRAME.width, 3)
        return (
            self._to_sketch.redraw(face)
            if to == "sketch"
            else self._to_photo.redraw(on_white(face))
        )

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
        some = sketches[:: math.ceil(len(sketches) / USUAL_FROM)]
        return np.asarray(np.mean([fusion.feature_map(each) for each in some], axis=0))


def _head(sketch: Pixels) -> Pixels:
    """In the frame of the stroke maps."""
    matrix, size = (
        Strokes.frame.placing(FRAME.landmarks),
        (Strokes.frame.width, Strokes.frame.height),
    )
    return warp(Image.fromarray(sketch), matrix, size, colour=True)
