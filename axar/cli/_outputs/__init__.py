"""What `axar extract` writes: JSON Lines, CSV and workbooks."""

from __future__ import annotations

from pathlib import Path

from axar._extras import require
from axar.cli._outputs.delimited import csv_lines
from axar.cli._outputs.files import check_writable, write_output
from axar.cli._outputs.layout import Layout, list_of
from axar.cli._outputs.lines import json_lines
from axar.cli._outputs.recognition import is_ours
from axar.cli._outputs.table import Results
from axar.errors import InputError

__all__ = [
    "FORMATS",
    "Layout",
    "check_format",
    "check_writable",
    "is_ours",
    "json_lines",
    "list_of",
    "write_output",
    "write_results",
]

FORMATS = (".jsonl", ".ndjson", ".csv", ".xlsx")


def check_format(path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"{path}: the format is taken from the name. End it in .xlsx, .jsonl or .csv.")
    if suffix == ".xlsx":
        require("openpyxl", extra="xlsx")


def write_results(path: Path, results: Results, layout: Layout) -> None:
    """Replace the file, in the format that its name gives."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        from axar.cli._outputs.workbook import write_workbook

        write_workbook(path, results, layout)
    elif suffix == ".csv":
        write_output(path, csv_lines(results, layout))
    else:
        write_output(path, json_lines(results(), layout))
