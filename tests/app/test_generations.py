"""Re-indexing, jobs, and indexes as caches of SQL."""

import shutil
import threading

import pytest
from safetensors.numpy import load_file, save_file

from app.catalog.images import delete_image
from app.errors import Conflict, Unavailable
from app.ingest.indexing import adapt_to_installation, request_index, request_reindex, run_reindex
from app.jobs.claimants import Claimant
from app.jobs.leases import LeaseLost
from app.jobs.queue import cancel_job, get_job
from app.service import open_backbones
from app.settings import Settings
from app.storage import revisions
from models.weights import Places
from tests.pictures import png

pytestmark = pytest.mark.on("sqlite", "postgres", "pgvector")


@pytest.fixture
def filled(library):
    library.write({f"{seed}.png": png(seed) for seed in range(5)}).index()
    return library


def test_the_old_generation_answers_until_the_new_one_has_every_write(
    filled, open_library, monkeypatch
):
    other, dinov2 = open_library(), filled.service.backbones["dinov2"]
    started, carry_on, describe = threading.Event(), threading.Event(), dinov2.describe

    def held_up(pictures, urgent):
        if threading.current_thread().name.startswith("describe"):
            started.set()
            carry_on.wait(60)
        return describe(pictures, urgent)

    monkeypatch.setattr(dinov2, "describe", held_up)
    job = threading.Thread(target=filled.reindex, args=["dinov2"])
    job.start()
    assert started.wait(120)
    other.upload("new.png", png(7))
    delete_image(other.service, "default", other.images()["0.png"].id)
    answer = other.search(png(7))
    assert (answer.collection.live.backbone, answer.incomplete, len(answer.matches)) == (
        "resnet18",
        False,
        5,
    )
    with pytest.raises(Conflict, match="already re-indexing"):
        request_reindex(other.service, "default", "siglip2")
    carry_on.set()
    job.join()
    for library in (filled, other):
        assert library.search(png(7)).collection.live.backbone == "dinov2"
        assert library.names(png(7))[0] == "new.png"
        assert set(library.names(png(7))) == {"new.png", "1.png", "2.png", "3.png", "4.png"}


@pytest.mark.on("sqlite", "postgres")
def test_switching_back_runs_no_model(filled, inferences):
    assert filled.reindex("dinov2").state == filled.reindex("resnet18").state == "done"
    assert inferences == []
    assert len(list(filled.service.data.indexes.iterdir())) == 1


def test_a_cancelled_reindex_leaves_the_old_generation_and_can_write_no_more(filled):
    service, before = filled.service, filled.search(png(1)).matches
    job = request_reindex(service, "default", "dinov2")
    lease = Claimant(service.database, service.data).claim(set(), None)
    assert cancel_job(service.database, job.id).state == "cancelled"
    with pytest.raises(LeaseLost):
        run_reindex(service, lease)
    with pytest.raises(LeaseLost):
        lease.report(1, 1)
    assert (filled.info.backbone, filled.search(png(1)).matches) == ("resnet18", before)


def test_cancelling_a_job_cancels_the_one_queued_behind_it(library):
    service = library.service
    running = request_index(service, service.collection("default"))
    Claimant(service.database, service.data).claim(set(), None)
    queued = request_index(service, service.collection("default"))
    cancel_job(service.database, running.id)
    assert (queued.id != running.id, get_job(service.database, queued.id).state) == (
        True,
        "cancelled",
    )


def test_a_reindex_fails_whole_if_the_drive_is_away(filled):
    before = filled.search(png(1)).matches
    shutil.rmtree(filled.folder)
    job = filled.reindex("dinov2")
    assert (job.state, "cannot be read" in job.error) == ("failed", True)
    assert (filled.info.backbone, filled.search(png(1)).matches) == ("resnet18", before)


def test_a_search_says_when_the_collection_is_incomplete(library):
    library.write({"a.png": png(1)})
    assert library.search(png(1)).incomplete
    library.index()
    assert not library.search(png(1)).incomplete


@pytest.mark.parametrize(
    "fate", ["deleted", "damaged", "from another database", "older than the log"]
)
@pytest.mark.on("sqlite", "postgres")
def test_an_untrustworthy_index_file_is_rebuilt_without_a_model(
    filled, open_library, inferences, tmp_path, monkeypatch, fate
):
    filled.service.close()
    (path,) = filled.service.data.indexes.iterdir()
    if fate == "deleted":
        path.unlink()
    elif fate == "damaged":
        path.write_bytes(path.read_bytes()[:3000] + b"\xff" * 99 + path.read_bytes()[3099:])
    elif fate == "from another database":
        stranger = (
            open_library(data=tmp_path / "other", database_url=None)
            .create()
            .write({"2.png": png(8), "3.png": png(9)})
        )
        stranger.index()
        stranger.service.close()
        shutil.copy(stranger.service.data.indexes / path.name, path)
    else:
        monkeypatch.setattr(revisions, "KEPT", 1)
        for name in ("0.png", "1.png"):
            delete_image(filled.service, "default", filled.images()[name].id)
    inferences.clear()
    library = open_library()
    best = library.search(png(3)).matches[0]
    assert (best.image.name, best.score) == ("3.png", pytest.approx(1, abs=0.002))
    assert (len(library.search(like=[best.image.id]).matches), len(inferences)) == (
        library.info.images - 1,
        1,
    )


@pytest.mark.on("sqlite")
def test_other_weights_describe_everything_again_and_never_mix(
    filled, open_library, tmp_path, backbones
):
    weights = load_file(backbones.records["resnet18"].network.weights.fetch(Places(tmp_path)))
    weights["layer4.1.bn2.bias"] = weights["layer4.1.bn2.bias"][::-1] + 1
    (tmp_path / "weights" / "resnet18").mkdir(parents=True)
    save_file(weights, tmp_path / "weights" / "resnet18" / "model.safetensors")
    changed = open_library(
        open_backbones(Settings(weights=tmp_path / "weights", cache=tmp_path / "cache"))
    )
    with pytest.raises(Unavailable, match="other weights"):
        changed.search(png(1))
    adapt_to_installation(changed.service, changed.service.collection("default"))
    answer = changed.search(png(1))
    assert (answer.matches, answer.incomplete, answer.pending) == ([], True, 5)
    assert changed.index().done == 5
    best = changed.search(png(1)).matches[0]
    assert (best.image.name, best.score) == ("1.png", pytest.approx(1, abs=0.002))
    with pytest.raises(Unavailable, match="other weights"):
        filled.search(png(1))
