"""The channels by which a copy is recognised: words, where they lie, and a small grey proof."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.backbones.base import Channel
from models.pictures.decoding import Picture
from models.regions.features import Features, Grey, find_features
from models.regions.length import length_in_pages
from models.regions.vocabulary import Vocabulary

WORDS = "words"  # [n, 12] bytes, each row a CODE
MIRRORED = "mirrored-words"  # the same for the mirror image; only queries have it
POINTS = "points"  # [n, 2], in steps of a pixel of the proof
PROOF = "proof"  # one row, a JPEG file; its box is the whole original

# The layout that index/words.py reads.
CODE = np.dtype([("word", "<u2"), ("signature", "<u8"), ("angle", "u1"), ("size", "u1")])
ANGLE_STEPS = 256  # to a turn
SIZE_STEPS = 16  # to an octave
SMALLEST_SIZE = 0.25  # px of the proof, at size 0
POINT_STEPS = 4  # to a pixel

# Sides are those of a square of the same area.
PAGE_SIDE = 832  # px at which a stored picture's features are found; SIFT doubles it
PAGE_FEATURES = 3000  # a thirtieth of a page then has a hundred
PIXELS_PER_FEATURE = 100  # a small picture gets fewer
PROOF_SIDE = 512  # px
PROOF_BYTES = 48_000  # a page; with the rest, this keeps a description under 150 KB
PROOF_QUALITIES = (70, 50, 30, 15, 5)  # the best that fits is taken
MAX_LENGTH = 16_000  # px; points must fit 16 bits

QUERY_SIDES = (288, 448)  # px; a small query is enlarged, and a large one costs no more than this
QUERY_FEATURES = 800
QUERY_QUALITY = 92
PROBES = 5  # words tried for each feature of a query, because an edit may move it to the next


def page_marks(picture: Picture, vocabulary: Vocabulary) -> dict[str, Channel]:
    image = picture.image.convert("L")
    pages = length_in_pages(image)
    grey = _at_side(image, 0, PAGE_SIDE * math.sqrt(pages))
    proof = _at_side(Image.fromarray(grey), 0, PROOF_SIDE * math.sqrt(pages))
    count = min(round(PAGE_FEATURES * pages), grey.size // PIXELS_PER_FEATURE + 1)
    features = find_features(grey, count)
    scale = np.divide(proof.shape, grey.shape)[::-1]
    return {
        WORDS: _words(features, vocabulary, 1, float(scale.mean())),
        POINTS: _points(features.points * scale),
        PROOF: _proof(_fitting_jpeg(proof, PROOF_BYTES * pages), picture),
    }


def query_marks(picture: Picture, vocabulary: Vocabulary) -> dict[str, Channel]:
    grey = _at_side(picture.image.convert("L"), *QUERY_SIDES)
    features = find_features(grey, QUERY_FEATURES)
    return {
        WORDS: _words(features, vocabulary, PROBES, 1),
        MIRRORED: _words(features.mirrored(), vocabulary, PROBES, 1),
        POINTS: _points(np.repeat(features.points, PROBES, axis=0)),
        PROOF: _proof(_jpeg(grey, QUERY_QUALITY), picture),
    }


def read_codes(words: Channel) -> NDArray[np.void]:
    return np.frombuffer(words.vectors.tobytes(), CODE)


def read_points(points: Channel) -> NDArray[np.complex64]:
    """x + iy, in pixels of the proof from its corner."""
    return (points.vectors.astype(np.float32) / POINT_STEPS).view(np.complex64)[:, 0]


def read_proof(proof: Channel) -> Grey:
    return np.asarray(cv2.imdecode(proof.vectors[0], cv2.IMREAD_GRAYSCALE), np.uint8)


def _at_side(image: Image.Image, least: float, most: float) -> Grey:
    side = math.sqrt(image.width * image.height)
    scale = min(min(max(side, least), most) / side, MAX_LENGTH / max(image.size))
    width, height = (max(1, round(length * scale)) for length in image.size)
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2))


def _words(features: Features, vocabulary: Vocabulary, probes: int, scale: float) -> Channel:
    codes = np.empty((len(features.points), probes), CODE)
    codes["word"], codes["signature"] = vocabulary.spell(features.descriptors, probes)
    codes["angle"] = np.rint(features.angles * ANGLE_STEPS / 360)[:, None] % ANGLE_STEPS
    octaves = np.log2(features.sizes * scale / SMALLEST_SIZE)
    codes["size"] = np.rint(octaves * SIZE_STEPS).clip(0, 255)[:, None]
    return Channel(codes.ravel().view(np.uint8).reshape(-1, CODE.itemsize))


def _points(points: NDArray[np.floating]) -> Channel:
    return Channel(np.rint(points * POINT_STEPS).astype("<u2"))


def _proof(jpeg: NDArray[np.uint8], picture: Picture) -> Channel:
    return Channel(jpeg[None], np.array([[0, 0, picture.width, picture.height]], np.float32))


def _fitting_jpeg(grey: Grey, budget: float) -> NDArray[np.uint8]:
    for quality in PROOF_QUALITIES:
        jpeg = _jpeg(grey, quality)
        if len(jpeg) <= budget:
            break
    return jpeg


def _jpeg(grey: Grey, quality: int) -> NDArray[np.uint8]:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", grey, options)[1].ravel()
