"""What the reader of a stream gets in place of an object that is still arriving."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any


class Partial:
    """A model or a dataclass that is still arriving in a stream.

    Read its fields by name. One that has not arrived is `None`, and a name that the type does not declare raises
    `AttributeError`, or `KeyError` in brackets. Strings grow; numbers, enums and dates appear once they are finished.

    The values are JSON data that is not yet validated, so an enum or a date is still its string. For the validated
    value, read `stream.result.output` at the end. A `Partial` never changes after you get it.

    It has no methods, since a field may be called `items` or `keys`. A `TypedDict` or a mapping arrives as a `dict`.

    Example:
        ```python
        with agent.stream("MILL LANE  bread, cheese  12.50") as stream:
            for receipt in stream:
                print(receipt.shop, receipt["total"])  # None until it arrives
                print("total" in receipt)  # whether it has arrived
                print(dict(receipt))  # all that has arrived
        ```
    """

    __slots__ = ("_aliases", "_data", "_fields")

    def __init__(self, data: dict[str, Any], fields: Collection[str], aliases: Mapping[str, str]) -> None:
        self._data = data
        self._fields = fields
        self._aliases = aliases

    def __getitem__(self, name: str) -> Any:
        key = name if name in self._data else self._aliases.get(name, name)
        return self._data.get(key) if key in self._fields else self._data[key]

    def __getattr__(self, name: str) -> Any:
        return _attribute(self, name)

    def __contains__(self, name: str) -> bool:
        return name in self._data or self._aliases.get(name) in self._data

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self._data.items())

    def __eq__(self, other: object) -> bool:
        return self._data == (other._data if isinstance(other, Partial) else other)

    def __reduce__(self) -> tuple[Any, ...]:
        return Partial, (self._data, self._fields, self._aliases)

    def __repr__(self) -> str:
        fields = ", ".join(f"{key}={value!r}" for key, value in self)
        return f"Partial({fields})"


class PartialDict(dict[str, Any]):
    """A `TypedDict`, or an object of a JSON Schema, that is still arriving.

    It is a dict of what has arrived. As in a `Partial`, a declared key that has not arrived reads as `None`.
    """

    __slots__ = ("_aliases", "_fields")

    def __init__(self, data: dict[str, Any], fields: Collection[str], aliases: Mapping[str, str]) -> None:
        if aliases:
            # A validated TypedDict has its declared names as keys, whatever the model wrote.
            names = {key: name for name, key in aliases.items()}
            data = {names.get(key, key): value for key, value in data.items()}
        super().__init__(data)
        self._fields = fields
        self._aliases = aliases

    def __missing__(self, key: str) -> Any:
        for name, alias in self._aliases.items():
            if alias == key:
                return self.get(name)
        if key in self._fields or key in self._aliases:
            return None
        raise KeyError(key)

    def __getattr__(self, name: str) -> Any:
        return _attribute(self, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return PartialDict, (dict(self), self._fields, self._aliases)


def _attribute(partial: Partial | PartialDict, name: str) -> Any:
    try:
        return partial[name]
    except KeyError:
        raise AttributeError(f"The output has no field {name!r}.") from None
