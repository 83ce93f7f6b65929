"""Windows, prices and abilities from the table that LiteLLM bundles, read without importing LiteLLM."""

from __future__ import annotations

import json
import mmap
import re
from collections.abc import Mapping
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from axar._request import ModelInfo

Entry = Mapping[str, Any]
_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


def _path() -> Path:
    spec = find_spec("litellm")
    assert spec and spec.origin, "litellm is a required package"
    return Path(spec.origin).with_name("model_prices_and_context_window_backup.json")


@lru_cache(maxsize=1024)
def _row(key: str) -> Entry:
    # Parsing all 5 MB would take longer than the rest of a cold start, so cut out the one row.
    with _path().open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as table:
        start = table.find(f"\n    {json.dumps(key)}: {{".encode())
        if start < 0:
            return {}
        row: Entry = json.loads(table[table.find(b": {", start) + 2 : table.find(b"\n    }", start) + 6])
    return {**_row(row["alias_of"]), **row} if "alias_of" in row else row


def provider_of(entry: Entry) -> str | None:
    """The provider's name as it is written before a model's."""
    return re.sub(r"(?<=^vertex_ai)-.*|_converse$", "", entry.get("litellm_provider", "")) or None


def lookup(provider: str | None, model: str) -> Entry:
    """The row for `model` at `provider`, or at any provider. It is empty for an unknown model."""
    model = model.removeprefix("responses/")
    if provider is None:
        return _row(model)
    provider = {"ollama_chat": "ollama", "cohere": "cohere_chat"}.get(provider, provider)
    return _row(f"{provider}/{model}") or (_row(model) if provider_of(_row(model)) == provider else {})


def chat_models() -> list[str]:
    """Every chat model in the table, as `provider:model`."""
    rows = json.loads(_path().read_bytes())
    found = ((provider_of(row), key) for key, row in rows.items() if row.get("mode") in ("chat", "responses"))
    return sorted({f"{provider}:{key.removeprefix(f'{provider}/')}" for provider, key in found})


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
        structured_output=entry.get(
            "supports_native_structured_output" if provider == "anthropic" else "supports_response_schema"
        ),
        forced_tools=entry.get("supports_forced_tool_use", entry.get("supports_tool_choice")),
    )


def price(entry: Entry, tokens_in: int, cached: int, tokens_out: int) -> float | None:
    """The dollars that these tokens cost, at the long-context rates where they apply."""
    if "input_cost_per_token" not in entry or "output_cost_per_token" not in entry:
        return None
    tiers = [m for m in map(_TIER.fullmatch, entry) if m and tokens_in > int(m[2]) * 1000] if tokens_in > 1000 else []
    tier = max(tiers, key=lambda m: int(m[2]))[1] if tiers else ""

    def rate(key: str) -> float:
        return float(entry.get(key + tier, entry.get(key, entry["input_cost_per_token"])))

    fresh = (tokens_in - cached) * rate("input_cost_per_token")
    return fresh + cached * rate("cache_read_input_token_cost") + tokens_out * rate("output_cost_per_token")
