"""What a reader is given."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

Warn = Callable[[str], None]


class Source(NamedTuple):
    """A file that has been loaded, and is neither empty nor too large.

    Attributes:
        encoding: The one that the user gave, if any.
        warn: Adds to the document's `warnings`.
    """

    path: Path
    data: bytes
    encoding: str | None
    warn: Warn
