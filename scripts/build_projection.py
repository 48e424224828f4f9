"""Builds the subject projection, which keeps what a picture shows and drops how it is drawn.

python -m scripts.build_projection QUICKDRAW.ndjson

It is fitted on words and on doodles, with no labels from any evaluation set.
"""

import random
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from timm.data import ImageNetInfo

from app.service import open_backbones
from app.settings import Settings
from models.assets import PROJECTION
from models.pictures.ink import tidy
from scripts.doodles import read_doodles

EmbedTexts = Callable[[list[str]], np.ndarray]
EmbedPictures = Callable[[list[Image.Image]], np.ndarray]

AXES = 256
NOUNS = 4000  # sampled from ImageNet-12k
STYLED_NOUNS = 1500  # of those, embedded again inside a style prompt, which is closer to a caption
EVERYDAY_WEIGHT = (
    3  # how many nouns each of Quick, Draw!'s words counts for: they are what people draw
)
STYLE_SUBJECTS = 24  # words over which each style is averaged

WHITENING = 0.15  # exponent; lifts the minor axes a little
FADE_AXIS = 190  # later axes fade out: they tell items apart, but carry more style than subject
STYLE_DAMPING = 0.5  # of directions in which one subject varies between style prompts
HAND_DAMPING = 0.15  # of directions in which doodles of one word vary

STYLES = (
    "a photo of a {}",
    "a sketch of a {}",
    "a cartoon of a {}",
    "a painting of a {}",
    "clip art of a {}",
    "a line drawing of a {}",
    "a doodle of a {}",
    "a pencil drawing of a {}",
    "a 3d render of a {}",
    "a {} toy",
    "a {} on a white background",
    "a black and white photo of a {}",
    "a coloring page of a {}",
    "a {} icon",
    "an oil painting of a {}",
    "a watercolor of a {}",
    "pixel art of a {}",
    "anime fan art of a {}",
    "a close-up of a {}",
    "a blurry photo of a {}",
    "a child's drawing of a {}",
    "a silhouette of a {}",
    "a {} outdoors",
    "a {} sticker",
)


def build_projection(
    quickdraw: Path, embed_texts: EmbedTexts, embed_pictures: EmbedPictures
) -> np.ndarray:
    """(768, AXES) float16. `embed_pictures` gets tidied pictures; both functions return one raw
    vector a row.
    """
    names, drawings = read_doodles(quickdraw)
    labels = np.array(names)
    words: list[str] = np.unique(labels).tolist()
    doodles = _unit(embed_pictures([tidy(drawing) for drawing in drawings]))
    subjects = _unit(embed_texts(_vocabulary(words)))
    sample = random.Random(0).sample(words, STYLE_SUBJECTS)
    styled = np.stack(
        [_unit(embed_texts([style.format(word) for word in sample])) for style in STYLES]
    )

    by_style = styled - styled.mean(axis=0)  # (style, subject, 768)
    by_hand = np.vstack(
        [doodles[labels == word] - doodles[labels == word].mean(axis=0) for word in words]
    )
    unwanted = np.vstack([by_style.mean(axis=1)[1:], subjects.mean(axis=0), doodles.mean(axis=0)])
    axes = _principal_axes(_without(subjects, unwanted))
    noise = STYLE_DAMPING * _spread(np.vstack(list(by_style)) @ axes) + HAND_DAMPING * _spread(
        by_hand @ axes
    )
    fade = (1 + (np.arange(AXES) / FADE_AXIS) ** 4) ** -0.5
    projection = axes @ _inverse_root(np.eye(AXES) + noise) * fade
    return np.asarray(projection / np.abs(projection).max(), np.float16)


def _vocabulary(everyday: list[str]) -> list[str]:
    lemmas = ImageNetInfo("imagenet-12k").label_descriptions()
    chance = random.Random(0)
    nouns = chance.sample(sorted({lemma.split(",")[0].lower() for lemma in lemmas}), NOUNS)
    captions = [chance.choice(STYLES).format(noun) for noun in nouns[:STYLED_NOUNS]]
    return nouns + captions + everyday * EVERYDAY_WEIGHT


def _without(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    basis = np.linalg.qr(directions.T)[0]
    return np.asarray(vectors - vectors @ basis @ basis.T)


def _principal_axes(vectors: np.ndarray) -> np.ndarray:
    """(768, AXES), partly whitened. Signs are fixed, as they differ between LAPACK builds."""
    variances, axes = np.linalg.eigh(vectors.T @ vectors)
    variances, axes = variances[::-1][:AXES], axes[:, ::-1][:, :AXES]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(AXES)])
    return np.asarray(axes * signs * variances**-WHITENING)


def _spread(deviations: np.ndarray) -> np.ndarray:
    """Their covariance, scaled to a mean variance of 1."""
    covariance = deviations.T @ deviations
    return np.asarray(covariance / covariance.diagonal().mean())


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * values**-0.5 @ vectors.T)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float64)


if __name__ == "__main__":
    siglip = open_backbones(Settings())["siglip2"]
    np.save(PROJECTION, build_projection(Path(sys.argv[1]), siglip.embed_texts, siglip.embed))
