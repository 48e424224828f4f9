"""What a trainer is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from models.backbones.base import Backbone, Description
from models.backbones.record import Record
from models.backbones.saved import Arrays
from models.backbones.shelf import Backbones
from models.errors import PictureError, QueryError
from models.pictures.decoding import Picture
from models.pictures.formats import Medium
from models.training.measures import Asked, Labelled
from models.training.options import Options

Progress = Callable[[str, int, int], None]  # what, done, total; it raises if training should stop


class TrainingError(QueryError):
    """The backbone cannot be trained on these examples, or in this way."""


@dataclass(frozen=True)
class Example:
    name: str  # its path within its folder
    label: str
    is_query: bool  # whether it is from the second folder, of sketches
    picture: Callable[[int], Picture]  # decodes it at this side, or raises `PictureError`
    # Its description under this fingerprint, from a cache or else from this function.
    remembered: Callable[[str, Callable[[], Description]], Description] = lambda _, make: make()

    def description(self, backbone: Backbone) -> Description:
        def describe() -> Description:
            (outcome,) = backbone.describe([self.picture(backbone.side)], urgent=False)
            if isinstance(outcome, PictureError):
                raise outcome
            return outcome

        return self.remembered(backbone.fingerprint, describe)

    @property
    def labelled(self) -> Labelled:
        return Labelled(self.name, self.label, self.is_query)


@dataclass(frozen=True)
class Course:
    base: Record
    backbones: Backbones
    examples: Sequence[Example]
    scratch: Path  # outlives an interruption, for checkpoints
    progress: Progress
    seed: int = 0
    options: Options = field(default_factory=Options)
    medium: Medium = "picture"  # of all the examples


@dataclass(frozen=True)
class Epoch:
    loss: float
    accuracy: float
    validation_loss: float
    validation_accuracy: float
    validation_map: float | None = None

    @property
    def merit(self) -> tuple[float, float]:
        """The mAP if it was measured, and then the loss."""
        return self.validation_map or 0, -self.validation_loss


@dataclass(frozen=True)
class Review:
    """How training went, for the report. The queries are examples that were held out."""

    before: Sequence[Asked]
    after: Sequence[Asked]
    history: Sequence[Epoch]


@dataclass(frozen=True)
class Learnt:
    arrays: Arrays
    details: Mapping[str, Any]  # JSON, for the readable record
    remarks: Sequence[str] = field(default_factory=list)  # for the user, such as files left out
    review: Review | None = None
