import base64
import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from app.service import open_backbones
from app.settings import Settings
from app.synthesis import output_names
from benchmarks import synthesis as benchmark
from benchmarks.processes import cli, environment
from models.synthesis.network import Method
from tests.faces import PORTRAIT_EYES, detector_file, portrait, sketch_of

TAUGHT, STRANGERS = range(10, 18), range(4)


def png(image):
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def pixels(content):
    return np.asarray(Image.open(io.BytesIO(content)), float)


def correlation(these, those):
    return np.corrcoef(these.ravel(), those.ravel())[0, 1]


def run(data, *arguments):
    return cli(data, *arguments, check=False, face_detector=detector_file())


def train(data, *folders):
    return run(data, "train", *folders, "--backbone", "face-markov", "--name", "artist")


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    """Eight pairs, two files with no partner, a pair with no face and a damaged one."""
    home = tmp_path_factory.mktemp("studio")
    (photos := home / "photos").mkdir()
    (sketches := home / "sketches").mkdir()
    for person in TAUGHT:
        portrait(person).save(photos / f"{person}.jpg")
        sketch_of(portrait(person)).resize((375, 390)).save(sketches / f"{person}.png")
    portrait(1).save(photos / "undrawn.jpg")
    sketch_of(portrait(2)).save(sketches / "imagined.png")
    for folder in (photos, sketches):
        Image.linear_gradient("L").save(folder / "sky.png")
        (folder / "torn.png").write_bytes(png(portrait())[:60])
    return home


@pytest.fixture(scope="module")
def training(studio):
    result = train(studio / "data", studio / "photos", studio / "sketches")
    assert result.returncode == 0, result.stderr
    return result


@pytest.fixture(scope="module")
def backbones(studio, training):
    return open_backbones(Settings(data=studio / "data", face_detector=detector_file()))


def synthesize(client, content, **fields):
    fields = {"backbone": "artist", **fields}
    return client.post("/synthesize", files={"image": content}, data=fields)


def test_training_names_each_file_that_it_leaves_out(training, backbones):
    said = " ".join(training.stderr.split())
    assert "The photo undrawn.jpg has no partner" in said
    assert "The sketch imagined.png has no partner" in said
    assert "The photo sky.png is left out" in said
    assert "The sketch torn.png is left out" in said
    assert backbones.record("artist").saved.details == {"pairs": 8, "files_left_out": 6}


def test_too_few_pairs_one_folder_and_swapped_folders_are_refused(studio, tmp_path):
    photos, sketches, few = studio / "photos", studio / "sketches", tmp_path / "few"
    shutil.copytree(sketches, few, ignore=shutil.ignore_patterns("1[2-7].png", "sky*", "torn*"))
    for folders, causes in (
        ((photos, few), ["at least 8 pairs", "found 2", "12.jpg has no partner"]),
        ((photos,), ["a folder of photos, and then one of their sketches"]),
        ((sketches, photos), ["Give the photos first"]),
    ):
        result = train(tmp_path / "data", *folders)
        assert result.returncode == 1
        assert all(cause in " ".join(result.stderr.split()) for cause in causes), result.stderr
    assert open_backbones(Settings(data=tmp_path / "data")).saved.names() == []


def test_the_route_draws_the_same_face_however_it_is_presented(api):
    answer = synthesize(api, png(portrait()))
    assert (answer.status_code, answer.headers["content-type"]) == (200, "image/png")
    sketch = pixels(answer.content)
    assert sketch.shape == (250, 200)

    group = Image.new("RGB", (900, 520), "grey")
    group.paste(portrait(3).resize((500, 520)), (400, 0))
    group.paste(portrait())
    turned = portrait().resize((500, 520)).rotate(12, Image.Resampling.BICUBIC, fillcolor="grey")
    eyes = ",".join(map(str, PORTRAIT_EYES))
    other = correlation(sketch, pixels(synthesize(api, png(group)).content))
    for image, fields in ((turned, {}), (group, {"box": "0,0,250,260"}), (group, {"eyes": eyes})):
        again = pixels(synthesize(api, png(image), **fields).content)
        assert correlation(sketch, again) > other + 0.25


def test_a_sketch_becomes_a_colour_photo_of_that_face(api):
    made = [
        pixels(synthesize(api, png(sketch_of(portrait(person))), to="photo").content)
        for person in (0, 1)
    ]
    red, _, blue = made[0][140:170, 70:130].mean(axis=(0, 1))
    assert made[0].shape == (250, 200, 3)
    assert red > blue + 20
    assert correlation(*made) < 0.9


def test_the_route_names_what_is_wrong(api):
    face = png(portrait())
    for content, fields, cause in (
        (png(Image.linear_gradient("L")), {}, "no face"),
        (png(Image.new("L", (200, 250), 255)), {}, "blank"),
        (b"words", {}, "not a picture"),
        (face, {"to": "oil"}, "sketch"),
        (face, {"eyes": "1,2"}, "x1,y1,x2,y2"),
        (face, {"eyes": "10,10,900,10"}, "must lie in the picture"),
        (face, {"backbone": "face-markov"}, "must be trained first"),
        (face, {"backbone": "face"}, "does not synthesise"),
        (face, {"backbone": "../artist"}, "no backbone"),
    ):
        answer = synthesize(api, content, **fields)
        assert answer.is_client_error
        assert cause in answer.json()["detail"]
    assert synthesize(api.stranger, face).status_code == 401


def test_a_collection_matches_through_synthesis_and_shows_it(api):
    api.post("/admin/collections", json={"name": "faces", "backbone": "artist"}).raise_for_status()
    for person in STRANGERS:
        # The last is stored as a sketch, and is looked for with a photo.
        image = sketch_of(portrait(person)) if person == 3 else portrait(person)
        api.library.upload(f"{person}.png", png(image), "faces")
    for person in STRANGERS:
        query = png(portrait(person) if person == 3 else sketch_of(portrait(person)))
        fields = {"collection": "faces", "explain": "true"}
        answer = api.post("/search", files={"image": query}, data=fields).json()
        assert answer["matches"][0]["name"] == f"{person}.png"
        shown = pixels(base64.b64decode(answer["query"]["pictures"]["synthesised"].split(",")[1]))
        made = pixels(synthesize(api, query, to="sketch" if person == 3 else "photo").content)
        assert correlation(shown, made) > 0.98
    (same, *_) = api.library.search(png(portrait(1)), collection="faces").matches
    assert (same.image.name, same.score) == ("1.png", pytest.approx(1, abs=0.01))
    assert len(api.library.search(like=[same.image.id], collection="faces").matches) == 3


def test_the_command_goes_on_past_bad_files_and_overwrites_no_input(studio, training, tmp_path):
    portrait().save(tmp_path / "ann.jpg")
    portrait(1).save(kept := tmp_path / "bob.png")
    before, inputs = kept.read_bytes(), [tmp_path / "gone.jpg", kept, tmp_path / "ann.jpg"]
    result = run(studio / "data", "synthesize", *inputs, "-b", "artist", "--out", tmp_path)
    assert (result.returncode, result.stdout.split()) == (1, [str(tmp_path / "ann.png")])
    assert "gone.jpg" in result.stderr and "bob.png" in result.stderr
    assert Image.open(tmp_path / "ann.png").size == (200, 250)
    assert kept.read_bytes() == before


def test_synthesis_needs_no_torch(studio, training, tmp_path):
    program = "import sys; sys.modules['torch'] = None; from app.cli.main import main; main()"
    arguments = ["synthesize", studio / "sketches/10.png", "-b", "artist", "--to", "photo"]
    subprocess.run(
        [sys.executable, "-c", program, *arguments, "--out", tmp_path / "new"],
        env=environment(studio / "data", {"face_detector": detector_file()}),
        check=True,
    )
    assert Image.open(tmp_path / "new/10.png").mode == "RGB"


def test_results_of_one_stem_keep_what_tells_them_apart():
    names = {
        "x/ann.jpg": "ann.png",
        "x/a/photo.jpg": "a/photo.png",
        "x/b/photo.jpg": "b/photo.jpg.png",
        "x/b/Photo.gif": "b/Photo.gif.png",
    }
    assert output_names([*map(Path, names)]) == {Path(k): Path(v) for k, v in names.items()}


def test_the_published_figures_hold(evaluation_sets, tmp_path, monkeypatch):
    monkeypatch.setenv("INKSEEK_FACE_DETECTOR", str(detector_file()))
    bench = benchmark.Bench(evaluation_sets, tmp_path)
    photos, sketches = bench.test / "gallery", bench.test / "queries"
    with bench.service(Method()) as service:
        made = benchmark.made(service, photos, "sketch")
        ssim, sharpness = benchmark.likeness(made, benchmark.greys(benchmark.files(sketches)))
        assert ssim >= 0.655
        assert sharpness >= 0.4
        assert benchmark.rank_one(service, photos, sketches) >= 0.99
