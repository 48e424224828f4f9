"""A strip gets the budget of as many pages as it would fill."""

from PIL import Image

PAGE_ASPECT = 2.5  # a picture up to this long for its breadth is one page
MAX_PAGES = 8  # bounds the cost of the longest strip


def length_in_pages(image: Image.Image) -> float:
    return min(max(1, max(image.size) / min(image.size) / PAGE_ASPECT), MAX_PAGES)
