"""Pure helpers for shortening a history, and the type of its summary. `axar.middleware.Compaction` uses them."""

from axar._tokens import estimate_tokens
from axar.compaction._budget import Strategy, Summary, partition, segment

__all__ = ["Strategy", "Summary", "estimate_tokens", "partition", "segment"]
