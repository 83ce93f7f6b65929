"""Telling the files that axar wrote from a job's inputs, and the marks that our workbooks have."""

from __future__ import annotations

import json
import re
import zipfile
from collections.abc import Container
from itertools import count, takewhile
from pathlib import Path

from axar._stored.tables import CHECKPOINT

# The author in a workbook's properties, which spreadsheets keep when they save it again.
AUTHOR = "axar extract"
SHEET = "Results"

_JSON_KEYS = ("id", "error", "output", "sources", "warnings")
_OUR_CSV = re.compile(rb"\xef\xbb\xbfid,([^\n]*,)?error,warnings\r\n")
_OUR_REPORT = re.compile(rb'\s*<!doctype html>.{,80}<meta name="generator" content="axar">', re.S)
_OUR_LEARNED = b'{"format":"axar-learned"'
_SQLITE_APPLICATION_ID = slice(68, 72)
_HEAD = 8192


def continued(title: str, part: int) -> str:
    """The title of a further sheet or column, for what the one called `title` has no room for. Parts count from 0."""
    return f"{title} (part {part + 1})" if part else title


def parts_of(title: str, titles: Container[str]) -> list[str]:
    """`title` and those that continue it, as far as they are among `titles`."""
    parts = (continued(title, part) for part in count())
    return list(takewhile(titles.__contains__, parts))


def is_ours(path: Path) -> bool:
    """Whether a file is one that some command of axar wrote. A name cannot tell: it may be an input's."""
    if sqlite_companion := re.fullmatch(r"(.+)-(wal|shm|journal)", path.name):
        return is_ours(path.with_name(sqlite_companion[1]))
    try:
        return path.is_file() and _starts_like_ours(path)
    except (OSError, ValueError, RecursionError):
        return False


def is_learned(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_OUR_LEARNED)) == _OUR_LEARNED


def _starts_like_ours(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD)
        if head.startswith(b'{"id": '):
            first_line, _, _ = (head + file.readline(2**24)).partition(b"\n")
            return tuple(json.loads(first_line))[: len(_JSON_KEYS)] == _JSON_KEYS
    if head.startswith(b"SQLite format 3\0"):
        return int.from_bytes(head[_SQLITE_APPLICATION_ID]) == CHECKPOINT.application_id
    if head.startswith(b"PK\3\4"):
        return _has_our_author(path)
    return bool(_OUR_CSV.match(head) or _OUR_REPORT.match(head) or head.startswith(_OUR_LEARNED))


def _has_our_author(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("docProps/core.xml") as properties:
            return f">{AUTHOR}</dc:creator>".encode() in properties.read(_HEAD)
    except Exception:  # A damaged archive raises all kinds of errors. Its reader will name them.
        return False
