"""The six things that a model is asked to do. Each has an answer that cannot be had unless the ability works."""

from __future__ import annotations

import re
import struct
import zlib
from collections.abc import Callable
from typing import Literal, NamedTuple

from pydantic import BaseModel

from axar import Agent, Attachment, system_prompt, tool, using
from axar.cli._check.trial import Finding, Trial, has_all, quoted
from axar.messages import Thought

_CODE = "7391"
_CANNOT_SEE = re.compile(r"(?i)(cannot|can.t|unable to|don.t|do not) (see|view)|no (image|picture)|text.(only|based)")


class Ability(NamedTuple):
    """`refused` finds, in a server's error, that it lacks the ability. `listed_as` is the field of `ModelInfo`."""

    name: str
    attempt: Callable[[Trial], Finding]
    refused: str | None = None
    listed_as: str | None = None


@system_prompt("You are a gardener. Your favourite flower is the marigold. Answer briefly.")
class Gardener(Agent[str, str]):
    pass


class Assistant(Agent[str, str]):
    pass


class Order(BaseModel):
    customer: str
    quantity: int
    delivery: Literal["post", "courier"]
    colours: list[str]


@system_prompt("Extract the order from the text.")
class OrderReader(Agent[str, Order]):
    pass


@system_prompt("Use your tool to look up the codes of lockers.")
class Porter(Agent[str, str]):
    @tool
    def locker_code(self, owner: str) -> str:
        """Look up the code of a person's locker."""
        return f"The code is {_CODE}."


def _text(trial: Trial) -> Finding:
    result = trial.run(Gardener(), "What is your favourite flower?")
    if not result.usage.output_tokens:
        trial.warnings.append("The server counts no tokens, so budgets and costs will not work.")
    if not has_all(result.output, ["marigold"]):
        return Finding("weak", f"it did not follow the system prompt: {quoted(result.output)}", is_about_form=True)
    return Finding("ok", "followed the system prompt")


def _stream(trial: Trial) -> Finding:
    with Assistant().stream("Count from one to twenty, in words.") as stream:
        pieces = list(stream)
        result = trial.keep(stream.result)
    if not result.output.strip():
        return Finding("failed", "the stream had no text")
    if len(pieces) == 1:
        return Finding("ok", "but the text came in one piece, so the server or a proxy may hold it back")
    return Finding("ok", f"{len(pieces)} pieces")


def _typed_output(trial: Trial) -> Finding:
    result = trial.run(trial.agent(OrderReader), "Maria orders 3 pens, in red and blue, to be sent by courier.")
    order = result.output
    colours = sorted(colour.lower() for colour in order.colours)
    if (order.customer.lower(), order.quantity, order.delivery, colours) != ("maria", 3, "courier", ["blue", "red"]):
        return Finding("weak", f"the answer has the right type and wrong values: {order}")
    return Finding("ok", "the right values" if len(result.steps) == 1 else "the right values, when asked again")


def _tools(trial: Trial) -> Finding:
    porter = trial.agent(Porter)
    first = trial.run(porter, "What is the code of Ada's locker?")
    if not first.counts.tool_calls:
        return Finding("weak", f"it called no tool: {quoted(first.output)}", is_about_form=True)

    # Providers check a history with calls most strictly once the user has spoken again.
    second = trial.run(porter, "Please say that code again.", history=first.messages)
    for result, turn in ((first, "first"), (second, "second")):
        if _CODE not in result.output:
            return Finding(
                "weak", f"it called the tool, but its {turn} answer lacks the result: {quoted(result.output)}"
            )
    return Finding("ok", "called one, used its result, and recalled that in a second turn")


def _thinking(trial: Trial) -> Finding:
    # Signed thoughts have to go back with a tool's result, which is where a provider is most likely to object.
    with_tool = bool(trial.info.reasoning and trial.info.tools)
    agent = trial.agent(Porter if with_tool else Assistant)
    question = "What is 17 times the code of Ada's locker?" if with_tool else f"What is 17 times {_CODE}?"
    with using(thinking="low"):
        result = trial.run(agent, question)

    has_thought = any(isinstance(part, Thought) for message in result.messages for part in message.parts)
    is_inline = any("think" in step.raw_text for step in result.steps if step.raw_text != step.text)
    is_own = bool(result.usage.reasoning_tokens) or (has_thought and not is_inline)
    if not (trial.info.reasoning or is_own or has_thought):
        return Finding("lacks", "no reasoning of its own is known, and it did not think inline when asked")
    if str(17 * int(_CODE)) not in re.sub(r"\D", "", result.output):
        return Finding("weak", f"it got the product wrong: {quoted(result.output)}")

    if is_own and not trial.info.reasoning:
        fix = f"axar.backends.assume({trial.info.name!r}, reasoning=True)"
        return Finding("ok", f"it reasons by itself. For thinking= to set its effort, give @model {fix}")
    if is_own:
        return Finding("ok", "its own reasoning, beside a tool" if with_tool else "its own reasoning")
    return Finding("ok", "inline, as asked in the prompt" if has_thought else "accepted, though it showed no thoughts")


def _image(trial: Trial) -> Finding:
    if trial.info.vision is False:
        return Finding("lacks", "the model takes no images")
    question = "Name the two colours in this picture, and say nothing else."
    answer = trial.run(Assistant(), question, attachments=[_picture()]).output
    if has_all(answer, ["green", "yellow"]) and not re.search(r"(?i)\b(red|blue)\b", answer):
        return Finding("ok", "named its colours")
    if _CANNOT_SEE.search(answer):
        verdict: Literal["failed", "lacks"] = "failed" if trial.info.vision else "lacks"
        return Finding(verdict, f"the image did not reach the model: {quoted(answer)}")
    return Finding("weak", f"it did not name green and yellow, and may not have been shown them: {quoted(answer)}")


def _picture(side: int = 128) -> Attachment:
    """A PNG that is half green and half yellow. It is written here because Pillow comes only with extras."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    no_filter = b"\0"
    row = no_filter + bytes([0, 160, 0]) * (side // 2) + bytes([255, 255, 0]) * (side // 2)
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)  # Eight bits each of red, green and blue.
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(row * side)) + chunk(b"IEND", b"")
    return Attachment.from_bytes(b"\x89PNG\r\n\x1a\n" + chunks, "image/png")


TEXT = Ability("text", _text)
STREAM = Ability("stream", _stream, refused=r"\bstream(ing)?\b")
TYPED_OUTPUT = Ability("typed output", _typed_output)
TOOLS = Ability("tools", _tools, refused=r"\btool|function.?call", listed_as="tools")
THINKING = Ability("thinking", _thinking, refused=r"reasoning|thinking", listed_as="reasoning")
IMAGE = Ability("image", _image, refused=r"image|vision|multi.?modal|content.{0,30}string", listed_as="vision")
ABILITIES = (TEXT, STREAM, TYPED_OUTPUT, TOOLS, THINKING, IMAGE)
