import pytest
from playwright.sync_api import expect

from tests.e2e.page.visitor import PHONE
from tests.pictures import cartoon


@pytest.fixture
def labelled(tmp_path):
    labels = {"animals": "ant bat owl pig snail", "vehicles": "bicycle bus rocket taxi tractor"}
    for label, names in labels.items():
        (tmp_path / label).mkdir()
        for name in names.split():
            cartoon(name).save(tmp_path / label / f"{name}.png")
    (tmp_path / "animals/broken.png").write_bytes(b"\x89PNG\r\n\x1a\n cut short")
    return tmp_path


def offered(user, state):
    radios = user[f"dialog[open] [type=radio]:{state}"]
    return set(radios.evaluate_all("radios => radios.map((radio) => radio.value)"))


def test_the_dialogs_offer_what_the_api_says(visit, private, collection):
    """The names are swapped about, so nothing can follow from one."""
    backbones = private.http.get("/backbones").json()
    names = [each["name"] for each in backbones]
    backbones = [each | {"name": name} for each, name in zip(backbones, names[::-1], strict=True)]
    user = visit(private, "/#manage", admin=True, color_scheme="dark", **PHONE)
    user.page.route("**/backbones", lambda route: route.fulfill(json=backbones))
    user.page.reload()

    user.press("New collection")
    untrained = {each["name"] for each in backbones if each["needs_training"]}
    assert untrained and offered(user, "disabled") == untrained
    assert offered(user, "enabled") == set(names) - untrained
    assert offered(user, "checked") == {each["name"] for each in backbones if each["default"]}
    last = user["#backbones label"].last
    expect(last).to_contain_text("Train it first")
    last.scroll_into_view_if_needed()
    user.audit("untrained-phone")
    user.press("Cancel", within="#backbone-dialog")

    user.press("Train…")
    assert offered(user, "enabled") == {each["name"] for each in backbones if each["trainable"]}
    user.audit("train-phone")


def test_a_backbone_is_trained_used_and_deleted(visit, private, collection, labelled):
    user = visit(private, "/#manage", admin=True)
    user.press("Train…")
    user.fill("Name", "studio")
    user.fill("Gallery folder", str(labelled / "absent"))
    user.press("Train")
    expect(user["#training-form .error"]).to_contain_text("is not a folder")
    user.fill("Gallery folder", str(labelled))
    user.audit("train")
    user.press("Train")
    expect(user["#training-jobs progress"]).to_be_visible()
    user.audit("training")
    expect(user["#training-jobs progress"]).to_be_hidden(timeout=300_000)
    after = private.http.get("/admin/backbones/studio").json()["details"]["validation"]["after"]
    expect(user["#training-jobs .hint"]).to_contain_text(f"to {after['map']:.3f}")
    expect(user["#training-jobs .remarks"]).to_contain_text("broken.png is left out")
    with user.page.expect_popup() as report:
        user.page.get_by_role("link", name="Report on studio").click()
    expect(report.value).to_have_title("Training of studio · Inkseek")
    report.value.close()

    user.press("Train…")
    user.press("Train")
    expect(user["#confirm-title"]).to_have_text("Train studio again?")
    user.press("Keep")
    user.press("Cancel", within="#training-dialog")
    assert private.http.get("/admin/jobs?active=true").json() == []

    user.press("New collection")
    user.fill("Name", "cast")
    user.choose("trained from siglip2")
    user.audit("trained-choice")
    user.press("Create")
    expect(user["#trained"]).to_contain_text("Used by cast.")
    user.audit("trained")
    phone = visit(private, "/#manage", admin=True, color_scheme="dark", **PHONE)
    phone["#trained li"].scroll_into_view_if_needed()
    phone.audit("trained-phone")

    user.press("Delete studio…")
    user.press("Delete")
    expect(user["#toast"]).to_contain_text("is used by 'cast'")
    private.http.delete("/admin/collections/cast").raise_for_status()
    user.press("Delete studio…")
    user.press("Delete")
    expect(user["#training li"]).to_have_count(0)
    assert private.http.get("/admin/backbones/studio").status_code == 404
