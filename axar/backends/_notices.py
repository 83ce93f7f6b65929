"""Warnings about a model itself, which hold whatever it replies."""

from __future__ import annotations

import time

from axar._request import ModelInfo, Notice
from axar.backends._profiles import provider_named
from axar.backends._table import Entry


def today() -> str:
    return time.strftime("%Y-%m-%d", time.gmtime())


def retirement(name: str, row: Entry) -> Notice | None:
    """A warning, if the model is past its date in the table."""
    day = row.get("deprecation_date")
    if not day or day > today():
        return None
    advice = "Choose another from axar.backends.list_models()"
    if successor := row.get("successor_model"):
        advice = f"Its successor is {successor.split('/', 1)[-1]}"
    return Notice(f"{name} was due to retire on {day}, and may stop answering. {advice}.")


def assumptions(info: ModelInfo) -> Notice:
    """What is assumed of a model that has neither a row in the table nor a relative there."""
    provider = provider_named(info.provider)
    schema = "takes a schema" if provider.has_grammars or provider.usually_takes_schemas else "takes no schema"
    reasoning = "reasons" if info.reasoning else "has no reasoning of its own"
    return Notice(
        f"{info.name} is not a listed model, so axar assumes that it {schema}, cannot be made to call a tool, and "
        f"{reasoning}. To say what it can do, use axar.backends.assume({info.name!r}, like=...) with a listed model, "
        "or with tools=, structured_output=, reasoning= and window=."
    )
