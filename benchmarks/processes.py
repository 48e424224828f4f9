"""Real Inkseek processes, for the benchmarks and the end-to-end tests."""

import os
import re
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx

T = TypeVar("T")

INKSEEK = str(Path(sys.executable).with_name("inkseek"))


def environment(data: Path, settings: Mapping[str, object] | None = None) -> dict[str, str]:
    """Of the caller's own settings, only where the models are is passed on."""
    kept = ("INKSEEK_CACHE", "INKSEEK_WEIGHTS", "INKSEEK_FACE_DETECTOR")
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name in kept or not name.startswith("INKSEEK_")
    }
    return inherited | {
        f"INKSEEK_{name.upper()}": str(value)
        for name, value in {"data": data, **(settings or {})}.items()
    }


def cli(
    data: Path, *arguments: object, check: bool = True, **settings: object
) -> subprocess.CompletedProcess[str]:
    command = [INKSEEK, *map(str, arguments)]
    result = subprocess.run(
        command, env=environment(data, settings), capture_output=True, text=True, timeout=3600
    )
    if check and result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stderr}")
    return result


def until(condition: Callable[[], T], seconds: float = 120, step: float = 0.02) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Nothing came of {condition} in {seconds} s.")
        time.sleep(step)
    return result


class Process:
    """A command that runs until it is stopped, with its output in a file."""

    def __init__(self, data: Path, *arguments: object, **settings: object) -> None:
        data.mkdir(parents=True, exist_ok=True)
        self._log = data.with_name(f"{data.name}-{secrets.token_hex(4)}.log")
        with self._log.open("w") as log:
            command = [INKSEEK, *map(str, arguments)]
            self.process = subprocess.Popen(
                command, env=environment(data, settings), stdout=log, stderr=log
            )

    @property
    def log(self) -> str:
        return self._log.read_text()

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.process.send_signal(how)
        self.process.wait(60)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Server(Process):
    """`inkseek serve` or `demo` on a free port of loopback, and a client with the admin token."""

    def __init__(self, data: Path, *arguments: object, **settings: object) -> None:
        command, *rest = arguments or ("serve",)
        super().__init__(data, command, "--port", "0", *rest, **settings)
        self.data = data / "demo" if command == "demo" else data
        found = until(
            lambda: self._running() and re.search(r"(http://\S+)/signin\S+\n", self.log), step=0.005
        )
        assert found
        self.signin_link, self.url = found[0].strip(), found[1]
        self.token = str(
            settings.get("admin_token") or (self.data / "tokens" / "admin").read_text().strip()
        )
        self.http = self.client()

    def client(self) -> httpx.Client:
        return httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=300,
            trust_env=False,
        )

    def search(self, picture: bytes, **fields: Any) -> Any:
        return (
            self.http.post("/search", files={"image": picture}, data=fields)
            .raise_for_status()
            .json()
        )

    def wait_until_indexed(self, collection: str = "default", seconds: float = 300) -> Self:
        def idle() -> bool:
            jobs = self.http.get("/admin/jobs", params={"collection": collection}).json()
            return bool(jobs) and all(job["state"] not in ("queued", "running") for job in jobs)

        until(
            lambda: self._running() and idle() and self.http.get("/ready").is_success,
            seconds,
            step=0.1,
        )
        return self

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        super().stop(how)
        self.http.close()

    def _running(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"The server has stopped:\n{self.log}")
        return True
