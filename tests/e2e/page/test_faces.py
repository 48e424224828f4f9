import base64
from functools import partial

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.e2e.page.visitor import PHONE
from tests.faces import PORTRAIT_EYES, portrait, sketch_of
from tests.pictures import encoded

EYES = np.reshape(PORTRAIT_EYES, (2, 2))
SIZE = portrait().size

# A handle is laid out on its eye, and only then turned aside to become the grip.
RINGS = """(handles) => handles.map((handle) => {
  const { left, top } = handle.offsetParent.getBoundingClientRect();
  const { offsetLeft: x, offsetTop: y, offsetWidth: side } = handle;
  return [left + x + side / 2, top + y + side / 2];
})"""


@pytest.fixture
def people(collection):
    photos = {f"case-{each}/person-{each}.png": encoded(portrait(each)) for each in range(4)}
    collection("people", photos, backbone="face")


def handles(user):
    return user.page.get_by_role("button", name="Eye on the")


def rings(user, over="#frame", size=SIZE):
    """Where the eyes are drawn, in the pixels of the picture beneath them."""
    expect(handles(user)).to_have_count(2)
    box = user[over].bounding_box()
    on_screen = np.array(handles(user).evaluate_all(RINGS))
    return (on_screen - (box["x"], box["y"])) / (box["width"], box["height"]) * size


def grip(user, index):
    box = handles(user).nth(index).bounding_box()
    return np.array((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2))


def eyes_used(user, action):
    """By the search that `action` starts."""
    with user.page.expect_response("**/search") as answer:
        action()
    assert answer.value.ok, answer.value.text()
    user.shown()
    return np.reshape(answer.value.json()["query"]["eyes"], (2, 2))


def test_the_eyes_move_by_mouse_and_keyboard_and_back(visit, private, people, tmp_path):
    sketch_of(portrait()).save(tmp_path / "sketch.png")
    user = visit(private, admin=True)
    user.shown()
    for absent in ("#words", "#match", "#eyes-action"):
        expect(user[absent]).to_be_hidden()
    user.audit("faces-browse")

    Image.new("RGB", SIZE, "white").save(tmp_path / "blank.png")
    user.drop(tmp_path / "blank.png")
    expect(user["#results-error"]).to_contain_text("is blank")
    found = eyes_used(user, lambda: user.drop(tmp_path / "sketch.png"))
    user.sees_first("person-0.png")
    assert found == pytest.approx(EYES, abs=5)
    assert rings(user) == pytest.approx(found, abs=1)
    expect(user["#caution"]).to_contain_text("a lead, not an identification")
    expect(user["#caution"]).to_contain_text("drawn from the photo, not from memory")
    expect(user["#labels"]).to_be_hidden()
    aligned = user.page.get_by_alt_text("The query, aligned")
    automatic = aligned.get_attribute("src")
    user.audit("faces-found")

    scale, start = SIZE[0] / user["#frame"].bounding_box()["width"], grip(user, 1)
    moved = eyes_used(user, lambda: user.drag(start, start + np.array((30, 20))))
    assert moved - found == pytest.approx(scale * np.array([(0, 0), (30, 20)]), abs=1)
    assert rings(user) == pytest.approx(moved, abs=1)
    assert aligned.get_attribute("src") != automatic
    expect(user["#box"]).to_be_hidden()

    nudged = eyes_used(user, lambda: handles(user).first.press("Shift+ArrowUp"))
    assert nudged - moved == pytest.approx(scale * np.array([(0, -20), (0, 0)]), abs=1)
    user.audit("faces-placed")
    assert eyes_used(user, lambda: user.press("Find them automatically")) == pytest.approx(found)
    assert rings(user) == pytest.approx(found, abs=1)
    assert aligned.get_attribute("src") == automatic
    expect(handles(user).first).to_be_focused()

    user.open("person-0.png")
    expect(user["#detail-caution"]).to_be_visible()
    user.audit("faces-detail")


def test_a_finger_places_the_eyes_of_a_drawing_that_has_no_face(visit, private, people):
    user = visit(private, admin=True, color_scheme="dark", **PHONE)
    user.shown()
    user.draw(["M20 80h60"])
    expect(user["#eyes-status"]).to_have_text("No face was found.")
    expect(user["#results-error"]).to_contain_text("Place its eyes")
    expect(handles(user)).to_have_count(0)
    user.audit("faces-none")

    placed = eyes_used(user, lambda: user.press("Place the eyes"))
    expect(user["#results-error"]).to_be_hidden()
    ink, start = user.ink(), grip(user, 0)
    moved = eyes_used(user, lambda: user.touch(np.linspace(start, start - (25, 0), 4).tolist()))
    assert moved[0, 0] < placed[0, 0] - 25 and moved[1] == pytest.approx(placed[1])
    assert rings(user, "#pad", 448) == pytest.approx(moved, abs=1.5)
    assert user.ink() == ink
    user.audit("faces-drawn")

    # A stroke may start on an eye, and the eyes stay where they were put.
    x, y = moved[0] / 4.48
    assert eyes_used(user, lambda: user.draw([f"M{x} {y}h5"])) == pytest.approx(moved)
    assert user.ink() > ink
    user.press("Clear")
    expect(handles(user)).to_have_count(0)
    expect(user["#sight img"]).to_have_count(0)


@pytest.mark.parametrize("name", ["group.jpg", "group.svg"])
def test_a_box_chooses_among_faces(visit, private, people, tmp_path, name):
    """The JPEG is stored on its side, and the SVG's own units are no one's pixels."""
    group, exif = Image.new("RGB", (650, 400), "white"), Image.Exif()
    group.paste(portrait(1).resize((375, 390)))
    group.paste(portrait(), (400, 100))
    exif[0x0112] = 6
    group.rotate(90, expand=True).save(tmp_path / "group.jpg", exif=exif, quality=95)
    embedded = base64.b64encode(encoded(group)).decode()
    (tmp_path / "group.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 65 40">'
        f'<image width="65" height="40" href="data:image/png;base64,{embedded}"/></svg>'
    )
    user = visit(private, admin=True)
    user.shown()
    eyes_used(user, lambda: user.drop(tmp_path / name))
    user.sees_first("person-1.png")
    frame = user["#frame"].bounding_box()
    corner, size = np.array((frame["x"], frame["y"])), np.array((frame["width"], frame["height"]))
    eyes_used(user, lambda: user.drag(corner + size * (0.6, 0.2), corner + size * 0.99))
    user.sees_first("person-0.png")
    assert rings(user, size=group.size) == pytest.approx(EYES + np.array((400, 100)), abs=5)
    eyes_used(user, lambda: handles(user).first.press("ArrowLeft"))
    user.sees_first("person-0.png")


def test_the_synthesised_face_stands_beside_the_query(visit, private, collection, tmp_path):
    photos, sketches = tmp_path / "photos", tmp_path / "sketches"
    for folder, render in ((photos, portrait), (sketches, lambda each: sketch_of(portrait(each)))):
        folder.mkdir()
        for person in range(8):
            render(person).save(folder / f"person-{person}.png")
    for stray in range(6):
        portrait().save(photos / f"stray-{stray}.png")
    user = visit(private, "/#manage", admin=True)
    user.press("Train…")
    user.fill("Name", "artist")
    user.fill("Gallery folder", str(photos))
    user.choose("face-markov")
    user.press("Train")
    expect(user["#training-jobs .error"]).to_contain_text("is trained on pairs", timeout=120_000)
    user.press("Train…")
    user.fill("Queries folder (optional)", str(sketches))
    user.press("Train")
    expect(user["#training-jobs"]).to_contain_text("The report has", timeout=120_000)
    user.audit("synthesis-trained")

    uploads = {f"person-{each}.png": encoded(portrait(each)) for each in range(3)}
    collection("people", uploads, backbone="artist")
    for look, options in {"light": {}, "phone": {"color_scheme": "dark", **PHONE}}.items():
        user = visit(private, admin=True, **options)
        user.shown()
        with user.page.expect_response("**/search") as answer:
            user.paste(sketches / "person-2.png")
        user.sees_first("person-2.png")
        expect(user["#sight figcaption"]).to_have_text(["aligned", "synthesised"])
        synthesised = user.page.get_by_alt_text("The query, synthesised")
        sent = answer.value.json()["query"]["pictures"]["synthesised"]
        expect(synthesised).to_have_attribute("src", sent)
        expect(synthesised).to_have_js_property("naturalHeight", 250)
        expect(synthesised).to_be_in_viewport(ratio=1)
        eyes_used(user, partial(handles(user).first.press, "Shift+ArrowUp"))
        expect(synthesised).not_to_have_attribute("src", sent)
        user.audit(f"synthesis-{look}")
