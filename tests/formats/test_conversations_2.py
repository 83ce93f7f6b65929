"""Entries of version 2 open whole. Never write the sample anew."""

import json

import pytest

from axar import Conversation
from axar.errors import ConflictError
from axar.stores import MemoryStore
from axar.testing import call
from tests.formats import conversation_sample
from tests.support.courier import Courier
from tests.support.desks import Desk
from tests.support.shop import Shop, pause, script, texts

ENTRIES = json.loads(conversation_sample.SAMPLE.read_text())


def opened(agent, id, entries=None):
    store = MemoryStore()
    for position, entry in enumerate(entries or ENTRIES[id]):
        store.append(id, position, json.dumps(entry))
    return Conversation(agent, id, store)


def test_an_external_call_still_waits():
    chat = opened(Courier(), "external")
    (waiting,) = chat.pending
    assert (waiting.name, waiting.kind, waiting.call_id) == ("locate", "result", "call_1_1")
    with script("Done."):
        assert chat.resume(results={waiting.id: {"city": "Oslo"}}) == "Done."


def test_answers_that_were_stored_and_not_yet_used_are_applied():
    paused, answered, *_ = ENTRIES["answered"]
    answers = [item for item in answered["items"] if item.get("note", "").startswith(("approval:", "axar-result:"))]
    chat = opened(Courier(), "answered", [paused, {**answered, "items": answers}])
    with script("Done."):
        chat.resume()
    for messages in (chat.messages, opened(Courier(), "answered").messages):
        place, payment = (message.parts[0] for message in messages[2:4])
        assert (place.content, place.attachments[0].data, place.meta) == (
            '{"city":"Oslo","floor":0}',
            b"\x89PNG",
            {"metres": 5},
        )
        assert payment.content.startswith("Paid 50 for 7.")


def test_a_rewound_turn_stays_gone():
    (dropped,) = opened(Courier(), "rewound", ENTRIES["rewound"][:1]).pending
    chat = opened(Courier(), "rewound")
    assert texts(chat.messages) == ["Hi", "Hello."]
    with script(), pytest.raises(ConflictError):
        chat.resume(approve=[dropped.id])


def test_the_agent_that_took_over_is_still_in_charge():
    with script("Yes.") as model:
        opened(Desk(), "handed over").run("Sure?")
    assert model.requests[0].system == "Billing for 7."


def test_only_what_the_first_release_would_misread_has_version_2():
    store = MemoryStore()
    conversation_sample.write(store)
    chat = Conversation(Shop(), "approved", store)
    (waiting,) = pause(chat, call("refund", order=1))
    with script("Done."):
        chat.resume(approve=[waiting.id])
    highest = {id: max(json.loads(text)["version"] for text in store.read(id)) for id in store.list()}
    assert highest == {"approved": 1, **dict.fromkeys(ENTRIES, 2)}
