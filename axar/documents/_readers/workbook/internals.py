"""All use of openpyxl's internals.

Its public ways to read a sheet make an object for every empty cell, and its streaming way does not say what is hidden.
The parser under both gives only the cells that the file has.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import ARC_WORKBOOK
from openpyxl.xml.functions import fromstring

# Excel shows these built-in formats in the order of the reader's country, so they are written in the ISO way.
_LOCAL_FORMATS = {
    **dict.fromkeys((14, *range(27, 32), 36, *range(50, 55), 57, 58), "yyyy-mm-dd"),
    **dict.fromkeys((*range(32, 36), 55, 56), "hh:mm:ss"),
    22: "yyyy-mm-dd hh:mm",
    # openpyxl has these two without their separators.
    47: "mm:ss.0",
    44: '"$"#,##0.00;"$"(#,##0.00);"$"-;@',
}
_ON = ("1", "true")


class Style(NamedTuple):
    number_format: str = "General"
    font: str | None = None


class StoredCell(NamedTuple):
    row: int
    column: int
    value: Any
    style: Style
    lacks_result: bool


class _Parser(WorkSheetParser):
    zero_is_a_placeholder = False

    def parse_cell(self, element: Any) -> Any:
        cell: Any = super().parse_cell(element)
        if cell["value"] or element.find(FORMULA_TAG) is None:
            return cell
        stored = element.findtext(VALUE_TAG)
        gave_empty_text = stored == "" and element.get("t") == "str"
        is_placeholder = stored == "0" and self.zero_is_a_placeholder
        if is_placeholder or not (stored or gave_empty_text):
            return {**cell, "value": None, "lacks_result": True}
        return cell

    def parse_formatting(self, element: Any) -> None:
        """Conditional formats are not needed, and openpyxl fails on some."""


class StoredSheet:
    """A sheet of a read-only workbook. What is hidden or merged is known once `cells` has been gone through."""

    def __init__(self, sheet: Any, is_uncalculated: bool) -> None:
        self._sheet = sheet
        self._is_uncalculated = is_uncalculated
        self._parser: Any = None

    def cells(self) -> Iterator[StoredCell]:
        """Those with a value or a formula."""
        style = cache(self._style)
        with self._sheet._get_source() as xml:
            self._parser = _Parser(xml, self._sheet._shared_strings, data_only=True, rich_text=True)
            self._parser.zero_is_a_placeholder = self._is_uncalculated
            for _, cells in self._parser.parse():
                for cell in cells:
                    lacks_result = "lacks_result" in cell
                    if cell["value"] is not None or lacks_result:
                        look = style(cell["style_id"] or 0)
                        yield StoredCell(cell["row"], cell["column"], cell["value"], look, lacks_result)

    def hidden_rows(self) -> set[int]:
        return {int(float(number)) for number, row in self._parser.row_dimensions.items() if _is_hidden(row)}

    def hidden_columns(self) -> list[range]:
        hidden = filter(_is_hidden, self._parser.column_dimensions.values())
        return [range(int(group["min"]), int(group.get("max", group["min"])) + 1) for group in hidden]

    def merged_ranges(self) -> list[Any]:
        return list(self._parser.merged_cells.mergeCell) if self._parser.merged_cells else []

    def related(self, kind: str) -> Iterator[Element]:
        """The XML of the sheet's parts of one kind, such as "drawing"."""
        archive = self._sheet.parent._archive
        path = get_rels_path(self._sheet._worksheet_path)  # type: ignore[no-untyped-call]
        if path in archive.NameToInfo:
            for relation in get_dependents(archive, path):
                if relation.Type.endswith(f"/{kind}") and relation.target in archive.NameToInfo:
                    yield fromstring(archive.read(relation.target))

    def _style(self, style_id: int) -> Style:
        cell: Any = ReadOnlyCell(self._sheet, 1, 1, None, style_id=style_id)
        try:
            return Style(_LOCAL_FORMATS.get(cell.style_array.numFmtId, cell.number_format), cell.font.name)
        except IndexError:  # Some programs refer to styles that they do not write.
            return Style()


def is_uncalculated(book: Any) -> bool:
    """Programs that cannot calculate store 0 for every formula, and ask Excel to calculate on opening the file."""
    # openpyxl's own `calculation` says so for every file.
    if ARC_WORKBOOK not in book._archive.NameToInfo:
        return False
    settings = fromstring(book._archive.read(ARC_WORKBOOK)).find("{*}calcPr")
    return settings is not None and settings.get("fullCalcOnLoad") in _ON


def _is_hidden(attributes: dict[str, str]) -> bool:
    return attributes.get("hidden") in _ON
