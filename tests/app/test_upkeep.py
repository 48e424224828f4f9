"""Verifying, repairing, backing up and migrating."""

import shutil

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import delete, text

from app.catalog.annotations import Annotations
from app.catalog.backup import back_up
from app.catalog.verify import find_drift
from app.errors import Conflict, Refusal
from app.storage.tables import descriptions, schema
from tests.pictures import png

pytestmark = pytest.mark.on("sqlite", "postgres")


@pytest.fixture
def sound(library):
    library.write({"a.png": png(1), "b.png": png(2)}).index()
    library.upload("up.png", png(3), annotations=Annotations(metadata={"year": 1998}))
    library.search(png(1))
    library.service.indexes.save()
    assert list(find_drift(library.service)) == []
    return library


def drop_descriptions(library):
    with library.service.database.write() as connection:
        connection.execute(delete(descriptions))


def poison_index(library):
    live = library.service.indexes.of(library.service.collection("default"))
    live.index.remove(live.index.rows.ids[:1].copy())
    library.upload("more.png", png(4))
    library.search(png(1))
    library.service.indexes.save()


HARMS = {
    "new": lambda library: library.write({"c.png": png(4)}),
    "vanished": lambda library: (library.folder / "b.png").unlink(),
    "lost or damaged": lambda library: next(library.service.data.uploads.glob("*/*")).write_bytes(
        b"rot"
    ),
    "no description": drop_descriptions,
    "no thumbnail": lambda library: next(library.service.data.thumbnails.glob("*/*")).unlink(),
    "index file is absent": lambda library: next(library.service.data.indexes.iterdir()).unlink(),
    "index file disagrees": poison_index,
    "belong to no image": lambda library: (library.service.data.uploads / "stray").write_bytes(
        png(5)
    ),
}


@pytest.mark.parametrize("finding", HARMS)
def test_verify_finds_drift_and_repair_mends_it(sound, open_library, finding):
    HARMS[finding](sound)
    library = open_library()
    assert any(finding in drift.what for drift in find_drift(library.service))
    for drift in find_drift(library.service):
        drift.mend()
    assert list(find_drift(library.service)) == []
    assert library.names(png(1))[0] == "a.png"


def test_a_lost_upload_returns_with_its_metadata_when_it_is_uploaded_again(sound):
    before = sound.images()["up.png"]
    HARMS["lost or damaged"](sound)
    for drift in find_drift(sound.service):
        drift.mend()
    assert "up.png" not in sound.names(png(3))
    assert sound.upload("up.png", png(3)).image == before


def test_a_backup_is_a_data_folder(sound, open_library, inferences, tmp_path):
    before = sound.search(png(3)).matches
    back_up(sound.service, tmp_path / "backup")
    with pytest.raises(Conflict, match="not empty"):
        back_up(sound.service, tmp_path / "backup")
    sound.upload("later.png", png(4))
    sound.search(png(3))
    sound.service.close()
    # An index file from after the backup must not be believed.
    shutil.copytree(sound.service.data.indexes, tmp_path / "backup" / "indexes", dirs_exist_ok=True)
    inferences.clear()
    restored = open_library(data=tmp_path / "backup", database_url=None)
    assert (restored.search(png(3)).matches, len(inferences)) == (before, 1)
    assert restored.service.data.upload(before[0].image.hash).read_bytes() == png(3)


def test_the_migrations_make_the_tables(library):
    with library.service.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema) == []


@pytest.mark.on("sqlite")
def test_sqlite_readers_do_not_wait_for_writers(library):
    with library.service.database.read() as connection:
        assert connection.scalar(text("PRAGMA journal_mode")) == "wal"


def test_a_database_from_a_later_release_is_left_alone(library, open_library):
    with library.service.database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Refusal, match="later Inkseek"):
        open_library()
