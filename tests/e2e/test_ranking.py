"""The published floors, through `inkseek eval` at the precision that ships."""

import json

import pytest

from benchmarks.processes import cli


@pytest.mark.parametrize(
    ("name", "match", "measure", "floor"),
    [
        ("sketchy", "subject", "map", 0.86),
        ("pacs", "subject", "map", 0.94),
        ("characters", "subject", "map", 0.92),
        ("shoes", "subject", "top1", 0.25),
        ("chairs", "subject", "top1", 0.60),
        ("shoes", "shape", "top1", 0.42),
        ("chairs", "shape", "top1", 0.82),
    ],
)
def test_the_default_backbone_keeps_its_floor(
    evaluation_sets, tmp_path, name, match, measure, floor
):
    folders = [
        each
        for each in (evaluation_sets / name / "gallery", evaluation_sets / name / "queries")
        if each.exists()
    ]
    (result,) = json.loads(cli(tmp_path, "eval", *folders, "--match", match, "--json").stdout)
    assert result[measure] >= floor
