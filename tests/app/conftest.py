import io
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from app.api.application import create_app
from app.catalog.collections import collection_info, create_collection
from app.catalog.images import list_images
from app.ingest.indexing import request_index, request_reindex
from app.ingest.uploads import Upload, add_uploads
from app.jobs.runner import follow
from app.search.search import Search, search
from app.service import Service, open_backbones
from app.settings import Settings
from app.storage.tables import Status

QUICK = "resnet18"


@pytest.fixture(scope="session")
def backbones():
    return open_backbones(Settings())


class Library:
    """A service with one collection, and short ways to act on it."""

    def __init__(self, service, folder):
        self.service, self.folder = service, folder

    def create(self, backbone=QUICK, regions=False):
        create_collection(self.service, "default", backbone, self.folder, regions)
        return self

    def write(self, files):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content)
        return self

    def index(self):
        job = follow(
            self.service, request_index(self.service, self.service.collection("default")).id
        )
        assert (job.state, job.error) == ("done", None)
        return job

    def reindex(self, backbone=None, regions=None):
        return follow(self.service, request_reindex(self.service, "default", backbone, regions).id)

    def upload(self, name, content, collection="default", **options):
        return add_uploads(
            self.service, collection, [Upload(name, io.BytesIO(content), **options)]
        )[0]

    def search(self, *pictures, **options):
        return search(
            self.service, Search(pictures=[io.BytesIO(each) for each in pictures], **options)
        )

    def names(self, *pictures, **options):
        return [match.image.title for match in self.search(*pictures, **options).matches]

    def images(self, *statuses):
        page = list_images(self.service, "default", statuses or list(Status), limit=100_000)
        return {image.title: image for image in page.images}

    @property
    def info(self):
        return collection_info(self.service, "default")


@pytest.fixture
def open_library(tmp_path, backbones, storage):
    """Each call stands for another process on the same data, with these settings."""
    folder = tmp_path / "pictures"
    folder.mkdir()
    with ExitStack() as stack:

        def open_(shelf=backbones, **settings):
            service = Service(Settings(**{"data": tmp_path / "data", **storage, **settings}), shelf)
            return Library(stack.enter_context(service), folder)

        yield open_


@pytest.fixture
def library(open_library):
    return open_library().create()


@pytest.fixture
def inferences(backbones, monkeypatch):
    """The batches that the quick backbone's real model is given from now on."""
    runtime, batches = backbones.runtimes.get(backbones.records[QUICK].network), []
    run = runtime.run
    monkeypatch.setattr(
        runtime, "run", lambda inputs, urgent: (batches.append(inputs), run(inputs, urgent))[1]
    )
    return batches


@pytest.fixture
def open_api(open_library, tmp_path):
    """A client with the admin token, for a server that has an empty default collection."""
    with ExitStack() as stack:

        def open_(public=False, **settings):
            library = open_library(**{"roots": [tmp_path / "pictures"], **settings})
            create_collection(library.service, "default", QUICK)
            app = create_app(library.service, public)
            tokens = app.state.context.tokens
            client = TestClient(
                app, "http://localhost", headers={"Authorization": f"Bearer {tokens.get('admin')}"}
            )
            client.library, client.tokens = library, tokens
            client.stranger = TestClient(app, "http://localhost")
            return stack.enter_context(client)

        yield open_


@pytest.fixture
def api(open_api):
    return open_api()
