"""Telling a provider which parts of a prompt to cache, and for how long."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from itertools import pairwise

from axar._request import ModelInfo, Request
from axar.backends._history import Json
from axar.backends._profiles import family_of, provider_named
from axar.backends._table import Entry

_MINUTES = {"5m": 5, "30m": 30, "1h": 60, "12h": 720, "24h": 1440}


class PromptCache:
    """What `prompt_cache=` adds to one request.

    Attributes:
        fields: For the request's body.
        history_mark: For the end of the history, if the model caches only what is marked.
        ttl: The lifetime that was chosen, if one was asked for.
    """

    def __init__(self, request: Request, info: ModelInfo, entry: Entry, is_listed: bool) -> None:
        self.fields: Json = {}
        self.history_mark: Json | None = None
        self.ttl: str | None = None
        self.warnings: list[str] = []
        self._name = info.name
        self._system = request.system
        self._part_mark: Json = {}
        # A middleware may have put other text before the prompt.
        self._ends = [len(shared) for shared in request._shared_prompts if request.system.startswith(shared)]

        wanted = request.settings.prompt_cache
        self._wanted = wanted if isinstance(wanted, str) else None
        # A compatible server under the same provider's name may refuse these fields, so the table has to know it.
        maker = provider_named(entry.get("litellm_provider"))
        has_key = maker.takes_cache_key and (is_listed or maker is provider_named(info.provider))

        if family_of(info).cache_marks:
            self._mark_for_claude(entry, is_listed)
        elif has_key:
            self._key_for_openai(entry)
        else:
            self._choose_ttl(())

    def instruction(self) -> str | list[Json]:
        """The system prompt, with a mark after each part that other users share, and at its end."""
        if not self._part_mark:
            return self._system
        bounds = sorted({0, *self._ends, len(self._system)})
        return [{"type": "text", "text": self._system[start:end], **self._part_mark} for start, end in pairwise(bounds)]

    def _mark_for_claude(self, entry: Entry, is_listed: bool) -> None:
        has_long_price = "cache_creation_input_token_cost_above_1hr" in entry
        self._choose_ttl(("5m", "1h") if has_long_price or not is_listed else ("5m",))
        self.history_mark = {"type": "ephemeral"}
        if self.ttl == "1h":
            self.history_mark["ttl"] = self.ttl
        self._part_mark = {"cache_control": self.history_mark}

    def _key_for_openai(self, entry: Entry) -> None:
        # Requests with one key go to the same machines, so it has only the part that all users share.
        shared = self._system[: self._ends[0]] if self._ends else self._system
        self.fields["prompt_cache_key"] = hashlib.sha256(shared.encode(errors="replace")).hexdigest()[:32]

        if entry.get("supports_prompt_cache_breakpoint"):
            self._choose_ttl(("30m", "12h") if "cache_creation_input_token_cost_above_12hr" in entry else ("30m",))
            breakpoint = {"mode": "explicit", "ttl": "12h"} if self.ttl == "12h" else {"mode": "explicit"}
            self._part_mark = {"prompt_cache_breakpoint": breakpoint}
        else:
            self._choose_ttl(("5m", "24h") if "reasoning_contexts" in entry else ("5m",))
            if self.ttl == "24h":
                self.fields["prompt_cache_retention"] = "24h"

    def _choose_ttl(self, offered: Sequence[str]) -> None:
        """Take the shortest lifetime on offer that is long enough, or else the longest."""
        if self._wanted is None:
            return
        asked = f"prompt_cache={self._wanted!r}"
        if not offered:
            self.warnings.append(f"{self._name} takes no lifetime for its prompt cache, so {asked} counts as True.")
            return
        long_enough = [ttl for ttl in offered if _MINUTES[ttl] >= _MINUTES[self._wanted]]
        self.ttl = long_enough[0] if long_enough else offered[-1]
        if not long_enough:
            self.warnings.append(f"{self._name} keeps a prompt for at most {self.ttl}, though {asked}.")
