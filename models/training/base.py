"""What a trainer is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from models.backbones.record import Record
from models.backbones.saved import Arrays
from models.backbones.shelf import Backbones
from models.pictures.decoding import Picture

Progress = Callable[[str, int, int], None]  # what, done, total; it raises if training should stop


@dataclass(frozen=True)
class Example:
    name: str  # its path within its folder
    label: str
    is_query: bool  # whether it is from the second folder, of sketches
    picture: Callable[[int], Picture]  # decodes it at this side, or raises `PictureError`


@dataclass(frozen=True)
class Course:
    base: Record
    backbones: Backbones
    examples: Sequence[Example]
    scratch: Path  # outlives an interruption, for checkpoints
    progress: Progress
    seed: int = 0


@dataclass(frozen=True)
class Learnt:
    arrays: Arrays
    details: Mapping[str, Any]  # JSON, for the readable record
    remarks: Sequence[str] = field(default_factory=list)  # for the user, such as files left out
