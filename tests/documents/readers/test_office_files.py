"""What Word, Excel and PowerPoint files have in common."""

import sys

import docx
import openpyxl
import pptx
import pytest

from axar import Document
from axar.errors import DefinitionError, InputError
from tests.support.office import saved, with_part

FILES = {"a.docx": docx.Document, "a.xlsx": openpyxl.Workbook, "a.pptx": pptx.Presentation}
OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


def refusal(data, name):
    with pytest.raises(InputError, match=f"^{name}: ") as caught:
        Document.from_bytes(data, name)
    return str(caught.value)


@pytest.mark.parametrize("suffix", [".doc", ".xls", ".ppt", ".odt", ".ods", ".odp", ".rtf", ".msg"])
def test_an_old_format_is_refused_by_its_name(suffix):
    assert f"the {suffix} format is not supported. Save it as ." in refusal(b"x", f"a{suffix}")


@pytest.mark.parametrize("name", [*FILES, "a.eml", "download"])
def test_an_encrypted_or_old_file_is_refused_under_any_name(name):
    assert "is encrypted, or an old .doc, .xls, .ppt or Outlook .msg file" in refusal(OLE, name)


def test_a_misnamed_file_is_told_what_it_is():
    workbook = saved(openpyxl.Workbook())
    open_document = with_part(with_part(workbook, "mimetype", str), "content.xml", str)
    assert "is a .xlsx file under another extension" in refusal(workbook, "a.docx")
    assert "is an OpenDocument file" in refusal(open_document, "a.xlsx")
    assert "is an RTF file" in refusal(b"{\\rtf1 a}", "a.docx")
    assert "is not a .xlsx file). If it is CSV or HTML" in refusal(b"day,total", "a.xlsx")


@pytest.mark.parametrize("name", ["upload", "a.docm", "a.zip", "a.eml", "a.html", "a.pdf", "a.png"])
def test_an_archive_is_not_taken_for_text(name):
    assert "is a zip archive, or an Office file under another" in refusal(saved(docx.Document()), name)


@pytest.mark.parametrize("name", FILES)
def test_damaged_empty_and_expanding_files_are_refused(name, monkeypatch):
    data = saved(FILES[name]())
    assert "is broken" in refusal(data[:500], name)
    assert "has no text" in refusal(data, name)
    for encoding in ("utf-8", "utf-16"):
        entities = '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'.encode(encoding)
        assert "declares XML entities" in refusal(
            with_part(data, "docProps/core.xml", lambda _, xml=entities: xml), name
        )
    monkeypatch.setattr("axar.documents._limits.MAX_UNPACKED_BYTES", 2**20)
    assert "is too large" in refusal(with_part(data, "filler.bin", lambda _: " " * 2**20), name)


@pytest.mark.parametrize(("extra", "module"), [("docx", "docx"), ("xlsx", "openpyxl"), ("pptx", "pptx")])
def test_a_missing_extra_is_named(extra, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DefinitionError, match=rf"axar\[{extra}\] is not installed"):
        Document.from_bytes(b"PK", f"a.{extra}")
