"""Running an agent against the test server, and reading what each API was sent."""

import json

from axar import using
from tests.support.server import Say, call


def run(server, model, agent, text="Hi", *, stream=False, attachments=(), history=(), **settings):
    """The result of one run. The server's address and its dummy key are always given."""
    with using(model=model, **{**server.settings, "max_retries": 0, **settings}):
        if not stream:
            return agent.run_detailed(text, attachments=attachments, history=history)
        with agent.stream(text, attachments=attachments, history=history) as running:
            list(running.events())
        return running.result


def answer(data, thought=""):
    """A handler that gives `data` in the way that the request asks for it."""

    def handle(request):
        if '"name": "final_answer"' in json.dumps(request.body):
            return Say(calls=call("final_answer", **data), thought=thought)
        return Say(json.dumps(data), thought=thought)

    return handle


def found(name, value):
    """Every value under this key, at any depth."""
    if isinstance(value, list):
        return [item for member in value for item in found(name, member)]
    if not isinstance(value, dict):
        return []
    here = [value[name]] if name in value else []
    return here + found(name, list(value.values()))
