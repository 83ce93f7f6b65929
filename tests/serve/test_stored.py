"""Entries as `chat_app` first wrote them. Never change the sample: add another."""

import json
from pathlib import Path

from tests.support.serving import Client, user

SAMPLE = Path(__file__).parents[1] / "formats" / "released" / "served-1.json"


def test_a_served_conversation_opens_with_its_ids_and_its_unseen_turn(serve, server):
    for position, entry in enumerate(json.loads(SAMPLE.read_text())):
        serve.chat().store.append("t", position, entry)
    client = Client(serve(), "ai-sdk")
    messages = json.loads(client.get("messages").body)
    assert [message["id"] for message in messages] == ["m1", "m2", "m2-answer"]
    assert client.get("stream").text == client.send(user("m2", "More")).text == "HELLO THERE"
    assert serve.texts() == ["Hi", "More", "Hello there"]
    assert not server.requests
