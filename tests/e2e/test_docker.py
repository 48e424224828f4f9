"""The Dockerfile's and the compose file's own commands, run without a Docker engine.

A folder stands for each volume, and free ports of loopback for the containers' network.
"""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from app.settings import Settings
from benchmarks.processes import until
from tests.e2e.installation import CHECKOUT, Installation, run, warm_gallery

PASSWORD = "p@ss/w:rd #1?$HOME%41&"


def instructions(name):
    text = (CHECKOUT / "Dockerfile").read_text().replace("\\\n", " ")
    return re.findall(rf"^{name} (.*)", text, re.MULTILINE)


def exec_form(name):
    (line,) = instructions(name)
    return json.loads(line[line.index("[") :])


@pytest.fixture(scope="module")
def compose(need, tmp_path_factory):
    """Gives `compose config` of a copy, with these lines added to the example's settings."""
    commands = [each for each in (["docker-compose"], ["docker", "compose"]) if works(each)]
    need(commands, "Docker Compose is not on PATH.")
    folder = tmp_path_factory.mktemp("compose")
    shutil.copy(CHECKOUT / "docker-compose.yml", folder)

    def config(*lines):
        (folder / ".env").write_text("\n".join([(CHECKOUT / ".env.example").read_text(), *lines]))
        environment = {name: os.environ[name] for name in ("PATH", "HOME")}
        output = run(*commands[0], "config", "--format", "json", cwd=folder, env=environment)
        return json.loads(output.replace("$$", "$"))["services"]

    return config


def works(command):
    found = shutil.which(command[0])
    return found and not subprocess.run([*command, "version"], capture_output=True).returncode


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """What the Dockerfile's pip commands make of the files that .dockerignore lets through."""
    context = tmp_path_factory.mktemp("context")
    rules = (CHECKOUT / ".dockerignore").read_text().splitlines()
    assert "*" in rules
    for name in (rule[1:] for rule in rules if rule.startswith("!")):
        copy = shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy
        copy(CHECKOUT / name, context / name)
    installation = Installation(tmp_path_factory.mktemp("image"), ("audio", "heic", "postgres"))
    for line in instructions("RUN"):
        program, *arguments = (word for word in shlex.split(line) if not word.startswith("--mount"))
        if program == "pip":
            installation.pip(*(word.replace("/src", str(context)) for word in arguments))
    return installation


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    return warm_gallery(tmp_path_factory.getbasetemp())


class Containers:
    def __init__(self, image, root, gallery, **addresses):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = str(probe.getsockname()[1])
        self.image, self.root = image, root
        self.stand_ins = {"0.0.0.0": "127.0.0.1", "8000": self.port, **addresses}
        self.stand_ins |= {path: f"{root}{path}" for path in exec_form("VOLUME")}
        self.stand_ins["/pictures"] = str(gallery)
        for folder in ("home", "data", "models/huggingface"):
            (root / folder).mkdir(parents=True)
        (root / "models/inkseek").symlink_to(Settings().cache)
        (root / "models/huggingface/hub").symlink_to(HF_HUB_CACHE)

    def local(self, text):
        pattern = "|".join(map(re.escape, self.stand_ins))
        return re.sub(pattern, lambda found: self.stand_ins[found[0]], text)

    def options(self, service):
        (line,) = instructions("ENV")
        variables = dict(word.split("=") for word in shlex.split(line))
        variables |= service.get("environment", {})
        environment = {name: self.local(value) for name, value in variables.items()}
        environment |= {"PATH": str(self.image.bin), "HOME": str(self.root / "home")}
        return {"env": environment, "cwd": self.root / "home"}

    def execute(self, service, *command):
        return run(*map(self.local, command), **self.options(service))

    def is_healthy(self):
        check = map(self.local, exec_form("HEALTHCHECK"))
        return not subprocess.run(list(check), capture_output=True, **self.options({})).returncode

    @contextmanager
    def running(self, name, service):
        """It ends as with `docker stop`."""
        command = [*exec_form("ENTRYPOINT"), *(service.get("command") or exec_form("CMD"))]
        command += ["--port", *instructions("EXPOSE")] if "serve" in command else []
        with (self.root / f"{name}.log").open("w") as log:
            arguments = list(map(self.local, command))
            process = subprocess.Popen(arguments, stdout=log, stderr=log, **self.options(service))
        try:
            if "serve" in command:
                until(lambda: process.poll() is not None or self.is_healthy(), step=0.3)
            assert process.poll() is None
            yield
            process.terminate()
            assert process.wait(30) in (0, -signal.SIGTERM)
        finally:
            process.kill()
            print(self.log(name))

    def log(self, name):
        return (self.root / f"{name}.log").read_text()

    def client(self, service):
        token = self.execute(service, "inkseek", "tokens", "show").strip()
        headers = {"Authorization": f"Bearer {token}"}
        address = f"http://127.0.0.1:{self.port}"
        return httpx.Client(base_url=address, headers=headers, timeout=120, trust_env=False)


def test_compose_has_no_default_password(compose):
    with pytest.raises(AssertionError, match="POSTGRES_PASSWORD is missing a value"):
        compose()


def test_compose_keeps_to_loopback_and_shares_its_volumes(compose):
    services = compose("POSTGRES_PASSWORD=x", "PICTURES=/art", "INKSEEK_MAX_BATCH=7")
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [(port["host_ip"], [str(port["target"])]) for port in ports] == [
        ("127.0.0.1", instructions("EXPOSE"))
    ]
    api, worker = services["api"], services["worker"]
    assert api["volumes"] == worker["volumes"]
    mounts = {each["target"]: each for each in api["volumes"]}
    assert list(mounts) == [*exec_form("VOLUME"), "/pictures"]
    assert mounts["/pictures"]["source"] == "/art" and mounts["/pictures"]["read_only"]
    assert worker["environment"]["INKSEEK_MAX_BATCH"] == "7"
    assert worker["healthcheck"]["disable"]
    assert {service["stop_grace_period"] for service in services.values()} == {"30s"}
    assert instructions("USER") == ["1000:1000"] and "user" not in api


def test_the_image_alone_serves_and_reports_its_health(image, gallery, tmp_path):
    containers = Containers(image, tmp_path, gallery)
    assert not containers.is_healthy()
    with containers.running("alone", {}), containers.client({}) as http:
        owl = (gallery / "animals/owl.png").read_bytes()
        http.post("/admin/collections/default/images", files={"images": ("owl.png", owl)})
        assert http.post("/search", files={"image": owl}).json()["matches"][0]["name"] == "owl.png"
    containers.execute({}, "python", "-c", "import pillow_heif, psycopg, soundfile, soxr")
    assert (tmp_path / "data/inkseek.db").exists()
    assert list((tmp_path / "home").iterdir()) == [], "all that is written is on a volume"
    assert image.sightings() == []


def test_the_composed_services_index_and_search_on_postgres(
    image, compose, gallery, need, tmp_path
):
    need(shutil.which("initdb"), "PostgreSQL's initdb, with pgvector, is not on PATH.")
    from benchmarks.postgres_server import PostgresServer

    services = compose(f"POSTGRES_PASSWORD='{PASSWORD}'", "INKSEEK_ENGINE=pgvector")
    api, worker, database = (services[name] for name in ("api", "worker", "postgres"))
    assert database["environment"]["POSTGRES_PASSWORD"] == PASSWORD
    with ExitStack() as stack:
        postgres = stack.enter_context(PostgresServer(PASSWORD, fsync="off"))
        postgres.new_database(database["environment"]["POSTGRES_DB"])
        check = database["healthcheck"]["test"][1:]
        run(*check, env=os.environ | {"PGPORT": str(postgres.port)})
        network = {"postgres:5432": f"127.0.0.1:{postgres.port}"}
        containers = Containers(image, tmp_path, gallery, **network)

        stack.enter_context(containers.running("api", api))
        http = stack.enter_context(containers.client(api))
        assert {job["state"] for job in until(lambda: http.get("/admin/jobs").json())} == {"queued"}
        stack.enter_context(containers.running("worker", worker))
        until(lambda: http.get("/collections/default").json()["images"] == 4, step=0.2)
        sketch = (CHECKOUT / "app/sketch.svg").read_bytes()
        matches = http.post("/search", files={"image": sketch}).json()["matches"]
        assert matches[0]["name"] == "vehicles/bicycle.png"

    assert not (tmp_path / "data/inkseek.db").exists()
    assert json.loads(containers.log("worker").splitlines()[-1])["message"] == "Stopped."
    assert PASSWORD not in containers.log("api") + containers.log("worker")
    assert image.sightings() == []
