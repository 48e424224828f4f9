"""Random histories of writes, against a dictionary that is searched by brute force."""

import functools
import io
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from app.catalog.annotations import Annotations
from app.catalog.images import annotate_image, delete_image
from app.catalog.verify import find_drift
from app.search.filters import Filter
from app.storage.tables import Status
from models.pictures.decoding import decode
from tests.pictures import png

SEEDS, NAMES, SIDES = st.integers(0, 7), st.sampled_from("abcd"), st.integers(0, 1)


def test_any_history_ranks_as_brute_force_does(open_library, backbones, tmp_path):
    @functools.cache
    def vector(backbone, seed):
        (description,) = backbones[backbone].describe([decode(io.BytesIO(png(seed)))], urgent=True)
        return backbones[backbone].transform(description["subject"].vectors)[0]

    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.root = Path(tempfile.mkdtemp(dir=tmp_path))
            self.processes = [self.start(), self.start()]
            self.processes[0].write(
                {"keep.txt": b"so that the folder is never empty"}
            ).create().index()
            self.backbone, self.seeds, self.tagged = "resnet18", {}, set()

        def start(self):
            library = open_library(data=self.root / "data")
            library.folder = self.root / "pictures"
            return library

        def uploads(self):
            return sorted(name for name in self.seeds if name.startswith("up/"))

        @rule(name=NAMES, seed=SEEDS, replace=st.booleans(), side=SIDES)
        def upload(self, name, seed, replace, side):
            result = self.processes[side].upload(f"up/{name}", png(seed), replace=replace)
            is_taken = self.seeds.get(f"up/{name}", seed) != seed and not replace
            assert (result.outcome == "refused") == is_taken
            if not is_taken:
                self.seeds[f"up/{name}"] = seed

        @precondition(uploads)
        @rule(data=st.data(), side=SIDES, delete=st.booleans())
        def delete_or_tag(self, data, side, delete):
            library, name = self.processes[side], data.draw(st.sampled_from(self.uploads()))
            if delete:
                delete_image(library.service, "default", library.images()[name].id)
                del self.seeds[name]
                self.tagged.discard(name)
            else:
                self.tagged ^= {name}
                annotate_image(
                    library.service,
                    "default",
                    library.images()[name].id,
                    Annotations(tags=["t"] * (name in self.tagged)),
                )

        @rule(files=st.dictionaries(NAMES, SEEDS), side=SIDES)
        def change_folder(self, files, side):
            library = self.processes[side]
            for name in "abcd":
                (library.folder / f"{name}.png").unlink(missing_ok=True)
                self.seeds.pop(f"{name}.png", None)
            self.seeds |= {f"{name}.png": seed for name, seed in files.items()}
            library.write({f"{name}.png": png(seed) for name, seed in files.items()}).index()

        @rule(backbone=st.sampled_from(["resnet18", "dinov2"]), side=SIDES)
        def reindex(self, backbone, side):
            assert self.processes[side].reindex(backbone).state == "done"
            self.backbone = backbone

        @rule(side=SIDES)
        def restart(self, side):
            self.processes[side].service.close()
            self.processes[side] = self.start()

        @rule(seed=SEEDS, side=SIDES)
        def search(self, seed, side):
            self.check(self.processes[side].search(png(seed)).matches, seed, self.seeds)

        @invariant()
        def both_processes_agree_with_the_model(self):
            for library in self.processes:
                ready = library.images(Status.READY)
                assert ready.keys() == self.seeds.keys()
                for name in list(ready)[:1]:
                    for narrowing, names in (
                        (Filter(), set(ready)),
                        (Filter(tags=("t",)), self.tagged),
                    ):
                        self.check(
                            library.search(like=[ready[name].id], filter=narrowing).matches,
                            self.seeds[name],
                            names - {name},
                        )

        def check(self, matches, seed, names):
            query = vector(self.backbone, seed)
            expected = {
                name: float(vector(self.backbone, self.seeds[name]) @ query) for name in names
            }
            assert {match.image.name: match.score for match in matches} == pytest.approx(
                expected, abs=0.003
            )
            assert np.all(np.diff([match.score for match in matches]) <= 0)

        def teardown(self):
            for library in self.processes:
                library.search(png(0))
                library.service.close()
            assert [drift.what for drift in find_drift(self.processes[0].service)] == []

    run_state_machine_as_test(History, settings=settings(max_examples=8, stateful_step_count=22))
