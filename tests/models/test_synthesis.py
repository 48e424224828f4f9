import io
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageChops, ImageDraw
from scipy.optimize import minimize

from benchmarks.faces_edits import lit
from benchmarks.synthesis_baseline import DirectFinder
from models.faces.alignment import Frame, usual_landmarks, warp
from models.faces.detector import Detector
from models.pictures.decoding import decode
from models.synthesis import fusion
from models.synthesis.frame import FRAME, framed
from models.synthesis.network import LARGE, SMALL, MarkovNetwork, Method
from models.synthesis.paper import is_drawn, on_white
from models.synthesis.patches import Grid, PatchFinder
from models.synthesis.solver import onto_simplex, solve, weight_field
from models.weights import Places
from tests.faces import PORTRAIT_EYES, detector_file, portrait, sketch_of, warped


def in_frame(frame: Frame = FRAME) -> Image.Image:
    matrix = frame.placing(usual_landmarks(PORTRAIT_EYES))
    return Image.fromarray(warp(portrait(), matrix, (frame.width, frame.height), colour=True))


@pytest.fixture(scope="module")
def pairs():
    photos = [warped(in_frame(), person, 3, cells=10) for person in range(9)]
    return np.stack(photos), np.stack([on_white(np.asarray(sketch_of(each))) for each in photos])


def gap(these, those):
    return np.abs(these.astype(float) - those).mean()


def objective(weights, targets, candidates, partners, smoothness, ridge):
    """As the method states it, patch by patch."""
    rows, columns, count = candidates.shape[:3]
    weights, half = weights.reshape(rows, columns, count), partners.shape[-1] // 2
    drawn = np.einsum("rck,rckyx->rcyx", weights, partners)
    total = ridge * (weights**2).sum()
    for r, c in product(range(rows), range(columns)):
        total += ((targets[r, c] - weights[r, c] @ candidates[r, c]) ** 2).sum()
        if c + 1 < columns:
            total += smoothness * ((drawn[r, c, :, half:] - drawn[r, c + 1, :, :half]) ** 2).sum()
        if r + 1 < rows:
            total += smoothness * ((drawn[r, c, half:] - drawn[r + 1, c, :half]) ** 2).sum()
    return total


@pytest.mark.parametrize(("smoothness", "ridge"), [(0.25, 0), (0, 0), (2, 0), (0.1, 0.5)])
def test_the_solver_reaches_the_optimum_of_a_reference_qp_solver(smoothness, ridge):
    random, shape = np.random.default_rng(1), (3, 2, 5)
    patches = [random.random(each) for each in ((3, 2, 8), (*shape, 8), (*shape, 4, 4))]
    problem = (*patches, smoothness, ridge)
    reference = minimize(
        objective,
        np.full(30, 1 / 5),
        problem,
        "SLSQP",
        bounds=[(0, 1)] * 30,
        constraints={"type": "eq", "fun": lambda each: each.reshape(6, 5).sum(axis=1) - 1},
        options={"ftol": 1e-11, "maxiter": 500},
    )
    assert reference.success
    assert (reference.x < 1e-8).any(), "no bound is active, so this would be mere least squares"

    field = weight_field(*(each.astype(np.float32) for each in patches), smoothness, ridge)
    weights = solve(field, 500)
    assert weights.min() >= 0
    assert weights.sum(axis=-1) == pytest.approx(1, abs=1e-5)
    assert objective(weights, *problem) == pytest.approx(reference.fun, rel=1e-5)
    assert weights.ravel() == pytest.approx(reference.x, abs=2e-3)


def test_the_networks_few_iterations_draw_what_many_would(pairs, monkeypatch):
    network = MarkovNetwork(pairs[0][1:], pairs[1][1:], Method(pencil=False))
    quick = network.redraw(pairs[0][0])
    monkeypatch.setattr("models.synthesis.network.ITERATIONS", 300)
    converged = network.redraw(pairs[0][0])
    monkeypatch.setattr("models.synthesis.network.ITERATIONS", 0)
    assert gap(quick, converged) < 0.1 < 1 < gap(network.redraw(pairs[0][0]), converged)


@given(arrays(np.float32, st.integers(1, 8), elements=st.floats(-4, 4, width=32)))
def test_a_projection_is_the_nearest_point_of_the_simplex(point):
    nearest = onto_simplex(point)
    assert nearest.min() >= 0
    assert nearest.sum() == pytest.approx(1, abs=1e-5)
    # No corner lies at an acute angle to the way back.
    assert ((np.eye(len(point)) - nearest) @ (point - nearest)).max() <= 1e-4


@pytest.mark.parametrize("grid", [Grid(20, 15, 5, 4), Grid(19, 14, 3, 6)])
def test_patches_join_into_the_picture_that_they_were_cut_from(grid):
    size = grid.height + 2 * grid.margin, grid.width + 2 * grid.margin, 3
    picture, inner = np.random.default_rng(0).random(size), slice(grid.margin, -grid.margin)
    assert grid.join(grid.cut(picture)) == pytest.approx(picture[inner, inner], abs=1e-5)


@pytest.mark.parametrize(("cell", "reach", "without"), [(5, 3, []), (3, 2, [0, 4]), (3, 0, [])])
def test_the_batched_search_finds_what_a_direct_one_does(cell, reach, without):
    grid = Grid(20, 16, cell, 7)
    faces = np.random.default_rng(0).integers(-100, 100, (8, 34, 30, 3), np.int8)
    found = []
    for kind in (PatchFinder, DirectFinder):
        places = kind(faces[1:], grid, reach).nearest(faces[0].astype(np.float32), 3, without)
        found.append(np.take_along_axis(places, places[:1].argsort(), axis=-1))
    assert np.array_equal(*found)
    assert not np.isin(found[0][0], without).any()


@pytest.mark.parametrize("scales", [(LARGE,), (SMALL,), (LARGE, SMALL)])
@pytest.mark.parametrize("direction", [1, -1], ids=["to sketch", "to photo"])
def test_a_new_face_is_redrawn_nearer_than_any_training_face_or_their_mean(
    pairs, scales, direction
):
    sources, partners = pairs[::direction]
    drawn = MarkovNetwork(sources[1:], partners[1:], Method(scales)).redraw(sources[0])
    assert (drawn.shape, drawn.dtype) == (partners[0].shape, np.uint8)
    rivals = [*partners[1:], partners[1:].mean(axis=0)]
    assert gap(drawn, partners[0]) < 0.85 * min(gap(each, partners[0]) for each in rivals)


def test_a_pair_that_is_left_out_has_no_say(pairs):
    photos, sketches = pairs
    spoilt, method = np.concatenate([255 - sketches[:1], sketches[1:]]), Method()
    drawn = [
        MarkovNetwork(photos, each, method).redraw(photos[0], 0) for each in (sketches, spoilt)
    ]
    assert np.array_equal(*drawn)


def test_a_line_that_no_training_face_has_is_traced(pairs):
    photos, sketches = pairs
    ImageDraw.Draw(scarred := Image.fromarray(photos[0])).line((62, 160, 82, 150), "black", 2)
    line = (np.asarray(scarred) != photos[0]).any(axis=-1)
    plain, traced = (
        MarkovNetwork(photos[1:], sketches[1:], Method(pencil=pencil)).redraw(np.asarray(scarred))
        for pencil in (False, True)
    )
    assert traced[line].mean() < 0.5 * plain[line].mean()


def test_a_drawing_is_told_from_a_photo_on_any_paper_and_in_shadow():
    photo, sketch = in_frame(), sketch_of(in_frame())
    tinted = ImageChops.multiply(sketch, Image.new("RGB", sketch.size, (230, 210, 160)))
    shaded = lit(sketch, None, np.random.default_rng(0))
    assert not is_drawn(np.asarray(photo))
    assert not is_drawn(np.asarray(photo.convert("L").convert("RGB")))
    for each in (sketch, tinted, shaded):
        assert is_drawn(np.asarray(each))
        assert gap(on_white(np.asarray(each)), on_white(np.asarray(sketch))) < 10


@pytest.mark.parametrize(("shift", "stays"), [(0, True), (4, True), (20, False)])
def test_a_face_that_arrives_in_the_frame_stays_in_it(tmp_path, shift, stays):
    image = in_frame(Frame(200, 250, (75, 125 + shift, 125, 125 + shift)))
    image.save(file := io.BytesIO(), "PNG")
    face = framed(Detector(Places(tmp_path, face_detector=detector_file())), decode(file))
    assert np.array_equal(face, image) == stays
    assert stays or gap(face, np.asarray(in_frame())) < gap(face, np.asarray(image)) / 2


def test_features_follow_a_part_that_has_moved_and_geometry_notices(pairs):
    sketch, stranger = pairs[1][:2]
    long_faced = np.vstack([sketch[:160], sketch[154:-6]])
    faces = [sketch, np.roll(sketch, 4, axis=1), long_faced, stranger]
    parts = np.stack([fusion.parts_in_place(fusion.feature_map(each)) for each in faces])
    geometry, features = fusion.compare_parts(fusion.feature_map(sketch), parts)
    assert geometry[:2] == pytest.approx(1)
    assert geometry[2] < 0.8
    assert features[:2] == pytest.approx(1, abs=0.01)
    assert features[2] > 0.9 > features[3]
