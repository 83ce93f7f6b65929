"""Stores with the notes and the marks that came with version 2. Running this module wrote the samples, once."""

import json
import pickle
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel

from axar import Agent, Cited, Conversation, tool
from axar.errors import ApprovalRequired
from axar.stores import MemoryStore, SqliteStore
from axar.testing import call
from tests.support.cited import printed
from tests.support.courier import Courier, Office
from tests.support.shop import Shop, pause, script, wait_for

DATABASE = Path(__file__).with_name("released") / "conversations-2.db"
PICKLE = DATABASE.with_name("memory-store-2.pickle")
_PAGE = printed("MILL LANE\nTotal 12.50", 0.99, unsure=["12.50"])
SCAN = replace(_PAGE, name="a.png", warnings=("Page 1 is tilted.",))._with_geometry(_PAGE._geometry)


class Receipt(BaseModel):
    shop: Cited[str]
    total: Cited[Decimal]


class Clerk(Agent[str, Receipt]):
    @tool(approval=True)
    def book(self) -> str:
        """Book the receipt."""
        return "Booked."


def write(store):
    chat = Conversation(Shop(), "undelivered", store)
    with script("Hello."), chat.stream("Hi") as stream:
        next(iter(stream))
        wait_for(lambda: chat.messages)

    pause(Conversation(Clerk(), "document", store), call("book"), text=SCAN)

    pause(Conversation(Office(), "nested", store), call("courier", input="Where?"), call("locate"))

    chat = Conversation(Courier(), "denied", store)
    place, _ = pause(chat, [call("locate"), call("pay", order=7, dollars=250)])
    with script(), suppress(ApprovalRequired):
        chat.resume(deny={place.id: "It is private."})


def copy_without_the_host(source, target):
    for id in source.list():
        for position, text in enumerate(source.read(id)):
            entry = json.loads(text)
            if entry["owner"] and entry["owner"]["host"]:
                entry["owner"].update(host="elsewhere", pid=1)
            target.append(id, position, json.dumps(entry, separators=(",", ":")))


if __name__ == "__main__":
    assert not DATABASE.exists()
    written = MemoryStore()
    write(written)
    memory = MemoryStore()
    for store in (memory, SqliteStore(DATABASE)):
        copy_without_the_host(written, store)
        for _ in range(2):
            Conversation(Shop(), "deleted", store).push("Hi")
            store.delete("deleted")
    PICKLE.write_bytes(pickle.dumps(memory))
