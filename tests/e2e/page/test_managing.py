import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.e2e.page.visitor import PHONE

MARKUP = "<img src=x onerror=alert(1)>&amp;.svg"


@pytest.fixture
def folder(cartoons, tmp_path):
    """Eight cartoons, one file that is broken, and one that is hidden."""
    root = tmp_path / "art"
    (root / "zoo").mkdir(parents=True)
    for name in ("ant", "bat", "cat", "dog", "owl", "pig", "rat", "snail"):
        shutil.copy(cartoons / f"animals/{name}.svg", root / "zoo")
    (root / "broken.png").write_bytes(b"\x89PNG\r\n\x1a\n cut short")
    (root / ".DS_Store").write_bytes(b"hidden")
    return root


def listed(server, name):
    images = server.http.get(f"/collections/{name}/images").json()["images"]
    return {image["name"]: image for image in images}


def test_signing_in_by_link_and_by_token(visit, private, collection):
    link = "/signin?" + urlsplit(private.signin_link).query
    user = visit(private)
    expect(user["#signin-reason"]).to_contain_text("private")
    user.page.goto(private.url + link)
    expect(user["#empty"]).to_contain_text("No collections yet")
    user.audit("no-collections")
    user.press("Sign out")
    expect(user["#signin-view"]).to_be_visible()

    user.page.goto(private.url + link)
    expect(user["#signin-reason"]).to_contain_text("has been used")
    user.fill("Token", "a guess")
    user.press("Sign in")
    expect(user["#signin-form .error"]).to_contain_text("neither")
    user.audit("sign-in")
    user.fill("Token", "a-token-that-only-reads")
    user.press("Sign in")
    expect(user["#search-view"]).to_be_visible()
    user.page.get_by_role("navigation").get_by_text("Manage").click()
    expect(user["#signin-reason"]).to_contain_text("only searches")
    user.fill("Token", private.token)
    user.press("Sign in")
    expect(user["#manage-view"]).to_be_visible()

    collection("late")
    user.page.context.clear_cookies()
    user.page.get_by_role("navigation").get_by_text("Search").click()
    expect(user["#signin-reason"]).to_contain_text("private")


def test_a_collection_from_creation_to_deletion(visit, private, collection, folder):
    user = visit(private, "/#manage", admin=True)
    user.press("New collection")
    user.fill("Name", "no/slashes")
    user.press("Create")
    expect(user["#backbone-form .error"]).to_contain_text("name is up to 64")
    user.fill("Name", "My zoo")
    user.press("Create")
    expect(user["#overview-title"]).to_have_text("My zoo")

    user.drop(folder)  # nine files, which the server takes only in smaller batches
    expect(user["#upload-status"]).to_have_text("Finished · 8 added · 1 refused")
    expect(user["#refusals strong"]).to_have_text(["art/broken.png"])
    expect(user["#refusals .hint"]).not_to_be_empty()
    expect(user["#counts dd"].first).to_have_text("8")
    assert "art/zoo/owl.svg" in listed(private, "My zoo")
    user.audit("uploaded")
    user.pick("Choose a folder", folder)
    expect(user["#upload-status"]).to_have_text("Finished · 8 already there · 1 refused")

    user.press("Re-index…")
    user.choose("A small, quick CNN")
    user.press("Re-index")
    expect(user["#overview-about"]).to_contain_text("resnet18", timeout=120_000)
    expect(user["#jobs"]).to_contain_text("Done")

    user.page.get_by_role("link", name="Search", exact=True).click()
    expect(user["#match"]).to_be_visible()
    expect(user["#words"]).to_be_hidden()
    user.drop(folder / "zoo/owl.svg")
    user.sees_first("owl.svg")
    expect(user["#labels"]).to_be_hidden()  # with one folder there is nothing to vote on
    user.press("Start over")
    user.open("owl.svg")
    user.fill("Add tags", "wise, night")
    user.press("Add")
    user.press("Remove the tag wise")
    expect(user["#tags li"]).to_have_text(["night"])
    assert listed(private, "My zoo")["art/zoo/owl.svg"]["tags"] == ["night"]
    user.press("Delete…")
    user.audit("confirm")
    user.press("Keep")
    assert len(listed(private, "My zoo")) == 8
    user.press("Delete…")
    user.press("Delete")
    expect(user.names).to_have_count(7)
    assert "art/zoo/owl.svg" not in listed(private, "My zoo")

    user.page.get_by_role("link", name="Manage").click()
    user.press("Delete collection…")
    user.press("Delete")
    expect(user["#no-collections"]).to_be_visible()
    assert private.http.get("/collections").json() == []


def test_an_interrupted_upload_resumes(visit, private, collection, folder):
    collection("zoo")
    user = visit(private, "/#manage", admin=True)
    user.page.route("**/admin/collections/zoo/images", lambda route: route.abort(), times=1)
    user.pick("Choose files", sorted((folder / "zoo").iterdir())[:3])
    expect(user["#upload-error"]).to_contain_text("not answering")
    user.press("Resume")
    expect(user["#upload-status"]).to_have_text("Finished · 3 added")
    assert list(listed(private, "zoo")) == ["ant.svg", "bat.svg", "cat.svg"]


def test_a_job_shows_its_progress_and_can_be_cancelled(visit, private, collection, cartoons):
    user = visit(private, "/#manage", admin=True)
    user.press("New collection")
    user.fill("Name", "big")
    user.fill("Folder on the server (optional)", str(cartoons))
    user.page.get_by_label("Find fragments inside pictures").check()  # slow enough to catch
    user.press("Create")
    expect(user["#jobs"]).to_contain_text("left")
    assert 0 < user["#jobs progress"].first.evaluate("bar => bar.value") < 1
    user.audit("job")

    user.page.get_by_role("link", name="Search", exact=True).click()
    expect(user["#indexing"]).to_contain_text("Still indexing")
    before = user.status.inner_text()
    expect(user.status).not_to_have_text(before)  # pictures join in without a reload
    user.page.go_back()
    user.press("Cancel", within="#jobs")
    expect(user["#jobs"]).to_contain_text("Cancelled")
    assert private.http.get("/collections/big").json()["pending"] > 0
    user.page.go_forward()
    expect(user["#indexing"]).to_contain_text("paused")
    user.audit("paused")


def test_failed_missing_and_deleted_files_are_listed(visit, private, collection, folder):
    collection("art", folder=str(folder))
    private.wait_until_indexed("art")
    owl = listed(private, "art")["zoo/owl.svg"]
    private.http.delete(f"/admin/collections/art/images/{owl['id']}").raise_for_status()
    (failed,) = private.http.get("/admin/collections/art/images?status=failed").json()["images"]
    (folder / "zoo/rat.svg").unlink()

    user = visit(private, "/#manage", admin=True, viewport={"width": 1280, "height": 1200})
    failures = user.page.get_by_role("region", name="Failed files")
    expect(failures).to_contain_text(f"broken.png{failed['error']}")
    user.press("Scan now")
    expect(user.page.get_by_role("region", name="Missing files")).to_contain_text("zoo/rat.svg")
    user.audit("set-aside")
    user.press("Restore zoo/owl.svg")
    user.press("Forget…")
    user.press("Forget")
    expect(user["#set-aside h3"]).to_have_text(["Failed files"])
    assert "zoo/owl.svg" in listed(private, "art")


def test_markup_in_names_tags_and_metadata_shows_as_text(visit, private, collection, cartoons):
    collection("first")
    collection("odd", {MARKUP: (cartoons / "animals/owl.svg").read_bytes()})
    notes = {"tags": [MARKUP], "metadata": {MARKUP: MARKUP}}
    address = f"/admin/collections/odd/images/{listed(private, 'odd')[MARKUP]['id']}"
    private.http.patch(address, json=notes).raise_for_status()

    user = visit(private, admin=True)
    expect(user["#empty"]).to_contain_text("This collection is empty")
    user.page.get_by_role("combobox", name="Collection").select_option("odd")
    user.page.reload()  # the address remembers the collection
    user.open(MARKUP)
    for place in ("#detail-title", "#tags li", "#facts dt:last-of-type", "#facts dd:last-of-type"):
        expect(user[place]).to_have_text(MARKUP)
    expect(user["img[src=x]"]).to_have_count(0)
    assert "script-src 'self';" in private.http.get("/").headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("look", "options"), [("light", {}), ("dark", {"color_scheme": "dark"}), ("phone", PHONE)]
)
def test_axe_finds_nothing_serious(visit, demo, look, options):
    user = visit(demo, admin=True, **options)
    user.shown()
    user["summary"].click()
    user.open("bat.svg")
    user.audit(f"{look}-detail")
    user.press("More like this")
    expect(user["#results-title"]).to_have_text("Matches")
    user.audit(f"{look}-matches")
    user.page.get_by_role("link", name="Manage").click()
    user.audit(f"{look}-manage")
    user.press("Re-index…")
    user.audit(f"{look}-reindex")
