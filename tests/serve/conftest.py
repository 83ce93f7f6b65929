from contextlib import ExitStack

import pytest

from axar import Conversation
from axar.serve import chat_app
from axar.stores import MemoryStore
from tests.support.serving import Desk, running, with_model


@pytest.fixture
def ledger(tmp_path):
    """Gives the calls that have run."""
    (tmp_path / "ledger").touch()
    return lambda: (tmp_path / "ledger").read_text().splitlines()


@pytest.fixture
def serve(server, tmp_path, ledger):
    """Serves an agent, by default a `Desk`, and gives the address. `serve.chat()` is the stored conversation."""
    store = MemoryStore()
    with ExitStack() as stack:

        def serve(agent=None, **options):
            async def open_chat(request, thread):
                return Conversation(agent or Desk(tmp_path / "ledger"), thread, store)

            return stack.enter_context(running(with_model(chat_app(open_chat, **options), server.settings)))

        serve.chat = lambda: Conversation(Desk(tmp_path / "ledger"), "t", store)
        serve.texts = lambda: [message.text for message in serve.chat().messages]
        yield serve


@pytest.fixture(params=["ag-ui", "ai-sdk"])
def protocol(request):
    return request.param
