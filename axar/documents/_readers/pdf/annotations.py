"""What was filled in on a page: the fields of a form, and text that was typed onto it."""

from __future__ import annotations

import ctypes
import re
import textwrap
from collections.abc import Iterator

from axar.documents._readers.common.symbols import CHECKED, UNCHECKED, check_box
from axar.documents._readers.pdf.frames import WHOLE_PAGE, Area, Frame
from axar.documents._readers.pdf.pdfium import Handle, api, closing, string
from axar.documents._words import Word

_NOT_SHOWN = api.FPDF_ANNOT_FLAG_HIDDEN | api.FPDF_ANNOT_FLAG_NOVIEW
_CHOICES = (api.FPDF_FORMFIELD_COMBOBOX, api.FPDF_FORMFIELD_LISTBOX)
_SWITCHES = (api.FPDF_FORMFIELD_CHECKBOX, api.FPDF_FORMFIELD_RADIOBUTTON)
# The flag of a field that has a little box for each character.
_COMB = 1 << 24
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f]")

# PDFium does not tell where in its field a value is drawn, so that is estimated from the size of the font.
_USUAL_POINTS = 10.0
_LINE_HEIGHT = 1.15
_LETTER_WIDTH = 0.55


def filled_in(page: Handle, form: Handle, frame: Frame, turn: int) -> list[Word]:
    """In fractions of the page as it is shown, and then turned by `turn`."""
    words: list[Word] = []
    for index in range(api.FPDFPage_GetAnnotCount(page)):
        handle = api.FPDFPage_GetAnnot(page, index)
        # Editors leave a null in the list where an annotation was deleted.
        if handle:
            with closing(handle, api.FPDFPage_CloseAnnot) as annotation:
                words += _words_of(annotation, form, frame, turn)
    return words


def _words_of(annotation: Handle, form: Handle, frame: Frame, turn: int) -> Iterator[Word]:
    text = _CONTROL.sub("", _text_of(annotation, form)).strip()
    box = api.FS_RECTF()
    if not text or api.FPDFAnnot_GetFlags(annotation) & _NOT_SHOWN or not api.FPDFAnnot_GetRect(annotation, box):
        return
    area = frame.shown(box.left, box.top, box.right, box.bottom).turned(turn)
    if not area.size or not WHOLE_PAGE.holds_middle_of(area):
        return
    if text in (CHECKED, UNCHECKED):
        yield Word(text, *area)
        return

    number = ctypes.c_float()
    has_size = api.FPDFAnnot_GetFontSize(form, annotation, number) and number.value > 0
    points = number.value if has_size else _USUAL_POINTS
    # 0 is left, 1 is centred and 2 is right.
    alignment = number.value if api.FPDFAnnot_GetNumberValue(annotation, b"Q", number) else 0
    page_width, page_height = frame.size(turn)
    letter_width = _LETTER_WIDTH * points / page_width
    flags = max(0, api.FPDFAnnot_GetFormFieldFlags(form, annotation))
    if flags & _COMB:
        letter_width = (area.right - area.left) / len(text)
    yield from _placed(text, area, letter_width, _LINE_HEIGHT * points / page_height, min(max(alignment, 0), 2) / 2)


def _text_of(annotation: Handle, form: Handle) -> str:
    subtype = api.FPDFAnnot_GetSubtype(annotation)
    if subtype == api.FPDF_ANNOT_FREETEXT:
        return string(api.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if subtype != api.FPDF_ANNOT_WIDGET:
        return ""
    kind = api.FPDFAnnot_GetFormFieldType(form, annotation)
    if kind in _SWITCHES:
        return check_box(_is_ticked(annotation))
    if kind in _CHOICES:
        return _chosen(annotation, form) or string(api.FPDFAnnot_GetFormFieldValue, form, annotation)
    is_secret = api.FPDFAnnot_GetFormFieldFlags(form, annotation) & api.FPDF_FORMFLAG_TEXT_PASSWORD
    if kind == api.FPDF_FORMFIELD_TEXTFIELD and not is_secret:
        return string(api.FPDFAnnot_GetFormFieldValue, form, annotation)
    return ""


def _is_ticked(annotation: Handle) -> bool:
    # The state is what a viewer shows. Some programs that fill in forms set only the value.
    names = (string(api.FPDFAnnot_GetStringValue, annotation, key) for key in (b"AS", b"V"))
    return any(name not in ("", "Off") for name in names)


def _chosen(annotation: Handle, form: Handle) -> str:
    """The labels of the chosen options. The field's value may be a code that nobody sees."""
    options = range(api.FPDFAnnot_GetOptionCount(form, annotation))
    chosen = [option for option in options if api.FPDFAnnot_IsOptionSelected(form, annotation, option)]
    return ", ".join(string(api.FPDFAnnot_GetOptionLabel, form, annotation, option) for option in chosen)


def _placed(text: str, area: Area, letter_width: float, line_height: float, alignment: float) -> Iterator[Word]:
    """The words of `text`, set into `area`. `alignment` is the share of a line's spare room that lies before it."""
    width = area.right - area.left
    height = area.bottom - area.top
    lines = [line for line in text.splitlines() if line.strip()]
    if height >= 2 * line_height:
        letters = max(1, int(width / letter_width))
        wrapper = textwrap.TextWrapper(letters, break_long_words=False, break_on_hyphens=False)
        lines = [part for line in lines for part in wrapper.wrap(line)]
    line_height = min(line_height, height / len(lines))
    is_centred = len(lines) == 1 and height < 3 * line_height
    top = area.top + (height - line_height) / 2 if is_centred else area.top
    for line in lines:
        step = min(letter_width, width / len(line))
        left = area.left + alignment * (width - step * len(line))
        yield Word(" ".join(line.split()), left, top, left + step * len(line), top + line_height)
        top += line_height
