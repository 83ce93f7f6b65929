from contextlib import contextmanager

from axar import using
from axar.messages import ToolReturn
from axar.testing import ScriptedModel


@contextmanager
def scripted(*replies, middleware=(), **settings):
    """One script for every agent in the block, all of which must be used."""
    script = ScriptedModel(replies)
    with using(*middleware, model=script, nested=True, **settings):
        yield script
    script.assert_done()


def returns(result):
    return [part for message in result.messages for part in message.parts if isinstance(part, ToolReturn)]


def events_of(agent, given="Go"):
    with agent.stream(given) as stream:
        return list(stream.events())


def shown(agent, given="Go"):
    with agent.stream(given) as stream:
        return "".join(stream)


def texts(events, kind, path=()):
    return "".join(event.text for event in events if isinstance(event, kind) and event.path == path)
