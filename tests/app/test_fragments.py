"""Collections with regions, through the service."""

import pytest
from PIL import ImageOps

from app.catalog.annotations import Annotations
from app.catalog.images import delete_image
from app.catalog.verify import find_drift
from app.demo import SKETCH
from app.search.filters import Filter
from benchmarks.fragments import cartoon_page, collage, iou
from tests.pictures import cartoon, encoded, png, zipped

pytestmark = pytest.mark.on("sqlite", "postgres")

BOX = (120, 200, 480, 520)
PAGES = [cartoon_page(seed) for seed in range(3)]
CROP = encoded(PAGES[1].crop(BOX).resize((300, 267)), "JPEG")


def verified(library, **options):
    return [
        match.image.title for match in library.search(CROP, **options).matches if match.verified
    ]


def test_a_reindex_with_regions_finds_the_page_and_the_place(library, open_library):
    library.write(
        {
            "book.cbz": zipped({f"{n}.png": encoded(page) for n, page in enumerate(PAGES)}),
            "other.png": png(1),
        }
    ).index()
    assert verified(library) == []
    assert library.reindex(regions=True).state == "done"
    first, *rest = library.search(CROP).matches
    assert (first.image.name, first.image.page, first.verified) == ("book.cbz", 2, True)
    assert iou(first.region, BOX) > 0.9
    assert (
        len(rest),
        any(match.verified or match.score > 1 for match in rest),
        first.score > 1,
    ) == (3, False, True)
    assert library.search(CROP, k=1, offset=1).matches == rest[:1]

    library.service.close()
    assert list(find_drift(library.service)) == []
    assert open_library().search(CROP).matches[0] == first
    next(library.service.data.indexes.iterdir()).unlink()
    assert open_library().search(CROP).matches[0] == first


def test_uploads_filters_and_deletes_hold_for_fragments(open_library):
    library = open_library().create(regions=True)
    assert verified(library) == []
    library.upload("other.png", encoded(PAGES[0]), annotations=Annotations(tags=["other"]))
    library.upload("dot.png", encoded(PAGES[0].resize((1, 1))))
    page = library.upload("page.png", encoded(PAGES[1])).image
    assert verified(library) == verified(library, collapse=True) == ["page.png"]
    assert verified(library, filter=Filter(tags=("other",))) == []
    assert page.id not in [match.image.id for match in library.search(like=[page.id]).matches]
    delete_image(library.service, "default", page.id)
    assert verified(library) == []


@pytest.mark.parametrize("asked", ["picture", "text"])
def test_a_likeness_finds_its_part_of_a_page(open_library, asked):
    library = open_library().create("siglip2", regions=True)
    subjects = ["cat", "rocket", "red apple", "guitar", "bicycle", "house building"]
    sheet, boxes = collage([cartoon(name) for name in subjects], columns=3, gutter=12)
    library.upload("sheet.png", encoded(sheet))
    library.upload("page.png", encoded(PAGES[0]))
    sketch = SKETCH.read_bytes()
    best = (
        library.search(sketch) if asked == "picture" else library.search(text="bicycle")
    ).matches[0]
    assert (best.image.name, best.verified) == ("sheet.png", False)
    left, top, _, _ = boxes[4]
    ink = ImageOps.invert(sheet.crop(boxes[4])).getbbox()
    assert iou(best.region, (left + ink[0], top + ink[1], left + ink[2], top + ink[3])) > 0.7
