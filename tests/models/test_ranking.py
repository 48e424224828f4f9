"""Tidying drawings, re-matching shortlists, and taking turns."""

import io
import threading

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data

from benchmarks import variants
from benchmarks.processes import until
from models.pictures.decoding import decode
from models.pictures.ink import tidy
from models.ranking.rematch import by_subject, unit
from models.ranking.shape import outline, overlap
from models.runtimes.turns import Turns
from tests.pictures import encoded, ink

SKETCH = ImageOps.invert(ink()).convert("RGB")


def ballpoint(sketch, _):
    return ImageOps.colorize(sketch.convert("L"), "#2030a0", "#e6dcc3")


@pytest.mark.parametrize(
    "variant", [*variants.SKETCH_VARIANTS.values(), ballpoint], ids=lambda each: each.__name__
)
def test_a_sketch_becomes_black_on_white_however_it_arrived(variant):
    seen = tidy(decode(io.BytesIO(encoded(variant(SKETCH, 0)))).subject)
    pixels = np.asarray(seen, int)
    assert (np.median(pixels), pixels.min() < 60, np.ptp(pixels, axis=2).max()) == (255, True, 0)
    if variant is not variants.marker:  # a broad pen is shown smaller, which moves its edges
        assert overlap(outline(seen), outline(tidy(SKETCH))) > 0.8


@pytest.mark.parametrize("name", ["astronaut", "camera", "chelsea", "coffee", "rocket", "coins"])
def test_photos_are_left_alone(name):
    photo = Image.fromarray(getattr(data, name)()).convert("RGB")
    assert tidy(photo) is photo


def subjects(count, each, spread):
    random = np.random.default_rng(0)
    centres = unit(random.normal(size=(count, 256)))
    vectors = unit(
        np.repeat(centres, each, axis=0) + spread * unit(random.normal(size=(count * each, 256)))
    )
    return unit(centres[0] + 4 * unit(random.normal(size=256))).astype(np.float32), vectors.astype(
        np.float32
    )


@pytest.mark.parametrize(("count", "each"), [(1, 1), (1, 5), (5, 1), (50, 1), (1, 50), (150, 1)])
def test_without_groups_the_order_is_the_plain_cosines(count, each):
    query, vectors = subjects(count, each, 1)
    np.testing.assert_allclose(
        by_subject(query, vectors, vectors.mean(axis=0), len(vectors)), vectors @ query, atol=1e-6
    )


def test_groups_pull_their_stragglers_up():
    query, vectors = subjects(18, 10, 1.1)
    assert set(np.argsort(-(vectors @ query))[:10]) != set(range(10))
    assert set(
        np.argsort(-by_subject(query, vectors, vectors.mean(axis=0), len(vectors)))[:10]
    ) == set(range(10))


def test_searches_go_first_and_indexing_is_not_starved():
    turns, order = Turns(), []

    def wait(name, urgent):
        with turns.take(urgent):
            order.append(name)

    threads = [threading.Thread(target=wait, args=(name, name.isupper())) for name in "abSTUV"]
    with turns.take(True):
        for number, thread in enumerate(threads, start=1):
            thread.start()
            until(lambda number=number: len(turns._urgent) + len(turns._patient) == number)
    for thread in threads:
        thread.join()
    assert "".join(order) == "STUaVb"
