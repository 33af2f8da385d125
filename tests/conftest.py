import pytest

from support import SHARED


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GPUTRACE_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def shared_traces():
    if not (SHARED / "traces").is_dir():
        pytest.skip("needs ../shared")
    return SHARED / "traces"
