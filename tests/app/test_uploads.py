import io

import pytest

from app.catalog.annotations import Annotations
from app.catalog.collections import create_collection, delete_collection
from app.catalog.images import delete_image
from app.errors import Conflict
from app.ingest.uploads import replace_upload
from app.storage import descriptions
from tests.pictures import comic, png

pytestmark = pytest.mark.on("sqlite", "postgres", "pgvector")


def stored_files(library):
    data = library.service.data
    return [len(list(folder.glob("*/*"))) for folder in (data.uploads, data.thumbnails)]


def test_an_upload_is_searchable_at_once_in_every_process(library, open_library):
    other = open_library()
    assert other.names(png(1)) == []
    library.upload("a.png", png(1))
    assert library.names(png(1)) == other.names(png(1)) == ["a.png"]


def test_repeating_an_upload_is_harmless(library, inferences):
    options = {"external_id": "A-1", "annotations": Annotations(metadata={"year": 1998})}
    first, again = (
        library.upload("a.png", png(1), **options),
        library.upload("a.png", png(1), **options),
    )
    assert (first.outcome, again.outcome, again.image, len(inferences)) == (
        "added",
        "unchanged",
        first.image,
        1,
    )
    assert library.upload("a.png", png(1)).image == first.image
    changed = library.upload(
        "renamed.png", png(1), external_id="A-1", annotations=Annotations(tags=["cat"])
    )
    assert (changed.outcome, changed.image.tags, changed.image.metadata) == (
        "updated",
        ["cat"],
        {"year": 1998},
    )


def test_what_is_taken_is_overwritten_only_when_asked(library):
    library.write({"folder.png": png(9)}).index()
    first = library.upload(
        "a.png", png(1), external_id="A-1", annotations=Annotations(tags=["kept"])
    ).image
    for name, options in [
        ("a.png", {}),
        ("b.png", {"external_id": "A-1"}),
        ("a.png", {"external_id": "A-2", "replace": True}),
        ("folder.png", {"replace": True}),
    ]:
        assert isinstance(library.upload(name, png(2), **options).refusal, Conflict)
    assert library.images()["a.png"] == first
    assert stored_files(library) == [1, 2]
    result = library.upload("a.png", png(2), replace=True)
    assert (result.outcome, result.image.id, result.image.tags) == ("replaced", first.id, ["kept"])
    assert library.search(png(2)).matches[0].score == pytest.approx(1, abs=0.002)
    assert stored_files(library) == [1, 2]


def test_a_bad_replacement_loses_nothing(library):
    first = library.upload("a.png", png(1)).image
    assert "damaged" in str(library.upload("a.png", png(2)[:100], replace=True).refusal)
    assert (library.images(), stored_files(library)) == ({"a.png": first}, [1, 1])


def test_deleting_removes_bytes_thumbnail_and_vectors_once_nothing_shares_them(library):
    service = library.service
    create_collection(service, "other", "resnet18")
    first, second = (library.upload(name, png(1)).image for name in ("a.png", "b.png"))
    library.upload("c.png", png(1), "other")
    with service.database.read() as connection:
        vector = descriptions.read(
            connection, service.backbones["resnet18"].fingerprint, [first.id]
        )[first.id]["subject"].vectors
    delete_image(service, "default", first.id)
    delete_collection(service, "other")
    assert (library.names(png(1)), stored_files(library)) == (["b.png"], [1, 1])
    delete_image(service, "default", second.id)
    assert (library.names(png(1)), stored_files(library)) == ([], [0, 0])
    assert library.upload("d.png", png(2)).image.id > second.id + 1
    service.close()
    assert not any(
        vector.tobytes()[:200] in path.read_bytes()
        for path in service.data.root.rglob("*")
        if path.is_file()
    )


def test_every_page_of_an_upload_is_searchable_when_it_returns(library):
    first = library.upload("a.cbz", comic(1, 2, 3), annotations=Annotations(tags=["book"])).image
    assert library.names(png(3), k=1) == ["a.cbz, page 3"]
    assert [image.tags for image in library.images().values()] == [["book"]] * 3
    replace_upload(library.service, "default", first.id + 1, io.BytesIO(comic(4, 5)))
    assert library.names(png(5)) == ["a.cbz, page 2", "a.cbz, page 1"]
    assert stored_files(library) == [1, 2]
    replace_upload(library.service, "default", first.id, io.BytesIO(png(6)))
    assert (library.names(png(6)), stored_files(library)) == (["a.cbz"], [1, 1])
