"""What is asked of a training process, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import BaseModel, ConfigDict, Field

from app.ingest.folders import open_within
from app.settings import Settings
from models.errors import PictureError
from models.pictures.formats import Medium
from models.runtimes.base import RuntimeOptions
from models.training.measures import Labelled
from models.training.options import MAX_EPOCHS, MAX_SIDE, MIN_SIDE, Activation, Options


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")

    gallery: str
    queries: str | None = None
    backbone: str = Field(description="The one to start from.")
    name: str = Field(description="What the trained backbone is to be called.")
    seed: int = Field(0, ge=0, lt=2**32)
    from_scratch: bool = Field(False, description="Ignore a CNN's pretrained weights.")
    activation: Activation | None = Field(None, description="Of a CNN trained from scratch.")
    epochs: int | None = Field(None, ge=1, le=MAX_EPOCHS, description="The most, for a CNN.")
    side: int | None = Field(
        None, ge=MIN_SIDE, le=MAX_SIDE, description="Of a CNN's input, in pixels."
    )

    @property
    def options(self) -> Options:
        return Options(self.from_scratch, self.activation, self.epochs, self.side)


@dataclass(frozen=True)
class Source:
    """A labelled file."""

    folder: Path
    path: bytes
    labelled: Labelled

    def open(self) -> BinaryIO:
        try:
            return open_within(self.folder, self.path)
        except OSError as error:
            reason = error.strerror or "it is gone"
            raise PictureError(f"The file cannot be read: {reason}.") from error


@dataclass(frozen=True)
class Order:
    request: Request
    folders: Sequence[Path]  # the gallery, then any queries
    sources: Sequence[Source]
    medium: Medium
    settings: Settings
    runtime: RuntimeOptions
    scratch: Path
    polite: bool  # whether to give way to other processes


class Trained(BaseModel):
    name: str
    version: str
    backbone: str
    details: dict[str, Any]  # as in its record
    remarks: list[str]
    seconds: float
    record: str  # the file
    report: str  # the file
