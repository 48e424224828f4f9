"""The folders that the face benchmarks search, made from the evaluation sets when first wanted."""

import io
import shutil
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from app.service import open_backbones
from app.settings import Settings
from benchmarks.faces_edits import EDITS, PASSPORT, stranger
from models.faces.alignment import Face, align
from models.faces.detector import Detector
from models.faces.finding import SIDE, find_faces
from models.pictures.decoding import Picture, decode

SOURCES = ("cuhk-train", "cuhk-test", "fs2k")
FACELESS = ("shoes/gallery", "shoes/queries", "chairs/gallery", "chairs/queries")
HELD_OUT = ("cuhk-test", "fs2k-last")
TUNING = 100  # labels of fs2k
STRANGERS = 3000


class FaceSets:
    def __init__(self, root: Path, work: Path) -> None:
        self.root, self.work = root, work
        fs2k = self._files("fs2k/queries")
        self.sketches = {
            "cuhk-test": self._files("cuhk-test/queries"),
            "cuhk-scans": self._files("cuhk-train/scans"),
            "fs2k-last": fs2k[TUNING:],
            "fs2k-first": fs2k[:TUNING],
        }

    def gallery(self, strangers: int = 0) -> Path:
        """All the real photos, and so many made ones."""

        def make(folder: Path) -> None:
            for source in SOURCES:
                _copy(self._files(f"{source}/gallery"), folder / source)
            if strangers:
                shutil.copytree(self.strangers(strangers), folder / "strangers")

        return self.made(f"gallery-{strangers}", make)

    def strangers(self, count: int) -> Path:
        """Each is made of two photos of one set, and never of one that a held-out sketch shows."""

        def make(folder: Path) -> None:
            random = np.random.default_rng(0)
            for source in ("cuhk-train", "fs2k"):
                (folder / source).mkdir()
                pictures = map(self.picture, self._files(f"{source}/gallery")[:TUNING])
                faces = [align(each, self._face(each), PASSPORT, colour=True) for each in pictures]
                for number in range(count // 2):
                    pair = [faces[each] for each in random.choice(len(faces), 2, replace=False)]
                    stranger(pair, random).save(folder / source / f"{number}.jpg", quality=90)

        return self.made(f"strangers-{count}", make)

    def queries(self, names: Sequence[str]) -> Path:
        """With a folder for each name: a key of `sketches`, perhaps followed by one of `EDITS`."""

        def make(folder: Path) -> None:
            for name in names:
                if name in self.sketches:
                    _copy(self.sketches[name], folder / name)
                else:
                    self._edit(*name.rsplit("-", 1), folder / name)

        return self.made(f"queries-{len(names)}-{names[-1]}", make)

    def made(self, name: str, make: Callable[[Path], None]) -> Path:
        """A folder of WORK, which appears only once it is whole."""
        if not (folder := self.work / name).exists():
            shutil.rmtree(draft := self.work / f"{name}.partial", ignore_errors=True)
            draft.mkdir(parents=True)
            make(draft)
            draft.rename(folder)
        return folder

    @staticmethod
    def picture(path: Path) -> Picture:
        return decode(io.BytesIO(path.read_bytes()), side=SIDE)

    def _edit(self, name: str, edit: str, folder: Path) -> None:
        random = np.random.default_rng(0)
        for path in self.sketches[name]:
            picture = self.picture(path)
            (folder / path.parent.name).mkdir(parents=True)
            edited = EDITS[edit](picture.image.convert("RGB"), self._face(picture), random)
            edited.save(folder / path.parent.name / path.name, quality=95)

    def _files(self, folder: str) -> list[Path]:
        return sorted(self.root.glob(f"{folder}/*/*"))

    def _face(self, picture: Picture) -> Face:
        return find_faces(self._detector, picture, 1)[0]

    @cached_property
    def _detector(self) -> Detector:
        return Detector(open_backbones(Settings()).runtimes.options.places)


def _copy(paths: Sequence[Path], folder: Path) -> None:
    for path in paths:
        (folder / path.parent.name).mkdir(parents=True)
        shutil.copyfile(path, folder / path.parent.name / path.name)
