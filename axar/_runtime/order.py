"""The order of middleware. It is fixed here, so that the order of decorators does not matter."""

# Outermost first. A plain row is the place of all four hooks; a row such as "cache.run" moves that one hook.
ORDER = (
    "binding",
    "storing",  # A stream must show its end only when the turn is stored.
    "endings.tool",  # A result ends the run as all other hooks have left it.
    "handoffs.tool",
    "tracing",
    "console",
    "outermost",
    "cache.run",  # Replies are kept only if the guards accept the answer.
    "limits.run",  # The time limit covers the guards too.
    "reflection.output",  # Only an answer that has passed every other check is worth a review.
    "guards",
    "user",
    "learning",
    "chunking",
    "reflection",
    "reasks.output",  # It must learn of uncited values, and never of what a guard had taken out.
    "citations",
    "compaction",
    "handoffs",
    "reflection.run",  # A revision must not leave the `run` hooks of an agent that has taken over.
    "approval",
    "external",
    "cache",
    "reasks",
    "text_tools",
    "fallback",
    "thinking",
    "retries",
    "pacing",
    "limits",
    "key_pool",
    "limits.model",  # A request that passes to another key counts again.
    "innermost",
    "endings",  # No other hook sees the loop being left.
    "tracing.model",  # One span for each request that is really sent.
)

_POSITIONS = {row: position for position, row in enumerate(ORDER)}
PLACES = tuple(row for row in _POSITIONS if "." not in row)


def position(place: str, hook: str = "") -> int:
    """How far in a hook stands, counting from 0."""
    return _POSITIONS.get(f"{place}.{hook}", _POSITIONS[place])
