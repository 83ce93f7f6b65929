"""Learning from labelled documents: examples for the model, a second reader, and a promised rate of errors."""

from typing import TYPE_CHECKING

from axar._lazy import lazy_names

__all__ = ["alearn", "learn"]

if TYPE_CHECKING:
    from axar.learning._learn import alearn, learn
else:
    _HOMES = {"alearn": "axar.learning._learn", "learn": "axar.learning._learn"}
    __getattr__, __dir__ = lazy_names(__name__, _HOMES)
