"""The HTTP interface, as an integrator uses it."""

import io
import json

import pytest
from PIL import Image

from benchmarks.processes import until
from tests.pictures import cartoon_svg, comic, encoded, png, scene

pytestmark = pytest.mark.on("sqlite", "postgres")

IMAGES = "/admin/collections/default/images"


def upload(api, files, **fields):
    return api.post(IMAGES, files=[("images", each) for each in files.items()], data=fields)


def search(api, picture, **fields):
    return api.post("/search", files={"image": picture}, data=fields)


def finished(api, job):
    return until(lambda: (now := api.get(f"/admin/jobs/{job['id']}").json())["finished"] and now)


def test_a_search_answers_as_the_design_says(api):
    upload(
        api,
        {"cats/tom.png": png(1), "b.png": png(2)},
        external_id=["T", "B"],
        metadata=['{"a": 1}', "{}"],
        tag=["x"],
    )
    answer = search(api, png(1), k=1, text="", box="", min_score="", like="").json()
    (match,) = answer.pop("matches")
    assert answer.pop("took_ms") > 0
    assert answer == {
        "collection": "default",
        "backbone": "resnet18",
        "incomplete": False,
        "pending": 0,
        "next_offset": 1,
        "labels": [],
        "query": None,
    }
    expected = {
        "name": "cats/tom.png",
        "width": 96,
        "height": 96,
        "metadata": {"a": 1},
        "tags": ["x"],
        "external_id": "T",
        "region": None,
        "page": None,
    }
    assert {key: match[key] for key in expected} == expected
    assert api.stranger.get(match["image_url"]).content == png(1)
    assert Image.open(io.BytesIO(api.stranger.get(match["thumbnail_url"]).content)).size == (96, 96)
    assert [
        each["name"] for each in api.post("/search", data={"like": match["id"]}).json()["matches"]
    ] == ["b.png"]


@pytest.mark.parametrize(
    ("picture", "fields", "status", "cause"),
    [
        (b"", {}, 422, "empty"),
        (png(1)[:99], {}, 422, "damaged"),
        (b"words", {}, 422, "not a picture"),
        (png(1), {"collection": "nope"}, 404, "no collection 'nope'"),
        *[(png(1), {"k": k}, 422, "k: ") for k in (0, 1001, "many", 1.5)],
        (png(1), {"match": "style"}, 422, "match: "),
        (png(1), {"box": "1,2"}, 422, "left,top,right,bottom"),
        (png(1), {"meta": "year"}, 422, "key=value"),
        (png(1), {"tags": "misspelt"}, 422, "tags: "),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_search_gets_a_problem_that_names_the_cause(api, picture, fields, status, cause):
    response = search(api, picture, **fields)
    assert (response.status_code, response.headers["content-type"]) == (
        status,
        "application/problem+json",
    )
    assert response.json()["status"] == status
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(
    "kind", ["multipart/form-data", "multipart/form-data; boundary=x", "application/json"]
)
def test_a_malformed_body_is_the_callers_fault(api, kind):
    assert api.post(
        "/search", content=b"--y\r\nnonsense", headers={"Content-Type": kind}
    ).status_code in (400, 422)


def test_an_address_is_not_taken_for_a_picture(api):
    assert api.post("/search", data={"image": "http://localhost/cat.png"}).status_code == 422


def test_each_upload_has_its_own_result(api):
    results = upload(api, {"a.png": png(1), "bad.png": b"words"}).json()["results"]
    assert [(each["name"], each["outcome"]) for each in results] == [
        ("a.png", "added"),
        ("bad.png", "refused"),
    ]
    for files, status, cause in [
        ({"bad.png": b""}, 422, "bad.png: The file is empty"),
        ({"a.png": png(2)}, 409, "is taken"),
    ]:
        response = upload(api, files)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True)
    for metadata in ("[1]", "{", '{"a": NaN}', json.dumps({"a": "x" * 70_000})):
        assert upload(api, {"c.png": png(3)}, metadata=metadata).status_code == 422
    assert api.get("/collections/default").json()["images"] == 1


def test_a_full_batch_may_carry_an_id_and_metadata_for_each_file(api):
    names = [f'say "{number}".png' for number in range(500)]
    response = upload(
        api, dict.fromkeys(names, png(1)), external_id=names, metadata=["{}"] * 500, tag="x"
    )
    assert [each["name"] for each in response.json()["results"]] == names


def test_images_are_listed_annotated_replaced_and_deleted(api):
    upload(api, {f"{seed}.png": png(seed) for seed in range(3)}, external_id=["a", "b", "c"])
    first = api.get("/collections/default/images", params={"limit": 2}).json()
    second = api.get("/collections/default/images", params={"after": first["next"]}).json()
    assert [image["name"] for image in first["images"] + second["images"]] == [
        "0.png",
        "1.png",
        "2.png",
    ]
    assert (first["total"], second["next"]) == (3, None)
    (image,) = api.get(IMAGES, params={"external_id": "b"}).json()["images"]
    address = f"{IMAGES}/{image['id']}"
    assert api.patch(address, json={"tags": ["cat"]}).json()["tags"] == ["cat"]
    replaced = api.put(address, files={"image": png(7)}).json()
    assert (replaced["name"], replaced["tags"], replaced["image_url"] != image["image_url"]) == (
        "1.png",
        ["cat"],
        True,
    )
    report = api.post(
        "/admin/collections/default/metadata", files={"file": b"name,year\n1.png,1998"}
    ).json()
    assert report == {"updated": 1, "unchanged": 0, "unknown": []}
    assert [
        each["id"] for each in search(api, png(7), meta="year=1998", tag="cat").json()["matches"]
    ] == [image["id"]]
    assert [
        api.delete(address).status_code,
        api.delete(address).status_code,
        api.get(image["image_url"]).status_code,
    ] == [204, 404, 404]


def test_a_collection_is_created_followed_reindexed_and_deleted(api):
    folder = api.library.write({"a.png": png(1), "bad.png": b"x"}).folder
    body = {"name": "art", "backbone": "resnet18", "folder": str(folder)}
    assert [api.post("/admin/collections", json=body).status_code for _ in range(2)] == [201, 409]
    until(lambda: api.get("/collections/art").json()["images"] == 1)
    (failure,) = api.get("/admin/collections/art/images", params={"status": "failed"}).json()[
        "images"
    ]
    assert (failure["name"], "not a picture" in failure["error"]) == ("bad.png", True)
    api.library.write({"sub/b.png": png(2)})
    until(lambda: api.get("/collections/art").json()["images"] == 2, 30)
    response = api.post("/admin/collections/art/reindex", json={"backbone": "dinov2"})
    assert (response.status_code, finished(api, response.json())["state"]) == (202, "done")
    assert search(api, png(2), collection="art").json()["backbone"] == "dinov2"
    assert finished(api, api.post("/admin/collections/art/reindex").json())["state"] == "done"
    assert (
        "Choose from"
        in api.post("/admin/collections/art/reindex", json={"backbone": "x"}).json()["detail"]
    )
    assert api.delete("/admin/collections/art").status_code == 204
    assert [each["name"] for each in api.get("/collections").json()] == ["default"]
    assert (folder / "a.png").exists()


def test_a_drive_that_sends_no_events_is_followed_by_periodic_scans(open_api, monkeypatch):
    monkeypatch.setattr("app.ingest.watching.Watch.take_change", lambda _: False)
    api = open_api(scan_seconds=0.3)
    folder = api.library.write({"a.png": png(1)}).folder
    assert api.patch("/admin/collections/default", json={"folder": str(folder)}).status_code == 200
    until(lambda: api.library.info.images == 1)
    api.library.write({"b.png": png(2)})
    until(lambda: api.library.info.images == 2, 30)


@pytest.mark.parametrize(
    "content",
    [cartoon_svg("cat"), encoded(scene(1), "TIFF"), comic(1, 2)],
    ids=["SVG", "TIFF", "CBZ"],
)
def test_what_a_browser_cannot_show_is_rendered_and_never_runs(api, content):
    image = upload(api, {"ä 100%;.html": content}).json()["results"][0]["image"]
    shown, download = api.stranger.get(image["image_url"]), api.stranger.get(image["download_url"])
    assert (shown.headers["content-type"], Image.open(io.BytesIO(shown.content)).format) == (
        "image/jpeg",
        "JPEG",
    )
    assert download.content == content
    assert (
        download.headers["content-disposition"]
        == "attachment; filename*=UTF-8''%C3%A4%20100%25%3B.html"
    )
    assert "sandbox" in download.headers["content-security-policy"]
    assert download.headers["x-content-type-options"] == "nosniff"


def test_status_routes(api):
    search(api, png(1))
    assert (
        api.stranger.get("/health").json()
        == until(lambda: (r := api.stranger.get("/ready")).is_success and r.json())
        == {"status": "ok"}
    )
    metrics = api.get("/metrics").text
    assert 'inkseek_requests_total{route="/search",status="200"} 1.0' in metrics
    assert 'inkseek_search_stage_seconds_count{stage="describe"} 1.0' in metrics
    assert {each["name"] for each in api.get("/backbones").json() if each["default"]} == {"siglip2"}


def test_every_route_has_a_description_and_an_example(api):
    schema = api.stranger.get("/openapi.json").json()
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            description, _, example = operation["description"].partition("curl ")
            assert description.strip(), path
            assert path.partition("{")[0].rstrip("/") in example, path
    assert (
        schema["components"]["schemas"]["SearchForm"]["properties"]["image"]["items"]["format"]
        == "binary"
    )
