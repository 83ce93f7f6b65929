"""No text can make a request fail."""

import json
import os

import pytest

from axar import Agent, Attachment, tool, using
from axar.backends import OutputFormat, ToolSchema
from axar.backends._unicode import sendable_escapes, sendable_text
from axar.messages import Message, Text, ToolCall, ToolReturn
from tests.backends.asking import CHAT, EVERY, ask
from tests.support.server import Call, Say, call

ODD = ["caf\udce9", "a\ud83d", "a\0b"]


def strings(value):
    if isinstance(value, dict):
        return strings([*value, *value.values()])
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []


def history(odd):
    calls = (
        ToolCall(odd, odd, json.dumps({odd: odd})),
        ToolCall("b", "f", json.dumps({"q": odd}, ensure_ascii=False)),
        ToolCall("c", "f", f'{{"q": "{odd}'),
    )
    picture = Attachment("image/png", b"\x89PNG\r\n\x1a\n", name=odd)
    return [
        Message.user(f"asked {odd}", Attachment("text/plain", b"Some text.", name=odd), name=odd),
        Message("assistant", (Text(odd), *calls), name=odd),
        Message("tool", (ToolReturn(odd, odd, odd, attachments=(picture,)),)),
        Message("tool", (ToolReturn("b", "f", json.dumps({odd: odd})),)),
        Message("tool", (ToolReturn("c", "f", json.dumps({odd: odd}, ensure_ascii=False)),)),
        Message("assistant", (Text(odd),), provider="openai", native={"message": {"reasoning_content": odd}}),
        Message.user(odd),
    ]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("odd", ODD, ids=ascii)
@pytest.mark.parametrize("model", EVERY)
async def test_odd_text_anywhere_in_a_request(server, model, odd, stream):
    schema = {"type": "object", "properties": {odd: {"type": "string", "enum": [odd]}}}
    messages = history(odd)
    server.queue("ok")
    more = {"tools": [ToolSchema("f", odd, schema)], "output": OutputFormat("Out", schema), "stop": odd}
    reply = await ask(server, model, *messages, system=odd, stream=stream, prompt_cache=True, **more)

    sent = "".join(strings(server.requests[0].body))
    assert reply.message.text == "ok"
    assert b"\0" not in sent.encode()
    assert f"asked {sendable_text(odd)}" in sent
    assert messages[-1].text == odd


@pytest.mark.parametrize("model", CHAT)
def test_an_emoji_that_is_split_between_pieces(server, model):
    class Faces(Agent[str, list[str]]):
        @tool
        def length(self, text: str) -> int:
            return len(text)

    halves = "\ud83d\ude00"
    server.queue(Say(calls=Call("length", f'{{"text": "{halves}"}}'), chunk=1), Say(f'["{halves}"]', chunk=1))
    with using(model=model, **server.settings), Faces().stream("Smile") as stream:
        assert list(stream)[-1] == stream.result.output == ["😀"]
    assert server.requests[1].body["messages"][-1]["content"] == "1"


@pytest.mark.parametrize("model", EVERY)
def test_a_tool_that_returns_an_undecodable_file_name(server, model):
    class Lister(Agent):
        @tool
        def files(self) -> str:
            return os.fsdecode(b"caf\xe9")

    server.queue(call("files"), "One file.")
    with using(model=model, **server.settings):
        assert Lister().run("List them.") == "One file."
    assert "caf\ufffd" in strings(server.requests[1].body)


def test_only_what_cannot_be_sent_is_replaced():
    assert sendable_text("é \ud83d\ude00 \ude00\ud83d \0") == "é 😀 \ufffd\ufffd \ufffd"
    assert (
        sendable_escapes(r'"\ud83d\ude00 \\udce9 \uDCE9 \u0000 \u00e9"')
        == r'"\ud83d\ude00 \\udce9 \ufffd \ufffd \u00e9"'
    )
