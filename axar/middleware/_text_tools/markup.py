"""Tool calls and their results as tagged text: writing it, reading it, and keeping it out of a stream."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from axar._output.lenient import Reader, matched
from axar._request import Delta, OnDelta
from axar.errors import Retry
from axar.messages import ToolCall

# The name of a call that could not be read. No tool can have it, so the loop refuses and counts it like any bad call.
MALFORMED = "malformed tool call"
FORM = '<tool_call>{"name": "NAME", "arguments": {"PARAMETER": VALUE}}</tool_call>'

_MARK = re.compile(r"(?i)(?:```\w{0,8}\s{0,4})?</?tool_(?:call|result)")
_MAY_BECOME_MARK = re.compile(r"(?:`{1,3}\w{0,8}\s{0,4})?(?:</?\w{0,11})?\Z")
_OPENING = re.compile(r"(?i)(?:```\w*+\s*+)?(?:<tool_calls?>\s*+)++(?:```\w*+\s*+)?")
_BETWEEN = re.compile(r"(?i)(?:[\s,]|```)*+(?P<closed>(?:</tool_calls?>\s*+)*+)")
_MAX_CALLS = 1000


class TaggedReply(NamedTuple):
    """A reply's prose before its first tag, and its calls.

    Attributes:
        problem: What is wrong with the last call, if it is `MALFORMED`.
        ran_on: Whether the model went on to make up a result, from which point it is not read.
    """

    prose: str
    calls: list[ToolCall]
    repairs: list[str]
    problem: str = ""
    ran_on: bool = False


def parse(text: str, *, typed: bool = False) -> TaggedReply:
    """Split a reply into prose and calls. With `typed`, a tag inside a JSON answer is a part of that answer.

    Nothing is taken from inside or after a broken call, since its strings can no longer be told from markup.
    """
    mark = _MARK.search(text)
    if not mark or (typed and _is_inside_answer(text, mark.start())):
        return TaggedReply(text, [], [])
    parsed = TaggedReply(text[: mark.start()], [], [])
    while mark:
        if parsed.calls and mark[0].lower().endswith("result"):
            return parsed._replace(ran_on=True)
        try:
            end = _read_tag(text, mark.start(), parsed)
        except Retry as error:
            parsed.calls.append(ToolCall("", MALFORMED, text[mark.start() :]))
            return parsed._replace(problem=str(error))
        mark = _MARK.search(text, end)
    return parsed


def _is_inside_answer(text: str, at: int) -> bool:
    if not (start := re.search(r'[{\[]|\A\s*"', text[:at])):
        return False
    reader = Reader(text, start.start())
    with suppress(Retry):  # Even a broken answer holds the tag, if it was read that far.
        reader.value()
    return reader.at > at


def _read_tag(text: str, at: int, parsed: TaggedReply) -> int:
    """Add the calls in the tag at `at`, and give its end."""
    if not (opening := matched(_OPENING, text, at)):
        raise Retry("A call starts with <tool_call>, and results are not for you to write.")
    reader = Reader(text, at + len(opening))
    items: list[Any] = []
    while True:
        value = reader.value()
        items += value if isinstance(value, list) and value else [value]
        if len(items) + len(parsed.calls) > _MAX_CALLS:
            raise Retry(f"A reply has at most {_MAX_CALLS:,} calls.")
        gap = next(_BETWEEN.finditer(text, reader.at))
        reader.at = gap.end()
        if gap["closed"] or reader.at == len(text) or _MARK.match(text, reader.at):
            parsed.calls.extend([_call(item) for item in items])
            parsed.repairs.extend(reader.repairs)
            return reader.at


def _call(item: Any) -> ToolCall:
    if not isinstance(item, dict) or not isinstance(name := item.get("name"), str):
        raise Retry('A call is a JSON object with a "name".')
    keys = item.keys() - {"name", "id", "type"}
    if len(keys) > 1 or not keys <= {"arguments", "parameters", "args"}:
        raise Retry('All parameters go inside "arguments".')
    arguments = item[keys.pop()] if keys else None
    if arguments is None:
        arguments = {}
    return ToolCall("", name, arguments if isinstance(arguments, str) else _json(arguments))


def _json(data: Any) -> str:
    """JSON in which fractions keep all their digits."""
    if isinstance(data, dict):
        return "{" + ", ".join(f"{_json(key)}: {_json(value)}" for key, value in data.items()) + "}"
    if isinstance(data, list):
        return "[" + ", ".join(map(_json, data)) + "]"
    return str(data) if isinstance(data, Decimal) else json.dumps(data, ensure_ascii=False)


def call_text(call: ToolCall) -> str:
    if call.name == MALFORMED:
        return call.arguments
    return f'<tool_call>{{"name": {_json(call.name)}, "arguments": {call.arguments or "{}"}}}</tool_call>'


def result_text(name: str, content: str) -> str:
    return f"<tool_result name={defused(_json(name))}>\n{defused(content)}\n</tool_result>"


def defused(text: str) -> str:
    """Text from outside, in which no tag can end a result, pose as one, or be echoed as a call."""
    return re.sub(r"(?i)<(?=/?tool_(?:call|result))", "&lt;", text)


class TagFilter:
    """Passes on a reply's deltas up to its first tag."""

    def __init__(self, send: OnDelta) -> None:
        self._send = send
        self._reset()

    def _reset(self) -> None:
        self._held = ""
        self._shown_length = 0
        self._stopped = False

    async def __call__(self, delta: Delta) -> None:
        if delta.kind == "reset":
            self._reset()
        if delta.kind != "text":
            await self._send(delta)
        elif not self._stopped:
            text = self._held + delta.text
            mark = _MARK.search(text)
            end = mark.start() if mark else _start_of_unfinished_mark(text)
            self._held = text[end:]
            self._shown_length += end
            self._stopped = bool(mark)
            await self._send(Delta("text", text[:end]))

    async def finish(self, prose: str) -> None:
        """Show what was held back and turned out not to be markup."""
        await self._send(Delta("text", prose[self._shown_length :]))


def _start_of_unfinished_mark(text: str) -> int:
    """Where the end of `text` begins to look like the start of a tag; its length if it does not."""
    tail_start = max(len(text) - 32, 0)
    return next(_MAY_BECOME_MARK.finditer(text, tail_start)).start()
