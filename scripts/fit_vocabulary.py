"""Rebuilds the visual vocabulary of fragment search: python -m scripts.fit_vocabulary

It is fitted on generated pages of OpenMoji (CC BY-SA 4.0) and on scikit-image's sample pictures.
A new vocabulary changes the fingerprint, so collections with regions are described again.
"""

from collections.abc import Iterator

import faiss
import numpy as np
import skimage.data
from PIL import Image, ImageOps

from benchmarks.fragments import cartoon_page, line_art
from models.backbones.base import Vectors
from models.regions.features import find_features
from models.regions.vocabulary import BITS, SYLLABLES, VOCABULARY

PAGES = 16
PHOTOS = "astronaut brick camera chelsea coffee coins grass gravel moon page rocket text"
PHOTO_SCALES = (0.6, 1, 1.5)
FEATURES = 2000  # a picture
WHITENING = 0.5  # 1 would make all axes count alike, the noisy ones too


def main() -> None:
    found = [find_features(np.asarray(each.convert("L")), FEATURES) for each in pictures()]
    descriptors = np.vstack(
        [side.descriptors for each in found for side in (each, each.mirrored())]
    )
    mean = descriptors.mean(axis=0)
    axes = fit_axes(descriptors - mean)
    centres = np.stack([fit_centres(half) for half in np.hsplit((descriptors - mean) @ axes, 2)])
    np.savez(VOCABULARY, mean=mean, axes=axes, centres=centres)
    print(f"Fitted {VOCABULARY.name} on {len(descriptors):,} descriptors.")


def pictures() -> Iterator[Image.Image]:
    for seed in range(PAGES):
        page = cartoon_page(1_000_000 + seed)  # far from the seeds that tests and benchmarks use
        yield ImageOps.scale(line_art(page) if seed % 2 else page, 0.7)
    for name in PHOTOS.split():
        for scale in PHOTO_SCALES:
            yield ImageOps.scale(Image.fromarray(getattr(skimage.data, name)()), scale)


def fit_axes(centred: Vectors) -> Vectors:
    """Principal axes, dealt out to two halves and mixed within each so that bits weigh alike."""
    variances, directions = np.linalg.eigh(np.cov(centred.T))
    axes = (directions / variances ** (WHITENING / 2))[:, ::-1][:, :BITS]
    is_first = np.isin(np.arange(BITS) % 4, (0, 3))
    mixing = np.linalg.qr(np.random.default_rng(0).normal(size=(BITS // 2, BITS // 2))).Q
    return np.hstack([axes[:, is_first] @ mixing, axes[:, ~is_first] @ mixing]).astype(np.float32)


def fit_centres(points: Vectors) -> Vectors:
    means = faiss.Kmeans(points.shape[1], SYLLABLES, niter=25, seed=0, max_points_per_centroid=600)
    means.train(np.ascontiguousarray(points))
    return np.asarray(means.centroids)


if __name__ == "__main__":
    main()
