"""Conversations with each kind of entry of version 2. Running this module wrote the sample, once."""

import json
from pathlib import Path

from axar import Attachment, Conversation
from axar.stores import MemoryStore
from axar.testing import call
from axar.tools import ToolResult
from tests.support.courier import Courier
from tests.support.desks import Desk
from tests.support.shop import pause, script

SAMPLE = Path(__file__).with_name("conversations-2.json")


def write(store):
    pause(Conversation(Courier(), "external", store), call("locate"))

    chat = Conversation(Courier(), "answered", store)
    place, payment = pause(chat, [call("locate"), call("pay", order=7, dollars=250)])
    result = ToolResult({"city": "Oslo"}, attachments=[Attachment("image/png", b"\x89PNG")], meta={"metres": 5})
    with script("Done."):
        chat.resume(results={place.id: result}, approve=[payment.id], arguments={payment.id: {"dollars": 50}})

    chat = Conversation(Courier(), "rewound", store, history=["Hi", "Hello."])
    pause(chat, call("pay", order=7, dollars=250))
    chat.rewind()

    with script(call("billing", account=7), "Paid."):
        Conversation(Desk(), "handed over", store).run("Is it paid?")


if __name__ == "__main__":
    memory = MemoryStore()
    write(memory)
    entries = {id: [json.loads(text) for text in memory.read(id)] for id in memory.list()}
    for entry in (entry for listed in entries.values() for entry in listed if entry["owner"]):
        entry["owner"].update(host="elsewhere", pid=1)
    with SAMPLE.open("x") as file:
        file.write(json.dumps(entries, indent=1) + "\n")
