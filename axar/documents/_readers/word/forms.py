"""Check boxes and drop-downs."""

from __future__ import annotations

from collections.abc import Iterable

from axar.documents._readers.common import symbols
from axar.documents._readers.common.superscripts import Run
from axar.documents._readers.word.markup import Element, W, is_on, number_of, value_of

_W14 = "{http://schemas.microsoft.com/office/word/2010/wordml}"


def content_control(control: Element, content: Iterable[Run]) -> Iterable[Run]:
    """A control holds the text that it shows, but a check box may be drawn with any character of any font."""
    box = control.find(f"{W}sdtPr/{_W14}checkbox")
    if box is None:
        return content
    runs = list(content)
    drawn = "".join(run.text for run in runs).strip()
    if drawn and drawn.isprintable():
        return runs
    state = box.find(_W14 + "checked")
    is_checked = state is not None and is_on(state.get(_W14 + "val", ""))
    line_ends = [run for run in runs if run.text.isspace()]
    return [Run(symbols.check_box(is_checked)), *line_ends]


def legacy_field(field: Element) -> str:
    """A check box or drop-down of the older kind, which has its answer in its settings and not in the text."""
    box = field.find(W + "checkBox")
    if box is not None:
        state = value_of(box, "checked")
        return symbols.check_box(is_on(value_of(box, "default") if state is None else state))
    drop_down = field.find(W + "ddList")
    if drop_down is None:
        return ""
    entries = [str(entry.get(W + "val", "")) for entry in drop_down.iterfind(W + "listEntry")]
    chosen = number_of(drop_down, "result", default=number_of(drop_down, "default", default=0))
    return entries[chosen] if chosen < len(entries) else ""
