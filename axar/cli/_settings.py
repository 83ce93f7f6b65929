"""`--set NAME=VALUE`. Any part of it may be a key, so errors repeat only a name that looks like one of ours."""

from __future__ import annotations

import copy
import json
import re
import types
from collections.abc import Iterable
from typing import Any, NamedTuple

from axar import decorators
from axar._checks import suggestion, whole_number
from axar._secrets import url_credentials
from axar._settings import _RULES, SECRET_NAME, hint_for, without_secrets
from axar.errors import InputError

_SETTABLE = {name: rule for name, rule in _RULES.items() if name != "api_key"} | {"reasks": whole_number(0)}
_NAME = re.compile(r"[A-Za-z_-]{1,30}")
_KEY_NAME = re.compile(r"(?i)(^|_)key$")
_WORDS = {"true": True, "false": False}
_NO_KEYS = (
    "--set: takes no keys, passwords or headers, since they would stay in the shell's history. "
    "Put the key in the environment, as OPENAI_API_KEY or your provider's own variable."
)


class Given(NamedTuple):
    """The settings of the model, as for `using`, and the agent's `reasks`."""

    model: dict[str, Any]
    reasks: int | None


def read_settings(pairs: Iterable[str]) -> Given:
    """The last value of each name counts. `extra.NAME` adds to `extra`."""
    settings: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        name, _, option = name.strip().partition(".")
        name = _checked_name(name, has_value=bool(equals))
        if option and name != "extra":
            raise InputError(f"--set: {name} has no parts. Write {name}=VALUE.")
        if option:
            earlier = settings.get("extra") or {}
            value = earlier | {option: _value_of(text)}
        else:
            value = _value_for(name, text)
        _refuse_keys(name, value)
        if value is not None and not _SETTABLE[name].fits(value):
            wanted = "a JSON object, or extra.NAME=VALUE" if name == "extra" else _SETTABLE[name].wanted
            raise InputError(f"--set: that value of {name} is not allowed. Give {wanted}.")
        settings[name] = value
    reasks = settings.pop("reasks", None)
    return Given(settings, reasks)


def _checked_name(written: str, has_value: bool) -> str:
    name = written.lower().replace("-", "_")
    if SECRET_NAME.search(name) or _KEY_NAME.search(name):
        raise InputError(_NO_KEYS)
    if not has_value or not _NAME.fullmatch(written):
        raise InputError("--set: takes NAME=VALUE, as in --set temperature=0.")
    if name not in _SETTABLE:
        raise InputError(f"--set: {written!r} is not a setting. {_advice_for(name)}")
    return name


def _advice_for(name: str) -> str:
    if name in ("model", "instructions", "uncited", "concurrency"):
        return f"Use --{name}."
    # It may be what another library calls a setting.
    if (meant := re.match(r"Use (\w+)=", hint_for(name) or "")) and meant[1] in _SETTABLE:
        return f"Did you mean {meant[1]!r}?"
    return f"{suggestion(name, _SETTABLE)} A provider's own option is extra.NAME=VALUE."


def _value_for(name: str, text: str) -> Any:
    value = _value_of(text)
    if name == "stop" and not isinstance(value, (str, list, type(None))):
        return text  # As in stop=1.
    return value


def _value_of(text: str) -> Any:
    """JSON, or else the text itself."""
    if re.fullmatch(r"-?\.\d+", text):
        return float(text)
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return _WORDS.get(text.lower(), text)


def _refuse_keys(name: str, value: Any) -> None:
    if without_secrets(value) != value or (name == "api_base" and url_credentials(str(value))):
        raise InputError(_NO_KEYS)


def with_reasks(agent: Any, reasks: int | None) -> Any:
    """A copy of the agent, of a subclass that differs only in `reasks`."""
    if reasks is None:
        return agent
    cls = type(agent)
    base = getattr(agent, "__orig_class__", cls)
    subclass = types.new_class(cls.__name__, (base,), exec_body=lambda body: body.update(__module__=cls.__module__))
    changed = copy.copy(agent)
    vars(changed).pop("__orig_class__", None)
    object.__setattr__(changed, "__class__", decorators.output(reasks=reasks)(subclass))
    return changed
