"""One HTML file that holds its charts and pictures, runs no script and loads nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from app.ingest.folders import open_within
from app.reports.charts import Chart, Line, colour, draw
from app.reports.confusion import confusion
from models.errors import PictureError
from models.pictures.decoding import data_url, decode
from models.training import measures
from models.training.measures import Asked, Labelled

WORST = 8  # queries shown
THUMBNAIL_SIDE = 176  # px


@dataclass(frozen=True)
class Entry:
    """A backbone, and how it did."""

    name: str
    answers: Sequence[Asked]
    ms_per_picture: float | None = None
    size_mb: float | None = None
    record: Mapping[str, Any] = field(default_factory=dict)  # the details of a trained one


@dataclass(frozen=True)
class Report:
    title: str
    summary: str
    remarks: Sequence[str]
    entries: Sequence[Entry]
    folders: Sequence[Path]  # the gallery, then any queries
    paths: Mapping[Labelled, bytes]  # within those
    max_pixels: int


def render(report: Report) -> bytes:
    ranked = [each for each in report.entries if each.answers]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        report=report,
        ranked=ranked,
        figures=[measures.figures(each.answers) for each in ranked],
        curves=[*_ranking_curves(ranked), *_rival_curves(ranked)] if ranked else [],
        learning_curves=_learning_curves,
        confusion=confusion,
        worst=_worst,
        colour=colour,
        thumbnail=_thumbnails(report),
    )
    return page.encode(errors="backslashreplace")


def _ranking_curves(entries: Sequence[Entry]) -> list[Chart]:
    depth = max(
        place for each in entries for asked in each.answers for place in (10, *asked.places[:1])
    )
    ranks = range(1, 1 + min(depth, measures.CURVE_RANKS))
    recalls = np.linspace(0, 1, 41).tolist()
    precision, matches = [], []
    for number, each in enumerate(entries):
        precisions = measures.precision_curve(each.answers, recalls)
        precision.append(Line(each.name, recalls, precisions, colour(number)))
        found = measures.match_curve(each.answers, len(ranks))
        matches.append(Line(each.name, ranks, found, colour(number)))
    return [
        Chart(
            "Precision and recall",
            "The share of the matches that are right, once this share of the right ones is found.",
            draw(precision, "recall"),
        ),
        Chart(
            "Cumulative match curve",
            "The share of the queries that have a right match by this rank.",
            draw(matches, "rank"),
        ),
    ]


def _rival_curves(entries: Sequence[Entry]) -> list[Chart]:
    """How the CNNs among them learnt, if there are several."""
    cnns = {number: each for number, each in enumerate(entries) if "epoch_kept" in each.record}

    def chart(measure: str) -> Chart:
        lines = []
        for number, each in cnns.items():
            values = each.record["history"][f"validation_{measure}"]
            lines.append(Line(each.name, range(1, 1 + len(values)), values, colour(number)))
        note = "On the examples that each one's training held out."
        return Chart(
            f"{measure.capitalize()} by epoch", note, draw(lines, "epoch", measure != "loss")
        )

    return [chart("accuracy"), chart("loss")] if len(cnns) > 1 else []


def _learning_curves(record: Mapping[str, Any]) -> list[Chart]:
    if not (history := record.get("history")):
        return []
    step = "epoch" if "epoch_kept" in record else "step"

    steps, ranked = range(1, 1 + len(history["loss"])), "validation_map" in history

    def chart(title: str, note: str) -> Chart:
        keys = {"training": title.lower(), "held out": f"validation_{title.lower()}"}
        lines = [
            Line(name, steps, history[key], colour(number))
            for number, (name, key) in enumerate(keys.items())
            if key in history
        ]
        return Chart(title, note, draw(lines, step, title != "Loss", record[f"{step}_kept"]))

    best = f"The {step} that is best by this, on the held-out examples, is the one that is kept."
    return [
        chart("Accuracy", "The share of the examples that get their own label."),
        chart("Loss", "The cross-entropy of those labels." if ranked else best),
        *([chart("mAP", best)] if ranked else []),
    ]


def _worst(answers: Sequence[Asked]) -> list[Asked]:
    scored = [(measures.average_precision(each.places), each) for each in answers]
    return [each for score, each in sorted(scored, key=lambda pair: pair[0])[:WORST] if score < 1]


def _thumbnails(report: Report) -> Callable[[Labelled], str | None]:
    @cache
    def thumbnail(each: Labelled) -> str | None:
        try:
            with open_within(report.folders[each.is_query], report.paths[each]) as file:
                picture = decode(file, report.max_pixels, side=THUMBNAIL_SIDE)
        except (KeyError, OSError, PictureError):
            return None
        return data_url(picture.subject, THUMBNAIL_SIDE)

    return thumbnail
