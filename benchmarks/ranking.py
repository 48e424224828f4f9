"""Ranking: every backbone on every set, what each step adds, and how sturdy the result is.

python -m benchmarks.ranking SETS [backbones] [steps] [precision] [mixed] [variants] [small]
"""

import io
import random
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from app.catalog.collections import create_collection
from app.catalog.images import list_images
from app.evaluation import Trial, average_precision, evaluate, label_of
from app.ingest.indexing import request_index
from app.jobs.runner import follow
from app.search.search import Search, rank
from app.service import Service, open_backbones
from app.settings import Settings
from benchmarks import variants
from benchmarks.processes import cli
from benchmarks.report import table
from models.backbones.base import Match
from models.backbones.registry import POOLED, PRETRAINED, RECORDS
from models.backbones.shelf import Backbones
from models.errors import ModelError
from models.pictures.decoding import decode
from models.pictures.ink import tidy
from models.ranking import rematch

SETS = {"sketchy": "map", "pacs": "map", "characters": "map", "shoes": "top1", "chairs": "top1"}
HEADINGS = [f"{name} {'mAP' if measure == 'map' else 'top-1'}" for name, measure in SETS.items()]
BY_CLASS = ("sketchy", "pacs", "characters")


class Remembering:
    """A runtime that runs each input once, so that a table's rows share their passes."""

    def __init__(self, runtime: object) -> None:
        self.batch_size, self._runtime, self._seen = 1, runtime, {}

    def run(self, inputs: np.ndarray, urgent: bool) -> np.ndarray:
        keys = [hash(each.tobytes()) for each in inputs]
        for key, each in zip(keys, inputs, strict=True):
            if key not in self._seen:
                self._seen[key] = self._runtime.run(each[None], urgent)[0]
        return np.stack([self._seen[key] for key in keys])


@cache
def shelf(published: bool) -> Backbones:
    """With `published`, SigLIP 2 is transformers' own model, in float32 and with every token."""
    backbones = open_backbones(Settings(precision="f32" if published else "auto"), bulk=True)
    if published:
        network = replace(
            RECORDS["siglip2"].network, builder=POOLED, arguments=("SiglipVisionModel",)
        )
        backbones.built_in = {"siglip2": replace(RECORDS["siglip2"], network=network)}
    backbones.runtimes.get = cache(
        lambda network, get=backbones.runtimes.get: Remembering(get(network))
    )
    return backbones


def folders(sets: Path, name: str) -> tuple[Path, Path | None]:
    queries = sets / name / "queries"
    return sets / name / "gallery", queries if queries.exists() else None


def through_eval(
    sets: Path,
    backbone: str,
    match: Match = "subject",
    published: bool = False,
    names: tuple[str, ...] = tuple(SETS),
) -> list[float]:
    results = [
        evaluate(
            Settings(),
            shelf(published),
            Trial(*folders(sets, name), match),
            backbone,
            lambda *_: None,
        )
        for name in names
    ]
    return [getattr(result, SETS[name]) for name, result in zip(names, results, strict=True)]


@cache
def embedded(folder: Path, tidied: bool, published: bool) -> tuple[np.ndarray, np.ndarray]:
    paths = sorted(folder.glob("*/*"))
    backbone = shelf(published)["siglip2"]

    def embed(path: Path) -> np.ndarray:
        picture = decode(io.BytesIO(path.read_bytes()))
        return backbone.embed([tidy(picture.subject) if tidied else picture.image])[0]

    with ThreadPoolExecutor() as pool:
        vectors = list(pool.map(embed, paths))
    return np.array(vectors), np.array([path.parent.name for path in paths])


def quality(scores: np.ndarray, right: np.ndarray, measure: str = "map") -> float:
    ranks = [
        1 + np.flatnonzero(row[np.argsort(-each, kind="stable")])
        for each, row in zip(scores, right, strict=True)
        if row.any()
    ]
    return float(
        np.mean([average_precision(each) if measure == "map" else each[0] == 1 for each in ranks])
    )


def by_cosine(
    sets: Path, tidied: bool, published: bool, transform: Callable[[np.ndarray], np.ndarray]
) -> Iterator[float]:
    for name, measure in SETS.items():
        gallery, queries = folders(sets, name)
        (stored, labels), (asked, wanted) = (
            embedded(each, tidied, published) for each in (gallery, queries or gallery)
        )
        scores, right = transform(asked) @ transform(stored).T, wanted[:, None] == labels
        if queries is None:
            np.fill_diagonal(scores, -9)
            np.fill_diagonal(right, False)
        yield quality(scores, right, measure)


def steps(sets: Path) -> None:
    project = shelf(False)["siglip2"].transform
    table(
        ("siglip2", *HEADINGS),
        [
            ("Plain, as other tools use it (fp32)", *by_cosine(sets, False, True, np.asarray)),
            ("Tidied pictures, int8 and merged tokens", *by_cosine(sets, True, False, np.asarray)),
            ("+ the subject projection", *by_cosine(sets, True, False, project)),
            ("+ re-matching: **the default**", *through_eval(sets, "siglip2")),
            ("`match=shape`", *through_eval(sets, "siglip2", "shape")),
        ],
    )


def precision(sets: Path) -> None:
    rows = [
        (name, *through_eval(sets, "siglip2", published=published, names=BY_CLASS))
        for name, published in (("fp32, every token", True), ("As shipped", False))
    ]
    table(("siglip2", *HEADINGS[:3]), rows)


def mixed(sets: Path) -> None:
    """Every other gallery picture is described in float32, as after a move between machines."""
    gallery, queries = folders(sets, "sketchy")
    with tempfile.TemporaryDirectory() as scratch:
        half = shutil.copytree(gallery, Path(scratch, "half"), copy_function=shutil.copyfile)
        for path in sorted(half.glob("*/*"))[::2]:
            path.unlink()
        cli(Path(scratch, "data"), "index", half, "--collection", "half", precision="f32")
        rows = variant_map(
            gallery, queries, {"Half f32, half as shipped": unchanged}, Path(scratch, "data")
        )
        table(("Gallery", "sketchy mAP"), rows)


def unchanged(picture: Image.Image, _: int) -> Image.Image:
    return picture


def backbones(sets: Path) -> None:
    def row(name: str) -> tuple[object, ...]:
        try:
            return name, *through_eval(sets, name)
        except ModelError:
            return name, "weights not at hand"

    table(("Backbone", *HEADINGS), map(row, PRETRAINED))


def variant_map(
    gallery: Path, queries: Path, changes: dict[str, variants.Variant], data: Path | None = None
) -> Iterator[tuple[str, float]]:
    """A query that is itself in the gallery is dropped from its own answer."""
    with (
        tempfile.TemporaryDirectory() as empty,
        Service(Settings(data=data or Path(empty)), shelf(False)) as service,
    ):
        follow(
            service,
            request_index(service, create_collection(service, "default", folder=gallery)).id,
        )
        names = {
            image.id: image.name for image in list_images(service, "default", limit=10_000).images
        }

        def ask(change: variants.Variant, seed: int, path: Path) -> float:
            change(Image.open(path).convert("RGB"), seed).save(
                file := io.BytesIO(), "PNG", compress_level=1
            )
            found = [names[each] for each in rank(service, Search(pictures=[file], k=len(names)))]
            right = [label_of(name) == path.parent.name for name in found if gallery / name != path]
            return average_precision(1 + np.flatnonzero(right))

        paths = sorted(queries.glob("*/*"))
        with ThreadPoolExecutor() as pool:
            for title, change in changes.items():
                yield (
                    title,
                    float(np.mean(list(pool.map(partial(ask, change), range(len(paths)), paths)))),
                )


def arrivals(sets: Path) -> None:
    clean = {"clean": unchanged}
    table(
        ("sketchy queries", "mAP"),
        variant_map(
            sets / "sketchy/gallery", sets / "sketchy/queries", clean | variants.SKETCH_VARIANTS
        ),
    )
    characters = sets / "characters/gallery"
    table(
        ("characters queries", "mAP"),
        variant_map(characters, characters, clean | {"colourless": variants.colourless}),
    )


def small(sets: Path) -> None:
    """Random sub-collections of sketchy, with the projection alone and with re-matching."""
    project = shelf(False)["siglip2"].transform
    (stored, labels), (asked, wanted) = (
        embedded(each, True, False) for each in folders(sets, "sketchy")
    )
    stored, asked, chance = project(stored), project(asked), random.Random(0)
    draws = {
        f"{size} at random": lambda size=size: chance.sample(range(len(stored)), size)
        for size in (1, 5, 50, 200)
    }
    draws["one of each subject"] = lambda: [
        chance.choice(np.flatnonzero(labels == label)) for label in np.unique(labels)
    ]

    def row(title: str, draw: Callable[[], list[int]]) -> tuple[object, ...]:
        outcomes = []
        for rows in (draw() for _ in range(20)):
            some, usable = stored[rows], np.isin(wanted, labels[rows])
            rematched = np.array(
                [
                    rematch.by_subject(query, some, some.mean(axis=0), len(some))
                    for query in asked[usable]
                ]
            )
            outcomes.append(
                [
                    quality(scores, wanted[usable, None] == labels[rows])
                    for scores in (asked[usable] @ some.T, rematched)
                ]
            )
        return title, *map(float, np.mean(outcomes, axis=0))

    table(
        ("Pictures of sketchy", "mAP, projection alone", "With re-matching"),
        (row(*each) for each in draws.items()),
    )


PARTS = {
    "steps": steps,
    "precision": precision,
    "mixed": mixed,
    "variants": arrivals,
    "small": small,
    "backbones": backbones,
}

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        PARTS[part](Path(sys.argv[1]).resolve())
