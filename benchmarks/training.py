"""Training: the six networks beside SigLIP 2, the activations, and adapters on pairs.

python -m benchmarks.training SETS WORK [networks] [activations] [pairs] [labels] [speed]

Each finished row is kept in the folder WORK, so a run that is interrupted goes on from there.
"""

import io
import json
import resource
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, get_args

import numpy as np

from app.catalog.collections import create_collection
from app.evaluation import Trial, evaluate
from app.ingest.indexing import request_index
from app.jobs.runner import follow
from app.search.search import Search, search
from app.service import Service, open_backbones
from app.settings import Settings
from app.training.order import Request, Trained
from app.training.run import train
from benchmarks.ranking import Remembering, folders
from benchmarks.report import median, table
from models.backbones.base import Match
from models.pictures.decoding import decode
from models.training.options import Activation

SETS = ("characters", "pacs")
TESTED = (1, 3)  # of each five pictures of a label
# Small inputs and short runs, for two cores. The first two have their defaults.
NETWORKS: dict[str, dict[str, Any]] = {
    "lenet5": {},
    "reduced-cnn": {},
    "alexnet": {"from_scratch": True, "epochs": 20},
    "googlenet": {"from_scratch": True, "epochs": 20},
    "vgg16": {"side": 112, "epochs": 6},
    "resnet18": {"side": 160, "epochs": 8},
    "siglip2": {},
}
ACTIVATION_EPOCHS = 30
SURE = 0.9  # a confidence
TIMED = ("reduced-cnn", "lenet5", "resnet18", "siglip2")


def quietly(*_: object) -> None:
    pass


class Bench:
    def __init__(self, sets: Path, work: Path) -> None:
        self.sets, self.work = sets, work
        self.settings = Settings().standalone(work / "data")
        self.shelf = open_backbones(self.settings, bulk=True)
        self.shelf.runtimes.get = cache(
            lambda network, get=self.shelf.runtimes.get: Remembering(get(network))
        )

    def kept(self, key: str, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        path = self.work / f"{key}.json"
        if not path.exists():
            path.write_text(json.dumps(measure()))
        return json.loads(path.read_text())

    def train(self, name: str, gallery: Path, queries: Path | None = None, **asked: Any) -> Trained:
        request = Request(
            gallery=str(gallery), queries=queries and str(queries), name=name, **asked
        )
        with Service(self.settings, self.shelf) as service:
            return train(service, request, quietly)

    def figures(
        self, backbone: str, gallery: Path, queries: Path | None, match: Match = "subject"
    ) -> dict[str, Any]:
        trial = Trial(gallery, queries, match)
        return evaluate(self.settings, self.shelf, trial, backbone, quietly).model_dump()

    def parts(self, name: str) -> tuple[Path, Path]:
        """A set's pictures to train on, and those that training never sees."""
        parts = self.work / name / "trained", self.work / name / "tested"
        for label in (self.sets / name / "gallery").iterdir():
            for number, path in enumerate(sorted(label.iterdir())):
                copy = parts[number % 5 in TESTED] / label.name / path.name
                if not copy.exists():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, copy)
        return parts

    def tested(self, backbone: str, name: str) -> dict[str, Any]:
        trained, tested = self.parts(name)
        return {
            "known": self.figures(backbone, trained, tested),
            "new": self.figures(backbone, tested, None),
        }

    def taught(self, name: str, backbone: str, **options: Any) -> dict[str, Any]:
        key = "-".join([name, backbone, *map(str, options.values())]).lower()

        def measure() -> dict[str, Any]:
            started = _children_seconds()
            trained = self.train(key, self.parts(name)[0], backbone=backbone, **options)
            seconds = _children_seconds() - started
            return {**trained.details, "cpu_seconds": seconds, **self.tested(key, name)}

        return self.kept(key, measure)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


MEASURES = ("Accuracy", "mAP", "mAP, new only")


def _measures(row: dict[str, Any]) -> list[float]:
    return [row["known"]["top1"], row["known"]["map"], row["new"]["map"]]


def networks(bench: Bench) -> None:
    for name in SETS:
        rows = []
        for backbone, options in NETWORKS.items():
            row = bench.taught(name, backbone, **options)
            epochs = f"{row['epochs']} of {row['epochs_allowed']}" if "epochs" in row else "–"
            how = row.get("start", "pretrained, adapter"), row.get("side", 224), epochs
            rows.append([f"`{backbone}`", *how, *_measures(row), round(row["cpu_seconds"])])
        row = bench.kept(f"{name}-untrained", lambda name=name: bench.tested("siglip2", name))
        rows.append(["`siglip2`", "pretrained, as it comes", 224, "–", *_measures(row), "–"])
        table([name, "Start", "Side", "Epochs", *MEASURES, "CPU seconds"], rows)


def activations(bench: Bench) -> None:
    rows = (
        bench.taught(SETS[0], "reduced-cnn", activation=each, epochs=ACTIVATION_EPOCHS)
        for each in get_args(Activation)
    )
    table(["Activation", *MEASURES], ([f"`{row['activation']}`", *_measures(row)] for row in rows))


def pairs(bench: Bench) -> None:
    def measure(name: str, backbone: str) -> dict[str, Any]:
        key, tested = f"{name}-{backbone}", folders(bench.sets, name)
        bench.train(key, *folders(bench.sets, f"{name}-train"), backbone=backbone)
        return {
            "before": bench.figures(backbone, *tested),
            "shape": bench.figures(backbone, *tested, "shape"),
            "after": bench.figures(key, *tested),
        }

    rows = []
    for backbone in ("siglip2", "dinov2"):
        for name in ("shoes", "chairs"):
            row = bench.kept(f"{name}-{backbone}", lambda n=name, b=backbone: measure(n, b))
            firsts = [each["top1"] for each in row.values()]
            rows.append([name, f"`{backbone}`", *firsts, row["after"]["top10"]])
    table(["Set", "Backbone", "Before", "Before, `match=shape`", "After", "After, top-10"], rows)


def labels(bench: Bench) -> None:
    trained, tested = bench.parts(SETS[0])
    bench.taught(SETS[0], "reduced-cnn")

    def measure(backbone: str) -> dict[str, Any]:
        with (
            tempfile.TemporaryDirectory() as scratch,
            Service(bench.settings.standalone(Path(scratch)), bench.shelf) as service,
        ):
            collection = create_collection(service, "default", backbone, trained)
            follow(service, request_index(service, collection).id)
            firsts = {
                path: search(service, Search(pictures=[io.BytesIO(path.read_bytes())], labels=1))
                for path in tested.glob("*/*")
            }
        right = np.array(
            [each.labels[0].label == path.parent.name for path, each in firsts.items()]
        )
        confidence = np.array([each.labels[0].confidence for each in firsts.values()])
        sure = confidence >= SURE
        return {
            "Right": right.mean(),
            "Mean confidence": confidence.mean(),
            f"Share at {SURE} or more": sure.mean(),
            "Right among those": right[sure].mean(),
        }

    rows = {
        name: bench.kept(f"labels-{name}", lambda name=name: measure(name))
        for name in ("siglip2", f"{SETS[0]}-reduced-cnn")
    }
    table(["Backbone", *rows["siglip2"]], ([name, *row.values()] for name, row in rows.items()))


def speed(bench: Bench) -> None:
    """By the clock, so it needs an idle machine, and nothing of it is kept."""
    gallery, shoes = bench.sets / "characters" / "gallery", folders(bench.sets, "shoes-train")
    shutil.rmtree(bench.settings.data / "training", ignore_errors=True)
    runs = {
        "`reduced-cnn` on characters": bench.train(
            "t-reduced-cnn", gallery, backbone="reduced-cnn"
        ),
        "`siglip2` on shoes-train": bench.train("t-shoes", *shoes, backbone="siglip2"),
        "The same, with its vectors cached": bench.train("t-shoes", *shoes, backbone="siglip2"),
    }
    table(["Training", "Seconds"], ([name, round(each.seconds)] for name, each in runs.items()))
    bench.train("t-lenet5", gallery, backbone="lenet5", epochs=1)
    pictures = [decode(io.BytesIO(path.read_bytes())) for path in gallery.glob("*/*")][:100]
    shelf = open_backbones(bench.settings)

    def timed(name: str) -> list[str]:
        record = shelf.records.get(f"t-{name}") or shelf.record(name)
        runtime, backbone = shelf.runtimes.get(record.network), shelf.get(record)
        pixels = np.zeros((1, *record.network.shape), np.uint8)
        alone = median(lambda _: runtime.run(pixels, urgent=True), len(pictures))
        whole = median(lambda number: backbone.describe_query([pictures[number]]), len(pictures))
        return [f"`{name}`", f"{alone:.2f}", f"{whole:.1f}"]

    table(["Backbone", "Network alone, ms", "Whole description, ms"], map(timed, TIMED))


PARTS = {each.__name__: each for each in (networks, activations, pairs, labels, speed)}

if __name__ == "__main__":
    sets, work, *wanted = sys.argv[1:]
    Path(work).mkdir(parents=True, exist_ok=True)
    for part in wanted or PARTS:
        PARTS[part](Bench(Path(sets).resolve(), Path(work).resolve()))
