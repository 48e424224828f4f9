"""What a training process does: run the trainer, and save what it learnt."""

import pkgutil
import time
from dataclasses import fields
from functools import partial
from typing import Any

from app.reports.page import Entry, Report, render
from app.storage.files import BACKBONES
from app.training.descriptions import Descriptions
from app.training.order import Order, Source, Trained
from models.backbones.base import Backbone
from models.backbones.saved import RECORD, Saved, SavedBackbones
from models.backbones.shelf import Backbones
from models.pictures.decoding import Picture, decode
from models.training.base import Course, Epoch, Example, Learnt, Progress, Review
from models.training.measures import figures

TIMED = 8  # examples
_METHOD = (
    " The figures are for queries that were held out of training."
    " Speed is that of describing one picture at a time."
)


def teach(order: Order, progress: Progress) -> Trained:
    request, started = order.request, time.perf_counter()
    backbones = Backbones(order.runtime, SavedBackbones(order.settings.data / BACKBONES))
    base = backbones.record(request.backbone)
    known = Descriptions(order)
    examples = [
        Example(*each.labelled, partial(_picture, order, each), partial(known.of, each))
        for each in order.sources
    ]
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
        details |= _findings(learnt.review)
        before, after = (details["validation"][when]["map"] for when in ("before", "after"))
        remarks += verdict(request.name, before, after)
    saved = backbones.saved.store(request.name, base.name, learnt.arrays, details)
    progress("preparing the backbone and its report", 0, 1)
    report = Report(
        f"Training of {saved.name}",
        f"From {base.name}, on {' and '.join(map(str, order.folders))}."
        + (_METHOD if learnt.review else ""),
        remarks,
        _entries(course, saved, learnt.review),
        order.folders,
        {each.labelled: each.path for each in order.sources},
        order.settings.max_pixels,
    )
    saved.report.write_bytes(render(report))
    progress("preparing the backbone and its report", 1, 1)
    backbones.saved.publish(saved)
    return Trained(
        name=saved.name,
        version=saved.version,
        backbone=base.name,
        details=details,
        remarks=remarks,
        seconds=round(time.perf_counter() - started, 1),
        record=str(saved.folder / RECORD),
        report=str(saved.report),
    )


def _picture(order: Order, source: Source, side: int) -> Picture:
    with source.open() as file:
        return decode(file, order.settings.max_pixels, side=side, medium=order.medium)


def _findings(review: Review) -> dict[str, Any]:
    before, after = figures(review.before), figures(review.after)
    worse = after["map"] < before["map"]
    return {
        "validation": {
            "queries": len(review.after),
            "before": before,
            "after": after,
            "worse": worse,
        },
        "history": {
            field.name: [round(getattr(each, field.name), 4) for each in review.history]
            for field in fields(Epoch)
            if getattr(review.history[0], field.name) is not None
        },
    }


def _entries(course: Course, saved: Saved, review: Review | None) -> list[Entry]:
    if review is None:
        return [Entry(saved.name, (), record=saved.details)]
    record = course.backbones.record(saved.name, saved.version)
    speed = _ms_per_picture(course, course.backbones.get(record), review)
    return [
        Entry(saved.name, review.after, speed, record.download_mb, saved.details),
        Entry(f"{saved.base}, before", review.before, size_mb=course.base.download_mb or None),
    ]


def _ms_per_picture(course: Course, backbone: Backbone, review: Review) -> float:
    """Running it also shows that what was saved works, before the name comes to mean it."""
    sound = {each.query for each in review.after[:TIMED]}
    pictures = [each.picture(backbone.side) for each in course.examples if each.labelled in sound]
    backbone.load()
    started = time.perf_counter()
    backbone.describe(pictures, urgent=False)
    return 1000 * (time.perf_counter() - started) / len(pictures)


def verdict(name: str, before: float, after: float) -> list[str]:
    """From the held-out mAP."""
    if after > before:
        return []
    how = "worse" if after < before else "no better"
    return [
        f"{name} is {how} than before training: mAP went from {before:.3f} to {after:.3f} on the "
        "held-out examples. It is saved, but there is no reason to re-index with it."
    ]
