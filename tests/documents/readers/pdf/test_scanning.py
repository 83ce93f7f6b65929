import io
import pickle

import pytest
from PIL import Image, ImageDraw

from axar import Document
from axar.documents import _ocr
from axar.documents._readers.pdf import pages
from axar.documents._words import Scan, Word
from axar.errors import InputError
from tests.support.pdfs import Pdf, as_hex, placed, stream, text
from tests.support.shared import DATA

BODY = "".join(text(50, 600 - 12 * line, "Some words of the body, in a line that is long enough") for line in range(20))
SCAN = placed("Writing", 0, 0, 600, 800)
FOOTER = placed("Writing", 60, 40, 300, 80)


class StandIn:
    """An OCR engine that finds one word in the middle of each picture."""

    def __init__(self, *words):
        self.words = words or [Word("scanned", 0.4, 0.45, 0.6, 0.55, 0.9)]
        self.sizes = []

    def __call__(self, png):
        self.sizes.append(Image.open(io.BytesIO(png)).size)
        return self.words


def with_pictures(*contents, font="Arial"):
    writing = Image.new("L", (300, 80), "white")
    ImageDraw.Draw(writing).text((10, 30), "IBAN NL58 RABO 0198 7232 02", font_size=16)
    pdf = Pdf()
    pdf.picture("Writing", writing)
    pdf.picture("Gradient", Image.linear_gradient("L"))
    pdf.drawings += f" /Nested {pdf.add(stream(FOOTER, '/Subtype /Form /BBox [0 0 600 800] /Matrix [1 0 0 1 60 0]'))}"
    descendant = f"<< /Subtype /CIDFontType2 /BaseFont /{font} /CIDSystemInfo << /Ordering (Identity) >> /DW 600 >>"
    pdf.fonts += (
        f" /Unmapped << /Subtype /Type0 /BaseFont /{font} /Encoding /Identity-H /DescendantFonts [{descendant}] >>"
    )
    for content in contents:
        pdf.page(content)
    return bytes(pdf)


def garbled(x, y, string):
    """As the numbers of its glyphs in Arial."""
    return f"BT /Unmapped 10 Tf {x} {y} Td <{''.join(f'{ord(letter) - 29:04x}' for letter in string)}> Tj ET\n"


def read(data, reader=None, ocr="auto"):
    return Document.from_bytes(data, "a.pdf", reader=reader, ocr=ocr)


def test_only_the_pages_with_no_text_layer_are_scanned():
    reader = StandIn()
    document = read(with_pictures(text(50, 700, "Printed"), SCAN, ""), reader)
    assert document.pages == ["Printed", "scanned", ""]
    assert (reader.sizes, document.warnings) == ([(1755, 2340)], ("a.pdf: no text on page 3.",))


def test_always_reads_each_page_by_ocr_alone():
    assert read(with_pictures(BODY, SCAN), StandIn(), "always").pages == ["scanned", "scanned"]


@pytest.mark.parametrize(("content", "left"), [(FOOTER, 0.3), ("1 0 0 1 60 0 cm /Nested Do", 0.5)])
def test_the_words_of_a_picture_take_their_place_on_the_page(content, left):
    document = read(with_pictures(BODY + text(50, 20, "Page 1") + content), StandIn())
    assert document.text.endswith("long enough\nscanned\nPage 1")
    start = document.text.index("scanned")
    [box] = document.span(start, start + 7).boxes
    assert (box.left, box.top, box.right, box.bottom) == pytest.approx((left, 0.895, left + 0.1, 0.905), abs=0.001)


def test_a_picture_on_each_page_is_scanned_once():
    reader = StandIn()
    document = read(with_pictures(*[BODY + FOOTER] * 3), reader)
    assert (document.text.count("scanned"), len(reader.sizes)) == (3, 1)


def test_a_picture_in_strips_is_scanned_as_one():
    reader = StandIn()
    read(with_pictures(BODY + "".join(placed("Writing", 60, y, 300, 40) for y in (120, 80, 40))), reader)
    assert reader.sizes == [(1250, 500)]


@pytest.mark.parametrize(
    "content",
    [
        BODY + placed("Writing", 50, 100, 30, 30),
        BODY + placed("Writing", 50, 720, 150, 40),
        BODY + placed("Gradient", 50, 50, 300, 200),
        SCAN + BODY,
        SCAN + text(50, 400, "IBAN NL58", style="3 Tr"),
    ],
    ids=["icon", "logo", "no strokes", "background", "layer from OCR"],
)
def test_what_needs_no_ocr_gets_none_and_no_warning(content):
    reader = StandIn()
    assert read(with_pictures(content), reader).warnings == ()
    assert reader.sizes == []


def test_a_scan_with_a_stamp_is_scanned_and_has_the_stamp_once():
    reader = StandIn(Word("scanned", 0.1, 0.1, 0.2, 0.11, 0.9), Word("ABC-OOl", 0.083, 0.965, 0.15, 0.977, 0.9))
    assert read(with_pictures(SCAN + text(50, 20, "ABC-001")), reader).text == "scanned\nABC-001"


@pytest.mark.parametrize("string", ["Total due", "Total", "1250"])
def test_a_garbled_font_is_scanned_and_the_other_fonts_are_kept(string):
    data = with_pictures(text(60, 700, "Printed") + garbled(300, 700, string))
    reader = StandIn(Word("Pr1nted", 0.1, 0.114, 0.152, 0.127, 0.9), Word(string, 0.5, 0.114, 0.58, 0.127, 0.9))
    assert read(data, reader).text == f"Printed\t{string}"
    document = read(data, ocr="never")
    assert document.text == "Printed"
    assert "garbled font on page 1 is left out" in document.warnings[0]


def test_a_font_whose_codes_only_count_its_glyphs_is_garbled_as_a_whole():
    pdf = Pdf()
    pdf.fonts += " /Subset << /Subtype /TrueType /BaseFont /BAAAAA+Serif >>"
    pdf.page(text(50, 700, "Printed") + text(50, 600, r"\1\2\3\4 \5\6\7 !#$ %&", font="Subset"))
    assert read(bytes(pdf), ocr="never").text == "Printed"


def test_a_ligature_with_no_meaning_is_filled_in_by_ocr():
    data = with_pictures(text(60, 700, r"The o\1ce is open on all working days"))
    assert read(data, ocr="never").text.startswith("The o\ufffdce is")
    assert read(data, StandIn(Word("office", 0.13, 0.114, 0.16, 0.127, 0.9))).text.startswith("The office is")


def test_a_text_layer_from_tesseract_is_read_in_any_script():
    content = f"BT /Unmapped 10 Tf 3 Tr 50 700 Td <{as_hex('Итого €9.00')}> Tj ET"
    document = read(with_pictures(SCAN + content, font="GlyphLessFont"), ocr="never")
    assert (document.text, document.warnings) == ("Итого €9.00", ())


def test_a_bullet_with_no_meaning_needs_no_ocr():
    document = read(with_pictures(garbled(50, 700, "x") + text(70, 700, "Printed")), ocr="never")
    assert (document.text, document.warnings) == ("Printed", ())


def test_text_drawn_as_outlines_is_scanned():
    strokes = "".join(f"{50 + 4 * n} 700 2 9 re f " for n in range(30))
    assert read(with_pictures(strokes), StandIn()).text == "scanned"


def test_a_sideways_scan_gives_an_upright_picture(monkeypatch):
    scan = Scan([Word("scanned", 0.1, 0.2, 0.3, 0.25, 0.9)], turn=90, aspect=4 / 3)
    monkeypatch.setattr(pages, "scan_all", lambda source, pictures: [scan])
    document = pickle.loads(pickle.dumps(read(with_pictures(SCAN), StandIn())))
    [box] = document.span(0, 7).boxes
    assert (box.left, box.top, box.right, box.bottom) == (0.1, 0.2, 0.3, 0.25)
    assert Image.open(io.BytesIO(document.image(1))).size == (2340, 1755)


def test_without_ocr_what_is_left_out_is_named(monkeypatch):
    monkeypatch.setattr(_ocr, "is_available", lambda reader: False)
    scans, pictures = read(with_pictures(SCAN, BODY + FOOTER, SCAN, SCAN)).warnings
    assert scans.startswith("a.pdf: no text on page 1, 3-4, which may be a scan.")
    assert "on page 2 is left out" in pictures
    for data, mode in [(with_pictures(SCAN), "auto"), (with_pictures(BODY), "always")]:
        with pytest.raises(InputError, match=r"a.pdf: .*pip install .*\[ocr\]"):
            read(data, ocr=mode)


def test_never_does_not_call_the_reader():
    reader = StandIn()
    with pytest.raises(InputError, match='has no text layer.*ocr="auto"'):
        read(with_pictures(SCAN), reader, "never")
    assert reader.sizes == []


def test_the_iban_in_a_real_invoice_s_picture_is_read():
    pytest.importorskip("rapidocr")
    if not DATA.exists():
        pytest.skip("needs ../shared/data, which is not part of the project")
    assert "NL58RABO0198723202" in Document.load(DATA / "invoices" / "saeco.pdf").text
