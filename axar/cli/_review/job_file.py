"""What `extract` keeps beside an output for `review`. Nothing that a person has entered is only here."""

from __future__ import annotations

import json
import os
import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from axar._stored.sqlite import SharedDatabase
from axar._stored.tables import REVIEW, WrongFormat
from axar.cli._outputs import FORMATS
from axar.cli._results import NOT_RUN, Result, span_from, span_record, sureness
from axar.cli._review.corrections import normal_id
from axar.cli._review.kept import KeptDocument
from axar.errors import StoreError
from axar.evaluation._compare import values_in

SUFFIX = ".axar-review.db"
_ROWS_AT_ONCE = 500
_MOST_DRAWN = 5000
_MOST_PAST = 100_000
_NOT_SEARCHED = re.compile(r"[\W_]+")


class Entry(NamedTuple):
    """A result with what is known of its document. That is nothing, if the document was not read."""

    result: Result
    digest: str | None = None
    packed: bytes | None = None


@dataclass(frozen=True)
class About:
    """What is known of the whole job. It is stored under the names of these fields.

    Attributes:
        schema: The command's SCHEMA.
        folder: Its working folder, from the output's, so that both can be moved together.
        spent: Its tokens and cost, in words.
        rows: Its `--rows`.
        learned: The digest of its `--learned` file, whose `max_error` it promised.
        stamp: Differs for each run.
        statuses: That of each row.
        doubtful: The rows that need a person, the least sure first.
        drawn: Rows in an order that has nothing to do with their content.
    """

    schema: str
    folder: str
    spent: str
    rows: str | None = None
    learned: str | None = None
    max_error: float | None = None
    stamp: str = field(default_factory=lambda: os.urandom(8).hex())
    statuses: Sequence[str] = ()
    doubtful: Sequence[int] = ()
    drawn: Sequence[int] = ()


class Written(NamedTuple):
    """The digests of the output as it was last written, and of the corrections that went into it."""

    output: str = ""
    corrections: str = ""


class Past(NamedTuple):
    """What the output once had for a row, and the digest that its document then had."""

    digest: str | None
    output: Any


def searchable(text: str) -> str:
    """`text` without case, accents, spacing and punctuation. `filter.js` does the same for a report."""
    return _NOT_SEARCHED.sub("", unicodedata.normalize("NFKD", text.casefold()).replace("ı", "i"))


def searchable_result(id: Any, output: Any, *texts: str) -> str:
    values = [value for _, value in values_in(output) if value is not None]
    return " ".join(searchable(str(part)) for part in (id, *values, *texts))


class JobFile:
    """A SQLite file, so that one row is found without reading the others."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._database = SharedDatabase(path, REVIEW)

    @classmethod
    def beside(cls, output: Path) -> JobFile:
        return cls(Path(f"{output}{SUFFIX}"))

    def fill(self, about: About, entries: Iterable[Entry]) -> None:
        """Write a new file. `entries` is read once, a row at a time."""

        def work(connection: sqlite3.Connection) -> None:
            order = _Order()
            for position, entry in enumerate(entries):
                connection.execute("INSERT INTO results VALUES (?, ?, ?, ?)", (position, *_columns(entry)))
                words = searchable_result(entry.result.id, entry.result.output, KeptDocument(entry.packed).text)
                connection.execute("INSERT INTO words VALUES (?, ?)", (position, words))
                connection.execute("INSERT INTO documents VALUES (?, ?)", (position, entry.packed))
                order.add(entry)
            facts = {"about": vars(order.added_to(about)), "stamp": about.stamp, "written": Written()}
            for name, fact in facts.items():
                connection.execute("INSERT INTO facts VALUES (?, ?)", (name, json.dumps(fact)))

        self._write(work)

    def siblings(self) -> list[JobFile]:
        """Those of outputs that differ only in their format, and so have the same labels file."""
        output = Path(str(self.path).removesuffix(SUFFIX))
        files = (JobFile.beside(output.with_suffix(suffix)) for suffix in FORMATS if suffix != output.suffix)
        return [file for file in files if file.path.exists()]

    def about(self) -> About:
        return About(**self._fact("about"))

    def stamp(self) -> str:
        return str(self._fact("stamp"))

    def written(self) -> Written:
        return Written(*self._fact("written"))

    def note_written(self, written: Written) -> None:
        update = "UPDATE facts SET value = ? WHERE name = 'written'"
        self._write(lambda connection: connection.execute(update, (json.dumps(written),)))

    def remember(self, entries: Iterable[Entry]) -> None:
        """Note what the output has for some rows, so that a copy which stays open can be told from an edit."""
        self._add_past([_past_columns(entry) for entry in entries])

    def inherit_past(self, last: JobFile) -> None:
        """Take over the past of the run before, and add those of its answers that this one does not have."""
        newest_first = last._read("SELECT * FROM past ORDER BY rowid DESC LIMIT ?", _MOST_PAST)
        past = newest_first[::-1]
        own = {hash(row) for row in self._stored_rows()}  # The rows themselves may not fit in memory.
        for digest, data in last._stored_rows():
            if hash((digest, data)) not in own:
                past.append(_past_columns(Entry(_decode(data), digest)))
        self._add_past(past)

    def past(self, id: Any) -> list[Past]:
        found = self._read("SELECT digest, output FROM past WHERE id = ?", json.dumps(normal_id(id)))
        return [Past(digest or None, json.loads(output)) for digest, output in found]

    def entries(self) -> Iterator[Entry]:
        """All rows in order, without their documents."""
        return (Entry(_decode(data), digest) for digest, data in self._stored_rows())

    def entry(self, position: int) -> Entry:
        return self.entries_at([position])[position]

    def entries_at(self, positions: Sequence[int]) -> dict[int, Entry]:
        query = "SELECT position, data, digest FROM results WHERE position IN (SELECT value FROM json_each(?))"
        return {at: Entry(_decode(data), digest) for at, data, digest in self._read(query, json.dumps(positions))}

    def document(self, position: int) -> KeptDocument:
        ((packed,),) = self._read("SELECT data FROM documents WHERE position = ?", position)
        return KeptDocument(packed)

    def with_ids(self, ids: Iterable[Any]) -> list[tuple[str, int, str | None]]:
        """The `normal_id`, position and digest of each row that has one of `ids`."""
        query = "SELECT id, position, digest FROM results WHERE id IN (SELECT value FROM json_each(?))"
        found = self._read(query, json.dumps([json.dumps(normal_id(id)) for id in ids]))
        return [(json.loads(id), position, digest) for id, position, digest in found]

    def with_digests(self, digests: Sequence[str]) -> list[tuple[str, int]]:
        query = "SELECT digest, position FROM results WHERE digest IN (SELECT value FROM json_each(?))"
        return self._read(query, json.dumps(digests))

    def matching(self, words: str) -> set[int]:
        """The rows whose id, values or text hold `words`, which are `searchable`."""
        return {position for (position,) in self._read("SELECT position FROM words WHERE instr(words, ?)", words)}

    def _stored_rows(self) -> Iterator[tuple[str | None, str]]:
        query = "SELECT digest, data FROM results WHERE position >= ? ORDER BY position LIMIT ?"
        start = 0
        while rows := self._read(query, start, _ROWS_AT_ONCE):
            yield from rows
            start += len(rows)

    def _add_past(self, rows: Sequence[tuple[str, str, str]]) -> None:
        if rows:
            self._write(lambda connection: connection.executemany("INSERT OR IGNORE INTO past VALUES (?, ?, ?)", rows))

    def _fact(self, name: str) -> Any:
        found = self._read("SELECT value FROM facts WHERE name = ?", name)
        if not found:
            raise StoreError(f"{self.path}: is empty. Run the same `axar extract` again, which writes it.")
        return json.loads(found[0][0])

    def _read(self, query: str, *parameters: Any) -> list[Any]:
        nothing: list[Any] = []
        try:
            return self._database.read(
                lambda database: database.execute(query, parameters).fetchall(), if_blank=nothing
            )
        except (sqlite3.Error, WrongFormat) as error:
            fix = "Delete it and run the same `axar extract` again: finished rows and corrections are kept."
            raise StoreError(f"{self.path}: cannot be read ({str(error).partition('.')[0]}). {fix}") from error

    def _write(self, work: Any) -> None:
        try:
            self._database.write(work)
        except sqlite3.Error as error:
            raise StoreError(f"{self.path}: cannot be written ({error}). Fix that and run again.") from error


class _Order:
    """Works out in which order rows are reviewed."""

    def __init__(self) -> None:
        self._statuses: list[str] = []
        self._doubts: list[tuple[float, int]] = []
        self._lots: list[tuple[bytes, int]] = []

    def add(self, entry: Entry) -> None:
        result = entry.result
        position = len(self._statuses)
        self._statuses.append(result.status)
        if not entry.packed or result.error == NOT_RUN:
            return  # There is nothing to check it against.
        if result.error or result.doubtful:
            least = min((sureness(path, result.confidence, result.sources) for path in result.doubtful), default=-1)
            self._doubts.append((least, position))
        # A row draws the same lot in every run, so that a sample which is half done is carried on.
        lot = sha256(json.dumps(normal_id(result.id)).encode()).digest()[:8]
        self._lots.append((lot, position))

    def added_to(self, about: About) -> About:
        doubtful = [position for _, position in sorted(self._doubts)]
        drawn = [position for _, position in sorted(self._lots)[:_MOST_DRAWN]]
        return replace(about, statuses=self._statuses, doubtful=doubtful, drawn=drawn)


def _columns(entry: Entry) -> tuple[str, str | None, str]:
    result = entry.result
    data = {**vars(result), "sources": {path: span_record(span) for path, span in result.sources.items()}}
    # As JSON, since the name of a file may hold bytes that are no text.
    return json.dumps(normal_id(result.id)), entry.digest, json.dumps(data)


def _past_columns(entry: Entry) -> tuple[str, str, str]:
    return json.dumps(normal_id(entry.result.id)), entry.digest or "", json.dumps(entry.result.output)


def _decode(written: str) -> Result:
    data = json.loads(written)
    return Result(**data | {"sources": {path: span_from(record) for path, record in data["sources"].items()}})
