"""The tables, application ids and versions of the kinds of database that axar keeps."""

from __future__ import annotations

from hashlib import sha256
from typing import NamedTuple


class Layout(NamedTuple):
    """What one kind of database holds.

    Attributes:
        name: What errors call it.
        application_id: SQLite's mark of who owns a file. `None` if the tables may share a database with the user's.
        version: Kept in SQLite's `user_version`, in a file that has an application id.
    """

    name: str
    statements: tuple[str, ...]
    application_id: int | None = None
    version: int = 0


# The same table serves PostgreSQL. Each entry carries a version of its own.
CONVERSATIONS = Layout(
    name="store",
    statements=(
        "CREATE TABLE IF NOT EXISTS axar_entries (conversation TEXT NOT NULL, position INTEGER NOT NULL,"
        " entry TEXT NOT NULL, PRIMARY KEY (conversation, position))",
    ),
)
# Only for speed in listing. A table that the first release made lacks it.
POSTGRES_IDS = 'CREATE INDEX IF NOT EXISTS axar_ids ON axar_entries (conversation COLLATE "C") WHERE position = 0'


def deletion_mark(conversation: str) -> str:
    """The name under which each deletion of a conversation leaves an empty row, at a position below 0.

    No conversation can have this name, since it is not printable, and it does not give the id away.
    """
    return "\x01" + sha256(conversation.encode(errors="surrogatepass")).hexdigest()[:32]


CACHE = Layout(
    name="cache",
    statements=(
        "CREATE TABLE entries (key TEXT UNIQUE, created REAL, entry TEXT)",
        "CREATE INDEX entries_by_age ON entries (created)",
    ),
    application_id=int.from_bytes(b"axCa"),
    version=1,
)
# The `format` of a cache that is a JSON file, and the start of each key in a user's own mapping.
CACHE_FORMAT = "axar-cache"

# A row whose `data` is empty has begun, and `replies` has what the model has said for it so far.
CHECKPOINT = Layout(
    name="checkpoint",
    statements=(
        "CREATE TABLE rows"
        " (id INTEGER PRIMARY KEY, key BLOB NOT NULL, position INTEGER NOT NULL, data BLOB, crc INTEGER)",
        "CREATE TABLE replies (row INTEGER NOT NULL, key BLOB NOT NULL, data BLOB, crc INTEGER)",
        "CREATE INDEX replies_by_row ON replies (row)",
    ),
    application_id=int.from_bytes(b"axrb"),
    version=1,
)
# What OCR found in each picture. A checkpoint gains this table with its first scan.
SCANS = "CREATE TABLE IF NOT EXISTS scans (key BLOB PRIMARY KEY, data BLOB, crc INTEGER)"

# What `extract` keeps for `review`. Texts have tables of their own, so that a pass over the results need not read them.
REVIEW = Layout(
    name="review file",
    statements=(
        "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE results (position INTEGER PRIMARY KEY, id TEXT NOT NULL, digest TEXT, data TEXT NOT NULL)",
        "CREATE TABLE documents (position INTEGER PRIMARY KEY, data BLOB)",
        "CREATE TABLE words (position INTEGER PRIMARY KEY, words TEXT NOT NULL)",
        "CREATE TABLE past (id TEXT NOT NULL, digest TEXT NOT NULL, output TEXT NOT NULL, UNIQUE (id, digest, output))",
        "CREATE INDEX results_by_id ON results (id)",
        "CREATE INDEX results_by_digest ON results (digest)",
    ),
    application_id=int.from_bytes(b"axrv"),
    version=1,
)


class WrongFormat(ValueError):
    """A file is not one that this release can read. The message says why, and reads on from the file's name."""


def check_format(layout: Layout, *, ours: bool, version: object) -> None:
    """Raise `WrongFormat` unless a file's marks are those of `layout`."""
    if not ours:
        raise WrongFormat(f"is not a {layout.name} of axar's, and was left as it is. Give another path.")
    if version != layout.version:
        raise WrongFormat(f"has format version {version}, and this axar reads {layout.version}. Upgrade axar.")
