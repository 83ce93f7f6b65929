"""Jobs that between them reach every stored key and encoding. They use only the first release's public API.

`record.py` ran them on that release. Never change a job: add another, and record it on the release that has it.
"""

import json
import re
from collections import Counter, OrderedDict, deque
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any, Literal, NamedTuple
from uuid import UUID

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from axar import Agent, Attachment, Cited, Document, Retry, Span, extractor, guard, preset, subagent, tool, toolset
from axar.backends import Backend, ModelInfo, Reply
from axar.compaction import Summary
from axar.errors import AuthError
from axar.messages import Message, Text, Thought, ToolCall
from axar.middleware import (
    Approver,
    Chunked,
    Compaction,
    ConsoleTrace,
    Fallback,
    Limits,
    Middleware,
    Reflect,
    SafetyGuard,
    TextTools,
)
from axar.results import Usage
from axar.testing import call
from axar.tools import Tool, ToolResult

PICTURE = Attachment.from_bytes(b"\x89PNG", "image/png", "logo.png")
SHORT = "Corner Cafe\nPaid 1001 on 2026-01-02\nTotal 12.50"
LONG = "Corner Cafe\n\n" + "\n\n".join(f"Paid {1000 + n} to the grocer on the corner." for n in range(24))


class Clerk(Backend):
    """Gives a job's scripted replies, and then answers by rule. Request number `stop_at` finds the key revoked."""

    offline = True

    def __init__(self, script=(), stop_at=None):
        self.script, self.stop_at, self.requests = list(script), stop_at, 0

    async def info(self):
        return ModelInfo(self.name, "scripted", tools=True, structured_output=True)

    async def complete(self, request):
        self.requests += 1
        if self.requests == self.stop_at:
            raise AuthError("The key was revoked.")
        said = self.answer(request)
        if isinstance(said, ToolCall):
            parts = (Thought("Let me look."), ToolCall(f"call_{len(self.script)}", said.name, said.arguments))
        else:
            parts = (Text(said if isinstance(said, str) else json.dumps(said)),)
        return Reply(Message("assistant", parts), usage=Usage(1, 10, 5, 2, 1, 0.25), raw={"id": "r"})

    def answer(self, request):
        fields = request.output.schema.get("properties", {}) if request.output else {}
        if "violation" in fields:
            return {"reason": "It is harmless.", "violation": "no"}
        if "pending_items" in fields:
            return {"context": "Shelves were counted.", "actions": ["Looked at a shelf."]}
        if self.script:
            return self.script.pop(0)
        if "problems" in fields:
            return {"problems": []}
        text = request.messages[-1].text
        if "paid" in fields:
            shop = "Corner Cafe" if "Corner Cafe" in text else None
            return {"shop": shop, "paid": [int(number) for number in re.findall(r"Paid (\d+)", text)]}
        return "Done."


class Bill(BaseModel):
    """A bill."""

    shop: Cited[str] = Field(description="Who was paid.")
    paid: list[Cited[int]]


class Colour(Enum):
    RED = "red"


class Point(NamedTuple):
    x: int
    y: int


@dataclass
class Line:
    price: Cited[Decimal]
    day: date | None = None


class Extra(TypedDict):
    kind: Literal["extra"]


class Everything(BaseModel):
    line: Line
    colour: Colour = Field(alias="Colour")
    point: Point
    extra: Extra | None
    bounded: Decimal = Field(gt=0, decimal_places=2)
    moment: datetime
    wait: timedelta
    id: UUID
    tags: frozenset[str]
    data: bytes
    counts: dict[int, float]
    page: Document
    summary: Summary


EVERYTHING = {
    "line": {"price": "12.50", "day": "2026-01-02"},
    "Colour": "red",
    "point": [1, 2],
    "extra": {"kind": "extra"},
    "bounded": "1.10",
    "moment": "2026-01-02T03:04:05Z",
    "wait": "P1D",
    "id": "12345678123456781234567812345678",
    "tags": ["a"],
    "data": "abc",
    "counts": {"1": 0.5},
    "page": "A page.",
    "summary": {"context": "None."},
}


class Stockist(Agent):
    @tool
    def look(self, shelf: int, closely: bool = False) -> str:
        """Look at a shelf.

        Args:
            shelf: Which one.
        """
        return f"Shelf {shelf} holds " + "many jars, " * 60

    @tool
    def photograph(self) -> ToolResult:
        return ToolResult({"taken": True}, attachments=[PICTURE], meta={"camera": 1})

    @tool(approval=True)
    def order(self, jars: int) -> str:
        return f"Ordered {jars}."

    @tool(on_error="report", max_result=20)
    def fail(self, loudly: bool) -> str:
        if loudly:
            raise KeyError("jars")
        return "A result that is longer than its limit."


class Manager(Agent):
    @subagent
    def stockist(self) -> Stockist:
        """Ask the stockist."""
        return Stockist()


ONE = {"type": "object", "properties": {"n": {"const": 1, "title": "N"}}, "required": ["n"]}


@toolset(Tool.from_schema("one", "Take one.", ONE, str))
class Taker(Agent):
    pass


class Guarded(Agent):
    @guard("input")
    def short(self, text):
        return len(text) < 1000

    @guard("output")
    def polite(self, text):
        if "No" in text:
            raise Retry("Be polite.")


class Order(BaseModel):
    item: str = Field(description="What is wanted.")
    picture: Attachment


@preset("research")
class Researcher(Agent):
    pass


@preset("classic_safe")
class Classic(Agent[str, int]):
    pass


class Preface(Middleware):
    def __init__(self):
        self.text, self.calls, self.api_key, self._private = "Be brief.", 0, "not-a-real-key", "kept"
        self.examples = [Message.user("One"), Message.assistant("Two")]


@dataclass
class Replace(Middleware):
    value: Any

    async def run(self, run, next):
        await next(run)
        return self.value


class MyChunked(Chunked):
    pass


class MyCompaction(Compaction):
    def __init__(self):
        super().__init__(900, "drop_oldest", model="direct:small")
        self.label = "mine"


class MySafety(SafetyGuard):
    pass


class MyTextTools(TextTools):
    pass


class MyLimits(Limits):
    pass


@dataclass
class Job:
    """`make` gives the agent and its middleware, and `script` is what the model says first."""

    make: Any
    script: list = field(default_factory=list)
    input: Any = SHORT
    settings: dict = field(default_factory=dict)


def reading(output=Bill, *middleware, **options):
    return lambda: (extractor(output, **options), middleware)


def running(agent, *middleware):
    return lambda: (agent(), (*middleware, Approver(lambda call: call.arguments["jars"] < 5 or "Too many.")))


def small_chunks(kind=Chunked):
    return kind(max_tokens=100, overlap=50, concurrency=1)


LOOKS = [call("look", shelf=n) for n in range(5)]
TAGGED = '<tool_call>{"name": "look", "arguments": {"shelf": 1}}</tool_call>'
OURS = [PICTURE, Span(0, 1, "C", 1), Usage(1), Summary("x"), Document("x", "x.txt", (0,), ("Doubt.",))]
OTHERS = [OrderedDict(a=1), Counter("aa"), deque([1]), {1}, (1,)]
SAMPLING = {"temperature": 0, "top_p": 0.5, "top_k": 3, "seed": 1, "max_tokens": 99, "stop": ["END"], "logprobs": 2}
SAMPLING |= {"frequency_penalty": 0.1, "presence_penalty": 0.2, "tool_choice": "auto", "system_role": "developer"}
NEUTRAL = {"timeout": 5, "max_retries": 0, "max_steps": 9, "prompt_cache": True, "require_finish_reason": False}
ENDPOINT = {"api_base": "http://me:pw@localhost:1/v1/?k=1", "api_key": "k", "extra": {"a": 1, "x_token": "t"}}
WRONG = [{"shop": "Elsewhere", "paid": [1001]}, {"shop": "Corner Cafe"}]
RIGHT = {"shop": "Corner Cafe", "paid": [1001]}

JOBS = {
    "plain": Job(running(Agent)),
    "settings": Job(running(Stockist), settings=SAMPLING | NEUTRAL | ENDPOINT),
    "thinking": Job(running(Agent), ["<think>Hm.</think>Yes."], settings={"thinking": "low"}),
    "typed input": Job(running(Agent[Order, int]), ["3"], Order(item="jar", picture=PICTURE)),
    "extractor": Job(reading()),
    "extractor, pages": Job(reading(), input=Document(SHORT, "a.pdf", (0, 12), ("A doubt.",))),
    "extractor, options": Job(reading(instructions="Be exact.", uncited="flag", mode="prompt", chunked=False), [RIGHT]),
    "extractor, examples": Job(reading(examples=[("Aldi. Paid 5", {"shop": "Aldi", "paid": [5]})])),
    "extractor, asked again": Job(reading(), [*WRONG, RIGHT]),
    "extractor, JSON Schema": Job(reading({"type": "object", "properties": {"n": {"type": "integer"}}}), [{"n": 1}]),
    "extractor, every type": Job(reading(Everything), [EVERYTHING]),
    "extractor, union": Job(reading(list[Line] | Bill | None), [{"value": [{"price": 12.5}]}]),
    "chunked": Job(reading(chunked=small_chunks()), input=LONG),
    "chunked, asked again": Job(reading(instructions="Again.", chunked=small_chunks()), [WRONG[0], RIGHT], LONG),
    "chunked, reflect": Job(reading(Bill, Reflect(), chunked=small_chunks()), input=LONG),
    "chunked, subclass": Job(reading(chunked=small_chunks(MyChunked)), input=LONG),
    "reflect": Job(running(Agent, Reflect(2)), ["Six.", {"problems": ["It is wrong."]}, "Five."]),
    "guards": Job(running(Guarded), ["No.", "Yes."]),
    "safety": Job(running(Agent, SafetyGuard("No advice."))),
    "safety, options": Job(running(Guarded, SafetyGuard("No advice.", "high", stages=["output"], temperature=0))),
    "safety, named judge": Job(running(Agent, SafetyGuard("No advice.", model="direct:judge"))),
    "safety, subclass": Job(running(Agent, MySafety("No advice.", "low", "direct:judge"))),
    "compaction": Job(running(Agent, Compaction())),
    "compaction, summary": Job(running(Stockist, Compaction(900, "summarize", share=0.5)), LOOKS),
    "compaction, thinned": Job(running(Stockist, Compaction(900, "drop_nonessential", model="direct:small")), LOOKS),
    "compaction, subclass": Job(running(Stockist, MyCompaction()), LOOKS),
    "text tools": Job(running(Stockist, TextTools()), [TAGGED, "<tool_call>{broken"]),
    "text tools, subclass": Job(running(Stockist, MyTextTools("brief")), [TAGGED]),
    "tools": Job(running(Stockist), [call("photograph"), call("fail", loudly=True), call("fail", loudly=False)]),
    "schema tool": Job(running(Taker), [call("one", n=1)]),
    "bad calls": Job(running(Stockist), [call("missing"), call("look", shelf="top")]),
    "approvals": Job(running(Stockist), [call("order", jars=1), call("order", jars=9)]),
    "subagent": Job(running(Manager), [call("stockist", input="Count."), LOOKS[0], "Many."]),
    "preset, research": Job(running(Researcher)),
    "preset, classic": Job(running(Classic), ["1"]),
    "own middleware": Job(running(Agent, Preface())),
    "own values": Job(running(Agent, Replace([*OURS, *OTHERS]))),
    "middleware in any order": Job(running(Guarded, TextTools(), Compaction(), Reflect(), Preface(), Chunked())),
    "middleware that shapes nothing": Job(running(Agent, Limits(requests=9), MyLimits(), ConsoleTrace(1))),
    "fallback": Job(running(Agent, Fallback("direct:a", ("direct:b", ENDPOINT), top_p=0.5))),
}
