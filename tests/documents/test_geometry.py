import dataclasses
import io
import json
import pickle
import subprocess
import sys

import pytest
from PIL import Image
from pydantic_core import to_json

from axar import Document, Span
from axar.errors import DefinitionError, InputError
from axar.results import Box
from tests.support.scans import scan, shade_of, tiff


@pytest.fixture(scope="module")
def document():
    return scan("Acme Ltd\n12 High Street", "Total RM9.00")


def boxes(document, start_text, end_text=None):
    end_text = end_text or start_text
    return document.span(document.text.index(start_text), document.text.index(end_text) + len(end_text)).boxes


def test_a_span_has_a_box_for_each_line_and_page(document):
    assert boxes(document, "Acme Ltd") == (Box(1, 0.1, 0.1, 0.18, 0.11),)
    assert boxes(document, "Ltd", "Total") == (
        Box(1, 0.15, 0.1, 0.18, 0.11),
        Box(1, 0.1, 0.12, 0.24, 0.13),
        Box(2, 0.1, 0.1, 0.15, 0.11),
    )


def test_a_part_of_a_word_has_a_part_of_its_box(document):
    assert boxes(document, "9.00") == (Box(2, 0.18, 0.1, 0.22, 0.11),)


def test_boxes_are_no_part_of_equality(document):
    assert document.span(0, 4) == Span(0, 4, "Acme", 1)
    assert hash(document.span(0, 4)) == hash(Span(0, 4, "Acme", 1))
    assert document == Document(document.text, "scan.tif", document.page_starts, document.warnings)


def test_an_excerpt_keeps_its_own_pages_and_places(document):
    start = document.page_starts[1]
    for begin in (start - 2, start):
        excerpt = document._excerpt(begin, len(document))
        assert list(excerpt._pictures()) == [2]
        assert boxes(excerpt, "9.00") == boxes(document, "9.00")
    assert list(document._excerpt(0, start)._pictures()) == [1]


def test_a_pickled_document_keeps_its_boxes_and_pictures(document):
    again = pickle.loads(pickle.dumps(document))
    assert boxes(again, "Total") == boxes(document, "Total")
    assert again.image(2) == document.image(2)


def test_another_text_has_no_boxes(document):
    assert boxes(dataclasses.replace(document, text="Dear " + document.text), "Acme") == ()


def test_a_page_is_given_as_a_png(document):
    assert Image.open(io.BytesIO(document.image(1))).format == "PNG"
    assert [shade_of(document.image(page)) for page in (1, 2)] == [10, 20]


@pytest.mark.parametrize("page", [0, 3, -1, "1"])
def test_a_page_that_is_not_there_is_named(document, page):
    with pytest.raises(InputError, match="scan.tif: has no page .* from 1 to 2"):
        document.image(page)


def test_a_text_has_no_pictures():
    with pytest.raises(InputError, match="has no pages to show"):
        Document.from_bytes(b"Total 5", "a.txt").image(1)


@pytest.mark.parametrize(
    ("data", "name", "problem"),
    [("text", "a.txt", "got str. Give bytes"), (b"x", None, "not a file name"), (b"", "a.pdf", "is empty")],
)
def test_from_bytes_names_what_is_wrong(data, name, problem):
    with pytest.raises(InputError, match=problem):
        Document.from_bytes(data, name)


@pytest.mark.parametrize("option", [{"ocr": True}, {"ocr": "yes"}, {"reader": "tesseract"}])
def test_a_wrong_option_is_named(option):
    with pytest.raises(DefinitionError, match=f"Document: {next(iter(option))}=.* is not allowed"):
        Document.from_bytes(tiff(10), "a.tif", **option)


def test_a_thread_that_outlives_the_main_one_can_still_scan():
    code = """if True:
        import threading
        from tests.support.scans import scan
        scan("Early")
        threading.Thread(target=lambda: (threading.main_thread().join(), print(scan("Late")))).start()
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "Late\n"


def test_a_document_is_written_out_without_its_file(document):
    assert list(dataclasses.asdict(document)) == ["text", "name", "page_starts", "warnings"]
    assert json.loads(to_json(document)) == json.loads(json.dumps(dataclasses.asdict(document)))
