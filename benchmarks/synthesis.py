"""Synthesis and recognition through it, trained on cuhk-train and measured on cuhk-test.

python -m benchmarks.synthesis SETS [ablation] [unaligned] [speed]
"""

import io
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage.metrics import structural_similarity

from app.evaluation import Trial, evaluate
from app.service import Service
from app.settings import Settings
from app.synthesis import Synthesis, synthesize
from benchmarks.faces_edits import lit
from benchmarks.processes import Server, cli
from benchmarks.report import table, times
from benchmarks.synthesis_baseline import DirectNetwork
from models.synthesis.fusion import Fusion
from models.synthesis.network import LARGE, MAX_FACES, SMALL, MarkovNetwork, Method

NAME = "cuhk"
TIMED = 20  # faces
METHODS = {
    "Both scales, fused": Method(),
    "Large scale alone": Method(scales=(LARGE,)),
    "Small scale alone": Method(scales=(SMALL,)),
    "Without the smoothness term": Method(smoothness=0),
    "Without hatching and tracing": Method(pencil=False),
}
FUSIONS = {
    "Structure alone": replace(Fusion(), features=0),
    "Features alone": replace(Fusion(), whole=0, geometry=0),
}


def greys(files: Sequence[Path | io.BytesIO]) -> list[np.ndarray]:
    return [np.asarray(Image.open(each).convert("L")) for each in files]


def ssim(made: np.ndarray, real: np.ndarray) -> float:
    return structural_similarity(
        made, real, gaussian_weights=True, sigma=1.5, use_sample_covariance=False, data_range=255
    )


def sharpness(made: np.ndarray, real: np.ndarray) -> float:
    """The mean absolute Laplacian, as a share of the real picture's. Blur lowers it."""
    mine, theirs = (np.abs(cv2.Laplacian(each, cv2.CV_32F)).mean() for each in (made, real))
    return float(mine / theirs)


def likeness(made: Sequence[np.ndarray], real: Sequence[np.ndarray]) -> list[float]:
    return [float(np.mean([*map(measure, made, real)])) for measure in (ssim, sharpness)]


def snapshot(image: Image.Image, seed: int, drawn: bool) -> Image.Image:
    """Larger, turned and off centre. A sketch is also in uneven light."""
    random = np.random.default_rng(seed)
    pixels = np.pad(np.asarray(image.convert("RGB")), ((90, 90), (90, 90), (0, 0)), mode="edge")
    centre = tuple(random.uniform(150, 250, 2))
    matrix = cv2.getRotationMatrix2D(centre, random.uniform(-15, 15), 1) * random.uniform(1.3, 1.7)
    moved = cv2.warpAffine(
        pixels, matrix, (600, 680), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return lit(Image.fromarray(moved), None, random) if drawn else Image.fromarray(moved)


@dataclass
class Bench:
    sets: Path
    work: Path

    @cached_property
    def data(self) -> Path:
        pairs = (self.sets / "cuhk-train" / each for each in ("gallery", "queries"))
        cli(self.work / "data", "train", *pairs, "--backbone", "face-markov", "--name", NAME)
        return self.work / "data"

    @property
    def test(self) -> Path:
        return self.sets / "cuhk-test"

    @cached_property
    def snapshots(self) -> Path:
        for seed, source in enumerate(sorted(self.test.glob("*/*/*"))):
            target = self.work / "snapshots" / source.relative_to(self.test)
            target.parent.mkdir(parents=True)
            is_sketch = source.parent.parent.name == "queries"
            snapshot(Image.open(source), seed, is_sketch).save(target, quality=90)
        return self.work / "snapshots"

    def service(self, method: Method) -> Service:
        """It remembers its syntheses, so that each figure does not need them anew."""
        service = Service(Settings(data=self.data))
        backbone = service.backbones[NAME]
        backbone.method, backbone.redrawn = method, cache(backbone.redrawn)
        return service


def files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*/*"))


def made(service: Service, folder: Path, to: str) -> list[np.ndarray]:
    request = Synthesis(NAME, to)
    pngs = (synthesize(service, request, io.BytesIO(each.read_bytes())) for each in files(folder))
    return greys([*map(io.BytesIO, pngs)])


def rank_one(service: Service, gallery: Path, queries: Path, backbone: str = NAME) -> float:
    trial = Trial(gallery, queries)
    return evaluate(service.settings, service.backbones, trial, backbone, lambda *_: None).top1


def ablation(bench: Bench) -> None:
    photos, sketches = bench.test / "gallery", bench.test / "queries"
    real_photos, real_sketches = greys(files(photos)), greys(files(sketches))

    def ranks(service: Service) -> list[float]:
        return [rank_one(service, photos, each) for each in (sketches, bench.snapshots / "queries")]

    def rows() -> Iterator[tuple[object, ...]]:
        for title, method in METHODS.items():
            with bench.service(method) as service:
                to_sketch = likeness(made(service, photos, "sketch"), real_sketches)
                to_photo = ["", ""]
                if method.pencil:
                    to_photo = likeness(made(service, sketches, "photo"), real_photos)
                yield title, *to_sketch, *to_photo, *ranks(service)
                for name, weights in FUSIONS.items() if method == Method() else ():
                    service.backbones[NAME].weights = weights
                    yield name, *[""] * 4, *ranks(service)
        unchanged = *likeness(real_photos, real_sketches), *likeness(real_sketches, real_photos)
        yield "The input, in grey", *unchanged, "", ""

    figures = [f"To {to}: {each}" for to in ("sketch", "photo") for each in ("SSIM", "sharpness")]
    table(("", *figures, "Rank-1", "Rank-1, snapshots"), rows())


def unaligned(bench: Bench) -> None:
    photos, sketches = bench.snapshots / "gallery", bench.snapshots / "queries"
    wild = bench.sets / "fs2k" / "gallery", bench.sets / "fs2k" / "queries"

    def rows() -> Iterator[tuple[str, float]]:
        with bench.service(Method()) as service:
            for folder, to, real in ((photos, "sketch", "queries"), (sketches, "photo", "gallery")):
                truth = greys(files(bench.test / real))
                yield f"Snapshots to {to}, SSIM", likeness(made(service, folder, to), truth)[0]
            yield "Snapshots of both, rank-1", rank_one(service, photos, sketches)
            for backbone in (NAME, "face"):
                yield f"fs2k with {backbone}, rank-1", rank_one(service, *wild, backbone)

    table(("Input", "Figure"), rows())


def speed(bench: Bench) -> None:
    """No picture is sent twice, since the server would remember it."""
    (training,) = times(lambda _: bench.data, 1)
    photos, sketches = (files(bench.test / each) for each in ("gallery", "queries"))
    for photo in photos[-TIMED:]:
        shutil.copytree(photo.parent, bench.work / "indexed" / photo.parent.name)
    cli(bench.data, "index", bench.work / "indexed", "--backbone", NAME)

    def row(title: str, action: partial[object], count: int = TIMED) -> tuple[str, int, int]:
        action(count)  # it may have something to load
        taken = times(action, count)
        return title, round(np.median(taken)), round(max(taken))

    def post(server: Server, path: str, sources: list[Path], number: int, **fields: str) -> None:
        image = {"image": sources[number].read_bytes()}
        server.http.post(path, files=image, data=fields).raise_for_status()

    def rows() -> Iterator[tuple[str, int, int]]:
        with Server(bench.data) as server:
            for title, sources, to in (
                ("photo to sketch", photos, "sketch"),
                ("sketch to photo", sketches, "photo"),
                ("600×680 snapshot to sketch", files(bench.snapshots / "gallery"), "sketch"),
            ):
                asked = partial(post, server, "/synthesize", sources, backbone=NAME, to=to)
                yield row(f"`POST /synthesize`, {title}", asked)
            asked = partial(post, server, "/search", sketches[TIMED + 1 :])
            yield row("`POST /search` with a sketch", asked)
            yield row("The same with `explain`", partial(asked, explain="true"))
        with Service(Settings(data=bench.data)) as service:
            pairs = service.backbones.saved.find(NAME).arrays()
        faces = [np.asarray(Image.open(each)) for each in photos]
        for title, kind, count, timed in (
            ("The network alone", MarkovNetwork, len(pairs["photos"]), TIMED),
            (f"The same with {MAX_FACES} pairs", MarkovNetwork, MAX_FACES, TIMED),
            ("Baseline: searching patch by patch", DirectNetwork, len(pairs["photos"]), 1),
        ):
            kept = (np.stack([*islice(cycle(pairs[key]), count)]) for key in ("photos", "sketches"))
            redraw = kind(*kept, Method()).redraw
            yield row(title, partial(lambda redraw, number: redraw(faces[number]), redraw), timed)

    table(("One face", "Median, ms", "Slowest, ms"), rows())
    print(f"\nTraining took {training / 1000:.0f} s.")


PARTS = {"speed": speed, "ablation": ablation, "unaligned": unaligned}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(sys.argv[1]).resolve(), Path(scratch))
        for part in PARTS:
            if part in (sys.argv[2:] or PARTS):
                PARTS[part](bench)
