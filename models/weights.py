"""Where a model's weights come from: the user's folder if they are there, else their hub."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from models.errors import ModelError


@dataclass(frozen=True)
class Places:
    cache: Path  # downloaded and compiled models, shared by all data folders
    weights: Path | None = None  # the user's own copies, one subfolder a backbone
    face_detector: Path | None = None  # the user's own copy of YuNet


@dataclass(frozen=True)
class Weights:
    name: str
    source: str  # a Hugging Face repository, or the address of a torchvision checkpoint
    digest: str  # the start of the published file's SHA-256
    revision: str | None = None
    companions: tuple[str, ...] = ()  # files that are needed beside the weights

    @property
    def files(self) -> tuple[str, ...]:
        main = "model.safetensors" if self.revision else self.source.rpartition("/")[2]
        return (main, *self.companions)

    def identity(self, places: Places) -> str:
        """What tells these weights from any others. Nothing is downloaded to find it."""
        local = self._local(places)
        found = _remembered_digest(local / self.files[0], places.cache) if local else self.digest
        return self.digest if found.startswith(self.digest) else found

    def fetch(self, places: Places) -> Path:
        """The weights file, with its companions beside it."""
        if local := self._local(places):
            return local / self.files[0]
        try:
            return self._from_hub() if self.revision else self._from_torchvision(places)
        except Exception as error:  # each HTTP client and proxy fails in its own way
            cause = str(error).strip().partition("\n")[0]
            raise ModelError(
                f"The weights of {self.name} could not be downloaded from {self.source} ({cause}). "
                f"Check the connection, or put {', '.join(self.files)} from there in "
                f"DIR/{self.name}/ and set INKSEEK_WEIGHTS=DIR."
            ) from error

    def _local(self, places: Places) -> Path | None:
        if places.weights is None or not (folder := places.weights / self.name).is_dir():
            return None
        if missing := [name for name in self.files if not (folder / name).is_file()]:
            raise ModelError(f"{folder} lacks {', '.join(missing)}. Copy from {self.source}.")
        return folder

    def _from_hub(self) -> Path:
        from huggingface_hub import hf_hub_download

        paths = [hf_hub_download(self.source, name, revision=self.revision) for name in self.files]
        return Path(paths[0])

    def _from_torchvision(self, places: Places) -> Path:
        from torch.hub import download_url_to_file

        path = places.cache / "weights" / self.files[0]
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            download_url_to_file(self.source, str(path), hash_prefix=self.digest)
        return path


@dataclass(frozen=True)
class SavedWeights(Weights):
    """Those of a trained backbone. They are the same wherever its data folder is moved."""

    path: Path = field(default=Path(), repr=False)

    @classmethod
    def of(cls, name: str, version: str, path: Path) -> Self:
        return cls(f"{name}@{version}", "a backup of the data folder", version, path=path)

    def identity(self, places: Places) -> str:
        return self.digest

    def fetch(self, places: Places) -> Path:
        return self.path


def _remembered_digest(path: Path, cache: Path) -> str:
    """Hashing gigabytes would slow every start, so it is done once for each state of a file."""
    status = path.stat()
    state = repr((str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    note = cache / "digests" / hashlib.sha256(state.encode()).hexdigest()
    if note.exists() and len(digest := note.read_text()) == 64:
        return digest
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    note.parent.mkdir(parents=True, exist_ok=True)
    note.write_text(digest)
    return digest
