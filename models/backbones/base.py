"""What the service knows about any backbone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.backbones.saved import Arrays
from models.errors import PictureError
from models.pictures.decoding import Eyes, Picture
from models.pictures.formats import Medium

Vectors = NDArray[np.float32]
Match = Literal["subject", "shape"]


@dataclass(frozen=True)
class Channel:
    vectors: NDArray[Any]  # [n, width], in the type that they are stored in
    boxes: Vectors | None = None  # [n, 4] in the upright original's pixels


Description = Mapping[str, Channel]


@dataclass(frozen=True)
class Query:
    liked: Sequence[Description] = ()
    unliked: Sequence[Description] = ()
    text: Description | None = None
    match: Match = "subject"


@dataclass(frozen=True)
class Population:
    """The collection as a whole, in the index's space."""

    size: int
    mean: Vectors


@dataclass(frozen=True)
class Candidates:
    """Some images of a collection, such as a shortlist."""

    vectors: Vectors  # [n, dimension], as indexed
    parts: NDArray[np.int64]  # which of each image's vectors that is
    detail: Callable[[str, Sequence[int]], Sequence[Channel]]  # a stored channel, for these rows


@dataclass(frozen=True)
class Fragment:
    """Where a query was found to lie within a picture."""

    box: tuple[float, float, float, float]  # in the upright original's pixels
    strength: float  # in (0, 1]; it orders verified matches


class Backbone(Protocol):
    fingerprint: str  # changes with anything that changes a description
    transform_key: str  # changes with anything that changes `transform`
    medium: Medium
    side: int  # px; pictures are decoded to about the area of a square of this side
    channel: str  # the one that is indexed; the others are detail
    dimension: int  # after `transform`
    depth: int  # how much of the shortlist is re-matched
    copy_threshold: float  # indexed vectors that score less together are never near-duplicates

    @property
    def is_loaded(self) -> bool: ...

    def load(self) -> int:
        """Get the model ready, and say how many pictures `describe` likes at a time."""

    def describe(
        self, pictures: Sequence[Picture], urgent: bool
    ) -> Sequence[Description | PictureError]: ...

    def describe_query(self, pictures: Sequence[Picture]) -> Sequence[Description | PictureError]:
        """A query may need less than a stored picture, and it goes ahead of indexing."""

    def describe_text(self, text: str) -> Description: ...

    def transform(self, vectors: NDArray[Any]) -> Vectors:
        """Vectors of `channel`, as the index holds them."""

    def aim(self, query: Query, population: Population) -> Vectors:
        """The vector that shortlists."""

    def rematch(self, query: Query, population: Population, shortlist: Candidates) -> Vectors:
        """A score for each candidate. Higher is better."""

    def are_copies(self, candidates: Candidates, pairs: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which of these [n, 2] rows, all past `copy_threshold`, are near-duplicates."""


@runtime_checkable
class FindsFragments(Protocol):
    """A backbone with a second shortlist, of visual words, whose geometry it verifies."""

    word_channel: str
    verify_depth: int

    def codes(self, query: Query) -> NDArray[np.uint8] | None:
        """What to look up in the word index, if the query is a single picture."""

    def verify(self, query: Query, candidates: Candidates) -> Sequence[Fragment | None]: ...


@runtime_checkable
class Fits(Protocol):
    """A backbone whose transform is fitted on the collection. Until then it has a neutral one."""

    fit_from: int  # images; fewer get no fit
    fit_sample: int  # images that a fit needs at most

    def fit(self, vectors: NDArray[Any]) -> Arrays:
        """From stored vectors of the indexed channel."""

    def fitted(self, arrays: Arrays) -> Backbone:
        """The same backbone with that transform, which may have another dimension."""


@dataclass(frozen=True)
class Sight:
    """What a backbone made of a query."""

    pictures: Mapping[str, Image.Image]  # such as "aligned" and "synthesised"
    eyes: Eyes | None = None


@runtime_checkable
class Explains(Protocol):
    def explain(self, example: Description) -> Sight:
        """From a query's description, or a stored image's."""
