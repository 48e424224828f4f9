"""Tokens, sign-in, roots and limits."""

import re
import stat
import time

import pytest

from tests.pictures import png

OPEN = {"/health", "/ready", "/signin", "/session"}


def routes(api):
    for path, operations in api.get("/openapi.json").json()["paths"].items():
        for method in operations:
            yield method.upper(), re.sub(r"{\w+_id}", "1", path).replace("{name}", "default")


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.parametrize("public", [False, True])
def test_every_route_needs_the_right_token(open_api, public):
    api = open_api(public)
    api.library.upload("a.png", png(1))
    walked = [route for route in routes(api) if route[1] not in OPEN]
    assert len(walked) > 24
    for method, path in walked:
        nobody, wrong, reader = (
            api.stranger.request(method, path, headers=headers).status_code
            for headers in ({}, bearer("wrong"), bearer(api.tokens.get("read")))
        )
        if path.startswith("/admin"):
            assert (nobody, wrong, reader) == (401, 401, 403), path
        else:
            assert reader in (200, 422), path
            assert nobody == wrong == (reader if public else 401), path
    assert [
        api.stranger.get(path).status_code for path in ("/", "/docs", "/health", "/static/docs.js")
    ] == [200] * 4


def test_a_signature_opens_one_picture_for_a_while(api, monkeypatch):
    for seed in (1, 2):
        api.library.upload(f"{seed}.png", png(seed))
    address = api.get("/collections/default/images/1").json()["image_url"]
    assert api.stranger.get(address).status_code == 200
    for forged in (
        address.replace("/images/1", "/images/2"),
        address.replace("sig=1", "sig=2"),
        address.replace("/images/1", "/collections"),
    ):
        assert api.stranger.get(forged).status_code == 401
    later = time.time() + 3 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert api.stranger.get(address).status_code == 401


def test_rotation_ends_the_token_its_sessions_and_its_signatures(api):
    api.library.upload("a.png", png(1))
    address = api.get("/collections/default/images/1").json()["image_url"]
    api.stranger.post("/session", json={"token": api.tokens.get("admin")})
    assert api.stranger.get("/admin/jobs").status_code == 200
    api.tokens.rotate("admin")
    assert [
        each.status_code
        for each in (
            api.get("/admin/jobs"),
            api.stranger.get("/admin/jobs"),
            api.stranger.get(address),
        )
    ] == [401] * 3
    assert api.get("/admin/jobs", headers=bearer(api.tokens.get("admin"))).status_code == 200


def test_tokens_and_data_are_for_their_owner_only(api):
    data = api.library.service.data
    assert {
        stat.S_IMODE(path.stat().st_mode) for path in (*data.tokens.iterdir(), data.database)
    } == {0o600}
    assert {
        stat.S_IMODE(path.stat().st_mode) for path in (data.root, data.uploads, data.thumbnails)
    } == {0o700}


def test_the_link_works_once_and_other_sites_cannot_use_the_sign_in(api):
    browser, link = api.stranger, f"/signin?code={api.tokens.new_code()}"
    response = browser.get(link, follow_redirects=False)
    assert "HttpOnly" in response.headers["set-cookie"]
    assert "SameSite=strict" in response.headers["set-cookie"]
    assert browser.get(link, follow_redirects=False).status_code == 401
    prune = "/admin/collections/default/prune"
    for own in ({"Sec-Fetch-Site": "same-origin"}, {"Origin": "http://localhost"}):
        assert browser.post(prune, headers=own).status_code == 200
    for other in (
        {},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
    ):
        assert browser.post(prune, headers=other).status_code == 401
    assert browser.get("/collections", headers={"Sec-Fetch-Site": "same-site"}).status_code == 401


def test_only_named_origins_may_call_and_never_with_cookies(open_api):
    api = open_api(cors_origins="https://shop.example, https://b.example")
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type",
    }
    allowed, other = (
        api.stranger.options("/search", headers={"Origin": origin, **asking})
        for origin in ("https://shop.example", "https://c.example")
    )
    assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (
        200,
        "https://shop.example",
    )
    assert "access-control-allow-credentials" not in allowed.headers
    assert "access-control-allow-origin" not in other.headers


def test_a_public_server_on_loopback_answers_only_to_its_own_names(open_api):
    api = open_api(public=True, public_hosts="art.example")
    statuses = [
        api.stranger.get("/collections", headers={"Host": host}).status_code
        for host in ("127.0.0.1:8000", "[::1]", "art.example", "rebound.example")
    ]
    assert statuses == [200, 200, 200, 403]


def test_the_api_indexes_only_under_the_roots_and_shows_paths_only_to_the_admin(api, tmp_path):
    root = api.library.folder
    (tmp_path / "pictures-private").mkdir()
    (root / "link").symlink_to(tmp_path / "pictures-private")
    for folder in (tmp_path, f"{root}/..", f"{root}-private", root / "link", tmp_path / "absent"):
        assert (
            api.post("/admin/collections", json={"name": "x", "folder": str(folder)}).status_code
            == 403
        )
        assert (
            api.patch("/admin/collections/default", json={"folder": str(folder)}).status_code == 403
        )
    assert api.patch("/admin/collections/default", json={"folder": str(root)}).json()[
        "folder"
    ] == str(root)
    assert str(root) not in api.get("/collections", headers=bearer(api.tokens.get("read"))).text


def test_limits_are_refused_by_name(open_api):
    api = open_api(max_upload_mb=1, max_batch=2, max_pixels=5000, max_searches=1)
    multipart = {"Content-Type": "multipart/form-data; boundary=x"}
    unsized = iter(
        [b'--x\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n', bytes(2**21)]
    )
    refusals = [
        (api.post("/search", files={"image": bytes(2**21)}), 413, "INKSEEK_MAX_UPLOAD_MB"),
        (api.post("/search", content=unsized, headers=multipart), 413, "INKSEEK_MAX_UPLOAD_MB"),
        (api.stranger.post("/session", json={"token": "x" * 2**21}), 413, "1 MB"),
        (
            api.post("/admin/collections/default/images", files=[("images", png(1))] * 3),
            413,
            "INKSEEK_MAX_BATCH",
        ),
        (api.post("/search", files={"image": png(1)}), 422, "INKSEEK_MAX_PIXELS"),
    ]
    api.app.state.context.searches += 1
    refusals.append((api.post("/search", files={"image": png(1)}), 503, "INKSEEK_MAX_SEARCHES"))
    for response, status, limit in refusals:
        assert (response.status_code, limit in response.json()["detail"]) == (status, True)
