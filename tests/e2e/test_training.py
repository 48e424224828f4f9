"""`inkseek train`, as a process that can be killed."""

import json
import signal

from benchmarks.processes import Process, cli, until
from tests.lessons import classes, written


def test_killed_training_resumes_and_its_backbone_is_evaluated(tmp_path):
    data, report = tmp_path / "data", tmp_path / "report.html"
    gallery = written(tmp_path / "gallery", classes(6, 8))
    queries = written(tmp_path / "queries", classes(6, 2, first=50))
    command = "train", gallery, "-b", "reduced-cnn", "--name", "mine", "--epochs", 40, "--json"
    with Process(data, *command) as first:
        until(lambda: list(data.rglob("checkpoint.safetensors")), 600, 0.005)
        first.stop(signal.SIGKILL)
    assert "no backbone 'mine'" in cli(data, "eval", gallery, "-b", "mine", check=False).stderr

    second = cli(data, *command, "--report", report)
    assert "Resumed after epoch" in second.stderr
    assert json.loads(second.stdout)["details"]["validation"]["after"]["map"] > 0.9
    assert "<h1>Training of mine</h1>" in report.read_text()
    assert not list(data.rglob("checkpoint.safetensors"))

    compared = cli(
        data, "eval", gallery, queries, "-b", "mine", "-b", "resnet18", "--json", "--report", report
    )
    assert json.loads(compared.stdout)[0]["top1"] > 0.9
    assert "<h1>Evaluation of mine, resnet18</h1>" in report.read_text()
