"""Answering a request with the reply that it got before."""

from __future__ import annotations

import json
import os
import time
from collections import Counter
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from axar._checks import check, number, optional, whole_number
from axar._json import json_data
from axar._request import Reply, Request
from axar._runtime.middleware import Middleware, NextModel, NextRun, Rank
from axar._runtime.run import Run, log
from axar._threads import in_thread
from axar.errors import ApprovalRequired, DefinitionError, GuardError, ModelError, OutputError, StoreError
from axar.messages import Message
from axar.middleware._cache.key import request_key
from axar.middleware._cache.storage import Entries, Entry, InDatabase, InMapping, InMemory, InRecording
from axar.middleware._shared import lock, runs_with
from axar.results import Usage

T = TypeVar("T")
_IN_MEMORY = 1024
_REPLY_FIELDS = ("model", "finish", "raw_text", "warnings", "raw")


@dataclass
class _Used:
    """What one run, and the runs that have succeeded inside it, got from the model and from the cache."""

    new: dict[str, Entry] = field(default_factory=dict)
    hits: list[str] = field(default_factory=list)
    # In the outermost run, how often each request has been made.
    times: Counter[str] = field(default_factory=Counter)


class Cache(Middleware):
    """Keeps the replies of runs that succeed, and answers the same requests from them. Tools still run.

    Args:
        path: A `.json` file is a recording that reads well in a diff; any other is SQLite. Without one, memory.
        ttl: Seconds for which an entry is good.
        max_entries: The most to keep: by default 1,024 in memory, and any number in a file.
        replay: Send no request and write nothing. A request that is not in the cache is a `StoreError`.
        store: Your own storage, in place of `path`: anything that maps strings to strings as a dict does.
    """

    _rank = Rank.CACHE
    _ranks: ClassVar[Mapping[str, int]] = {"run": Rank.WHOLE_RUN}
    _inherited = True

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        ttl: float | None = None,
        max_entries: int | None = None,
        replay: bool = False,
        store: MutableMapping[str, str] | None = None,
    ) -> None:
        check("Cache", optional(number(0)), ttl=ttl)
        check("Cache", optional(whole_number(1)), max_entries=max_entries)
        self._replay, self._name = replay, "Cache()"
        self._entries: Entries
        if store is not None:
            if path or max_entries or not all(hasattr(store, name) for name in ("get", "__setitem__", "__delitem__")):
                raise DefinitionError("Cache: store= takes a dict-like object, and neither path nor max_entries.")
            self._entries = InMapping(store, ttl=ttl, max_entries=None)
        elif isinstance(path, (str, os.PathLike)) and path:
            file, self._name = Path(path).expanduser().resolve(), f"Cache({os.fspath(path)!r})"
            kind = InRecording if Path(path).suffix.lower() == ".json" else InDatabase
            self._entries = kind(file, ttl=ttl, max_entries=max_entries)
        elif path is not None or replay:
            raise DefinitionError("Cache: needs a file's path here. Give one, or pass your own storage as store=.")
        else:
            self._entries = InMemory(ttl=ttl, max_entries=max_entries or _IN_MEMORY)

    def __repr__(self) -> str:
        return self._name

    async def run(self, run: Run, next: NextRun) -> Any:
        used = run.state[self] = _Used()
        try:
            value = await next(run)
        except ApprovalRequired:  # A pause is no failure, and a replay must be able to reach it.
            await self._keep(run, used)
            raise
        except (OutputError, GuardError):
            # What was accepted once is rejected now, and would be on every later run.
            await self._write(run, dict.fromkeys(used.hits))
            raise
        await self._keep(run, used)
        return value

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        runs, base = runs_with(self, run), request_key(run, request)
        used, times = runs[0].state.setdefault(self, _Used()), runs[-1].state.setdefault(self, _Used()).times
        # A request that one run repeats may get another reply each time, and a replay needs them all.
        with lock:
            times[base] += 1
            key = f"{base}-{times[base]}" if times[base] > 1 else base
        if reply := await self._in_store(self._find, key):
            log.debug("%s: answered from %s", run.name, self._name)
            used.hits.append(key)
            return reply
        asked = request.messages[-1].text if request.messages else ""
        if self._replay:
            raise StoreError(
                f"{self._name}: has no reply for {run.name}'s request that ends in {asked[:200]!r}. "
                "If the model, prompt, tools or input have changed, record again without replay=True."
            )
        try:
            reply = await next(run, request)
        except ModelError:
            with lock:
                times[base] -= 1  # If it is made again, it is the same request.
            raise
        used.new[key] = {"created": time.time(), "reply": _stored(reply)}
        if isinstance(self._entries, InRecording):  # For whoever reads the diff.
            shown = {"model": request.backend.name, "system": request.system, "last_message": asked}
            used.new[key] = {"request": shown, **used.new[key]}
        return reply

    def _find(self, key: str) -> Reply | None:
        entry = self._entries.read(key)
        if entry is None or entry["created"] < self._entries.oldest():
            return None
        data = entry["reply"]
        message = Message.from_dict({**data["message"], "timestamp": datetime.now(UTC).isoformat()})
        return Reply(message, usage=Usage(), cached=True, **{name: data[name] for name in _REPLY_FIELDS})

    async def _keep(self, run: Run, used: _Used) -> None:
        """Write the new replies, or leave that to the run around this one, which may yet fail."""
        outer = next((part for part in runs_with(self, run)[1:] if part.event_loop and self in part.state), None)
        if outer:
            outer.state[self].new.update(used.new)
            outer.state[self].hits.extend(used.hits)
        else:
            await self._write(run, used.new)

    async def _write(self, run: Run, changes: Mapping[str, Entry | None]) -> None:
        if changes and not self._replay:
            try:
                await self._in_store(self._entries.write, changes)
            except StoreError as error:  # The answer is paid for, and good.
                run.warn(f"The replies were not cached. {error}")

    async def _in_store(self, operation: Callable[[Any], T], argument: Any) -> T:
        if isinstance(self._entries, InMemory):
            return operation(argument)
        try:
            return await in_thread(operation, argument)
        except Exception as error:
            raise StoreError(
                f"{self._name}: cannot be used ({type(error).__name__}: {error}). Mend or remove it, or name another."
            ) from error


def _stored(reply: Reply) -> Entry:
    message = {name: value for name, value in reply.message.to_dict().items() if name != "timestamp"}
    data = {"message": message, **{name: getattr(reply, name) for name in _REPLY_FIELDS}}
    stored: Entry = json.loads(json.dumps(data, default=json_data))
    return stored
