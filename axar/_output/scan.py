"""Finding the values in a reply that also holds prose, fences or reasoning."""

from __future__ import annotations

import re
from bisect import bisect_left
from typing import Any, NamedTuple

from axar._output.lenient import CUT, LANDMARK, THINK_END, Reader, Unreadable
from axar.errors import Retry

MAX_STARTS = 5000

_BRACKETS = re.compile(r"""[{}\[\]]|"(?:[^"\\]++|\\.)*+"?|(?<!\w)'(?:[^'\\]++|\\.)*+'?""", re.DOTALL)
_FENCED = re.compile(r"(?:```|~~~)[\w-]*+[ \t\r]*+\n(.*?)(?:```|~~~)", re.DOTALL)
# What follows a value that is only a piece of a larger, broken one.
_GOES_ON = re.compile(r"""["']?\s*+(?:\}|,\s*+(?:\.\.\.|…|["']?[\w -]{1,80}+["']\s*+:|\w++\s*+:\s*+["'\[{\d]))""")
_AFTER_KEY = re.compile(r"""[{,]\s*+["'][^"']*+["']\s*+:\s*+\Z""")
_LIST_GOES_ON = re.compile(
    r""",\s*+(?:"[^"]*+"|'[^']*+'|[-\d.]++)\s*+[,\]]|[\s`(.…]*+(?:and|plus) (?:\w++ )?more\b"""
    r"|[\s`]*+[/#(*.…][^\n]{0,60}?\b(?i:truncated|brevity|(?:remaining|rest)\b[^\n]{0,30}omitted)"
)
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
        starts_line: It starts a line.
        incidental: It may well be a part of its sentence, like `[1]` or `{}`.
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
        self.text, self._lists = text, lists
        self.found: list[Found] = []
        self.start = at = 0
        self._ends = list(THINK_END.finditer(text))
        self._budget = 4 * len(text) + 1000  # False starts are read again; this keeps the total linear.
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
        fenced = _FENCED.search(rest) if rest.count("```") + rest.count("~~~") == 2 else None
        return fenced[1].strip() if fenced else rest.strip("`")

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
        text, reader = self.text, Reader(self.text, start)
        if (incidental := _INCIDENTAL.match(text, start)) and _CITING.search(text[max(start - 20, 0) : start]):
            return incidental.end()
        try:
            data = reader.value()
        except Unreadable as error:
            return self._broken(start, reader, str(error))
        end, before = reader.at, text[max(start - 80, 0) : start].rstrip(" \t`*")
        in_list = before.rstrip().endswith(",") and _IN_LIST.match(text, end)
        in_list = in_list or (isinstance(data, list) and self._lists and _LIST_GOES_ON.match(text, end))
        if in_list or _GOES_ON.match(text, end) or _AFTER_KEY.search(before):
            self.found.append(Found(text[start:end], problem="The JSON goes on after its last bracket."))
            return end
        starts_line = not before or before.endswith(("\n", ">", "```json"))
        alone = (starts_line or before.endswith((":", " is", " are"))) and _ENDS_LINE.match(text, end)
        self.found.append(
            Found(text[start:end], data, tuple(reader.repairs), "", starts_line, bool(incidental) and not alone)
        )
        return end

    def _broken(self, start: int, reader: Reader, problem: str) -> int:
        """Give the place to go on from, after a bracket that starts no readable value."""
        self._budget -= reader.at - start
        wanted = self._lists or self.text[start] == "{"
        signs = ':],".' if self._lists and self.text[start] == "[" else ":]." if wanted else ":]"
        if reader.seen.isdisjoint(signs) and not (problem == CUT and wanted):
            return start + 1
        depth, tag = 0, self._next_end(start)
        # A tag in an open string may be its text. One beside a raw line break ends a draft that was given up.
        given_up = tag and reader.quoted < tag.start() and "\n" in self.text[tag.start() - 1 : tag.end() + 1]
        if problem == CUT and not given_up:
            raise Retry(CUT)
        for token in _BRACKETS.finditer(self.text, start, tag.start() if tag else len(self.text)):
            depth += (token[0] in "{[") - (token[0] in "}]")
            if not depth:
                self.found.append(Found(self.text[start : token.end()], problem=problem))
                return max(token.end(), reader.at)
        if tag:  # It was a draft, in reasoning that has no opening tag.
            return self._skip_reasoning(tag, opened=False)
        raise Retry(problem)
