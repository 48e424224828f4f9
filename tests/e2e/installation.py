"""A Python environment outside the checkout, into which Inkseek is installed as a user would."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement

from benchmarks.processes import cli
from tests.pictures import cartoon

CHECKOUT = Path(__file__).parents[2]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
NO_INDEX = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}  # pip reads that 0 as "do without"


def run(*command, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=900, **options
    )
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}\n{result.stderr}"
    return result.stdout


def copy_sources(target):
    """What a clone would hold if the working tree were committed. Returns the files' names."""
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = run("git", *listing, cwd=CHECKOUT).split("\0")
    names = [name for name in names if (CHECKOUT / name).is_file()]
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, target / name)
    return names


@cache
def warm_gallery(scratch):
    """Two labels of two cartoons each. The checkout searches it, so that the models are cached."""
    folder = scratch / "installed/gallery"
    for label, names in {"animals": ("owl", "snail"), "vehicles": ("bicycle", "tractor")}.items():
        (folder / label).mkdir(parents=True)
        for name in names:
            cartoon(name).save(folder / label / f"{name}.png")
    cli(folder.with_name("data"), "index", folder)
    cli(folder.with_name("data"), "search", "--text", "a bird")
    return folder


class Installation:
    """It borrows what pyproject.toml declares from the running environment, and nothing else.

    So torch is not installed again, and an import that is not declared fails.
    """

    def __init__(self, root, extras=()):
        self.root, self.bin, self._log = root, root / "bin", root / "sightings"
        venv.create(root, symlinks=True)
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(root)}))
        wanted = [*PROJECT["build-system"]["requires"], *PROJECT["project"]["dependencies"]]
        for extra in extras:
            wanted += PROJECT["project"]["optional-dependencies"][extra]
        (borrowed := root / "borrowed").mkdir()
        for path in _top_level_paths(wanted):
            (borrowed / path.name).symlink_to(path)
        shutil.copy(Path(__file__).with_name("watcher.py"), borrowed)
        watched = str(CHECKOUT), sys.prefix, str(self._log)
        (self.packages / "tests.pth").write_text(
            f"{borrowed}\nimport watcher; watcher.watch{watched!r}\n"
        )
        self._log.touch()

    def pip(self, *arguments):
        pip = (sys.executable, "-m", "pip", "--python", self.bin / "python")
        run(*pip, *arguments, cwd=self.root, env=os.environ | NO_INDEX)

    def sightings(self):
        """Each file of the checkout that was opened, and each host contacted, since last asked."""
        lines = self._log.read_text().splitlines()
        self._log.write_text("")
        return lines


def _top_level_paths(requirements):
    """Of these distributions and all that they require."""
    paths, seen, waiting = set(), set(), list(map(Requirement, requirements))
    while waiting:
        requirement = waiting.pop()
        for extra in ("", *requirement.extras):
            if (requirement.name, extra) in seen:
                continue
            seen.add((requirement.name, extra))
            found = importlib.metadata.distribution(requirement.name)
            tops = {file.parts[0] for file in found.files} - {"..", "__pycache__"}
            paths |= {Path(found.locate_file(top)) for top in tops}
            needs = map(Requirement, found.requires or ())
            waiting += [
                each for each in needs if not each.marker or each.marker.evaluate({"extra": extra})
            ]
    return paths
