import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from benchmarks.page import chromium
from benchmarks.processes import Server
from tests.e2e.page.visitor import Visitor
from tests.faces import detector_file

expect.set_options(timeout=30_000)


# Playwright keeps an event loop running in this thread, so it must end with these tests.
@pytest.fixture(scope="package")
def browser(need):
    need(shutil.which("chromium"), "Chromium is not on PATH.")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def private(tmp_path_factory):
    """A server that needs a token, takes small batches, and may index the tests' folders."""
    data, roots = tmp_path_factory.mktemp("private") / "data", tmp_path_factory.getbasetemp()
    settings = {"read_token": "a-token-that-only-reads", "face_detector": detector_file()}
    with Server(data, roots=roots, max_batch=6, **settings) as server:
        server.http.delete("/admin/collections/default").raise_for_status()
        yield server


@pytest.fixture
def collection(private):
    """Makes collections on the private server. Afterwards it deletes them, and what was trained."""

    def create(name, uploads=(), **fields):
        private.http.post("/admin/collections", json={"name": name, **fields}).raise_for_status()
        for upload in dict(uploads).items():
            address = f"/admin/collections/{name}/images"
            private.http.post(address, files={"images": upload}).raise_for_status()

    yield create
    for each in private.http.get("/collections").json():
        private.http.delete(f"/admin/collections/{each['name']}").raise_for_status()
    for each in private.http.get("/backbones").json():
        if each["trained_from"]:
            private.http.delete(f"/admin/backbones/{each['name']}").raise_for_status()


@pytest.fixture(scope="package")
def cartoons(demo):
    return demo.data / "pictures"


@pytest.fixture
def visit(browser):
    """Opens a page. A script error, a policy violation or an outside request fails the test."""
    contexts, faults = [], []

    def open_page(server, path="/", admin=False, **options):
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}, **options})
        contexts.append(context)
        if admin:
            context.request.post(f"{server.url}/session", data={"token": server.token})
        page = context.new_page()

        def check_request(request):
            if urlsplit(request.url).scheme != "blob" and not request.url.startswith(server.url):
                faults.append(request.url)

        page.on("request", check_request)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.goto(server.url + path)
        return Visitor(page)

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
