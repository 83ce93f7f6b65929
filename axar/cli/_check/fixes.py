"""What a user could set when an ability does not work. A fix is advised only once it has been seen to work."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from axar._request import Mode
from axar.cli._check.abilities import TEXT, TOOLS, TYPED_OUTPUT, Ability
from axar.cli._check.trial import Finding

_OPTIONAL_SETTINGS = (
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "stop",
    "logprobs",
    "frequency_penalty",
    "presence_penalty",
)


@dataclass(frozen=True)
class Fix:
    """`advice` says it as a user would write it. A fix `for_all` stays in force for the later abilities."""

    advice: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    mode: Mode | None = None
    text_tools: bool = False
    for_all: bool = False


_AS_USER = Fix('@model(..., system_role="user")', {"system_role": "user"}, for_all=True)
_NO_FINISH_REASON = Fix("@model(..., require_finish_reason=False)", {"require_finish_reason": False}, for_all=True)
_NO_STREAM_OPTIONS = Fix(
    '@model(..., extra={"stream_options": None})', {"extra": {"stream_options": None}}, for_all=True
)
_MODES = (
    Fix('@output(mode="tool")', mode="tool"),
    Fix('@output(mode="prompt")', mode="prompt"),
    Fix('@output(mode="native")', mode="native"),
)
_FORCED_CALL = Fix('@model(..., tool_choice="required")', {"tool_choice": "required"})
_TEXT_TOOLS = Fix("@use(TextTools())", text_tools=True)


def named_in(error: str, settings: Mapping[str, Any]) -> Iterator[Fix]:
    """The fixes for what a server's error complains of."""
    if "stream_options" in error:
        yield _NO_STREAM_OPTIONS
    if "require_finish_reason" in error:
        yield _NO_FINISH_REASON
    if re.search(r"(?i)\b(system|developer)\b|roles must alternate", error):
        yield _AS_USER
    if "max_completion_tokens" in error and "max_tokens" in error:
        limit = settings["max_tokens"]
        advice = '@model(..., extra={"max_completion_tokens": N}) in place of max_tokens=N'
        yield Fix(advice, {"extra": {"max_tokens": None, "max_completion_tokens": limit}}, for_all=True)
    for name in _OPTIONAL_SETTINGS:
        if settings.get(name) is not None and re.search(rf"\b{name}\b", error):
            yield Fix(f"@model(..., {name}=None)", {name: None}, for_all=True)


def other_ways(ability: Ability, finding: Finding) -> tuple[Fix, ...]:
    """The other ways in which axar can ask for this ability."""
    if not finding.is_about_form:
        return ()
    if ability is TYPED_OUTPUT:
        return _MODES
    if ability is TOOLS:
        return (_FORCED_CALL, _TEXT_TOOLS) if finding.verdict == "weak" else (_TEXT_TOOLS,)
    # Some chat templates drop the system prompt without a word.
    return (_AS_USER,) if ability is TEXT and finding.verdict == "weak" else ()


def with_fixes(settings: Mapping[str, Any], fixes: list[Fix]) -> dict[str, Any]:
    merged = dict(settings)
    for fix in fixes:
        extra = {**(merged.get("extra") or {}), **fix.settings.get("extra", {})}
        merged |= {**fix.settings, "extra": extra}
    return merged
