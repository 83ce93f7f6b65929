import io
import re
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.drawing.image import Image
from openpyxl.styles import Font
from openpyxl.utils.datetime import MAC_EPOCH

from axar import Document
from axar.errors import InputError
from tests.support.office import picture, saved, with_part

SHEET = "xl/worksheets/sheet1.xml"
MOMENT = datetime(2025, 3, 4, 14, 5, 9)


def book_of(*rows):
    book = openpyxl.Workbook()
    book.active.title = "Costs"
    for row in rows:
        book.active.append(row)
    return book


def read(book, change=lambda xml: xml):
    return Document.from_bytes(with_part(saved(book), SHEET, change), "a.xlsx")


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (1e15, "General", "1000000000000000"),
        (-0.00001, "General", "-0.00001"),
        (12, "@", "12"),
        (True, "General", "TRUE"),
        (2.675, "0.00", "2.68"),
        (-0.001, "0.00", "0.00"),
        (7, "00000", "00007"),
        (123456789, "000-00-0000", "123-45-6789"),
        (5551234567, r"[<=9999999]###\-####;\(###\)\ ###\-####", "(555) 123-4567"),
        (0.075, "0.0%", "7.5%"),
        (-1234.5, '"$"#,##0.00', "-$1,234.50"),
        (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
        (-1234.5, "#,##0.00;[Red]#,##0.00", "-1,234.50"),
        (1234.5, r"#,##0.00\ [$€-407]", "1,234.50 €"),
        (1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$1,234.50"),
        (0, '_(* #,##0.00_);_(* \\(#,##0.00\\);_(* "-"??_);_(@_)', "-"),
        (1_250_000, '0.0,,"M"', "1.3M"),
        (2.5, '0.0# "kg"', "2.5 kg"),
        (1234.5, "#,##0.00 CHF", "1,234.50 CHF"),
        (-1234.5, "USD 0.00;USD -0.00", "USD -1234.50"),
        (1234.5, "Rs. #,##0.00", "Rs. 1,234.50"),
        (1234.5, "kr. #,##0.00", "kr. 1,234.50"),
        (3, "[Red]0 days", "3 days"),
        (2.5, "General km", "2.5 km"),
        (timedelta(seconds=65.5), "[s].00", "65.50"),
        (12345.678, "0.00E+00", "1.23E+04"),
        (1.75, "# ?/?", "1 3/4"),
        (date(2025, 3, 4), "mm-dd-yy", "2025-03-04"),
        (MOMENT, "m/d/yy h:mm", "2025-03-04 14:05"),
        (MOMENT, "dd.mm.yyyy", "04.03.2025"),
        (MOMENT, "ddd, d mmmm yy", "Tue, 4 March 25"),
        (MOMENT, "[$-F800]dddd, mmmm dd, yyyy", "2025-03-04"),
        (time(14, 5), "h:mm AM/PM", "2:05 PM"),
        (timedelta(hours=37, minutes=30), "[h]:mm", "37:30"),
        (timedelta(seconds=65.5), "mm:ss.0", "01:05.5"),
        (0, "d-mmm-yy", "0"),
        (1e12, "yyyy-mm-dd", "1000000000000"),
    ],
)
def test_a_cell_is_read_as_shown(value, number_format, text):
    book = book_of([value])
    book.active["A1"].number_format = number_format
    assert read(book).text == f"Sheet: Costs\n{text}"


def test_dates_that_count_from_1904():
    book = book_of([date(2025, 3, 4)])
    book.epoch = MAC_EPOCH
    assert read(book).text == "Sheet: Costs\n2025-03-04"


def test_cells_keep_their_columns_whatever_the_recorded_size():
    book = book_of(["Item", "Qty", "Sum"], ["Green\ntea\tbags", None, 5], [], [], ["Total", "covered", 5])
    merged = '</sheetData><mergeCells><mergeCell ref="A5:B5"/></mergeCells>'
    document = read(book, lambda xml: xml.replace("A1:C5", "A1").replace("</sheetData>", merged))
    assert document.text == "Sheet: Costs\nItem\tQty\tSum\nGreen tea bags\t\t5\n\nTotal\t\t5"
    assert document.warnings == ()


def test_marks_ticks_and_escaped_characters():
    marked = CellRichText("$250", TextBlock(InlineFont(vertAlign="superscript"), "1"))
    book = book_of([marked, "ü", "a_x000D_b_x0000__xD800_"])
    book.active["B1"].font = Font(name="Wingdings")
    assert read(book).text == "Sheet: Costs\n$250¹\t✓\ta b\ufffd"


def test_a_formula_gives_its_stored_value_or_a_warning():
    results = {"B1": "><f>A1*2</f><v>4</v>", "C1": ' t="str"><f>""</f><v></v>'}

    def store(xml):
        return re.sub(r'<c r="([BC]1)".*?</c>', lambda cell: f'<c r="{cell[1]}"{results[cell[1]]}</c>', xml)

    document = read(book_of([2, "=A1*2", '=""', "=A1*3", "end"]), store)
    assert document.text == "Sheet: Costs\n2\t4\t\tend"
    [warning] = document.warnings
    assert "formulas of 'Costs' have no stored value and were left empty: D1." in warning


@pytest.mark.parametrize(("asks_to_calculate", "text"), [(True, "2"), (False, "2\t0")])
def test_a_zero_that_was_never_calculated_is_no_value(asks_to_calculate, text):
    book = book_of([2, "=A1*3"])
    book.calculation.fullCalcOnLoad = asks_to_calculate or None
    document = read(book, lambda xml: re.sub("</f>.*?</c>", "</f><v>0</v></c>", xml))
    assert (document.text, bool(document.warnings)) == (f"Sheet: Costs\n{text}", asks_to_calculate)


def test_what_is_hidden_is_left_out_and_named():
    book = book_of(["Item", "Cost", "Margin", "Sum"], ["Old", 1, 1, 2], ["Tea", 3, 2, 5])
    book.active.row_dimensions[2].hidden = True
    book.active.column_dimensions.group("B", "C", hidden=True)
    book.create_sheet("Secret").append(["x"])
    book["Secret"].sheet_state = "hidden"
    book.create_sheet("Notes").append(["Paid"])
    document = read(book)
    assert document.text == "Sheet: Costs\nItem\tSum\nTea\t5\n\nSheet: Notes\nPaid"
    assert [warning.split(". ")[0] for warning in document.warnings] == [
        "a.xlsx: hidden rows of 'Costs' left out: 2",
        "a.xlsx: hidden columns of 'Costs' left out: B, C",
        "a.xlsx: hidden sheets left out: 'Secret'",
    ]


def test_far_cells_and_huge_merges_take_no_room():
    far = '<row r="2000000000"><c r="XFD2000000000"><v>9</v></c></row></sheetData>'
    merged = '<mergeCells><mergeCell ref="A1:XFC1048576"/></mergeCells>'
    assert read(book_of(["a"]), lambda xml: xml.replace("</sheetData>", far + merged)).text == "Sheet: Costs\na\n\n\t9"


def test_text_that_grows_out_of_proportion_is_refused(monkeypatch):
    book = book_of()
    for number in range(1, 1001):
        book.active.cell(number, number, 1)
    monkeypatch.setattr("axar.documents._limits.MAX_UNPACKED_BYTES", 300_000)
    with pytest.raises(InputError, match="a.xlsx: is too large"):
        read(book)


@pytest.mark.parametrize(("pixels", "warnings"), [(100, 0), (600, 1)])
def test_a_large_picture_is_named_and_a_logo_is_not(pixels, warnings):
    book = book_of(["a"])
    book.active.add_image(Image(io.BytesIO(picture(pixels, pixels))), "B2")
    assert ["1 large picture" in warning for warning in read(book).warnings] == [True] * warnings
