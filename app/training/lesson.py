"""What a training process does: run the trainer, and save what it learnt."""

import pkgutil
from functools import partial
from typing import Any

from app.ingest.folders import open_within
from app.storage.files import BACKBONES
from app.training.order import Order, Source, Trained
from models.backbones.saved import SavedBackbones
from models.backbones.shelf import Backbones
from models.errors import PictureError
from models.pictures.decoding import Picture, decode
from models.training.base import Course, Example, Learnt, Progress, Review
from models.training.measures import figures


def teach(order: Order, progress: Progress) -> Trained:
    request = order.request
    backbones = Backbones(order.runtime, SavedBackbones(order.settings.data / BACKBONES))
    base = backbones.record(request.backbone)
    examples = [Example(*each.labelled, partial(_picture, order, each)) for each in order.sources]
    course = Course(
        base,
        backbones,
        examples,
        order.scratch,
        progress,
        request.seed,
        request.options,
        order.medium,
    )
    assert base.trainer
    learnt: Learnt = pkgutil.resolve_name(base.trainer)(course)
    details, remarks = dict(learnt.details), list(learnt.remarks)
    if learnt.review:
        details["validation"] = validation = _validation(learnt.review)
        remarks += _verdict(request.name, validation)
    saved = backbones.saved.save(request.name, base.name, learnt.arrays, details)
    return Trained(
        name=saved.name, version=saved.version, backbone=base.name, details=details, remarks=remarks
    )


def _picture(order: Order, source: Source, side: int) -> Picture:
    try:
        with open_within(source.folder, source.path) as file:
            return decode(file, order.settings.max_pixels, side=side, medium=order.medium)
    except OSError as error:
        raise PictureError(f"The file cannot be read: {error.strerror or 'it is gone'}.") from error


def _validation(review: Review) -> dict[str, Any]:
    before, after = figures(review.before), figures(review.after)
    worse = after["map"] < before["map"]
    return {"queries": len(review.after), "before": before, "after": after, "worse": worse}


def _verdict(name: str, validation: dict[str, Any]) -> list[str]:
    before, after = validation["before"]["map"], validation["after"]["map"]
    if after > before:
        return []
    how = "worse" if validation["worse"] else "no better"
    return [
        f"{name} is {how} than before training: mAP went from {before:.3f} to {after:.3f} on the "
        "held-out examples. It is saved, but there is no reason to re-index with it."
    ]
