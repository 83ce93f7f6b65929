"""A value as JSON data for people and other programs. `axar._json` makes the form that goes into stored keys."""

from __future__ import annotations

from typing import Any

from pydantic_core import to_jsonable_python

from axar._output.partial_values import Partial


def plain_data(value: Any) -> Any:
    """An answer, a partial one or a call's arguments as JSON data.

    Keys are field names, as in `sources`. A `Decimal` is a string, which keeps its digits, and so is an infinity.
    """
    return to_jsonable_python(value, by_alias=False, inf_nan_mode="strings", fallback=_unknown_to_pydantic)


def _unknown_to_pydantic(value: Any) -> Any:
    return dict(value) if isinstance(value, Partial) else str(value)
