"""Finding and aligning faces, and the measures that compare them."""

import io
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from app.service import open_backbones
from app.settings import Settings
from models.errors import ModelError, PictureError
from models.faces import cca, dogogh, strokes
from models.faces.alignment import USUAL, Face, Frame, align, moved, similarity, usual_landmarks
from models.faces.detector import DIGEST, FILE, Detector
from models.faces.finding import SIDE, find_faces
from models.faces.records import RECORDS
from models.pictures.decoding import decode
from models.ranking.rematch import unit
from models.weights import Places
from tests.faces import PORTRAIT_EYES, detector_file, portrait, sketch_of, warped
from tests.pictures import cartoon, encoded, scene

EYES = np.reshape(PORTRAIT_EYES, (2, 2))
NAMES = [record.name for record in RECORDS]
GOLDEN = {
    "face": ("a3fa9de4152f5467", [1.11, -1.67, -0.24, 0.46, 0.18, -1.13, 0.91, -0.47]),
    "face-dogogh": ("264effa4b069f5ee", [-0.22, 1.98, -0.86, -0.87, 0.34, -0.88, 1.24, 0.83]),
    "face-cascade": ("e39b33d596fb987c", [-0.22, 1.98, -0.86, -0.87, 0.34, -0.88, 1.24, 0.83]),
    "face-cca": ("24d0e77209cfbffe", [-1.02, 0.17, -0.66, -0.16, -0.61, -0.43, -0.17, -1.61]),
}


@pytest.fixture(scope="module")
def shelf():
    return open_backbones(Settings(face_detector=detector_file()))


@pytest.fixture(scope="module")
def detector(shelf):
    return shelf["face"].detector


def picture(image, box=None, eyes=None):
    return replace(decode(io.BytesIO(encoded(image, "BMP")), box=box, side=SIDE), eyes=eyes)


def aligned(image, frame):
    face = Face(usual_landmarks(PORTRAIT_EYES), 1, (0, 0, 1, 1))
    return align(picture(image), face, frame, colour=frame is strokes.FRAME)


@pytest.mark.parametrize(
    ("angle", "scale"), [(0, 1), (0, 0.5), (15, 1), (-15, 5), (45, 2), (90, 1), (180, 1)]
)
@pytest.mark.parametrize("medium", [lambda photo: photo, sketch_of], ids=["photo", "sketch"])
def test_the_eyes_are_found_on_a_turned_and_scaled_sheet(detector, medium, angle, scale):
    sheet = Image.new("RGB", (450, 450), "white")
    sheet.paste(medium(portrait()), (100, 100))
    sheet = sheet.rotate(angle, Image.Resampling.BICUBIC).resize((round(450 * scale),) * 2)
    expected = scale * (((EYES - 125) @ (1, 1j)) * np.exp(-1j * math.radians(angle)) + 225 + 225j)
    (face,) = find_faces(detector, picture(sheet))
    assert abs(face.landmarks[:2] @ (1, 1j) - expected).max() < 4 * max(scale, 1)


def test_several_faces_come_largest_first_and_a_box_chooses_one(detector):
    group = Image.new("RGB", (1400, 700), "grey")
    for scale, left in ((1, 0), (2, 300), (0.6, 1000)):
        group.paste(portrait().resize((round(250 * scale), round(260 * scale))), (left, 0))
    faces = find_faces(detector, picture(group))
    assert [face.eyes[0] for face in faces] == pytest.approx([507, 103.5, 1062], abs=6)
    assert find_faces(detector, picture(group), limit=1)[0].eyes == faces[0].eyes
    (chosen,) = find_faces(detector, picture(group, box=(950, 0, 1250, 200)))
    assert chosen.eyes == pytest.approx(faces[2].eyes, abs=2)


@pytest.mark.parametrize("image", [cartoon("bicycle"), scene(1), Image.new("RGB", (1, 1))])
def test_what_has_no_face_says_so(detector, image):
    with pytest.raises(PictureError, match="no face"):
        find_faces(detector, picture(image))


def test_given_eyes_are_kept_in_either_order_and_either_way_up(detector):
    eyes = (105, 100, 144, 105)
    for order in (eyes, eyes[2:] + eyes[:2]):
        assert find_faces(detector, picture(portrait(), eyes=order))[0].eyes == eyes
    (face,) = find_faces(detector, picture(portrait().rotate(180), eyes=(104, 156, 146, 158)))
    assert face.eyes == (146, 158, 104, 156)
    (face,) = find_faces(detector, picture(cartoon("bicycle"), eyes=eyes))
    assert (face.eyes, face.score) == (eyes, 0)


@pytest.mark.parametrize(
    ("eyes", "cause"), [((100, 100, 300, 100), "x from 0 to 250"), ((90, 90, 92, 90), "apart")]
)
def test_impossible_eyes_are_refused(detector, eyes, cause):
    with pytest.raises(PictureError, match=cause):
        find_faces(detector, picture(portrait(), eyes=eyes))


@given(st.floats(-3, 3), st.floats(0.1, 50), st.floats(-999, 999), st.floats(-999, 999))
def test_a_similarity_is_recovered(angle, scale, x, y):
    there = (USUAL @ (1, 1j)) * scale * np.exp(1j * angle) + complex(x, y)
    points = np.column_stack([there.real, there.imag])
    assert moved(similarity(USUAL, points), USUAL) == pytest.approx(points, abs=1e-6)


@pytest.mark.parametrize("scale", [1, 12])
def test_alignment_puts_the_eyes_in_their_places(scale):
    """The larger picture is decoded at a reduced size."""
    eyes, sheet = scale * np.array([(70, 120), (130, 90)]), Image.new("L", (200 * scale,) * 2)
    for x, y in eyes.tolist():
        ImageDraw.Draw(sheet).circle((x, y), 5 * scale, 255)
    face = Face(usual_landmarks(eyes), 1, (0, 0, 1, 1))
    pixels = align(picture(sheet), face, Frame(100, 80, (30, 40, 70, 40)))
    for half, x in zip(np.hsplit(pixels, 2), (30, 20), strict=True):
        centre = [np.average(each, weights=half) for each in np.indices(half.shape)]
        assert centre == pytest.approx([40, x], abs=0.2)


def test_the_detector_comes_from_a_file_or_the_weights_folder(tmp_path):
    (tmp_path / "yunet").mkdir()
    (tmp_path / "yunet" / FILE).write_bytes(detector_file().read_bytes())
    local = Detector(Places(tmp_path, tmp_path))
    assert len(find_faces(local, picture(portrait()))) == 1
    assert local.identity == Detector(Places(tmp_path)).identity == DIGEST
    other = Detector(Places(tmp_path, face_detector=tmp_path / "other.onnx"))
    with pytest.raises(ModelError, match="INKSEEK_FACE_DETECTOR"):
        other.load()
    (tmp_path / "other.onnx").write_bytes(b"not a network")
    with pytest.raises(ModelError, match="not the YuNet face detector"):
        other.load()
    assert other.identity != DIGEST


@pytest.fixture(scope="module")
def patches():
    """Of six people's photos."""
    return np.stack([dogogh.dense_patches(aligned(portrait(n), dogogh.FRAME)) for n in range(6)])


def test_with_radius_zero_the_dynamic_distance_is_the_static_one(patches):
    static = dogogh.static_patches(patches)
    distances = dogogh.static_distances(static[0], static)
    l1 = np.abs(static.astype(int) - static[0]).sum(axis=3).mean(axis=(1, 2))
    assert distances == pytest.approx(l1 / dogogh.FARTHEST)
    assert dogogh.dynamic_distances(static[0], patches, 0) == pytest.approx(distances, abs=1e-6)
    assert (dogogh.dynamic_distances(static[0], patches) <= distances + 1e-6).all()


def test_dynamic_patches_follow_a_part_that_has_moved(patches):
    grey = np.roll(aligned(portrait(), dogogh.FRAME), (4, -8), axis=(0, 1))
    sketch, photo = dogogh.static_patches(dogogh.dense_patches(grey)), patches[:1]
    rigid = dogogh.static_distances(sketch, dogogh.static_patches(photo))
    assert dogogh.dynamic_distances(sketch, photo) < rigid / 4
    own, *others = dogogh.distances_of_interest(grey, patches)
    assert own < min(others) / 2


def test_dogogh_ignores_uneven_light(patches):
    grey = aligned(portrait(), dogogh.FRAME) * np.linspace(0.3, 1, dogogh.FRAME.width)
    dim = dogogh.static_patches(dogogh.dense_patches(grey.astype(np.uint8)))
    own, *others = dogogh.static_distances(dim, dogogh.static_patches(patches))
    assert own < min(others) / 4


def test_points_of_interest_lie_on_edges_and_apart():
    sheet = Image.new("L", (140, 175), 255)
    ImageDraw.Draw(sheet).circle((70, 90), 40, outline=0, width=2)
    points = dogogh.points_of_interest(np.asarray(sheet))
    apart = np.linalg.norm(points[:, None] - points, axis=2)[np.triu_indices(len(points), 1)]
    assert len(points) > 30 and apart.min() >= dogogh.INTEREST_SPACING
    assert np.linalg.norm(points - (90, 70), axis=1) == pytest.approx(39.5, abs=4)


def test_cca_brings_the_two_features_into_agreement():
    grey = Image.fromarray(aligned(portrait(), dogogh.FRAME))
    faces = np.stack([cca.features(np.asarray(warped(grey, n, 3))) for n in range(50)])
    fit = cca.fit(faces[:40])

    def variates(columns):
        """Of one feature alone, for faces that the fit has not seen."""
        only = np.zeros_like(fit["projection"])
        only[columns] = fit["projection"][columns]
        return cca.fused(faces[40:], {**fit, "projection": only})

    agreement = variates(slice(cca.HOG_WIDTH)) @ variates(slice(cca.HOG_WIDTH, None)).T
    assert agreement.argmax(axis=1).tolist() == list(range(10))
    assert agreement.diagonal().min() > 0.5
    assert np.isfinite(cca.fused(faces, cca.fit(np.repeat(faces[:1], 32, axis=0)))).all()


def test_each_part_of_a_stroke_map_moves_its_own_way():
    face = aligned(portrait(), strokes.FRAME)
    top, bottom = np.vsplit(face, 2)
    sheared = np.vstack([np.roll(top, 6, axis=1), np.roll(bottom, -6, axis=1)])
    dense, bent = strokes.dense_map(face), strokes.dense_map(sheared)
    photo = strokes.static_map(dense)[None]
    assert strokes.elastic_scores(dense, photo) == pytest.approx(1)
    assert strokes.elastic_scores(bent, photo) > strokes.elastic_scores(bent, photo, reach=0) + 0.1


def summary(backbone):
    """Eight numbers that move when the description does."""
    (description,) = backbone.describe([picture(portrait())], urgent=False)
    vector = backbone.indexed(description)
    return np.random.default_rng(0).normal(size=(8, len(vector))) @ unit(vector)


@pytest.mark.parametrize("name", NAMES)
def test_descriptions_have_not_drifted(shelf, name):
    """If this fails on purpose, raise the recipe and store the new values."""
    fingerprint, expected = GOLDEN[name]
    assert shelf[name].fingerprint == fingerprint
    assert summary(shelf[name]) == pytest.approx(expected, abs=0.15)
    assert shelf[name].dimension % 2 == 0 and shelf[name].dimension <= 4000


SIDES = st.sampled_from([7, 8, 33, 300, 3000])


@settings(max_examples=25)
@given(st.sampled_from(NAMES), SIDES, SIDES, st.tuples(*[st.floats(0, 1)] * 4), st.booleans())
def test_any_picture_with_any_eyes_is_described_or_refused(shelf, name, width, height, at, blank):
    size = width, min(height, 300)
    image = Image.new("RGB", size, "white") if blank else portrait().resize(size)
    backbone = shelf[name]
    for eyes in (None, tuple(np.multiply(at, 2 * size))):
        (outcome,) = backbone.describe_query([picture(image, eyes=eyes)])
        assert isinstance(outcome, PictureError) or np.isfinite(backbone.indexed(outcome)).all()
