import io

import docx
import pytest
from docx.shared import Inches

from axar import Document
from axar.errors import InputError
from tests.support.office import picture, saved, word
from tests.support.shared import DATA

RAISED = '<w:vertAlign w:val="superscript"/>'
BOOKMARK = '<w:bookmarkStart w:id="1" w:name="b"/>'


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def p(*content):
    return "<w:p>" + "".join(piece if piece.startswith("<") else run(piece) for piece in content) + "</w:p>"


def cell(content, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{content if content.startswith('<') else p(content)}</w:tc>"


def spanning(columns, text):
    return cell(text, f'<w:gridSpan w:val="{columns}"/>')


def row(*cells):
    return "<w:tr>" + "".join(one if one.startswith("<") else cell(one) for one in cells) + "</w:tr>"


def table(*rows, widths=()):
    columns = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    return f"<w:tbl><w:tblPr/><w:tblGrid>{columns}</w:tblGrid>{''.join(rows)}</w:tbl>"


def control(content, settings=""):
    return f"<w:sdt><w:sdtPr>{settings}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def field(settings):
    return f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{settings}</w:ffData></w:fldChar></w:r>'


def symbol(font, code):
    return f'<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>'


def read(body, styles=""):
    return Document.from_bytes(word(body, styles), "a.docx")


HEAD = row("Item", "Qty", "Sum")
ENTRIES = '<w:listEntry w:val="Net 30"/><w:listEntry w:val="Net 60"/>'

# Stored results are found by these exact texts, which the first release gave.
AS_RELEASED = {
    "lined up": (p("$", run("25", '<w:position w:val="8"/>')), "$25"),
    "ordinal": (p("1", run("st", RAISED), " May"), "1st May"),
    "start of a note": (p(run("1", RAISED), " Before tax"), "1 Before tax"),
    "mark in brackets": (p("$250", run("(1)", RAISED)), "$250(1)"),
    "formula": (p("H", run("2", '<w:vertAlign w:val="subscript"/>'), "O"), "H2O"),
    "automatic note": (p("$250", '<w:r><w:footnoteReference w:id="1"/></w:r>'), "$250"),
    "empty paragraphs": (p("a") + "<w:p/>" * 3 + p("b"), "a\n\n\n\nb"),
    "empty cells": (table(HEAD, row("Tea", "", ""), row("", "", "5")), "Item\tQty\tSum\nTea\t\t\n\t\t5"),
    "span at the end": (
        table(HEAD, row("Tea", spanning(2, "free")), HEAD),
        "Item\tQty\tSum\nTea\tfree\nItem\tQty\tSum",
    ),
    "same spans": (table(row(spanning(2, "a"), "b"), row(spanning(2, "c"), "d")), "a\tb\nc\td"),
    "uneven border": (
        table(row("a", spanning(2, "b")), row(spanning(2, "c"), "d"), widths=(3000, 40, 3000)),
        "a\tb\nc\td",
    ),
    "bookmark at the end": (table(row("a", "b", BOOKMARK), row("c", "d")), "a\tb\t\nc\td"),
    "frame": (table(row(cell(p("a") + p("b")))), "a\nb"),
    "table in a frame": (table(row(cell(table(HEAD, HEAD) + p()))), "Item\tQty\tSum\nItem\tQty\tSum"),
    "control around a cell": (table(HEAD, row("Tea", control(cell("1")), "5")), "Item\tQty\tSum\nTea\t1\t5"),
    "drawn check box": (p(control(run("☒"), "<w14:checkbox/>"), " Yes"), "☒ Yes"),
    "ornament": (p(symbol("Wingdings", "F028"), "555"), "555"),
}

MENDED = {
    "footnote mark": (p("$250", run("1", RAISED), " due"), "$250¹ due"),
    "mark in two runs": (p("250", run("1", RAISED), run("2", RAISED)), "250¹²"),
    "mark in front": (p(run("1", RAISED), "250"), "¹250"),
    "letter mark": (p("250", run("b", RAISED)), "250[b]"),
    "moved up": (p("250", run("1", '<w:position w:val="8"/>')), "250¹"),
    "alignment tab": (p("12", '<w:r><w:ptab w:alignment="right"/></w:r>', "34.00"), "12\t34.00"),
    "text box": (p("12", f"<w:r><w:pict><w:txbxContent>{p('34')}</w:txbxContent></w:pict></w:r>"), "12\n34"),
    "wingdings": (p(symbol("Wingdings", "F0FE"), "Yes", symbol("Wingdings", "F0A8"), "No"), "☑Yes☐No"),
    "wingdings 2": (p(symbol("Wingdings 2", "F052"), symbol("Wingdings 2", "F0A3")), "☑☐"),
    "typed tick": (p(run("ü", '<w:rFonts w:ascii="Wingdings"/>'), " ü"), "✓ ü"),
    "minus": (p(symbol("Symbol", "F02D"), "5", symbol("Symbol", "F0B1"), "1"), "-5±1"),
    "old check boxes": (
        p(
            field("<w:checkBox><w:default w:val='0'/><w:checked/></w:checkBox>"),
            field("<w:checkBox><w:default w:val='1'/><w:checked w:val='0'/></w:checkBox>"),
            field("<w:checkBox><w:default w:val='1'/></w:checkBox>"),
        ),
        "☒☐☒",
    ),
    "old drop-down": (p(field(f"<w:ddList><w:result w:val='1'/>{ENTRIES}</w:ddList>")), "Net 60"),
    "untouched drop-down": (p(field(f"<w:ddList>{ENTRIES}</w:ddList>")), "Net 30"),
    "box in an unknown font": (
        p(control(symbol("Dings", "F041"), '<w14:checkbox><w14:checked w14:val="1"/></w14:checkbox>'), " Yes"),
        "☒ Yes",
    ),
    "fraction": (p("<m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>2</m:t></m:den></m:f>"), "1/2"),
    "endless gap": (p("a") + "<w:p/>" * 20_000 + p("b"), "a\n\nb"),
}

ROWS = {
    "span": (row(spanning(2, "Total"), "5"), "Total\t\t5"),
    "huge span": (row("Total", spanning(2_000_000_000, "1")) + row(spanning(2, "a"), "5"), "Total\t1\na\t\t5"),
    "late start": (row('<w:trPr><w:gridBefore w:val="2"/></w:trPr>', "5"), "\t\t5"),
    "bookmark": (row("Tea", BOOKMARK, "1", "5"), "Tea\t1\t5"),
    "own borders": (row("<w:tblPrEx/>", "Tea", "1", "5"), "Tea\t1\t5"),
    "control around cells": (row(control(cell("Tea") + cell("1")), "5"), "Tea\t1\t5"),
    "control around a row": (control(row(spanning(2, "Total"), "5")), "Total\t\t5"),
    "merged down": (row(cell("", "<w:gridSpan w:val='2'/><w:vMerge/>"), "5"), "\t\t5"),
    "paragraphs": (row("Tea", cell(p("1") + p("box")), "5"), "Tea\t1 box\t5"),
    "tab": (row(cell(p("Tea", "<w:r><w:tab/></w:r>", "green")), "1", "5"), "Tea green\t1\t5"),
}


@pytest.mark.parametrize(("body", "text"), [*AS_RELEASED.values(), *MENDED.values()], ids=[*AS_RELEASED, *MENDED])
def test_text_is_read_as_shown(body, text):
    document = read(body)
    assert (document.text, document.warnings) == (text, ())


@pytest.mark.parametrize(("rows", "text"), ROWS.values(), ids=ROWS)
def test_a_cell_stands_under_its_heading(rows, text):
    assert read(table(HEAD, rows)).text == f"Item\tQty\tSum\n{text}"


def test_a_table_in_a_cell_keeps_its_rows_and_shifts_no_other_cell():
    inner = cell(table(row("a", "b"), row("", "d")) + p())
    assert read(table(HEAD, row("Tea", inner, "5"))).text == "Item\tQty\t\tSum\nTea\ta\tb\t5\n\t\td"


def test_styles_raise_and_hide_text():
    styles = (
        f'<w:style w:styleId="Up"><w:rPr>{RAISED}</w:rPr></w:style>'
        '<w:style w:styleId="Mark"><w:basedOn w:val="Up"/></w:style>'
        '<w:style w:styleId="Secret"><w:basedOn w:val="Secret"/><w:rPr><w:vanish/></w:rPr></w:style>'
    )
    marked = p("250", run("9", "<w:vanish/>"), run("1", '<w:rStyle w:val="Mark"/>'))
    secret = p('<w:pPr><w:pStyle w:val="Secret"/></w:pPr>', "cost 100", run("net", '<w:vanish w:val="0"/>'))
    document = read(marked + secret, styles)
    assert document.text == "250¹\nnet"
    assert document.warnings == ("a.docx: hidden text was left out. Unhide it to have it read.",)


@pytest.mark.parametrize(("inches", "warnings"), [(1.5, 0), (5, 1)])
def test_a_large_picture_is_named_and_a_logo_is_not(inches, warnings):
    document = docx.Document()
    document.add_paragraph("Receipt")
    document.add_picture(io.BytesIO(picture(10, 10)), width=Inches(inches))
    found = Document.from_bytes(saved(document), "a.docx").warnings
    assert ["not read: 1 large picture" in warning for warning in found] == [True] * warnings


def test_what_is_embedded_is_named():
    document = read(p("Yes", "<w:r><w:object><w:control/></w:object></w:r>") + "<w:altChunk/>" * 2)
    assert "not read: 1 ActiveX control, 2 embedded documents." in document.warnings[0]


def test_too_many_paragraphs_are_refused(monkeypatch):
    monkeypatch.setattr("axar.documents._limits.MAX_ELEMENTS", 50_000)
    with pytest.raises(InputError, match="a.docx: is too large: .* 50,000 elements"):
        read(p("a") + "<w:p/>" * 50_000)


def test_a_real_table_with_spans():
    file = DATA / "documents" / "word_tables.docx"
    if not file.exists():
        pytest.skip("needs ../shared/data/documents, which is not part of the project")
    text = Document.load(file).text
    assert "Header 0.3\nCell 1.0\tMerged Cell 1.1 1.2\t\tCell 1.3\n" in text
    assert "Header 0.0\tHeader 0.1\n\tCell 1.1\n" in text
