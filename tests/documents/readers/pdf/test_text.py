import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image, ImageOps

from axar import Document
from tests.support.pdfs import Pdf, one_page, text
from tests.support.shared import DATA

INVOICE = text(50, 700, "Invoice 17") + text(50, 680, "Total due") + text(300, 680, "9.00")


def read(data):
    return Document.from_bytes(bytes(data), "a.pdf", ocr="never")


def real(name):
    if not DATA.exists():
        pytest.skip("needs ../shared/data, which is not part of the project")
    return Document.load(DATA / name, ocr="never")


def box_of(document, words):
    start = document.text.index(words)
    [box] = document.span(start, start + len(words)).boxes
    return box


def test_text_is_read_by_its_place_and_not_in_the_order_of_drawing():
    content = text(400, 700, "29.99") + text(300, 700, "5.00") + text(50, 720, "Heading") + text(50, 700, "Total")
    assert read(one_page(content)).text == "Heading\nTotal\t5.00\t29.99"


def test_a_word_has_its_box():
    box = box_of(read(one_page(INVOICE)), "9.00")
    assert (box.left, box.right) == pytest.approx((300 / 600, 319.5 / 600), abs=0.001)
    assert 108 / 800 < box.top < 113 / 800 < 120 / 800 < box.bottom < 124 / 800


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("matrix", ["1 0 0 1 0 0", "0 1 -1 0 800 0", "-1 0 0 -1 800 800", "0 -1 1 0 0 800"])
def test_a_turned_and_cropped_page_is_upright_with_its_boxes_on_the_ink(rotate, matrix):
    entries = f"/MediaBox [0 0 800 800] /CropBox [20 30 790 760] /Rotate {rotate}"
    document = read(one_page(f"{matrix} cm {INVOICE}", entries))
    assert document.text == "Invoice 17\nTotal due\t9.00"
    image = Image.open(io.BytesIO(document.image(1)))
    left, top, right, bottom = ImageOps.invert(image).getbbox()
    first, last = box_of(document, "Invoice"), box_of(document, "9.00")
    ink = (left / image.width, top / image.height, right / image.width, bottom / image.height)
    assert (first.left, first.top, last.right, last.bottom) == pytest.approx(ink, abs=0.005)


@pytest.mark.parametrize("sine", [-0.07, 0.07])
def test_a_text_layer_that_slopes_keeps_its_rows_and_its_digits(sine):
    rows = text(50, 600, "Account") + text(400, 600, "123456789012345")
    rows += text(50, 586, "Total") + text(400, 586, "1,250,000.00")
    document = read(one_page(f"1 {sine} {-sine} 1 0 0 cm {rows}"))
    assert document.text == "Account\t123456789012345\nTotal\t1,250,000.00"


def test_text_that_is_turned_twice_is_upright():
    assert read(one_page("BT /F1 -10 Tf -1 0 0 -1 50 700 Tm (Total due 9.00) Tj ET")).text == "Total due 9.00"


def test_a_note_up_the_margin_and_a_watermark_come_last():
    margin = text(0, 0, "Copy 2", style="0 1 -1 0 20 670 Tm")
    watermark = text(0, 0, "DRAFT", size=40, style="0.7 0.7 -0.7 0.7 100 650 Tm")
    document = read(one_page(margin + watermark + INVOICE))
    assert document.text == "Invoice 17\nTotal due\t9.00\nCopy 2\nDRAFT"
    assert box_of(document, "Copy").right < 25 / 600


def test_sideways_headings_keep_their_columns():
    headings = "".join(
        text(0, 0, name, style=f"0 1 -1 0 {x} 700 Tm") for x, name in [(208, "First try"), (238, "Last")]
    )
    rows = text(50, 680, "Ann Smith") + text(200, 680, "1") + text(230, 680, "2")
    rows += text(50, 665, "Bob Jones") + text(230, 665, "3")
    assert read(one_page(headings + rows)).text == "\tFirst try\tLast\nAnn Smith\t1\t2\nBob Jones\t\t3"


def test_text_outside_the_page_is_left_out():
    content = INVOICE + text(700, 700, "beside") + text(50, 20, "cropped")
    assert read(one_page(content, "/CropBox [0 100 600 800]")).text == "Invoice 17\nTotal due\t9.00"


@pytest.mark.parametrize(
    "content",
    [
        "".join(text(50 + shift, 700 + shift, "Total 1100") for shift in (0, 0.2, 0.4, 0.6)),
        text(50, 700, "Total 1100")
        + "".join(text(50, 600 - 20 * n, " ") for n in range(9))
        + text(51, 699, "Total 1100"),
        "BT /F1 10 Tf 50 700 Td [(Total 1) 530 (1) 26 (1) 530 (1) 26 (0) 530 (0) 26 (0) 530 (0)] TJ ET",
    ],
    ids=["lines", "shadow", "characters"],
)
def test_what_is_printed_twice_for_bold_type_is_read_once(content):
    assert read(one_page(content)).text == "Total 1100"


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("($250) Tj /F1 6 Tf 4 Ts (1) Tj", "$250¹"),
        ("($250) Tj 4 Ts (1) Tj", "$250¹"),
        ("($250) Tj /F1 8 Tf 2 Ts (1) Tj", "$250¹"),
        ("($250) Tj /F1 6 Tf 25 4 Td (12) Tj", "$250 ¹²"),
        ("(9.50) Tj /F1 6 Tf 4 Ts (2,3) Tj /F1 10 Tf 0 Ts ( each) Tj", "9.50²,³ each"),
        ("/F1 6 Tf 4 Ts (1) Tj /F1 10 Tf 0 Ts (250) Tj", "¹250"),
        ("(10) Tj /F1 6 Tf 4 Ts (th) Tj", "10th"),
        ("(19.) Tj /F1 6 Tf (99) Tj", "19.99"),
    ],
)
def test_a_raised_digit_is_no_part_of_a_number(shown, expected):
    assert read(one_page(f"BT /F1 10 Tf 50 700 Td {shown} ET")).text == expected


@pytest.mark.parametrize(("x", "value"), [(72, "41"), (69, "1250.00")])
def test_a_value_that_sits_a_little_high_beside_its_label_is_no_superscript(x, value):
    content = text(50, 700, "Age:", size=9) + text(x, 703, value, size=7)
    assert read(one_page(content)).text.endswith(value)


def test_the_boxes_of_wingdings_tell_yes_from_no():
    pdf = Pdf()
    pdf.fonts += " /Boxes << /Subtype /TrueType /BaseFont /Wingdings-Regular /Encoding /WinAnsiEncoding >>"
    content = text(50, 700, "ý", font="Boxes") + text(62, 700, "Yes") + text(50, 680, "¨", font="Boxes")
    assert read(pdf.page(content + text(62, 680, "No"))).text.split() == ["☒", "Yes", "☐", "No"]


def test_cells_that_only_character_spacing_parts_are_not_glued():
    assert read(one_page("BT /F1 10 Tf 50 700 Td (1) Tj 30 Tc (23) Tj 0 Tc ET")).text == "12\t3"


def test_spaced_letters_are_one_word():
    assert read(one_page(text(50, 700, "INVOICE", style="3 Tc"))).text == "INVOICE"


def test_rules_made_of_characters_are_gaps():
    content = text(50, 700, "Name: ____________ Age: ______") + text(90, 701, "Ann") + text(180, 701, "41")
    assert read(one_page(content + text(50, 600, "Total..........12"))).text.split() == [
        "Name:",
        "Ann",
        "Age:",
        "41",
        "Total",
        "12",
    ]


def test_a_hyphen_at_the_end_of_a_line_is_kept():
    assert read(one_page(text(50, 700, "an ef-") + text(50, 688, "ficient way"))).text == "an ef-\nficient way"


@pytest.mark.parametrize(
    ("meaning", "expected"),
    [("ﬁ", "afib"), ("ffi", "affib"), ("😀", "a😀b"), ("\ud83d", "a\ufffdb"), ("\xad", "a-b"), ("한", "a한b")],
    ids=ascii,
)
def test_special_characters_keep_the_boxes_after_them_in_place(meaning, expected):
    pdf = Pdf()
    pdf.font("Odd", {"X": meaning})
    document = read(pdf.page(text(50, 700, "aXb", font="Odd") + text(300, 700, "9.00")))
    assert document.text == f"{expected}\t9.00"
    assert box_of(document, "9.00").left == pytest.approx(0.5, abs=0.001)


def test_an_accent_over_a_letter_joins_it():
    assert read(one_page("BT /F1 10 Tf 50 700 Td [(M) -110 (¨) 443 (uller)] TJ ET")).text == "Müller"


def test_hebrew_is_in_the_order_of_typing():
    pdf = Pdf()
    pdf.font("Hebrew", dict(zip("abcdefg", "שלוםמחי", strict=True)))
    content = text(400, 700, "12.50 dcba", font="Hebrew") + text(100, 700, "gfe", font="Hebrew")
    assert read(pdf.page(content)).text == "שלום 12.50\tמחי"


def test_a_huge_page_is_drawn_within_the_limit():
    document = read(one_page(INVOICE, "/MediaBox [0 0 14400 14400]"))
    assert Image.open(io.BytesIO(document.image(1))).size == (2340, 2340)


def test_files_are_read_and_drawn_from_many_threads():
    def read_and_draw(number):
        document = read(one_page(text(50, 700, f"Invoice {number}")))
        return document.text, document._pictures()[1].draw(80).size

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read_and_draw, range(200))) == [(f"Invoice {n}", (60, 80)) for n in range(200)]


def test_each_row_of_a_long_report_is_a_line():
    lines = real("documents/ca-warn-report.pdf").text.splitlines()
    rows = json.loads((DATA / "documents/ca-warn-report.rows.json").read_text(encoding="utf-8"))
    expected = ["\t".join(value for name, value in row.items() if name != "page") for row in rows]
    assert [line for line in lines if line[2:3] == "/" and "\t" in line] == expected


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("invoices/free_fiber.pdf", "\t24.99\t5.00\t29.99\nTVA 20%"),
        ("invoices/AzureInterior.pdf", "Luxury Truffles\t15.00 g\t10.00\t0.00\t\t$ 150.00"),
        (
            "invoices/NetpresseInvoice.pdf",
            "Désignation\tNombre\tP.U. HT\tMontant HT\nle-tout-lyon.fr du 06/12/2022\t\t\t45",
        ),
        ("invoices/QualityHosting.pdf", "7\t1\tSmall Business StandardExchange 2010\t\t3,89\t3,89\n\t\tGrundgebühr"),
        ("invoices/coolblue1.pdf", "Pino Bluebird\nSessamestreet 32\n1025 RX Amsterdam"),
        ("documents/senate-expenditures.pdf", "\n\t\tBAIN, J MATTHEW\t\t\tDISTRICT DIRECTOR\t37,499.96\n"),
        ("documents/nics-background-checks-2015-11.pdf", "\t18\t9\t1\t\t\t0\t0\t0\t0\t0\t0\t7,095\nArizona"),
        ("documents/issue-842-example.pdf", "CO.,LTD.\n2011 年年度报告\n股票代码：300218\n"),
        ("documents/multi-column-2p.pdf", "Retrieval in open-domain QA is usually imple-\nmented using TF-IDF"),
        ("documents/korean-text-with-tables.pdf", "\n주유\t모든 주유소\n온라인쇼핑몰\t"),
        ("documents/right_to_left_01.pdf", "تحسين الإنتاجية وحل المشكلات من خلال البرمجة بلغة R و"),
    ],
    ids=lambda value: value if value.endswith(".pdf") else "",
)
def test_real_files_read_as_printed(name, printed):
    assert printed in real(name).text
