"""A few tables under a headline, for a terminal and for a notebook."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from axar.evaluation._wording import printable

_ROWS_SHOWN = 60


class Table(NamedTuple):
    """Rows of text. `figures` are the columns that stand to the right, and `most` is how many rows are shown."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    figures: Sequence[int] = ()
    most: int = _ROWS_SHOWN


def as_text(headline: Sequence[str], tables: Sequence[Table]) -> str:
    blocks = [list(map(printable, headline))]
    blocks += [_text_lines(table) for table in tables if table.rows]
    return "\n\n".join("\n".join(lines) for lines in blocks)


def as_html(headline: Sequence[str], tables: Sequence[Table]) -> str:
    parts = [f"<p>{'<br>'.join(escape(printable(line)) for line in headline)}</p>"]
    for table in tables:
        if table.rows:
            header = _html_row("th", table.header, table)
            body = "".join(_html_row("td", row, table) for row in table.rows[: table.most])
            parts.append(f"<table><thead>{header}</thead><tbody>{body}</tbody></table>")
            parts += [f"<p>{line}</p>" for line in _rest(table)]
    # Without these classes, a notebook sets the text between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _text_lines(table: Table) -> list[str]:
    rows = [list(map(printable, row)) for row in (table.header, *table.rows[: table.most])]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = []
        for at, cell in enumerate(row):
            padding = " " * (widths[at] - _width(cell))
            cells.append(padding + cell if at in table.figures else cell + padding)
        lines.append("  ".join(cells).rstrip())
    return lines + _rest(table)


def _html_row(tag: str, row: Sequence[str], table: Table) -> str:
    cells = []
    for at, cell in enumerate(row):
        side = "right" if at in table.figures else "left"
        cells.append(f'<{tag} style="text-align:{side}">{escape(printable(cell))}</{tag}>')
    return f"<tr>{''.join(cells)}</tr>"


def _rest(table: Table) -> list[str]:
    left_out = len(table.rows) - table.most
    return [f"and {left_out:,} more"] if left_out > 0 else []


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    marks = sum(unicodedata.category(letter) == "Mn" for letter in text)
    return len(text) + wide - marks
