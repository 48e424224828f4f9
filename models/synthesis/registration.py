"""Making training sketches agree with their photos.

An artist puts each line a few pixels from where it is in the photo. What is done alike in every
sketch is style, and is kept. The rest is chance, and would blur every blend of patches.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from models.faces.detector import Pixels
from models.synthesis.network import MarkovNetwork, Method, Scale

DRAFTING = Method(scales=(Scale(20, 6, 16),), pencil=False)
STIFFNESS = 5  # px over which the warp is smoothed, so that strokes move whole


def registered(photos: Pixels, sketches: Pixels) -> Iterator[Pixels]:
    """Each sketch, warped onto what the other pairs make of its photo."""
    network = MarkovNetwork(photos, sketches, DRAFTING)
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    finder.setFinestScale(0)
    finder.setPatchSize(12)
    finder.setPatchStride(4)
    places = np.indices(sketches.shape[1:3], np.float32)[::-1].transpose(1, 2, 0)
    for number, (photo, sketch) in enumerate(zip(photos, sketches, strict=True)):
        draft = network.redraw(photo, without=number)
        soft = [cv2.GaussianBlur(each, (0, 0), 1) for each in (draft, sketch)]
        flow = finder.calc(soft[0], soft[1], None)  # type: ignore[call-overload]
        sources = np.ascontiguousarray(places + cv2.GaussianBlur(flow, (0, 0), STIFFNESS))
        warped = cv2.remap(
            sketch, sources, np.empty(0), cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        yield np.asarray(warped, np.uint8)
