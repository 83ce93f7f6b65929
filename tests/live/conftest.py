import pytest

from tests.live.server import KEY, MODEL, LiveServer


@pytest.fixture
def live(monkeypatch):
    """A server that every session in the test reaches, unless it names another on loopback."""
    server = LiveServer()
    for name, value in {"AXAR_MODEL": MODEL, "GEMINI_API_BASE": server.url, "GEMINI_API_KEY": KEY}.items():
        monkeypatch.setenv(name, value)
    yield server
    server.close()


@pytest.fixture(autouse=True)
def never_the_real_host(monkeypatch):
    monkeypatch.setattr("axar.live._link._HOST", "no address")
