"""An agent with a history that lasts."""

from axar.conversation._conversation import Conversation, Snapshot

__all__ = ["Conversation", "Snapshot"]
