import os
import subprocess
import sys
from pathlib import Path

from benchmarks.processes import Server
from tests.pictures import png

HOOKED = os.environ | {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("fuzzing.py"))}


def test_schemathesis_finds_no_server_error(tmp_path):
    with Server(tmp_path / "data") as server:
        server.wait_until_indexed()
        uploads = [("images", (f"{seed}.png", png(seed))) for seed in range(20)]
        server.http.post("/admin/collections/default/images", files=uploads).raise_for_status()
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
        ]
        command += [
            "--header",
            f"Authorization: Bearer {server.token}",
            "--seed",
            "1",
            "--max-examples",
            "15",
        ]
        command += [
            "--checks",
            "not_a_server_error,response_schema_conformance",
            "--phases",
            "examples,coverage,fuzzing",
        ]
        # With the collection deleted early on, every other route would only ever answer 404.
        keeping = ["--exclude-name", "DELETE /admin/collections/{name}"]
        for selection in (keeping, ["--include-name", keeping[1]]):
            result = subprocess.run(
                [*command, *selection], cwd=tmp_path, env=HOOKED, capture_output=True, text=True
            )
            assert result.returncode == 0, result.stdout[-6000:] + server.log[-3000:]
