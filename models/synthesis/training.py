"""Training `face-markov`, which is to pair, align and keep the user's photos and sketches."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np

from models.errors import PictureError
from models.faces.detector import Detector, Pixels
from models.faces.finding import SIDE
from models.synthesis.frame import framed
from models.synthesis.network import MAX_FACES
from models.synthesis.paper import is_drawn, on_white
from models.synthesis.registration import registered
from models.training.base import Course, Example, Learnt, TrainingError

Pair = tuple[Example, Example]  # a photo and its sketch

MIN_PAIRS = 8
AMPLE_PAIRS = 40  # with fewer, hair and outlines are visibly borrowed
NAMED = 20  # files that an error names


def train(course: Course) -> Learnt:
    if not any(each.is_query for each in course.examples):
        raise TrainingError(
            f"{course.base.name} is trained on pairs. Give a folder of photos, and then one of "
            "their sketches."
        )
    if course.medium != "picture":
        raise TrainingError(f"{course.base.name} is trained on pictures, not on {course.medium}.")
    pairs, remarks = _paired(course.examples)
    _check_enough(len(pairs), remarks)
    photos, sketches = _aligned(course, pairs, remarks)
    _check_enough(len(photos), remarks)
    if np.mean([*map(is_drawn, photos)]) > 0.5 > np.mean([*map(is_drawn, sketches)]):
        raise TrainingError(
            "The first folder seems to hold the sketches, and the second the photos. Give the "
            "photos first."
        )
    fitted = []
    for sketch in registered(np.stack(photos), np.stack([*map(on_white, sketches)])):
        fitted.append(sketch)
        course.progress("fitting sketches to their photos", len(fitted), len(photos))
    if len(photos) < AMPLE_PAIRS:
        remarks.append(
            f"{len(photos)} pairs give a rough likeness. {AMPLE_PAIRS} or more give a better one."
        )
    arrays = {"photos": np.stack(photos), "sketches": np.stack(fitted)}
    details = {"pairs": len(photos), "files_left_out": len(course.examples) - 2 * len(photos)}
    return Learnt(arrays, details, remarks)


def _paired(examples: Sequence[Example]) -> tuple[list[Pair], list[str]]:
    """Files pair by label. Where a label has more than a photo and a sketch, by stem as well."""
    pairs, remarks = [], []
    by_label = defaultdict(list)
    for example in examples:
        by_label[example.label].append(example)
    for files in by_label.values():
        groups = defaultdict(list)
        for each in sorted(files, key=lambda each: each.is_query):
            groups[PurePosixPath(each.name).stem if len(files) > 2 else ""].append(each)
        for group in groups.values():
            if group[-1].is_query and not group[0].is_query:
                pairs.append((group.pop(0), group.pop()))
            remarks += [f"{_called(each)} has no partner, and is left out." for each in group]
    return pairs, remarks


def _aligned(
    course: Course, pairs: Sequence[Pair], remarks: list[str]
) -> tuple[list[Pixels], list[Pixels]]:
    """Past the limit, a random sample of the pairs."""
    detector = Detector(course.backbones.runtimes.options.places)
    if len(pairs) > MAX_FACES:
        pairs = [pairs[row] for row in np.random.default_rng(course.seed).permutation(len(pairs))]
    photos: list[Pixels] = []
    sketches: list[Pixels] = []
    for done, pair in enumerate(pairs):
        if len(photos) == MAX_FACES:
            remarks.append(
                f"{MAX_FACES} pairs are the most that are used. They were chosen at random, and "
                f"{len(pairs) - done} are left out."
            )
            break
        faces = []
        for example in pair:
            try:
                faces.append(framed(detector, example.picture(SIDE)))
            except PictureError as error:
                remarks.append(f"{_called(example)} is left out, with its partner. {error}")
        if len(faces) == 2:
            photos.append(faces[0])
            sketches.append(faces[1])
        course.progress("aligning", len(photos), min(len(pairs), MAX_FACES))
    return photos, sketches


def _check_enough(count: int, remarks: Sequence[str]) -> None:
    if count < MIN_PAIRS:
        more = [f"{len(remarks) - NAMED} more files are left out."] * (len(remarks) > NAMED)
        problem = (
            f"Training needs at least {MIN_PAIRS} pairs of a photo and its sketch, and found "
            f"{count}. A pair has one name, such as ann.jpg and ann.png, or lies in two folders "
            "of one name."
        )
        raise TrainingError(" ".join([problem, *remarks[:NAMED], *more]))


def _called(example: Example) -> str:
    return f"The {'sketch' if example.is_query else 'photo'} {example.name}"
