"""Where cached replies are kept. An entry is JSON data: `{"created": seconds since 1970, "reply": {...}}`."""

from __future__ import annotations

import copy
import hashlib
import json
import os
import tempfile
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from axar._stored.files import write_atomically
from axar._stored.tables import CACHE, CACHE_FORMAT, check_format
from axar._threads import Outage, bookkeeping_lock

if TYPE_CHECKING:
    import sqlite3

CacheEntry = dict[str, Any]
# `None` removes an entry.
Changes = Mapping[str, CacheEntry | None]

_LOCK_SECONDS = 30
_DROP_SURPLUS = """DELETE FROM entries WHERE rowid IN
    (SELECT rowid FROM entries ORDER BY rowid LIMIT max(0, (SELECT count(*) FROM entries) - ?))"""


@dataclass(kw_only=True)
class Storage(ABC):
    """A place for entries. Its methods may block, and are called from several threads at once."""

    ttl: float | None
    max_entries: int | None

    @abstractmethod
    def read(self, key: str) -> CacheEntry | None: ...

    @abstractmethod
    def write(self, changes: Changes) -> None: ...

    def may_hold(self, is_early: Callable[[CacheEntry], bool]) -> bool:
        """Whether it may have entries of a kind that only an earlier release wrote."""
        return True

    def oldest(self) -> float:
        """Entries from before this time have expired."""
        return 0 if self.ttl is None else time.time() - self.ttl


@dataclass
class InMemory(Storage):
    """Drops the entry that was used longest ago. It holds text, so that no caller can change what is kept."""

    texts: OrderedDict[str, str] = field(default_factory=OrderedDict)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "texts": OrderedDict()}

    def may_hold(self, is_early: Callable[[CacheEntry], bool]) -> bool:
        return False

    def read(self, key: str) -> CacheEntry | None:
        with bookkeeping_lock:
            text = self.texts.get(key)
            if text:
                self.texts.move_to_end(key)
        return json.loads(text) if text else None

    def write(self, changes: Changes) -> None:
        texts = {key: entry and json.dumps(entry) for key, entry in changes.items()}
        with bookkeeping_lock:
            for key, text in texts.items():
                self.texts.pop(key, None)
                if text:
                    self.texts[key] = text
            while self.max_entries and len(self.texts) > self.max_entries:
                self.texts.popitem(last=False)


@dataclass
class InMapping(Storage):
    """The user's own storage, which may hold other things too."""

    mapping: Any

    def read(self, key: str) -> CacheEntry | None:
        text = self.mapping.get(self._prefixed(key))
        return json.loads(text) if text else None

    def write(self, changes: Changes) -> None:
        for key, entry in changes.items():
            if entry:
                self.mapping[self._prefixed(key)] = json.dumps(entry)
            else:
                with suppress(KeyError):
                    del self.mapping[self._prefixed(key)]

    def _prefixed(self, key: str) -> str:
        return f"{CACHE_FORMAT}-{CACHE.version}:{key}"


@dataclass
class InDatabase(Storage):
    """A SQLite file, which is made by the first write. Drops the entry that was written longest ago."""

    path: Path

    def __post_init__(self) -> None:
        from axar._stored.sqlite import SharedDatabase

        self._database = SharedDatabase(self.path, CACHE)

    def read(self, key: str) -> CacheEntry | None:
        def select(connection: sqlite3.Connection) -> Any:
            return connection.execute("SELECT entry FROM entries WHERE key = ?", [key]).fetchone()

        if not self.path.exists():
            return None
        row = self._database.read(select, if_blank=None)
        return json.loads(row[0]) if row else None

    def may_hold(self, is_early: Callable[[CacheEntry], bool]) -> bool:
        def select(connection: sqlite3.Connection) -> Any:
            return connection.execute("SELECT entry FROM entries ORDER BY rowid LIMIT 1").fetchone()

        first = self._database.read(select, if_blank=None) if self.path.exists() else None
        return first is not None and is_early(json.loads(first[0]))

    def write(self, changes: Changes) -> None:
        rows = [(key, entry["created"], json.dumps(entry)) for key, entry in changes.items() if entry]

        def change(connection: sqlite3.Connection) -> None:
            connection.executemany("DELETE FROM entries WHERE key = ?", [[key] for key in changes])
            connection.executemany("INSERT INTO entries VALUES (?, ?, ?)", rows)
            connection.execute("DELETE FROM entries WHERE created < ?", [self.oldest()])
            if self.max_entries:
                connection.execute(_DROP_SURPLUS, [self.max_entries])

        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._database.write(change)


@dataclass
class InRecording(Storage):
    """One indented JSON file, replaced whole. New entries go at its end, so that a diff shows only them."""

    path: Path
    # The state of the file when it was last read, and its entries. One value, so that threads see them change together.
    loaded: tuple[Any, dict[str, CacheEntry]] = (None, {})
    outage: Outage = field(default_factory=Outage)

    def read(self, key: str) -> CacheEntry | None:
        if not self.path.exists():
            return None
        status = self.path.stat()
        stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
        loaded_stamp, entries = self.loaded
        if stamp != loaded_stamp:
            entries = self._load()
            self.loaded = (stamp, entries)
        return copy.deepcopy(entries.get(key))

    def may_hold(self, is_early: Callable[[CacheEntry], bool]) -> bool:
        _, entries = self.loaded
        return any(map(is_early, entries.values()))

    def write(self, changes: Changes) -> None:
        from filelock import FileLock, Timeout

        self.path.parent.mkdir(parents=True, exist_ok=True)
        started = time.monotonic()
        seconds = 0 if self.outage.seen_while_queued() else _LOCK_SECONDS
        try:
            with FileLock(self._lock_path(), seconds):
                self._save({**self._load(), **changes})
        except Timeout:
            self.outage.gave_up(started)
            raise
        self.outage.answered()

    def _lock_path(self) -> Path:
        # The lock's file is never removed, so it is kept out of the user's repository. Each user has their own.
        owner_and_path = f"{os.path.expanduser('~')}:{self.path}"
        name = hashlib.sha256(os.fsencode(owner_and_path)).hexdigest()[:32]
        return Path(tempfile.gettempdir(), f"axar-{name}.lock")

    def _save(self, entries: Changes) -> None:
        oldest = self.oldest()
        kept = [(key, entry) for key, entry in entries.items() if entry and entry["created"] >= oldest]
        if self.max_entries:
            kept = kept[-self.max_entries :]
        data = {"format": CACHE_FORMAT, "version": CACHE.version, "entries": dict(kept)}
        write_atomically(self.path, [json.dumps(data, ensure_ascii=False, indent=2), "\n"])

    def _load(self) -> dict[str, CacheEntry]:
        content = self.path.read_bytes() if self.path.exists() else b""
        if not content:
            return {}
        data = json.loads(content)
        head = data if isinstance(data, dict) else {}
        check_format(CACHE, ours=head.get("format") == CACHE_FORMAT, version=head.get("version"))
        return dict(data["entries"])
