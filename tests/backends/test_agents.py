"""Faults that need a whole agent and the wire together."""

import pytest
from pydantic import BaseModel

from axar import Agent, tool, using
from axar.errors import AuthError, RateLimitError
from tests.backends.asking import EVERY
from tests.support.server import call, cut, error

pytestmark = pytest.mark.parametrize("model", EVERY)


class Out(BaseModel):
    title: str


class Finder(Agent[str, Out]):
    @tool
    def lookup(self, q: str) -> str:
        """Look up a title."""
        return "FOUND"


def test_a_real_tool_call_is_not_taken_for_the_answer(server, model):
    server.queue(call("lookup", q="a"), {"title": "t"})
    with using(model=model, **server.settings):
        assert Finder().run("Hi") == Out(title="t")
    assert "FOUND" in server.requests[1].text


@pytest.mark.parametrize(("status", "kind", "requests"), [(429, RateLimitError, 3), (401, AuthError, 1)])
def test_retry_layers_do_not_stack(server, model, status, kind, requests):
    server.handler = lambda request: error(status, headers={"Retry-After": "0"})
    with using(model=model, **server.settings), pytest.raises(kind):
        Finder().run("Hi")
    assert len(server.requests) == requests


def test_a_cut_stream_is_asked_for_again(server, model):
    server.queue(cut('{"title": "cut"}'), {"title": "whole"})
    with using(model=model, **server.settings), Finder().stream("Hi") as stream:
        list(stream)
    assert stream.result.output == Out(title="whole")
