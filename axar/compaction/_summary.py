"""What is kept of the messages that compaction leaves out."""

from dataclasses import dataclass, field


# A model is shown this class's name and fields, so they are a part of stored keys.
@dataclass(frozen=True)
class Summary:
    """What is kept of the earlier part of a conversation.

    Attributes:
        context: What it is about, and what else is needed to go on.
        entities: People, things and identifiers, each with its facts.
        decisions: What was agreed or chosen.
        actions: What was done, with the outcome.
        pending_items: What is still to be done or answered.
        abandoned_items: What was dropped or refused.
    """

    context: str
    entities: list[str] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    pending_items: list[str] = field(default_factory=list)
    abandoned_items: list[str] = field(default_factory=list)
