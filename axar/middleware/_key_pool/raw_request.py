"""A request in the provider's own format, for a `KeyPool` to send."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from typing import Any

from axar._runtime.display import Channel
from axar._settings import Settings
from axar.backends._history import Json
from axar.backends._offline import check_allowed
from axar.backends._remote import RemoteBackend
from axar.backends._resolve import check_model, resolve
from axar.errors import DefinitionError, InputError, ModelError


class RawRequest:
    """Checked when it is made. With a `channel` it streams, and `last` is the latest event that went there."""

    def __init__(self, model: str, body: Any, given: Mapping[str, Any], channel: Channel | None) -> None:
        check_model("KeyPool", model, given)
        if unused := given.keys() - {"api_base", "timeout", "extra", "require_finish_reason"}:
            raise DefinitionError(f"KeyPool: {min(unused)} is not a setting of a raw request. Options go in the body.")
        if not isinstance(body, Mapping) or (body.get("stream") and not channel):
            raise InputError("KeyPool: the body must be a dict, and request() cannot stream. For events, use stream().")
        backend = resolve(model)
        if not isinstance(backend, RemoteBackend):
            raise DefinitionError(f"KeyPool: {backend.name} takes no raw requests. Name a model reached over HTTP.")
        check_allowed(backend)
        self.backend = backend
        self.settings = Settings().updated(given)
        self.last: Json | None = None
        self._body = {**body, "stream": True} if channel else body
        self._channel = channel

    async def send(self, settings: Settings) -> Json | None:
        """Send it once, and give the reply."""
        events = self.backend.native("chat" if "messages" in self._body else "responses", self._body, settings)
        try:
            async with asyncio.timeout(settings.timeout), aclosing(events):
                async for event in events:
                    self.last = event
                    if self._channel:
                        self._channel.put(event)
                        if self._channel.is_full():
                            await self._channel.drained()
        except TimeoutError:
            problem = f"no whole reply within {settings.timeout:g} s. Raise timeout= if it is that slow."
            raise ModelError(f"{self.backend.name}: {problem}", retryable=True) from None
        return self.last
