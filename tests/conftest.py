import os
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
