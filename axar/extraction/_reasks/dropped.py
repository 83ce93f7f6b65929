"""What a rejected answer held, and the accepted one lacks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from axar._output.expected import Expected
from axar._output.paths import DataPath
from axar.extraction._listing import listed
from axar.extraction._reasks.items import pair_up, scalars

_MOST_ITEMS_QUOTED = 5
_LONGEST_QUOTE = 120


def dropped_from(before: Any, after: Any, expected: Expected, path: DataPath = ()) -> Iterator[tuple[DataPath, str]]:
    """The path in `after` of each value that is gone, with the reason to doubt it. A lost item has its list's path."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in before.items():
            if key in expected.fields or expected.open:
                yield from dropped_from(value, after.get(key), expected.child(key), (*path, key))
    elif isinstance(before, list) and isinstance(after, list):
        pairs = pair_up(before, after)
        if lost := [item for index, item in enumerate(before) if index not in pairs and _says_something(item)]:
            yield path, _lost_items(lost)
        for old, new in pairs.items():
            if before[old] != after[new]:
                yield from dropped_from(before[old], after[new], expected.item(new), (*path, new))
    elif _says_something(before) and not _says_something(after):
        yield path, reason_for_dropped(before)


def reason_for_dropped(value: Any) -> str:
    return f"The model first gave {_quoted(value)}, and dropped it when it was asked again."


def _lost_items(items: list[Any]) -> str:
    quotes = listed([_quoted(item) for item in items], _MOST_ITEMS_QUOTED)
    count = "an item" if len(items) == 1 else f"{len(items):,} items"
    return f"The model dropped {count} when it was asked again: {quotes}."


def _says_something(data: Any) -> bool:
    return any(True for _ in scalars(data))


def _quoted(data: Any) -> str:
    text = ", ".join(str(value) for _, value in scalars(data))
    if len(text) > _LONGEST_QUOTE:
        text = text[:_LONGEST_QUOTE] + "..."
    return f'"{text}"'
