"""Warping a face into a frame in which every face's parts lie in about the same places.

    faces = find_faces(Detector(places), picture)    # from models.faces.finding
    pixels = align(picture, faces[0], Frame(200, 250, (75, 125, 125, 125)))

Points are (x, y), and whole numbers are the centres of pixels.
"""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.faces.detector import Pixels
from models.pictures.decoding import Box, Eyes, Picture

Points = NDArray[np.float64]  # [n, 2]
Matrix = NDArray[np.floating[Any]]  # [3, 3], an affine map

# The eyes, the tip of the nose and the corners of the mouth of a usual face seen from the front.
USUAL = np.array([(0, 0), (1, 0), (0.5, 0.6), (0.05, 1.05), (0.95, 1.05)])


@dataclass(frozen=True)
class Face:
    """In the upright original's pixels."""

    landmarks: Points  # as in USUAL; "left" is the viewer's
    score: float  # the detector's confidence; 0 if only the user saw a face there
    box: Box

    @property
    def eyes(self) -> Eyes:
        (x1, y1), (x2, y2) = self.landmarks[:2].tolist()
        return x1, y1, x2, y2


@dataclass(frozen=True)
class Frame:
    width: int
    height: int
    eyes: Eyes
    # How much the nose and mouth count beside the eyes in placing a face. With 0 the eyes land
    # exactly. More is steadier, above all for a face that is turned aside.
    lower_weight: float = 0

    @property
    def landmarks(self) -> Points:
        return usual_landmarks(self.eyes)

    def placing(self, landmarks: Points) -> Matrix:
        """The turn, scaling and shift that bring a face with these landmarks into the frame."""
        return similarity(landmarks, self.landmarks, np.array([1, 1, *[self.lower_weight] * 3]))


def align(picture: Picture, face: Face, frame: Frame, colour: bool = False) -> Pixels:
    """[height, width] in grey, or [height, width, 3]. The picture's edges continue outwards."""
    matrix = frame.placing(face.landmarks) @ to_original(picture)
    return warp(picture.image, matrix, (frame.width, frame.height), colour)


def warp(image: Image.Image, matrix: Matrix, size: tuple[int, int], colour: bool = False) -> Pixels:
    """The image under `matrix`, blurred first where it shrinks, so that thin lines survive."""
    width, height = size
    scale = math.sqrt(abs(np.linalg.det(matrix)))
    corners = moved(np.linalg.inv(matrix), [(0, 0), (width, 0), (0, height), (width, height)])
    margin = 2 + 2 / scale
    start = np.clip(corners.min(axis=0) - margin, 0, np.subtract(image.size, 1)).astype(int)
    stop = np.clip(corners.max(axis=0) + margin, start + 1, image.size).astype(int)
    factor = max(1, min(int(0.5 / scale), *image.size))
    part = (
        image.crop((*start.tolist(), *stop.tolist()))
        .convert("RGB" if colour else "L")
        .reduce(factor)
    )
    pixels: Any = np.asarray(part)
    if (step := 1 / (scale * factor)) > 1.1:
        pixels = cv2.GaussianBlur(pixels, (0, 0), 0.45 * math.sqrt(min(step, 4) ** 2 - 1))
    matrix = matrix @ stretch((factor, factor), start)
    return np.asarray(
        cv2.warpAffine(
            pixels, matrix[:2], size, flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
    )


def to_original(picture: Picture) -> Matrix:
    """From the pixels of `picture.image` to the upright original's."""
    start, stop = np.reshape(picture.part, (2, 2)) * (picture.width, picture.height)
    return stretch((stop - start) / picture.image.size, start)


def stretch(factors: Any, origin: Any = (0, 0)) -> Matrix:
    """From a resized crop's pixels to those of what it was cut from, at `origin`."""
    matrix = np.diag([*factors, 1.0])
    matrix[:2, 2] = np.add(origin, np.subtract(factors, 1) / 2)
    return matrix


def similarity(source: Points, target: Points, weights: NDArray[Any] | None = None) -> Matrix:
    """The turn, scaling and shift that bring `source` nearest to `target`, by least squares."""
    here, there = source @ (1, 1j), target @ (1, 1j)
    centre, aim = np.average(here, weights=weights), np.average(there, weights=weights)
    turn = np.average((there - aim) * np.conj(here - centre), weights=weights) / np.average(
        abs(here - centre) ** 2, weights=weights
    )
    shift = aim - turn * centre
    return np.array(
        [(turn.real, -turn.imag, shift.real), (turn.imag, turn.real, shift.imag), (0, 0, 1)]
    )


def moved(matrix: Matrix, points: Any) -> Points:
    return np.asarray(np.asarray(points) @ matrix[:2, :2].T + matrix[:2, 2])


def usual_landmarks(eyes: Eyes | Points) -> Points:
    return moved(similarity(USUAL[:2], np.reshape(eyes, (2, 2))), USUAL)
