"""Reading a reply into partial values while it arrives."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from axar._output import lenient
from axar._output.expected import Expected
from axar._output.partial_values import Partial, PartialDict
from axar._output.schema import WRAPPER
from axar._output.shape import Shape

_TOKEN = re.compile(
    r"[\s,:]*+(?:(?P<open>[{\[])|(?P<close>[}\]])|(?P<quote>[\"'])"
    rf"|(?P<word>{lenient.WORD.pattern})|(?P<comment>{lenient.COMMENT.pattern}|/\Z)|(?P<other>.)|\Z)",
    re.DOTALL,
)
# A string's text up to its end, or up to an escape or a surrogate pair that may be unfinished.
_ESCAPE = r"\\(?:[^uxU]|u[dD][89abAB]..\\u....|u(?![dD][89abAB])....|x..|U.{8})"
_TEXT = {quote: re.compile(rf"(?:[^{quote}\\]++|{_ESCAPE})*+", re.DOTALL) for quote in "\"'"}
# From one of these on, a reply may be more than plain text.
_MARKUP = re.compile(r"[{\[<`~]")

_LONGEST_TOKEN = 1000
_LONGEST_ESCAPE = len(r"\ud83d\ude00")
_LONGEST_UNFINISHED_TAG = len("</scratchpad")

# A snapshot copies the open containers. To keep the total cost linear, each character of the reply earns some copied
# entries, and a large snapshot waits until enough have been earned.
_FREE_ENTRIES = 256
_ENTRIES_EARNED_PER_CHARACTER = 16
_CHARACTERS_PER_ENTRY = 64


@dataclass(slots=True)
class _Open:
    """A container that has not closed. `key` waits for its value."""

    data: Any
    expected: Expected
    key: str | None = None

    @property
    def wants_key(self) -> bool:
        return self.key is None and type(self.data) is dict


class Partials:
    """Reads one reply as it arrives, each character once. Snapshots share their finished parts."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._unread = ""
        self._thinking = False
        self._earned = 0
        self._plain = _PlainText(shape) if shape.takes_plain_text else None
        self._restart()

    def _restart(self) -> None:
        self._stack: list[_Open] = []
        self._root: Any = None
        # The string that is open: its quote, its text so far, and whether it is shown before it ends.
        self._quote = ""
        self._pieces: list[str] = []
        self._length = 0
        self._grows = False
        self._changed = False
        self._shown = False
        self._ended = False

    def feed(self, text: str) -> Any:
        """Take more of the reply. Give a snapshot that never changes afterwards, or `None` if there is no new one."""
        self._earned += _ENTRIES_EARNED_PER_CHARACTER * len(text)
        if self._quote and text and not self._unread and self._quote not in text and "\\" not in text:
            self._extend_string(text)  # About half of all pieces lie inside a string, and need no reading.
        else:
            self._read(self._unread + text)
        if self._plain and (so_far := self._plain.feed(text)):
            return so_far
        if not self._changed:
            return None
        cost = self._length // _CHARACTERS_PER_ENTRY
        for level in self._stack:
            cost += len(level.data)
        return self._snapshot() if cost <= _FREE_ENTRIES + self._earned else None

    def finish(self) -> Any:
        """Give the last snapshot, or `None` if `feed` has already given it."""
        last = self._snapshot() if self._changed else None
        if self._plain and not self._shown:
            return self._plain.finish()
        return last

    def _read(self, text: str) -> None:
        self._unread = ""
        at = 0
        while at < len(text):
            try:
                if self._quote:
                    at = self._string(text, at)
                elif self._stack:
                    at = self._token(text, at)
                else:
                    at = self._seek(text, at)
            except ValueError:
                self._give_up()
                at += 1

    def _snapshot(self) -> Any:
        self._changed = False
        self._earned = 0
        value = self._root
        if self._stack:
            value = self._open_string()
        for level in reversed(self._stack):
            data = level.data.copy()
            if value is not None and level.key is None:
                data.append(value)
            elif value is not None:
                data[level.key] = value
            if level is self._stack[0]:
                value = self._as_root(data, level.expected)
            else:
                value = None if _is_blank(data) else self._as_declared(data, level.expected)
        self._shown = self._shown or value is not None
        return value

    def _open_string(self) -> str | None:
        if not (self._quote and self._grows):
            return None
        self._pieces = ["".join(self._pieces)]
        return self._pieces[0]

    def _as_declared(self, data: Any, expected: Expected) -> Any:
        """A container in the form that suits its declared type."""
        if not expected.fields or type(data) is not dict:
            return data
        if self._shape.typed and not expected.may_be_dict(data):
            return Partial(data, expected.fields, expected.aliases)
        return PartialDict(data, expected.fields, expected.aliases)

    def _as_root(self, data: Any, expected: Expected) -> Any:
        """The outermost container without its wrapper, or `None` while nothing says that it is the answer."""
        if isinstance(data, list):
            return data if data and "array" in expected.kinds else None
        if len(data) == 1 and self._is_wrapper_key(key := next(iter(data))):
            inner = data[key]
            if key == WRAPPER and self._shape.wrapped:
                return inner
            if isinstance(inner, list):
                return inner if "array" in expected.kinds else None
            if isinstance(inner, (Partial, PartialDict)):
                return inner if any(field in inner for field in (*expected.fields, *expected.aliases)) else None
            return None
        if expected.fields and not expected.open and expected.fields.isdisjoint(data):
            return None
        return self._as_declared(data, expected) if data and "object" in expected.kinds else None

    def _is_wrapper_key(self, key: str) -> bool:
        if key == WRAPPER and self._shape.wrapped:
            return True
        expected = self._shape.expected
        return not (expected.open or key in expected.fields or key in expected.aliases)

    def _give_up(self) -> None:
        """Stop at a value that is broken, unless it was only a bracket in the prose."""
        shown = self._shown
        self._restart()
        self._ended = shown

    def _seek(self, text: str, at: int) -> int:
        """Read up to the next bracket or reasoning tag, outside any value."""
        landmarks = lenient.THINK_END if self._thinking else lenient.LANDMARK
        match = landmarks.search(text, at)
        if not match:
            self._unread = text[max(at, len(text) - _LONGEST_UNFINISHED_TAG) :]
            return len(text)
        mark = match[0]
        if mark[1:2] == "/":
            self._thinking = False
            self._restart()
        elif len(mark) > 1:
            self._thinking = True
        elif mark == "[" and _may_start_tag(text[match.start() : match.start() + len("[/THINK]")]):
            self._unread = text[match.start() :]
            return len(text)
        elif not self._ended and (mark == "{" or "array" in self._shape.expected.kinds):
            self._stack.append(_Open({} if mark == "{" else [], self._shape.expected))
        return match.end()

    def _token(self, text: str, at: int) -> int:
        token = _TOKEN.match(text, at)
        assert token  # The pattern's last alternatives match anything.
        kind = token.lastgroup
        top = self._stack[-1]
        if kind == "quote":
            self._quote = token[kind]
            self._grows = not top.wants_key and self._next_expected().free_text
            self._changed |= self._grows
        elif kind in ("word", "comment") and token.end() == len(text) and len(token[kind]) < _LONGEST_TOKEN:
            self._unread = token[kind]  # It may go on in the next piece.
        elif kind == "word" and top.wants_key:
            top.key = token[kind]
        elif kind == "word":
            self._add(self._scalar(token[kind]))
        elif kind == "close":
            self._close()
        elif kind == "open" and not top.wants_key and len(self._stack) < lenient.MAX_DEPTH:
            is_list = token[kind] == "["
            self._stack.append(_Open([] if is_list else {}, self._next_expected()))
            self._changed |= is_list
        elif kind in ("open", "other"):
            self._give_up()
            return token.start(kind)
        return token.end()

    def _close(self) -> None:
        level = self._stack.pop()
        if self._stack:
            was_hidden = _is_blank(level.data)
            self._add(self._as_declared(level.data, level.expected), changed=was_hidden)
            return
        self._root = self._as_root(level.data, level.expected)
        # `[1]` in the prose must not hide the answer that follows it.
        incidental = isinstance(level.data, list) and len(level.data) < 2
        self._ended = self._root is not None and not incidental

    def _string(self, text: str, at: int) -> int:
        body = lenient.matched(_TEXT[self._quote], text, at)
        at += len(body)
        if body:
            self._extend_string(lenient.unescape(body))
        if text.startswith(self._quote, at):
            self._end_string()
            return at + 1
        if len(text) - at > _LONGEST_ESCAPE:
            self._give_up()
        else:
            self._unread = text[at:]
        return len(text)

    def _extend_string(self, piece: str) -> None:
        self._pieces.append(piece)
        self._length += len(piece)
        self._changed |= self._grows

    def _end_string(self) -> None:
        value = "".join(self._pieces)
        self._quote = ""
        self._pieces = []
        self._length = 0
        top = self._stack[-1]
        if top.wants_key:
            top.key = value
            return
        expected = self._next_expected()
        is_decimal = expected.decimal and not expected.free_text and lenient.NUMBER.fullmatch(value)
        self._add(Decimal(value) if is_decimal else value, changed=not self._grows)

    def _scalar(self, word: str) -> Any:
        if word in lenient.WORDS:
            return lenient.WORDS[word]
        number = lenient.NUMBER.fullmatch(word)
        if not number:
            raise ValueError(word)
        if self._next_expected().decimal:
            return Decimal(word)
        if not number.lastindex:  # It has neither a fraction nor an exponent.
            return int(word)
        value = float(word)
        if math.isinf(value):
            raise ValueError(word)
        return value

    def _next_expected(self) -> Expected:
        """What is expected of the value that comes next."""
        top = self._stack[-1]
        if top.key is None:
            return top.expected.item(len(top.data))
        if len(self._stack) == 1 and not top.data and self._is_wrapper_key(top.key):
            return self._shape.expected
        return top.expected.child(top.key)

    def _add(self, value: Any, *, changed: bool = True) -> None:
        top = self._stack[-1]
        if top.key is None:
            top.data.append(value)
        else:
            top.data[top.key] = value
            top.key = None
        self._changed |= changed


class _PlainText:
    """The snapshots of a reply that may be the `str` of a union such as `str | Order`."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._pieces: list[str] = []
        self._length = 0
        self._shown = ""
        self._has_markup = False

    def feed(self, text: str) -> str | None:
        """The text so far, for as long as nothing in it could start a value."""
        self._pieces.append(text)
        self._length += len(text)
        self._has_markup = self._has_markup or bool(_MARKUP.search(text))
        earned = _ENTRIES_EARNED_PER_CHARACTER * (self._length - len(self._shown))
        if self._has_markup or self._length // _CHARACTERS_PER_ENTRY > _FREE_ENTRIES + earned:
            return None
        so_far = "".join(self._pieces)
        self._pieces = [so_far]
        if so_far.lstrip()[:1] in ("", '"', "'"):
            return None
        self._shown = so_far
        return so_far

    def finish(self) -> str | None:
        answer = self._shape.reader.plain_text("".join(self._pieces))
        if answer is None or answer.value == self._shown:
            return None
        return str(answer.value)


def _is_blank(data: Any) -> bool:
    """Whether `data` is an object with nothing to show yet. It stays hidden until it has, or until it closes."""
    if type(data) is not dict:
        return False
    for value in data.values():  # noqa: SIM110 (this runs for each snapshot, and a loop is faster)
        if value is not None:
            return False
    return True


def _may_start_tag(text: str) -> bool:
    return "[THINK]".startswith(text) or "[/THINK]".startswith(text)
