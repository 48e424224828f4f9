"""The backbone that synthesises, before and after it is trained."""

from dataclasses import replace

from models.backbones.record import Record
from models.backbones.saved import Saved

RECORDS = (
    Record(
        "face-markov",
        "Turns photos of faces into sketches and back, and matches through that. It is trained "
        "on your own pairs.",
        "MIT",  # this and the download are the face detector's
        1,
        finds_faces=True,
        implementation=None,
        trainer="models.synthesis.training:train",
        trained=f"{__name__}:trained",
    ),
)


def trained(base: Record, saved: Saved) -> Record:
    return replace(
        base,
        purpose=f"Synthesises and matches faces, from {saved.details['pairs']} pairs of a photo "
        "and its sketch.",
        implementation="models.synthesis.backbone:MarkovBackbone",
    )
