import io
import zlib

import pypdf
import pytest

from axar import Document
from axar.documents import _limits
from axar.errors import InputError
from tests.support.pdfs import Pdf, one_page, placed, stream, text

GOOD = one_page(text(50, 700, "Total") + text(300, 700, "9.00"))


def read(data):
    return Document.from_bytes(bytes(data), "a.pdf", ocr="never")


def encrypted(algorithm, **passwords):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(GOOD))
    writer.encrypt(**passwords, algorithm=algorithm)
    writer.write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("algorithm", ["RC4-128", "AES-128", "AES-256"])
def test_a_password_is_needed_only_if_it_is_for_opening(algorithm):
    document = read(encrypted(algorithm, user_password="", owner_password="x"))
    assert (document.text, document.warnings) == ("Total\t9.00", ())
    with pytest.raises(InputError, match="a.pdf: is encrypted"):
        read(encrypted(algorithm, user_password="x"))


def test_a_file_that_is_cut_anywhere_is_refused():
    for length in range(1, GOOD.index(b"startxref"), 7):
        with pytest.raises(InputError, match="a.pdf: is broken"):
            read(GOOD[:length])


def test_damage_inside_a_page_is_named():
    data = bytearray(bytes(Pdf().page(text(50, 700, "One")).page(text(50, 700, "Two"))))
    end = data.rindex(b"endstream")
    data[end - 20 : end - 10] = b"\xff" * 10
    assert read(data).warnings[0].startswith("a.pdf: is damaged in part")


def test_a_file_whose_last_change_is_cut_off_does_not_give_the_version_before():
    with pytest.raises(InputError, match="its end is cut off"):
        read(GOOD + b"5 0 obj\n<< /Length 90 >>\nstream\nBT")


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf\n" + GOOD,
        GOOD + b"\0" * 5000,
        GOOD + b"<html>Thank you</html>",
        GOOD.removesuffix(b"%%EOF\n"),
        GOOD.replace(b"startxref\n", b"startxref\n1"),
    ],
    ids=["mark in front", "padded", "page after it", "no end mark", "wrong offset"],
)
def test_flaws_that_viewers_overlook_change_nothing(data):
    assert read(data).text == "Total\t9.00"


@pytest.mark.parametrize("layers", [1, 2])
def test_a_decompression_bomb_is_refused(layers):
    content = b"0 0 1 1 re f\n" * 1_000_000
    for _ in range(layers):
        content = zlib.compress(content)
    pdf = Pdf()
    bomb = pdf.add(
        b"<< /Filter [%b] /Length %d >>\nstream\n%b\nendstream" % (b"/FlateDecode " * layers, len(content), content)
    )
    with pytest.raises(InputError, match="a.pdf: is too large: it unpacks to over the limit"):
        read(pdf.page("", f"/Contents {bomb}"))


def with_templates(depth, is_nested):
    pdf = Pdf()
    entries = "/Subtype /Form /BBox [0 0 600 800] /Resources << /Font << %s >> /XObject << /Inner %s >> >>"
    word = inner = pdf.add(stream(text(50, 700, "Total"), entries % (pdf.fonts, "null")))
    for _ in range(depth):
        inner = pdf.add(stream("/Inner Do " * 10, entries % (pdf.fonts, inner if is_nested else word)))
    pdf.drawings = f"/Outer {inner}"
    return pdf.page("/Outer Do")


def test_templates_that_multiply_each_other_are_refused():
    assert read(with_templates(9, is_nested=False)).text == "Total"
    with pytest.raises(InputError, match="has a page that unpacks to over the limit"):
        read(with_templates(9, is_nested=True))


def test_an_encrypted_file_that_opens_without_a_password_is_measured_too():
    def locked(data):
        writer = pypdf.PdfWriter(clone_from=io.BytesIO(bytes(data)))
        for page in writer.pages:
            page.compress_content_streams()
        writer.encrypt("", "owner")
        file = io.BytesIO()
        writer.write(file)
        return file.getvalue()

    assert read(locked(with_templates(9, is_nested=False))).text == "Total"
    with pytest.raises(InputError, match="has a page that unpacks to over the limit"):
        read(locked(with_templates(9, is_nested=True)))


@pytest.mark.parametrize(("limit", "what"), [("MAX_PAGE_CHARACTERS", "characters"), ("MAX_PAGE_PARTS", "shapes")])
def test_a_page_with_too_much_on_it_is_refused(monkeypatch, limit, what):
    monkeypatch.setattr(_limits, limit, 1)
    with pytest.raises(InputError, match=f"has a page over the limit of 1 {what}"):
        read(GOOD)


def test_a_crowded_page_many_times_over_is_refused(monkeypatch):
    monkeypatch.setattr(_limits, "MAX_PAGE_PARTS", 50_000)
    pdf = Pdf().page("0 0 1 1 re f\n" * 40_000 + text(50, 700, "a b c d e f g h i j k l"))
    pdf.pages *= 100
    with pytest.raises(InputError, match="for each byte"):
        read(pdf)


def test_a_picture_with_too_many_pixels_is_refused_without_unpacking_it():
    pdf = Pdf()
    entries = "/Subtype /Image /Width 60000 /Height 60000 /ColorSpace /DeviceGray /BitsPerComponent 8 /Length 1"
    pdf.drawings = "/Huge " + pdf.add(f"<< {entries} >>\nstream\nx\nendstream")
    with pytest.raises(InputError, match="has a picture over the limit"):
        read(pdf.page(placed("Huge", 0, 0, 600, 800)))
