"""Windows, prices and abilities from the table that LiteLLM bundles, read without importing LiteLLM."""

from __future__ import annotations

import json
import mmap
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from axar._request import ModelInfo
from axar.backends._litellm_internals import table_path
from axar.backends._profiles import provider_named

Entry = Mapping[str, Any]

# Our own columns: the model whose row was borrowed, and whether the user gave the prices.
LIKE = "axar_like"
OWN_PRICES = "axar_own_prices"

_TIER = re.compile(r"input_cost_per_token(?P<suffix>_above_(?P<thousands>\d+)k_tokens)")
_BEFORE_OBJECT = re.compile(rb"\s*:\s*(?=\{)")
# The table files some providers' models under several names, such as "vertex_ai-language-models".
_PROVIDER_SUFFIX = re.compile(r"(?<=^vertex_ai)-.*|_converse$")


def lookup(provider: str | None, model: str) -> Entry:
    """The row for `model` at `provider`, or at any provider. It is empty for an unknown model."""
    model = model.removeprefix("responses/")
    if provider is None:
        return _row(model)

    provider = provider_named(provider).table_name or provider
    if row := _row(f"{provider}/{model}"):
        return row
    row = _row(model)
    return row if provider_of(row) == provider else {}


def provider_of(entry: Entry) -> str | None:
    """The provider's name as it is written before a model's."""
    return _PROVIDER_SUFFIX.sub("", entry.get("litellm_provider", "")) or None


def chat_models() -> list[str]:
    """Every chat model in the table, as `provider:model`."""
    names = set()
    for key, row in json.loads(table_path().read_bytes()).items():
        if row.get("mode") in ("chat", "responses"):
            provider = provider_of(row)
            model = key.removeprefix(f"{provider}/")
            names.add(f"{provider}:{model}")
    return sorted(names)


def names_starting(prefix: str) -> list[str]:
    """The keys of the rows that are `prefix` and then a plain name."""
    key = re.compile(b'"(' + re.escape(prefix).encode() + rb'[\w.-]+)"\s*:\s*\{')
    with _opened() as table:
        return [name.decode() for name in key.findall(table)]


def general_rules(provider: str, model: str) -> Entry:
    """What the table says of every model with a name of this shape."""
    facts: dict[str, Any] = {}
    for rule in _row("fallback_generalizations").get("rules", ()):
        says_only_the_provider = "litellm_provider" in rule["model_info"]
        if not says_only_the_provider and re.search(rule["pattern"], f"{provider}/{model}", re.IGNORECASE):
            facts |= rule["model_info"]
    return facts


def describe(name: str, provider: str | None, entry: Entry) -> ModelInfo:
    """What a row says. What it leaves out stays unknown."""

    def per_million(key: str) -> float | None:
        return round(entry[key] * 1e6, 9) if key in entry else None

    return ModelInfo(
        name,
        provider,
        window=entry.get("max_input_tokens"),
        max_output_tokens=entry.get("max_output_tokens"),
        input_price=per_million("input_cost_per_token"),
        output_price=per_million("output_cost_per_token"),
        tools=entry.get("supports_function_calling"),
        vision=entry.get("supports_vision"),
        reasoning=entry.get("supports_reasoning"),
        structured_output=entry.get(provider_named(provider).schema_column),
        forced_tools=entry.get("supports_forced_tool_use", entry.get("supports_tool_choice")),
        like=entry.get(LIKE),
    )


def price(
    entry: Entry,
    tokens_in: int,
    cached: int,
    tokens_out: int,
    *,
    written: int = 0,
    written_for_long: int = 0,
    service_tier: str = "",
) -> float | None:
    """The dollars that these tokens cost, at the long-context rates where they apply.

    Args:
        tokens_in: Includes `cached` and `written`.
        written: The tokens that were written to the prompt cache, `written_for_long` included.
        service_tier: Such as "priority" or "flex". One that has no rates of its own has the usual ones.
    """
    if "input_cost_per_token" not in entry or "output_cost_per_token" not in entry:
        return None
    tier = _tier_suffix(entry, tokens_in)

    def rate(key: str) -> float:
        if key not in entry:
            key = "input_cost_per_token"
        at_length = float(entry.get(key + tier, entry[key]))
        if not service_tier:
            return at_length
        # Where only short prompts have a rate for the service tier, long ones are dearer in proportion.
        factor = entry.get(f"{key}_{service_tier}", entry[key]) / entry[key] if entry[key] else 1
        return float(entry.get(f"{key}{tier}_{service_tier}", at_length * factor))

    cost = (tokens_in - cached - written) * rate("input_cost_per_token") + tokens_out * rate("output_cost_per_token")
    if cached:
        cost += cached * rate("cache_read_input_token_cost")
    if written:
        write = "cache_creation_input_token_cost"
        long_write = next((key for key in (f"{write}_above_1hr", f"{write}_above_12hr") if key in entry), write)
        cost += (written - written_for_long) * rate(write) + written_for_long * rate(long_write)
    return cost


def _tier_suffix(entry: Entry, tokens_in: int) -> str:
    """What ends the names of the rates for an input this long, such as "_above_200k_tokens"."""
    if tokens_in <= 1000:  # No tier starts lower, so short requests are spared the search.
        return ""
    reached = {0: ""}
    for tier in map(_TIER.fullmatch, entry):
        if tier and tokens_in > int(tier["thousands"]) * 1000:
            reached[int(tier["thousands"])] = tier["suffix"]
    return reached[max(reached)]


@lru_cache(maxsize=1024)
def _row(key: str) -> Entry:
    # Parsing all 5 MB would slow a cold start, so only the one row is parsed.
    with _opened() as table:
        row = _find_row(table, key)
    if "alias_of" in row:
        return {**_row(row["alias_of"]), **row}
    return row


def _opened() -> mmap.mmap:
    with table_path().open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _find_row(table: mmap.mmap, key: str) -> Entry:
    """The same text may also be a value, or a key inside some row, so each place where it stands is tried."""
    quoted_key = json.dumps(key).encode()
    position = 0
    while (start := table.find(quoted_key, position)) >= 0:
        position = start + len(quoted_key)
        if colon := _BEFORE_OBJECT.match(table[position : position + 64]):
            found = _object_at(table, position + colon.end())
            if found.keys() & {"litellm_provider", "alias_of", "rules"}:
                return found
    return {}


def _object_at(table: mmap.mmap, start: int) -> Entry:
    """The JSON object that begins at `start`. Its length is not known, so more and more is read until it parses."""
    size = 8192
    while True:
        text = table[start : start + size].decode(errors="ignore")
        try:
            found: Entry = json.JSONDecoder().raw_decode(text)[0]
            return found
        except ValueError:
            if start + size >= len(table):
                raise
            size *= 4
