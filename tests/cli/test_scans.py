"""`axar extract` on files with pages."""

import csv
import json
import shutil
from pathlib import Path

import openpyxl
import pytest

from axar.documents import _ocr
from axar.documents._ocr._user_reader import read_with
from tests.formats.pdf_sample import FOLDER
from tests.support.scans import Pages, tiff


@pytest.fixture
def pages(monkeypatch, write):
    """A folder with two scans, and a stand-in for the built-in OCR."""
    reader = Pages({10: "Aldi: 4.10", 20: "Shell: 52.00"})
    monkeypatch.setattr(_ocr, "recognise", lambda picture, _: read_with(reader, picture))
    write("scans/1.tif", tiff(10))
    write("scans/2.tif", tiff(20))
    return reader


def lines(name="out.jsonl"):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def test_scans_give_boxes_and_are_read_once(extract, pages, server):
    for _ in range(2):
        assert extract("scans", "-o", "out.jsonl", "--report", "out.html").exit_code == 0
        box = {"page": 1, "left": 0.17, "top": 0.1, "right": 0.22, "bottom": 0.11}
        assert lines()[1]["sources"]["total"]["boxes"] == [box]
        assert "Shell" in Path("out.html").read_text()
    assert (sorted(pages.read), len(server.requests)) == ([10, 20], 2)


def test_without_ocr_a_scan_is_a_failed_row(extract, pages):
    assert extract("scans", "--ocr", "never", "-o", "out.jsonl").exit_code == 1
    assert all("never" in line["error"] for line in lines())
    assert pages.read == []


def test_a_doubt_reaches_every_output(extract, pages):
    pages.confidence = 0.2
    result = extract("scans/1.tif", "-o", "out.jsonl", "--report", "out.html")
    reason = lines()[0]["doubtful"]["total"]
    assert "1 flagged" in result.stderr
    assert "OCR is unsure" in Path("out.html").read_text()

    extract("scans/1.tif", "-o", "out.csv")
    (row,) = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines(keepends=True))
    assert f"total: {reason}" in row["warnings"]
    assert "Skipped (written by axar): out.csv" in extract(".", "-o", "out.jsonl").stderr


def test_images_are_sent_when_asked_for(extract, server):
    shutil.copy(FOLDER / "plain.pdf", "a.pdf")
    server.handler = lambda request: '{"company": "Acme Ltd", "total": 29.99}'
    for options, count in [([], 0), (["--images"], 2)]:
        assert extract("a.pdf", "-o", "out.jsonl", *options).exit_code == 0
        assert json.dumps(server.requests[-1].body).count("data:image/jpeg") == count


def test_without_a_column_a_workbook_is_one_document(extract, folder):
    book = openpyxl.Workbook()
    book.active.append(["Aldi: 4.10"])
    book.save("order.xlsx")
    assert extract(".", "-o", "out.jsonl").exit_code == 0
    assert [line["output"]["total"] for line in lines()] == ["4.10"]
