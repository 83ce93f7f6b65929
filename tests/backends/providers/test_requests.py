"""What current models are sent, held to the request types of their providers' SDKs."""

import re
from datetime import date
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from axar import Agent, Attachment, system_prompt, tool
from axar.errors import ToolError
from axar.messages import Message, Text, Thought, ToolCall, ToolReturn
from tests.backends.providers.running import answer, run
from tests.backends.providers.sdks import faults
from tests.support.server import Received, Say, call

SDKS = {
    "openai:gpt-5.4-mini": "openai",
    "openai:gpt-5.6": "openai",
    "openai:gpt-6.2-sol": "openai",
    "openai:responses/gpt-6-luna": "openai",
    "openai:gpt-7-sol": "openai",
    "direct:gpt-5.6": "openai",
    "azure:gpt-5.6": "openai",
    "azure:prod-chat": "openai",
    "anthropic:claude-haiku-4-5": "anthropic",
    "anthropic:claude-haiku-5-5": "anthropic",
    "anthropic:claude-sonnet-5-5": "anthropic",
    "anthropic:claude-opus-5-6": "anthropic",
    "gemini:gemini-2.5-flash-lite": "google",
    "gemini:gemini-3.8-flash": "google",
    "gemini:gemini-flash-latest": "google",
    "mistral:mistral-large-latest": "mistral",
    "mistral:mistral-small-latest": "mistral",
    "groq:openai/gpt-oss-120b": "groq",
    "groq:qwen/qwen3.8-27b": "groq",
    "bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0": "botocore",
    "bedrock:us.anthropic.claude-opus-5-6": "botocore",
    "bedrock:us.amazon.nova-2-lite-v1:0": "botocore",
}
# Where an API and its SDK differ, by the start of the model's name.
KNOWN_DIFFERENCES = {
    # The SDK has dropped the sampling settings, which only the models before Claude 4.7 take.
    "anthropic:claude-haiku-4-5": r"body\.(temperature|top_p|top_k): is not a field",
    # Azure refuses this field of OpenAI's, so LiteLLM takes it out.
    "azure:": r"body\.input\.\d+\.status: is missing",
    # Groq's Python SDK lacks it, though LiteLLM and LangChain send it with every stream.
    "groq:": r"body\.stream_options: is not a field",
}
PICTURE = Attachment.from_bytes(b"\x89PNG\r\n\x1a\n" + bytes(30), "image/png", "till.png")
PAPER = Attachment.from_bytes(b"%PDF-1.4\n%%EOF", "application/pdf", "Rechnung März (1).pdf")

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


class Line(BaseModel):
    size: Literal['12"', "small"]
    price: Decimal = Field(gt=0)
    note: str | None = None


class Order(BaseModel):
    day: date
    lines: list[Line] = Field(min_length=1)


class Stock(BaseModel):
    counts: dict[str, int]
    place: tuple[float, float]


class Tree(BaseModel):
    name: str
    children: list["Tree"] = []


class Person(BaseModel):
    name: str
    age: int | None


ORDER = {"day": "2026-03-01", "lines": [{"size": '12"', "price": "9.50", "note": None}]}
TYPES = [
    (Person, {"name": "Ada", "age": 36}),
    (Order, ORDER),
    (Stock, {"counts": {"nails": 3}, "place": [1.5, 2.5]}),
    (Tree, {"name": "root", "children": [{"name": "leaf", "children": []}]}),
]


@system_prompt("You run a shop.")
class Shop(Agent[str, Order]):
    @tool
    def stock(self, größe: int, tags: dict[str, str] | None = None) -> dict[str, int]:
        """Count what is left."""
        return {"left": größe}

    @tool
    def till(self) -> Attachment:
        """Photograph the till."""
        return PICTURE

    @tool
    def reserve(self, line: Line) -> str:
        """Put a line aside."""
        raise ToolError("Sold out.")


@pytest.fixture(params=SDKS)
def model(request, server):
    """A model's name. After the test, all that it was sent is checked."""
    name = request.param
    yield name
    known = next((pattern for start, pattern in KNOWN_DIFFERENCES.items() if name.startswith(start)), "")
    found = {fault for sent in server.requests for fault in faults(SDKS[name], sent)}
    assert server.requests
    assert "\n".join(fault for fault in found if not re.fullmatch(known, fault)) == ""


@both_ways
def test_settings(server, model, stream):
    server.handler = lambda request: "Hello"
    sampling = {"temperature": 0.2, "top_p": 0.9, "top_k": 5, "seed": 1, "stop": "END", "logprobs": 2}
    penalties = {"frequency_penalty": 0.1, "presence_penalty": 0.1}
    assert run(server, model, Agent(), stream=stream, max_tokens=500, **sampling, **penalties).output == "Hello"


def test_efforts(server, model):
    server.handler = lambda request: "Hello"
    for thinking in (True, False, "minimal", "low", "high", "xhigh", "max"):
        assert run(server, model, Agent(), thinking=thinking).output == "Hello"


def test_types(server, model):
    for kind, data in TYPES:
        server.handler = answer(data)
        assert run(server, model, Agent[str, kind]()).output == kind.model_validate(data)


@both_ways
@pytest.mark.parametrize("thinking", [None, True])
def test_tools_and_a_second_turn(server, model, stream, thinking):
    hides_thoughts = model in ("direct:gpt-5.6", "azure:prod-chat")  # OpenAI's chat API never returns them.
    thought = "Let me look." if thinking and not hides_thoughts else ""
    calls = [call("stock", größe=2), call("till"), call("reserve", line=ORDER["lines"][0])]
    server.queue(Say("Looking.", calls, thought)).handler = answer(ORDER, thought)
    first = run(server, model, Shop(), stream=stream, thinking=thinking)
    second = run(server, model, Shop(), "Again", stream=stream, thinking=thinking, history=first.messages)
    assert first.output == second.output == Order.model_validate(ORDER)
    assert len(server.requests) == 3


def test_a_chosen_tool(server, model):
    server.handler = answer(ORDER)
    for choice in ("required", "till"):
        server.queue(call("till"))
        assert run(server, model, Shop(), tool_choice=choice).output.day == date(2026, 3, 1)
    assert run(server, model, Shop(), tool_choice="none").output.day == date(2026, 3, 1)


def test_attachments(server, model):
    server.queue("A till.")
    files = [PICTURE] if SDKS[model] in ("groq", "mistral") else [PICTURE, PAPER]
    assert run(server, model, Agent(), attachments=files).output == "A till."
    assert "iVBORw0KGg" in server.requests[0].text
    assert ("JVBERi0xLjQ" in server.requests[0].text) == (PAPER in files)


def test_a_cached_prompt(server, model):
    server.handler = answer(ORDER)
    for lifetime in (True, "1h", "24h"):
        server.queue(call("stock", größe=2))
        assert run(server, model, Shop(), prompt_cache=lifetime).output.day == date(2026, 3, 1)


def test_a_history_from_another_provider(server, model):
    native = {"message": {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "Zm9yZWlnbg=="}]}}
    asked = (Thought("Hm."), Text("Looking."), ToolCall("functions.stock:0", "stock", '{"größe": '))
    history = [
        Message.assistant("Welcome."),
        Message("user", (Text("What is left?"),), name="Ada L."),
        Message("assistant", asked, provider="elsewhere", native=native),
        Message("tool", (ToolReturn("functions.stock:0", "stock", "The arguments were cut.", "error"),)),
    ]
    server.handler = answer(ORDER)
    assert run(server, model, Shop(), history=history, thinking=True).output.day == date(2026, 3, 1)
    assert "Zm9yZWlnbg" not in server.requests[0].text


@pytest.mark.parametrize(
    ("sdk", "path", "body", "word"),
    [
        ("openai", "/chat/completions", {"messages": [{"role": "user", "content": "Hi", "odd": 1}]}, "odd"),
        ("openai", "/responses", {"input": [{"type": "function_call", "name": "f", "arguments": ""}]}, "input.0"),
        ("anthropic", "/v1/messages", {"messages": [], "max_tokens": 9, "thinking": {"type": "odd"}}, "odd"),
        ("groq", "/chat/completions", {"messages": [], "reasoning_effort": "xhigh"}, "xhigh"),
        ("mistral", "/chat/completions", {"messages": [{"role": "user", "content": "Hi", "odd": 1}]}, "odd"),
        ("google", "/m:generateContent", {"contents": [], "generationConfig": {"mediaResolution": "odd"}}, "odd"),
        ("botocore", "/model/m/converse", {"messages": [{"role": "odd", "content": []}]}, "odd"),
    ],
)
def test_the_check_finds_a_fault(sdk, path, body, word):
    named = body if sdk in ("google", "botocore") else {**body, "model": "m"}
    assert word in " ".join(faults(sdk, Received("POST", path, {}, named, "", 0)))
