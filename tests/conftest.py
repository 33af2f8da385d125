import pytest

from support import SHARED


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GPUTRACE_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp() / "config"))
    for name in ("GPUTRACE_CONFIG", "GPUTRACE_REPORTS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def shared_traces():
    if not (SHARED / "traces").is_dir():
        pytest.skip("needs ../shared")
    return SHARED / "traces"
