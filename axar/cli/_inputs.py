"""What `axar extract` reads, and the check that it never writes over any of it."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import combinations, islice
from pathlib import Path
from typing import Any

from axar.cli._outputs import is_ours
from axar.cli._review import corrections, job_file
from axar.cli._review.hand_edits import is_copy
from axar.cli._tables import SUFFIXES, WORKBOOKS, Table
from axar.cli._terminal import note
from axar.documents._document import Document
from axar.errors import InputError

Load = Callable[[], Document]
# An id, with its text, the way to read that, or why it has none.
Item = tuple[Any, Document | Load | InputError]


def find(patterns: Sequence[str], tables: bool, schema: Path | None, outputs: Sequence[Path]) -> list[Path]:
    """The files to read, each once: in the order of `patterns`, and by name within a folder or a glob."""
    check_distinct(*outputs, schema)
    written = {_identity(path): path for path in outputs}
    files: dict[str, Path] = {}
    skipped: dict[str, list[str]] = {}
    for pattern in patterns:
        for path, named in _expand(pattern):
            output = written.get(_identity(path))
            # An output that is still empty has no content by which to know it.
            if not named and (is_ours(path) or _is_from_a_review(path) or (output and not path.stat().st_size)):
                reason: str | None = "written by axar"
            elif output:
                raise InputError(f"{output}: would overwrite the input {path}. Choose another name.")
            else:
                reason = _reason_to_skip(path, named, tables, schema)
            if reason:
                skipped.setdefault(reason, []).append(str(path))
            else:
                files.setdefault(os.path.abspath(path), path)
    for reason, names in skipped.items():
        more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
        note(f"Skipped ({reason}): {', '.join(names[:5])}{more}")
    if not files:
        raise InputError(f"{', '.join(patterns[:5])}: there is nothing to read. Check the inputs.")
    return list(files.values())


def _is_from_a_review(path: Path) -> bool:
    # An output that a spreadsheet has saved again no longer looks like ours, but the review's file stands beside it.
    is_an_output = os.path.exists(f"{path}{job_file.SUFFIX}")
    return is_an_output or is_copy(path) or path.name.endswith((corrections.SUFFIX, job_file.SUFFIX))


def check_distinct(*paths: Path | None) -> None:
    """Refuse two names for one file. Give those that are written first."""
    for first, second in combinations(filter(None, paths), 2):
        if _identity(first) == _identity(second):
            raise InputError(f"{first}: would overwrite {second}. Choose another name.")


def _identity(path: Path) -> Any:
    """The same for all names of a file, through symbolic and hard links."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def _expand(pattern: str) -> Iterator[tuple[Path, bool]]:
    """Each path, and whether the user named it outright."""
    named = os.path.exists(pattern)
    matches = [pattern] if named else glob.glob(os.path.expanduser(pattern), recursive=True)
    if not matches:
        raise InputError(f"{pattern}: no file or folder matches. Check the path.")
    for match in map(Path, sorted(matches, key=_natural_order)):
        if match.is_dir() and (named or not _is_hidden(match)):
            yield from ((path, False) for path in _walk(match))
        else:
            yield match, named


def _walk(folder: Path) -> Iterator[Path]:
    """The files under `folder`, and the folders that are not entered."""
    for path in sorted(folder.iterdir(), key=lambda path: _natural_order(path.name)):
        is_real_folder = path.is_dir() and not path.is_symlink()
        if is_real_folder and not _is_hidden(path) and os.access(path, os.R_OK):
            yield from _walk(path)
        else:
            yield path


def _natural_order(name: str) -> tuple[list[Any], str]:
    """A sort key that puts 2.pdf before 10.pdf."""
    parts = re.split(r"(\d+)", name)  # Every second part is a number.
    return [int(part) if at % 2 else part.casefold() for at, part in enumerate(parts)], name


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name in ("__pycache__", "__MACOSX", "Thumbs.db", "desktop.ini")


def _reason_to_skip(path: Path, named: bool, tables: bool, schema: Path | None) -> str | None:
    is_table = path.suffix.lower() in SUFFIXES
    # Without --column, a workbook is one document, as an order form or a quotation is.
    needs_column = is_table and not tables and path.suffix.lower() not in WORKBOOKS
    if named and needs_column:
        raise InputError(f"{path}: is a table. Give --column, with the name of the column that holds the text.")
    if path.name.startswith("~$"):
        return "Office lock files"
    if schema and _identity(path) == _identity(schema):
        return "the schema"
    if named:
        if tables and not path.is_file():
            raise InputError(f"{path}: a table is read twice, so it cannot be a pipe. Save it to a file.")
        return None
    if _is_hidden(path):
        return "hidden"
    if path.exists() and not path.is_file():
        return "linked or locked folders, and special files"
    if needs_column:
        return "tables need --column"
    if tables and not is_table:
        return "not tables"
    return None


class Inputs:
    """The rows of tables, read one at a time, or files, which the batch reads."""

    def __init__(
        self, files: Sequence[Path], table: Table | None, load: Callable[[Path], Document], limit: int | None = None
    ) -> None:
        self._files = files
        self._table = table
        self._load = load
        self._limit = limit
        self._warn_once = cache(note)
        # A first pass over tables finds a fault in the last row before anything is paid for.
        self.count = sum(1 for _ in self) if table else len(files[:limit])
        if not self.count:
            raise InputError(f"{files[0]}: has a header but no rows. Check the table.")

    def __iter__(self) -> Iterator[Item]:
        return islice(self._items(), self._limit)

    def _items(self) -> Iterator[Item]:
        for file in self._files:
            if self._table:
                yield from self._rows(file, self._table)
            else:
                yield str(file), partial(self._load, file)

    def _rows(self, file: Path, table: Table) -> Iterator[Item]:
        for number, (line, id, text) in enumerate(table.read(file, self._warn_once), 1):
            if id is None:
                id = f"{file}:{number}" if len(self._files) > 1 else number
            if text.strip():
                yield id, Document(text)
            else:
                yield id, InputError(f"{file}:{line}: {table.column!r} is empty. Fill it in, or remove the row.")
