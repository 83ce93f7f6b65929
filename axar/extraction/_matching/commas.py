"""Telling the commas between the cells of a CSV file from those inside numbers."""

from __future__ import annotations

import csv
import io
import re

# Names with nothing but commas between them. A line of prose has a space after its commas, and "Total 1,50" a digit.
_HEADER = re.compile(r"[^,\n]*+(?:,(?![\s\d])[^,\n]*+)++\n")
_QUOTED_CELL_OR_COMMA = re.compile(r'(?<![^,\n])"(?:[^"]++|"")*+"|,')


def commas_apart(text: str) -> str:
    """`text` with a bar between cells, if all of it is a CSV table. `1,250` is then two numbers, unless quoted."""
    if not _is_table(text):
        return text
    return _QUOTED_CELL_OR_COMMA.sub(lambda match: "|" if match[0] == "," else match[0], text)


def _is_table(text: str) -> bool:
    if not _HEADER.match(text):
        return False
    try:
        widths = {len(row) for row in csv.reader(io.StringIO(text)) if row}
    except csv.Error:
        return False
    return len(widths) == 1
