"""The backbones that see a picture as one vector from a network, with its outline as detail."""

import hashlib
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.backbones.base import Candidates, Channel, Description, Population, Query, Vectors
from models.backbones.record import Record
from models.backbones.views import network_view
from models.errors import QueryError
from models.pictures.decoding import WORKING_SIDE, Picture
from models.ranking import rematch
from models.ranking.colours import colours, same_colours
from models.ranking.shape import outline, overlap
from models.runtimes.pool import Runtimes

# Raise this with any change to decoding, tidying, outlines or a network that moves descriptions.
# The golden vectors in tests/models fail until it is.
RECIPE = 1

cv2.setNumThreads(1)  # pictures at working size are too small to share out


class EmbeddingBackbone:
    side = WORKING_SIDE
    channel = "subject"
    depth = rematch.DEPTH
    copy_threshold = rematch.DUPLICATE_COSINE

    def __init__(self, record: Record, runtimes: Runtimes) -> None:
        assert record.network
        self._record, self._runtimes, self.medium = record, runtimes, record.medium
        self._network = network = record.network
        weights = network.weights.identity(runtimes.options.places)
        self.fingerprint = _digest(
            repr(
                (record.name, weights, network.shape, network.mean, network.deviation, RECIPE)
            ).encode()
        )
        self._projection = (
            np.load(record.projection).astype(np.float32) if record.projection else None
        )
        self.transform_key = (
            _digest(record.projection.read_bytes()) if record.projection else "unit"
        )
        self.dimension = record.width if self._projection is None else self._projection.shape[1]

    @property
    def is_loaded(self) -> bool:
        return self._runtimes.is_loaded(self._network)

    def load(self) -> int:
        return self._runtimes.get(self._network).batch_size

    def describe(self, pictures: Sequence[Picture], urgent: bool) -> list[Description]:
        tidied = [network_view(picture) for picture in pictures]
        details = [
            {"shape": Channel(outline(image)[None]), "colour": Channel(colours(image)[None])}
            for image in tidied
        ]
        vectors = self.embed(tidied, urgent).astype("<f2")
        return [
            {"subject": Channel(vector[None]), **detail}
            for vector, detail in zip(vectors, details, strict=True)
        ]

    def describe_query(self, pictures: Sequence[Picture]) -> list[Description]:
        return self.describe(pictures, urgent=True)

    def embed(self, images: Sequence[Image.Image], urgent: bool = False) -> Vectors:
        """The network's unit vectors. Pictures are squashed, because a crop would cut drawings."""
        height, width, _ = self._network.shape
        pixels = np.array(
            [image.resize((width, height), Image.Resampling.BILINEAR) for image in images]
        )
        return rematch.unit(self._runtimes.get(self._network).run(pixels, urgent))

    def describe_text(self, text: str) -> Description:
        return {"subject": Channel(self.embed_texts([text]))}

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        if self._record.text is None:
            raise QueryError(
                f"The backbone {self._record.name} takes no text. Search with a picture, or "
                "re-index with siglip2."
            )
        runtime = self._runtimes.get(self._record.text)
        tokens = [
            each.ids for each in self._tokenizer.encode_batch([text.lower() for text in texts])
        ]
        return rematch.unit(runtime.run(np.array(tokens, np.int64), urgent=True))

    def transform(self, vectors: NDArray[Any]) -> Vectors:
        floats = vectors.astype(np.float32)
        return rematch.unit(floats if self._projection is None else floats @ self._projection)

    def aim(self, query: Query, population: Population) -> Vectors:
        if query.match == "shape" and not query.liked:
            raise QueryError("Matching by shape needs a picture.")
        return rematch.probe(self._blend(query), population.mean, population.size)

    def rematch(self, query: Query, population: Population, shortlist: Candidates) -> Vectors:
        wanted, vectors = self._blend(query), shortlist.vectors
        drawn = [example["shape"].vectors[0] for example in query.liked]
        scores = self._score(query, wanted, population, shortlist)
        if len(drawn) == 1 and not (query.text or query.unliked):
            scores = rematch.lift_copies(
                scores, vectors @ wanted, drawn[0], partial(detail, shortlist, "shape")
            )
        return scores

    def are_copies(self, candidates: Candidates, pairs: NDArray[np.int64]) -> NDArray[np.bool_]:
        if len(pairs) == 0:
            return np.zeros(0, bool)
        shapes, tints = (
            [detail(candidates, name, rows.tolist()) for rows in pairs.T]
            for name in ("shape", "colour")
        )
        return np.asarray((overlap(*shapes) >= rematch.COPY_OVERLAP) & same_colours(*tints))

    def _score(
        self, query: Query, wanted: Vectors, population: Population, shortlist: Candidates
    ) -> Vectors:
        vectors = shortlist.vectors
        if query.match == "subject":
            return rematch.by_subject(wanted, vectors, population.mean, population.size)
        drawn = np.mean([example["shape"].vectors[0] for example in query.liked], axis=0)
        outlines = detail(shortlist, "shape", range(len(vectors)))
        return rematch.by_shape(wanted, vectors, drawn, outlines)

    def _words(self, text: Description) -> Vectors:
        return self.transform(text["subject"].vectors[0])

    def _blend(self, query: Query) -> Vectors:
        def indexed(example: Description) -> Vectors:
            return self.transform(example["subject"].vectors[0])

        text = self._words(query.text) if query.text else None
        return rematch.combine([*map(indexed, query.liked)], text, [*map(indexed, query.unliked)])

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        assert self._record.text
        (length,) = self._record.text.shape
        weights = self._record.text.weights.fetch(self._runtimes.options.places)
        tokenizer = Tokenizer.from_file(str(weights.with_name("tokenizer.json")))
        tokenizer.enable_padding(length=length)
        tokenizer.enable_truncation(length)
        return tokenizer


def detail(candidates: Candidates, name: str, rows: Sequence[int]) -> NDArray[np.uint8]:
    return np.concatenate([channel.vectors for channel in candidates.detail(name, rows)])


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
