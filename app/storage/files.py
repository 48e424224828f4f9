"""The data folder's files. Uploads and thumbnails are named by their content's hash."""

import hashlib
import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

PARTIAL = ".partial"
BACKBONES = "backbones"


class Content(NamedTuple):
    """One picture, wherever its file lies."""

    hash: str
    page: int = 0


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.database = root / "inkseek.db"
        self.on_postgres = root / "on-postgres"
        self.uploads = root / "uploads"
        self.thumbnails = root / "thumbnails"
        self.indexes = root / "indexes"
        self.backbones = root / BACKBONES
        self.tokens = root / "tokens"
        self.locks = root / "locks"
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.uploads, self.thumbnails, self.indexes, self.tokens, self.locks):
            folder.mkdir(mode=0o700, exist_ok=True)

    def upload(self, hash_: str) -> Path:
        return self.uploads / hash_[:2] / hash_

    def thumbnail(self, content: Content) -> Path:
        return self.thumbnails / content.hash[:2] / f"{content.hash}.{content.page}.jpg"

    def index(self, generation_id: int) -> Path:
        return self.indexes / f"{generation_id}.index"

    def store_upload(self, hash_: str, source: BinaryIO) -> None:
        source.seek(0)
        with replacing(self.upload(hash_), durable=True) as file:
            shutil.copyfileobj(source, file)

    def store_thumbnail(self, content: Content, jpeg: bytes) -> None:
        with replacing(self.thumbnail(content), durable=False) as file:
            file.write(jpeg)


def content_hash(file: BinaryIO) -> str:
    file.seek(0)
    digest: str = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(0)
    return digest


@contextmanager
def replacing(path: Path, durable: bool) -> Iterator[BinaryIO]:
    """Write a file, for its owner only, that appears whole or not at all."""
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        for folder in path.parents[:2]:
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def seekable(file: BinaryIO) -> BinaryIO:
    """Decoding goes back and forth, which a pipe cannot."""
    return file if file.seekable() else io.BytesIO(file.read())
