"""A PDF's text as the first release read it, under which that release stored its answers.

It read with pypdf, which spaces and orders a text differently. Where that reading had the same words in the same lines
it was right, and what was paid for then must still be found.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from axar.documents._document import Document
from axar.documents._readers.pdf.pypdf_reader import open_with_pypdf
from axar.results import Span

_PAGE_BREAK = "\n\n"
_WORD = re.compile(r"\S+")


@dataclass(frozen=True)
class FormerText:
    """The former text of a document.

    Attributes:
        old_starts: The offset of each of its words.
        new_starts: The offset of the same word in today's text.
    """

    text: str
    page_starts: tuple[int, ...]
    old_starts: Sequence[int]
    new_starts: Sequence[int]

    def moved(self, span: Span, document: Document) -> Span:
        """A span of this text, as one of today's."""
        offsets = [self._new_offset(span.start), self._new_offset(span.end - 1)]
        return document.span(min(offsets), max(offsets) + 1)

    def _new_offset(self, offset: int) -> int:
        word = max(0, bisect_right(self.old_starts, offset) - 1)
        return self.new_starts[word] + offset - self.old_starts[word]


def former_text(document: Document) -> FormerText | None:
    """`None` if the document is not a PDF, or if its former text was wrong."""
    pictures = document._pictures()
    if not pictures or document.page_starts[0] > 0 or b"%PDF-" not in pictures[1].data[:1024]:
        return None
    try:
        pages = [page.extract_text() for page in open_with_pypdf(pictures[1].data).pages]
    except Exception:  # Then the first release could not read it either, or pypdf is no longer installed.
        return None
    text = _PAGE_BREAK.join(pages)
    new_starts = _new_starts(text, document.text)
    if not new_starts:
        return None
    page_starts = accumulate((len(page) + len(_PAGE_BREAK) for page in pages[:-1]), initial=0)
    return FormerText(text, tuple(page_starts), _word_starts(text), new_starts)


def _new_starts(old: str, new: str) -> list[int] | None:
    """Where each word of `old` stands in `new`, if both have the same words in order, or else the same lines."""
    if old.split() == new.split():
        return _word_starts(new)
    new_lines: dict[tuple[str, ...], deque[list[int]]] = defaultdict(deque)
    for line in re.finditer(r"\S.*", new):
        new_lines[tuple(line[0].split())].append([line.start() + start for start in _word_starts(line[0])])
    starts = []
    for line in re.finditer(r"\S.*", old):
        same_lines = new_lines[tuple(line[0].split())]
        if not same_lines:
            return None
        starts += same_lines.popleft()
    return None if any(new_lines.values()) else starts


def _word_starts(text: str) -> list[int]:
    return [word.start() for word in _WORD.finditer(text)]
