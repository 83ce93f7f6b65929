"""Served threads open as their clients knew them, and go on. Never write the sample anew."""

import json

import pytest

from axar.stores import MemoryStore
from tests.formats.served_sample import PHOTO, SAMPLE, serving
from tests.support.serving import Client, user

MORE = user("m2", "More")


@pytest.fixture
def stored():
    store = MemoryStore()
    for id, entries in json.loads(SAMPLE.read_text()).items():
        for position, entry in enumerate(entries):
            store.append(id, position, entry)
    return store


def messages(url, thread):
    return json.loads(Client(url, "ai-sdk", thread).get("messages").body)


def test_what_a_guard_never_saw_stays_hidden(stored):
    assert "An aside." in "".join(stored.read("guarded"))
    with serving(stored, "Soon.") as url:
        assert Client(url, "ai-sdk", "guarded").send(MORE).text == "Soon."
        parts = [part for message in messages(url, "guarded") for part in message["parts"]]
    assert [part["text"] for part in parts if "text" in part] == ["Where is it?", "Late.", "More", "Soon."]


def test_each_answer_names_its_agent(stored):
    with serving(stored, "Yes.") as url:
        Client(url, "ai-sdk", "handed-over").send(MORE)
        answers = messages(url, "handed-over")[1::2]
    assert [answer["metadata"] for answer in answers] == [{"agent": "Billing"}] * 2


def test_a_request_is_known_by_its_run_and_its_files_and_gets_the_validated_answer(stored):
    with serving(stored, {"city": "bern"}) as url:
        client = Client(url, "ag-ui", "typed")
        assert client.send(PHOTO, runId="r2").events[-1]["result"] == {"city": "Oslo"}
        assert client.send(PHOTO, runId="r3").events[-1]["result"] == {"city": "Bern"}
        assert [message["id"] for message in messages(url, "typed")] == ["m1", "m1-answer"]


def test_a_stop_that_found_no_turn_stops_no_later_one(stored):
    with serving(stored, "Hello.") as url:
        assert Client(url, "ai-sdk", "stopped-early").send(MORE).text == "Hello."
