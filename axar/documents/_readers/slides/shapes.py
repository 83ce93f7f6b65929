"""The shapes on a slide, in reading order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.oxml import parse_xml
from pptx.shapes.graphfrm import GraphicFrame
from pptx.shapes.group import GroupShape

from axar.documents._readers.common import grid
from axar.documents._readers.common.drawings import text_in
from axar.documents._readers.common.grid import Cell
from axar.documents._readers.common.omissions import EMU_PER_INCH, may_hold_text
from axar.documents._readers.slides.charts import chart_text
from axar.documents._readers.slides.order import in_reading_order

_TITLES = (PP_PLACEHOLDER.TITLE, PP_PLACEHOLDER.CENTER_TITLE, PP_PLACEHOLDER.VERTICAL_TITLE)
_DIAGRAM_DATA = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}dm"
_ON = ("1", "true")


class ShapeReader:
    """Reads the slides of one file, and counts what it leaves out."""

    def __init__(self, file: Path) -> None:
        self.left_out: Counter[str] = Counter()
        self._file = file

    def slide(self, slide: Any) -> str:
        texts = list(self._shapes(slide.shapes))
        # python-pptx passes over a shape that is stored in two versions, as one with an equation is.
        for version in slide.element.iterfind(".//{*}spTree/{*}AlternateContent/{*}Choice"):
            texts.append(text_in(version))
            if version.find(".//{*}chart") is not None:
                self.left_out["chart"] += 1
        if notes := _notes(slide):
            texts.append(f"Notes: {notes}")
        return "\n".join(text for text in texts if text.strip())

    def _shapes(self, shapes: Iterable[Any]) -> Iterator[str]:
        shown = [shape for shape in shapes if not _is_hidden(shape)]
        texts = [(shape, self._shape(shape)) for shape in shown]
        yield from (text for shape, text in texts if _is_title(shape))
        yield from in_reading_order([(shape, text) for shape, text in texts if text.strip() and not _is_title(shape)])

    def _shape(self, shape: Any) -> str:
        if isinstance(shape, GroupShape):
            return "\n".join(self._shapes(shape.shapes))
        if isinstance(shape, GraphicFrame):
            return self._frame(shape)
        if shape.element.tag.endswith("}pic"):
            if may_hold_text((shape.width or 0) / EMU_PER_INCH, (shape.height or 0) / EMU_PER_INCH):
                self.left_out["large picture"] += 1
            return ""
        return text_in(shape.element)

    def _frame(self, frame: Any) -> str:
        if frame.has_table:
            return grid.tabulate(self._file, [_cells(row) for row in frame.element.iterfind(".//{*}tr")])
        if frame.has_chart:
            return chart_text(self._file, frame.chart.element)
        diagram = frame.element.find(".//{*}relIds")
        if diagram is not None:
            return text_in(parse_xml(frame.part.related_part(diagram.get(_DIAGRAM_DATA)).blob))
        self.left_out["embedded object"] += 1
        return ""


def _cells(row: Any) -> list[Cell]:
    cells = []
    for column, cell in enumerate(row.iterfind("{*}tc")):
        is_covered = cell.get("hMerge") in _ON or cell.get("vMerge") in _ON
        cells.append(Cell(column, "" if is_covered else grid.one_line(text_in(cell))))
    return cells


def _notes(slide: Any) -> str:
    placeholder = slide.notes_slide.notes_placeholder if slide.has_notes_slide else None
    return "" if placeholder is None else text_in(placeholder.element)


def _is_title(shape: Any) -> bool:
    return bool(shape.is_placeholder and shape.placeholder_format.type in _TITLES)


def _is_hidden(shape: Any) -> bool:
    properties = shape.element.find("*/{*}cNvPr")
    return properties is not None and properties.get("hidden") in _ON
