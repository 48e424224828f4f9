from playwright.sync_api import expect

from benchmarks.page import SKETCHES, TRACE
from tests.e2e.page.visitor import PHONE

LINE = ["M20 50h60"]

# Counts the frames in which the grid was empty, or had cards without pictures.
WATCH_FRAMES = """() => {
  window.tally = { all: 0, empty: 0 };
  (function look() {
    tally.all++;
    tally.empty += !document.querySelector("#grid img") || !!document.querySelector(".waiting");
    requestAnimationFrame(look);
  })();
}"""


def test_a_drawing_finds_its_subject_without_the_grid_ever_emptying(visit, demo):
    user = visit(demo)
    user.sees_first("ant.svg")
    user.page.evaluate(WATCH_FRAMES)
    searches = []
    user.page.on("request", lambda request: request.method == "POST" and searches.append(request))
    user.draw("bicycle")
    assert user.shown()[0] == "bicycle.svg"
    assert len(searches) == len(SKETCHES["bicycle"])
    frames = user.page.evaluate("tally")
    assert frames["all"] > 10 and frames["empty"] == 0

    best = user.names.first.element_handle()
    user.draw(["M48 64l4 8h5"])
    assert user.shown()[0] == "bicycle.svg"
    assert best.evaluate("name => name.isConnected"), "a match that stays keeps its card"


def test_a_finger_draws_on_a_phone(visit, demo):
    user = visit(demo, **PHONE)
    user.shown()
    for stroke in SKETCHES["umbrella"]:
        user.touch(user.page.evaluate(TRACE, stroke))
    expect(user.names.first).to_contain_text("umbrella")
    expect(user.names.first).to_be_in_viewport()
    assert user.page.evaluate("scrollY") == 0


def test_a_stylus_draws_broader_under_pressure(visit, demo):
    user = visit(demo)
    user.shown()

    def ink_at(force):
        points = user.page.evaluate(TRACE, LINE[0])
        steps = ["mousePressed", *["mouseMoved"] * (len(points) - 2), "mouseReleased"]
        for step, (x, y) in zip(steps, points, strict=True):
            pen = {"pointerType": "pen", "force": force, "button": "left", "clickCount": 1}
            user.devtools.send("Input.dispatchMouseEvent", {"type": step, "x": x, "y": y, **pen})
        ink = user.ink()
        user.press("Clear")
        return ink

    assert ink_at(0.9) > 2 * ink_at(0.1) > 0


def test_sizes_eraser_undo_redo_and_clear(visit, demo):
    user = visit(demo)
    keys, title = user.page.keyboard, user["#results-title"]
    user.shown()
    keys.press("1")
    user.draw(LINE)
    fine = user.ink()
    keys.press("Control+z")
    assert user.ink() == 0
    user.choose("Broad")
    user.draw(LINE)
    broad = user.ink()
    assert broad > 3 * fine > 0
    expect(title).to_have_text("Matches")

    keys.press("e")
    user.draw(LINE)
    assert user.ink() == 0
    expect(title).to_have_text("Browse")  # a pad rubbed clean is no query, and no error
    user.press("Undo")
    assert user.ink() == broad
    expect(title).to_have_text("Matches")
    keys.press("Control+Shift+z")
    assert user.ink() == 0
    user.press("Undo")
    keys.press("x")
    assert user.ink() == 0
    user.press("Undo")
    assert user.ink() == broad


def test_a_late_answer_never_replaces_a_newer_one(visit, demo):
    user, held = visit(demo), []
    user.shown()
    user.page.route("**/search", lambda route: held.append(route), times=1)
    with user.page.expect_request("**/search"):
        user.fill("Words", "a pizza")
    expect(user["#results"]).to_have_attribute("aria-busy", "true")
    user.sees_first("ant.svg")
    late = held[0].fetch()
    assert "pizza" in late.json()["matches"][0]["name"]

    user.fill("Words", "a snail")
    user.sees_first("snail.svg")
    held[0].fulfill(response=late)
    user.page.wait_for_timeout(400)
    assert user.shown()[0] == "snail.svg"
    expect(user["#results-error"]).to_be_hidden()
