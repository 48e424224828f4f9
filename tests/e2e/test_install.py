"""Inkseek installed outside the checkout, from a wheel and from a git URL, with no network."""

import json
import shutil
import subprocess
import sys

import pytest

from app.settings import Settings
from benchmarks import processes
from models.backbones.registry import RECORDS
from models.weights import Places
from tests.e2e.installation import CHECKOUT, PROJECT, Installation, copy_sources, run, warm_gallery
from tests.faces import detector_file, portrait
from tests.songs import encoded, play, tune

PACKAGES = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
UNPLUGGED = ("unshare", "--net", "--map-root-user")


@pytest.fixture(scope="module")
def sources(tmp_path_factory, need):
    need(shutil.which("git") and (CHECKOUT / ".git").exists(), "This is not a git checkout.")
    folder = tmp_path_factory.mktemp("sources")
    return folder, copy_sources(folder)


@pytest.fixture(scope="module")
def from_wheel(sources, tmp_path_factory):
    """The wheel is built from the source distribution, so that is checked too."""
    dist = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", dist, sources[0])
    installation = Installation(tmp_path_factory.mktemp("wheel"))
    installation.pip("install", *dist.glob("*.whl"))
    return installation


@pytest.fixture(scope="module")
def from_git(sources, tmp_path_factory):
    git = ("git", "-C", sources[0], "-c", "user.name=Test", "-c", "user.email=test@localhost")
    for step in ("init", "add --all", "commit --no-gpg-sign --no-verify --message Sources"):
        run(*git, *step.split())
    installation = Installation(tmp_path_factory.mktemp("git"))
    installation.pip("install", f"inkseek @ git+file://localhost{sources[0]}")
    return installation


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    return warm_gallery(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def unplugged():
    """An empty network namespace also stops native code, which the watcher cannot hear."""
    works = shutil.which("unshare") and not subprocess.run([*UNPLUGGED, "true"]).returncode
    return UNPLUGGED if works else ()


@pytest.fixture
def inkseek(unplugged, tmp_path):
    def command(installation, *arguments, **variables):
        environment = processes.environment(tmp_path / "data") | variables
        executable = installation.bin / "inkseek"
        return run(*unplugged, executable, *arguments, env=environment, cwd=tmp_path)

    return command


@pytest.mark.parametrize("origin", ["from_wheel", "from_git"])
def test_it_indexes_searches_and_serves_its_page(
    origin, request, sources, gallery, inkseek, tmp_path, monkeypatch
):
    installation = request.getfixturevalue(origin)
    shipped = [name for name in sources[1] if name.partition("/")[0] in PACKAGES]
    assert [name for name in shipped if not (installation.packages / name).is_file()] == []
    assert not (installation.packages / "tests").exists()
    assert "4 images on siglip2, 0 failed" in inkseek(installation, "index", gallery)

    monkeypatch.setattr(processes, "INKSEEK", str(installation.bin / "inkseek"))
    monkeypatch.chdir(tmp_path)
    with processes.Server(tmp_path / "data") as server:
        sketch = (installation.packages / "app/sketch.svg").read_bytes()
        assert server.search(sketch)["matches"][0]["name"] == "vehicles/bicycle.png"
        assert "<title>Inkseek</title>" in server.http.get("/").text
        for path in ("/static/js/main.js", "/static/fonts/figtree.woff2", "/docs"):
            assert server.http.get(path).is_success
    assert installation.sightings() == []


def test_words_and_reports_need_no_network_once_models_are_cached(
    from_wheel, gallery, inkseek, tmp_path
):
    inkseek(from_wheel, "index", gallery)
    answer = json.loads(inkseek(from_wheel, "search", "--text", "a bird of the night", "--json"))
    assert answer["matches"][0]["name"] == "animals/owl.png"
    inkseek(from_wheel, "eval", gallery, "--report", "report.html")
    assert "siglip2" in (tmp_path / "report.html").read_text()
    assert from_wheel.sightings() == []


def test_weights_in_a_folder_need_no_cache_and_no_network(from_git, gallery, inkseek, tmp_path):
    (tmp_path / "weights/resnet18").mkdir(parents=True)
    published = RECORDS["resnet18"].network.weights.fetch(Places(Settings().cache))
    shutil.copy(published, tmp_path / "weights/resnet18")
    places = {
        "INKSEEK_WEIGHTS": str(tmp_path / "weights"),
        "INKSEEK_CACHE": str(tmp_path / "empty"),
        "HF_HUB_CACHE": str(tmp_path / "empty"),
    }
    inkseek(from_git, "index", gallery, "--backbone", "resnet18", **places)
    answer = inkseek(from_git, "search", gallery / "animals/snail.png", "--json", **places)
    assert json.loads(answer)["matches"][0]["name"] == "animals/snail.png"

    (tmp_path / "people").mkdir()
    for person in range(2):
        portrait(person).save(tmp_path / f"people/{person}.png")
    places["INKSEEK_FACE_DETECTOR"] = str(shutil.copy(detector_file(), tmp_path))
    indexed = inkseek(from_git, "index", "people", "-c", "people", "--backbone", "face", **places)
    assert "2 images on face, 0 failed" in indexed
    assert from_git.sightings() == []


def test_an_extra_that_is_not_installed_is_named(from_wheel, inkseek, tmp_path):
    with pytest.raises(AssertionError, match=r"Error: .*`postgres` extra"):
        inkseek(from_wheel, "collections", "list", INKSEEK_DATABASE_URL="postgresql:///inkseek")
    (tmp_path / "songs").mkdir()
    (tmp_path / "songs/air.wav").write_bytes(encoded(play(tune(0))))
    inkseek(from_wheel, "index", "songs", "--backbone", "song")
    assert "audio extra" in inkseek(from_wheel, "images", "list", "--status", "failed")


def test_the_watcher_notes_the_checkout_and_the_network(from_wheel):
    # Python raises this event before a look-up; raising it here looks nothing up.
    script = "import sys; open(sys.argv[1]); sys.audit('socket.getaddrinfo', 'hub', 443, 0, 0, 0)"
    command = [from_wheel.bin / "python", "-c", script, CHECKOUT / "README.md"]
    assert "has no network" in subprocess.run(command, capture_output=True, text=True).stderr
    assert from_wheel.sightings() == [f"opened {CHECKOUT / 'README.md'}", "contacted hub"]
