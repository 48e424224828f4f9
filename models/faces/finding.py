"""The faces in a picture, with landmarks that are steady enough to align by.

One pass of the detector puts a sketch's landmarks several pixels from its photo's. So each face
is looked at again, upright and in grey, at several sizes and mirrored, and the answers averaged.
"""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.errors import PictureError
from models.faces.alignment import (
    Face,
    Frame,
    Matrix,
    Points,
    moved,
    similarity,
    to_original,
    usual_landmarks,
    warp,
)
from models.faces.detector import Detector
from models.pictures.decoding import Box, Eyes, Picture

# Raise this with any change here or in alignment that moves a face. It goes into fingerprints.
RECIPE = 1
SIDE = 896  # px; what a face backbone has pictures decoded to, so that a group's faces stay sharp
MAX_FACES = 32  # the largest of a picture
MIN_EYES = 6  # px between the eyes; a smaller face has nothing to match by

SCANS = (224, 704)  # px; a picture is scanned at the area of a square of each side
MAX_SCAN = 2048  # px; the longer side of a scan
MARGIN = 32  # px around a scan, because a face that fills the picture is missed without
TURNS = (40, -40, 90, -90, 180)  # degrees that are tried if no face is upright
LEAD = 0.5  # confidence from which a face in a scan is looked at again
SURE = 0.75  # confidence, on those further looks, from which it is a face
CLEAR = 0.88  # short of this the turns are tried, where each is another chance to be wrong
VIEW = 128  # px; the side of each further look
ROUGH, FINE = (32,), (25, 29, 34, 39)  # px between the eyes, in each look of a round
ROUGH_ROUNDS = 8  # at most; they end once the face is level
LEVEL = 0.04  # radians
TILT_GAIN = (2.6, 1.8)  # rough and fine; the detector reports only a third of a face's tilt
PUPILS = np.array([(-0.022, 0.03), (0.022, 0.03)])  # its eyes lie this far off, in eye distances
MIRRORED = [1, 0, 2, 4, 3]


def find_faces(detector: Detector, picture: Picture, limit: int = MAX_FACES) -> list[Face]:
    """The largest first, or the one whose eyes the user gave. There is at least one."""
    grey = picture.image.convert("L")
    if picture.eyes:
        return [_given(detector, picture, grey, picture.eyes)]
    faces = _faces(detector, picture, grey, 0, limit)
    if not _is_clear(faces):
        turned = (_faces(detector, picture, grey, turn, limit) for turn in TURNS)
        faces = next(filter(_is_clear, turned), faces)
    if not faces:
        raise PictureError(
            "The detector found no face in the picture. A query may give the eyes' positions."
        )
    return sorted(faces, key=lambda face: -_area(face.box))[:limit]


def _faces(
    detector: Detector, picture: Picture, grey: Image.Image, turn: float, limit: int
) -> list[Face]:
    faces: list[Face] = []
    for lead in _leads(detector, picture, turn)[: 2 * MAX_FACES]:
        face = _refined(detector, picture, grey, lead)
        if face and _is_new(face, faces):
            faces.append(face)
        if len(faces) >= limit and _is_clear(faces):
            break
    return faces


def _is_clear(faces: Sequence[Face]) -> bool:
    return any(face.score >= CLEAR for face in faces)


def _leads(detector: Detector, picture: Picture, turn: float) -> list[Points]:
    """The landmarks of what may be faces, the largest first."""
    image = picture.image
    native = math.sqrt(image.width * image.height)
    sides = SCANS[:1] if turn or native < 1.5 * SCANS[0] else (SCANS[0], min(SCANS[1], native))
    votes = np.concatenate([_scan(detector, image, side, turn) for side in sides])
    best = cv2.dnn.NMSBoxes(votes[:, :4].tolist(), votes[:, 14].tolist(), LEAD, 0.3)
    leads = [votes[row, 4:14].reshape(5, 2) for row in sorted(best, key=lambda row: -votes[row, 2])]
    return [
        moved(to_original(picture), each)
        for each in leads
        if np.ptp(each, axis=0).max() >= MIN_EYES
    ]


def _scan(detector: Detector, image: Image.Image, side: float, turn: float) -> NDArray[np.float32]:
    """Votes, in the image's pixels."""
    scale = min(side / math.sqrt(image.width * image.height), MAX_SCAN / max(image.size))
    matrix = np.vstack([cv2.getRotationMatrix2D((0, 0), turn, scale), (0, 0, 1)])
    corners = moved(matrix, [(0, 0), (image.width, 0), (0, image.height), image.size])
    matrix[:2, 2] = MARGIN - corners.min(axis=0)
    width, height = np.ptp(corners, axis=0).astype(int) + 2 * MARGIN
    votes = detector.votes(warp(image, matrix, (width, height), colour=True))
    back = np.linalg.inv(matrix)
    centres, sizes = moved(back, votes[:, :2] + votes[:, 2:4] / 2), votes[:, 2:4] / scale
    votes[:, :4] = np.hstack([centres - sizes / 2, sizes])
    votes[:, 4:14] = moved(back, votes[:, 4:14].reshape(-1, 2)).reshape(-1, 10)
    return votes


def _given(detector: Detector, picture: Picture, grey: Image.Image, eyes: Eyes) -> Face:
    """The detector has a say only on which way is up, and on the nose and the mouth."""
    points = np.reshape(eyes, (2, 2))
    start, stop = np.reshape(picture.part, (2, 2)) * (picture.width, picture.height)
    if (points < start).any() or (points > stop).any():
        left, top, right, bottom = (round(each) for each in (*start, *stop))
        raise PictureError(
            f"The eyes must lie in the picture: x from {left} to {right}, y from {top} to {bottom}."
        )
    if math.dist(*points) < MIN_EYES:
        raise PictureError(f"The eyes must be at least {MIN_EYES} pixels apart.")
    left_first = points[np.argsort(points[:, 0], kind="stable")]
    for pair in (left_first, left_first[::-1]):
        seen = _refined(detector, picture, grey, usual_landmarks(pair))
        if seen and np.linalg.norm(seen.landmarks[:2] - pair, axis=1).max() < math.dist(*pair) / 2:
            return Face(np.vstack([pair, seen.landmarks[2:]]), seen.score, seen.box)
    landmarks = usual_landmarks(left_first)
    return Face(landmarks, 0, _box(picture, landmarks))


def _refined(
    detector: Detector, picture: Picture, grey: Image.Image, landmarks: Points
) -> Face | None:
    """The face at about these landmarks, if there is one."""

    def looked(spans: Sequence[int], gain: float) -> tuple[Points, float, float]:
        looks = list(_looks(detector, picture, grey, landmarks, spans))
        if not looks:
            return landmarks, 0, 0
        seen = np.mean([points for points, _ in looks], axis=0)
        tilt = np.angle(complex(*similarity(landmarks, seen)[:2, 0]))
        further = cv2.getRotationMatrix2D(seen.mean(axis=0), -np.degrees((gain - 1) * tilt), 1)
        confidence = sum(score for _, score in looks) / (2 * len(spans))
        return moved(further.astype(float), seen), confidence, tilt

    for _ in range(ROUGH_ROUNDS):
        landmarks, score, tilt = looked(ROUGH, TILT_GAIN[0])
        if score < LEAD:
            return None
        if abs(TILT_GAIN[0] * tilt) < LEVEL:
            break
    landmarks, score, _ = looked(FINE, TILT_GAIN[1])
    return Face(landmarks, score, _box(picture, landmarks)) if score >= SURE else None


def _looks(
    detector: Detector, picture: Picture, grey: Image.Image, landmarks: Points, spans: Sequence[int]
) -> Iterator[tuple[Points, float]]:
    for span in spans:
        level = (VIEW - span) / 2
        frame = Frame(VIEW, VIEW, (level, level, level + span, level), lower_weight=1)
        placing = frame.placing(landmarks)
        view = warp(grey, placing @ to_original(picture), (VIEW, VIEW))
        for flip in (np.eye(3), _FLIP):
            mirrored = flip is _FLIP
            pixels = np.dstack([view[:, ::-1] if mirrored else view] * 3)
            votes = detector.votes(pixels)
            points = moved(flip, votes[:, 4:14].reshape(-1, 5, 2))
            points = points[:, MIRRORED] if mirrored else points
            near = np.linalg.norm((points - frame.landmarks).mean(axis=1), axis=1) < 0.6 * span
            if near.any():
                scores = votes[near, 14]
                mean = np.average(points[near], axis=0, weights=scores**4)
                mean[:2] -= span * PUPILS
                yield moved(np.linalg.inv(placing), mean), float(scores.max())


_FLIP: Matrix = np.array([(-1.0, 0, VIEW - 1), (0, 1, 0), (0, 0, 1)])


def _box(picture: Picture, landmarks: Points) -> Box:
    """From the hairline to the chin, within the picture."""
    placing = Frame(0, 0, (0, 0, 1, 0), lower_weight=1).placing(landmarks)
    around = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    oval = np.column_stack([0.5 + 1.1 * np.cos(around), 0.4 + 1.5 * np.sin(around)])
    outline = moved(np.linalg.inv(placing), oval).clip(0, (picture.width, picture.height))
    (left, top), (right, bottom) = outline.min(axis=0), outline.max(axis=0)
    return float(left), float(top), float(right), float(bottom)


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def _is_new(face: Face, faces: Sequence[Face]) -> bool:
    """Two leads may have come to rest on one face."""
    centre, span = face.landmarks.mean(axis=0), math.dist(*face.landmarks[:2])
    return all(math.dist(centre, other.landmarks.mean(axis=0)) > span for other in faces)
