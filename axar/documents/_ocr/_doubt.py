"""Telling the user of pages that OCR could not read well."""

from __future__ import annotations

from collections.abc import Sequence

from axar.documents._page import Page
from axar.documents._source import Source

UNREADABLE = "\N{REPLACEMENT CHARACTER}"
"""Stands for a stretch of print of which no character could be read."""

_SURE = 0.7


def warn_of_unsure(source: Source, pages: Sequence[Page]) -> None:
    """Name those of a file's pages that were read badly."""
    scanned = {number: page for number, page in enumerate(pages, 1) if page.confidences}
    unsure = [number for number, page in scanned.items() if _is_mostly_unsure(page)]
    gapped = [number for number, page in scanned.items() if UNREADABLE in page.text and number not in unsure]
    for numbers, fault in ((unsure, "is unsure of most of"), (gapped, "could not read parts of")):
        if numbers:
            source.warn(
                f"{source.path.name}: OCR {fault} page {', '.join(map(str, numbers))}. "
                "Scan it again if it is blurred. For handwriting or another script, give another engine as reader=."
            )


def _is_mostly_unsure(page: Page) -> bool:
    # Words count by their width, since little or no text comes of a long line in an unknown script.
    words = [word for _, word in page.words(0, len(page.text))]
    unsure = [word for word in words if word.confidence is not None and word.confidence < _SURE]
    return sum(word.right - word.left for word in unsure) > sum(word.right - word.left for word in words) / 2
