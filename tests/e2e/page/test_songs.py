from playwright.sync_api import expect

from benchmarks.processes import until
from tests.e2e.page.visitor import PHONE
from tests.pictures import png
from tests.songs import REEDY, encoded, play, tune


def test_recordings_are_uploaded_searched_and_played(visit, private, collection, tmp_path):
    songs = [tmp_path / name for name in ("air.wav", "jig.flac", "reel.ogg")]
    for seed, path in enumerate(songs):
        path.write_bytes(encoded(play(tune(seed)), path.suffix[1:].upper()))
    (tmp_path / "cover.wav").write_bytes(encoded(play(tune(1), key=3, bpm=160, timbre=REEDY)))
    (tmp_path / "sleeve.png").write_bytes(png(0))

    user = visit(private, "/#manage", admin=True)
    user.press("New collection")
    user.fill("Name", "tunes")
    user.page.get_by_label("Find fragments inside pictures").check()
    user["[value=song]"].check()
    expect(user["#regions"]).to_be_hidden()
    user.press("Create")
    expect(user[".dropzone h3"]).to_have_text("Drop recordings or a folder here")
    user.pick("Choose files", songs)
    expect(user["#upload-status"]).to_have_text("Finished · 3 added")
    user.press("Re-index…")
    expect(user["#backbones strong"]).to_have_text(["song"])
    user.press("Cancel", within="#backbone-dialog")

    user.page.get_by_role("link", name="Search", exact=True).click()
    expect(user.status).to_have_text("3 recordings")
    for absent in ("#pad", "#frame", "#source", "#match", "#words"):
        expect(user[absent]).to_be_hidden()
    user.audit("songs-browse")
    user.drop(tmp_path / "sleeve.png")
    expect(user["#results-error"]).to_contain_text("takes audio")
    user.pick("Choose…", tmp_path / "cover.wav")
    user.sees_first("jig.flac")
    expect(user["#recording-player"]).to_be_visible()
    user.audit("songs-matches")

    own, match = user["#recording-player"], user["#player"]
    own.evaluate("player => player.play()")
    user.open("jig.flac")
    expect(user["#facts"]).not_to_contain_text("px")
    until(lambda: match.evaluate("player => player.readyState"))
    match.press("Space")
    until(lambda: match.evaluate("player => player.currentTime") > 0)
    assert own.evaluate("player => player.paused")
    match.press("ArrowRight")  # it seeks, rather than going to the next match
    expect(user["#detail-title"]).to_have_text("jig.flac")
    assert match.evaluate("player => player.seekable.end(0)") == 32
    user.audit("songs-detail")
    user.press("Close")
    expect(match).to_have_js_property("paused", True)
    user.press("Remove the recording")
    expect(user["#results-title"]).to_have_text("Browse")

    phone = visit(private, admin=True, color_scheme="dark", **PHONE)
    phone.pick("Choose…", tmp_path / "cover.wav")
    phone.sees_first("jig.flac")
    phone.audit("songs-phone")


def test_each_collection_offers_its_own_kind_of_query(visit, private, collection):
    collection("art", {"scene.png": png(0)})
    collection("tunes", {"air.wav": encoded(play(tune(0)))}, backbone="song")
    user = visit(private, admin=True)
    user.draw(["M20 50h60"])
    user.choose("Shape")
    user.fill("Words", "a line")
    chooser = user.page.get_by_role("combobox", name="Collection")
    chooser.select_option("tunes")
    expect(user.status).to_have_text("1 recording")
    user.press("More like this: air.wav")
    expect(user["#empty"]).to_contain_text("No matches")  # the sketch and words were not sent
    chooser.select_option("art")
    user.sees_first("scene.png")
    expect(user["#results-title"]).to_have_text("Matches")
    assert user.ink() > 0
