import pytest

pytest.register_assert_rewrite("support")

from support import Scratch, ScriptedServer  # noqa: E402


@pytest.fixture
def llm():
    with ScriptedServer().running() as server:
        yield server


@pytest.fixture
def app(tmp_path, llm):
    return Scratch(tmp_path, llm)
