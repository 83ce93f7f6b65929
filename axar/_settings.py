"""Model settings: their names, their checks, and the form that is safe to show."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict
from urllib.parse import urlsplit

from axar.errors import DefinitionError

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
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
    prompt_cache: bool | None
    require_finish_reason: bool | None
    timeout: float | None
    max_retries: int | None
    max_steps: int | None
    api_base: str | None
    api_key: str | None
    extra: Mapping[str, Any] | None


@dataclass(frozen=True, repr=False)
class Settings:
    """The settings in force for a request. `None` leaves the choice to the provider."""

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
    prompt_cache: bool = False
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
            shown["api_base"] = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        public: dict[str, Any] = without_secrets(shown)
        return public

    def updated(self, changes: Mapping[str, Any]) -> Settings:
        """These settings with `changes`, in which `None` means the default."""
        if not changes:
            return self
        return Settings(**{name: value for name, value in {**vars(self), **changes}.items() if value is not None})

    def for_another_model(self) -> Settings:
        """These settings without what belongs to one endpoint."""
        return self.updated(dict.fromkeys(ENDPOINT))

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{name}={value!r}' for name, value in self.public().items())})"


SECRET_NAME = re.compile(r"(?i)(api.?key|access.?key|secret|password|credential|authorization|headers$|(^|[_-])token$)")


def without_secrets(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: without_secrets(item) for name, item in value.items() if not SECRET_NAME.search(str(name))}
    return [without_secrets(item) for item in value] if isinstance(value, (list, tuple)) else value


_Rule = tuple[Callable[[Any], bool], str]


def _number(low: float, high: float, wanted: str, kinds: tuple[type[float], ...] = (int, float)) -> _Rule:
    return (lambda value: isinstance(value, kinds) and not isinstance(value, bool) and low <= value <= high), wanted


def _one_of(*choices: Any) -> _Rule:
    return (lambda value: value in choices), "one of " + ", ".join(map(repr, choices))


_ANY = float("inf")
_FLAG = _one_of(True, False)
_RULES: dict[str, _Rule] = {
    "temperature": _number(0, _ANY, "a number from 0 up"),
    "top_p": _number(0, 1, "a number from 0 to 1"),
    "top_k": _number(-1, _ANY, "a whole number", (int,)),
    "seed": _number(-_ANY, _ANY, "a whole number", (int,)),
    "max_tokens": _number(1, _ANY, "a whole number from 1 up", (int,)),
    "stop": (lambda v: isinstance(v, Sequence) and all(isinstance(s, str) for s in v), "a string or a list of strings"),
    "logprobs": (lambda v: isinstance(v, int) and v >= 0, "True, or how many alternatives to return"),
    "frequency_penalty": _number(-_ANY, _ANY, "a number"),
    "presence_penalty": _number(-_ANY, _ANY, "a number"),
    "tool_choice": (lambda v: isinstance(v, str), "'auto', 'none', 'required' or a tool's name"),
    "thinking": _one_of(True, False, "none", "minimal", "low", "medium", "high", "xhigh", "max"),
    "system_role": _one_of("system", "developer", "user"),
    "prompt_cache": _FLAG,
    "require_finish_reason": _FLAG,
    "timeout": _number(1e-9, _ANY, "a number of seconds above 0"),
    "max_retries": _number(0, _ANY, "a whole number from 0 up", (int,)),
    "max_steps": _number(1, _ANY, "a whole number from 1 up", (int,)),
    "api_base": (lambda v: isinstance(v, str) and bool(re.match(r"(http|ws)s?://[^/\s]", v)), "a URL with its scheme"),
    "api_key": (lambda v: isinstance(v, str) and v.isprintable(), "a string on one line"),
    "extra": (lambda v: isinstance(v, Mapping), "a dict"),
}


def check_settings(where: str, settings: Mapping[str, Any]) -> None:
    """Refuse a misspelt setting or a value of the wrong kind."""
    for name, value in settings.items():
        if name not in _RULES:
            from difflib import get_close_matches

            close = get_close_matches(name, _RULES, n=1)
            mend = f"Did you mean {close[0]!r}?" if close else f"The settings are {', '.join(_RULES)}."
            raise DefinitionError(f"{where}: {name!r} is no setting. {mend} A provider's own options go in extra={{}}.")
        fits, wanted = _RULES[name]
        if value is not None and not fits(value):
            shown = "" if name in ("api_key", "api_base", "extra") else f"={value!r}"
            raise DefinitionError(f"{where}: {name}{shown} is not allowed. Give {wanted}.")
