"""The command line, in real processes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from benchmarks.processes import Server, cli, environment, until
from tests.pictures import cartoon, encoded, png

ROOT = Path(__file__).parents[2]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my pictures"
    folder.mkdir()
    for seed in range(3):
        (folder / f"{seed}.png").write_bytes(png(seed))
    return folder


def shell(command, data):
    return subprocess.run(
        ["bash", "-ec", command],
        env=environment(data),
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    ).stdout


def test_the_printed_curl_line_works_and_no_token_is_logged(tmp_path, folder):
    with Server(tmp_path / "my data", "serve", folder, "--backbone", "resnet18") as server:
        server.wait_until_indexed()
        assert server.url.startswith("http://127.0.0.1:")
        assert (
            len(json.loads(shell(re.search("curl .*", server.log)[0], server.data))["matches"]) == 3
        )
        tokens = [
            cli(server.data, "tokens", "show", name).stdout.strip() for name in ("admin", "read")
        ]
        server.http.get(
            "/collections", params={"token": tokens[0]}, headers={"Authorization": tokens[1]}
        )
        cli(server.data, "tokens", "rotate")
        assert server.http.get("/collections").status_code == 401
        connections = psutil.Process(server.process.pid).net_connections()
        assert {each.raddr.ip for each in connections if each.raddr} <= {"127.0.0.1"}
        assert not any(
            "torch" in each.path for each in psutil.Process(server.process.pid).memory_maps()
        )
    assert not any(token in server.log for token in tokens)


def test_commands_and_a_running_server_see_each_other(tmp_path, folder):
    data = tmp_path / "data"
    (folder / "bad\x1b[31m.png").write_bytes(b"words")
    assert (
        "3 images on resnet18, 1 failed"
        in cli(data, "index", folder, "--backbone", "resnet18").stdout
    )
    assert "bad\\x1b[31m.png" in cli(data, "images", "list", "--status", "failed").stdout
    (extra := tmp_path / "extra.png").write_bytes(png(7))
    (sheet := tmp_path / "sheet.csv").write_text("name,year\n1.png,1998\n")
    with Server(data, admin_token="chosen") as server:
        cli(
            data,
            "images",
            "add",
            extra,
            "--tag",
            "new",
            "--metadata",
            '{"by": "Ada"}',
            "--external-id",
            "X",
        )
        (added,) = server.search(png(7), tag="new")["matches"]
        assert (added["name"], added["metadata"], added["external_id"]) == (
            "extra.png",
            {"by": "Ada"},
            "X",
        )
        by_cli, by_api = (
            json.loads(cli(data, "search", extra, "--json").stdout),
            server.search(png(7)),
        )
        assert [(each["id"], each["score"]) for each in by_cli["matches"]] == [
            (each["id"], each["score"]) for each in by_api["matches"]
        ]
        cli(data, "images", "import", sheet)
        assert "1.png" in cli(data, "search", "--like", added["id"], "--meta", "year=1998").stdout
        cli(data, "images", "annotate", added["id"], "--tag", "")
        cli(data, "images", "replace", added["id"], folder / "2.png")
        assert "extra.png" in cli(data, "collections", "duplicates").stdout
        cli(data, "collections", "reindex", "--backbone", "dinov2")
        assert server.search(png(7), tag="new") | {"took_ms": 0} == by_api | {
            "took_ms": 0,
            "backbone": "dinov2",
            "matches": [],
        }
        cli(data, "images", "delete", added["id"])
        assert len(server.search(png(7))["matches"]) == 3
        job = next(
            each
            for each in json.loads(cli(data, "jobs", "list", "--json").stdout)
            if each["kind"] == "reindex"
        )
        assert "is done" in cli(data, "jobs", "follow", job["id"]).stdout
        cli(data, "collections", "create", "art", "--folder", folder, "--backbone", "resnet18")
        until(lambda: server.http.get("/collections/art").json()["images"] == 3)
        cli(data, "collections", "delete", "art", "--yes")
        assert server.http.get("/collections/art").status_code == 404
        cli(data, "backup", tmp_path / "backup")
    assert json.loads(cli(tmp_path / "backup", "collections", "show").stdout)["images"] == 3


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["index", "/no/such/folder"], {}, "is not a folder"),
        (["search", "/no/such.png"], {}, "No such file"),
        (["search", "--text", "cat"], {}, "no collection 'default'"),
        (["collections", "create", "a", "--backbone", "clip"], {}, "Choose from siglip2"),
        (["collections", "list"], {"max_pixels": "many"}, "INKSEEK_MAX_PIXELS"),
        (["jobs", "cancel", "9"], {}, "no job 9"),
    ],
)
def test_mistakes_get_a_line_and_no_traceback(tmp_path, arguments, settings, cause):
    result = cli(tmp_path, *arguments, check=False, **settings)
    assert (result.returncode, result.stderr.count("\n"), cause in result.stderr) == (1, 1, True)


def test_eval_compares_backbones_and_leaves_the_data_folder_alone(tmp_path):
    for kind, side in (("gallery", 256), ("queries", 200)):
        (tmp_path / kind).mkdir()
        for name in ("cat", "rocket", "guitar", "bicycle"):
            (tmp_path / kind / f"{name}.png").write_bytes(encoded(cartoon(name, side)))
    (tmp_path / "queries" / "bicycle.png").write_bytes(b"damaged")
    arguments = (
        "eval",
        tmp_path / "gallery",
        tmp_path / "queries",
        "--backbone",
        "siglip2",
        "--backbone",
        "resnet18",
        "--json",
    )
    results = json.loads(cli(tmp_path / "data", *arguments).stdout)
    assert [
        (each["backbone"], each["map"], each["top1"], each["top10"], each["queries_failed"])
        for each in results
    ] == [(name, 0.75, 0.75, 0.75, 1) for name in ("siglip2", "resnet18")]
    assert not (tmp_path / "data").exists()


def test_the_readme_examples_work_against_the_demo(demo):
    examples = re.findall(r"^curl (?:.*\\\n)*.*", (ROOT / "README.md").read_text(), re.MULTILINE)
    answers = [
        json.loads(shell(each.replace("localhost:8000", demo.url), demo.data)) for each in examples
    ]
    assert [answer["matches"][0]["name"] for answer in answers] == [
        "vehicles/bicycle.svg",
        "animals/octopus.svg",
    ]
    assert demo.http.get("/collections/default").json()["images"] > 300
    assert "OpenMoji" in demo.log


def test_help_imports_nothing_heavy():
    code = (
        "import sys, app.cli.main; print({'numpy', 'sqlalchemy', 'fastapi', 'pydantic'} & "
        "set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
