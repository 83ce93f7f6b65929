"""The `axar` logger, whose every line says which run and conversation it is from."""

from __future__ import annotations

import logging
from collections.abc import Callable

log = logging.getLogger("axar")
log.addHandler(logging.NullHandler())


class Ids(logging.Filter):
    """Gives each record a `run_id` and a `conversation_id`, which may be `None`, and ends its text with them.

    Args:
        current: Gives the two for the calling code. A record that has them already, from `extra=`, keeps its own.
    """

    def __init__(self, current: Callable[[], dict[str, str | None]]) -> None:
        super().__init__()
        self._current = current

    def filter(self, record: logging.LogRecord) -> bool:
        fields = vars(record)
        ids = {name: fields.setdefault(name, value) for name, value in self._current().items()}
        if shown := " ".join(f"{name}={value}" for name, value in ids.items() if value):
            # The text is still a format, and a conversation's id may hold a percent sign.
            record.msg = f"{record.msg} [{shown.replace('%', '%%') if record.args else shown}]"
        return True
