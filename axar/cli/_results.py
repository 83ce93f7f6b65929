"""Results as JSON Lines and CSV, and the writing of files."""

from __future__ import annotations

import contextlib
import csv
import io
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from axar.cli._terminal import as_json, safe
from axar.errors import InputError
from axar.results import Span

STATUSES = {"error": "Failed", "flagged": "Flagged", "warned": "Warnings", "ok": "OK"}  # In the order of review.

_KEYS = ("id", "error", "output", "sources", "warnings")
_OURS = re.compile(
    rb"\xef\xbb\xbfid,([^\n]*,)?error,warnings\r\n"
    rb'|\s*<!doctype html>.{,80}<meta name="generator" content="axar">'
    rb"|SQLite format 3\0.{52}axrb",
    re.S,
)
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][-+]?\d+)?", re.A)


@dataclass(frozen=True)
class Result:
    """One input and what came of it. `output` is JSON data; `text` is kept only for a report."""

    id: Any
    text: str
    error: str | None
    output: Any = None
    sources: Mapping[str, Span | None] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    reply: str = ""  # The last one, if it was refused.

    @property
    def status(self) -> str:
        flagged = None in self.sources.values()
        return "error" if self.error else "flagged" if flagged else "warned" if self.warnings else "ok"


def json_lines(results: Iterable[Result]) -> Iterator[str]:
    for row in results:
        sources = {path: span and vars(span) for path, span in row.sources.items()}
        yield as_json({key: getattr(row, key) for key in _KEYS} | {"sources": sources}) + "\n"


def csv_lines(results: Callable[[], Iterator[Result]], declared: Iterable[str]) -> Iterator[str]:
    """A column for each top-level field. `results` is read twice, since unions and mappings add fields."""

    def cells(row: Result) -> Mapping[str, Any]:
        return {} if row.output is None else row.output if isinstance(row.output, dict) else {"value": row.output}

    names = list(dict.fromkeys(chain(declared, (name for row in results() for name in cells(row)))))
    titles = [f"output.{name}" if re.match(r"(?i)(id|error|warnings)$|output\.", name) else name for name in names]
    yield "\ufeff" + _csv_line(["id", *titles, "error", "warnings"])  # Without the mark Excel misreads UTF-8.
    for row in results():
        yield _csv_line([row.id, *map(cells(row).get, names), row.error, "\n".join(row.warnings)])


def _csv_line(values: Iterable[Any]) -> str:
    def cell(value: Any) -> str:
        text = "" if value is None else safe(value) if isinstance(value, str) else as_json(value)
        return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text

    line = io.StringIO()
    csv.writer(line).writerow(map(cell, values))
    return line.getvalue()


def is_ours(path: Path) -> bool:
    """Whether a file is the output, report or checkpoint of some run. A name cannot tell: it may be an input's."""
    if companion := re.fullmatch(r"(.+)-(wal|shm|journal)", path.name):
        return is_ours(path.with_name(companion[1]))
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(8192)
                if head.startswith(b'{"id": '):
                    return tuple(json.loads((head + file.readline(2**24)).partition(b"\n")[0])) == _KEYS
                return bool(_OURS.match(head))
    return False


def check_writable(path: Path) -> None:
    real = Path(os.path.realpath(path))
    if not real.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist. Create it first.")
    if not os.access(real.parent, os.W_OK) or (real.exists() and not (real.is_file() and os.access(real, os.W_OK))):
        raise InputError(f"{path}: is no file that can be written. Choose another name, or check the permissions.")


def replace(path: Path, chunks: Iterable[str]) -> None:
    """Write a file so that, whatever happens, it is either the old one or the whole new one."""
    real = Path(os.path.realpath(path))
    draft = real.with_name(f".axar-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            if real.exists():
                shutil.copymode(real, draft)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(real)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}). Mend that and run again: finished rows are kept."
        ) from error
    finally:
        draft.unlink(missing_ok=True)
