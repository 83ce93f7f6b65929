import io

import pytest
from PIL import Image, ImageOps

from axar import Document
from tests.support.pdfs import HELVETICA, Pdf, as_hex, stream, text

PLACE = "/Rect [200 695 400 712]"


def filled(*fields, in_catalog=True):
    """A page with the label "Answer" and, beside it, widgets with these entries."""
    pdf = Pdf()
    tick = pdf.add(stream("0 0 9 9 re f", "/Subtype /Form /BBox [0 0 9 9]"))
    widgets = " ".join(
        pdf.add(f"<< /Type /Annot /Subtype /Widget /T (field{number}) {entries.replace('TICK', tick)} >>")
        for number, entries in enumerate(fields)
    )
    if in_catalog:
        pdf.catalog = f"/AcroForm << /Fields [{widgets}] /DA (/Helv 10 Tf) /DR << /Font << /Helv {HELVETICA} >> >> >>"
    pdf.page(text(50, 700, "Answer"), f"/Annots [null {widgets}]")
    return Document.from_bytes(bytes(pdf), "a.pdf", ocr="never")


@pytest.mark.parametrize("in_catalog", [True, False])
@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ("/FT /Tx /V (Ann Smith)", "Answer\tAnn Smith"),
        (f"/FT /Tx /V <feff{as_hex('Łódź 😀')}>", "Answer\tŁódź 😀"),
        ("/FT /Tx", "Answer"),
        ("/FT /Tx /V (hidden) /F 2", "Answer"),
        ("/FT /Tx /V (password) /Ff 8192", "Answer"),
        ("/FT /Btn /Ff 65536 /V (button)", "Answer"),
        ("/FT /Btn /V /Yes /AS /Yes /AP << /N << /Yes TICK >> >>", "Answer\t☒"),
        ("/FT /Btn /V /Off /AS /Off /AP << /N << /Yes TICK >> >>", "Answer\t☐"),
        ("/FT /Btn /V /Yes", "Answer\t☒"),
        ("/FT /Btn", "Answer\t☐"),
        ("/FT /Ch /Ff 131072 /Opt [[(de) (Germany)] [(fr) (France)]] /V (fr)", "Answer\tFrance"),
        ("/FT /Ch /Ff 393216 /Opt [(Tea)] /V (Cocoa)", "Answer\tCocoa"),
        ("/FT /Ch /Ff 2097152 /Opt [(Tea) (Milk) (Jam)] /V [(Tea) (Jam)]", "Answer\tTea, Jam"),
    ],
)
def test_a_field_gives_what_it_shows(entries, expected, in_catalog):
    assert filled(f"{PLACE} {entries}", in_catalog=in_catalog).text == expected


def test_radio_buttons_stand_beside_their_labels():
    pdf = Pdf()
    dot = pdf.add(stream("0 0 9 9 re f", "/Subtype /Form /BBox [0 0 9 9]"))
    widget = f"/Subtype /Widget /Parent {len(pdf.objects) + 3} 0 R"
    buttons = " ".join(
        pdf.add(f"<< {widget} /Rect [{x} 698 {x + 10} 708] /AS /{state} /AP << /N << /{name} {dot} >> >> >>")
        for x, name, state in [(50, "Yes", "Off"), (150, "No", "No")]
    )
    pdf.catalog = f"/AcroForm << /Fields [{pdf.add(f'<< /FT /Btn /Ff 32768 /T (a) /V /No /Kids [{buttons}] >>')}] >>"
    pdf.page(text(63, 700, "Yes") + text(163, 700, "No"), f"/Annots [{buttons}]")
    assert Document.from_bytes(bytes(pdf), "a.pdf").text == "☐ Yes\t☒ No"


def test_a_field_of_several_lines_keeps_them():
    document = filled(r"/Rect [200 650 400 710] /FT /Tx /Ff 4096 /V (1 Mill Road\rLeeds)")
    assert document.text == "Answer\t1 Mill Road\n\tLeeds"


@pytest.mark.parametrize("alignment", [0, 1, 2])
def test_a_value_is_drawn_where_its_box_is(alignment):
    document = filled(f"{PLACE} /FT /Tx /V (1250.00) /Q {alignment}")
    [box] = document.span(7, 14).boxes
    image = Image.open(io.BytesIO(document.image(1)))
    image.paste("white", (0, 0, image.width // 4, image.height))
    left, top, right, bottom = ImageOps.invert(image).getbbox()
    ink = (left / image.width, top / image.height, right / image.width, bottom / image.height)
    assert (box.left, box.top, box.right, box.bottom) == pytest.approx(ink, abs=0.01)


def test_text_that_was_typed_onto_the_page_is_read_but_not_a_sticky_note():
    typed = f"<< /Subtype /FreeText {PLACE} /Contents (Paid in full) /DA (/Helv 10 Tf) >>"
    note = "<< /Subtype /Text /Rect [50 600 70 620] /Contents (Check this) >>"
    data = bytes(Pdf().page(text(50, 700, "Status"), f"/Annots [{typed} {note}]"))
    assert Document.from_bytes(data, "a.pdf").text == "Status\tPaid in full"


@pytest.mark.parametrize("flag", ["/NeedsRendering true", ""])
def test_a_form_that_is_only_xfa_is_named(flag):
    pdf = Pdf()
    pdf.catalog = f"{flag} /AcroForm << /Fields [] /XFA {pdf.add(stream('<xdp/>'))} >>"
    [warning] = Document.from_bytes(bytes(pdf.page(text(50, 700, "Please wait"))), "a.pdf").warnings
    assert "a.pdf: is an XFA form" in warning
