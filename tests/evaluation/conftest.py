import pytest

from axar import using


@pytest.fixture
def served(server):
    """The loopback server as the model of every run. It answers with the text that it is sent."""
    server.handler = lambda request: request.body["messages"][-1]["content"]
    with using(model="direct:gpt-4o-mini", **server.settings):
        yield server
