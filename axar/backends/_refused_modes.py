"""Learning from a server's refusals which ways of asking for a typed answer it lacks."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from axar._request import ModelInfo, OutputFormat, Request
from axar.backends._destination import destination
from axar.errors import ModelError


class _Ability(NamedTuple):
    """`field` is that of `ModelInfo`, `named` finds the ability in a refusal, and `mode` does without it."""

    field: str
    words: str
    named: str
    mode: str


_SCHEMA = _Ability(
    "structured_output",
    "a schema for the answer",
    r"response.?(format|schema|json|mime)|json.?(schema|mode)|structured.?output|output.?(config\W+)?format"
    r"|text\.format|guided|grammar|\bschemas?\b",
    "'tool' or 'prompt'",
)
_FORCED_CALL = _Ability("forced_tools", "a forced tool call", r"tool.?choice|force[ds]? (tool|function)", "'prompt'")
_TOOLS = _Ability("tools", "a tool for the answer", r"\btools?\b|function.?call|final_answer|tool.?choice", "'prompt'")

# OpenRouter says 404 when no provider has the ability, and llama.cpp says 500.
_REFUSING_STATUSES = (400, 404, 422, 500, 501)
_UNSUPPORTED = r"(?i)not support|unsupported|not implemented|requires --|failed to (parse|convert|init)"
# It is this schema that the server cannot take, so other agents keep the mode.
_ABOUT_THE_SCHEMA = r"(?i)invalid.(json.)?schema|too (complex|large|many|deep)|recursi|keyword|propert(y|ies)|pattern"
_ABOUT_A_USERS_TOOL = r"(?i)schema for (function|tool)|tools[.\[]\d"

# The fields of `ModelInfo` that turned out to be false, by `_key`: for all output types, and for one.
_lacking: dict[tuple[str, str, bool], set[str]] = {}
_lacking_for: WeakKeyDictionary[OutputFormat, dict[tuple[str, str, bool], set[str]]] = WeakKeyDictionary()


def as_found(request: Request, info: ModelInfo) -> ModelInfo:
    """`info` without the abilities that this server has refused."""
    if not (_lacking or _lacking_for) or request.output is None:
        return info
    key = _key(request)
    fields = {*_lacking.get(key, ()), *_lacking_for.get(request.output, {}).get(key, ())}
    changes: dict[str, Any] = dict.fromkeys(fields, False)
    return replace(info, **changes) if changes else info


def note_refusal(error: ModelError, asked: Request, sent: Request) -> None:
    """If the server refused the output mode, remember that and mark the error. A mode that the user chose stands."""
    assert asked.output
    ability = _refused(error, asked, sent)
    if ability is None:
        return
    if asked.output.mode != "auto":
        error.args = (f"{error} It refused {ability.words}: try @output(mode=...) with 'auto', {ability.mode}.",)
        return

    is_about_the_schema = re.search(_ABOUT_THE_SCHEMA, error._reason)
    lacking = _lacking_for.setdefault(asked.output, {}) if is_about_the_schema else _lacking
    lacking.setdefault(_key(asked), set()).add(ability.field)
    error._way_round = (
        f"{asked.backend.name} refused {ability.words}, so this process now asks without one. "
        f"To spare the first request, set @output(mode=...) to {ability.mode}. It said: {error._reason}."
    )


def _refused(error: ModelError, asked: Request, sent: Request) -> _Ability | None:
    reason = error._reason
    if type(error) is not ModelError or error.status not in _REFUSING_STATUSES or error._generation is not None:
        return None
    if error.retryable and not re.search(_UNSUPPORTED, reason):
        return None

    used = []
    if sent.output and not re.search(_ABOUT_A_USERS_TOOL, reason):
        used.append(_SCHEMA)
    if sent.settings.tool_choice not in (None, asked.settings.tool_choice):
        used.append(_FORCED_CALL)
    # If the agent has tools of its own, doing without the answer's would not help.
    if sent.tools and not asked.tools:
        used.append(_TOOLS)
    return next((ability for ability in used if re.search(f"(?i){ability.named}", reason)), None)


def _key(request: Request) -> tuple[str, str, bool]:
    """Some servers take a schema, and tools, but not both at once."""
    has_tools = bool(request.tools or request.provider_tools)
    return request.backend.name, destination(request.backend, request.settings).address, has_tools
