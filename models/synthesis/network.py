"""The dual-scale Markov network, which redraws an aligned face in another medium."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from models.faces.detector import Pixels
from models.faces.orientations import Floats, blurred
from models.synthesis.frame import exposed
from models.synthesis.patches import Grid, PatchFinder
from models.synthesis.pencil import hatched, traced
from models.synthesis.solver import solve, weight_field

MAX_FACES = 300  # that are searched; mirror images fill the room that the pairs leave
MARGIN = 12  # px around each face, for a patch to move into
ITERATIONS = 50  # a drawing is then within a tenth of a grey of the optimum, on average

# The weights of a patch's channels, which keep each within a signed byte.
TONE, LINES, EDGES, DRAFT = 0.15, 10, 10, 0.3
FEATURES = 3  # of those channels describe the input itself
DRAFT_SHARPENING = 2  # a blurred draft would choose the faintest candidates


@dataclass(frozen=True)
class Scale:
    patch: int  # px, a multiple of 4
    reach: int  # px by which a candidate may lie out of place, a multiple of 2
    candidates: int


LARGE, SMALL = Scale(20, 6, 16), Scale(12, 6, 12)


@dataclass(frozen=True)
class Method:
    scales: tuple[Scale, ...] = (LARGE, SMALL)
    smoothness: float = 0.1  # α, with both terms taken per pixel
    ridge: float = 60  # λ, per pixel; it spreads the weight among candidates that fit equally
    pencil: bool = True  # whether a sketch is given back its strokes


@dataclass(frozen=True)
class Draft:
    """What one pass makes of a face."""

    blend: Floats
    boldest: Floats  # as each patch's heaviest candidate alone has it
    misfit: Floats  # [height, width]; how far the blend of candidates is from the input


class MarkovNetwork:
    """From pairs of aligned faces, grey or in colour. Safe across threads."""

    def __init__(self, sources: Pixels, partners: Pixels, method: Method) -> None:
        self.method, self._pairs = method, len(sources)
        sources, partners = (each.reshape(*each.shape[:3], -1) for each in (sources, partners))
        self._partners = np.stack([_with_margin(each) for each in _with_mirrors(partners)])
        seen = np.stack([_features(each) for each in _with_mirrors(sources)])
        self._finders = []
        for number, scale in enumerate(method.scales):
            if number == 1:
                tones = [_draft_channel(each) for each in _with_mirrors(partners)]
                seen = np.concatenate([seen, tones], axis=-1)
            grid = Grid(sources.shape[1] // 2, sources.shape[2] // 2, scale.patch // 4, MARGIN // 2)
            self._finders.append(PatchFinder(seen, grid, scale.reach // 2))

    def redraw(self, face: Pixels, without: int | None = None) -> Pixels:
        """`without` is a pair to leave out."""
        barred = [] if without is None else [*range(without, len(self._partners), self._pairs)]
        features = _features(face := np.atleast_3d(face))
        first = last = self._pass(0, features, barred)
        for number in range(1, len(self._finders)):
            sharpened = last.blend + DRAFT_SHARPENING * (last.blend - _blurred(last.blend, 2))
            with_draft = np.concatenate([features, _draft_channel(sharpened)], axis=-1)
            last = self._pass(number, with_draft, barred)
        drawn = last.blend.squeeze()
        if drawn.ndim == 2 and self.method.pencil:
            drawn = traced(hatched(drawn, first.boldest[..., 0]), face, last.misfit)
        return np.asarray(np.rint(drawn.clip(0, 255)), np.uint8)

    def _pass(self, number: int, features: NDArray[Any], barred: list[int]) -> Draft:
        finder, method = self._finders[number], self.method
        grid, full = finder.grid, finder.grid.doubled()
        features = features.astype(np.float32)
        places = finder.nearest(features, method.scales[number].candidates, barred)
        shape, compared = places.shape[1:], (2 * grid.cell) ** 2
        targets = grid.cut(features).reshape(*shape[:2], -1)
        candidates = grid.gather(finder.faces, places).reshape(*shape, -1)
        partners = full.gather(self._partners, places * np.reshape((1, 2, 2), (3, 1, 1, 1)))
        smoothness = method.smoothness * compared / partners[0, 0, 0].size
        field = weight_field(targets, candidates, partners, smoothness, method.ridge * compared)
        weights, partners = solve(field, ITERATIONS)[:, :, None], partners.reshape(*shape, -1)
        errors = grid.join(targets[:, :, None] - weights @ candidates)[..., :FEATURES]
        return Draft(
            full.join(weights @ partners),
            full.join(partners[*np.indices(shape[:2]), weights[:, :, 0].argmax(axis=-1)]),
            np.sqrt(blurred(np.square(errors).sum(axis=-1).repeat(2, 0).repeat(2, 1), 5)),
        )


def _features(face: Pixels) -> NDArray[np.int8]:
    """What patches are compared by: a little tone, lines of any contrast, and edges of any hue."""
    levels = exposed(face)
    grey = levels @ np.full((face.shape[-1], 1), 1 / face.shape[-1], np.float32)
    lines = _blurred(grey, 0.8) - _blurred(grey, 3)
    lines /= np.sqrt(_blurred(lines**2, 4) + 9)
    lightness = _blurred(50 * np.log(levels + 20), 1)
    slopes = cv2.Sobel(lightness, -1, 1, 0) ** 2 + cv2.Sobel(lightness, -1, 0, 1) ** 2
    edges = np.sqrt(np.sqrt(np.atleast_3d(slopes).mean(axis=-1, keepdims=True)) / 8)
    return _halved(np.concatenate([TONE * grey, LINES * lines, EDGES * edges], axis=-1))


def _draft_channel(face: NDArray[Any]) -> NDArray[np.int8]:
    return _halved(DRAFT * face.mean(axis=-1, keepdims=True, dtype=np.float32))


def _halved(channels: NDArray[Any]) -> NDArray[np.int8]:
    """Searching at half size is sixteen times less work, and no artist is truer than that."""
    small = cv2.resize(_with_margin(channels), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(np.rint(np.atleast_3d(small).clip(-127, 127)), np.int8)


def _with_margin(face: NDArray[Any]) -> NDArray[Any]:
    return np.pad(face, ((MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)), mode="edge")


def _with_mirrors(faces: Pixels) -> Sequence[Pixels]:
    return [*faces, *faces[: max(0, MAX_FACES - len(faces)), :, ::-1]]


def _blurred(picture: NDArray[Any], deviation: float) -> Floats:
    return np.atleast_3d(blurred(picture, deviation))
