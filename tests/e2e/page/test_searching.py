import io
import itertools
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from models.pictures.decoding import decode


def rendered(path):
    with path.open("rb") as file:
        return decode(file).image.resize((300, 300))


@pytest.fixture
def pair(cartoons, tmp_path):
    """A snail beside a pizza, stored on its side as a camera would."""
    sheet = Image.new("RGB", (600, 300), "white")
    sheet.paste(rendered(cartoons / "animals/snail.svg"), (0, 0))
    sheet.paste(rendered(cartoons / "food/slice-of-pizza.svg"), (300, 0))
    exif = Image.Exif()
    exif[0x0112] = 6
    sheet.rotate(90, expand=True).save(tmp_path / "pair.jpg", exif=exif, quality=95)
    return tmp_path / "pair.jpg"


def test_a_box_picks_a_part_of_a_dropped_picture(visit, demo, pair):
    user = visit(demo)
    user.shown()
    user.drop(pair)
    expect(user["#frame"]).to_be_visible()
    frame = user["#frame"].bounding_box()
    end = frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] + 9
    for start, name in ((0.99, "slice-of-pizza.svg"), (0.01, "snail.svg")):
        user.drag((frame["x"] + start * frame["width"], frame["y"] + 2), end)
        user.sees_first(name)
    user.audit("box")
    for _ in range(10):
        user["#frame"].press("ArrowRight")
    user.sees_first("slice-of-pizza.svg")


def test_pasted_and_picked_pictures_search_even_without_a_preview(visit, demo, cartoons, tmp_path):
    user = visit(demo)
    user.shown()
    user.paste(cartoons / "animals/octopus.svg")
    user.sees_first("octopus.svg")

    rendered(cartoons / "vehicles/tractor.svg").save(tmp_path / "scan.tiff")
    user.pick("Choose…", tmp_path / "scan.tiff")
    user.sees_first("tractor.svg")
    expect(user["#picture-hint"]).to_contain_text("cannot show it")

    user.pick("Choose…", cartoons / "animals/owl.svg")
    user.sees_first("owl.svg")
    whole = user["#grid .score"].first.inner_text()
    user["#frame"].press("ArrowUp")
    expect(user["#grid .score"].first).not_to_have_text(whole)
    expect(user["#results-error"]).to_be_hidden()

    (tmp_path / "notes.txt").write_text("not a picture")
    reason = demo.http.post("/search", files={"image": b"not a picture"}).json()["detail"]
    user.pick("Choose…", tmp_path / "notes.txt")
    expect(user["#results-error"]).to_contain_text(reason)
    user.audit("refused-query")
    user.press("Start over")
    user.sees_first("ant.svg")


def test_examples_shape_and_filters_give_what_the_api_gives(visit, demo, cartoons):
    user, cat = visit(demo), cartoons / "animals/cat.svg"
    fields = {"like": [], "unlike": []}

    def agrees(**more):
        fields.update(more)
        matches = demo.search(cat.read_bytes(), k=8, **fields)["matches"]
        for number, match in enumerate(matches):
            expect(user["#grid .caption"].nth(number)).to_have_text(
                f"{match['name'].rpartition('/')[2]}{match['score']:.2f}"
            )
        return matches

    user.shown()
    user.drop(cat)
    matches = agrees()
    for sign, label in (("like", "More"), ("unlike", "Less")):
        user.press(f"{label} like this: {matches[2]['name']}")
        matches = agrees(**{sign: [matches[2]["id"]]})
    user["#examples .unlike"].click()
    agrees(unlike=[])
    user.choose("Shape")
    agrees(match="shape")
    user["summary"].click()
    user.fill("Folder", "food")
    matches = agrees(folder="food")
    user.fill("Minimum score", str(matches[2]["score"]))
    expect(user.names).to_have_count(3)
    user.fill("Tags", "no-such-tag")
    expect(user["#empty"]).to_contain_text("Nothing passes these filters")
    user.audit("nothing-passes")
    user.press("Reset")
    agrees(folder="")


def test_likely_labels_show_their_share_and_filter_by_their_folder(visit, demo, cartoons):
    query = cartoons / "animals/owl.svg"
    labels = demo.search(query.read_bytes(), labels=3)["labels"]
    user = visit(demo)
    user.shown()
    expect(user["#labels"]).to_be_hidden()
    top = user["#grid"].bounding_box()["y"]
    user.drop(query)
    chips = [f"{each['label']} {each['confidence']:.0%}" for each in labels]
    expect(user["#labels button"].first).to_have_text(chips[0])
    assert user["#grid"].bounding_box()["y"] == top
    user.fill("Words", "a car")
    user.press("Remove the picture")
    expect(user["#labels button"].first).to_contain_text("vehicles")
    user.audit("labels")
    user["#labels button"].first.click()
    expect(user["[name=folder]"].first).to_have_value("vehicles")
    expect(user["#labels"]).to_be_hidden()
    assert all((cartoons / "vehicles" / name).exists() for name in user.shown())


def test_tags_metadata_and_near_duplicates_narrow_the_grid(visit, private, collection, cartoons):
    owl, copy = (cartoons / "animals/owl.svg").read_bytes(), io.BytesIO()
    rendered(cartoons / "food/banana.svg").save(copy, "PNG")
    collection("few", {"owl.svg": owl, "owl-copy.svg": owl, "banana.png": copy.getvalue()})
    banana = private.http.get("/collections/few/images").json()["images"][2]["id"]
    notes = {"tags": ["ripe"], "metadata": {"artist": "Lovelace, Ada", "year": 1843}}
    private.http.patch(f"/admin/collections/few/images/{banana}", json=notes).raise_for_status()

    user = visit(private, admin=True)
    user.open("banana.png")
    expect(user["#facts"]).to_contain_text("Lovelace, Ada")
    user.press("ripe")
    expect(user.names).to_have_text(["banana.png"])
    user.press("Reset")
    expect(user.names).to_have_count(3)
    user.fill("Metadata", "artist=Lovelace, Ada, year=1843")
    expect(user.names).to_have_text(["banana.png"])
    user.press("Reset")
    user.drop(cartoons / "animals/owl.svg")
    expect(user["#grid .score"]).to_have_text(["1.00", "1.00", re.compile(r"0\.")])
    user.page.get_by_label("Collapse near-duplicates").check()
    expect(user.names).to_have_count(2)


def test_a_fragment_is_boxed_on_its_page(visit, private, collection, cartoons, tmp_path):
    drawings = iter(sorted((cartoons / "places").iterdir()))
    pages = [Image.new("RGB", (900, 600), "white") for _ in range(2)]
    for page, left, top in itertools.product(pages, (0, 300, 600), (0, 300)):
        page.paste(rendered(next(drawings)), (left, top))
    pages[0].save(tmp_path / "atlas.tiff", save_all=True, append_images=pages[1:])
    pages[1].crop((600, 300, 900, 600)).save(tmp_path / "corner.png")

    user = visit(private, "/#manage", admin=True)
    user.press("New collection")
    user.fill("Name", "atlas")
    user.page.get_by_label("Find fragments inside pictures").check()
    user.press("Create")
    expect(user["#backbone-dialog"]).to_be_hidden(timeout=120_000)
    user.drop(tmp_path / "atlas.tiff")
    expect(user["#upload-status"]).to_contain_text("Finished")
    user.page.get_by_role("link", name="Search", exact=True).click()
    expect(user["#grid .page"]).to_have_text(["p. 1", "p. 2"])
    user.drop(tmp_path / "corner.png")
    best = user["#grid .card"].first
    expect(best.locator(".badge")).to_have_text("fragment found")
    expect(best.locator(".page")).to_have_text("p. 2")
    user.audit("fragment")
    best.locator(".open").click()
    expect(user["#detail-title"]).to_have_text("atlas.tiff, page 2")
    user.audit("fragment-detail")

    for mount in (best, user["#detail-stage"]):
        frame, box = (mount.locator(part).bounding_box() for part in ("img", ".region rect"))
        scale = min(frame["width"] / 900, frame["height"] / 600)
        for start, extent, offset in (("x", "width", 300), ("y", "height", 150)):
            middles = [each[start] + each[extent] / 2 for each in (frame, box)]
            assert (middles[1] - middles[0]) / scale == pytest.approx(offset, abs=40)


def test_the_detail_view_shows_copies_and_downloads(visit, demo, cartoons):
    clipboard = ["clipboard-read", "clipboard-write"]
    for admin, path in ((False, "animals/bat.svg"), (True, str(cartoons / "animals/bat.svg"))):
        user = visit(demo, admin=admin, permissions=clipboard)
        user.open("bat.svg")
        user.press("Copy")
        expect(user["#copy"]).to_have_text("Copied")
        assert user.page.evaluate("navigator.clipboard.readText()") == path
        expect(user["#delete-image"]).to_be_visible(visible=admin)
    expect(user["#detail-stage img"]).to_have_attribute("src", re.compile(r"^/images/\d+\?"))
    with user.page.expect_download() as download:
        user["#download"].click()
    assert download.value.suggested_filename == "bat.svg"
    assert download.value.path().read_bytes() == (cartoons / "animals/bat.svg").read_bytes()


def test_scrolling_reaches_every_picture_and_keeps_few_cards(visit, demo):
    listed = demo.http.get("/collections/default/images?limit=1000").json()["images"]
    ranked = demo.http.post("/search", files={"like": (None, "1"), "k": (None, "1000")}).json()
    user = visit(demo)
    for images in (listed, ranked["matches"]):
        first, last = (images[end]["name"].rpartition("/")[2] for end in (0, -1))
        user.sees_first(first)
        for _ in range(200):
            if last in user.shown():
                break
            user.page.mouse.wheel(0, 20_000)
            user.page.wait_for_timeout(30)
        expect(user.names.last).to_have_text(last)
        assert user["#grid li"].count() <= 40
        user.page.keyboard.press("Home")
        user.sees_first(first)  # a page of matches that was let go is fetched again
        if images is listed:
            user.press(f"More like this: {listed[0]['name']}")


def test_thumbnails_that_are_scrolled_past_stop_loading(visit, demo):
    user = visit(demo)
    user.shown()
    user.page.route(re.compile("/thumbnail"), lambda _: None)  # never answered
    with user.page.expect_request(re.compile("/thumbnail")) as passed:
        user.page.mouse.wheel(0, 1500)
    with user.page.expect_event("requestfailed", lambda request: request == passed.value):
        for _ in range(5):
            user.page.mouse.wheel(0, 3000)
            user.page.wait_for_timeout(50)
    assert passed.value.failure == "net::ERR_ABORTED"


def test_the_keyboard_alone_searches_opens_and_steers(visit, demo):
    user = visit(demo)
    keys = user.page.keyboard
    user.shown()
    keys.press("/")
    keys.type("a penguin")  # its letters are shortcuts too
    user.sees_first("penguin.svg")
    expect(user["[value=pen]"]).to_be_checked()
    names = user.shown()
    for key in ("Tab", "g", "ArrowRight", "Enter"):
        keys.press(key)
    expect(user["#detail-title"]).to_have_text(names[1])
    keys.press("ArrowRight")
    expect(user["#detail-title"]).to_have_text(names[2])
    keys.press("Escape")
    expect(user["#grid .open"].nth(2)).to_be_focused()
    keys.press("-")
    expect(user["#examples .unlike"]).to_have_accessible_name(re.compile(names[2]))
    keys.press("?")
    expect(user["#keys"]).to_be_visible()
    user.audit("shortcuts")


def test_a_failed_search_says_so_and_can_be_tried_again(visit, demo):
    user = visit(demo)
    user.shown()
    for path in ("**/search", "**/session"):
        user.page.route(path, lambda route: route.abort())
    user.page.get_by_role("link", name="Search", exact=True).click()
    expect(user["#offline"]).to_contain_text("keeps trying")
    user.fill("Words", "a snail")
    expect(user["#results-error"]).to_contain_text("Check that the server is running")
    user.audit("failed-search")
    user.page.unroute("**/search")
    user.press("Try again")
    user.sees_first("snail.svg")
    expect(user["#results-error"]).to_be_hidden()
    user.page.unroute("**/session")
    expect(user["#offline"]).to_be_hidden()


def test_the_api_documentation_searches_with_a_picked_file(visit, demo, cartoons):
    user = visit(demo, "/docs")
    operation = user[".opblock"].filter(has=user["[data-path='/search']"])
    operation.locator(".opblock-summary-control").click()
    field = operation.locator("tr[data-property-name=image]")
    field.wait_for()
    if not field.locator("[type=file]").count():
        field.get_by_role("button", name="Add string item").click()
    field.locator("[type=file]").set_input_files(cartoons / "animals/owl.svg")
    with user.page.expect_response("**/search") as answer:
        operation.get_by_role("button", name="Execute").click()
    assert answer.value.ok, answer.value.text()
    assert answer.value.json()["matches"][0]["name"] == "animals/owl.svg"
    expect(operation.locator(".live-responses-table")).to_contain_text("animals/owl.svg")
