"""Telling the user of pages that OCR could not read well."""

from __future__ import annotations

from collections.abc import Sequence

from axar.documents._page import Page, page_numbers
from axar.documents._source import Source
from axar.documents._words import is_unsure

UNREADABLE = "\N{REPLACEMENT CHARACTER}"
"""Stands for a stretch of print of which no character could be read."""


def warn_of_unsure(source: Source, pages: Sequence[Page]) -> None:
    """Name those of a file's pages that were read badly."""
    scanned = {index: page for index, page in enumerate(pages) if page.confidences}
    unsure = [index for index, page in scanned.items() if _is_mostly_unsure(page)]
    gapped = [index for index, page in scanned.items() if UNREADABLE in page.text and index not in unsure]
    for indexes, fault in ((unsure, "is unsure of most of"), (gapped, "could not read parts of")):
        if indexes:
            source.warn(
                f"{source.path.name}: OCR {fault} page {page_numbers(indexes)}. "
                "Scan it again if it is blurred. For handwriting or another script, give another engine as reader=."
            )


def _is_mostly_unsure(page: Page) -> bool:
    # Words count by their width, since little or no text comes of a long line in an unknown script.
    words = [word for _, word in page.words(0, len(page.text))]
    unsure = [word for word in words if is_unsure(word)]
    return sum(word.right - word.left for word in unsure) > sum(word.right - word.left for word in words) / 2
