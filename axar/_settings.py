"""Model settings: their names, their checks, and the form that is safe to show."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, get_args
from urllib.parse import urlsplit

from axar import _checks as checks
from axar._checks import Rule
from axar.errors import DefinitionError

# The one model that errors give as an example.
EXAMPLE_MODEL = "openai:gpt-5.4-mini"

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
CacheTTL = Literal["5m", "30m", "1h", "12h", "24h"]
SystemRole = Literal["system", "developer", "user"]
# What belongs to one endpoint. `extra` is among them, since it may hold credentials.
ENDPOINT = ("api_key", "api_base", "extra")


class SettingArgs(TypedDict, total=False):
    """The keyword form of `Settings`. `None` puts a setting back to its default."""

    temperature: float | None
    top_p: float | None
    top_k: int | None
    seed: int | None
    max_tokens: int | None
    stop: str | Sequence[str] | None
    logprobs: bool | int | None
    frequency_penalty: float | None
    presence_penalty: float | None
    tool_choice: str | None
    thinking: bool | Effort | None
    system_role: SystemRole | None
    prompt_cache: bool | CacheTTL | None
    require_finish_reason: bool | None
    timeout: float | None
    max_retries: int | None
    max_steps: int | None
    api_base: str | None
    api_key: str | None
    extra: Mapping[str, Any] | None


@dataclass(frozen=True, repr=False)
class Settings:
    """The settings in force for a request. `None` leaves the choice to the provider.

    Declare them with `@model` or `using`. Backends and middleware find them in `request.settings`.

    Example:
        ```python
        cooler = replace(request, settings=request.settings.updated({"temperature": 0}))
        ```
    """

    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    seed: int | None = None
    max_tokens: int | None = None
    stop: str | Sequence[str] | None = None
    logprobs: bool | int | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    tool_choice: str | None = None
    thinking: bool | Effort | None = None
    system_role: SystemRole = "system"
    prompt_cache: bool | CacheTTL = False
    require_finish_reason: bool = True
    timeout: float = 600
    max_retries: int = 2
    max_steps: int = 24
    api_base: str | None = None
    api_key: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)

    def public(self) -> dict[str, Any]:
        """The settings that have a value, without keys: safe to show, store or hash."""
        shown = {name: value for name, value in vars(self).items() if value is not None and value != {}}
        if self.api_base:
            url = urlsplit(self.api_base)
            host = url.netloc.rpartition("@")[2]
            shown["api_base"] = f"{url.scheme}://{host}{url.path}"
        shown.pop("api_key", None)
        for name in ("stop", "extra"):
            if name in shown:
                shown[name] = without_secrets(shown[name])
        return shown

    def updated(self, changes: Mapping[str, Any]) -> Settings:
        """These settings with `changes`, in which `None` means the default."""
        if not changes:
            return self
        merged = {**vars(self), **changes}
        return Settings(**{name: value for name, value in merged.items() if value is not None})

    def for_another_model(self) -> Settings:
        """These settings without what belongs to one endpoint."""
        return self.updated(dict.fromkeys(ENDPOINT))

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.public().items())
        return f"Settings({shown})"


SECRET_NAME = re.compile(r"(?i)(api.?key|access.?key|secret|password|credential|authorization|headers$|(^|[_-])token$)")


def without_secrets(value: Any) -> Any:
    """`value` without the entries, at any depth, whose names suggest a credential."""
    if isinstance(value, Mapping):
        return {name: without_secrets(item) for name, item in value.items() if not SECRET_NAME.search(str(name))}
    if isinstance(value, (list, tuple)):
        return [without_secrets(item) for item in value]
    return value


def _is_stop(value: Any) -> bool:
    return isinstance(value, Sequence) and all(isinstance(item, str) for item in value)


def _is_url(value: Any) -> bool:
    return isinstance(value, str) and bool(re.match(r"(http|ws)s?://[^/\s]", value))


def _is_one_line(value: Any) -> bool:
    return isinstance(value, str) and value.isprintable()


_RULES = {
    "temperature": checks.number(0),
    "top_p": checks.number(0, 1),
    "top_k": checks.whole_number(-1),
    "seed": checks.whole_number(),
    "max_tokens": checks.whole_number(1),
    "stop": Rule(_is_stop, "a string or a list of strings"),
    "logprobs": Rule(lambda value: isinstance(value, int) and value >= 0, "True, or how many alternatives to return"),
    "frequency_penalty": checks.number(),
    "presence_penalty": checks.number(),
    "tool_choice": Rule(lambda value: isinstance(value, str), "'auto', 'none', 'required' or a tool's name"),
    "thinking": checks.one_of(True, False, *get_args(Effort)),
    "system_role": checks.one_of(*get_args(SystemRole)),
    "prompt_cache": checks.one_of(True, False, *get_args(CacheTTL)),
    "require_finish_reason": checks.one_of(True, False),
    "timeout": checks.above_zero(),
    "max_retries": checks.whole_number(0),
    "max_steps": checks.whole_number(1),
    "api_base": Rule(_is_url, "a URL with its scheme", secret=True),
    "api_key": Rule(_is_one_line, "a string on one line", secret=True),
    "extra": checks.instance_of(Mapping, "a dict"),
}

# What to write in place of the names that other libraries use.
_HINTS = {
    "base_url api_url endpoint azure_endpoint url host": "Use api_base=.",
    "reasoning_effort reasoning effort openai_reasoning_effort": "Use thinking=, as in thinking='high'.",
    "thinking_budget budget_tokens thinking_config enable_thinking": "Use thinking=, as in thinking='high'.",
    "max_completion_tokens max_output_tokens max_new_tokens num_predict": "Use max_tokens=.",
    "cache_ttl prompt_cache_ttl prompt_cache_retention cache_control": "Use prompt_cache=, as in prompt_cache='1h'.",
    "base_model context_window context_length": "Describe the model with axar.backends.assume(name, like=, window=).",
    "num_ctx": "axar sizes Ollama's window to the request. To fix it, pass extra={'num_ctx': ...}.",
    "stop_sequences": "Use stop=.",
    "top_logprobs": "Use logprobs= with the number of alternatives.",
    "request_timeout": "Use timeout=.",
    "key token openai_api_key anthropic_api_key": "Use api_key=.",
    "retries num_retries": "Use max_retries= for failed requests, and @output(reasks=) for invalid answers.",
    "reasks output_retries result_retries": "Use @output(reasks=) on the agent.",
    "max_turns max_iterations request_limit": "Use max_steps=.",
    "usage_limits": "Use the Limits middleware, as in @use(Limits(requests=5)).",
    "response_model response_format text_format output_type result_type": "Declare it in the class: Agent[str, Out].",
    "mode": "Use @output(mode=) on the agent.",
    "system system_prompt instructions": 'Put @system_prompt("...") on the agent.',
    "tools toolsets functions mcp_servers": "Put @toolset(...) on the agent, or @tool on its methods.",
    "deps deps_type context": "Keep dependencies in attributes of the agent, which its tools reach through self.",
    "messages message_history": "Pass earlier messages to run() as history=.",
    "stream": "Call the agent's stream() or astream() in place of run().",
    "model model_name name": f"Give the model first and with no keyword, as in @model('{EXAMPLE_MODEL}').",
    "provider client": f"Name the provider in the model, as in '{EXAMPLE_MODEL}', and give api_base= and api_key=.",
    "model_settings settings model_kwargs": "Give each setting as a keyword, as in @model(temperature=0).",
    "extra_body": "Use extra=.",
    "parallel_tool_calls": "Use @use(Limits(parallel_calls=1)), or pass it on with extra={'parallel_tool_calls': ...}.",
    "headers extra_headers default_headers": "Use extra={'extra_headers': {...}}.",
}


def hint_for(name: str) -> str | None:
    """What to write in place of `name`, if that is what another library calls something."""
    return next((hint for names, hint in _HINTS.items() if name in names.split()), None)


def check_settings(where: str, settings: Mapping[str, Any]) -> None:
    """Raise `DefinitionError`, starting with `where`, for an unknown setting or a value of the wrong kind."""
    for name, value in settings.items():
        if name not in _RULES:
            fix = hint_for(name) or f"{checks.suggestion(name, _RULES)} A provider's own options go in extra={{}}."
            raise DefinitionError(f"{where}: {name!r} is not a setting. {fix}")
        if value is not None:
            checks.check(where, _RULES[name], **{name: value})
