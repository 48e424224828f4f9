import pytest

from benchmarks.processes import Server


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """`inkseek demo`, fully indexed. Tests leave its default collection as they found it."""
    with Server(tmp_path_factory.mktemp("demo") / "data", "demo") as server:
        yield server.wait_until_indexed()
