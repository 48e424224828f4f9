"""The backbones of this package."""

from models.backbones.record import Record

RECORDS = (
    Record(
        "song",
        "Finds other versions of a song among recordings, in any key, tempo or instrument.",
        "Apache-2.0",
        0,
        medium="audio",
        implementation="models.audio.backbone:SongBackbone",
    ),
)
