import pytest

from axar import using


@pytest.fixture
def served(server):
    """The loopback server as the model of every run. It answers in capitals until it is given another handler."""
    server.handler = lambda request: request.body["messages"][-1]["content"].upper()
    with using(model="direct:gpt-4o-mini", **server.settings):
        yield server


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job.db"


@pytest.fixture(params=["in memory", "checkpointed"])
def checkpoint(request, path):
    return path if request.param == "checkpointed" else None
