"""What is known about a backbone without loading it."""

from dataclasses import dataclass
from pathlib import Path

from models.backbones.saved import Saved
from models.pictures.formats import Medium
from models.runtimes.base import Network


@dataclass(frozen=True)
class Record:
    """Code is named as "module:callable", so that listing the records imports none of it."""

    name: str
    purpose: str
    licence: str
    download_mb: int
    network: Network | None = None
    width: int = 0  # of the network's output
    projection: Path | None = None
    text: Network | None = None
    medium: Medium = "picture"
    finds_faces: bool = False
    # (record, runtimes) to a `Backbone`; None for one that must be trained first.
    implementation: str | None = "models.backbones.embedding:EmbeddingBackbone"
    trainer: str | None = None  # a `Course` to what is `Learnt`
    trained: str | None = None  # (this record, `Saved`) to the trained backbone's record
    saved: Saved | None = None  # if this is itself a trained backbone

    @property
    def version(self) -> str:
        return self.saved.version if self.saved else ""

    @property
    def queries(self) -> tuple[str, ...]:
        return (self.medium, *["text"] * bool(self.text), *["eyes"] * self.finds_faces)

    @property
    def takes_regions(self) -> bool:
        return self.medium == "picture" and not self.finds_faces
