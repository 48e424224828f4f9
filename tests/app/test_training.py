"""Training through the API, and collections that use what was trained."""

import json
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from app.errors import Conflict
from app.evaluation import Trial, evaluate
from app.service import open_backbones
from app.settings import Settings
from app.training import lesson, versions
from app.training.order import Request
from app.training.run import train
from benchmarks.processes import until
from benchmarks.ranking import folders
from tests.lessons import classes, pairs, written


@pytest.fixture
def shelf(tmp_path):
    """Trained backbones live in the data folder, so these tests cannot share the session's."""
    return open_backbones(Settings(data=tmp_path / "data"))


@pytest.fixture
def api(open_api, shelf):
    return open_api(shelf=shelf)


def job_when(api, job, reached):
    def look():
        found = api.get(f"/admin/jobs/{job['id']}").json()
        return reached(found) and found

    return until(look, 600, 0.1)


def ended(api, response):
    assert response.status_code == 202, response.text
    return job_when(api, response.json(), lambda job: job["finished"])


def taught(service, gallery, queries=None, **asked):
    request = Request(gallery=str(gallery), queries=queries and str(queries), **asked)
    return train(service, request, lambda *_: None)


def test_a_job_trains_a_cnn_that_a_collection_then_uses(api):
    folder = api.library.write(classes()).folder
    asked = {"gallery": str(folder), "backbone": "reduced-cnn", "name": "mine", "epochs": 15}
    job = ended(api, api.post("/admin/train", json=asked | {"side": 32, "activation": "elu"}))
    assert (job["state"], job["error"], job["done"]) == ("done", None, job["total"])
    record = Path(job["result"]["record"])
    details = json.loads(record.read_text())["details"]
    assert details == api.get("/admin/backbones/mine").json()["details"]
    assert (details["activation"], details["validation"]["worse"]) == ("elu", False)
    files = {each.name for each in record.parent.iterdir()}
    assert files == {"record.json", "weights.safetensors", "report.html"}
    assert "neck.weight" in load_file(record.with_name("weights.safetensors"))
    report = api.get("/admin/backbones/mine/report")
    assert "sandbox" in report.headers["content-security-policy"]
    assert all(f"<h3>{each}</h3>" in report.text for each in ("Accuracy", "Loss", "Worst queries"))
    listed = {each["name"]: each for each in api.get("/backbones").json()}
    assert (listed["mine"]["trained_from"], listed["mine"]["needs_training"]) == (
        "reduced-cnn",
        False,
    )

    for name, content in classes().items():
        api.library.upload(name, content)
    reindex = api.post("/admin/collections/default/reindex", json={"backbone": "mine"})
    assert ended(api, reindex)["state"] == "done"
    for name, content in classes(each=1, first=50).items():
        answer = api.post("/search", files={"image": content}, data={"labels": 1}).json()
        assert (answer["backbone"], answer["labels"][0]["label"]) == ("mine", name.split("/")[0])

    assert api.delete("/admin/backbones/mine").status_code == 409
    ended(api, api.post("/admin/collections/default/reindex", json={"backbone": "resnet18"}))
    assert api.delete("/admin/backbones/mine").status_code == 204
    assert api.get("/admin/backbones/mine").status_code == 404
    assert not list(Settings().cache.glob(f"compiled/mine@{job['result']['version']}-*/graph.xml"))


@pytest.mark.on("sqlite", "postgres")
def test_retraining_leaves_a_collection_whole_until_it_is_reindexed(open_library, shelf, tmp_path):
    library = open_library(shelf).write(classes(3, 4))
    first = taught(library.service, library.folder, backbone="dinov2", name="mine")
    library.create("mine").index()
    (query,) = classes(1, 1, first=50).values()

    def answer(process):
        return [(each.image.name, each.score) for each in process.search(query).matches]

    before = answer(library)
    photos, sketches = pairs(range(6))
    folders_ = written(tmp_path / "photos", photos), written(tmp_path / "sketches", sketches)
    second = taught(library.service, *folders_, backbone="dinov2", name="mine")
    assert "Collection 'default' keeps the earlier mine until it is re-indexed." in second.remarks
    assert (
        answer(library) == before == answer(open_library(open_backbones(library.service.settings)))
    )
    assert library.reindex().state == "done"
    assert answer(library) != before
    assert library.names(classes()["label1/2.png"])[0] == "label1/2.png"
    versions.retire_old(library.service, "mine")
    assert [Path(each.record).exists() for each in (first, second)] == [False, True]


def test_a_cancelled_job_saves_nothing_and_frees_the_name(api):
    folder, service = api.library.write(classes()).folder, api.library.service
    asked = {"gallery": str(folder), "backbone": "lenet5", "name": "mine", "epochs": 1000}
    job = job_when(api, api.post("/admin/train", json=asked).json(), lambda job: job["total"])
    with pytest.raises(Conflict, match="being trained already"):
        taught(service, folder, backbone="lenet5", name="mine")
    assert api.post(f"/admin/jobs/{job['id']}/cancel").json()["state"] == "cancelled"

    def is_free():
        try:
            with versions.alone(service, "mine"):
                return True
        except Conflict:
            return False

    until(is_free)
    assert api.get("/admin/backbones/mine").status_code == 404


def test_a_job_that_cannot_train_says_why(api):
    folder = api.library.write(classes(labels=1)).folder
    asked = {"gallery": str(folder), "backbone": "dinov2", "name": "mine"}
    job = ended(api, api.post("/admin/train", json=asked))
    assert job["state"] == "failed"
    assert "two labels or more" in job["error"]


def test_bad_requests_are_refused_before_any_job(api, tmp_path):
    asked = {"gallery": str(api.library.folder), "backbone": "resnet18", "name": "mine"}
    for change, status, words in [
        ({"name": "../mine"}, 422, "lower-case letters"),
        ({"name": "siglip2"}, 422, "built-in"),
        ({"backbone": "nothing"}, 422, "no backbone"),
        ({"backbone": "song"}, 422, "cannot be trained"),
        ({"backbone": "siglip2", "epochs": 3}, 422, "not a CNN"),
        ({"activation": "tanh"}, 422, "from scratch"),
        ({"activation": "gelu"}, 422, "softplus"),
        ({"backbone": "alexnet", "side": 32}, 422, "at least 64"),
        ({"epochs": 0}, 422, "epochs"),
        ({"queries": str(api.library.folder / "absent")}, 422, "not a folder"),
        ({"gallery": str(tmp_path)}, 403, "INKSEEK_ROOTS"),
        ({"queries": str(tmp_path)}, 403, "INKSEEK_ROOTS"),
    ]:
        response = api.post("/admin/train", json=asked | change)
        assert (response.status_code, words in response.json()["detail"]) == (status, True), change
    assert api.stranger.post("/admin/train", json=asked).status_code == 401
    assert "train" not in [job["kind"] for job in api.get("/admin/jobs").json()]


@pytest.mark.parametrize("name", ["lenet5", "reduced-cnn"])
def test_an_untrained_backbone_says_how_to_train_it(api, name):
    response = api.post("/admin/collections", json={"name": "other", "backbone": name})
    assert response.status_code == 422
    assert f"inkseek train GALLERY [QUERIES] --backbone {name}" in response.json()["detail"]


@pytest.mark.parametrize(("after", "words"), [(0.4, ["worse"]), (0.5, ["no better"]), (0.6, [])])
def test_a_result_that_is_no_gain_is_pointed_out(after, words):
    remarks = lesson.verdict("mine", 0.5, after)
    assert [each.partition(" than")[0] for each in remarks] == [f"mine is {w}" for w in words]


def test_an_adapter_finds_the_very_chair_that_was_drawn(open_library, shelf, evaluation_sets):
    service = open_library(shelf).service
    taught(service, *folders(evaluation_sets, "chairs-train"), backbone="siglip2", name="chairs")
    trial = Trial(*folders(evaluation_sets, "chairs"))
    assert evaluate(service.settings, shelf, trial, "chairs", lambda *_: None).top1 >= 0.85
