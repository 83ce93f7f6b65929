"""Results as JSON Lines and CSV, and the writing of files."""

from __future__ import annotations

import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from axar._output.shape import Shape
from axar._stored.files import write_atomically
from axar._stored.tables import CHECKPOINT
from axar.cli._results import Result
from axar.cli._terminal import as_json, safe
from axar.errors import InputError
from axar.results import Span

_JSON_KEYS = ("id", "error", "output", "sources", "warnings")
_OUR_CSV = re.compile(rb"\xef\xbb\xbfid,([^\n]*,)?error,warnings\r\n")
_OUR_REPORT = re.compile(rb'\s*<!doctype html>.{,80}<meta name="generator" content="axar">', re.S)
_OUR_LEARNED = b'{"format":"axar-learned"'
_SQLITE_APPLICATION_ID = slice(68, 72)
# A field that could be taken for one of our own columns.
_RESERVED_TITLE = re.compile(r"(?i)(id|error|warnings)$|output\.")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][-+]?\d+)?", re.A)


class Layout(NamedTuple):
    """What decides a table's columns and rows, beside the results themselves.

    Attributes:
        rows: The list whose items each get a row, if any.
    """

    shape: Shape
    rows: str | None = None


def check_format(path: Path) -> None:
    if path.suffix.lower() not in (".jsonl", ".ndjson", ".csv"):
        raise InputError(f"{path}: the format is taken from the name. End it in .jsonl or .csv.")


def write_results(path: Path, results: Callable[[], Iterator[Result]], layout: Layout) -> None:
    """Replace the file, in the format that its name gives."""
    if path.suffix.lower() == ".csv":
        write_output(path, csv_lines(results, _declared_fields(layout.shape.declared)))
    else:
        write_output(path, json_lines(results()))


def _declared_fields(output_type: Any) -> Iterable[str]:
    if isinstance(output_type, dict):
        return list(output_type.get("properties", ()))
    return list(getattr(output_type, "model_fields", ()))


def json_lines(results: Iterable[Result]) -> Iterator[str]:
    for result in results:
        record = {
            "id": result.id,
            "error": result.error,
            "output": result.output,
            "sources": {path: _span_record(span) for path, span in result.sources.items()},
            "warnings": result.warnings,
        }
        if result.doubtful:
            record["doubtful"] = result.doubtful
        if result.confidence:
            record["confidence"] = {path: round(chance, 4) for path, chance in result.confidence.items()}
        if result.checked:
            record["checked"] = result.checked
        yield as_json(record) + "\n"


def _span_record(span: Span | None) -> dict[str, Any] | None:
    if span is None:
        return None
    record: dict[str, Any] = {"start": span.start, "end": span.end, "text": span.text, "page": span.page}
    if span.boxes:
        record["boxes"] = [box._asdict() for box in span.boxes]
    return record


def csv_lines(results: Callable[[], Iterator[Result]], declared: Iterable[str]) -> Iterator[str]:
    """A column for each top-level field. `results` is read twice, since unions and mappings add fields."""
    names = dict.fromkeys(declared)
    for result in results():
        names.update(dict.fromkeys(_top_level_fields(result)))
    titles = [f"output.{name}" if _RESERVED_TITLE.match(name) else name for name in names]
    # Without the byte-order mark Excel misreads UTF-8.
    yield "\ufeff" + _csv_line(["id", *titles, "error", "warnings"])
    for result in results():
        fields = _top_level_fields(result)
        values = [fields.get(name) for name in names]
        yield _csv_line([result.id, *values, result.error, "\n".join(_remarks(result))])


def _remarks(result: Result) -> Iterator[str]:
    """The warnings, which name the uncited values, and then the other doubts."""
    yield from result.warnings
    for path, reason in result.doubtful.items():
        is_uncited = path in result.sources and result.sources[path] is None
        if not is_uncited:
            yield f"{path}: {reason}"


def _top_level_fields(result: Result) -> Mapping[str, Any]:
    if result.output is None:
        return {}
    if isinstance(result.output, dict):
        return result.output
    return {"value": result.output}


def _csv_line(values: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_csv_cell, values))
    return line.getvalue()


def _csv_cell(value: Any) -> str:
    if value is None:
        return ""
    text = safe(value) if isinstance(value, str) else as_json(value)
    # A spreadsheet would run this text as a formula. An apostrophe in front stops it.
    if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def without_apostrophe(cell: str) -> str:
    """The text that `csv_lines` was given for a cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def is_ours(path: Path) -> bool:
    """Whether a file is one that some command of axar wrote. A name cannot tell: it may be an input's."""
    if sqlite_companion := re.fullmatch(r"(.+)-(wal|shm|journal)", path.name):
        return is_ours(path.with_name(sqlite_companion[1]))
    try:
        return path.is_file() and _starts_like_ours(path)
    except (OSError, ValueError, RecursionError):
        return False


def _starts_like_ours(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(8192)
        if head.startswith(b'{"id": '):
            first_line, _, _ = (head + file.readline(2**24)).partition(b"\n")
            return tuple(json.loads(first_line))[: len(_JSON_KEYS)] == _JSON_KEYS
    if head.startswith(b"SQLite format 3\0"):
        return int.from_bytes(head[_SQLITE_APPLICATION_ID]) == CHECKPOINT.application_id
    return bool(_OUR_CSV.match(head) or _OUR_REPORT.match(head) or head.startswith(_OUR_LEARNED))


def check_writable(path: Path) -> None:
    real = Path(os.path.realpath(path))
    if not real.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist. Create it first.")
    can_be_replaced = not real.exists() or (real.is_file() and os.access(real, os.W_OK))
    if not (can_be_replaced and os.access(real.parent, os.W_OK)):
        raise InputError(f"{path}: is not a file that can be written. Choose another name, or check the permissions.")


def write_output(path: Path, chunks: Iterable[str]) -> None:
    try:
        write_atomically(path, chunks)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}). Fix that and run again: finished rows are kept."
        ) from error
