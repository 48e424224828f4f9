"""However a picture is saved, it decodes as its clean copy does."""

import base64
import io
import struct
import sys
import zipfile
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps
from psd_tools import PSDImage

from models.errors import PictureError, SetupError
from models.pictures.decoding import UPRIGHT, decode
from models.pictures.ink import tidy
from models.pictures.pages import count_pages
from tests.pictures import cartoon, cartoon_svg, comic, cutout, encoded, ink, png, scene, zipped

CAT = cartoon("cat")
GREY = CAT.convert("L")
PROLOGUE = b'\xef\xbb\xbf<?xml version="1.0"?>\n<!-- a > b -->\n<!DOCTYPE svg [<!ENTITY a "b">]>'
BEST = {"JPEG": {"quality": 95, "subsampling": 0}, "PDF": {"quality": 95, "subsampling": 0}}
WHITE = Image.new("RGB", CAT.size, "white")


def read(content, **options):
    return decode(io.BytesIO(content), **options)


def difference(one, other):
    one, other = (
        np.asarray(each.convert("RGB").resize((64, 64), Image.Resampling.BOX), float)
        for each in (one, other)
    )
    return np.abs(one - other).mean()


def saved_by(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def hiding_colours():
    pixels = np.array(cutout("cat"))
    pixels[pixels[..., 3] == 0, :3] = (200, 0, 120)
    return Image.fromarray(pixels)


def swapped_primaries():
    """An sRGB profile whose red and blue have changed places."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def animation(format):
    return encoded(WHITE, format, save_all=True, append_images=[CAT, cartoon("dog")], duration=100)


def deep_grey():
    return Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)


IN_COLOUR = {
    **{
        name: encoded(CAT, name)
        for name in ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP", "PDF")
    },
    "progressive JPEG": encoded(CAT, "JPEG", progressive=True),
    "JPEG with damaged EXIF": encoded(CAT, "JPEG", exif=b"Exif\0\0MM\0*\xff\xff\xff\xff"),
    "HEIC": saved_by(pillow_heif.from_pillow(CAT)),
    "PSD": saved_by(PSDImage.frompil(CAT)),
    "PSD with transparency": saved_by(PSDImage.frompil(cutout("cat"))),
    "Krita": zipped({"mimetype": "application/x-krita", "mergedimage.png": encoded(cutout("cat"))}),
    "OpenRaster": zipped({"mergedimage.png": encoded(CAT), "mimetype": "image/openraster"}),
    "SVG": cartoon_svg("cat"),
    "SVG with a prologue": PROLOGUE + cartoon_svg("cat"),
    "SVG in UTF-16": cartoon_svg("cat").decode().encode("utf-16"),
    "SVG in centimetres": cartoon_svg("cat").replace(b"<svg", b'<svg width="5cm" height="5cm"'),
    "palette": encoded(CAT.quantize()),
    "palette with transparency": encoded(cutout("cat").quantize()),
    "colours under transparency": encoded(hiding_colours()),
    "CMYK JPEG": encoded(CAT.convert("CMYK"), "JPEG"),
    "CMYK TIFF": encoded(CAT.convert("CMYK"), "TIFF"),
    "Lab TIFF": encoded(CAT.convert("LAB"), "TIFF"),
    "colour profile": encoded(
        Image.merge("RGB", CAT.split()[::-1]), icc_profile=swapped_primaries()
    ),
    "damaged colour profile": encoded(CAT, icc_profile=b"not a profile"),
    **{f"{name} that opens blank": animation(name) for name in ("GIF", "PNG", "WEBP")},
}
IN_GREY = {
    "grey": encoded(GREY),
    "grey with alpha": encoded(cutout("cat").convert("LA")),
    "1-bit": encoded(GREY.resize((1800, 1800)).convert("1")),
    "16-bit PNG": encoded(deep_grey()),
    "16-bit TIFF": encoded(deep_grey(), "TIFF"),
    "float TIFF": encoded(Image.fromarray(np.asarray(GREY, np.float32) / 255), "TIFF"),
}


@pytest.mark.parametrize("form", [*IN_COLOUR, *IN_GREY])
def test_a_saved_picture_looks_like_its_clean_copy(form):
    picture = read((IN_COLOUR | IN_GREY)[form])
    assert picture.image.mode == "RGB"
    assert difference(picture.image, CAT if form in IN_COLOUR else GREY) < 1.5


@pytest.mark.parametrize("colour", ["black", "#444", "white", "#f5f0dc", "yellow"])
def test_ink_of_any_shade_on_transparency_is_the_same_drawing(colour):
    strokes = Image.new("RGB", ink().size, colour)
    strokes.putalpha(ink())
    seen = tidy(read(encoded(strokes)).subject)
    assert difference(seen, tidy(ImageOps.invert(ink()).convert("RGB"))) < 2


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright_and_boxes_follow(format, orientation):
    upright = scene(1, (120, 80))
    undo = {6: UPRIGHT[8], 8: UPRIGHT[6]}.get(orientation, UPRIGHT.get(orientation))
    exif = Image.Exif()
    exif[274] = orientation
    content = encoded(
        upright if undo is None else upright.transpose(undo),
        format,
        exif=exif,
        **BEST.get(format, {}),
    )
    picture = read(content)
    assert (picture.width, picture.height) == (120, 80)
    assert difference(picture.image, upright) < 6
    assert difference(read(content, box=(10, 20, 70, 50)).image, upright.crop((10, 20, 70, 50))) < 8


@pytest.mark.parametrize("size", [(790, 37_000), (1, 1), (1, 5000), (5000, 3)])
def test_extreme_shapes_keep_their_size(size):
    picture = read(encoded(scene(2).resize(size), compress_level=1))
    assert (picture.width, picture.height) == size
    assert picture.image.width * picture.image.height <= 1000**2


def test_a_small_drawing_on_a_large_canvas_is_seen_close_up():
    canvas = Image.new("L", (4000, 3000), 255)
    canvas.paste(ImageOps.invert(ink()), (3600, 100))
    picture = read(encoded(canvas))
    assert not picture.is_blank
    assert difference(tidy(picture.subject), tidy(ImageOps.invert(ink()).convert("RGB"))) < 2


@pytest.mark.parametrize(
    "blank", [WHITE, Image.new("RGBA", (9, 9)), Image.new("RGB", (1, 1), "red")]
)
def test_blank_pictures_are_known(blank):
    assert read(encoded(blank)).is_blank


def png_claiming(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + png(1)[24:29]
    return png(1)[:12] + header + struct.pack(">I", zlib.crc32(header)) + png(1)[33:]


def svg_showing(target):
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        'viewBox="0 0 9 9">'
        f'<image width="9" height="9" href="{target}"/><image width="9" height="9" '
        f'xlink:href="{target}"/>'
        f'<filter id="f"><feImage href="{target}"/></filter><rect width="9" height="9" '
        'filter="url(#f)"/></svg>'
    ).encode()


def embedded(media_type, content):
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


HUGE = png_claiming(25_000, 20_000)


@pytest.mark.parametrize(
    "content",
    [
        HUGE,
        zipped({"1.png": HUGE}),
        zipped({"mimetype": "image/openraster", "mergedimage.png": HUGE}),
        svg_showing(embedded("image/png", HUGE)),
    ],
    ids=["PNG", "CBZ", "OpenRaster", "SVG"],
)
def test_500_megapixels_are_refused_from_the_header(content):
    with pytest.raises(SetupError, match="25000×20000 pixels, over the limit of 200 megapixels"):
        read(content)


def test_a_100_megapixel_scan_is_read():
    picture = read(encoded(GREY.resize((10_000, 10_000)), "TIFF"))
    assert difference(picture.image, GREY) < 1.5


def test_an_svg_shows_what_it_embeds_and_nothing_from_outside(tmp_path, monkeypatch):
    (tmp_path / "private.png").write_bytes(png(1))
    monkeypatch.chdir(tmp_path)
    assert not read(svg_showing(embedded("image/png", png(1)))).is_blank
    for target in (tmp_path / "private.png", (tmp_path / "private.png").as_uri(), "private.png"):
        assert read(svg_showing(target)).is_blank
        assert read(svg_showing(embedded("image/svg+xml", svg_showing(target)))).is_blank


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"BMW is a word", "not a picture"),
        (b"<html><svg></svg></html>", "not a picture"),
        (zipped({"notes.txt": "a"}), "not a picture"),
        (IN_COLOUR["JPEG"][:2000], "JPEG file is damaged"),
        (IN_COLOUR["PNG"][:2000], "PNG file is damaged"),
        (IN_COLOUR["PDF"][:2000], "PDF file is damaged"),
        (b"<svg><g></svg>", "SVG file is damaged"),
        (zipped({"1.png": comic(1)}), "page is not a picture"),
        (zipped({"1.png": png(1)}, zipfile.ZIP_BZIP2), "unusual compression"),
        (zipped({f"{number}.png": b"" for number in range(5001)}), "over 5000 pages"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_their_cause(content, reason):
    with pytest.raises(PictureError, match=reason):
        read(content)


def test_heic_without_its_extra_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(SetupError, match="heic extra"):
        read(IN_COLOUR["HEIC"])


@settings(max_examples=250)
@given(st.sampled_from(sorted(IN_COLOUR)), st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_damage_gives_a_picture_or_a_reason(tmp_path, form, place, noise):
    content = IN_COLOUR[form][:place] + noise + IN_COLOUR[form][place + len(noise) :]
    (tmp_path / "picture").write_bytes(content)  # a real file fails in ways that a buffer does not
    try:
        with (tmp_path / "picture").open("rb") as file:
            assert decode(file, max_pixels=4_000_000).image.mode == "RGB"
    except PictureError as error:
        assert str(error)


@pytest.mark.parametrize("container", ["CBZ", "PDF", "TIFF"])
def test_pages_come_in_reading_order(container):
    pages = [scene(seed) for seed in range(11)]
    if container == "CBZ":
        members = {f"Page {number}.PNG": png(number) for number in reversed(range(11))}
        content = zipped(members | {"ComicInfo.xml": "<a/>", "__MACOSX/._Page 1.PNG": "fork"})
    else:
        content = encoded(
            pages[0], container, save_all=True, append_images=pages[1:], **BEST.get(container, {})
        )
    assert count_pages(io.BytesIO(content)) == 11
    assert all(
        difference(read(content, page=number).image, page) < 6
        for number, page in enumerate(pages, start=1)
    )
    with pytest.raises(PictureError, match="no page 12"):
        read(content, page=12)


def test_plain_pictures_have_no_pages():
    assert [
        count_pages(io.BytesIO(IN_COLOUR[form]))
        for form in ("TIFF", "GIF that opens blank", "Krita")
    ] == [0, 0, 0]
