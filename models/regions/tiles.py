"""Which parts of a picture get a vector of their own."""

import math

import numpy as np
from PIL import Image

from models.pictures.decoding import Picture
from models.regions.length import length_in_pages
from models.regions.panels import Part, find_panels

MAX_PARTS = 16  # a page; each costs a forward pass
MAX_PANELS = 25  # a page may go over, for parts that are sure to be worth it
MIN_PICTURE = 320  # px of the original's longer side; a smaller picture is seen well enough whole
MIN_PANEL = 80  # px of the original
MIN_PANEL_SHARE = 0.09  # of the picture's shorter side
MIN_TILE = 200  # px of the original; the network gains nothing from a smaller one
MIN_TILE_SHARE = 0.25  # of the picture's shorter side
ACROSS = (1, 2, 3)  # tiles across a panel; finer grids cost more than a page may
OVERLAP = 0.25  # share of a tile that its neighbour has too, so that fewer subjects are cut
WHOLE = 0.8  # share of the picture from which a part adds nothing to the whole
MAX_ASPECT = 1.7  # a longer part is squashed too much, and is tiled along its length first
BLANK = 4.0  # grey levels of deviation below which a part shows nothing


def choose_parts(picture: Picture) -> tuple[list[Part], list[Part]]:
    """In pixels of `picture.image`: panels, and then tiles of those that have room for more."""
    image = picture.image
    if max(picture.width, picture.height) < MIN_PICTURE or min(image.size) < MIN_PANEL / 4:
        return [], []
    scale, breadth = image.width / picture.width, min(image.size)
    pages = length_in_pages(image)
    panels = find_panels(image, max(MIN_PANEL * scale, MIN_PANEL_SHARE * breadth))
    panels = _showing(image, panels)
    if not 0 < len(panels) <= MAX_PANELS * pages:
        panels = [(0, 0, *image.size)]
    parts = [each for each in panels if _area(each) < WHOLE * image.width * image.height]
    smallest = max(MIN_TILE * scale, MIN_TILE_SHARE * breadth)
    return parts, _tiles(image, panels, smallest, round(MAX_PARTS * pages) - len(parts))


def _tiles(image: Image.Image, panels: list[Part], smallest: float, budget: int) -> list[Part]:
    """Grids over the panels, those with the largest tiles first, as far as the budget goes."""
    plans = [
        (_sides(each)[0] / _reach(across), each, across) for each in panels for across in ACROSS
    ]
    tiles: list[Part] = []
    for side, panel, across in sorted(plans, reverse=True):
        if across == 1 or side >= smallest:
            tiles += _showing(image, _grid(panel, across, budget - len(tiles)))
    return tiles


def _grid(panel: Part, across: int, budget: int) -> list[Part]:
    """So many tiles across the shorter side, or none if that is no use or costs too much."""
    left, top, right, bottom = panel
    breadth, length = _sides(panel)
    span = length / breadth * _reach(across)  # in square tiles
    along = min(round((span - OVERLAP) / (1 - OVERLAP)), budget // across)
    if along < max(2, across) or (span <= MAX_ASPECT and across == 1):
        return []
    if span / _reach(along) > MAX_ASPECT and across > 1:
        return []
    columns, rows = (along, across) if right - left == length else (across, along)
    xs, ys = _spans(left, right, columns), _spans(top, bottom, rows)
    return [(x[0], y[0], x[1], y[1]) for y in ys for x in xs]


def _sides(part: Part) -> list[int]:
    """The shorter first."""
    return sorted((part[2] - part[0], part[3] - part[1]))


def _reach(count: int) -> float:
    """The length of a row of overlapping tiles, in tiles."""
    return count - (count - 1) * OVERLAP


def _spans(start: int, stop: int, count: int) -> list[tuple[int, int]]:
    side = math.ceil((stop - start) / _reach(count))
    return [(round(each), round(each) + side) for each in np.linspace(start, stop - side, count)]


def _showing(image: Image.Image, parts: list[Part]) -> list[Part]:
    glances = (image.resize((64, 64), Image.Resampling.NEAREST, part) for part in parts)
    deviations = (np.asarray(glance.convert("L")).std() for glance in glances)
    return [part for part, deviation in zip(parts, deviations, strict=True) if deviation >= BLANK]


def _area(part: Part) -> int:
    return (part[2] - part[0]) * (part[3] - part[1])
