"""Cover songs, on piano performances that are each played in another key, tempo and instrument.

python -m benchmarks.songs SETS WORK [ranking] [networks] [speed]

It needs FluidSynth and its General MIDI soundfont. WORK keeps the renderings between runs.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import mido
import numpy as np
import soundfile

from app.evaluation import Trial, evaluate
from app.service import open_backbones
from app.settings import Settings
from benchmarks.processes import cli
from benchmarks.report import table
from models.audio import fourier
from models.audio.backbone import SongBackbone
from models.backbones.base import Candidates, Population, Query, Vectors
from models.backbones.record import Record
from models.backbones.registry import RECORDS
from models.backbones.shelf import Backbones
from models.pictures.decoding import Picture
from models.runtimes.pool import Runtimes

SOUNDFONT = "/usr/share/sounds/sf2/FluidR3_GM.sf2"
RATE = 16_000  # Hz, as covers80 has it
# Piano, electric piano, harpsichord, vibraphone, organ, accordion, guitar, harp, strings, clarinet.
INSTRUMENTS = (0, 4, 6, 11, 19, 21, 24, 46, 48, 71)
DAMPER = 64  # the controller's number
CLIP_SECONDS = 20
NETWORKS = ("lenet5", "reduced-cnn", "resnet18")
TRAINING = ("--side", 64, "--epochs", 15)
CD_RATE = 44_100  # Hz
TIMED = slice(None, None, 7)  # of the performances


@dataclass(frozen=True)
class Style:
    name: str
    tempo: float  # the greatest factor, up or down
    rubato: float = 0  # the greatest share by which the tempo drifts
    detuning: float = 0  # semitones, at most
    cut: float = 0  # the greatest share that is left out at each end
    noise: float = 0  # its amplitude, as a share of the music's


PLAIN = Style("plain", 1.25)
FREE = Style("free", 1.5, rubato=0.2, detuning=0.5, cut=0.2, noise=0.1)


def arranged(source: Path, style: Style, rng: np.random.Generator) -> mido.MidiFile:
    key, tempo = int(rng.integers(-6, 6)), style.tempo ** rng.uniform(-1, 1)
    period, bend = rng.uniform(8, 30), int(4096 * style.detuning * rng.uniform(-1, 1))
    track = mido.MidiTrack(
        [
            mido.Message("program_change", program=int(rng.choice(INSTRUMENTS))),
            mido.Message("pitchwheel", pitch=bend),
        ]
    )
    clock = played = written = 0
    for message in mido.MidiFile(source):
        clock += message.time
        played += message.time / tempo / (1 + style.rubato * np.sin(2 * np.pi * clock / period))
        if message.type in ("note_on", "note_off"):
            message.note += key
        elif not message.is_cc(DAMPER):
            continue
        ticks = round(played * 960)  # a second, at MIDI's default tempo and resolution
        track.append(message.copy(channel=0, time=ticks - written))
        written = ticks
    return mido.MidiFile(tracks=[track])


def synthesised(score: mido.MidiFile, rate: int) -> np.ndarray:
    """[frames, 2]"""
    with tempfile.TemporaryDirectory() as scratch:
        notes, sound = Path(scratch, "score.mid"), Path(scratch, "sound.wav")
        score.save(notes)
        options = f"-niq -R0 -C0 -r{rate} -o synth.dynamic-sample-loading=1".split()
        command = ["fluidsynth", *options, "-Ofloat", "-F", sound, SOUNDFONT, notes]
        subprocess.run(command, check=True, capture_output=True, timeout=300)
        return soundfile.read(sound, dtype="float32")[0]


def save(samples: np.ndarray, target: Path, rate: int) -> None:
    """Whole or not at all, since a later run keeps what it finds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft, channels = target.with_name(f".{target.name}"), samples[0].size
    with soundfile.SoundFile(draft, "w", rate, channels) as sound:
        # Vorbis overflows the stack on long writes.
        for block in np.array_split(0.9 * samples / np.abs(samples).max(), len(samples) // rate):
            sound.write(block)
    draft.rename(target)


def performances(sets: Path) -> list[Path]:
    return sorted(sets.glob("performances/*/*.mid")) or sys.exit(f"{sets} has no performances.")


def rendered(sets: Path, work: Path, style: Style) -> Path:
    for number, source in enumerate(performances(sets)):
        if not (target := work / style.name / source.parent.name / f"{source.stem}.flac").exists():
            rng = np.random.default_rng([0, number])
            samples = synthesised(arranged(source, style, rng), RATE).mean(axis=1)
            start, end = (len(samples) * rng.uniform(0, style.cut, 2)).astype(int)
            samples = samples[start : len(samples) - end]
            samples += style.noise * samples.std() * rng.standard_normal(len(samples), np.float32)
            save(samples, target, RATE)
    return work / style.name


class FourierStage(SongBackbone):
    """The shortlist of `song`, in its own order."""

    def rematch(self, query: Query, population: Population, shortlist: Candidates) -> Vectors:
        return shortlist.vectors @ self.aim(query, population)


class PlainFourier(FourierStage):
    """The cosine of the paper's 900 numbers."""

    def __init__(self, record: Record, runtimes: Runtimes) -> None:
        super().__init__(record, runtimes)
        self.dimension = 12 * fourier.BEATS

    def embed(self, picture: Picture, urgent: bool) -> Vectors:
        return super().embed(picture, urgent)[:1]

    def transform(self, vectors: np.ndarray) -> Vectors:
        return vectors.astype(np.float32)

    def aim(self, query: Query, population: Population) -> Vectors:
        return self.blend(query)


STAGES = {
    "The 900 Fourier magnitudes, by cosine": "benchmarks.songs:PlainFourier",
    "The Fourier stage alone": "benchmarks.songs:FourierStage",
    "`song`": RECORDS["song"].implementation,
}


def scores(shelf: Backbones, backbone: str, trials: list[Trial]) -> Iterator[float]:
    for trial in trials:
        result = evaluate(Settings(), shelf, trial, backbone, lambda *_: None)
        if result.remark:
            raise RuntimeError(result.remark)
        yield from (result.map, result.top1)


def stages(trials: list[Trial]) -> Iterator[tuple[object, ...]]:
    for title, implementation in STAGES.items():
        shelf = open_backbones(Settings(), bulk=True)
        shelf.built_in = {"song": replace(RECORDS["song"], implementation=implementation)}
        yield title, *scores(shelf, "song", trials)


def headings(*trials: str) -> list[str]:
    return ["Method", *(f"{each} {measure}" for each in trials for measure in ("mAP", "top-1"))]


def ranking(sets: Path, work: Path) -> None:
    plain, free = (rendered(sets, work, style) for style in (PLAIN, FREE))
    for source in free.glob("*/[!.]*"):
        samples = soundfile.read(source, dtype="float32")[0]
        clip = samples[len(samples) // 3 :][: CLIP_SECONDS * RATE]
        save(clip, work / "clips" / source.relative_to(free), RATE)
    trials = [Trial(plain, None), Trial(free, None), Trial(plain, work / "clips")]
    table(headings("Plain", "Free", "Clips"), stages(trials))


def networks(sets: Path, work: Path) -> None:
    """They learn from every other piece, in both styles, and are measured on the rest."""
    with tempfile.TemporaryDirectory() as scratch:
        taught, data, trials = Path(scratch, "taught"), Path(scratch, "data"), []
        for style in (PLAIN, FREE):
            trials.append(Trial(Path(scratch, style.name), None))
            for number, piece in enumerate(sorted(rendered(sets, work, style).iterdir())):
                home = trials[-1].gallery if number % 2 else taught / style.name
                shutil.copytree(piece, home / piece.name)

        def rows() -> Iterator[tuple[object, ...]]:
            for base in NETWORKS:
                cli(data, "train", taught, "-b", base, "--name", f"{base}-songs", *TRAINING)
                shelf = open_backbones(Settings(data=data), bulk=True)
                yield f"`{base}`", *scores(shelf, f"{base}-songs", trials)
            yield from stages(trials)

        table(headings("Plain", "Free"), rows())


def speed(sets: Path, work: Path) -> None:
    """The whole of `inkseek index`, start-up included, beside libsndfile's decoding alone."""
    folders = {kind: work / "stereo" / kind for kind in ("wav", "flac", "ogg", "mp3")}
    for number, source in enumerate(performances(sets)[TIMED]):
        targets = [folder / f"{number}.{kind}" for kind, folder in folders.items()]
        if not targets[-1].exists():
            samples = synthesised(arranged(source, PLAIN, np.random.default_rng(number)), CD_RATE)
            for target in targets:
                save(samples, target, CD_RATE)

    def row(kind: str, folder: Path) -> tuple[object, ...]:
        files, started = list(folder.glob("[!.]*")), time.perf_counter()
        seconds = sum(len(soundfile.read(each, dtype="float32")[0]) for each in files) / CD_RATE
        decoded = time.perf_counter()
        with tempfile.TemporaryDirectory() as scratch:
            cli(Path(scratch), "index", folder, "--backbone", "song")
            indexed = time.perf_counter()
            found = json.loads(cli(Path(scratch), "search", files[0], "--json").stdout)["matches"]
        if len(found) != len(files):
            raise RuntimeError(f"Only {len(found)} of the files in {folder} were indexed.")
        paces = (f"{seconds / each:,.0f}×" for each in (indexed - decoded, decoded - started))
        return kind.upper(), round(seconds / 60), *paces

    table(
        ("Format", "Minutes of sound", "Indexing, times real time", "Decoding alone"),
        (row(*each) for each in folders.items()),
    )


PARTS = {"ranking": ranking, "networks": networks, "speed": speed}

if __name__ == "__main__":
    for part in sys.argv[3:] or PARTS:
        PARTS[part](Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
