"""Tags and metadata from a CSV file, as spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import BinaryIO

from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import select

from app.catalog.annotations import Annotations, annotate
from app.catalog.images import image_row
from app.errors import Refusal, TooLarge, explain
from app.service import Service
from app.storage.revisions import Collection, revise
from app.storage.tables import images

MAX_BYTES = 64 * 2**20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets write, outside other scripts' locales
# In order of preference, because a column called "name" may hold titles.
NAME_HEADINGS = ("path", "filename", "file name", "file_name", "file", "name")
TITLE_ROWS = 20  # how far down the header may lie


class ImportReport(BaseModel):
    updated: int = Field(examples=[120])
    unchanged: int
    unknown: list[str] = Field(
        description="Names that match no image.", examples=[["old/lost.png"]]
    )


@dataclass
class Entry:
    line: int
    tags: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)


def import_csv(
    service: Service, name: str, file: BinaryIO, encoding: str | None = None
) -> ImportReport:
    """Add each row's tags and values to the image that it names: every row, or on an error none."""
    entries = read_entries(_text(file.read(MAX_BYTES + 1), encoding))
    updated, unchanged, unknown = 0, 0, []
    with revise(service.database, service.collection(name).id) as revision:
        known = select(images.c.id, images.c.name).where(
            images.c.collection_id == revision.collection.id
        )
        names = _Names(revision.collection, revision.connection.execute(known).all())
        for wanted, entry in entries.items():
            ids = names.find(wanted, entry.line)
            if not ids:
                unknown.append(wanted)
            for image_id in ids:
                row = image_row(revision.connection, revision.collection.id, image_id)
                try:
                    merged = Annotations(
                        tags=[*dict.fromkeys(row.tags + entry.tags)],
                        metadata=row.metadata | entry.values,
                    )
                except ValidationError as error:
                    raise Refusal(f"Line {entry.line}: {explain(error.errors())}") from None
                changed = annotate(revision, row, merged)
                updated, unchanged = updated + changed, unchanged + (not changed)
    return ImportReport(updated=updated, unchanged=unchanged, unknown=unknown)


def read_entries(text: str) -> dict[str, Entry]:
    """By name. Values stay text, so that nothing is guessed about dates or leading zeros."""
    rows, headings, name_column = _find_header(text)
    entries: dict[str, Entry] = {}
    for line, cells in rows:
        if not any(cells) or cells == headings:
            continue
        if any(
            cell
            for column, cell in enumerate(cells)
            if column >= len(headings) or not headings[column]
        ):
            raise Refusal(
                f"Line {line} has a value under no heading. Name its column, or quote the cell "
                "that holds a separator."
            )
        if name_column >= len(cells) or not cells[name_column]:
            raise Refusal(f"Line {line} names no file.")
        entry = entries.setdefault(cells[name_column], Entry(line))
        for column, (heading, cell) in enumerate(zip(headings, cells, strict=False)):
            if not cell or column == name_column:
                continue
            if heading.casefold() in ("tags", "tag"):
                entry.tags += filter(None, map(str.strip, re.split(r"[,;|\n]", cell)))
            elif entry.values.setdefault(heading, cell) != cell:
                raise Refusal(
                    f"Line {line} gives {cells[name_column]} a second value for {heading}."
                )
    return entries


def _text(content: bytes, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    if len(content) > MAX_BYTES:
        raise TooLarge(f"A CSV file may be {MAX_BYTES // 2**20} MB at most.")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Refusal("This is a workbook. Save it as CSV UTF-8.")
    reading = from_bytes(content, cp_isolation=[encoding] if encoding else ENCODINGS).best()
    if reading is None:
        raise Refusal("The file's encoding is unclear. Save it as CSV UTF-8, or name the encoding.")
    return str(reading)


def _find_header(text: str) -> tuple[Iterator[tuple[int, list[str]]], list[str], int]:
    """The header is the first row with a heading for names, and that row shows the separator."""
    for separator in ",;\t|":
        rows = _rows(text, separator)
        with suppress(Refusal):  # quotation marks look misplaced under the wrong separator
            for _, cells in islice(rows, TITLE_ROWS):
                folded = [cell.casefold() for cell in cells]
                heading = next((each for each in NAME_HEADINGS if each in folded), None)
                if heading and sum(map(bool, cells)) > 1:
                    return rows, cells, folded.index(heading)
    raise Refusal("No header was found. It needs a column called name, file or path, and one more.")


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise Refusal(f"Line {reader.line_num} is not CSV: {error}.") from None


class _Names:
    """Finds images by the name in a cell: a path within the folder, a full path or a bare file
    name.
    """

    def __init__(self, collection: Collection, known: Sequence[tuple[int, str]]) -> None:
        self._prefix = _plain(f"{collection.folder}/")
        self._whole: defaultdict[str, list[int]] = defaultdict(list)
        self._bare: defaultdict[str, set[str]] = defaultdict(set)
        for image_id, name in known:
            self._whole[_plain(name)].append(image_id)
            self._bare[_plain(name).rpartition("/")[2]].add(_plain(name))

    def find(self, name: str, line: int) -> list[int]:
        plain = _plain(name).removeprefix(self._prefix).removeprefix("./")
        if plain in self._whole:
            return self._whole[plain]
        if len(names := self._bare.get(plain, set())) > 1:
            raise Refusal(
                f"Line {line}: {len(names)} files are called {name}. Give its path within the "
                "folder."
            )
        return [image_id for whole in names for image_id in self._whole[whole]]


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/")
