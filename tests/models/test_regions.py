import io

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageDraw, ImageFont, ImageOps

from app.service import open_backbones
from app.settings import Settings
from benchmarks.fragments import (
    EDITS,
    cartoon_page,
    collage,
    derived_page,
    edited_crop,
    iou,
    line_art,
)
from index import words
from models.backbones.base import Candidates, FindsFragments, Query
from models.pictures.decoding import Picture, decode
from models.regions import marks
from models.regions.backbone import RegionsBackbone
from models.regions.features import find_features
from models.regions.tiles import choose_parts

PHOTOS = ("astronaut", "chelsea", "coffee", "rocket", "camera", "coins")


def photo(name):
    return Image.fromarray(getattr(skimage.data, name)()).convert("RGB")


def picture(image):
    return Picture(image, image, *image.size)


def lettered(image):
    sheet = image.resize((400, 400))
    font = ImageFont.load_default(36)
    for y, text in ((40, "ONE DOES NOT SIMPLY"), (360, "SEARCH FOR A PANEL")):
        ImageDraw.Draw(sheet).text(
            (200, y), text, "white", font, "mm", stroke_width=3, stroke_fill="black"
        )
    return sheet


class Gallery:
    """The cascade that the service runs, without its database."""

    def __init__(self, backbone, descriptions):
        self.backbone, self.descriptions = backbone, descriptions
        self.names, self.words = list(descriptions), words.WordIndex()
        for id_, description in enumerate(descriptions.values()):
            codes = description[backbone.word_channel].vectors
            self.words.put(np.full(len(codes), id_), codes)

    def find(self, example):
        """(name, fragment), the strongest first."""
        if isinstance(example, Image.Image):
            (example,) = self.backbone.describe_query([picture(example)])
        query = Query([example])
        ids = self.words.search(self.backbone.codes(query), self.backbone.verify_depth)
        names = [self.names[id_] for id_ in ids]

        def detail(channel, rows):
            return [self.descriptions[names[row]][channel] for row in rows]

        fragments = self.backbone.verify(
            query, Candidates(np.zeros((len(ids), 1)), np.zeros(len(ids), int), detail)
        )
        found = [pair for pair in zip(names, fragments, strict=True) if pair[1]]
        return sorted(found, key=lambda pair: -pair[1].strength)


@pytest.fixture(scope="module")
def backbone():
    return RegionsBackbone(open_backbones(Settings())["siglip2"])


@pytest.fixture(scope="module")
def pages():
    return {
        "cartoon": cartoon_page(1),
        "line art": line_art(cartoon_page(2)),
        "photos": collage([photo(name) for name in PHOTOS[:4]], 2, 12, cell=450)[0],
        "cat": photo("chelsea"),
        "lettered": lettered(photo("camera")),
    }


@pytest.fixture(scope="module")
def gallery(backbone, pages):
    described = backbone.describe([picture(page) for page in pages.values()], urgent=False)
    return Gallery(backbone, dict(zip(pages, described, strict=True)))


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("name", ["cartoon", "line art", "photos"])
def test_an_edited_crop_finds_its_page_and_its_place(gallery, pages, name, edit):
    crop, box = edited_crop(pages[name], edit, seed=list(EDITS).index(edit))
    fragment = dict(gallery.find(crop))[name]
    assert iou(fragment.box, box) >= 0.6
    assert 0 < fragment.strength <= 1


def test_pictures_from_elsewhere_are_not_verified(gallery):
    page = cartoon_page(3)
    crops = [edited_crop(each, "plain", 0)[0] for each in (page, line_art(page))]
    assert [gallery.find(each) for each in (*crops, page, photo("brick"))] == [[]] * 4


def test_shared_lettering_is_no_copy_and_hides_none(gallery):
    assert gallery.find(lettered(photo("coins"))) == []
    assert [name for name, _ in gallery.find(lettered(photo("astronaut")))] == ["photos"]


def test_a_whole_copy_beats_a_page_that_holds_it(gallery, pages):
    (first, fragment), (second, _) = gallery.find(ImageOps.scale(pages["cat"], 0.6))
    assert (first, second) == ("cat", "photos")
    assert iou(fragment.box, (0, 0, *pages["cat"].size)) > 0.95


def test_a_stored_description_serves_as_a_query(gallery):
    assert [name for name, _ in gallery.find(gallery.descriptions["cartoon"])] == ["cartoon"]


def test_only_a_single_picture_is_looked_up(backbone, gallery):
    cat = gallery.descriptions["cat"]
    assert isinstance(backbone, FindsFragments)
    for query in (Query(text=cat), Query([cat, cat]), Query([cat], [cat]), Query([cat], text=cat)):
        assert backbone.codes(query) is None
        assert backbone.verify(query, Candidates(np.zeros((2, 1)), np.zeros(2, int), None)) == [
            None,
            None,
        ]


def test_a_page_is_described_whole_and_in_parts_within_its_budget(gallery, pages):
    description = gallery.descriptions["cartoon"]
    subject = description["subject"]
    assert len(subject.vectors) == len(subject.boxes) > 5
    assert subject.boxes[0].tolist() == [0, 0, *pages["cartoon"].size]
    assert sum(channel.vectors.nbytes for channel in description.values()) < 150_000


def test_a_small_picture_has_the_inner_vector_and_no_other(backbone):
    small = picture(photo("coffee").resize((256, 256)))
    (plain,), (wrapped,) = (each.describe([small], False) for each in (backbone.inner, backbone))
    assert np.array_equal(wrapped["subject"].vectors, plain["subject"].vectors)
    assert backbone.fingerprint != backbone.inner.fingerprint


@pytest.mark.parametrize("gutter", [0, 10])
def test_a_collage_is_cut_into_its_pictures(gutter):
    sheet, boxes = collage([photo(name) for name in PHOTOS], 3, gutter)
    panels, _ = choose_parts(picture(sheet))
    assert all(max(iou(box, panel) for panel in panels) > 0.8 for box in boxes)


def test_a_screen_of_a_tall_strip_is_placed_in_the_original(backbone, pages):
    strip = Image.new("RGB", (790, 37_000), "white")
    for top, name in ((500, "photos"), (30_000, "cartoon")):
        strip.paste(pages[name].resize((790, 1100)), (0, top))
    file = io.BytesIO()
    strip.save(file, "JPEG")
    (description,) = backbone.describe([decode(file, side=backbone.side)], urgent=False)
    screen = 0, 30_100, 790, 30_900
    ((_, fragment),) = Gallery(backbone, {"strip": description}).find(strip.crop(screen))
    assert iou(fragment.box, screen) > 0.8
    assert any(iou(box, screen) > 0.1 for box in description["subject"].boxes[1:])


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (5000, 2), (30, 30), (500, 500)])
@pytest.mark.parametrize("levels", [1, 256])
def test_blank_noisy_and_narrow_pictures_do_no_harm(backbone, gallery, size, levels):
    pixels = np.random.default_rng(0).integers(levels, size=(*size, 3), dtype=np.uint8)
    (description,) = backbone.describe([picture(Image.fromarray(pixels))], urgent=False)
    assert gallery.find(Image.fromarray(pixels)) == gallery.find(description) == []


def test_mirrored_features_are_those_of_the_mirror_image():
    grey = np.asarray(photo("camera").convert("L").resize((257, 257)))
    derived = find_features(grey, 100).mirrored()
    real = find_features(np.ascontiguousarray(grey[:, ::-1]), 5000)
    cosines = derived.descriptors @ real.descriptors.T
    assert np.median(cosines.max(axis=1)) > 0.99
    assert (
        np.median(np.cos(np.radians(derived.angles - real.angles[cosines.argmax(axis=1)]))) > 0.99
    )


def test_the_index_reads_the_rows_that_the_model_writes():
    assert marks.CODE == words.CODE


def test_derived_pages_hold_no_copy(backbone, gallery, pages):
    real = [gallery.descriptions[name] for name in ("cartoon", "line art")]
    derived = Gallery(backbone, {seed: derived_page(real, seed) for seed in range(10)})
    assert derived.find(edited_crop(pages["cartoon"], "plain", 0)[0]) == []
