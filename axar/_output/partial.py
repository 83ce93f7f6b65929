"""Partial values of a reply that is still arriving."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from axar._output import lenient
from axar._output.guide import Guide
from axar._output.schema import WRAPPER
from axar._output.shape import Shape

_TOKEN = re.compile(
    rf"[\s,:]*+(?:([{{\[])|([}}\]])|([\"'])|({lenient.WORD.pattern})|({lenient.COMMENT.pattern}|/\Z)|(.)|\Z)", re.S
)
# A string's text up to its end, or up to an escape or a surrogate pair that may be unfinished.
_ESCAPE = r"\\(?:[^uxU]|u[dD][89abAB]..\\u....|u(?![dD][89abAB])....|x..|U.{8})"
_TEXT = {quote: re.compile(rf"(?:[^{quote}\\]++|{_ESCAPE})*+", re.S) for quote in "\"'"}
_LONGEST_TOKEN = 1000
# A snapshot copies the open containers. It waits until the text since the last one has paid for that.
_FREE_COPIES, _COPIES_A_CHARACTER, _CHARACTERS_A_COPY = 256, 16, 64


class Partial:
    """An object that is still arriving. A declared field that has not arrived reads as `None`.

    It has no methods, since a field may be called `items` or `keys`. As with a pydantic model, `dict(partial)` works.
    """

    __slots__ = ("_aliases", "_data", "_fields")

    def __init__(self, data: dict[str, Any], fields: set[str], aliases: Mapping[str, str]) -> None:
        self._data, self._fields, self._aliases = data, fields, aliases

    def __getitem__(self, name: str) -> Any:
        key = name if name in self._data else self._aliases.get(name, name)
        return self._data.get(key) if key in self._fields else self._data[key]

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"The output has no field {name!r}.") from None

    def __contains__(self, name: str) -> bool:
        return name in self._data or self._aliases.get(name) in self._data

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self._data.items())

    def __eq__(self, other: object) -> bool:
        return self._data == (other._data if isinstance(other, Partial) else other)

    def __reduce__(self) -> tuple[Any, ...]:
        return Partial, (self._data, self._fields, self._aliases)

    def __repr__(self) -> str:
        return f"Partial({', '.join(f'{key}={value!r}' for key, value in self)})"


@dataclass(slots=True)
class _Open:
    """A container that has not closed. `key` waits for its value."""

    data: Any
    guide: Guide
    key: str | None = None

    def shown(self, data: Any) -> Any:
        fields = self.guide.fields
        return Partial(data, fields, self.guide.aliases) if fields and type(data) is dict else data


class Partials:
    """Reads one reply as it arrives, each character once. Snapshots share their finished parts."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._rest = ""
        self._thinking = False
        self._credit = 0
        self._restart()

    def _restart(self) -> None:
        self._stack: list[_Open] = []
        self._root: Any = None
        self._quote = ""
        self._pieces: list[str] = []
        self._length = 0
        self._grows = self._changed = self._shown = self._ended = False

    def feed(self, text: str) -> Any:
        """Take more of the reply. Give a snapshot that never changes afterwards, or `None` if there is no new one."""
        self._credit += _COPIES_A_CHARACTER * len(text)
        text, self._rest, at = self._rest + text, "", 0
        while at < len(text):
            try:
                at = (self._string if self._quote else self._token if self._stack else self._seek)(text, at)
            except ValueError:
                self._give_up()
                at += 1
        if not self._changed:
            return None
        cost = self._length // _CHARACTERS_A_COPY
        for level in self._stack:
            cost += len(level.data)
        return self.finish() if cost <= _FREE_COPIES + self._credit else None

    def finish(self) -> Any:
        """Give the last snapshot, or `None` if `feed` has already given it."""
        if not self._changed:
            return None
        self._changed, self._credit = False, 0
        value, has_value = self._root, not self._stack
        if self._quote and self._grows:
            value, has_value = "".join(self._pieces), True
            self._pieces = [value]
        for level in reversed(self._stack):
            data = level.data.copy()
            if has_value and level.key is None:
                data.append(value)
            elif has_value:
                data[level.key] = value
            value, has_value = level.shown(data), True
        value = self._answer(value)
        self._shown = self._shown or value is not None
        return value

    def _answer(self, root: Any) -> Any:
        """`root` without its wrapper, or `None` while nothing says that it is the answer."""
        data = root._data if isinstance(root, Partial) else root
        if isinstance(data, dict) and len(data) == 1 and self._wraps(key := next(iter(data))):
            root = data[key]
            if key == WRAPPER and self._shape.wrapped:
                return root
            if not isinstance(root, (Partial, list)):
                return None
        if isinstance(root, Partial) and not self._shape.guide.open:
            return None if root._fields.isdisjoint(root._data) else root
        kind = "array" if isinstance(root, list) else "object"
        return root if data and kind in self._shape.guide.kinds else None

    def _wraps(self, key: str) -> bool:
        guide = self._shape.guide
        return (key == WRAPPER and self._shape.wrapped) or not (
            guide.open or key in guide.fields or key in guide.aliases
        )

    def _give_up(self) -> None:
        """Stop at a value that is broken, unless it was only a bracket in the prose."""
        shown = self._shown
        self._restart()
        self._ended = shown

    def _seek(self, text: str, at: int) -> int:
        mark = (lenient.THINK_END if self._thinking else lenient.LANDMARK).search(text, at)
        if not mark:
            self._rest = text[max(at, len(text) - len("</scratchpad")) :]
            return len(text)
        if mark[0][1:2] == "/":
            self._thinking = False
            self._restart()
        elif len(mark[0]) > 1:
            self._thinking = True
        elif mark[0] == "[" and any(
            tag.startswith(text[mark.start() : mark.start() + 8]) for tag in ("[THINK]", "[/THINK]")
        ):
            self._rest = text[mark.start() :]
            return len(text)
        elif not self._ended and (mark[0] == "{" or "array" in self._shape.guide.kinds):
            self._stack.append(_Open({} if mark[0] == "{" else [], self._shape.guide))
        return mark.end()

    def _token(self, text: str, at: int) -> int:
        token = _TOKEN.match(text, at)
        assert token  # its last alternatives match anything
        kind, top = token.lastindex, self._stack[-1]
        is_key = top.key is None and type(top.data) is dict
        if kind == 3:
            self._quote = token[3]
            self._changed |= (grows := not is_key and self._guide().free_text)
            self._grows = grows
        elif kind in (4, 5) and token.end() == len(text) and len(token[kind]) < _LONGEST_TOKEN:
            self._rest = token[kind]
        elif kind == 4 and is_key:
            top.key = token[4]
        elif kind == 4:
            self._add(self._scalar(token[4]))
        elif kind == 2:
            self._stack.pop()
            self._add(top.shown(top.data), changed=False)
        elif kind == 1 and not is_key and len(self._stack) < lenient.MAX_DEPTH:
            self._stack.append(_Open({} if token[1] == "{" else [], self._guide()))
            self._changed = True
        elif kind in (1, 6):
            self._give_up()
            return token.start(kind)
        return token.end()

    def _string(self, text: str, at: int) -> int:
        body = lenient.matched(_TEXT[self._quote], text, at)
        at += len(body)
        if body:
            self._pieces.append(lenient.unescape(body))
            self._length += len(body)
            self._changed |= self._grows
        if not text.startswith(self._quote, at):
            self._rest = text[at:]
            if len(self._rest) > len(r"\ud83d\ude00"):
                self._rest = ""
                self._give_up()
            return len(text)
        value, top = "".join(self._pieces), self._stack[-1]
        self._quote, self._pieces, self._length = "", [], 0
        if top.key is None and type(top.data) is dict:
            top.key = value
        else:
            guide = self._guide()
            exact = guide.decimal and not guide.free_text and lenient.NUMBER.fullmatch(value)
            self._add(Decimal(value) if exact else value, changed=not self._grows)
        return at + 1

    def _scalar(self, word: str) -> Any:
        if word in lenient.WORDS:
            return lenient.WORDS[word]
        if not (number := lenient.NUMBER.fullmatch(word)):
            raise ValueError(word)
        return Decimal(word) if self._guide().decimal else float(word) if number.lastindex else int(word)

    def _guide(self) -> Guide:
        """The guide to the value that comes next."""
        top = self._stack[-1]
        if top.key is None:
            return top.guide.item(len(top.data))
        if len(self._stack) == 1 and not top.data and self._wraps(top.key):
            return self._shape.guide
        return top.guide.child(top.key)

    def _add(self, value: Any, *, changed: bool = True) -> None:
        self._changed |= changed
        if not self._stack:
            self._root = value
            # `[1]` in the prose must not hide the answer that follows it.
            slight = isinstance(value, list) and len(value) < 2
            self._ended = not slight and self._answer(value) is not None
        elif (top := self._stack[-1]).key is None:
            top.data.append(value)
        else:
            top.data[top.key], top.key = value, None
