"""What to assume of a model that has no row in the table: a new release, a deployment, or one at a gateway."""

from __future__ import annotations

import re
from typing import NamedTuple

from axar.backends._profiles import provider_named
from axar.backends._table import LIKE, Entry, general_rules, lookup, names_starting, provider_of

# Prices and retirement dates belong to one model at one host, so they are never borrowed.
_NOT_BORROWED = re.compile("cost|pricing|multiplier|deprecation|successor|alias_of|provider_specific|rpm|tpm")
_VERSION = r"(?P<major>\d)(?:-(?P<minor>\d{1,2}))?(?![\da-z])"
_MORE_VERSION = r"[\da-z]|-\d{1,2}(?![\da-z])"
# People name their own models after those that they learned from, as in "qwen-claude-opus-4.6-distill".
_NAMESAKE = re.compile(r"(?i)[\w-](claude|gpt|gemini)-")
# The makers' names at gateways, and in the table.
_VENDORS = {
    "deepseek": "deepseek",
    "google": "gemini",
    "minimax": "minimax",
    "mistral": "mistral",
    "mistralai": "mistral",
    "moonshotai": "moonshot",
    "openai": "openai",
    "x-ai": "xai",
    "xai": "xai",
    "z-ai": "zai",
}


class _Series(NamedTuple):
    """One maker's numbered models. `pattern` reads a name whose dots have become hyphens."""

    provider: str
    word: str
    key_prefix: str
    pattern: re.Pattern[str]


_SERIES = (
    _Series("anthropic", "claude-", "", re.compile(rf"claude-(?P<line>[a-z]+)-{_VERSION}")),
    _Series("openai", "gpt-", "", re.compile(rf"gpt-{_VERSION}(?:-(?P<line>[a-z]+))?")),
    _Series("gemini", "gemini-", "gemini/", re.compile(rf"gemini-{_VERSION}-(?P<line>flash-lite|[a-z]+)")),
)


def assumed_row(provider: str, model: str) -> Entry:
    """The abilities of the model's nearest relative, over what the table says of all names of that shape."""
    model = model.removeprefix("responses/")
    if not provider_named(provider).resells and _NAMESAKE.search(model):
        return {}
    row = dict(general_rules(provider, model))
    if relative := _relative(provider, model.lower()):
        row |= borrowed_row(provider, *relative)
    return row


def borrowed_row(provider: str, maker: str, model: str) -> Entry:
    """The row of `model` at `maker`, for a model at `provider` that is like it."""
    row = {name: value for name, value in lookup(maker, model).items() if not _NOT_BORROWED.search(name)}
    if provider_named(provider).family != provider_named(maker).family:
        row["mode"] = "chat"  # Whichever API the maker has for it, a gateway takes the chat format.
    return {**row, LIKE: f"{maker}:{model}"}


def _relative(provider: str, model: str) -> tuple[str, str] | None:
    """The provider and the name of the same model under another name, or else of the latest before it."""
    profile = provider_named(provider)
    if not (profile.resells or profile.family):
        return None

    vendor, _, at_vendor = model.partition(":")[0].rpartition("/")
    if profile.resells and vendor in _VENDORS and lookup(_VENDORS[vendor], at_vendor):
        return _VENDORS[vendor], at_vendor

    for series in _SERIES:
        if series.word not in model:
            continue
        listed = {_hyphenated(name): name for name in _chat_models(series)}
        name = _hyphenated(model)
        if found := _same_model(name, listed) or _predecessor(name, listed, series):
            return _at_host(provider, model, series, listed[found]) or (series.provider, listed[found])
    return None


def _chat_models(series: _Series) -> list[str]:
    return [key.removeprefix(series.key_prefix) for key in names_starting(series.key_prefix + series.word)]


def _same_model(name: str, listed: dict[str, str]) -> str | None:
    """The longest listed name within `name`, as in a deployment's name or one with a date."""
    within = [known for known in listed if known in name and re.search(f"{known}(?!{_MORE_VERSION})", name)]
    return max(within, key=len, default=None)


def _predecessor(name: str, listed: dict[str, str], series: _Series) -> str | None:
    """The latest listed model that is not newer, from the same line if there is one."""
    wanted = series.pattern.search(name)
    if not wanted:
        return None
    earlier = [
        (match["line"] == wanted["line"], _version(match), -len(match.string), match.string)
        for match in map(series.pattern.fullmatch, listed)
        if match and _version(match) <= _version(wanted)
    ]
    for *_, known in sorted(earlier, reverse=True):
        if lookup(series.provider, listed[known]).get("supports_function_calling"):
            return known
    return None


def _at_host(provider: str, model: str, series: _Series, relative: str) -> tuple[str, str] | None:
    """The relative as this host lists it, since a host may lack some of what the maker offers."""
    there = model.partition(series.word)[0] + relative
    return (provider, there) if provider_of(lookup(provider, there)) == provider else None


def _version(match: re.Match[str]) -> tuple[int, int]:
    return int(match["major"]), int(match["minor"] or 0)


def _hyphenated(name: str) -> str:
    return re.sub("[._]", "-", name)
