import json

import pytest

from axar.errors import ModelError, RateLimitError
from axar.messages import Citation, Message, ProviderActivity
from tests.backends.asking import LOOKUP, answers, ask
from tests.backends.replay import events, failed, mistakes, model_of, replay, secrets
from tests.support.shared import rows

both = pytest.mark.parametrize("direct", [False, True], ids=["litellm", "direct"])


def recorded(direct):
    return [row for row in rows("provider_replies") if row["wire"] == "chat" or not direct]


@both
async def test_replies_are_read_right(server, direct):
    good = [row for row in recorded(direct) if not failed(row)]
    wrong = [(row["exchange"], found) for row in good if (found := mistakes(row, await replay(server, row, direct)))]
    print(f"{len(good) - len(wrong)} of {len(good)} replies read right")
    assert good and wrong == []


@both
async def test_errors_are_mapped(server, direct):
    bad = [row for row in recorded(direct) if failed(row)]
    for row in bad:
        error, limited = await replay(server, row, direct), row["status"] == 429
        assert (type(error), error.retryable) == (RateLimitError if limited else ModelError, limited), error
    print(f"{len(bad)} errors mapped")
    assert bad


@both
async def test_the_request_after_a_call_carries_the_reasoning_as_recorded(server, direct):
    turns, checked = {(row["exchange"], row["turn"]): row for row in recorded(direct)}, 0
    for (exchange, turn), row in turns.items():
        after = turns.get((exchange, turn + 1))
        if failed(row) or not after or not row["said"]["tool_calls"]:
            continue
        if wanted := [text for text in secrets(after["request"]) if text in secrets(events(row))]:
            message = (await replay(server, row, direct)).message
            message = Message.from_dict(json.loads(json.dumps(message.to_dict())))
            server.queue("ok")
            await ask(server, model_of(row, direct), Message.user("Hi"), message, *answers(message), tools=[LOOKUP])
            assert secrets(server.requests[-1].body) == wanted, exchange
            checked += 1
    print(f"{checked} follow-up requests as recorded")
    assert checked


@pytest.mark.parametrize(
    ("sign", "kind", "name"),
    [
        ('"web_search_call"', ProviderActivity, "web_search"),
        ('"file_search_call"', ProviderActivity, "file_search"),
        ('"web_search_tool_result"', ProviderActivity, "web_search"),
        ('"webSearchQueries"', ProviderActivity, "web_search"),
        ('code_execution_tool_result"', ProviderActivity, "code_execution"),
        ('"executableCode"', ProviderActivity, "code_execution"),
        ('"url_citation"', Citation, None),
        ('"file_citation"', Citation, None),
        ('"web_search_result_location"', Citation, None),
        ('"groundingChunks"', Citation, None),
    ],
)
async def test_what_provider_tools_did_is_in_the_message(server, sign, kind, name):
    having = [row for row in recorded(False) if sign in (row["body"] if row["stream"] else json.dumps(row["body"]))]
    assert having
    for row in having:
        parts = [part for part in (await replay(server, row)).message.parts if isinstance(part, kind)]
        assert any(part.name == name if name else part.url or part.title or part.text for part in parts), row[
            "exchange"
        ]
