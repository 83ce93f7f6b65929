"""Which settings are a part of the keys of caches and checkpoints. A test makes sure that each is listed here."""

from __future__ import annotations

from typing import Any

from axar._json import json_data
from axar._settings import Settings

# Those that shape an answer. Each is left out of a key while it has this value, so adding one changes no key.
DECIDING: dict[str, Any] = {
    "temperature": None,
    "top_p": None,
    "top_k": None,
    "seed": None,
    "max_tokens": None,
    "stop": None,
    "logprobs": None,
    "frequency_penalty": None,
    "presence_penalty": None,
    "tool_choice": None,
    "thinking": None,
    "system_role": "system",
    "extra": {},
}
# These decide whether there is an answer, and not what it is. The address counts in the form that `destination` gives.
NEUTRAL = ("timeout", "max_retries", "max_steps", "prompt_cache", "require_finish_reason", "api_base", "api_key")


def deciding_settings(settings: Settings) -> dict[str, Any]:
    """The settings that shape an answer, as JSON data without secrets."""
    given = settings.public()
    return {name: json_data(given[name]) for name, usual in DECIDING.items() if given.get(name, usual) != usual}
