"""The frame in which faces are synthesised, which is that of the CUHK face sketch database."""

from dataclasses import replace

import numpy as np

from models.errors import PictureError
from models.faces.alignment import Frame, align
from models.faces.detector import Detector, Pixels
from models.faces.finding import find_faces
from models.faces.orientations import Floats
from models.pictures.decoding import WHOLE, Picture

FRAME = Frame(200, 250, (75, 125, 125, 125))
SKIN = np.s_[135:185, 70:130]  # between the eyes and the mouth
IN_FRAME = 10  # px from their places within which eyes are left there; the detector errs by half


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


def exposed(face: Pixels) -> Floats:
    """With the skin at one brightness, whatever its colour and the light. It may pass 255."""
    skin = np.percentile(np.atleast_3d(face)[SKIN].mean(axis=-1), 75)
    return np.asarray(np.minimum(face * np.float32(220 / max(float(skin), 30)), 400), np.float32)
