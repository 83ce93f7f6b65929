"""Served threads with the fields that served-1.json lacks. Running this module wrote the sample, once."""

import json
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, field_validator

from axar import Agent, Conversation, bind, guard
from axar.backends import Reply
from axar.messages import Message, Text, ToolCall
from axar.serve import chat_app
from axar.stores import MemoryStore
from axar.testing import ScriptedModel, call
from tests.formats.store_sample import copy_without_the_host
from tests.support.desks import Desk
from tests.support.serving import Client, running, user, with_file
from tests.support.shop import Shop

SAMPLE = Path(__file__).with_name("released") / "served-2.json"
PHOTO = with_file(user("m1", "Where is this?"), b"\x89PNG", "image/png", "a.png")


class Careful(Shop):
    @guard("output")
    def anything(self, text):
        pass


class Place(BaseModel):
    city: str

    @field_validator("city")
    @classmethod
    def capitalised(cls, city):
        return city.title()


class Atlas(Agent[str, Place]):
    pass


AGENTS = {"guarded": Careful, "handed-over": Desk, "typed": Atlas, "stopped-early": Shop}


@contextmanager
def serving(store, *replies):
    """Gives the address of an app that has the agent of each thread."""
    model = ScriptedModel(replies)
    with running(chat_app(lambda _, id: Conversation(bind(AGENTS[id](), model=model), id, store))) as url:
        yield url
    model.assert_done()


def write(store):
    aside = Message("assistant", (Text("An aside."), ToolCall("c1", "look", '{"order": 1}')))
    with serving(store, Reply(aside), "Late.") as url:
        Client(url, "ai-sdk", "guarded").send(user("m1", "Where is it?"))
    with serving(store, call("billing", account=7), "Paid.") as url:
        Client(url, "ai-sdk", "handed-over").send(user("m1", "Is it paid?"))
    with serving(store, {"city": "rome"}, {"city": "oslo"}) as url:
        client = Client(url, "ag-ui", "typed")
        client.send(PHOTO)
        client.send(PHOTO, forwardedProps={"regenerate": True})
        Client(url, "ag-ui", "stopped-early").stop()


if __name__ == "__main__":
    written = MemoryStore()
    write(written)
    memory = MemoryStore()
    copy_without_the_host(written, memory)
    with SAMPLE.open("x") as file:
        file.write(json.dumps({id: memory.read(id) for id in memory.list()}, indent=1) + "\n")
