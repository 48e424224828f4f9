"""What all face backbones share: finding, aligning, combining examples and showing their work."""

import hashlib
import io
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.backbones.base import (
    Candidates,
    Channel,
    Description,
    Population,
    Query,
    Sight,
    Vectors,
)
from models.backbones.record import Record
from models.errors import PictureError, QueryError
from models.faces import finding
from models.faces.alignment import Frame, align
from models.faces.detector import Detector, Pixels
from models.pictures.decoding import Picture
from models.ranking.colours import colours, same_colours
from models.ranking.rematch import UNLIKE_WEIGHT, combine, probe
from models.runtimes.pool import Runtimes


class FaceBackbone(ABC):
    """A description has a row in each of `features` for each face, the largest first.

    Of the largest it also has the aligned picture and the eyes, so that it can serve as a query.
    """

    side = finding.SIDE
    transform_key = "unit"
    copy_threshold = 0.9  # different photos of one person stay well below

    frame: Frame
    colour = False  # whether `features` are given the face in colour
    recipe: int  # raise it with any change that moves `features`
    channel: str
    dimension: int
    depth: int

    def __init__(self, record: Record, runtimes: Runtimes) -> None:
        self.name, self.medium = record.name, record.medium
        self.detector = Detector(runtimes.options.places)
        made_by = self.name, record.version, self.detector.identity, finding.RECIPE, self.recipe
        self.fingerprint = hashlib.sha256(repr(made_by).encode()).hexdigest()[:16]

    @abstractmethod
    def features(self, aligned: Pixels) -> Mapping[str, NDArray[Any]]:
        """Of one face, by channel."""

    @abstractmethod
    def transform(self, vectors: NDArray[Any]) -> Vectors: ...

    @abstractmethod
    def scores(
        self, example: Description, population: Population, shortlist: Candidates
    ) -> Vectors:
        """How like the example's first face each candidate is: 1 if it is the same."""

    @property
    def is_loaded(self) -> bool:
        return self.detector.is_loaded

    def load(self) -> int:
        self.detector.load()
        return 1

    def describe(
        self, pictures: Sequence[Picture], urgent: bool
    ) -> list[Description | PictureError]:
        return [self._describe(picture, finding.MAX_FACES, "JPEG") for picture in pictures]

    def describe_query(self, pictures: Sequence[Picture]) -> list[Description | PictureError]:
        return [self._describe(picture, 1, "BMP") for picture in pictures]

    def describe_text(self, text: str) -> Description:
        raise QueryError(
            f"The backbone {self.name} takes no text. Search with a sketch or a photo of a face."
        )

    def aim(self, query: Query, population: Population) -> Vectors:
        if query.match == "shape":
            raise QueryError(f"The backbone {self.name} has one way to match. Leave match unset.")
        liked, unliked = ([*map(self.indexed, each)] for each in (query.liked, query.unliked))
        return probe(combine(liked, None, unliked), population.mean, population.size)

    def rematch(self, query: Query, population: Population, shortlist: Candidates) -> Vectors:
        liked, unliked = (
            [self.scores(example, population, shortlist) for example in each]
            for each in (query.liked, query.unliked)
        )
        worst = np.max(unliked, axis=0, initial=0)
        return np.asarray(np.mean(liked, axis=0) - UNLIKE_WEIGHT * worst, np.float32)

    def are_copies(self, candidates: Candidates, pairs: NDArray[np.int64]) -> NDArray[np.bool_]:
        """One face may have been pasted into two pictures, so their colours must agree too."""
        if len(pairs) == 0:
            return np.zeros(0, bool)
        tints = (
            np.concatenate([each.vectors for each in candidates.detail("colour", rows.tolist())])
            for rows in pairs.T
        )
        return same_colours(*tints)

    def explain(self, example: Description) -> Sight:
        x1, y1, x2, y2 = example["eyes"].vectors[0].tolist()
        return Sight({"aligned": Image.fromarray(aligned_face(example))}, (x1, y1, x2, y2))

    def indexed(self, example: Description) -> Vectors:
        """Its first face, as the index would hold it."""
        return np.asarray(self.transform(example[self.channel].vectors[:1])[0])

    def _describe(self, picture: Picture, limit: int, format_: str) -> Description | PictureError:
        try:
            faces = finding.find_faces(self.detector, picture, limit)
        except PictureError as error:
            return error
        aligned = [align(picture, face, self.frame, self.colour) for face in faces]
        features = [self.features(each) for each in aligned]
        boxes = np.array([face.box for face in faces], np.float32)
        Image.fromarray(aligned[0]).save(file := io.BytesIO(), format_, quality=80)
        return {
            **{
                name: Channel(np.stack([each[name].ravel() for each in features]), boxes)
                for name in features[0]
            },
            "aligned": Channel(np.frombuffer(file.getvalue(), np.uint8)[None]),
            "eyes": Channel(np.array([faces[0].eyes], "<f4")),
            "colour": Channel(colours(picture.image)[None]),
        }


def aligned_face(example: Description) -> Pixels:
    return np.asarray(Image.open(io.BytesIO(example["aligned"].vectors.tobytes())))


def stored(shortlist: Candidates, channel: str, rows: Sequence[int] | None = None) -> NDArray[Any]:
    """A channel's row for the shortlisted face of each candidate, or of these."""
    rows = range(len(shortlist.parts)) if rows is None else rows
    # A file that was replaced a moment ago may have fewer faces. The search notices, and retries.
    return np.stack(
        [
            each.vectors[min(shortlist.parts[row], len(each.vectors) - 1)]
            for row, each in zip(rows, shortlist.detail(channel, rows), strict=True)
        ]
    )
