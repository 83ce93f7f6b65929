import io
import pickle
import sys

import docx
import openpyxl
import pypdf
import pytest
from pydantic import TypeAdapter, ValidationError
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from axar.documents import _limits
from axar.documents._document import Document
from axar.errors import DefinitionError, InputError
from axar.results import Span

GERMAN = "Rechnung für Herrn Groß\nStraße 5, Köln\nGesamtbetrag 1.234,50 €\n"


def pdf(*pages, **encryption):
    writer = pypdf.PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    for text in pages:
        page, content = writer.add_blank_page(300, 300), DecodedStreamObject()
        content.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
        page[NameObject("/Resources")][NameObject("/Font")] = DictionaryObject({NameObject("/F1"): font})
    if encryption:
        writer.encrypt(**encryption, algorithm="AES-128")
    writer.write(stream := io.BytesIO())
    return stream.getvalue()


def word():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Acme Ltd"
    paragraph = document.add_paragraph("Due\tin ")
    for tag, run in (("del", "<w:delText>14</w:delText>"), ("ins", "<w:t>30</w:t>")):
        paragraph._p.append(docx.oxml.parse_xml(f"<w:{tag} {docx.oxml.ns.nsdecls('w')}><w:r>{run}</w:r></w:{tag}>"))
    cells = document.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "Tea", "2.50"
    document.add_paragraph("Thanks")
    document.save(stream := io.BytesIO())
    return stream.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(name, data, **options):
        (tmp_path / name).write_bytes(data)
        return Document.load(tmp_path / name, **options)

    return load


def test_a_document_slices_like_its_text():
    document = Document("añb😀c")
    assert (document[1:4], len(document), str(document), document.pages) == ("ñb😀", 5, "añb😀c", [])
    assert document.span(1, 3) == Span(1, 3, "ñb", None)
    assert pickle.loads(pickle.dumps(document)) == document
    with pytest.raises(InputError, match="Document.load"):
        Document(b"bytes")


def test_as_an_input_a_string_is_text_and_never_a_path():
    adapter, named = TypeAdapter(Document), Document("a", "a.txt")
    assert adapter.validate_python(__file__).text == __file__
    assert adapter.validate_python(named) is named
    assert adapter.validate_json(adapter.dump_json(named)) == Document("a")
    assert adapter.json_schema() == {"type": "string"}
    with pytest.raises(ValidationError):
        adapter.validate_python(5)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((GERMAN, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        ("Счёт на оплату\nИтого 500 рублей", "cp1251"),
        ("領収書\n合計 1,200円 ありがとうございました", "shift_jis"),
    ],
)
def test_text_reads_the_same_however_it_was_saved(load, text, encoding, newline):
    document = load("a.md", text.replace("\n", newline).encode(encoding))
    assert (document.text, document.name) == (text, "a.md")
    assert bool(document.warnings) == (not encoding.startswith("utf"))


def test_an_encoding_can_be_given(load):
    document = load("a.txt", "Café".encode("cp850"), encoding="cp850")
    assert (document.text, document.warnings) == ("Café", ())
    for wrong in ("utf-8", "nonsense"):
        with pytest.raises(InputError, match=f"a.txt: cannot be read as {wrong}"):
            load("a.txt", b"Caf\x82", encoding=wrong)


def test_html_gives_the_text_that_a_browser_shows(load):
    page = "<script>x=5</script><p>Caf&eacute; <b>19</b>99</p><table><tr><td>1</td><td>234</td></tr></table>"
    assert load("a.HTML", page.encode()).text.strip() == "Café 1999\n\n1  234"


def test_a_pdf_has_pages(load):
    document = load("a.pdf", pdf("First", "", "Total 9.00"))
    assert document.pages == ["First", "", "Total 9.00"]
    assert [document.span(at, at + 4).page for at in (0, document.text.index("Total"))] == [1, 3]
    assert document.warnings == ("a.pdf: no text on page 2.",)


def test_a_pdf_that_only_restricts_editing_is_read(load):
    assert load("download", pdf("Open", user_password="", owner_password="x")).text == "Open"


def test_word_gives_headers_tables_and_accepted_changes_in_order(load):
    assert load("a.docx", word()).text == "Acme Ltd\nDue\tin 30\nTea\t2.50\nThanks"


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.txt", b"", "is empty"),
        ("a.txt", b"\xef\xbb\xbf \r\n", "has no text"),
        ("a.html", b"<img src=a.png>", "has no text"),
        ("a.bin", bytes(range(256)), "is not text"),
        ("a.doc", b"x", "not supported"),
        ("a.pdf", pdf(""), "has no text"),
        ("a.pdf", pdf("Secret", user_password="x"), "is encrypted"),
        ("a.pdf", pdf("Cut")[:200], "is broken"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "is encrypted"),
        ("a.docx", b"PK nothing", "is broken"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_named_with_the_cause(load, name, data, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        load(name, data)


@pytest.mark.parametrize(
    ("limit", "name"),
    [("MAX_BYTES", "a.pdf"), ("MAX_PAGES", "a.pdf"), ("MAX_UNPACKED_BYTES", "a.pdf"), ("MAX_UNPACKED_BYTES", "a.docx")],
)
def test_an_oversized_file_is_refused(load, monkeypatch, limit, name):
    monkeypatch.setattr(_limits, limit, 1)
    with pytest.raises(InputError, match=f"{name}: is too large"):
        load(name, pdf("One", "Two") if name == "a.pdf" else word())


def test_a_missing_file_or_extra_is_named(load, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="gone.txt: cannot be read"):
        Document.load(tmp_path / "gone.txt")
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(DefinitionError, match="pip install"):
        load("a.pdf", b"%PDF-")


def test_a_package_that_does_not_load_is_not_blamed_on_the_file(load, monkeypatch):
    def load_workbook(*_, **__):
        raise ImportError("libexpat.so.1: cannot open shared object file")

    empty_workbook = io.BytesIO()
    openpyxl.Workbook().save(empty_workbook)
    monkeypatch.setattr(openpyxl, "load_workbook", load_workbook)
    with pytest.raises(InputError, match=r"a\.xlsx: cannot be read, since a package does not load \(libexpat"):
        load("a.xlsx", empty_workbook.getvalue())


def test_in_looks_for_a_part_of_the_text():
    assert "Acme" in Document("From Acme") and "Bo" not in Document("From Acme")


@pytest.mark.parametrize("text", ["BMW 320d, 1 owner", "MZ Motors, Köln, größte Auswahl", "GIF89a is a format"])
def test_a_text_that_starts_like_another_kind_of_file_is_text(load, text):
    assert load("a.txt", text.encode()).text == text


@pytest.mark.parametrize("given", [b"Total 9.00", io.BytesIO(b"Total 9.00"), None])
def test_content_in_place_of_a_path_is_pointed_to_from_bytes(given):
    with pytest.raises(InputError, match="takes a path, not .* use Document.from_bytes"):
        Document.load(given)


def test_an_encoding_that_is_no_name_is_not_blamed_on_the_file():
    with pytest.raises(DefinitionError, match="encoding=1252 is not allowed"):
        Document.from_bytes(b"Total", "a.txt", encoding=1252)
