"""A chart as a table, from the copy of its data that it carries. That is stored alike for all types of chart."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Any

from axar.documents._readers.common import grid
from axar.documents._readers.common.drawings import text_in
from axar.documents._readers.common.grid import Cell
from axar.documents._readers.workbook.formats import show_number

_HEADER = -1
_LABELS = ("cat", "xVal")
_VALUES = ("val", "yVal", "bubbleSize")


def chart_text(file: Path, chart: Any) -> str:
    """The titles, and then a row for each category with a column for each series."""
    titles = [text_in(title) for title in chart.iterfind(".//{*}title")]
    rows: dict[int, list[Cell]] = defaultdict(list)
    for column, texts in enumerate(_columns(chart)):
        for index, text in texts.items():
            rows[index].append(Cell(column, grid.one_line(text)))
    table = grid.tabulate(file, [rows[index] for index in sorted(rows)])
    return "\n".join(text for text in (*titles, table) if text)


def _columns(chart: Any) -> list[dict[int, str]]:
    columns = []
    last_labels = None
    for series in chart.iterfind(".//{*}ser"):
        name = series.findtext("{*}tx//{*}v", "")
        for data in series:
            kind = str(data.tag).rpartition("}")[2]
            if kind in _VALUES:
                columns.append({_HEADER: name, **_points(data)})
            elif kind in _LABELS and (labels := _points(data)) != last_labels:
                columns.append(labels)
                last_labels = labels
    return columns


def _points(data: Any) -> dict[int, str]:
    number_format = data.findtext(".//{*}formatCode") or "General"
    are_numbers = data.find("{*}numRef") is not None or data.find("{*}numLit") is not None
    points: dict[int, str] = {}
    for point in data.iterfind(".//{*}pt"):
        index = int(point.get("idx", 0))
        text = point.findtext("{*}v", "")
        if are_numbers:
            text = _number(text, point.get("formatCode", number_format))
        # Categories on several levels have a point on each, from the innermost out.
        points[index] = f"{text} {points.get(index, '')}".strip()
    return points


def _number(text: str, number_format: str) -> str:
    try:
        return show_number(float(text), number_format)
    except ValueError:  # An error such as #N/A stands in place of the number.
        return text
