"""Reading the examples, and dealing them into folds that share no duplicate."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.backbones.base import Vectors
from models.backbones.views import network_view
from models.errors import PictureError
from models.pictures.decoding import WORKING_SIDE, Picture
from models.ranking.rematch import unit
from models.training.base import Course, Example, TrainingError

T = TypeVar("T")
Rows = NDArray[np.int64]

FOLDS = 5
MIN_UNITS = 4  # pairs or pictures that can be held out
ALWAYS_TRAINED = -1  # the fold of an example that cannot be held out
MAX_ASKED = 200  # validation queries a fold; more would only slow training
GLANCE = 16  # px; the side of the thumbnails by which duplicates are told
DUPLICATE = 0.985  # their correlation
BLOCK = 1024  # thumbnails compared with the rest at once
NAMED = 10  # failed files that are named; the others are counted
READERS = 4  # threads


@dataclass(frozen=True)
class Split:
    examples: Sequence[Example]
    labels: Rows  # numbered from 0
    groups: Rows  # duplicates share a number
    folds: Rows
    of_pairs: bool  # whether a label is one item, so that whole labels are held out
    seed: int

    @cached_property
    def is_query(self) -> NDArray[np.bool_]:
        return np.array([each.is_query for each in self.examples])

    @property
    def asks(self) -> NDArray[np.bool_]:
        """Without a folder of queries, every example is one."""
        return np.asarray(self.is_query == self.is_query.any())

    @cached_property
    def all_folds(self) -> range:
        """Those that have queries. With very few examples the last ones have none."""
        return range(next(fold for fold in range(FOLDS + 1) if not len(self.asked(fold))))

    def trained(self, fold: int) -> Rows:
        return np.flatnonzero(self.folds != fold)

    def gallery(self, fold: int) -> Rows:
        """What a fold's queries search. Among items that were trained on, new ones stand out."""
        return np.flatnonzero(~self.is_query & ((self.folds == fold) | (not self.of_pairs)))

    def allowed(self, asked: Rows, gallery: Rows) -> NDArray[np.bool_]:
        """[asked, gallery]. Within one folder, finding a copy of itself would prove nothing."""
        return np.asarray(self.is_query.any() | (self.groups[asked, None] != self.groups[gallery]))

    def asked(self, fold: int) -> Rows:
        """The held-out examples that are queries, and that have something to find."""
        held = np.flatnonzero(self.asks & (self.folds == fold))
        rows = np.random.default_rng(self.seed).permutation(held)[: 2 * MAX_ASKED]
        gallery = self.gallery(fold)
        right = self.allowed(rows, gallery) & (self.labels[rows, None] == self.labels[gallery])
        return np.sort(rows[right.any(axis=1)][:MAX_ASKED])

    def summary(self) -> dict[str, Any]:
        return {
            "examples": len(self.examples),
            "labels": int(self.labels.max()) + 1,
            "duplicates": len(self.groups) - len(set(self.groups)),
            "held_out": "whole labels" if self.of_pairs else "some of each label",
            "seed": self.seed,
        }


def read(
    course: Course, keep: Callable[[Example, Picture, Image.Image], T]
) -> tuple[Split, list[T], list[str]]:
    """`keep` takes what a trainer needs of an example, its picture and the network's view of it.

    Also gives remarks on the files that could not be read.
    """

    def one(example: Example) -> tuple[NDArray[np.uint8], T] | PictureError:
        try:
            picture = example.picture(WORKING_SIDE)
            if picture.is_blank:
                raise PictureError("The picture is blank.")
            view = network_view(picture)
            # A picture's view loses its margins. Those of all recordings look much alike.
            glances = (
                _glance(picture.image),
                _glance(view if course.medium == "picture" else picture.image),
            )
            return np.array(glances), keep(example, picture, view)
        except PictureError as error:
            return error

    _check_labels(course.examples)
    examples, glances, kept, failures = [], [], [], []
    for example, outcome in zip(course.examples, _with_progress(course, one), strict=True):
        if isinstance(outcome, PictureError):
            failures.append(f"{example.name} is left out. {outcome}")
        else:
            examples.append(example)
            glances.append(outcome[0])
            kept.append(outcome[1])
    if len(failures) > NAMED:
        failures[NAMED:] = [f"{len(failures) - NAMED} more files are left out."]
    try:
        _check_labels(examples)
        return deal(examples, np.array(glances), course.seed), kept, failures
    except TrainingError as error:
        raise TrainingError(" ".join([str(error), *failures[:1]])) from None


def deal(examples: Sequence[Example], glances: NDArray[np.uint8], seed: int) -> Split:
    """`glances` is [example, kind of thumbnail, height, width, 3]."""
    count, is_query = len(examples), np.array([each.is_query for each in examples])
    labels = np.unique([each.label for each in examples], return_inverse=True)[1]
    groups = _joined(count, (link for kind in glances.swapaxes(0, 1) for link in _copies(kind)))
    in_gallery = np.unique(np.column_stack([labels, groups])[~is_query], axis=0)[:, 0]
    of_pairs = bool(np.median([*Counter(in_gallery).values()]) <= (1 if is_query.any() else 2))
    # A unit is held out whole, and only if its stratum has another to train on.
    units = _joined(count, [*_sharing(groups), *_sharing(labels)]) if of_pairs else groups
    strata = np.zeros_like(labels) if of_pairs else labels
    asking = set(units[_answerable(labels, groups, is_query)].tolist())
    chance, spare = np.random.default_rng(seed), []
    for rows in _sharing(strata):
        if len(found := np.unique(units[rows])) > 1:
            spare += [each for each in chance.permutation(found).tolist() if each in asking]
    spare = [*dict.fromkeys(spare)]
    if len(spare) >= MIN_UNITS:
        # Dealing goes on from one label to the next, so that the folds are of a size.
        fold_of = np.full(count, ALWAYS_TRAINED)
        fold_of[spare] = np.arange(len(spare)) % min(FOLDS, len(spare) // 2)
        split = Split(examples, labels, groups, fold_of[units], of_pairs, seed)
        if len(split.all_folds) > 1:
            return split
    raise TrainingError(
        "There are too few examples to hold some out, once duplicates count as one. Give at "
        f"least three different ones of each of two labels, or {MIN_UNITS} pairs."
    )


def _answerable(labels: Rows, groups: Rows, is_query: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which examples are queries with a right match in the gallery."""
    if is_query.any():
        return is_query & np.isin(labels, labels[~is_query])
    distinct = np.unique(np.column_stack([labels, groups]), axis=0)[:, 0]
    return np.asarray(np.bincount(distinct)[labels] > 1)


def _check_labels(examples: Sequence[Example]) -> None:
    gallery = Counter(each.label for each in examples if not each.is_query)
    queries = {each.label for each in examples if each.is_query}
    shared = queries & set(gallery) if queries else {k for k, n in gallery.items() if n > 1}
    if len(shared) < 2:
        need = "a file in both folders" if queries else "several files"
        raise TrainingError(
            f"Training needs two labels or more that each have {need}, and found {len(shared)}. "
            "A label is the name of the picture's folder or, in flat folders, the file's name "
            "without its extension."
        )


def _with_progress(course: Course, work: Callable[[Example], T]) -> Iterator[T]:
    pool = ThreadPoolExecutor(READERS)
    try:
        for done, outcome in enumerate(pool.map(work, course.examples), start=1):
            course.progress("reading", done, len(course.examples))
            yield outcome
    finally:
        pool.shutdown(cancel_futures=True)


def _glance(image: Image.Image) -> NDArray[np.uint8]:
    return np.asarray(image.resize((GLANCE, GLANCE), Image.Resampling.BILINEAR))


def _copies(glances: NDArray[np.uint8]) -> Iterator[Rows]:
    """Each picture with its copies. A mirror image is one, since training shows those too."""

    def patterns(pixels: NDArray[np.uint8]) -> Vectors:
        flat = pixels.reshape(len(pixels), -1).astype(np.float32)
        return unit(flat - flat.mean(axis=1, keepdims=True))

    plain, mirrored = patterns(glances), patterns(glances[:, :, ::-1])
    for start in range(0, len(plain), BLOCK):
        block = plain[start : start + BLOCK]
        alike = np.maximum(block @ plain[start:].T, block @ mirrored[start:].T) >= DUPLICATE
        for row in np.flatnonzero(alike.sum(axis=1) > 1):
            yield start + np.flatnonzero(alike[row])


def _sharing(values: Rows) -> list[Rows]:
    order = np.argsort(values, kind="stable")
    return np.split(order, 1 + np.flatnonzero(np.diff(values[order])))


def _joined(count: int, links: Iterable[Rows]) -> Rows:
    """For each row, the first of all those that it is linked to, however indirectly."""
    first = np.arange(count)
    for link in links:
        if len(found := np.unique(first[link])) > 1:
            first[np.isin(first, found)] = found[0]
    return first
