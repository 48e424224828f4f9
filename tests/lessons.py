"""Labelled pictures to train on."""

import functools
import random

from PIL import ImageDraw, ImageFilter, ImageOps

from tests.pictures import encoded, scene


@functools.cache
def likeness(label, number):
    """One scene for each label, turned, moved and partly covered in a way of its own."""
    chance = random.Random(f"{label}/{number}")
    shift = chance.randint(-9, 9), chance.randint(-9, 9)
    image = scene(label).rotate(chance.uniform(-25, 25), translate=shift, fillcolor="grey")
    left, top = chance.randrange(56), chance.randrange(56)
    image.paste(scene(1000 + chance.randrange(1000), (40, 40)), (left, top))
    return image


def classes(labels=4, each=6, first=0):
    """Files by name, in one folder a label."""
    return {
        f"label{label}/{number}.png": encoded(likeness(label, number))
        for label in range(labels)
        for number in range(first, first + each)
    }


def pairs(numbers):
    """Photos and their sketches by name, for two flat folders."""

    def sketch(number):
        edges = scene(number, (160, 160)).convert("L").filter(ImageFilter.FIND_EDGES)
        drawing = ImageOps.invert(edges.point(lambda level: 255 * (level > 8)))
        ImageDraw.Draw(drawing).rectangle((0, 0, 159, 159), outline=255)
        return drawing

    return (
        {f"{number}.png": encoded(scene(number, (160, 160))) for number in numbers},
        {f"{number}.png": encoded(sketch(number)) for number in numbers},
    )


def written(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
