"""Where conversations are kept."""

from axar.stores._postgres import PostgresStore
from axar.stores._sqlite import SqliteStore
from axar.stores._store import MemoryStore, Store

__all__ = ["MemoryStore", "PostgresStore", "SqliteStore", "Store"]
