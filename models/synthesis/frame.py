"""The frame in which faces are synthesised, which is that of the CUHK face sketch database."""

from dataclasses import replace

import cv2
import numpy as np

from models.errors import PictureError
from models.faces.alignment import Frame, align
from models.faces.detector import Detector, Pixels
from models.faces.finding import find_faces
from models.pictures.decoding import WHOLE, Picture

FRAME = Frame(200, 250, (75, 125, 125, 125))
SKIN = np.s_[135:185, 70:130]  # between the eyes and the mouth
IN_FRAME = 10  # px from their places within which eyes are left there; the detector errs by half

PAPER_TOLERANCE = 0.1  # share of the cheeks' brightness within which a pixel has their colour
PAPER_SHARE = 0.3  # of the frame's upper corners that must have it


def settled(detector: Detector, picture: Picture) -> Picture:
    """With the frame's eyes if it is in the frame already, so that aligning it moves nothing."""
    size = picture.width, picture.height
    if picture.eyes or picture.part != WHOLE or size != (FRAME.width, FRAME.height):
        return picture
    try:
        (face,) = find_faces(detector, picture, 1)
    except PictureError:
        return picture
    astray = np.linalg.norm(face.landmarks[:2] - FRAME.landmarks[:2], axis=1).max()
    return replace(picture, eyes=FRAME.eyes) if astray <= IN_FRAME else picture


def framed(detector: Detector, picture: Picture) -> Pixels:
    """The picture's main face, [height, width, 3]."""
    picture = settled(detector, picture)
    return align(picture, find_faces(detector, picture, 1)[0], FRAME, colour=True)


def grey(face: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(face, cv2.COLOR_RGB2GRAY), np.uint8)


def is_drawn(face: Pixels) -> bool:
    """In a drawing the cheeks and the ground have one colour, since both are bare paper."""
    cheeks = np.percentile(face[SKIN], 75, axis=(0, 1))
    corners = np.hstack([face[:100, :40], face[:100, -40:]])
    bare = (np.abs(corners - cheeks) <= PAPER_TOLERANCE * cheeks.max()).all(axis=-1)
    return bool(bare.mean() >= PAPER_SHARE)
