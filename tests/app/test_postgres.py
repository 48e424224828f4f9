"""What is particular to PostgreSQL and pgvector. Most other tests here run on them too."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from app.catalog.annotations import Annotations
from app.catalog.collections import create_collection, delete_collection
from app.catalog.images import delete_image
from app.catalog.moving import move_to_postgres
from app.catalog.verify import find_drift
from app.errors import Conflict, Refusal
from app.ingest.indexing import request_index, request_reindex
from app.jobs.runner import follow
from app.search import in_database
from app.search.filters import Filter
from app.service import Service
from app.settings import Settings
from app.storage.tables import collections
from index import pgvector
from tests.pictures import png


def move(library, url):
    move_to_postgres(Settings(data=library.service.data.root, database_url=url), lambda *_: None)


@pytest.mark.parametrize("engine", ["faiss", "pgvector"])
def test_an_installation_moves_whole_and_runs_no_model(
    library, open_library, pgvector_url, inferences, engine
):
    library.write({"a.png": png(1), "é/b.png": png(2), "notes.txt": b"x"}).index()
    library.upload("up.png", png(3), annotations=Annotations(tags=["t"], metadata={"n": "\0"}))
    deleted = library.upload("gone.png", png(4)).image.id
    delete_image(library.service, "default", deleted)
    waiting = request_index(library.service, library.service.collection("default"))
    before = library.images(), library.info, library.search(like=[1]).matches
    with pytest.raises(Conflict, match="has the database open"):
        move(library, pgvector_url)
    library.service.close()
    with pytest.raises(Refusal, match="move-to-postgres"):
        open_library(database_url=pgvector_url)
    inferences.clear()
    move(library, pgvector_url)

    moved = open_library(database_url=pgvector_url, engine=engine)
    assert (moved.images(), moved.info, moved.search(like=[1]).matches) == before
    assert moved.names(like=[1], filter=Filter(tags=("t",))) == ["up.png"]
    assert (follow(moved.service, waiting.id).state, inferences) == ("done", [])
    assert moved.upload("new.png", png(5)).image.id > deleted
    with pytest.raises(Refusal, match="Set INKSEEK_DATABASE_URL"):
        open_library()


def test_a_move_leaves_a_database_that_holds_images_alone(
    library, open_library, postgres_url, tmp_path
):
    other = open_library(data=tmp_path / "other", database_url=postgres_url).create()
    other.upload("theirs.png", png(1))
    library.upload("ours.png", png(2))
    library.service.close()
    with pytest.raises(Conflict, match="already holds images"):
        move(library, postgres_url)
    assert ([*other.images()], [*open_library().images()]) == (["theirs.png"], ["ours.png"])


def test_processes_that_start_together_migrate_once(pgvector_url, tmp_path, backbones):
    settings = Settings(data=tmp_path, database_url=pgvector_url, engine="pgvector")

    def start(_):
        with Service(settings, backbones) as service, service.database.read() as connection:
            return connection.execute(select(collections)).all()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(start, range(4))) == [[]] * 4


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"database_url": "mysql://ada:hunter2@localhost/art"}, "postgresql://USER"),
        ({"database_url": "hunter2"}, "postgresql://USER"),
        ({"engine": "pgvector"}, "needs PostgreSQL"),
    ],
)
def test_wrong_settings_are_explained_without_the_password(open_library, settings, cause):
    with pytest.raises(Refusal, match=cause) as caught:
        open_library(**settings)
    assert "hunter2" not in str(caught.value)


@pytest.mark.on("pgvector")
def test_what_pgvector_cannot_serve_is_refused_at_the_start(library):
    for asked, cause in (({"backbone": "vgg16"}, "4096 dim"), ({"regions": True}, "fragments")):
        with pytest.raises(Refusal, match=cause):
            create_collection(library.service, "other", **asked)
        with pytest.raises(Refusal, match=cause):
            request_reindex(library.service, "default", **asked)
    assert [each.name for each in library.service.collections()] == ["default"]


@pytest.mark.on("pgvector")
def test_tables_come_and_go_with_generations(library, open_library):
    library.write({"a.png": png(1), "b.png": png(2)}).index()
    other, engine = open_library(), library.service.database.engine
    assert other.names(png(1)) == ["a.png", "b.png"]
    (first,) = pgvector.table_names(engine)
    library.reindex()
    (second,) = pgvector.table_names(engine)
    assert (first != second, other.names(png(2))) == (True, ["b.png", "a.png"])
    delete_collection(library.service, "default")
    assert pgvector.table_names(engine) == []


@pytest.mark.on("pgvector")
def test_a_broad_filter_is_applied_in_the_database(library, monkeypatch):
    monkeypatch.setattr(in_database, "FEW_ROWS", 1)
    library.write({"in/a.png": png(1), "in/b.png": png(2), "c.png": png(3)}).index()
    assert sorted(library.names(png(3), filter=Filter("in"))) == ["in/a.png", "in/b.png"]


@pytest.mark.on("pgvector")
def test_verify_mends_a_table_that_has_been_tampered_with(library):
    library.write({"a.png": png(1), "b.png": png(2)}).index()
    (name,) = pgvector.table_names(library.service.database.engine)
    with library.service.database.write() as connection:
        connection.exec_driver_sql(f"DELETE FROM {name} WHERE id = 1")
    (drift,) = find_drift(library.service)
    drift.mend()
    assert (list(find_drift(library.service)), library.names(png(1))) == ([], ["a.png", "b.png"])


@pytest.mark.on("postgres")
def test_text_that_postgres_cannot_hold_is_the_callers_mistake(api):
    assert api.get("/collections/a%00b").status_code == 422
