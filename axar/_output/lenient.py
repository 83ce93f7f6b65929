"""Reading JSON as models write it, with nothing guessed: what has no single meaning is an error."""

from __future__ import annotations

import json
import re
from decimal import Decimal
from typing import Any, NoReturn

from axar.errors import Retry

MAX_DEPTH = 100
TOO_DEEP = f"The value is nested more than {MAX_DEPTH} levels deep."
CUT = "The JSON is cut off. Send the whole value."
ELIDED = "Part of the value is left out. Write every item in full."

WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,3999})(\.[0-9]+)?([eE][-+]?[0-9]{1,9})?")
WORD = re.compile(r"[\w$+.-]+")
COMMENT = re.compile(r"(?://|#(?!\d))[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
STRING_BODY = {quote: re.compile(rf"(?:[^{quote}\\]++|\\.)*+", re.DOTALL) for quote in "\"'"}
_THINK = "(?i:think|thinking|thought|reasoning|scratchpad)"
THINK_START = re.compile(rf"<{_THINK}>|\[THINK\]")
THINK_END = re.compile(rf"</{_THINK}>|\[/THINK\]")
LANDMARK = re.compile(rf"</?{_THINK}>|\[/?THINK\]|[{{\[]")

_SPACE = re.compile(r"\s*")
_CLOSERS = {"{": "}", "[": "]", "(": ")"}
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})++|\\x[0-9a-fA-F]{2}|\\U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|\\.", re.DOTALL)
# Words in a comment that say that items are left out.
_ELISION = re.compile(
    r"(?i)\.\.\.|…|\b(?:etc|omitted|truncated|elided|skipped|snip|rest of|so (?:on|forth)|continue[sd]?|others"
    r"|repeat|(?:same|similar(?:ly)?) (?:for|pattern|\w+s)|brevity|not (?:shown|listed)|(?<!no )more(?! than| or less"
    r"| \w+ly\b)|(?<!no )(?:other|additional|further|remaining) (?:\d+|(?:\w+ )?\w+s))\b"
)


class Unreadable(Retry):
    """The text is not a value."""


class Sign:
    """The signs that a text is meant as JSON."""

    COLON = ":"
    COMMA = ","
    STRING = "a string"
    CLOSED = "a closed container"
    ELISION = "an elision"


def same(first: Any, second: Any) -> bool:
    """Equality of data, in which `true` is not 1."""
    return bool(first == second) and _canonical(first) == _canonical(second)


def _canonical(data: Any) -> str:
    return json.dumps(data, sort_keys=True, default=float)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) < len(pairs):
        for key, value in pairs:
            if value is not data[key] and not same(value, data[key]):
                raise Unreadable(f"The key {key[:40]!r} is given twice, with different values. Give it once.")
    return data


# Only the schema says whether a fraction is a float, so all are read as Decimal, which loses no digit.
strict = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_unique).decode


def unescape(body: str) -> str:
    """The text of a JSON or Python string.

    Raises:
        ValueError: For an unknown escape. In `C:\\dir\\new`, the `\\d` shows that the `\\n` may not be a line break.
    """
    return _ESCAPE.sub(_unescaped, body) if "\\" in body else body


def _unescaped(match: re.Match[str]) -> str:
    escape = match[0]
    if escape[1] in "xU":
        return chr(int(escape[2:], 16))
    return "'" if escape == "\\'" else str(json.loads(f'"{escape}"'))


class Reader:
    """Reads one value that starts at `at`, and leaves `at` after it or where it went wrong.

    Attributes:
        repairs: The departures from JSON that were met.
        seen: Each `Sign` that was met.
        string_start: Where the last string began.
    """

    def __init__(self, text: str, at: int = 0) -> None:
        self.text = text
        self.at = at
        self.string_start = at
        self.repairs: dict[str, None] = {}
        self.seen: set[str] = set()

    def value(self, depth: int = 0) -> Any:
        char = self._peek()
        if char in _CLOSERS:
            return self._container(char, depth + 1)
        if char in STRING_BODY:
            return self._string(char)
        word = self._word("a value")
        if word in WORDS:
            if word[0].isupper():
                self.repairs["read Python literals"] = None
            return WORDS[word]
        if not (number := NUMBER.fullmatch(word)):
            self._expected("a value")
        is_whole = number.lastindex is None
        return int(word) if is_whole else Decimal(word)

    def _container(self, opener: str, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise Retry(TOO_DEEP)
        self.at += 1
        closer = _CLOSERS[opener]
        items: list[Any] = []
        commas = 0
        while self._peek() != closer:
            if opener == "{":
                key = self._key()
                items.append((key, self.value(depth)))
            else:
                items.append(self.value(depth))
            if self._peek() != closer:
                self._take(Sign.COMMA, f"',' or '{closer}'")
                commas += 1
        if opener == "(":
            if items and not commas:
                self._expected("a list")
            self.repairs["read Python literals"] = None
        elif items and commas == len(items):
            self.repairs["removed a trailing comma"] = None
        data = _unique(items) if opener == "{" else items
        self.at += 1
        self.seen.add(Sign.CLOSED)
        return data

    def _key(self) -> str:
        if (char := self._peek()) in STRING_BODY:
            key = self._string(char)
        else:
            key = self._word("a key")
            self.repairs["quoted bare keys"] = None
        self._take(Sign.COLON, "':'")
        return key

    def _string(self, quote: str) -> str:
        self.string_start = self.at
        body = matched(STRING_BODY[quote], self.text, self.at + 1)
        self.at += len(body) + 2
        if self.text[self.at - 1 : self.at] != quote:
            self.at = len(self.text)
            raise Unreadable(CUT)
        self.seen.add(Sign.STRING)
        if quote == "'":
            self.repairs["read single quotes"] = None
        if "\n" in body or "\t" in body or "\r" in body:
            self.repairs["kept raw line breaks or tabs in a string"] = None
        try:
            return unescape(body)
        except ValueError:
            raise Unreadable("A string has an invalid escape. Write a backslash as two.") from None

    def _word(self, wanted: str) -> str:
        word = matched(WORD, self.text, self.at)
        self.at += len(word)
        if not word or ".." in word:
            self.at -= len(word.lstrip("-0123456789"))
            self._expected(wanted)
        if self.at == len(self.text) and self.seen:
            raise Unreadable(CUT)
        return word

    def _take(self, char: str, wanted: str) -> None:
        if self._peek() != char:
            self._expected(wanted)
        self.at += 1
        self.seen.add(char)

    def _peek(self) -> str:
        """The next character that is not a space or a part of a comment."""
        while True:
            char = self.text[self.at : self.at + 1]
            if not char:
                raise Unreadable(CUT)
            if char.isspace():
                self.at += len(matched(_SPACE, self.text, self.at))
            elif char in "/#" and (comment := matched(COMMENT, self.text, self.at)):
                self.at += len(comment)
                if _ELISION.search(comment):
                    self._elided()
                self.repairs["removed comments"] = None
            else:
                return char

    def _expected(self, wanted: str) -> NoReturn:
        if self.text.startswith(("..", "…"), self.at):
            self._elided()
        nearby = self.text[max(self.at - 20, 0) : self.at + 10]
        raise Unreadable(f"The JSON is invalid near {nearby!r}: expected {wanted}.")

    def _elided(self) -> NoReturn:
        self.seen.add(Sign.ELISION)
        raise Unreadable(ELIDED)


def matched(pattern: re.Pattern[str], text: str, at: int) -> str:
    """What `pattern` matches at `at`, which may be nothing."""
    match = pattern.match(text, at)
    return match[0] if match else ""
