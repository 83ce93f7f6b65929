"""Naming several things in a message."""

from collections.abc import Sequence


def listed(names: Sequence[str], most: int) -> str:
    """The first `most` names, and "and more" if there are others."""
    shown = ", ".join(names[:most])
    return f"{shown} and more" if len(names) > most else shown
