"""The two mappings that middleware keeps its data in: `run.state` and `run.notes`."""

from __future__ import annotations

import json
from collections import UserDict
from collections.abc import Iterator, MutableMapping
from copy import deepcopy
from typing import Any

from axar._runtime.middleware import Middleware
from axar._runtime.transcript import Transcript
from axar._stored.notes import COMPACTION, is_reserved
from axar.errors import DefinitionError


class _ThisObject:
    """A key that equals only another key for the very same middleware."""

    __slots__ = ("middleware",)

    def __init__(self, middleware: Middleware) -> None:
        self.middleware = middleware

    def __hash__(self) -> int:
        return id(self.middleware)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ThisObject) and other.middleware is self.middleware

    def __repr__(self) -> str:
        return repr(self.middleware)


def _key(key: Any) -> Any:
    return _ThisObject(key) if isinstance(key, Middleware) else key


class RunState(UserDict[Any, Any]):
    """A dict in which a middleware is a key by its identity. A dataclass cannot be hashed, or equals another."""

    def __getitem__(self, key: Any) -> Any:
        return self.data[_key(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.data[_key(key)] = value

    def __delitem__(self, key: Any) -> None:
        del self.data[_key(key)]

    def __contains__(self, key: object) -> bool:
        return _key(key) in self.data

    def __iter__(self) -> Iterator[Any]:
        return (key.middleware if isinstance(key, _ThisObject) else key for key in self.data)

    def get(self, key: Any, default: Any = None) -> Any:
        return self.data.get(_key(key), default)

    def setdefault(self, key: Any, default: Any = None) -> Any:
        return self.data.setdefault(_key(key), default)


class Notes(MutableMapping[str, Any]):
    """A transcript's notes, less those on tool calls. Values are copied in and out, as a store would copy them."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript

    def __getitem__(self, name: str) -> Any:
        value = self._transcript.notes.get(name)
        if value is None or is_reserved(name):
            raise KeyError(name)
        return deepcopy(value)

    def __setitem__(self, name: str, value: Any) -> None:
        if not isinstance(name, str) or is_reserved(name):
            raise DefinitionError(f"run.notes: the name {name!r} is not allowed. Give a str that axar does not use.")
        if name == COMPACTION and value is not None and not _is_compaction(value):
            raise DefinitionError(f"run.notes: {name!r} is the note of Compaction. Give yours another name.")
        try:
            stored = json.loads(json.dumps(value))
        except (TypeError, ValueError) as error:
            raise DefinitionError(f"run.notes[{name!r}]: cannot be stored ({error}). Give JSON data.") from None
        self._transcript.note(name, stored)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._transcript.note(name, None)  # A conversation only grows, so a note is removed by a later one.

    def __iter__(self) -> Iterator[str]:
        notes = self._transcript.notes
        return iter([name for name, value in notes.items() if value is not None and not is_reserved(name)])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


def _is_compaction(value: Any) -> bool:
    """A conversation reads this note itself, so one of another form would break it for good."""
    return isinstance(value, dict) and value.keys() >= {"cut", "thin", "summary", "recap"}
