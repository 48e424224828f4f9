"""The face backbones, through the service."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from app.search.duplicates import duplicate_groups
from app.service import open_backbones
from app.settings import Settings
from app.storage.tables import Status
from benchmarks.faces import asked, curve
from benchmarks.faces_sets import FaceSets
from benchmarks.processes import cli
from models.errors import QueryError
from models.faces.records import RECORDS
from tests.faces import PORTRAIT_EYES, detector_file, portrait, sketch_of
from tests.pictures import cartoon, encoded

NAMES = [record.name for record in RECORDS]
PEOPLE = range(5)
PHOTOS = {f"{person}.png": encoded(portrait(person)) for person in PEOPLE}
BICYCLE = encoded(cartoon("bicycle"))


@pytest.fixture(scope="module")
def backbones():
    return open_backbones(Settings(face_detector=detector_file()))


@pytest.fixture(params=NAMES)
def people(open_library, request):
    library = open_library().create(request.param).write(PHOTOS)
    library.index()
    return library


def sketch(person):
    return encoded(sketch_of(portrait(person)))


def test_a_sketch_finds_its_photo_however_it_lies_on_the_sheet(people):
    for person in PEOPLE:
        sheet = ImageOps.expand(sketch_of(portrait(person)), (200, 40, 30, 300), "white")
        scan = sheet.rotate(8 * person - 15, Image.Resampling.BICUBIC, fillcolor="white")
        assert people.names(encoded(scan.resize((960, 1200)), "JPEG"))[0] == f"{person}.png"
    matches = people.search(PHOTOS["2.png"]).matches
    assert matches[0].image.name == "2.png"
    assert 1 >= matches[0].score > 0.99 > matches[1].score
    assert people.search(PHOTOS["2.png"], k=2, offset=1).matches == matches[1:3]


def test_each_face_of_a_group_is_found_with_its_region(people):
    group = Image.new("RGB", (900, 400), "grey")
    places = {5: (20, 100, 270, 360), 6: (300, 5, 675, 395), 7: (700, 50, 900, 258)}
    for person, (left, top, right, bottom) in places.items():
        group.paste(portrait(person).resize((right - left, bottom - top)), (left, top))
    people.write({"group.png": encoded(group)}).index()
    for person, place in places.items():
        best, *rest = people.search(sketch(person)).matches
        assert (best.image.name, len(rest)) == ("group.png", len(PHOTOS))
        shares = (np.reshape(best.region, (2, 2)) - place[:2]) / np.subtract(place[2:], place[:2])
        assert shares.ravel() == pytest.approx([0.31, 0.21, 0.68, 0.7], abs=0.09)


def test_a_photo_with_no_face_is_listed_as_failed(people):
    people.write({"bicycle.png": BICYCLE}).index()
    (failed,) = people.images(Status.FAILED).values()
    assert failed.name == "bicycle.png" and "no face" in failed.error
    assert (people.info.images, people.info.failed) == (len(PHOTOS), 1)


def test_examples_add_and_subtract(people):
    ids = [image.id for image in people.images().values()]
    assert set(people.names(sketch(1), sketch(4))[:2]) == {"1.png", "4.png"}
    plain, steered = (
        {each.image.name: each.score for each in people.search(sketch(0), **fields).matches}
        for fields in ({}, {"unlike_pictures": [io.BytesIO(PHOTOS["3.png"])]})
    )
    assert max(PHOTOS, key=lambda name: plain[name] - steered[name]) == "3.png"
    assert len(people.names(like=ids[:2])) == len(PHOTOS) - 2
    for fields in ({"text": "a man"}, {"match": "shape"}):
        with pytest.raises(QueryError, match=people.info.backbone):
            people.search(sketch(0), **fields)


def test_a_copy_is_a_duplicate_and_a_look_alike_is_not(people):
    people.write({"copy.jpg": encoded(portrait(2).resize((500, 520)), "JPEG")}).index()
    groups = duplicate_groups(people.service, "default", 0, 10).groups
    assert [{image.name for image in group} for group in groups] == [{"2.png", "copy.jpg"}]
    assert len(people.names(sketch(0), collapse=True)) == len(PHOTOS)


def test_cca_is_fitted_once_there_are_enough_photos(open_library):
    library = open_library().create("face-cca").write(PHOTOS)
    library.index()
    assert not library.service.collection("default").live.fit
    library.write({f"{each}.png": encoded(portrait(each)) for each in range(5, 36)}).index()
    assert library.service.collection("default").live.fit
    library.upload("later.png", encoded(portrait(40)))
    for process in (library, open_library()):
        assert [process.names(sketch(each))[0] for each in (3, 40)] == ["3.png", "later.png"]


@pytest.mark.on("sqlite", "pgvector")
def test_faces_through_the_api(api, storage):
    api.post("/admin/collections", json={"name": "people", "backbone": "face"}).raise_for_status()
    files = [("images", each) for each in (*PHOTOS.items(), ("bicycle.png", BICYCLE))]
    *_, last = api.post("/admin/collections/people/images", files=files).json()["results"]
    assert last["outcome"] == "refused" and "no face" in json.dumps(last)

    def search(content, **fields):
        data = {"collection": "people", "explain": True, **fields}
        return api.post("/search", files={"image": content}, data=data)

    found = search(sketch(0)).json()
    assert found["matches"][0]["name"] == "0.png" and len(found["matches"][0]["region"]) == 4
    assert found["query"]["eyes"] == pytest.approx(PORTRAIT_EYES, abs=4)
    assert found["query"]["pictures"]["aligned"].startswith("data:image/jpeg")
    given = search(sketch(0), eyes=",".join(map(str, PORTRAIT_EYES))).json()
    assert (given["matches"][0]["name"], given["query"]["eyes"]) == ("0.png", list(PORTRAIT_EYES))

    for fields, cause in (({}, "no face"), ({"eyes": "1,1,9999,1"}, "must lie in the picture")):
        refused = search(BICYCLE, **fields)
        assert refused.status_code == 422 and cause in refused.json()["detail"]
    assert len(search(BICYCLE, eyes="80,90,130,90").json()["matches"]) == len(PHOTOS)


def test_eval_gives_the_match_curve_and_counts_a_faceless_query_as_a_miss(tmp_path):
    queries = {name: sketch(person) for person, name in enumerate(PHOTOS)} | {"4.png": BICYCLE}
    for folder, files in {"photos": PHOTOS, "sketches": queries}.items():
        (tmp_path / folder).mkdir()
        for name, content in files.items():
            (tmp_path / folder / name).write_bytes(content)
    arguments = "eval", tmp_path / "photos", tmp_path / "sketches", "-b", "face-cascade", "--json"
    (result,) = json.loads(cli(tmp_path / "data", *arguments, face_detector=detector_file()).stdout)
    assert (result["cmc"], result["queries_failed"]) == ([0.8] * 5, 1)


@pytest.mark.parametrize("name", NAMES)
def test_rank_one_on_real_sketches(evaluation_sets, tmp_path, monkeypatch, name):
    monkeypatch.setenv("INKSEEK_FACE_DETECTOR", str(detector_file()))
    floors = {"cuhk-test": 0.96, "cuhk-scans": 0.9}
    if name == "face":
        floors = {"cuhk-test": 0.99, "cuhk-scans": 0.97, "fs2k-last": 0.88}
    sets = FaceSets(evaluation_sets, tmp_path)
    answers = asked(name, sets.gallery(), sets.queries(list(floors)))
    for folder, floor in floors.items():
        assert curve(answers, [f"{folder}/"])[0] >= floor, folder
