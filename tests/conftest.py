import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import app  # noqa: F401  (sets the libraries' threads and telemetry before they load)
import models  # noqa: F401

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

for name in list(os.environ):
    if name.startswith("INKSEEK_") and name not in ("INKSEEK_CACHE", "INKSEEK_WEIGHTS"):
        del os.environ[name]


@pytest.fixture(scope="session")
def need():
    """Skip for want of something, except in CI, which must have everything."""

    def check(available, reason):
        if not available:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    return check


@pytest.fixture(scope="session")
def evaluation_sets(need):
    folder = Path(__file__).parents[2] / "shared" / "data"
    need(folder.is_dir(), "The evaluation sets are not in ../shared/data.")
    return folder


@pytest.fixture(scope="session")
def postgres(need):
    need(shutil.which("initdb"), "PostgreSQL's initdb is not on PATH.")
    from benchmarks.postgres_server import PostgresServer

    with PostgresServer(fsync="off") as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """Of a new, empty database."""
    return postgres.new_database()


@pytest.fixture
def pgvector_url(postgres, postgres_url, need):
    need(postgres.has_pgvector, "The PostgreSQL on PATH has no pgvector.")
    return postgres_url


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker("on")
    if marker and "storage" in metafunc.fixturenames:
        metafunc.parametrize("storage", marker.args, indirect=True)


@pytest.fixture
def storage(request):
    """Settings for each of the test's `on` marks in turn, or else for SQLite."""
    kind = getattr(request, "param", "sqlite")
    if kind == "sqlite":
        return {}
    url = request.getfixturevalue(f"{kind}_url")
    return {"database_url": url, "engine": "pgvector" if kind == "pgvector" else "faiss"}
