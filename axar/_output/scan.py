"""Finding the values in a reply that also holds prose, fences or reasoning."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from axar._output.lenient import CUT, THINK_END, THINK_START, Reader, Unreadable
from axar.errors import Retry

MAX_VALUES = 1000

_LANDMARK = re.compile(rf"[{{\[]|{THINK_START.pattern}|{THINK_END.pattern}")
_BRACKETS = re.compile(r"""[{}\[\]]|"(?:[^"\\]++|\\.)*+"?|(?<!\w)'(?:[^'\\]++|\\.)*+'?""", re.DOTALL)
_FENCED = re.compile(r"(?:```|~~~)[\w-]*+[ \t\r]*+\n(.*?)(?:```|~~~)", re.DOTALL)
# What follows a value that is only a piece of a larger, broken one.
_GOES_ON = re.compile(r"""["']?\s*+(?:\}|,\s*+(?:\.\.\.|…|["']?[\w -]{1,80}+["']\s*+:|\w++\s*+:\s*+["'\[{\d]))""")
_IN_LIST = re.compile(r"\s*+[,\]]")
_ENDS_LINE = re.compile(r"[ \t\r.`*]*+(?:\n|\Z|</)")
_SLIGHT = re.compile(r"\{\s*+\}|\[\s*+\d*+\s*+\]")


class Found(NamedTuple):
    """A value, or with `problem` the text of a broken one.

    Attributes:
        apart: It starts a line.
        slight: It may well be a part of its sentence, like `[1]` or `{}`.
    """

    source: str
    data: Any = None
    repairs: tuple[str, ...] = ()
    problem: str = ""
    apart: bool = True
    slight: bool = False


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
        self._last_end = max((tag.start() for tag in THINK_END.finditer(text)), default=-1)
        self._budget = 4 * len(text) + 1000  # False starts are read again; this keeps the total linear.
        while mark := _LANDMARK.search(text, at):
            if mark[0] in "{[":
                at = self._container(mark.start())
            elif mark.start() > self._last_end:
                raise Retry("The reasoning never ends, so there is no answer. Send the JSON value.")
            else:
                at = self._skip_reasoning(mark.start(), opened=mark[0][1] != "/")
            if self._budget < 0 or len(self.found) > MAX_VALUES:
                raise Retry("The reply has too many brackets outside its value. Send only the JSON value.")

    def whole(self) -> str:
        """The text after the reasoning, or that in its only code fence."""
        rest = self.text[self.start :].strip().removeprefix("\ufeff")
        fenced = _FENCED.search(rest) if rest.count("```") + rest.count("~~~") == 2 else None
        return fenced[1].strip() if fenced else rest.strip("`")

    def _skip_reasoning(self, at: int, *, opened: bool) -> int:
        if not opened:
            self.found.clear()
        self.start = next(THINK_END.finditer(self.text, at)).end()
        return self.start

    def _container(self, start: int) -> int:
        text, reader = self.text, Reader(self.text, start)
        try:
            data = reader.value()
        except Unreadable as error:
            return self._broken(start, reader, str(error))
        end, before = reader.at, text[max(start - 80, 0) : start].rstrip(" \t`*")
        if _GOES_ON.match(text, end) or (before.rstrip().endswith(",") and _IN_LIST.match(text, end)):
            self.found.append(Found(text[start:end], problem="The brackets of the JSON do not match."))
            return end
        apart = not before or before.endswith(("\n", ">", "```json"))
        alone = (apart or before.endswith(":")) and _ENDS_LINE.match(text, end)
        slight = not alone and bool(_SLIGHT.fullmatch(text, start, end))
        self.found.append(Found(text[start:end], data, tuple(reader.repairs), "", apart, slight))
        return end

    def _broken(self, start: int, reader: Reader, problem: str) -> int:
        """Give the place to go on from, after a bracket that starts no readable value."""
        self._budget -= reader.at - start
        wanted = self._lists or self.text[start] == "{"
        signs = ':],".' if self._lists and self.text[start] == "[" else ":]." if wanted else ":]"
        if reader.seen.isdisjoint(signs) and not (problem == CUT and wanted):
            return start + 1
        if start < self._last_end and problem != CUT:  # a draft, in reasoning that has no opening tag
            return self._skip_reasoning(start, opened=False)
        depth = 0
        for token in _BRACKETS.finditer(self.text, start) if problem != CUT else ():
            depth += (token[0] in "{[") - (token[0] in "}]")
            if not depth:
                self.found.append(Found(self.text[start : token.end()], problem=problem))
                return max(token.end(), reader.at)
        raise Retry(problem)
