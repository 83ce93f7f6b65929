"""Filling in a type from a text, with evidence for each value."""

from typing import TYPE_CHECKING

from axar._lazy import lazy_names

__all__ = ["extractor"]

if TYPE_CHECKING:
    from axar.extraction._extractor import ExtractorArgs as ExtractorArgs
    from axar.extraction._extractor import extractor
else:
    _HOMES = {"ExtractorArgs": "axar.extraction._extractor", "extractor": "axar.extraction._extractor"}
    __getattr__, __dir__ = lazy_names(__name__, _HOMES)
