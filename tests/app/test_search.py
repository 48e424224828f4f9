"""Ways of asking and of narrowing."""

import io
import itertools
import unicodedata

import pytest
from PIL import Image, ImageOps

from app.catalog.annotations import Annotations
from app.catalog.images import annotate_image
from app.errors import NotFound, Refusal
from app.search.duplicates import duplicate_groups
from app.search.filters import Filter
from models.errors import PictureError, QueryError
from tests.pictures import cartoon, encoded, ink, png, scene

pytestmark = pytest.mark.on("sqlite", "postgres", "pgvector")

SUBJECTS = [
    "cat",
    "dog",
    "bicycle",
    "house building",
    "red apple",
    "green apple",
    "rocket",
    "guitar",
]
HOUSE = encoded(ImageOps.invert(ink()))


def picture(name):
    return encoded(cartoon(name))


@pytest.fixture
def cartoons(open_library):
    library = (
        open_library().create("siglip2").write({f"{name}.png": picture(name) for name in SUBJECTS})
    )
    library.index()
    return library


@pytest.fixture
def scenes(library, monkeypatch):
    """More pictures than are re-matched, so that rankings have a tail."""
    monkeypatch.setattr(library.service.backbones["resnet18"], "depth", 16)
    library.write(
        {f"{'odd' if seed % 2 else 'odds and evens'}/{seed}.png": png(seed) for seed in range(40)}
    ).index()
    return library


def test_the_ways_of_asking_combine(cartoons):
    ids = {name.removesuffix(".png"): image.id for name, image in cartoons.images().items()}
    pair = Image.new("RGB", (512, 256))
    pair.paste(cartoon("rocket"), (0, 0))
    pair.paste(cartoon("guitar"), (256, 0))
    assert (
        cartoons.names(HOUSE, k=1)
        == cartoons.names(HOUSE, k=1, match="shape")
        == ["house building.png"]
    )
    assert cartoons.names(encoded(pair), box=(256, 0, 512, 256), k=1) == ["guitar.png"]
    assert cartoons.names(text="A Puppy", k=1) == ["dog.png"]
    assert cartoons.names(like=[ids["red apple"]], k=1) == ["green apple.png"]
    assert cartoons.names(like=[ids["red apple"], ids["green apple"]], text="spaceship", k=1) == [
        "rocket.png"
    ]
    assert set(cartoons.names(picture("cat"), picture("guitar"), k=2)) == {"cat.png", "guitar.png"}
    for liked, unliked in itertools.permutations(["cat", "guitar"]):
        less = cartoons.names(
            picture("cat"), picture("guitar"), unlike_pictures=[io.BytesIO(picture(unliked))]
        )
        assert less[0] == f"{liked}.png"
    assert "cat.png" not in cartoons.names(picture("cat"), unlike=[ids["cat"]])


@pytest.mark.parametrize("match", ["subject", "shape"])
def test_a_copy_finds_itself_first_among_near_neighbours(open_library, match):
    faces = [chr(code) for code in range(0x1F600, 0x1F610)]
    names = [unicodedata.name(face) for face in faces]
    library = (
        open_library().create("siglip2").write({f"{name}.png": picture(name) for name in names})
    )
    library.index()
    for name in names[::2]:
        copy = encoded(cartoon(name).resize((170, 170)), "JPEG", quality=60)
        assert library.names(copy, k=1, match=match) == [f"{name}.png"]


def test_a_match_does_not_depend_on_k_or_the_page(scenes):
    whole = scenes.search(png(3), k=1000).matches
    scores = [match.score for match in whole]
    assert (len(whole), scores) == (40, sorted(scores, reverse=True))
    assert scenes.search(png(3), k=1).matches == whole[:1]
    pages, offset = [], 0
    while offset is not None:
        answer = scenes.search(png(3), k=8, offset=offset)
        pages, offset = pages + answer.matches, answer.next_offset
    assert pages == whole
    assert scenes.search(png(3), k=1000, min_score=scores[9]).matches == whole[:10]


def test_uploads_one_at_a_time_rank_as_a_folder_does(scenes, open_library, tmp_path):
    uploaded = open_library(data=tmp_path / "other", database_url=None, engine="faiss").create()
    for name in reversed(scenes.images()):
        uploaded.upload(name, (scenes.folder / name).read_bytes())
        uploaded.search(like=[1])
    assert uploaded.names(png(99), k=40) == scenes.names(png(99), k=40)


def test_filters_return_all_that_match_however_poorly_they_rank(scenes):
    def narrowed(*arguments):
        return set(scenes.names(png(3), k=30, filter=Filter.parse(*arguments)))

    assert narrowed("", ["last"], []) == set()
    worst = scenes.search(png(3), k=40).matches[-1].image
    metadata = {"year": 1998, "by": {"name": "A=B"}, "inks": ["red", "blue"], "done": True}
    annotate_image(
        scenes.service, "default", worst.id, Annotations(tags=["last", "x"], metadata=metadata)
    )
    assert (
        narrowed("", ["last"], [])
        == narrowed("", ["x"], ["year=1998", "by.name=A=B", "inks=red", "done=true"])
        == {worst.name}
    )
    assert (
        narrowed("", ["last", "other"], [])
        == narrowed("", [], ["year=199"])
        == narrowed("od%", [], [])
        == set()
    )
    assert narrowed("/odd/", [], []) == {f"odd/{seed}.png" for seed in range(1, 40, 2)}


def test_near_duplicates_are_grouped_and_collapse_to_their_best(cartoons):
    cartoons.upload("small cat.jpg", encoded(cartoon("cat").resize((200, 200)), "JPEG", quality=80))
    cartoons.upload("same cat.png", picture("cat"))
    cartoons.upload("dog.webp", encoded(cartoon("dog"), "WEBP"))
    groups = duplicate_groups(cartoons.service, "default", 0, 10).groups
    assert [[image.name for image in group] for group in groups] == [
        ["cat.png", "small cat.jpg", "same cat.png"],
        ["dog.png", "dog.webp"],
    ]
    collapsed = cartoons.names(picture("cat"), collapse=True)
    assert (collapsed[0], len(collapsed)) == ("cat.png", len(SUBJECTS))


@pytest.mark.parametrize(
    ("pictures", "options", "error", "reason"),
    [
        ([], {}, Refusal, "something to search for"),
        ([encoded(Image.new("RGBA", (50, 50)))], {}, Refusal, "blank"),
        ([], {"text": "cat"}, QueryError, "resnet18 takes no text"),
        ([], {"like": [99]}, NotFound, "no searchable image 99"),
        ([png(1)], {"box": (200, 0, 300, 50)}, PictureError, "holds no part of the 96×96 picture"),
        ([png(1)], {"box": (0, 0, float("nan"), 50)}, PictureError, "holds no part"),
        ([png(1), png(2)], {"box": (0, 0, 9, 9)}, Refusal, "exactly one image"),
        ([png(1)] * 17, {}, Refusal, "at most 16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_asked_says_why(library, pictures, options, error, reason):
    with pytest.raises(error, match=reason):
        library.search(*pictures, **options)


@pytest.mark.parametrize("size", [(1, 1), (790, 37_000), (3000, 2)])
def test_extreme_shapes_are_indexed(library, size):
    library.write({"a.png": encoded(scene(1).resize(size), compress_level=1)}).index()
    assert [
        (match.image.width, match.image.height)
        for match in library.search(png(1), match="shape").matches
    ] == [size]
