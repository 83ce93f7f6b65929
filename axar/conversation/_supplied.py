"""Validating what `resume` brings from outside: a call's result, and changes to its arguments."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from axar._output.validators import explain
from axar._runtime.pauses import Answer
from axar._stored import notes
from axar.errors import InputError, Retry
from axar.messages import ToolCall
from axar.tools._tool import Tool, ToolResult, UnwritableResult, to_return


class JsonOrText(NamedTuple):
    """A result from a protocol that has only text. The tool's return type tells whether it is JSON."""

    text: str


def checked_result(given: Any, tool: Tool, call: ToolCall) -> Answer:
    """The answer that gives `call` its result. A `ToolResult` that reports a failure need not fit the return type."""
    result = given if isinstance(given, ToolResult) else ToolResult(given)
    try:
        if result.status == "ok":
            result = replace(result, content=_as_return_type(tool, result.content))
        return notes.supplied(to_return(call, result, limit=None))
    except ValidationError as error:
        problem = f"is invalid. {explain(error)}"
    except Retry as error:
        problem = f"is invalid. {error}"
    except UnwritableResult:
        problem = "cannot be written as JSON. Give text, data or a model."
    raise InputError(f"resume: the result for {tool.name} {problem} The call still waits.")


def _as_return_type(tool: Tool, value: Any) -> Any:
    if isinstance(value, JsonOrText):
        return _from_json_or_text(tool, value.text)
    if tool._returns is None:
        return value
    try:
        text = json.dumps(value)
    except (TypeError, ValueError):
        return tool._returns.validate_python(value)
    # It may come from a client, and only as JSON does a strict type take a string for a date.
    return tool._returns.validate_json(text)


def _from_json_or_text(tool: Tool, text: str) -> Any:
    if tool._returns is None:
        return text
    try:
        return tool._returns.validate_json(text)
    except ValidationError as as_json:
        with suppress(ValidationError):
            return _as_return_type(tool, text)
        raise as_json


def approval_with_changes(changes: Mapping[str, Any], tool: Tool, call: ToolCall) -> Answer:
    """The answer that lets `call` run with `changes` laid over the arguments that the model wrote."""
    where = f"resume: the arguments for {tool.name}"
    known = tool.parameters.get("properties")
    if known is not None and not tool.parameters.get("additionalProperties"):
        for name in changes:
            if name not in known:
                takes = ", ".join(known) or "none"
                raise InputError(f"{where} have {name[:100]!r}, and it takes {takes}. The call still waits.")
    try:
        arguments = _as_written(tool, call) | to_jsonable_python(changes)
        tool._shape.parse(json.dumps(arguments))
    except (PydanticSerializationError, UnicodeError):
        raise InputError(f"{where} cannot be written as JSON. Give data or models. The call still waits.") from None
    except Retry as error:
        raise InputError(f"{where} are invalid. {error} The call still waits.") from None
    return notes.decision_with_arguments(arguments)


def arguments_once_changed(changes: Mapping[str, Any], tool: Tool, call: ToolCall) -> dict[str, Any]:
    """What the tool would get, as the `arguments` of a `PendingCall`."""
    changed = approval_with_changes(changes, tool, call)[notes.CHANGED]
    validated = tool._arguments(tool._shape.parse(json.dumps(changed)).value)
    arguments: dict[str, Any] = to_jsonable_python(validated, fallback=repr)
    return arguments


def _as_written(tool: Tool, call: ToolCall) -> dict[str, Any]:
    """Not the pending call's arguments, which have been through the validators once already."""
    data = tool._shape.plain_data(call.arguments.strip() or "{}", repair=True)
    return data if isinstance(data, dict) else {}
