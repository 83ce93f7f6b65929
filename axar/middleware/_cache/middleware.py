"""`Cache`, written with only the parts of `Run` that users' middleware has too."""

from __future__ import annotations

import logging
import os
from collections import Counter
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from axar import Document, spec_of
from axar._checks import check, number, optional, whole_number
from axar._stored.cache_keys import cache_keys, numbered
from axar._stored.files import users_path
from axar._stored.requests import with_text
from axar._stored.results import cache_entry, decode_cached_reply, is_from_first_release
from axar._threads import bookkeeping_lock, in_store_thread, in_thread
from axar.backends import Reply, Request
from axar.errors import DefinitionError, GuardError, Handover, ModelError, OutputError, Paused, StoreError
from axar.middleware import Fallback, Middleware, NextModel, NextRun, Run, TextTools
from axar.middleware._cache.storage import CacheEntry, InDatabase, InMapping, InMemory, InRecording, Storage

T = TypeVar("T")
_ENTRIES_IN_MEMORY = 1024
_log = logging.getLogger("axar")


@dataclass
class _Traffic:
    """What one run, and the runs that have succeeded inside it, got from the model and from the cache.

    Attributes:
        times: How often each request has been made. A run shares it with all that run inside it.
        outer: That of the run around this one.
        new: The model's replies, which are written only if the outermost run succeeds.
        hits: The keys that the cache answered, which are removed if the answer is rejected.
    """

    times: Counter[str]
    outer: _Traffic | None
    new: dict[str, CacheEntry] = field(default_factory=dict)
    hits: list[str] = field(default_factory=list)
    ended: bool = False


class Cache(Middleware, place="cache", inherit=True):
    """Keeps the replies of runs that succeed, and answers the same requests from them. Tools still run.

    Args:
        path: A `.json` file is a recording that reads well in a diff; any other is SQLite. Without one, memory.
        ttl: Seconds for which an entry is good.
        max_entries: The most to keep: by default 1,024 in memory, and any number in a file.
        replay: Send no request and write nothing. A request that is not in the cache is a `StoreError`.
        store: Your own storage, in place of `path`: anything that maps strings to strings as a dict does.

    Raises:
        DefinitionError: An option is not valid, or does not go with another.
        StoreError: From a run, if the storage cannot be read, or a replay lacks a request.

    Example:
        ```python
        with using(Cache("replies.db", ttl=24 * 3600)):
            Atlas().run("The capital of France?")
        ```
    """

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
        self._replay = replay
        self._name = "Cache()"
        self._storage: Storage
        if store is not None:
            is_mapping = all(hasattr(store, name) for name in ("get", "__setitem__", "__delitem__"))
            if path or max_entries or not is_mapping:
                raise DefinitionError("Cache: store= takes a dict-like object, and neither path nor max_entries.")
            self._storage = InMapping(store, ttl=ttl, max_entries=None)
        elif isinstance(path, (str, os.PathLike)) and path:
            self._name = f"Cache({os.fspath(path)!r})"
            kind = InRecording if Path(path).suffix.lower() == ".json" else InDatabase
            self._storage = kind(users_path(path).resolve(), ttl=ttl, max_entries=max_entries)
        elif path is not None or replay:
            raise DefinitionError("Cache: needs a file's path here. Give one, or pass your own storage as store=.")
        else:
            self._storage = InMemory(ttl=ttl, max_entries=max_entries or _ENTRIES_IN_MEMORY)

    def __repr__(self) -> str:
        return self._name

    async def run(self, run: Run, next: NextRun) -> Any:
        outer = self._traffic_around(run)
        traffic = run.state[self] = _Traffic(outer.times if outer else Counter(), outer)
        try:
            value = await next(run)
        except (Paused, Handover):  # Neither is a failure, and a replay must be able to reach it.
            await self._keep(run, traffic)
            raise
        except (OutputError, GuardError):
            # What was accepted once is rejected now, and would be on every later run.
            await self._write(run, dict.fromkeys(traffic.hits))
            raise
        else:
            await self._keep(run, traffic)
        finally:
            traffic.ended = True
        return value

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        traffic: _Traffic = run.state[self]
        plain_keys = _keys_of(run, request)
        # A request that one run repeats may get another reply each time, and a replay needs them all.
        with bookkeeping_lock:
            traffic.times[plain_keys[0]] += 1
            occurrence = traffic.times[plain_keys[0]]
        # Former keys are those under which the first release would have stored this request.
        own_key, *former_keys = [numbered(key, occurrence) for key in plain_keys]
        if reply := await self._look_up(run, [own_key], are_former=False):
            return reply
        former_keys += [numbered(key, occurrence) for key in await self._keys_of_former_text(run, request)]
        if reply := await self._look_up(run, former_keys, are_former=True):
            return reply
        if self._replay:
            raise StoreError(
                f"{self._name}: has no reply for {run.name}'s request that ends in {_last_text(request)[:200]!r}. "
                "If the model, prompt, tools or input have changed, record again without replay=True."
            )
        try:
            reply = await next(run, request)
        except ModelError:
            with bookkeeping_lock:
                traffic.times[plain_keys[0]] -= 1  # If it is made again, it is the same request.
            raise
        traffic.new[own_key] = self._entry(request, reply)
        return reply

    async def _look_up(self, run: Run, keys: list[str], *, are_former: bool) -> Reply | None:
        for key in keys:
            if reply := await self._in_store(partial(self._find, is_former=are_former), key):
                _log.debug("%s: answered from %s", run.name, self._name)
                run.state[self].hits.append(key)
                return reply
        return None

    async def _keys_of_former_text(self, run: Run, request: Request) -> list[str]:
        """The keys that this request had in the first release, which read a PDF with other spacing."""
        document = run.input
        if not isinstance(document, Document) or not document.page_starts:
            return []
        if all(message.text != document.text for message in request.messages):
            return []
        if not await self._in_store(self._storage.may_hold, is_from_first_release):
            return []
        from axar.documents._first_release import former_text

        former = await in_thread(former_text, document)
        return _keys_of(run, with_text(request, document.text, former.text)) if former else []

    def _traffic_around(self, run: Run) -> _Traffic | None:
        outer = run.parent
        while outer and self not in outer.state:
            outer = outer.parent
        return outer.state[self] if outer else None

    def _entry(self, request: Request, reply: Reply) -> CacheEntry:
        entry = cache_entry(reply)
        if not isinstance(self._storage, InRecording):
            return entry
        # A recording also shows the request, for whoever reads the diff.
        shown = {"model": request.backend.name, "system": request.system, "last_message": _last_text(request)}
        return {"request": shown, **entry}

    def _find(self, key: str, *, is_former: bool) -> Reply | None:
        entry = self._storage.read(key)
        if entry is None or entry["created"] < self._storage.oldest():
            return None
        # A newer entry under a former key belongs to another request, whose own key that is.
        if is_former and not is_from_first_release(entry):
            return None
        return decode_cached_reply(entry["reply"])

    async def _keep(self, run: Run, traffic: _Traffic) -> None:
        """Write the new replies, or leave that to the run around this one, which may yet fail."""
        outer = traffic.outer
        while outer and outer.ended:
            outer = outer.outer
        if outer:
            outer.new.update(traffic.new)
            outer.hits.extend(traffic.hits)
        else:
            await self._write(run, traffic.new)

    async def _write(self, run: Run, changes: Mapping[str, CacheEntry | None]) -> None:
        if not changes or self._replay:
            return
        try:
            await self._in_store(self._storage.write, changes)
        except StoreError as error:  # The answer is paid for, and good.
            run.warn(f"The replies were not cached. {error}")

    async def _in_store(self, operation: Callable[[Any], T], argument: Any) -> T:
        if isinstance(self._storage, InMemory):
            return operation(argument)
        try:
            return await in_store_thread(self._storage, operation, argument)
        except Exception as error:
            raise StoreError(
                f"{self._name}: cannot be used ({type(error).__name__}: {error}). Fix or remove it, or name another."
            ) from error


def _keys_of(run: Run, request: Request) -> list[str]:
    return cache_keys(
        request,
        reasks=spec_of(run.agent).reasks,
        guidance=[item.guidance for item in run.middleware if isinstance(item, TextTools)],
        fallbacks=[model for item in run.middleware if isinstance(item, Fallback) for model in item.backends],
    )


def _last_text(request: Request) -> str:
    return request.messages[-1].text if request.messages else ""
