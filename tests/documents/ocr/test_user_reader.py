import io
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from axar import Document
from axar.documents import Word
from axar.errors import DefinitionError, InputError
from tests.support.pictures import printed, saved

PICTURE = saved(printed("Total due 1,250.00"), "JPEG")
TOTAL = Word("Total", 0.1, 0.2, 0.3, 0.4, 0.9)


def read(reader):
    return Document.from_bytes(PICTURE, "scan.jpg", reader=reader)


def test_a_reader_gets_a_png_and_needs_no_other_ocr(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    assert read(lambda png: [TOTAL._replace(text=png[1:4].decode())]).text == "PNG"
    with pytest.raises(DefinitionError, match=r"axar\[ocr\] is not installed"):
        read(None)


@pytest.mark.parametrize("module", ["rapidocr", "onnxruntime", "cv2"])
def test_any_part_of_the_engine_that_does_not_load_gives_the_install_command(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DefinitionError, match=f"{module}.*Run: pip install"):
        read(None)


def test_words_are_tidied():
    def reader(png):
        yield Word(" To\0tal\t due\ud800\n", np.float32(-0.01), 0.25, 1.02, 0.5, np.float64(0.5))
        yield TOTAL._replace(text=" ")

    document = read(reader)
    assert document.text == "Total due"
    assert document.span(0, 9).boxes == ((1, 0.0, 0.25, 1.0, 0.5),)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "returned NoneType"),
        ("Total", "returned str"),
        (TOTAL, "returned Word"),
        ([{"text": "Total"}], r"Give Word\(text"),
        ([TOTAL._replace(text=b"Total")], "not a str"),
        ([TOTAL._replace(text="Total\ndue")], "a Word for each line"),
        ([TOTAL._replace(left="0.1")], "not all numbers"),
        ([Word("Total", 20, 15, 80, 40)], "Divide pixels"),
        ([TOTAL._replace(top=float("nan"))], "not fractions"),
        ([TOTAL._replace(top=0.8)], "ends before it starts"),
        ([TOTAL._replace(confidence=96)], "Divide a percentage"),
    ],
)
def test_a_wrong_answer_is_explained(given, message):
    def cloud(png):
        return given

    with pytest.raises(DefinitionError, match=f"^reader=cloud: .*{message}"):
        read(cloud)


def test_an_async_reader_is_refused():
    async def cloud(png):
        return [TOTAL]

    with pytest.raises(DefinitionError, match="^reader=cloud: is async"):
        read(cloud)


def test_a_failure_names_the_reader_and_keeps_its_cause():
    def cloud(png):
        yield TOTAL
        raise TimeoutError("no answer")

    with pytest.raises(InputError, match=r"reader=cloud: failed on page 1 \(TimeoutError: no answer\)") as caught:
        read(cloud)
    assert isinstance(caught.value.__cause__, TimeoutError)


@pytest.mark.parametrize(("confidence", "warnings"), [(0.3, 1), (0.9, 0), (None, 0)])
def test_an_unsure_page_is_named(confidence, warnings):
    document = read(lambda png: [TOTAL._replace(confidence=confidence)])
    assert ["unsure of most of page 1" in warning for warning in document.warnings] == [True] * warnings


def tesseract(png):
    width, height = Image.open(io.BytesIO(png)).size
    table = subprocess.run(["tesseract", "-", "-", "tsv"], input=png, capture_output=True, check=True)
    for row in table.stdout.decode().splitlines()[1:]:
        *_, x, y, across, down, confidence, text = row.split("\t")
        if text.strip():
            left, top = int(x) / width, int(y) / height
            yield Word(text, left, top, left + int(across) / width, top + int(down) / height, float(confidence) / 100)


@pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")
def test_tesseract_as_a_reader():
    document = read(tesseract)
    assert document.text == "Total due 1,250.00"
    [box] = document.span(0, 5).boxes
    assert (box.left, box.top) == pytest.approx((0.05, 0.16), abs=0.03)
