"""Fitting an adapter on a pretrained backbone's descriptions.

A fit takes milliseconds, so every fold is held out in turn, and the adapter that is saved is
fitted on all the examples.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.backbones.base import Vectors
from models.training import blend
from models.training.adapted import as_arrays
from models.training.base import Course, Epoch, Learnt, Review, TrainingError
from models.training.blend import Blend
from models.training.measures import Asked
from models.training.metric import Metric, Scatter
from models.training.split import Rows, Split, read
from models.training.validation import matched, shortlists, validate

RIDGES = 2.0 ** np.arange(7, -4, -1)  # one a step, from leaving the vectors alone to a close fit
PATIENCE = 3  # steps


@dataclass(frozen=True)
class Path:
    """The metrics at the best ridge."""

    by_fold: list[Metric]
    final: Metric
    ridge: float
    history: list[Epoch]


def train(course: Course) -> Learnt:
    if course.medium != course.base.medium:
        raise TrainingError(f"{course.base.name} takes pictures. Train a CNN on recordings.")
    base = course.backbones[course.base.name]
    split, descriptions, remarks = read(course, lambda example, *_: example.description(base))
    stored, outlines = (
        np.concatenate([each[name].vectors for each in descriptions])
        for name in ("subject", "shape")
    )
    vectors = base.transform(stored)
    before = [each for fold in split.all_folds for each in validate(split, fold, vectors)]
    path = _follow(course, split, vectors, "fitting the adapter", emphasise=True)
    details: dict[str, Any] = {
        **split.summary(),
        "folds": len(split.all_folds),
        "ridge": path.ridge,
        "steps": len(path.history),
        "step_kept": RIDGES.tolist().index(path.ridge) + 1,
    }
    if split.of_pairs:
        learnt, weights, after = _learn_rematch(course, split, vectors, outlines, path)
        arrays = as_arrays(path.final, (learnt, weights))
        details["rematch"] = dict(
            zip(blend.CUES, weights.astype(float).round(2).tolist(), strict=True)
        )
    else:
        arrays = as_arrays(path.final, None)
        after = [
            each
            for fold, metric in enumerate(path.by_fold)
            for each in validate(split, fold, metric(vectors))
        ]
    return Learnt(arrays, details, remarks, Review(before, after, path.history))


def _follow(course: Course, split: Split, vectors: Vectors, what: str, emphasise: bool) -> Path:
    """Lower the ridge for as long as the held-out loss falls."""
    trained = [split.trained(fold) for fold in split.all_folds]
    scatters = [Scatter(vectors[rows], split.labels[rows]) for rows in trained]
    history: list[Epoch] = []
    for step, ridge in enumerate(RIDGES.tolist()):
        metrics = [each.metric(ridge, emphasise) for each in scatters]
        found = []
        for fold, metric in enumerate(metrics):
            # The next fold is a sample of what this one was trained on.
            adapted, seen = metric(vectors), (fold + 1) % len(metrics)
            found.append([*matched(split, seen, adapted), *matched(split, fold, adapted)])
        history.append(Epoch(*np.mean(found, axis=0).tolist()))
        course.progress(what, step + 1, len(RIDGES))
        best = int(np.argmin([each.validation_loss for each in history]))
        if best == step:
            by_fold, kept = metrics, ridge
        elif step - best >= PATIENCE:
            break
    course.progress(what, len(history), len(history))
    return Path(by_fold, Scatter(vectors, split.labels).metric(kept, emphasise), kept, history)


def _learn_rematch(
    course: Course, split: Split, vectors: Vectors, outlines: NDArray[np.uint8], path: Path
) -> tuple[Blend, Vectors, list[Asked]]:
    coarse = blend.coarse(outlines)
    shapes = _follow(course, split, coarse, "weighing the outlines", emphasise=False)

    def remembering(rows: Rows, metric: Metric, outline: Metric) -> Blend:
        queries = np.random.default_rng(course.seed).permutation(rows[split.asks[rows]])
        bank = queries[: blend.MAX_BANK]
        return Blend(outline, metric(vectors[bank]), outline(coarse[bank]))

    cues, trials = {}, []
    for fold, metric in enumerate(path.by_fold):
        learnt = remembering(split.trained(fold), metric, shapes.by_fold[fold])
        adapted = metric(vectors)
        for row, head, _ in shortlists(split, fold, adapted):
            cues[row] = learnt.cues(adapted[row], outlines[row], adapted[head], outlines[head])
            if (right := split.labels[head] == split.labels[row]).any():
                trials.append((cues[row], right))
    weights = blend.fit_weights(trials)
    after = [
        each
        for fold, metric in enumerate(path.by_fold)
        for each in validate(split, fold, metric(vectors), lambda row: cues[row] @ weights)
    ]
    return remembering(np.arange(len(vectors)), path.final, shapes.final), weights, after
