"""The backbone that shortlists songs by Fourier magnitude, and re-matches them by alignment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.audio import fourier
from models.audio.alignment import Aligner
from models.audio.chroma import Recording
from models.audio.drawing import draw_chroma
from models.backbones.base import (
    Candidates,
    Channel,
    Description,
    Population,
    Query,
    Sight,
    Vectors,
)
from models.backbones.record import Record
from models.errors import QueryError
from models.pictures.decoding import WORKING_SIDE, Picture
from models.pictures.formats import Medium
from models.ranking import rematch
from models.runtimes.pool import Runtimes

RECIPE = 1  # raise it with any change to chroma, beats or Fourier pictures that moves descriptions
COPY_LENGTH = 0.02  # share by which the lengths of copies may differ
COPY_CORRELATION = 0.97  # of their spectra; poor MP3 keeps 0.99, and another instrument about 0.7


class SongBackbone:
    medium: Medium = "audio"
    side = WORKING_SIDE
    channel = "subject"
    depth = 128
    copy_threshold = 0.5  # low, because a copy's beats may be tracked differently

    def __init__(self, record: Record, runtimes: Runtimes) -> None:
        self._name, self.dimension = record.name, fourier.WHITENED
        self.fingerprint, self.transform_key = f"song-{RECIPE}", "whitened"

    @property
    def is_loaded(self) -> bool:
        return True

    def load(self) -> int:
        return 1

    def describe(self, pictures: Sequence[Picture], urgent: bool) -> list[Description]:
        return [
            {"subject": Channel(self.embed(each, urgent).astype("<f2")), **_details(each.recording)}
            for each in pictures
        ]

    def describe_query(self, pictures: Sequence[Picture]) -> list[Description]:
        return self.describe(pictures, urgent=True)

    def embed(self, picture: Picture, urgent: bool) -> Vectors:
        """A vector for each metrical level. A query uses the first, and meets the best of them."""
        assert picture.recording
        levels = (fourier.recounted(picture.recording.chroma, each) for each in fourier.LEVELS)
        return np.array([fourier.magnitude(each).ravel() for each in levels])

    def describe_text(self, text: str) -> Description:
        raise QueryError(f"The backbone {self._name} takes no text. Search with a recording.")

    def transform(self, vectors: NDArray[Any]) -> Vectors:
        return fourier.whitened(vectors.astype(np.float32))

    def aim(self, query: Query, population: Population) -> Vectors:
        if query.match == "shape":
            raise QueryError("Recordings cannot be matched by shape. Leave `match` out.")
        return rematch.probe(self.blend(query), population.mean, population.size)

    def blend(self, query: Query) -> Vectors:
        liked, unliked = (
            [self.transform(each["subject"].vectors[:1])[0] for each in examples]
            for examples in (query.liked, query.unliked)
        )
        return rematch.combine(liked, None, unliked)

    def rematch(self, query: Query, population: Population, shortlist: Candidates) -> Vectors:
        stored = shortlist.detail("chroma", range(len(shortlist.vectors)))

        def mean_scores(examples: Sequence[Description]) -> Vectors:
            aligners = [Aligner(_floats(each["chroma"])) for each in examples]
            scores = [[aligner.score(_floats(each)) for each in stored] for aligner in aligners]
            return np.asarray(np.mean(scores, axis=0), np.float32)

        against = rematch.UNLIKE_WEIGHT * mean_scores(query.unliked) if query.unliked else 0
        return mean_scores(query.liked) - against

    def are_copies(self, candidates: Candidates, pairs: NDArray[np.int64]) -> NDArray[np.bool_]:
        """The same sound for the same time, whatever the format, volume or silence around it."""
        if len(pairs) == 0:
            return np.zeros(0, bool)
        spectra, seconds = (
            np.array([*map(_floats, candidates.detail(name, pairs.ravel().tolist()))])
            for name in ("spectrum", "seconds")
        )
        spectra, seconds = spectra.reshape(len(pairs), 2, -1), seconds.reshape(-1, 2)
        spectra = rematch.unit(spectra - spectra.mean(axis=2, keepdims=True))
        sound_alike = spectra.prod(axis=1).sum(axis=1) >= COPY_CORRELATION
        return np.asarray(sound_alike & (np.ptp(seconds, axis=1) <= COPY_LENGTH * seconds[:, 0]))

    def explain(self, example: Description) -> Sight:
        chroma = _floats(example["chroma"])
        return Sight({"chroma": draw_chroma(chroma), "fourier": fourier.fourier_picture(chroma)})


def _details(recording: Recording | None) -> Description:
    assert recording
    spectrum = 255 * recording.spectrum / recording.spectrum.max()
    return {
        "chroma": Channel(recording.chroma.astype("<f2")),
        "spectrum": Channel(spectrum.round().astype(np.uint8)),
        "seconds": Channel(np.array([[recording.seconds]], "<f4")),
    }


def _floats(channel: Channel) -> Vectors:
    return channel.vectors.astype(np.float32)
