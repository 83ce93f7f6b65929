import base64
import itertools
import json
import re

import pytest

from axar import Attachment
from axar.errors import InputError
from axar.messages import Message, Thought, ToolCall
from tests.backends.asking import ANTHROPIC, CHAT, DIRECT, EVERY, GEMINI, LOOKUP, OPENAI, RESPONSES, answers, ask
from tests.support.server import Say, call

GEMINI_3 = "gemini:gemini-3-flash-preview"
DATA = b"\x89some bytes"


def turns(request):
    return request.body.get("messages") or request.body.get("contents") or request.body["input"]


def calling(id, arguments='{"q": "a"}'):
    message = Message("assistant", (ToolCall(id, "lookup", arguments),), provider="elsewhere")
    return [message, *answers(message)]


MESSY = [
    Message.assistant("Hello, I start."),
    Message.user("One"),
    Message("assistant", ()),
    Message.user("Two"),
    *calling("functions.lookup:0"),
    *calling("x" * 200, '{"q":"Ber'),
    *calling("same", ""),
    *calling("same", "[1]"),
    Message("assistant", (Thought("Only a thought"),)),
    Message.assistant(" "),
    Message.user("Three"),
]


@pytest.mark.parametrize(("old", "new"), list(itertools.permutations([OPENAI, RESPONSES, ANTHROPIC, GEMINI_3], 2)))
async def test_signatures_stay_with_their_provider(server, old, new):
    server.queue(Say("Looking.", call("lookup", q="a"), thought="PRIVATE"), "ok")
    first = (await ask(server, old, tools=[LOOKUP])).message
    await ask(server, new, Message.user("Hi"), first, *answers(first), tools=[LOOKUP])
    sent = server.requests[1].text
    assert "Looking." in sent and "done" in sent
    assert not re.search("PRIVATE|c2lnbmVk|provider_specific|thinking_blocks|__thought__", sent)
    assert ("thoughtSignature" in sent) == (new == GEMINI_3)


@pytest.mark.parametrize("model", CHAT)
async def test_reasoning_stays_with_its_host(server, model):
    server.queue(Say("Hello.", thought="PRIVATE"), "ok")
    first = (await ask(server, model)).message
    await ask(server, model, first, Message.user("Hi"), api_base=server.url.replace("127.0.0.1", "localhost"))
    assert "PRIVATE" not in server.requests[1].text


@pytest.mark.parametrize("model", [*CHAT, RESPONSES, ANTHROPIC, "mistral:mistral-small-latest"])
async def test_call_ids_are_made_acceptable_and_stay_paired(server, model):
    server.queue("ok")
    await ask(server, model, *MESSY, tools=[LOOKUP])
    ids = re.findall(r'"(?:id|tool_call_id|tool_use_id|call_id)": ?"([^"]*)"', server.requests[0].text)
    assert ids[::2] == ids[1::2] and len(set(ids)) == 4
    assert all(re.fullmatch("[a-zA-Z0-9]{9}" if "mistral" in model else r"[\w-]{1,40}", id) for id in ids)


@pytest.mark.parametrize("model", [ANTHROPIC, GEMINI_3])
async def test_turns_alternate_from_the_user_and_none_is_empty(server, model):
    server.queue("ok")
    await ask(server, model, *MESSY, tools=[LOOKUP])
    roles = [turn["role"] for turn in turns(server.requests[0])]
    assert roles[0] == "user" and not any(a == b != "user" for a, b in itertools.pairwise(roles))
    assert not re.search(r'"text":\s*" ?"|"(content|parts)":\s*\[\]', server.requests[0].text)
    assert "Ber" in server.requests[0].text


@pytest.mark.parametrize("model", [*EVERY, GEMINI_3])
async def test_prefixes_are_stable(server, model):
    server.queue("ok", "ok")
    longer = [Message.from_dict(m.to_dict()) for m in [*MESSY, *calling("same"), Message.user("Four")]]
    for messages in (MESSY, longer):
        await ask(server, model, *messages, tools=[LOOKUP], prompt_cache=True)
    before, after = (json.dumps(turns(request)) for request in server.requests)
    assert after.startswith(before[:-1])


@pytest.mark.parametrize("model", [RESPONSES, ANTHROPIC, GEMINI])
async def test_a_speaker_is_named_in_the_text_where_there_is_no_field(server, model):
    server.queue("ok")
    await ask(server, model, Message.user("Hi", name="Ann"))
    assert "Ann: Hi" in server.requests[0].text


CARRIED = {
    OPENAI: "image/png audio/wav application/pdf",
    DIRECT: "image/png audio/wav application/pdf",
    RESPONSES: "image/png application/pdf application/msword",
    ANTHROPIC: "image/png application/pdf",
    GEMINI: "image/png audio/wav audio/flac video/mp4 application/pdf application/msword",
    "openrouter:mine": "image/png audio/wav video/mp4 application/pdf",
    "hosted_vllm:mine": "image/png audio/wav video/mp4",
    "groq:mine": "image/png",
    "mistral:mine": "image/png",
    "moonshot:mine": "image/png",
    "deepseek:deepseek-chat": "",
}


@pytest.mark.parametrize("model", CARRIED)
@pytest.mark.parametrize("place", ["user", "tool"])
async def test_an_attachment_arrives_or_is_refused(server, model, place):
    server.handler = lambda request: "ok"
    for media in CARRIED[GEMINI].split():
        file, asked = Attachment.from_bytes(DATA, media), calling("a")[0]
        results = [Message.user("Hi"), asked, *answers(asked, attachments=(file,))]
        sending = ask(server, model, *(results if place == "tool" else [Message.user("", file)]), tools=[LOOKUP])
        # The API carries audio, but the table says that this model does not hear, which counts for a tool's file.
        is_unheard = place == "tool" and model in (OPENAI, DIRECT) and media == "audio/wav"
        if media in CARRIED[model].split() and not is_unheard:
            await sending
            assert base64.b64encode(DATA).decode() in server.requests[-1].text, media
        elif place == "tool":
            assert f"cannot take the {media}" in str((await sending).warnings)
            assert base64.b64encode(DATA).decode() not in server.requests[-1].text, media
        else:
            with pytest.raises(InputError, match=media):
                await sending


async def test_files_from_tools_follow_all_the_results(server):
    server.queue("ok")
    asked = Message("assistant", (ToolCall("a", "lookup", "{}"), ToolCall("b", "lookup", "{}")))
    results = answers(asked, attachments=(Attachment.from_bytes(DATA, "image/png"),))
    await ask(server, DIRECT, asked, *results, Message.assistant("Seen."))
    assert [turn["role"] for turn in turns(server.requests[0])][1:] == ["tool", "tool", "user", "user", "assistant"]


@pytest.mark.parametrize("model", EVERY)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_text_file_is_sent_as_text(server, model, encoding):
    server.queue("ok")
    await ask(server, model, Message.user("", Attachment.from_bytes("a,Zoë".encode(encoding), "text/csv", "x.csv")))
    assert "File x.csv:\\na,Zoë" in json.dumps(server.requests[0].body, ensure_ascii=False)


async def test_a_text_file_is_read_in_the_charset_that_its_media_type_names(server):
    server.queue("ok")
    file = Attachment.from_bytes("5 €".encode("iso-8859-15"), "text/csv; charset=ISO-8859-15", "x.csv")
    await ask(server, "direct:gpt-4o-mini", Message.user("", file))
    assert server.requests[0].body["messages"][0]["content"][0]["text"] == "File x.csv:\n5 €"


@pytest.mark.parametrize(
    ("model", "name", "field"),
    [
        *((model, "a.png", "url") for model in (*CHAT, ANTHROPIC)),
        (RESPONSES, "a.png", "image_url"),
        (ANTHROPIC, "a.pdf", "url"),
    ],
)
async def test_a_url_is_left_for_the_provider_to_fetch(server, model, name, field):
    server.queue("ok")
    url = f"{server.url.replace('http', 'https')}/{name}"
    await ask(server, model, Message.user("Look", Attachment.from_url(url)))
    assert f'"{field}":"{url}"' in server.requests[0].text


async def test_attachments_that_cannot_be_sent(server):
    files = [Attachment.from_url(url) for url in (f"{server.url}/a.wav", f"{server.url}/a.pdf", "gs://bucket/a.png")]
    for file in [*files, Attachment.from_bytes(bytes(range(256)), "text/plain")]:
        with pytest.raises(InputError, match="cannot fetch|is not text"):
            await ask(server, DIRECT, Message.user("Look", file))
