"""The backbones that exist only once trained, and the records of trained ones."""

import math
from dataclasses import replace
from typing import TypedDict

from models.backbones.record import Record
from models.backbones.saved import Saved
from models.errors import QueryError
from models.runtimes.base import Network
from models.training.options import MIN_SIDES, Options
from models.weights import SavedWeights


class Training(TypedDict):
    trainer: str
    trained: str


CNN: Training = {"trainer": "models.training.cnn:train", "trained": f"{__name__}:trained_cnn"}
ADAPTER: Training = {
    "trainer": "models.training.adapter:train",
    "trained": f"{__name__}:trained_adapter",
}
IMPLEMENTATIONS = {
    "picture": "models.backbones.embedding:EmbeddingBackbone",
    "audio": "models.audio.network:SongNetwork",
}

RECORDS = (
    Record(
        "lenet5",
        "The classic small CNN, to train from scratch. For comparison with published work.",
        "Apache-2.0",
        0,
        implementation=None,
        **CNN,
    ),
    Record(
        "reduced-cnn",
        "A very small, very quick CNN, to train from scratch on your own labels.",
        "Apache-2.0",
        0,
        implementation=None,
        **CNN,
    ),
)


def starts_from_scratch(base: Record, options: Options) -> bool:
    return options.from_scratch or base.network is None


def check_options(base: Record, options: Options) -> None:
    if base.trainer != CNN["trainer"] and options != Options():
        raise QueryError(
            f"{base.name} is not a CNN: it takes no epochs, side or activation, and does not "
            "train from scratch."
        )
    if options.activation not in (None, "relu") and not starts_from_scratch(base, options):
        raise QueryError(
            f"The pretrained weights of {base.name} need ReLU. To use {options.activation}, "
            "train it from scratch."
        )
    if options.side and options.side < MIN_SIDES.get(base.name, 0):
        raise QueryError(f"{base.name} needs a side of at least {MIN_SIDES[base.name]} px.")


def trained_cnn(base: Record, saved: Saved) -> Record:
    details = saved.details
    side, medium = details["side"], details["medium"]
    network = Network(
        "models.training.architectures:load",
        SavedWeights.of(saved.name, saved.version, saved.weights),
        (base.name, details["activation"], str(side), details["start"]),
        (side, side, 3),
        tuple(details["mean"]),
        tuple(details["deviation"]),
    )
    how = "fine-tuned" if details["start"] == "pretrained" else "trained from scratch"
    return replace(
        base,
        purpose=_purpose(f"{base.name}, {how}", saved),
        download_mb=math.ceil(4 * details["parameters"] / 1e6),
        network=network,
        width=details["width"],
        medium=medium,
        implementation=IMPLEMENTATIONS[medium],
    )


def trained_adapter(base: Record, saved: Saved) -> Record:
    return replace(
        base,
        purpose=_purpose(f"{base.name}, adapted", saved),
        implementation="models.training.adapted:AdaptedBackbone",
    )


def _purpose(what: str, saved: Saved) -> str:
    return f"{what} on {saved.details['examples']} examples of {saved.details['labels']} labels."
