"""Ranking held-out examples as a search would, but in memory."""

from collections.abc import Callable, Iterator

import numpy as np

from models.backbones.base import Vectors
from models.ranking import rematch
from models.training.measures import Asked, average_precision, judge
from models.training.split import Rows, Split

SCALES = (4, 6, 9, 13, 20, 30, 45)  # of cosines, as logits


def shortlists(split: Split, fold: int, vectors: Vectors) -> Iterator[tuple[int, Rows, Rows]]:
    """Each query of this fold, the part of its gallery that is re-matched, and the rest."""
    gallery, asked = split.gallery(fold), split.asked(fold)
    aims = rematch.probe(vectors[asked], vectors[gallery].mean(axis=0), len(gallery))
    products, allowed = aims @ vectors[gallery].T, split.allowed(asked, gallery)
    for row, scores, rivals in zip(asked.tolist(), products, allowed, strict=True):
        ranked = gallery[rivals][np.argsort(-scores[rivals], kind="stable")]
        yield row, ranked[: rematch.DEPTH], ranked[rematch.DEPTH :]


def validate(
    split: Split, fold: int, vectors: Vectors, score: Callable[[int], Vectors] | None = None
) -> list[Asked]:
    """The re-match is by subject, unless `score` gives one for each query's shortlist."""
    gallery, names = vectors[split.gallery(fold)], [each.labelled for each in split.examples]
    mean, answers = gallery.mean(axis=0), []
    for row, head, rest in shortlists(split, fold, vectors):
        scores = (
            score(row)
            if score
            else rematch.by_subject(vectors[row], vectors[head], mean, len(gallery))
        )
        ranked = [*head[np.argsort(-scores, kind="stable")].tolist(), *rest.tolist()]
        answers.append(judge(names[row], [names[each] for each in ranked]))
    return answers


def mean_precision(split: Split, fold: int, vectors: Vectors) -> float:
    """The mAP of a fold's shortlists, with no re-match."""
    precisions = [
        average_precision(1 + np.flatnonzero(split.labels[np.r_[head, rest]] == split.labels[row]))
        for row, head, rest in shortlists(split, fold, vectors)
    ]
    return float(np.mean(precisions))


def matched(split: Split, fold: int, vectors: Vectors) -> tuple[float, float]:
    """The contrastive loss and the top-1 of a fold's queries, by the cosine alone.

    The loss is at its best scale, so that only spreading all the vectors out gains nothing.
    """
    gallery, asked = split.gallery(fold), split.asked(fold)
    allowed, cosines = split.allowed(asked, gallery), vectors[asked] @ vectors[gallery].T
    right = allowed & (split.labels[asked, None] == split.labels[gallery])
    wanted, rivals = cosines.mean(axis=1, where=right), np.where(allowed, cosines, -np.inf)
    loss = min((np.log(np.exp(k * rivals).sum(axis=1)) - k * wanted).mean() for k in SCALES)
    return float(loss), float(right[np.arange(len(asked)), rivals.argmax(axis=1)].mean())
