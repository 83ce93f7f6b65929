"""Which of the settings a model takes: its reasoning effort, its sampling and its limit on output."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, get_args

from axar._request import ModelInfo
from axar._settings import Effort, Settings
from axar.backends._history import Dialect, Json
from axar.backends._profiles import Provider, api_named, family_of, provider_at, provider_named
from axar.backends._table import LIKE, Entry, provider_of

# Whether a setting with this value, beside this effort, would reach the provider.
IsSent = Callable[[str, Any, str | None], bool]

SMALLEST_THINKING_BUDGET = 1024
_SAMPLING = ("temperature", "top_p", "top_k", "seed", "stop", "logprobs", "frequency_penalty", "presence_penalty")
_EFFORTS: tuple[str, ...] = get_args(Effort)[1:]
_GPT_VERSION = re.compile(r"(?:^|:)gpt-(\d)(?:\.(\d+))?(?![\da-z])")


class Sampling:
    """The rules for one model. A model of which nothing is known is given everything."""

    def __init__(self, info: ModelInfo, entry: Entry) -> None:
        self._info = info
        self._entry = entry
        self._host = provider_named(info.provider)
        self._family = family_of(info)
        # A gateway passes on the rules of the provider behind it.
        self._maker = provider_named(provider_of(entry)) if LIKE in entry else self._host

        named = _GPT_VERSION.search(info.like or info.name)
        is_limited = named and self._host.chat_limits_tools and "/" not in info.name.partition(":")[2]
        self._gpt_version = (int(named[1]), int(named[2] or 0)) if named and is_limited else (0, 0)

    def add(self, body: Json, settings: Settings, dialect: Dialect, is_sent: IsSent) -> list[str]:
        """Add to `body` the settings that the model takes, and give a warning for each of the others."""
        warnings: list[str] = []
        host = provider_at(dialect.origin) or self._host
        if settings.max_tokens:
            warnings += self._add_max_tokens(body, settings.max_tokens)
        if settings.thinking is not None or "tools" in body:
            warnings += self._add_effort(body, settings, dialect, host, is_sent)

        for name in _SAMPLING:
            value = getattr(settings, name)
            if value is None or value is False:
                continue
            fields = _as_fields(name, value)
            is_taken = self._takes(name, value, body, settings, dialect) and name not in host.lacks
            if is_taken and is_sent(name, fields[name], body.get("reasoning_effort")):
                body.update(fields)
            else:
                warnings.append(self._left_out(name))
        return warnings

    def effort(self, settings: Settings) -> str | None:
        """The effort that the settings ask for, if the model has reasoning of its own."""
        if settings.thinking is None or not self._info.reasoning:
            return None
        if isinstance(settings.thinking, str):
            return settings.thinking
        return "medium" if settings.thinking else "none"

    def chat_refuses_tools(self, effort: str | None) -> bool:
        """Whether OpenAI's chat API refuses function tools at this effort. `None` is the model's default."""
        if effort == "none" and self.has_effort("none"):
            return False
        if effort is None:
            return self._gpt_version >= (5, 6) and self._entry.get("default_reasoning_effort") != "none"
        return self._gpt_version >= (5, 4)

    def has_effort(self, effort: str, host: Provider | None = None) -> bool:
        entry = self._entry
        for pattern, efforts in (host or self._host).efforts:
            if re.search(pattern, self._info.name):
                return effort in efforts
        if levels := entry.get("reasoning_effort_levels"):
            return effort in levels
        if self._has_thinking_budget():
            return True
        if effort == "none" and entry.get("thinking_always_on"):
            return bool(entry.get("supports_between_tools_thinking"))

        stated = entry.get(f"supports_{effort}_reasoning_effort")
        return effort not in self._family.rare_efforts if stated is None else bool(stated)

    def _has_thinking_budget(self) -> bool:
        return self._family.has_thinking_blocks and not self._entry.get("supports_adaptive_thinking")

    def _add_max_tokens(self, body: Json, wanted: int) -> list[str]:
        may_reason = self._info.reasoning or (self._host.names_deployments and not self._entry)
        field = self._maker.reasoning_max_tokens if may_reason else "max_tokens"
        # A borrowed limit may be lower than the real one.
        is_sure = self._family.refuses_high_limits and LIKE not in self._entry and "litellm_provider" in self._entry
        most = self._info.max_output_tokens if is_sure else None
        body[field] = min(wanted, most or wanted)
        if body[field] == wanted:
            return []
        return [f"{self._info.name} writes at most {most:,} tokens, so max_tokens was lowered to that."]

    def _add_effort(
        self, body: Json, settings: Settings, dialect: Dialect, host: Provider, is_sent: IsSent
    ) -> list[str]:
        name = self._info.name
        wanted = self.effort(settings)
        has_chat_tools = "tools" in body and dialect.api != "responses"
        if has_chat_tools and self.chat_refuses_tools(wanted) and self.has_effort("none"):
            body["reasoning_effort"] = "none"
            fix = "For both, name it openai:responses/MODEL. Set thinking=False to hide this warning."
            return [f"{name} cannot reason beside tools in the chat API, so its reasoning was turned off. {fix}"]
        if wanted is None:
            return []

        asked = f"thinking={settings.thinking!r}"
        if wanted != "none" and self._has_thinking_budget():
            if settings.max_tokens and settings.max_tokens <= SMALLEST_THINKING_BUDGET:
                return [f"{name} needs max_tokens above {SMALLEST_THINKING_BUDGET} to think, so {asked} was left out."]
            if dialect.api in ("anthropic", "bedrock") and _is_in_tool_turn_without_thinking(body["messages"]):
                return [self._left_out(asked)]

        for effort in _nearest_first(wanted):
            if self.has_effort(effort, host) and is_sent("reasoning_effort", effort, None):
                body["reasoning_effort"] = effort
                is_as_asked = effort == wanted or settings.thinking is True
                return [] if is_as_asked else [f"{name} does not take {asked}, so {effort!r} was sent."]
        return [self._left_out(asked)]

    def _takes(self, name: str, value: Any, body: Json, settings: Settings, dialect: Dialect) -> bool:
        """Whether the model takes this setting beside those in `body`."""
        entry = self._entry
        only_settings = api_named(dialect.api).only_settings
        if only_settings is not None and name not in only_settings:
            return False
        effort = body.get("reasoning_effort")
        if name in ("temperature", "top_p", "top_k"):
            if entry.get("supports_sampling_params") is False:
                return False
            if self._family.has_thinking_blocks:
                thinks = effort not in (None, "none") or thinks_by_extra(settings)
                return _claude_takes(name, value, body, thinks)
        if name == "logprobs" and entry.get("supports_logprobs") is False:
            return False
        if not entry.get("litellm_provider") or not self._maker.reasoning_fixes_sampling:
            return True

        if name == "top_k":
            return False
        is_default = name == "temperature" and value == 1
        if not self._info.reasoning or name == "seed" or is_default:
            return True
        effort = effort or entry.get("default_reasoning_effort")
        return effort == "none" and name in ("temperature", "top_p", "logprobs")

    def _left_out(self, setting: str) -> str:
        return f"{self._info.name} does not take {setting} here, so it was left out."


def thinks_by_extra(settings: Settings) -> bool:
    """Whether Claude's own `thinking` field, given in `extra`, turns thinking on."""
    own = settings.extra.get("thinking")
    return bool(own) and not (isinstance(own, dict) and own.get("type") == "disabled")


def _claude_takes(name: str, value: float, body: Json, thinks: bool) -> bool:
    if name == "temperature":
        return value == 1 if thinks else value <= 1
    if name == "top_p":
        return "temperature" not in body and (value >= 0.95 or not thinks)
    return not thinks


def _nearest_first(wanted: str) -> list[str]:
    """The efforts that may stand in for `wanted`. Of two that are as near, the higher comes first."""
    if wanted == "none":
        return [wanted]
    place = _EFFORTS.index(wanted)
    highest_first = _EFFORTS[::-1]
    return sorted(highest_first, key=lambda effort: abs(_EFFORTS.index(effort) - place))


def _is_in_tool_turn_without_thinking(messages: list[Json]) -> bool:
    """A tool turn that began without thinking, perhaps at another provider, must end without it."""
    began_with = None
    for message in reversed(messages):
        if message["role"] == "assistant":
            if "tool_calls" not in message:
                break
            if "thinking_blocks" in message:
                return False
            began_with = message
    return began_with is not None


def _as_fields(name: str, value: Any) -> Json:
    """One setting as fields of a chat request."""
    if name == "stop":
        return {"stop": [value] if isinstance(value, str) else list(value)}
    if name == "logprobs" and value is not True:
        return {"logprobs": True, "top_logprobs": value}
    return {name: value}
