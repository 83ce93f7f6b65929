import os

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.stores", "tests.support.ways"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_ambient_model(monkeypatch):
    """A developer's own keys and endpoints must never turn a test into a real request."""
    for name in list(os.environ):
        if name == "AXAR_MODEL" or name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def before_any_retirement(monkeypatch):
    """A retired model gets a warning, and no test may start to fail on the day that its model retires."""
    monkeypatch.setattr("axar.backends._notices.today", lambda: "2025-01-01")


@pytest.fixture
def server():
    from tests.support.server import Server

    with Server() as running:
        yield running
