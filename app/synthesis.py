"""The synthesis that the API and the CLI both run, and where the CLI's results go."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from unicodedata import normalize

from app.errors import Refusal
from app.search.search import check_marks, query_picture
from app.service import Service
from app.storage.files import seekable
from models.errors import PictureError
from models.pictures.decoding import Box, Eyes
from models.synthesis.base import Rendering, Synthesizes


@dataclass(frozen=True)
class Synthesis:
    backbone: str
    to: Rendering = "sketch"
    box: Box | None = None
    eyes: Eyes | None = None


def synthesize(service: Service, request: Synthesis, file: BinaryIO) -> bytes:
    """A PNG."""
    return _png(service, _synthesizer(service, request.backbone), request, file)


def synthesize_files(
    service: Service, request: Synthesis, sources: Sequence[Path], folder: Path
) -> Iterator[tuple[Path, Path | Exception]]:
    """Each source, with the file that was written for it or the reason that none was."""
    check_marks(request.box, request.eyes, len(sources))
    backbone = _synthesizer(service, request.backbone)
    backbone.load()
    folder.mkdir(parents=True, exist_ok=True)
    kept = _identities(sources)
    for source, name in output_names(sources).items():
        target = folder / name
        try:
            if _identities([target]) & kept:
                raise Refusal(f"{target} is an input, or another's result. Choose another --out.")
            with source.open("rb") as file:
                png = _png(service, backbone, request, seekable(file))
        except (PictureError, Refusal, OSError) as error:
            yield source, error
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(png)
        kept |= _identities([target])
        yield source, target


def output_names(sources: Sequence[Path]) -> dict[Path, Path]:
    """`<stem>.png`. Sources that share a stem keep the folders that tell them apart, and then
    their extensions.
    """
    places = {Path(os.path.abspath(source)): source for source in sources}
    names = {place: place.stem for place in places}
    if shared := _clashing(names):
        root = os.path.commonpath([place.parent for place in shared])
        names |= {place: str(place.parent.relative_to(root) / place.stem) for place in shared}
        names |= {place: names[place] + place.suffix for place in _clashing(names)}
    return {places[place]: Path(f"{name}.png") for place, name in names.items()}


def _clashing(names: dict[Path, str]) -> list[Path]:
    """Some file systems ignore case, and how an accent is encoded."""
    folded = {place: normalize("NFD", name).casefold() for place, name in names.items()}
    counts = Counter(folded.values())
    return [place for place, name in folded.items() if counts[name] > 1]


def _identities(paths: Iterable[Path]) -> set[tuple[int, int]]:
    """Of those that exist, whatever links lead to them."""
    found = set()
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            found.add((status.st_dev, status.st_ino))
    return found


def _synthesizer(service: Service, name: str) -> Synthesizes:
    backbone = service.backbones[name]
    if not isinstance(backbone, Synthesizes):
        raise Refusal(
            f"The backbone {name} does not synthesise. Use one that `inkseek train` has made "
            "from pairs of photos and sketches of faces."
        )
    return backbone


def _png(service: Service, backbone: Synthesizes, request: Synthesis, file: BinaryIO) -> bytes:
    picture = query_picture(service, backbone, file, request.box, request.eyes)
    buffer = io.BytesIO()
    backbone.synthesize(picture, request.to).save(buffer, "PNG")
    return buffer.getvalue()
