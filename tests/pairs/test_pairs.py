"""Features in combination, over HTTP on each backend. Every way of running must come to the same result."""

import asyncio
import json
from dataclasses import dataclass, field
from decimal import Decimal

import pytest
from pydantic import BaseModel

from axar import Agent, Cited, Conversation, Retry, extractor, guard, output, run_batch, subagent, tool, using
from axar.errors import ApprovalRequired, GuardError, LimitError
from axar.events import TextDelta
from axar.messages import Message
from axar.middleware import Approver, Cache, Chunked, Compaction, Fallback, KeyPool, Limits, Reflect, TextTools
from axar.stores import SqliteStore
from tests.support.server import KEY, Say, call, error

MODELS = ["direct:gpt-4o-mini", "openai:gpt-4o-mini", "anthropic:claude-sonnet-4-5", "gemini:gemini-2.5-flash"]
on_each_backend = pytest.mark.parametrize("name", MODELS)
DOWN = error(503, headers={"Retry-After": "0"})


def streamed(agent, text, **options):
    with agent.stream(text, **options) as stream:
        shown = list(stream)
    return stream.result, shown


async def astreamed(agent, text, **options):
    async with agent.astream(text, **options) as stream:
        shown = [item async for item in stream]
    return stream.result, shown


def with_events(agent, text, **options):
    with agent.stream(text, **options) as stream:
        shown = [event.text for event in stream.events() if isinstance(event, TextDelta)]
    return stream.result, shown


WAYS = {
    "run": lambda agent, text, **options: (agent.run_detailed(text, **options), []),
    "arun": lambda agent, text, **options: (asyncio.run(agent.arun_detailed(text, **options)), []),
    "stream": streamed,
    "astream": lambda agent, text, **options: asyncio.run(astreamed(agent, text, **options)),
    "events": with_events,
}


class Total(BaseModel):
    total: Cited[Decimal]


class Calculator(Agent):
    @tool
    def add(self, a: int, b: int) -> int:
        return a + b


class Guarded(Calculator):
    @guard("output")
    def no_secret(self, text):
        if "SECRET" in text:
            raise Retry("Leave that out.")


@output(Total)
class Reader(Calculator):
    pass


@dataclass
class Cashier(Agent):
    paid: list

    @tool(approval=True)
    def refund(self, order: int) -> str:
        self.paid.append(order)
        return "refunded"


@dataclass
class Desk(Agent):
    paid: list = field(default_factory=list)

    @subagent
    def cashier(self) -> Cashier:
        return Cashier(self.paid)


ADD = call("add", a=2, b=3)
TAGGED = '<tool_call>{"name": "add", "arguments": {"a": 2, "b": 3}}</tool_call>'
REFUND = [call("cashier", input="Refund 12"), call("refund", order=12), "Paid.", "Done."]
LONG = [(Message.assistant if n % 2 else Message.user)(f"Old message {n}. " * 40) for n in range(20)]
FIVE = Total(total=Decimal(5))


def spare(server):
    return Fallback("direct:spare", **server.settings)


# A name, the agent, its middleware, what the server says, and the answer.
CASES = [
    ("tools", Calculator, lambda s: [], [ADD, "It is 5."], "It is 5."),
    ("guard, retry", Guarded, lambda s: [], [ADD, DOWN, "SECRET 5", "It is 5."], "It is 5."),
    ("guard, fallback", Guarded, lambda s: [spare(s)], [ADD, DOWN, DOWN, DOWN, "SECRET", "It is 5."], "It is 5."),
    ("guard, text tools", Guarded, lambda s: [TextTools()], [f"SECRET {TAGGED}", "It is 5."], "It is 5."),
    ("text tools, fallback", Calculator, lambda s: [TextTools(), spare(s)], [DOWN] * 3 + [TAGGED, "5"], "5"),
    ("text tools, thoughts", Calculator, lambda s: [TextTools()], [f"<think>SECRET</think>{TAGGED}", "5"], "5"),
    ("text tools, cited", Reader, lambda s: [TextTools()], [TAGGED, {"total": 9}, {"total": 5}], FIVE),
    (
        "cited, fallback, pool",
        Reader,
        lambda s: [KeyPool([KEY], 1), spare(s)],
        [ADD] + [DOWN] * 3 + [{"total": 5}],
        FIVE,
    ),
    ("reflect, guard", Guarded, lambda s: [Reflect()], ["6", {"problems": ["Wrong."]}, "SECRET", "5"], "5"),
    ("subagent, approval, limits", Desk, lambda s: [Approver(lambda c: True), Limits(requests=4)], REFUND, "Done."),
    (
        "subagent, compaction, pool",
        Desk,
        lambda s: [
            Approver(lambda c: True),
            Compaction(1500, "drop_oldest"),
            KeyPool([KEY], 1),
            Limits(parallel_calls=1),
        ],
        REFUND,
        "Done.",
    ),
]


@on_each_backend
@pytest.mark.parametrize(
    ("agent", "middleware", "replies", "answer"), [c[1:] for c in CASES], ids=[c[0] for c in CASES]
)
def test_every_way_of_running_agrees_and_so_does_the_cache(server, name, agent, middleware, replies, answer):
    outcomes = {}
    for way, drive in WAYS.items():
        server.requests.clear()
        server.queue(*replies)
        with using(*middleware(server), Cache(), model=name, **server.settings):
            result, shown = drive(agent(), "2 and 3 make 5.", history=LONG)
            again, shown_again = drive(agent(), "2 and 3 make 5.", history=LONG)
        assert result.output == again.output == answer, way
        assert (result.usage.requests, again.usage.requests) == (len(server.requests), 0) == (len(replies), 0), way
        for items in (shown, shown_again):
            if isinstance(answer, str) and way != "run" and way != "arun":
                assert "".join(items).endswith(answer), way
                assert "SECRET" not in "".join(items) and "tool_call" not in "".join(items), way
        said = [(m.role, m.text, [c.name for c in m.tool_calls]) for m in result.messages]
        outcomes[way] = (said, result.usage.requests, result.warnings, result.sources, result.counts)
    assert all(outcome == outcomes["run"] for outcome in outcomes.values()), outcomes


@on_each_backend
@pytest.mark.parametrize("way", WAYS)
def test_a_blocked_answer_is_neither_shown_nor_cached_nor_stored(server, name, way):
    class Blocked(Agent):
        @guard("output")
        def never(self, text):
            raise GuardError("No.")

    server.handler = lambda request: "SECRET"
    chat = Conversation(Blocked())
    with using(Cache(), model=name, **server.settings):
        for _ in range(2):
            with pytest.raises(GuardError) as caught:
                WAYS[way](chat, "Tell me.")
    assert len(server.requests) == 2
    assert "SECRET" not in repr([chat.messages, caught.value.messages])


@on_each_backend
def test_an_approval_in_a_subagent_resumes_from_a_compacted_stored_conversation(server, name, tmp_path):
    def open_chat():
        return Conversation(desk, "c", SqliteStore(tmp_path / "chats.db"), history=LONG)

    desk = Desk()
    server.queue(*REFUND)
    with using(Compaction(1500, "drop_oldest"), Limits(subagent_calls=1), model=name, **server.settings):
        with pytest.raises(ApprovalRequired):
            streamed(open_chat(), "Refund order 12.")
        chat = open_chat()
        assert (desk.paid, [c.arguments for c in chat.pending]) == ([], [{"order": 12}])
        assert chat.resume(approve=[chat.pending[0].id]) == "Done."
    assert (desk.paid, len(chat.messages), chat.usage.requests) == ([12], 24, 4)
    assert "Old message 0." not in server.requests[-1].text


@on_each_backend
def test_a_budget_stops_a_subagent(server, name):
    server.queue(*REFUND)
    with using(Approver(lambda c: True), Limits(requests=2), model=name, **server.settings), pytest.raises(LimitError):
        streamed(Desk(), "Refund order 12.")
    assert len(server.requests) == 2


class Ledger(BaseModel):
    amounts: list[Cited[int]]


def read_amounts(request):
    text = json.dumps(request.body.get("messages") or request.body["contents"])
    return Say(json.dumps({"amounts": [int(word[:4]) for word in text.split("Paid ")[1:]]}))


@on_each_backend
def test_cited_chunks_in_a_checkpointed_batch_and_in_every_way(server, name, tmp_path):
    server.handler = read_amounts
    documents = [
        "\n\n".join(f"Paid {start + n} to the grocer on the corner." for n in range(60)) for start in (1000, 2000)
    ]
    reader = extractor(Ledger, name, chunked=Chunked(max_tokens=200, overlap=100), **server.settings)
    first = run_batch(reader, documents, checkpoint=tmp_path / "job.db")
    sent = len(server.requests)
    assert list(run_batch(reader, documents, checkpoint=tmp_path / "job.db")) == list(first)
    assert len(server.requests) == sent > 4
    for row, text, start in zip(first, documents, (1000, 2000), strict=True):
        assert row.output.amounts == list(range(start, start + 60))
        assert [text[span.start : span.end] for span in row.sources.values()] == list(map(str, row.output.amounts))
    for drive in WAYS.values():
        result = drive(reader, documents[0])[0]
        assert (result.output, result.sources) == (first[0].output, first[0].sources)
