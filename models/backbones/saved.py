"""Trained backbones on disk. A version never changes, so retraining leaves collections whole."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from models.errors import ModelError

Arrays = Mapping[str, NDArray[Any]]

FORMAT = 1
NAME = r"[a-z0-9][a-z0-9._-]{0,63}"  # lower case, because some file systems ignore case
WEIGHTS, RECORD, LATEST = "weights.safetensors", "record.json", "latest"
REPORT = "report.html"


@dataclass(frozen=True)
class Saved:
    name: str
    version: str
    base: str  # the backbone that it was trained from
    details: Mapping[str, Any]
    folder: Path

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    def arrays(self) -> Arrays:
        try:
            return load_file(self.weights)
        except (OSError, SafetensorError) as error:
            raise ModelError(
                f"{self.weights}, the weights of {self.name}, is missing or damaged. Restore it "
                "from a backup, or train again and re-index."
            ) from error


class SavedBackbones:
    """`NAME/VERSION/` holds a backbone, and `NAME/latest` says which version the name means."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob(f"*/{LATEST}"))

    def find(self, name: str, version: str | None = None) -> Saved | None:
        """The latest version, unless one is given."""
        if not re.fullmatch(NAME, name):
            return None
        try:
            folder = self.root / name / (version or (self.root / name / LATEST).read_text())
            record = json.loads((folder / RECORD).read_bytes())
            if record["format"] > FORMAT:
                raise ModelError(f"{name} was trained by a later Inkseek. Upgrade to use it.")
            return Saved(name, folder.name, record["base"], record["details"], folder)
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(f"The record of {name} in {self.root} is damaged.") from error

    def save(self, name: str, base: str, arrays: Arrays, details: Mapping[str, Any]) -> Saved:
        saved = self.store(name, base, arrays, details)
        self.publish(saved)
        return saved

    def store(self, name: str, base: str, arrays: Arrays, details: Mapping[str, Any]) -> Saved:
        """A version that the name does not mean yet. It appears whole or not at all."""
        record = {"format": FORMAT, "name": name, "base": base, "details": details}
        files = {
            WEIGHTS: save({key: np.asarray(each, order="C") for key, each in arrays.items()}),
            RECORD: json.dumps(record, indent=2, ensure_ascii=False).encode(),
        }
        version = hashlib.sha256(b"".join(files.values())).hexdigest()[:16]
        home = self.root / name
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.mkdir(mode=0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home, prefix=".partial-") as scratch:
            (draft := Path(scratch, version)).mkdir()
            for file_name, content in files.items():
                _write(draft / file_name, content)
            if (home / version).exists():  # the same again, which mends any damage
                for file_name in files:
                    (draft / file_name).replace(home / version / file_name)
            else:
                draft.rename(home / version)
        return Saved(name, version, base, details, home / version)

    def publish(self, saved: Saved) -> None:
        draft = saved.folder.with_name(f".{LATEST}")
        _write(draft, saved.version.encode())
        draft.replace(saved.folder.with_name(LATEST))

    def drop_versions(self, name: str, keep: set[str]) -> list[str]:
        """Gives those that it dropped. The latest is always kept."""
        keep = {*keep, (self.root / name / LATEST).read_text()}
        dropped = [each for each in self._folders(name) if each.name not in keep]
        for folder in dropped:
            shutil.rmtree(folder)
        return [each.name for each in dropped]

    def delete(self, name: str) -> list[str]:
        """Gives the versions that there were."""
        versions = [each.name for each in self._folders(name)]
        (self.root / name / LATEST).unlink()
        shutil.rmtree(self.root / name)
        return versions

    def _folders(self, name: str) -> list[Path]:
        """The versions, and what an interrupted `store` left."""
        return [each for each in (self.root / name).iterdir() if each.is_dir()]


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
