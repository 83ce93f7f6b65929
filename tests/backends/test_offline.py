import pytest

from axar import Agent, using
from axar.backends import Backend, ModelInfo, Reply
from axar.errors import DefinitionError
from axar.messages import Message
from axar.testing import forbid_requests


class Mine(Backend):
    requests = 0

    async def complete(self, request):
        self.requests += 1
        return Reply(Message.assistant("ok"))


class LooksScripted(Mine):
    async def info(self):
        return ModelInfo("scripted", "scripted")


class StandIn(Mine):
    offline = True


@pytest.mark.parametrize("kind", [Mine, LooksScripted])
def test_a_users_backend_is_refused(kind):
    backend = kind()
    with using(model=backend):
        with forbid_requests(), pytest.raises(DefinitionError, match="offline = True"):
            Agent().run("Hi")
        assert backend.requests == 0
        assert Agent().run("Hi") == "ok"


def test_a_backend_that_declares_that_it_is_offline_runs():
    with forbid_requests(), using(model=StandIn()):
        assert Agent().run("Hi") == "ok"
