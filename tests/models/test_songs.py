import errno
import io
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
from PIL import Image

from models.audio import fourier, mpeg, parts, sound
from models.audio.alignment import Aligner
from models.backbones.views import network_view
from models.errors import PictureError, SetupError
from models.pictures.decoding import decode
from models.pictures.formats import identify
from tests import pictures
from tests.songs import RATE, REEDY, encoded, play, tune

NOTES = tune(0, 48)
SAMPLES = play(NOTES)
PNG = pictures.encoded(Image.effect_noise((300, 300), 60))


def chroma_of(content):
    return decode(io.BytesIO(content)).recording.chroma


def likeness(first, second):
    return Aligner(chroma_of(first)).score(chroma_of(second))


def id3(body):
    return b"ID3\3\0\0" + bytes(len(body) >> shift & 127 for shift in (21, 14, 7, 0)) + body


def flac_claiming(samples, frames):
    content = bytearray(encoded(samples, "FLAC"))
    content[22:26] = frames.to_bytes(4)
    return bytes(content)


@pytest.mark.parametrize(
    ("name", "format", "subtype", "rate", "gains"),
    [
        ("WAV", "WAV", "PCM_U8", 8000, [1]),
        ("WAV", "WAV", "PCM_16", 44_100, [1, -1]),
        ("WAV", "WAVEX", "PCM_24", 22_050, [0, 0, 1, 0, 0, 0]),
        ("WAV", "RF64", "PCM_32", 16_000, [0.01]),
        ("WAV", "WAV", "FLOAT", 96_000, [32_768]),
        ("FLAC", "FLAC", "PCM_24", 32_000, [1, 0.5]),
        ("OGG", "OGG", "VORBIS", 22_050, [1]),
        ("OGG", "OGG", "OPUS", 16_000, [1]),
        ("MP3", "MP3", None, 44_100, [1, 1]),
        ("MP3", "MP3", None, 16_000, [1]),
        ("MP3", "MP3", None, 8000, [1]),
    ],
)
def test_every_format_gives_the_same_music(name, format, subtype, rate, gains):
    content = encoded(np.outer(play(NOTES, rate=rate), gains), format, subtype, rate)
    assert identify(io.BytesIO(content)).name == name
    assert likeness(content, encoded(SAMPLES)) > 0.9


@pytest.mark.parametrize("format", ["MP3", "FLAC"])
def test_tags_and_cover_art_change_nothing(format):
    bare = encoded(SAMPLES, format)
    art = b"\0image/png\0\3\0" + PNG
    tag = id3(b"APIC" + len(art).to_bytes(4) + b"\0\0" + art)
    tagged = id3(bytes(20)) + tag + bytes(500) + bare + b"TAG" * (format == "MP3") + bytes(125)
    assert identify(io.BytesIO(tagged)).name == format
    assert np.array_equal(chroma_of(tagged), chroma_of(bare))


def without_length(mp3):
    """As an encoder writes to a pipe: with no Xing frame."""
    return mp3[mpeg.frame_of(mp3).length :]


def joined(format, rates):
    halves = zip(np.split(NOTES, 2), rates, strict=True)
    return [encoded(play(notes, rate=rate), format, rate=rate) for notes, rate in halves]


def holed(content):
    half = len(content) // 2
    return content[:half] + bytes(3000) + content[half:]


def loud_opening(channels, rate):
    """Its first frame is its largest, from which a decoder guesses too short a length."""
    samples = play(NOTES, rate=rate)
    samples[: rate // 10] = np.random.default_rng(0).normal(0, 0.2, rate // 10)
    return without_length(encoded(np.outer(samples, [1] * channels), "MP3", rate=rate))


UNTIDY = {
    "piped MP3": lambda: loud_opening(2, 44_100),
    "piped mono MP3": lambda: loud_opening(1, 32_000),
    "piped MPEG-2": lambda: loud_opening(2, 22_050),
    "piped mono MPEG-2": lambda: loud_opening(1, 16_000),
    "MP3 cut from a stream": lambda: without_length(encoded(SAMPLES, "MP3"))[50:],
    "MP3 after zeros": lambda: bytes(3000) + encoded(SAMPLES, "MP3"),
    "MP3 with a hole": lambda: holed(encoded(SAMPLES, "MP3")),
    "joined MP3": lambda: id3(PNG).join(joined("MP3", (RATE, RATE))),
    "joined MP3 of two rates": lambda: b"".join(joined("MP3", (RATE, 16_000))),
    "chained OGG": lambda: b"".join(joined("OGG", (RATE, 16_000))),
    "unclosed WAV": lambda: encoded(SAMPLES)[:40] + bytes(4) + encoded(SAMPLES)[44:],
}


@pytest.mark.parametrize("make", UNTIDY.values(), ids=UNTIDY)
def test_an_untidy_file_is_heard_whole(make):
    recording = decode(io.BytesIO(make())).recording
    assert recording.seconds == pytest.approx(len(SAMPLES) / RATE, abs=0.6)
    assert Aligner(recording.chroma).score(chroma_of(encoded(SAMPLES))) > 0.7


def test_a_file_in_shreds_is_refused():
    frames = without_length(encoded(SAMPLES, "MP3", bitrate_mode="CONSTANT", compression_level=0.9))
    shred = frames[: 5 * mpeg.frame_of(frames).length] + bytes(100)
    with pytest.raises(PictureError, match=r"damaged.*pieces"):
        chroma_of(shred * (parts.MAX_PARTS + 1))
    with pytest.raises(PictureError, match=r"damaged.*not sound"):
        chroma_of(frames + b"\xff\xfb\x9c" * 2 * parts.MAX_SYNCS)


def test_other_files_are_not_taken_for_audio():
    rng = np.random.default_rng(0)
    others = [
        ("Notes on the songs.\n" * 500).encode("utf-16"),
        b"ID3 tags are explained below.",
        b"audio/mpeg",
        id3(bytes(20)) + b"\xff\xf1\x50\x80" * 1000,  # AAC
        b"OggS" + bytes(24) + b"\x80theora",
        b"RIFF\0\0\0\0AVI ",
        b"\xff" * 5000,
        *(b"\xff\xfb\x90" + rng.bytes(5000) for _ in range(200)),
    ]
    assert {identify(io.BytesIO(each)) for each in others} == {None}


@pytest.mark.parametrize("detuning", [0, 0.4, -0.4])
def test_chroma_has_a_row_for_each_beat_with_its_note(detuning):
    notes = np.random.default_rng(0).integers(48, 84, (40, 1))
    silence = np.zeros(20 * RATE)
    heard = chroma_of(encoded(np.concatenate([silence, play(notes, detuning), silence])))
    assert abs(len(heard) - len(notes)) <= 2
    assert bytes((notes[2:-2, 0] % 12).tolist()) in bytes(heard.argmax(axis=1).tolist())


@pytest.mark.parametrize("beats", [20, 75, 400])
def test_transposing_the_chroma_leaves_the_vector_unchanged(beats):
    chroma = np.random.default_rng(beats).random((beats, 12), np.float32)
    vector = fourier.magnitude(chroma)
    assert vector.size == 900 and np.linalg.norm(vector) == pytest.approx(1)
    for key in range(1, 12):
        assert fourier.magnitude(np.roll(chroma, key, axis=1)) == pytest.approx(vector, abs=1e-6)
    assert fourier.magnitude(chroma[:, [1, 0, *range(2, 12)]]) != pytest.approx(vector, abs=1e-3)


@pytest.mark.parametrize("level", [0.4, 0.5, 0.67, 1.2, 1.5, 2, 2.5])
def test_alignment_finds_the_key_and_the_metrical_level(level):
    song, other = (chroma_of(encoded(play(tune(seed)))) for seed in (1, 2))
    cover = chroma_of(encoded(play(tune(1), 4.3, 150, REEDY, rubato=0.15)))
    aligner = Aligner(fourier.recounted(cover, level))
    assert aligner.score(song) > 1.5 * aligner.score(other)


def test_a_beat_more_at_the_start_does_not_spoil_the_alignment():
    chroma = chroma_of(encoded(SAMPLES))
    assert min(Aligner(chroma[1:]).score(chroma), Aligner(chroma).score(chroma[1:])) > 0.9


@pytest.mark.parametrize(
    "notes", [tune(3, 17), tune(3, 8).repeat(12, axis=0), [np.array([69])] * 30]
)
def test_even_a_brief_or_monotonous_recording_aligns_wholly_with_itself(notes):
    content = encoded(play(notes))
    assert 0.99 < likeness(content, content) <= 1


def test_a_network_sees_the_fourier_picture():
    views = [
        np.asarray(network_view(decode(io.BytesIO(encoded(play(tune(seed), key))))), float)
        for seed, key in ((1, 0), (1, 5), (2, 0))
    ]
    assert views[0].shape == (fourier.SIDE, fourier.SIDE, 3)
    assert np.abs(views[0] - views[1]).mean() < 0.5 * np.abs(views[0] - views[2]).mean()


def test_training_sees_varied_excerpts_that_follow_the_seed():
    song = decode(io.BytesIO(encoded(play(tune(1, 160)))))
    rng = np.random.default_rng(0)
    views = [fourier.training_view(song.recording, rng) for _ in range(12)]
    assert len({each.tobytes() for each in views}) == len(views)
    assert {(each.size, each.mode) for each in views} == {(network_view(song).size, "RGB")}
    assert fourier.training_view(song.recording, np.random.default_rng(0)) == views[0]


def comic_of(page):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("1.png", page)
    return file.getvalue()


REFUSED = {
    "silence": (lambda: encoded(np.zeros(10 * RATE)), {}, "is silent"),
    "offset": (lambda: encoded(np.full(10 * RATE, 0.01), subtype="PCM_U8"), {}, "is silent"),
    "no samples": (lambda: encoded(np.zeros(0)), {}, "too short"),
    "clip": (lambda: encoded(SAMPLES[: 2 * RATE]), {}, "too short"),
    "padded clip": (lambda: encoded(np.pad(SAMPLES[:RATE], 5 * RATE)), {}, "too short"),
    "rate": (lambda: encoded(SAMPLES, rate=1), {}, "rate of 1 Hz"),
    "header": (lambda: encoded(SAMPLES)[:30], {}, "WAV file is damaged"),
    "nan": (lambda: encoded(SAMPLES * np.nan, subtype="FLOAT"), {}, "damaged.*not finite"),
    "cut": (lambda: encoded(SAMPLES, "FLAC")[:-9999], {}, "FLAC file is damaged"),
    "box": (lambda: encoded(SAMPLES), {"box": (0, 0, 9, 9)}, "takes no box"),
    "audio": (lambda: encoded(SAMPLES)[:30], {"medium": "picture"}, "is audio.*takes pictures"),
    "picture": (lambda: PNG[:30], {"medium": "audio"}, "is a picture.*takes audio"),
    "text": (lambda: b"la la la", {"medium": "audio"}, "not audio"),
    "page": (lambda: comic_of(encoded(SAMPLES)), {}, "page is not a picture"),
}


@pytest.mark.parametrize(("make", "options", "reason"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_its_cause(make, options, reason):
    with pytest.raises(PictureError, match=reason):
        decode(io.BytesIO(make()), **options)


def test_length_is_judged_by_the_sound_and_not_by_the_header(monkeypatch):
    for claim in (0, 2**32 - 1):  # 0 stands for unknown
        assert np.array_equal(
            chroma_of(flac_claiming(SAMPLES, claim)), chroma_of(encoded(SAMPLES, "FLAC"))
        )
    monkeypatch.setattr(sound, "MAX_MINUTES", 0.2)
    monkeypatch.setattr(sound, "_mono", lambda block: pytest.fail("It was decoded."))
    honest = [encoded(SAMPLES, format) for format in ("WAV", "FLAC", "OGG", "MP3")]
    honest += [b"".join(joined(format, (RATE, 16_000))) for format in ("OGG", "MP3")]
    for content in (*honest, flac_claiming(SAMPLES, 0), flac_claiming(SAMPLES, 2**32 - 1)):
        with pytest.raises(PictureError, match=r"limit is 0\.2 minutes"):
            chroma_of(content)


def test_a_recording_is_never_held_whole():
    file = io.BytesIO(encoded(np.tile(play(NOTES, rate=48_000), 20), rate=48_000))
    tracemalloc.start()
    try:
        decode(file)
        assert tracemalloc.get_traced_memory()[1] < len(file.getvalue())
    finally:
        tracemalloc.stop()


def test_a_failing_drive_is_not_taken_for_the_end_of_the_song():
    class Failing(io.BytesIO):
        def read(self, size):
            if 200_000 < self.tell() < 300_000:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    with pytest.raises(OSError, match="Input/output"):
        decode(Failing(encoded(SAMPLES)))


def test_the_missing_extra_is_named(monkeypatch):
    content = encoded(SAMPLES)
    monkeypatch.setitem(sys.modules, "soundfile", None)
    with pytest.raises(SetupError, match=r"\[audio\]"):
        chroma_of(content)
