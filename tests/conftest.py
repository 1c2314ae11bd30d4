import pytest

pytest.register_assert_rewrite("support", "cluster")

from cluster import OnTemporal, dev_server  # noqa: E402
from support import Scratch, ScriptedServer  # noqa: E402


@pytest.fixture
def llm():
    with ScriptedServer().running() as server:
        yield server


@pytest.fixture(scope="session")
def temporal_server():
    with dev_server() as address:
        yield address


@pytest.fixture
def cluster(tmp_path, llm, temporal_server):
    with OnTemporal(tmp_path, llm, temporal_server) as project:
        yield project


@pytest.fixture
def app(request, tmp_path, llm):
    """A module with the mark `both_hosts` runs each of its tests on Temporal too."""
    is_on_temporal = getattr(request, "param", None) == "temporal"
    return request.getfixturevalue("cluster") if is_on_temporal else Scratch(tmp_path, llm)


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_hosts"):
        metafunc.parametrize("app", ["embedded", "temporal"], indirect=True)
