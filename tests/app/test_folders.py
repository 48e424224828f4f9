"""Following a folder: nothing misread, nothing lost."""

import os
import shutil

import pytest

from app.catalog.annotations import Annotations
from app.catalog.collections import create_collection, prune, set_folder
from app.catalog.images import annotate_image, delete_image, restore_image
from app.catalog.originals import original, visible_image
from app.errors import Conflict, NotFound
from app.ingest.indexing import adapt_to_installation
from app.search.filters import Filter
from app.storage.tables import Status
from tests.pictures import comic, encoded, png, scene, zipped

pytestmark = pytest.mark.on("sqlite", "postgres")


def tag(library, name, *tags):
    return annotate_image(
        library.service, "default", library.images()[name].id, Annotations(tags=list(tags))
    )


def test_any_name_works_and_content_decides_what_is_a_picture(library):
    names = [
        "a b.png",
        "猫/ネコ.PNG",
        "#1 100%.jpg",
        "no-extension",
        "picture.txt",
        "<b>&amp;\n.png",
    ]
    library.write(
        {name: png(seed) for seed, name in enumerate(names)} | {os.fsdecode(b"caf\xe9.png"): png(9)}
    )
    library.write(
        {"notes.TXT": b"words", "b.txt": b"", "README": b"words", "code.zip": zipped({"a.py": ""})}
    )
    library.write(
        dict.fromkeys(
            [".hidden.png", ".git/a.png", "@eaDir/a.png", "$RECYCLE.BIN/a.png", "a.kra~"], png(8)
        )
    )
    os.mkfifo(library.folder / "pipe.png")
    library.index()
    assert set(library.images()) == {*names, "caf\\xe9.png"}
    assert library.info.skipped == {".txt": 2, "no extension": 1, ".zip": 1}
    (match,) = library.search(png(9), k=1).matches
    with original(library.service, visible_image(library.service, match.image.id)) as file:
        assert file.read() == png(9)


def test_links_end_and_never_lead_outside(library, tmp_path):
    library.write({"sub/a.png": png(1), "b.png": png(2)})
    (tmp_path / "pictures-private").mkdir()
    (secret := tmp_path / "pictures-private" / "secret.png").write_bytes(png(3))
    links = {
        "sub/loop": library.folder,
        "self": "self",
        "out.png": secret,
        "out": secret.parent,
        "in.png": "sub/a.png",
    }
    for name, target in links.items():
        (library.folder / name).symlink_to(target)
    library.index()
    assert set(library.images()) == {"sub/a.png", "b.png", "in.png"}
    assert library.info.skipped == {"links": 4}
    (library.folder / "b.png").unlink()
    (library.folder / "b.png").symlink_to(secret)
    with pytest.raises(NotFound):
        original(library.service, visible_image(library.service, library.images()["b.png"].id))


def test_a_data_folder_inside_the_pictures_is_not_indexed(open_library, tmp_path):
    library = open_library(data=tmp_path / "pictures" / "inkseek").create().write({"a.png": png(1)})
    library.index()
    library.index()
    assert set(library.images()) == {"a.png"}


def test_a_damaged_file_fails_alone_and_is_tried_again_when_it_changes(library):
    library.write({"good.png": png(1), "cut.png": png(2)[:200], "empty.jpg": b""}).index()
    failures = {name: image.error for name, image in library.images(Status.FAILED).items()}
    assert failures.keys() == {"cut.png", "empty.jpg"}
    assert "damaged" in failures["cut.png"]
    assert library.index().total == 0
    library.write({"cut.png": png(2)}).index()
    assert library.names(png(2)) == ["cut.png", "good.png"]


def test_a_file_over_the_limit_is_tried_again_once_the_limit_is_raised(open_library):
    strict = open_library(max_pixels=100).create().write({"a.png": png(1)})
    strict.index()
    assert "INKSEEK_MAX_PIXELS" in strict.images()["a.png"].error
    library = open_library()
    adapt_to_installation(library.service, library.service.collection("default"))
    library.index()
    assert library.names(png(1)) == ["a.png"]


def test_a_rescan_embeds_only_new_content(library, inferences):
    library.write({"a.png": png(1), "b.png": png(2)}).index()
    inferences.clear()
    (library.folder / "a.png").rename(library.folder / "moved.png")
    (library.folder / "b.png").touch()
    library.write({"copy.png": png(2), "new.png": png(3)}).index()
    assert len(inferences) == 1
    assert set(library.images(Status.READY)) == {"moved.png", "b.png", "copy.png", "new.png"}


def test_an_edit_that_keeps_the_size_and_the_time_is_noticed(library):
    path = library.write({"a.bmp": encoded(scene(1), "BMP"), "b.png": png(3)}).folder / "a.bmp"
    library.index()
    before, status = tag(library, "a.bmp", "kept"), path.stat()
    path.write_bytes(encoded(scene(2), "BMP"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    library.index()
    best = library.search(png(2)).matches[0]
    assert (best.image.id, best.image.tags, best.score) == (
        before.id,
        ["kept"],
        pytest.approx(1, abs=0.002),
    )


@pytest.mark.parametrize(
    ("after", "tags"),
    [
        ({"sub/x.png": 1, "2.png": 2}, {"sub/x.png": ["one"], "2.png": ["two"]}),
        ({"1.png": 2, "2.png": 1}, {"1.png": ["two"], "2.png": ["one"]}),
        ({"1.png": 3, "2.png": 1, "3.png": 2}, {"1.png": [], "2.png": ["one"], "3.png": ["two"]}),
        (
            {"1.png": 3, "old.png": 1, "2.png": 2},
            {"1.png": ["one"], "old.png": [], "2.png": ["two"]},
        ),
        ({"2.png": 1}, {"2.png": ["one"]}),
    ],
    ids=["moved", "swapped", "renumbered", "edited with a backup", "moved over another"],
)
def test_metadata_follows_its_picture(library, after, tags):
    library.write({"1.png": png(1), "2.png": png(2)}).index()
    tag(library, "1.png", "one")
    tag(library, "2.png", "two")
    shutil.rmtree(library.folder)
    library.write({name: png(seed) for name, seed in after.items()}).index()
    assert {name: image.tags for name, image in library.images(Status.READY).items()} == tags
    assert all(library.names(png(seed), k=1) == [name] for name, seed in after.items())


def test_metadata_survives_a_move_that_is_seen_as_a_copy_and_then_a_deletion(library):
    library.write({"a.png": png(1)}).index()
    tag(library, "a.png", "one")
    library.write({"b.png": png(1)}).index()
    (library.folder / "a.png").unlink()
    library.index()
    assert library.names(png(1), filter=Filter(tags=("one",))) == ["b.png"]


def test_a_vanished_file_keeps_everything_until_it_is_pruned(library, inferences):
    library.write({"drive/a.png": png(1), "b.png": png(2)}).index()
    before = tag(library, "drive/a.png", "kept")
    shutil.rmtree(library.folder / "drive")
    library.index()
    assert (library.names(png(1)), library.info.missing) == (["b.png"], 1)
    inferences.clear()
    library.write({"drive/a.png": png(1)}).index()
    assert (library.images()["drive/a.png"], inferences) == (before, [])
    shutil.rmtree(library.folder / "drive")
    library.index()
    assert prune(library.service, "default") == 1
    assert set(library.images()) == {"b.png"}
    assert len(list(library.service.data.thumbnails.glob("*/*"))) == 1


@pytest.mark.parametrize(
    "left",
    [None, {}, {".DS_Store": b""}, {"sub/.keep": b""}],
    ids=["absent", "empty", "hidden files", "empty folders"],
)
def test_a_folder_that_is_suddenly_absent_or_empty_changes_nothing(library, left):
    library.write({"a.png": png(1)}).index()
    shutil.rmtree(library.folder)
    if left is not None:
        library.folder.mkdir()
        library.write(left)
    library.index()
    assert library.names(png(1)) == ["a.png"]
    assert "Nothing was changed" in library.info.folder_problem
    library.write({"a.png": png(1)}).index()
    assert library.info.folder_problem is None


def test_a_deleted_folder_image_stays_excluded_until_it_is_restored(library):
    library.write({"a.png": png(1), "b.png": png(2)}).index()
    image_id = library.images()["a.png"].id
    delete_image(library.service, "default", image_id)
    assert (library.folder / "a.png").read_bytes() == png(1)
    library.write({"a.png": png(3)}).index()
    (library.folder / "a.png").rename(library.folder / "c.png")
    library.index()
    prune(library.service, "default")
    library.index()
    assert library.names(png(3)) == ["b.png"]
    restore_image(library.service, "default", image_id)
    library.index()
    assert library.names(png(3)) == ["c.png", "b.png"]


def test_another_folder_is_refused_unless_it_moved(library, inferences, tmp_path):
    library.write({"a.png": png(1)}).index()
    before = tag(library, "a.png", "kept")
    inferences.clear()
    elsewhere = shutil.copytree(library.folder, tmp_path / "elsewhere")
    with pytest.raises(Conflict, match="--moved"):
        set_folder(library.service, "default", elsewhere, moved=False)
    set_folder(library.service, "default", elsewhere, moved=True)
    library.index()
    assert (library.images(), inferences) == ({"a.png": before}, [])


def test_scans_leave_uploads_and_other_collections_alone(library):
    create_collection(library.service, "other", "resnet18")
    library.upload("a.png", png(1))
    library.upload("elsewhere.png", png(2), "other")
    library.write({"a.png": png(2)}).index()
    assert [
        (match.image.name, match.image.uploaded) for match in library.search(png(1)).matches
    ] == [("a.png", True), ("a.png", False)]


def test_each_page_of_a_file_is_an_image(library):
    tiff = encoded(scene(4), "TIFF", save_all=True, append_images=[scene(5)])
    library.write(
        {"a.cbz": comic(1, 2, 3), "b.tif": tiff, "c.pdf": encoded(scene(6), "PDF")}
    ).index()
    titles = [
        "a.cbz, page 1",
        "a.cbz, page 2",
        "a.cbz, page 3",
        "b.tif, page 1",
        "b.tif, page 2",
        "c.pdf, page 1",
    ]
    assert [library.names(png(seed), k=1)[0] for seed in range(1, 7)] == titles
    assert library.info.images == 6


def test_pages_follow_their_file_through_moves_edits_and_absence(library, inferences):
    library.write({"a.cbz": comic(1, 2, 3), "other.png": png(9)}).index()
    second = tag(library, "a.cbz, page 2", "kept")
    delete_image(library.service, "default", library.images()["a.cbz, page 1"].id)
    inferences.clear()
    (library.folder / "a.cbz").rename(library.folder.parent / "away")
    library.index()
    assert set(library.images(Status.READY)) == {"other.png"}
    (library.folder.parent / "away").rename(library.folder / "b.cbz")
    library.index()
    assert (set(library.images(Status.READY)), inferences) == (
        {"other.png", "b.cbz, page 2", "b.cbz, page 3"},
        [],
    )
    library.write({"b.cbz": comic(1, 5, 3, 4)}).index()
    assert library.search(png(5)).matches[0].image.id == second.id
    assert library.names(png(4), k=1) == ["b.cbz, page 4"]
    library.write({"b.cbz": comic(1, 5)}).index()
    library.index()
    assert (library.names(png(5)), library.info.failed) == (["b.cbz, page 2", "other.png"], 0)
    assert library.images()["b.cbz, page 2"].tags == ["kept"]
