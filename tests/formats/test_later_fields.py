"""Samples of the fields that were added to stored usage and messages after the first release."""

import json

import pytest

from axar import Agent
from axar._stored.results import decode_usage, encode_usage
from axar.messages import Message
from axar.results import Usage
from tests.backends.providers.running import run

USAGE = {"requests": 1, "input_tokens": 9, "output_tokens": 2, "cached_tokens": 3, "reasoning_tokens": 0, "cost": 0.5}

FROM_CLAUDE = """{
    "message": {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "s1"}]},
    "layout": [["text", 5], ["thinking", 0], ["text", 4]]
}"""
FROM_RESPONSES = """{
    "origin": "127.0.0.1/responses",
    "message": {"reasoning_items": [{"id": "rs_1", "type": "reasoning", "encrypted_content": "s1", "summary": []}]},
    "layout": [
        {"type": "message", "id": "msg_1", "phase": "commentary", "text": "Counting."},
        {"type": "reasoning", "id": "rs_1"},
        {"type": "message", "id": "msg_2", "phase": "final_answer", "length": 9}
    ]
}"""


def test_cache_writes_are_stored_only_if_there_are_some():
    for stored, written in ((USAGE, 0), ({**USAGE, "cache_write_tokens": 4}, 4)):
        usage = Usage(1, 9, 2, 3, 0, 0.5, written)
        assert (encode_usage(usage), decode_usage(stored)) == (stored, usage)


@pytest.mark.parametrize(
    ("model", "native", "in_order"),
    [
        ("anthropic:claude-haiku-4-5", FROM_CLAUDE, ['"One. "', '"s1"', '"Two."']),
        ("openai:responses/gpt-5.6", FROM_RESPONSES, ['"msg_1"', '"Counting."', '"s1"', '"msg_2"', '"One. Two."']),
    ],
    ids=["claude", "responses"],
)
def test_a_stored_layout_is_followed(server, model, native, in_order):
    stored = Message.assistant("One. Two.").to_dict() | {"provider": model.split(":")[0], "native": json.loads(native)}
    run(server.queue("ok"), model, Agent(), history=[Message.user("Count."), Message.from_dict(stored)])
    assert sorted(in_order, key=server.requests[0].text.index) == in_order
