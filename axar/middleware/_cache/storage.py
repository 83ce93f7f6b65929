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
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from axar._threads import bookkeeping_lock

if TYPE_CHECKING:
    import sqlite3

Entry = dict[str, Any]
# `None` removes an entry.
Changes = Mapping[str, Entry | None]

VERSION = 1
_FORMAT = "axar-cache"
_APPLICATION_ID = int.from_bytes(b"axCa")
_LOCK_SECONDS = 30


@dataclass(kw_only=True)
class Entries(ABC):
    ttl: float | None
    max_entries: int | None

    @abstractmethod
    def read(self, key: str) -> Entry | None: ...

    @abstractmethod
    def write(self, changes: Changes) -> None: ...

    def oldest(self) -> float:
        """Entries from before this time have expired."""
        return 0 if self.ttl is None else time.time() - self.ttl


@dataclass
class InMemory(Entries):
    """Drops the entry that was used longest ago. It holds text, so that no caller can change what is kept."""

    texts: OrderedDict[str, str] = field(default_factory=OrderedDict)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "texts": OrderedDict()}

    def read(self, key: str) -> Entry | None:
        with bookkeeping_lock:
            if text := self.texts.get(key):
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
class InMapping(Entries):
    mapping: Any

    def read(self, key: str) -> Entry | None:
        text = self.mapping.get(f"{_FORMAT}-{VERSION}:{key}")
        return json.loads(text) if text else None

    def write(self, changes: Changes) -> None:
        for key, entry in changes.items():
            if entry:
                self.mapping[f"{_FORMAT}-{VERSION}:{key}"] = json.dumps(entry)
            else:
                with suppress(KeyError):
                    del self.mapping[f"{_FORMAT}-{VERSION}:{key}"]


@dataclass
class InDatabase(Entries):
    """A connection lasts for one operation, so there is none to close, or to carry through a fork."""

    path: Path

    def read(self, key: str) -> Entry | None:
        if not self.path.exists():
            return None
        with self._transaction("DEFERRED") as (database, empty):
            row = None if empty else database.execute("SELECT entry FROM entries WHERE key = ?", [key]).fetchone()
        return json.loads(row[0]) if row else None

    def write(self, changes: Changes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction("IMMEDIATE") as (database, empty):
            if empty:
                database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                database.execute(f"PRAGMA user_version = {VERSION}")
                database.execute("CREATE TABLE entries (key TEXT UNIQUE, created REAL, entry TEXT)")
                database.execute("CREATE INDEX entries_by_age ON entries (created)")
            database.executemany("DELETE FROM entries WHERE key = ?", [[key] for key in changes])
            rows = [(key, entry["created"], json.dumps(entry)) for key, entry in changes.items() if entry]
            database.executemany("INSERT INTO entries VALUES (?, ?, ?)", rows)
            database.execute("DELETE FROM entries WHERE created < ?", [self.oldest()])
            if self.max_entries:
                surplus = "SELECT rowid FROM entries ORDER BY rowid LIMIT max(0, (SELECT count(*) FROM entries) - ?)"
                database.execute(f"DELETE FROM entries WHERE rowid IN ({surplus})", [self.max_entries])

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[tuple[sqlite3.Connection, bool]]:
        """The database, checked to be ours, and whether it has yet to be set up."""
        import sqlite3

        with closing(sqlite3.connect(self.path, timeout=_LOCK_SECONDS, isolation_level=None)) as database, database:
            database.execute(f"BEGIN {kind}")
            marks = "SELECT * FROM pragma_application_id, pragma_user_version, (SELECT count(*) FROM sqlite_master)"
            owner, version, tables = database.execute(marks).fetchone()
            # SQLite takes a file of one byte for an empty database.
            empty = not (owner or version or tables or self.path.stat().st_size == 1)
            if not empty:
                _check_format(owner == _APPLICATION_ID, version)
            yield database, empty


@dataclass
class InRecording(Entries):
    """One indented JSON file, replaced whole. New entries go at its end, so that a diff shows only them."""

    path: Path
    loaded: tuple[Any, dict[str, Entry]] = (None, {})

    def read(self, key: str) -> Entry | None:
        if not self.path.exists():
            return None
        status = self.path.stat()
        if (stamp := (status.st_ino, status.st_mtime_ns, status.st_size)) != self.loaded[0]:
            self.loaded = stamp, self._load()
        return copy.deepcopy(self.loaded[1].get(key))

    def write(self, changes: Changes) -> None:
        from filelock import FileLock

        self.path.parent.mkdir(parents=True, exist_ok=True)
        # The lock's file stays, so it is kept out of the user's repository. Each user has their own.
        name = hashlib.sha256(os.fsencode(f"{os.path.expanduser('~')}:{self.path}")).hexdigest()[:32]
        with FileLock(Path(tempfile.gettempdir(), f"axar-{name}.lock"), _LOCK_SECONDS):
            merged, oldest = {**(self._load() if self.path.exists() else {}), **changes}, self.oldest()
            kept = [(key, entry) for key, entry in merged.items() if entry and entry["created"] >= oldest]
            data = {"format": _FORMAT, "version": VERSION, "entries": dict(kept[-(self.max_entries or 0) :])}
            draft = Path(f"{self.path}.{os.getpid()}.tmp")
            # Half of a surrogate pair has no UTF-8 form; its backslash form is JSON's too.
            with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
                print(json.dumps(data, ensure_ascii=False, indent=2), file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(self.path)

    def _load(self) -> dict[str, Entry]:
        if not (content := self.path.read_bytes()):
            return {}
        data = json.loads(content)
        head = data if isinstance(data, dict) else {}
        _check_format(head.get("format") == _FORMAT, head.get("version"))
        return dict(data["entries"])


def _check_format(ours: bool, version: Any) -> None:
    if not ours:
        raise ValueError("it is no axar cache")
    if version != VERSION:
        raise ValueError(f"it has format {version}, which needs a newer axar")
