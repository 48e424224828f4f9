"""Face sketch to photo: rank-1, sturdiness, strangers, and 100,000 faces.

python -m benchmarks.faces SETS WORK [PART]... [BACKBONE]...

The parts are ranking, strangers, detection, shortlist and speed.
WORK keeps the edited sketches, the strangers and the large collections (8 GB) between runs. Each of
those collections takes a minute to build.
"""

import sys
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from app.evaluation import Trial, evaluate
from app.service import open_backbones
from app.settings import Settings
from benchmarks import faces_scale
from benchmarks.faces_edits import EDITS
from benchmarks.faces_sets import FACELESS, HELD_OUT, STRANGERS, FaceSets
from benchmarks.report import table
from models.backbones.shelf import Backbones
from models.errors import PictureError
from models.faces.records import RECORDS
from models.training.measures import Asked, match_curve

NAMES = [record.name for record in RECORDS]
RANKS = (1, 2, 5, 10, 20, 50)


@cache
def shelf() -> Backbones:
    """The backbones share each pass of the detector, which is most of their work."""
    backbones, seen = open_backbones(Settings()), {}
    detect = backbones[NAMES[0]].detector.votes

    def votes(rgb: np.ndarray) -> np.ndarray:
        if (key := (rgb.shape, hash(rgb.tobytes()))) not in seen:
            seen[key] = detect(rgb)
        return seen[key].copy()

    for name in NAMES:
        backbones[name].detector.votes = votes
    return backbones


def asked(name: str, gallery: Path, queries: Path) -> Sequence[Asked]:
    return evaluate(Settings(), shelf(), Trial(gallery, queries), name, lambda *_: None).answers


def curve(answers: Iterable[Asked], folders: Sequence[str]) -> list[float]:
    return match_curve([each for each in answers if each.query.name.startswith(tuple(folders))])


def rank_one(answers: dict[str, Sequence[Asked]], folders: Sequence[str]) -> None:
    table(
        ("Queries", *answers),
        ((each, *(curve(one, [f"{each}/"])[0] for one in answers.values())) for each in folders),
    )


def ranking(sets: FaceSets, names: Sequence[str]) -> None:
    folders = [*sets.sketches, *(f"{name}-{edit}" for edit in EDITS for name in HELD_OUT)]
    answers = {name: asked(name, sets.gallery(), sets.queries(folders)) for name in names}
    rank_one(answers, folders)
    curves = {name: curve(answers[name], ["fs2k-last/"]) for name in names}
    table(
        ("fs2k-last, found by rank", *map(str, RANKS)),
        ((name, *(each[rank - 1] for rank in RANKS)) for name, each in curves.items()),
    )


def strangers(sets: FaceSets, names: Sequence[str]) -> None:
    gallery, queries = sets.gallery(STRANGERS), sets.queries(HELD_OUT)
    answers = {name: asked(name, gallery, queries) for name in names}
    rank_one(answers, HELD_OUT)

    def rival(answer: Asked) -> str:
        return next((each.name for each in answer.best if each.label != answer.query.label), "")

    table(
        ("Backbone", "Queries whose best wrong match is a stranger"),
        (
            (name, float(np.mean([rival(one).startswith("strangers/") for one in each])))
            for name, each in answers.items()
        ),
    )


def detection(sets: FaceSets, names: Sequence[str]) -> None:
    def row(title: str, paths: Sequence[Path]) -> tuple[str, int, int]:
        outcomes = (shelf()[names[0]].describe_query([sets.picture(path)])[0] for path in paths)
        return title, len(paths), sum(not isinstance(each, PictureError) for each in outcomes)

    kinds = {
        "photos of faces": sets.gallery().glob("*/*/*"),
        "sketches of faces": sets.queries(list(sets.sketches)).glob("*/*/*"),
        **{folder: sets.root.glob(f"{folder}/*/*") for folder in FACELESS},
    }
    table(
        ("Pictures", "Count", "With a face"),
        (row(title, sorted(paths)) for title, paths in kinds.items()),
    )


PARTS = {
    "ranking": ranking,
    "strangers": strangers,
    "detection": detection,
    "shortlist": faces_scale.shortlist,
    "speed": faces_scale.speed,
}

if __name__ == "__main__":
    folders, words = (Path(each).resolve() for each in sys.argv[1:3]), sys.argv[3:]
    face_sets, chosen = FaceSets(*folders), [each for each in words if each in NAMES]
    for part in [each for each in words if each not in NAMES] or PARTS:
        PARTS[part](face_sets, chosen or NAMES)
