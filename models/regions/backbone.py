"""Any backbone, with panels and tiles for likenesses, and local features for copies."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.backbones.base import (
    Backbone,
    Candidates,
    Channel,
    Description,
    Fragment,
    Population,
    Query,
    Vectors,
)
from models.errors import PictureError
from models.pictures.decoding import Picture
from models.regions import marks, verification
from models.regions.length import length_in_pages
from models.regions.tiles import choose_parts
from models.regions.vocabulary import VOCABULARY, Vocabulary

RECIPE = 1  # raise this with any change in this package that moves stored descriptions
SIDE = 1600  # px; more than a page needs, so that a very tall strip keeps some of its width
CONTEXT = 1 / 3  # the whole's share of a tile's vector, in a picture that has no panels
VERIFY_DEPTH = 24  # of the word index's ids


class RegionsBackbone:
    word_channel = marks.WORDS
    verify_depth = VERIFY_DEPTH

    def __init__(self, inner: Backbone) -> None:
        self.inner, self.medium = inner, inner.medium
        recipe = f"{inner.fingerprint} regions {RECIPE}".encode() + VOCABULARY.read_bytes()
        self.fingerprint = hashlib.sha256(recipe).hexdigest()[:16]
        self.side = max(SIDE, inner.side)
        self.transform_key, self.channel = inner.transform_key, inner.channel
        self.dimension, self.depth = inner.dimension, inner.depth
        self.copy_threshold = inner.copy_threshold
        self._vocabulary = Vocabulary.load()

    @property
    def is_loaded(self) -> bool:
        return self.inner.is_loaded

    def load(self) -> int:
        """One picture at a time: they are large, and the parts of one make a batch."""
        self.inner.load()
        return 1

    def describe(
        self, pictures: Sequence[Picture], urgent: bool
    ) -> list[Description | PictureError]:
        return [self._describe(picture, urgent) for picture in pictures]

    def describe_query(self, pictures: Sequence[Picture]) -> list[Description | PictureError]:
        wholes = self.inner.describe_query([self._for_inner(picture) for picture in pictures])
        return [
            whole
            if isinstance(whole, PictureError)
            else {**whole, **marks.query_marks(picture, self._vocabulary)}
            for picture, whole in zip(pictures, wholes, strict=True)
        ]

    def describe_text(self, text: str) -> Description:
        return self.inner.describe_text(text)

    def transform(self, vectors: NDArray[Any]) -> Vectors:
        return self.inner.transform(vectors)

    def aim(self, query: Query, population: Population) -> Vectors:
        return self.inner.aim(query, population)

    def rematch(self, query: Query, population: Population, shortlist: Candidates) -> Vectors:
        return self.inner.rematch(query, population, shortlist)

    def are_copies(self, candidates: Candidates, pairs: NDArray[np.int64]) -> NDArray[np.bool_]:
        return self.inner.are_copies(candidates, pairs)

    def codes(self, query: Query) -> NDArray[np.uint8] | None:
        """The rows to look up in the word index, or None unless the query is one picture."""
        if (example := _sole_picture(query)) is None:
            return None
        sides = [example[name].vectors for name in (marks.WORDS, marks.MIRRORED) if name in example]
        return np.concatenate(sides)

    def verify(self, query: Query, candidates: Candidates) -> list[Fragment | None]:
        """For each candidate, the part of it that the query is a copy of."""
        example = _sole_picture(query)
        if example is None or len(candidates.vectors) == 0:
            return [None] * len(candidates.vectors)
        return verification.verify(example, candidates)

    def _describe(self, picture: Picture, urgent: bool) -> Description | PictureError:
        (whole,) = self.inner.describe([self._for_inner(picture)], urgent)
        if isinstance(whole, PictureError):
            return whole
        return {
            **whole,
            self.channel: self._with_parts(whole[self.channel], picture, urgent),
            **marks.page_marks(picture, self._vocabulary),
        }

    def _with_parts(self, whole: Channel, picture: Picture, urgent: bool) -> Channel:
        panels, tiles = choose_parts(picture)
        parts = panels + tiles
        crops = [_reduced(picture.image.crop(part), self.inner.side) for part in parts]
        shown = [Picture(crop, crop, *crop.size) for crop in crops]
        outcomes = self.inner.describe(shown, urgent) if shown else []
        vectors, boxes = [whole.vectors[0]], [(0, 0, *picture.image.size)]
        for part, outcome in zip(parts, outcomes, strict=True):
            if not isinstance(outcome, PictureError):
                vectors.append(outcome[self.channel].vectors[0])
                boxes.append(part)
        original = np.multiply(boxes, 2 * (picture.width, picture.height))
        is_scene = not panels and length_in_pages(picture.image) == 1
        stacked = _in_context(np.stack(vectors)) if is_scene else np.stack(vectors)
        return Channel(stacked, (original / (2 * picture.image.size)).astype(np.float32))

    def _for_inner(self, picture: Picture) -> Picture:
        image = _reduced(picture.image, self.inner.side)
        is_closeup = picture.subject is not picture.image
        subject = _reduced(picture.subject, self.inner.side) if is_closeup else image
        return Picture(image, subject, picture.width, picture.height)


def _in_context(vectors: NDArray[Any]) -> NDArray[Any]:
    """Tiles lean towards their scene, or the best of many would often resemble a query by luck."""
    leaning = (1 - CONTEXT) * vectors[1:] + CONTEXT * vectors[0]
    return np.vstack([vectors[:1], leaning.astype(vectors.dtype)])


def _reduced(image: Image.Image, side: int) -> Image.Image:
    """As decoding at this side would have left it."""
    factor = int(math.sqrt(image.width * image.height) / side + 0.2)
    return image.reduce(factor) if factor > 1 else image


def _sole_picture(query: Query) -> Description | None:
    """Words or further examples ask for something other than a copy."""
    return query.liked[0] if len(query.liked) == 1 and not (query.text or query.unliked) else None
