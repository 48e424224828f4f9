"""Fragment search through the real server: copies, false alarms, likenesses and scale.

python -m benchmarks.regions SETS [copies] [likenesses] [scale]
"""

import json
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from app.evaluation import average_precision
from benchmarks.fragments import (
    EDITS,
    cartoon_page,
    collage,
    derived_page,
    edited_crop,
    iou,
    line_art,
)
from benchmarks.processes import Server, cli
from benchmarks.report import median, table, times
from benchmarks.synthetic import fill
from models.backbones.base import Description
from tests.pictures import encoded

Crop = tuple[bytes, str, Sequence[float]]  # the query, its page's name and its box there
DRAWN_PAGES = 6  # of each generated kind


def comic_crops(sets: Path) -> list[Crop]:
    boxes = json.loads((sets / "comics/boxes.json").read_text())
    return [
        ((sets / "comics/queries" / name).read_bytes(), f"{Path(name).parent}/page.jpg", box)
        for name, box in boxes.items()
    ]


def drawn_crops(folder: Path, kind: str, pages: list[Image.Image]) -> Iterator[Crop]:
    for number, page in enumerate(pages):
        page.save(folder / f"{kind}{number}.png")
        for seed, edit in enumerate(EDITS, start=100 * number):
            crop, box = edited_crop(page, edit, seed)
            yield encoded(crop), f"{kind}{number}.png", box


def found(server: Server, crops: list[Crop]) -> tuple[int, float, float]:
    firsts = [server.search(query, k=1)["matches"][0] for query, _, _ in crops]
    right = [match["name"] == name for match, (_, name, _) in zip(firsts, crops, strict=True)]
    placed = [
        iou(match["region"] or (0, 0, 0, 0), box) >= 0.5
        for match, (_, _, box) in zip(firsts, crops, strict=True)
    ]
    return len(crops), float(np.mean(right)), float(np.mean(np.logical_and(right, placed)))


def copies(sets: Path, scratch: Path) -> None:
    folder = scratch / "mixed"
    for name in ("comics", "characters"):
        shutil.copytree(
            sets / name / "gallery", folder, copy_function=shutil.copyfile, dirs_exist_ok=True
        )
    drawn = [cartoon_page(seed) for seed in range(1000, 1000 + 2 * DRAWN_PAGES)]
    kinds = {
        "`comics`": comic_crops(sets),
        "Flat-colour pages, generated": list(drawn_crops(folder, "flat", drawn[:DRAWN_PAGES])),
        "Line-art pages, generated": list(
            drawn_crops(folder, "line", [*map(line_art, drawn[DRAWN_PAGES:])])
        ),
    }
    cli(scratch / "mixed-data", "index", folder, "--regions")
    strangers = [
        path
        for part in ("sketchy/queries", "sketchy/gallery", "pacs/gallery")
        for path in sorted(sets.glob(f"{part}/*/*"))[::5]
    ]
    with Server(scratch / "mixed-data") as server:
        server.wait_until_indexed()
        table(
            ("Crops of", "Queries", "Right page first", "And IoU ≥ 0.5"),
            ((kind, *found(server, crops)) for kind, crops in kinds.items()),
        )
        alarms = sum(
            server.search(path.read_bytes(), k=1)["matches"][0]["verified"] for path in strangers
        )
    print(f"\nA verified match for {alarms} of {len(strangers)} pictures that are in no page.")


def likenesses(sets: Path, scratch: Path) -> None:
    photos = sorted(sets.glob("sketchy/gallery/*/*"))
    random.Random(0).shuffle(photos)
    (folder := scratch / "collages").mkdir()
    holds = {}
    for number in range(len(photos) // 12):
        chosen = photos[12 * number : 12 * number + 12]
        sheet, _ = collage(
            [Image.open(path).convert("RGB") for path in chosen], 4, 12 * (number % 2), number
        )
        sheet.save(folder / f"{number}.jpg", quality=90)
        holds[f"{number}.jpg"] = {path.parent.name for path in chosen}

    def row(flag: str) -> tuple[object, ...]:
        cli(scratch / flag, "index", folder, flag)
        with Server(scratch / flag) as server:
            rights = [
                [
                    path.parent.name in holds[match["name"]]
                    for match in server.search(path.read_bytes(), k=len(holds))["matches"]
                ]
                for path in sorted(sets.glob("sketchy/queries/*/*"))
            ]
        plain = json.loads(
            cli(
                scratch / flag,
                "eval",
                sets / "sketchy/gallery",
                sets / "sketchy/queries",
                flag,
                "--json",
            ).stdout
        )
        return (
            f"`{flag}`",
            float(np.mean([average_precision(1 + np.flatnonzero(each)) for each in rights])),
            plain[0]["map"],
        )

    table(
        ("", "Collages of 12 photos, mAP", "sketchy, mAP"), map(row, ("--no-regions", "--regions"))
    )


def derived(real: list[Description], count: int) -> Iterator[tuple[int, Description]]:
    yield from enumerate(real)
    for seed in range(count - len(real)):
        yield 0, derived_page(real, seed)


def scale(sets: Path, scratch: Path) -> None:
    pages, crops = len(list(sets.glob("comics/gallery/*/*"))), comic_crops(sets)[::2]
    cli(scratch / "empty", "collections", "create", "default")
    real = scratch / "real"
    seconds = times(lambda _: cli(real, "index", sets / "comics/gallery", "--regions"), 1)[0] / 1000
    stored = sum(path.stat().st_size for path in real.rglob("*") if path.is_file()) / 1000
    print(
        f"\nIndexing a page takes {seconds / pages:.2f} s and {stored / pages:.0f} KB in the data "
        "folder."
    )

    def row(count: int) -> tuple[object, ...]:
        fill(scratch / str(count), real, count, derived)
        with Server(scratch / str(count)) as server:
            server.wait_until_indexed()
            answers = []
            ms = median(
                lambda number: answers.append(server.search(crops[number][0])["matches"][0]),
                len(crops),
            )
        right = [
            match["verified"] and match["name"].split("/")[0] == name.split("/")[0]
            for match, (_, name, _) in zip(answers, crops, strict=True)
        ]
        return f"{count:,}", f"{ms:.0f}", float(np.mean(right))

    table(
        ("Pages", "Search, median ms", "Right page first and verified"),
        map(row, (100, 1000, 10_000)),
    )


PARTS = {"copies": copies, "likenesses": likenesses, "scale": scale}

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        with tempfile.TemporaryDirectory() as name:
            PARTS[part](Path(sys.argv[1]).resolve(), Path(name))
