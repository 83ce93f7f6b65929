"""Any value as JSON, for traces, keys and caches."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_jsonable_python


def json_data(value: Any) -> Any:
    """`value` as JSON data, or its `repr` if it has no such form."""
    if isinstance(value, Iterator):  # Reading it would use it up.
        return repr(value)
    try:
        return to_jsonable_python(value, bytes_mode="base64", fallback=repr)
    except (TypeError, ValueError):
        return repr(value)


def json_text(value: Any) -> str:
    return json.dumps(json_data(value), ensure_ascii=False)
