"""Telling the user of pages that OCR could not read well."""

from __future__ import annotations

from collections.abc import Mapping

from axar.documents._source import Source
from axar.documents._words import Scan

UNREADABLE = "\N{REPLACEMENT CHARACTER}"
"""Stands for a stretch of print of which no character could be read."""

_SURE = 0.7


def warn_of_unsure(source: Source, scans: Mapping[int, Scan]) -> None:
    """Name the pages that were read badly. The keys of `scans` are their numbers."""
    unsure = [number for number, scan in scans.items() if _is_mostly_unsure(scan)]
    gapped = [number for number, scan in scans.items() if _has_gaps(scan) and number not in unsure]
    for numbers, fault in ((unsure, "is unsure of most of"), (gapped, "could not read parts of")):
        if numbers:
            source.warn(
                f"{source.path.name}: OCR {fault} page {', '.join(map(str, numbers))}. "
                "Scan it again if it is blurred. For handwriting or another script, give another engine as reader=."
            )


def _is_mostly_unsure(scan: Scan) -> bool:
    # Words count by their width, since little or no text comes of a long line in an unknown script.
    width = sum(word.right - word.left for word in scan.words)
    unsure = [word for word in scan.words if word.confidence is not None and word.confidence < _SURE]
    return sum(word.right - word.left for word in unsure) > width / 2


def _has_gaps(scan: Scan) -> bool:
    return any(word.text == UNREADABLE for word in scan.words)
