"""Finding the values in a reply that also holds prose, fences or reasoning."""

from __future__ import annotations

import re
from bisect import bisect_left
from typing import Any, NamedTuple

from axar._output.lenient import CUT, LANDMARK, THINK_END, Reader, Sign, Unreadable
from axar.errors import Retry

MAX_STARTS = 5000

# A bracket, or a string, whose brackets do not count.
_BRACKETS = re.compile(r"""[{}\[\]]|"(?:[^"\\]++|\\.)*+"?|(?<!\w)'(?:[^'\\]++|\\.)*+'?""", re.DOTALL)
_FENCED = re.compile(r"(?:```|~~~)[\w-]*+[ \t\r]*+\n(.*?)(?:```|~~~)", re.DOTALL)
# What follows a value that is only a piece of a larger, broken one.
_GOES_ON = re.compile(r"""["']?\s*+(?:\}|,\s*+(?:\.\.\.|…|["']?[\w -]{1,80}+["']\s*+:|\w++\s*+:\s*+["'\[{\d]))""")
_AFTER_KEY = re.compile(r"""[{,]\s*+["'][^"']*+["']\s*+:\s*+\Z""")
_LIST_GOES_ON = re.compile(
    r""",\s*+(?:"[^"]*+"|'[^']*+'|[-\d.]++)\s*+[,\]]|[\s`(.…]*+(?:and|plus) (?:\w++ )?more\b"""
    r"|[\s`]*+[/#(*.…][^\n]{0,60}?\b(?i:truncated|brevity|(?:remaining|rest)\b[^\n]{0,30}omitted)"
)
# What stands before a footnote mark or an index, as in `see [1]` and `items[0]`.
_CITING = re.compile(r"(?i)(?:\b(?:see|per|in|sources?|ref|reference|note|footnote|step|from|according to) |\w)\Z")
_IN_LIST = re.compile(r"\s*+[,\]]")
_ENDS_LINE = re.compile(r"[ \t\r.`*]*+(?:\n|\Z|</)")
_INCIDENTAL = re.compile(r"\{\s*+\}|\[\s*+(?:\d*+|\.\.\.|…)\s*+\]")
_DECLINING = re.compile(
    r"(?i)\b(?:can(?:no|.)t|(?:could|do|did|will) ?n[o'’]t|won.t|unable|sorry|there (?:is|are) no)\b"
)
_ILLUSTRATING = re.compile(r"(?i)\b(?:example|e\.g|for instance|looks? (?:\w+ )?like|such as|template|hypothetical)")


class Found(NamedTuple):
    """A value, or with `problem` the text of a broken one.

    Attributes:
        source: Its text in the reply.
        starts_line: Whether it stands at the start of a line.
        incidental: Whether it may well be a part of its sentence, like `[1]` or `{}`.
    """

    source: str
    data: Any = None
    repairs: tuple[str, ...] = ()
    problem: str = ""
    starts_line: bool = True
    incidental: bool = False


class Scan:
    """One pass over a reply. Tags count only outside values, and nothing is taken from inside a broken value.

    Attributes:
        found: The containers after the reasoning.
        start: Where the reasoning ends.
    """

    def __init__(self, text: str, *, lists: bool) -> None:
        """`lists` says that the answer may be a list, so that a broken `[1, 2` is more than prose."""
        self.text = text
        self.found: list[Found] = []
        self.start = 0
        self._lists = lists
        self._ends = list(THINK_END.finditer(text))
        # The text after a false start is read again. A budget for that keeps the total time linear.
        self._budget = 4 * len(text) + 1000
        at = 0
        starts = 0
        while mark := LANDMARK.search(text, at):
            starts += 1
            if mark[0] in "{[":
                at = self._container(mark.start())
            elif tag := self._next_end(mark.start()):
                at = self._skip_reasoning(tag, opened=mark[0][1] != "/")
            else:
                raise Retry("The reasoning never ends, so there is no answer. Send the JSON value.")
            if self._budget < 0 or starts > MAX_STARTS:
                raise Retry("The reply has too many brackets outside its value. Send only the JSON value.")

    def whole(self) -> str:
        """The text after the reasoning, or that in its only code fence."""
        rest = self.text[self.start :].strip().removeprefix("\ufeff")
        has_one_fence = rest.count("```") + rest.count("~~~") == 2
        if has_one_fence and (fenced := _FENCED.search(rest)):
            return fenced[1].strip()
        return rest.strip("`")

    def repairs(self, source: str, count: int) -> list[str]:
        """What it takes to get from the reply to `source`, a value given `count` times. An example is a `Retry`."""
        outside = self.text[self.start :].replace(source, "")
        if count == 1 and _ILLUSTRATING.search(outside) and _DECLINING.search(outside):
            raise Retry("The reply has only an example. Send the real value.")
        notes = {
            "removed reasoning": self.start > 0,
            "removed a code fence": "```" in outside or "~~~" in outside,
            "removed text around the value": count == 1 and re.sub(r"(```|~~~)\w*|\s", "", outside),
            "took a repeated value once": count > 1,
        }
        return [note for note, applies in notes.items() if applies]

    def _next_end(self, at: int) -> re.Match[str] | None:
        index = bisect_left(self._ends, at, key=lambda tag: tag.start())
        return self._ends[index] if index < len(self._ends) else None

    def _skip_reasoning(self, tag: re.Match[str], *, opened: bool) -> int:
        if not opened:
            self.found.clear()
        self.start = tag.end()
        return self.start

    def _container(self, start: int) -> int:
        """Read the value whose bracket is at `start`, and give the place to go on from."""
        text = self.text
        short = _INCIDENTAL.match(text, start)
        if short and _CITING.search(text[max(start - 20, 0) : start]):
            return short.end()
        reader = Reader(text, start)
        try:
            data = reader.value()
        except Unreadable as error:
            return self._broken(start, reader, str(error))

        end = reader.at
        source = text[start:end]
        before = text[max(start - 80, 0) : start].rstrip(" \t`*")
        if self._is_fragment(data, before, end):
            self.found.append(Found(source, problem="The JSON goes on after its last bracket."))
            return end
        starts_line = not before or before.endswith(("\n", ">", "```json"))
        introduced = starts_line or before.endswith((":", " is", " are"))
        stands_alone = introduced and _ENDS_LINE.match(text, end)
        incidental = bool(short) and not stands_alone
        self.found.append(Found(source, data, tuple(reader.repairs), starts_line=starts_line, incidental=incidental))
        return end

    def _is_fragment(self, data: Any, before: str, end: int) -> bool:
        """Whether the value that ends at `end` is only a piece of a larger, broken one."""
        text = self.text
        if before.rstrip().endswith(",") and _IN_LIST.match(text, end):
            return True
        if isinstance(data, list) and self._lists and _LIST_GOES_ON.match(text, end):
            return True
        return bool(_GOES_ON.match(text, end) or _AFTER_KEY.search(before))

    def _broken(self, start: int, reader: Reader, problem: str) -> int:
        """Give the place to go on from, after a bracket that starts no readable value."""
        self._budget -= reader.at - start
        if self._is_prose(self.text[start], reader, problem):
            return start + 1
        tag = self._next_end(start)
        if problem == CUT and not (tag and self._ends_draft(tag, reader)):
            raise Retry(CUT)
        depth = 0
        for token in _BRACKETS.finditer(self.text, start, tag.start() if tag else len(self.text)):
            if token[0] in "{[":
                depth += 1
            elif token[0] in "}]":
                depth -= 1
            if not depth:
                self.found.append(Found(self.text[start : token.end()], problem=problem))
                return max(token.end(), reader.at)
        if tag:  # It was a draft, in reasoning that has no opening tag.
            return self._skip_reasoning(tag, opened=False)
        raise Retry(problem)

    def _is_prose(self, bracket: str, reader: Reader, problem: str) -> bool:
        """Whether the reader met too few signs of JSON for this to be an attempt at a value."""
        may_be_answer = bracket == "{" or self._lists
        if may_be_answer and problem == CUT:
            return False
        signs = {Sign.COLON, Sign.CLOSED}
        if may_be_answer:
            signs.add(Sign.ELISION)
        if may_be_answer and bracket == "[":
            signs |= {Sign.COMMA, Sign.STRING}
        return reader.seen.isdisjoint(signs)

    def _ends_draft(self, tag: re.Match[str], reader: Reader) -> bool:
        """Whether a closing tag in an open string ends a draft that was given up, and is not the string's text."""
        beside_line_break = "\n" in self.text[tag.start() - 1 : tag.end() + 1]
        return reader.string_start < tag.start() and beside_line_break
