import io

import numpy as np
import pytest
from PIL import Image

from app.errors import Refusal
from app.search.duplicates import duplicate_groups
from app.training.order import Request
from app.training.run import train
from models.errors import PictureError
from tests import pictures
from tests.songs import MELLOW, RATE, REEDY, encoded, play, tune

PNG = pictures.encoded(Image.effect_noise((300, 300), 60))
SONGS = {f"{seed}/first.wav": encoded(play(tune(seed))) for seed in range(6)}
FIRST = SONGS["0/first.wav"]


def cover(seed):
    """From a little over half the speed to nearly half as fast again."""
    return encoded(play(tune(seed), seed - 2.7, 100 + 30 * seed, REEDY, rubato=0.1), "FLAC")


@pytest.fixture
def songs(open_library):
    library = open_library().create("song").write(SONGS)
    library.index()
    return library


def test_a_cover_a_clip_and_the_recording_itself_find_the_song(songs):
    for seed, (name, content) in enumerate(SONGS.items()):
        clip = encoded(play(tune(seed)[40:70], key=3))
        assert songs.names(cover(seed))[0] == songs.names(clip)[0] == name
        itself, other = songs.search(content, k=2).matches
        assert (itself.image.name, itself.region) == (name, None)
        assert other.score < 0.5 < 0.999 < itself.score <= 1


def test_examples_add_and_subtract(songs):
    ids = [image.id for image in songs.images().values()]
    assert set(songs.names(cover(1), cover(4))[:2]) == {"1/first.wav", "4/first.wav"}
    assert songs.names(FIRST, unlike_pictures=[io.BytesIO(cover(2))])[-1] == "2/first.wav"
    assert len(songs.names(like=ids[:2])) == len(SONGS) - 2


def test_a_copy_is_a_duplicate_and_a_cover_is_not(songs):
    quieter = encoded(np.pad(0.3 * play(tune(0)), 3 * RATE), "MP3")
    covers = {
        "instrument.wav": encoded(play(tune(1), timbre=REEDY)),
        "key.wav": encoded(play(tune(2), key=1)),
        "tempo.wav": encoded(play(tune(3), bpm=170)),
    }
    songs.write({"copy.mp3": quieter, **covers}).index()
    groups = duplicate_groups(songs.service, "default", 0, 10).groups
    assert [{image.name for image in group} for group in groups] == [{"0/first.wav", "copy.mp3"}]
    assert set(songs.images()) - set(songs.names(FIRST, collapse=True)) == {"copy.mp3"}


def test_a_picture_collection_ignores_recordings(open_library):
    files = {"a.wav": FIRST, "unnamed": cover(1), "art.png": PNG}
    library = open_library().create().write(files)
    library.index()
    assert set(library.images()) == {"art.png"}
    assert "is audio" in str(library.upload("a.wav", FIRST).refusal)


def test_a_song_collection_ignores_pictures_and_reports_bad_recordings(songs):
    songs.write({"unnamed": cover(1), "art.png": PNG, "bad.mp3": b"not a song"}).index()
    images = songs.images()
    assert set(images) == {*SONGS, "unnamed", "bad.mp3"}
    assert "not audio" in images["bad.mp3"].error
    with pytest.raises(Refusal):
        songs.reindex("resnet18")


def test_a_cnn_learns_songs_and_finds_them_in_another_key(open_library):
    versions = {
        f"{seed}/{key}.wav": encoded(play(tune(seed), key, 170 + 5 * key, timbre))
        for seed in range(3)
        for key, timbre in ((0, MELLOW), (2, REEDY), (-3, REEDY), (5, MELLOW))
    }
    library = open_library(shelf=None).write({**versions, "0/art.png": PNG})
    request = Request(gallery=str(library.folder), backbone="reduced-cnn", name="tunes", epochs=3)
    assert train(library.service, request, lambda *_: None).details["examples"] == len(versions)
    library.create("tunes").index()
    assert set(library.images()) == set(versions)
    for seed in range(3):
        assert library.names(encoded(play(tune(seed), key=-1)))[0].startswith(f"{seed}/")
    with pytest.raises(PictureError, match="takes audio"):
        library.search(PNG)


def test_songs_through_the_api(api):
    api.post("/admin/collections", json={"name": "songs", "backbone": "song"}).raise_for_status()
    files = [("images", each) for each in (("a.wav", FIRST), ("b.flac", cover(1)))]
    api.post("/admin/collections/songs/images", files=files).raise_for_status()

    def search(content, collection="songs", **fields):
        data = {"collection": collection, **fields}
        return api.post("/search", files={"image": content}, data=data)

    answer = search(cover(0), explain=True).json()
    best = answer["matches"][0]
    assert best["name"] == "a.wav" and "chroma" in answer["query"]["pictures"]
    for url in (best["thumbnail_url"], best["image_url"]):
        assert Image.open(io.BytesIO(api.get(url).content)).format == "JPEG"
    download = api.get(f"/images/{best['id']}/download")
    assert (download.headers["content-type"], download.content) == ("audio/wav", FIRST)

    for reason, response in {
        "takes audio": search(PNG),
        "takes pictures": search(FIRST, "default"),
        "silent": search(encoded(np.zeros(10 * RATE))),
        "too short": search(encoded(play(tune(0, 6)))),
        "no box": search(FIRST, box="0,0,9,9"),
        "no text": search(FIRST, text="a waltz"),
        "by shape": search(FIRST, match="shape"),
    }.items():
        assert response.status_code == 422 and reason in response.json()["detail"]
