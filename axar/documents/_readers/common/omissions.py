"""Naming what a reader leaves out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from axar.documents._source import Source

# A picture that is shown smaller than this, in inches, is taken for a logo or an icon.
_MIN_PICTURE_SIDE = 1.5
_MIN_PICTURE_AREA = 7.0
_MAX_NAMES = 10

EMU_PER_INCH = 914_400


def may_hold_text(width: float, height: float) -> bool:
    """Whether a picture of this size, in inches, is worth a warning."""
    return min(width, height) >= _MIN_PICTURE_SIDE and width * height >= _MIN_PICTURE_AREA


def warn_of_embedded(source: Source, kinds: Counter[str]) -> None:
    """One warning for all pictures, charts and the like, which are counted by their name in the singular."""
    if kinds:
        counts = ", ".join(f"{count} {kind}{'s' if count > 1 else ''}" for kind, count in kinds.items())
        source.warn(f"{source.path.name}: not read: {counts}. If that matters, save the file as PDF and read that.")


def warn_of_hidden(source: Source, what: str, names: Sequence[object]) -> None:
    if not names:
        return
    listed = ", ".join(map(str, names[:_MAX_NAMES]))
    if len(names) > _MAX_NAMES:
        listed += f" and {len(names) - _MAX_NAMES:,} more"
    source.warn(f"{source.path.name}: hidden {what} left out: {listed}. Unhide them to have them read.")
