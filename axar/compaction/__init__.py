"""Pure helpers for shortening a history, and the type of its summary. `axar.middleware.Compaction` uses them."""

from typing import Literal

from axar._tokens import estimate_tokens
from axar.compaction._history import partition, segment
from axar.compaction._summary import Summary

__all__ = ["Strategy", "Summary", "estimate_tokens", "partition", "segment"]

Strategy = Literal["drop_oldest", "drop_nonessential", "summarize", "hybrid"]
"""The ways in which `Compaction` can shorten a history."""
