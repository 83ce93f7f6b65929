"""The built-in OCR, with its real models."""

import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from axar import Document
from axar.documents._ocr import _engine, recognise
from axar.documents._readers.image import Frame
from tests.support.pictures import opened, printed, saved, write

TEXT = "Invoice number 2041\nTotal due 1,250.00\nThank you for your order"


def read(image):
    return Document.from_bytes(saved(image), "scan.png")


def scan(image):
    return recognise(Frame(saved(image)), None)


def texts(image):
    return sorted(word.text for word in scan(image).words)


def ink_box(image):
    box = ImageOps.invert(image.convert("L")).getbbox()
    return [edge / side for edge, side in zip(box, image.size * 2, strict=True)]


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_page_is_turned_upright_and_a_box_lies_on_its_word(degrees):
    page = printed(TEXT)
    document = read(page.rotate(degrees, expand=True))
    assert (document.text, document.warnings) == (TEXT, ())
    assert opened(document.image(1)).tobytes() == page.tobytes()

    start = TEXT.index("1,250.00")
    [box] = document.span(start, start + 8).boxes
    left = ink_box(printed("\nTotal due"))[2] + 0.015
    _, top, right, bottom = ink_box(printed("\nTotal due 1,250.00"))
    assert (box.left, box.right) == pytest.approx((left, right), abs=0.02)
    assert (box.top, box.bottom) == pytest.approx((top, bottom), abs=0.05)


@pytest.mark.parametrize("degrees", [-15, 6])
def test_tilt_is_measured(degrees):
    found = scan(printed(TEXT).rotate(-degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white"))
    assert (found.turn, found.tilt) == pytest.approx((0, degrees), abs=1)
    assert sorted(word.text for word in found.words) == sorted(TEXT.split())


def test_a_tight_crop_of_one_line():
    footer = "Bank 4412 3456 7890 - Registered in England 04412345 - Thank you for your order"
    page = printed(footer, (800, 60), points=16)
    assert read(page.crop(ImageOps.invert(page).getbbox())).text == footer


def test_light_print_on_dark():
    assert read(ImageOps.invert(printed(TEXT))).text == TEXT


def test_five_point_print_under_a_headline_on_a_full_page():
    page = printed("NOTICE", (2480, 3508), (200, 200), points=160)
    write(page, "Registered in England 04412345", (200, 3300), points=21)
    assert read(page).text.split() == ["NOTICE", "Registered", "in", "England", "04412345"]


@pytest.mark.parametrize("degrees", [0, 90])
def test_a_till_roll_loses_no_line_where_its_tiles_meet(degrees):
    rows = "\n".join(f"Item {number} 4.50" for number in range(100, 130))
    assert read(printed(rows, (240, 1170)).rotate(degrees, expand=True)).text == rows


def test_a_close_column_of_quantities_is_not_one_number():
    page = printed("Red apples\nGreen pears\nMelons\nPeaches\nCherries", (420, 150), spacing=-1)
    write(page, "2\n3\n4\n7\n5", (330, 15), spacing=-1)
    rows = [row.split()[-1] for row in read(page).text.splitlines()]
    assert rows == ["2", "3", "4", "7", "5"]


def test_a_digit_that_the_detector_overlooks_is_read_but_a_box_or_a_rule_is_not(monkeypatch):
    find_lines = _engine.find_lines
    monkeypatch.setattr(_engine, "find_lines", lambda page: [line for line in find_lines(page) if line.x < 200])
    page = printed("Red apples\nGreen pears\nSour cherries")
    write(page, "1\n0\n7", (250, 15))
    draw = ImageDraw.Draw(page)
    draw.rectangle((300, 20, 316, 36), outline="black", width=2)
    draw.ellipse((300, 56, 316, 72), outline="black", width=2)
    for top in range(0, 130, 18):
        draw.line((380, top, 380, top + 15), "black", 2)
    assert read(page).text == "Red apples\t1\nGreen pears\t0\nSour cherries\t7"


@pytest.mark.parametrize("degrees", [90, 270])
def test_a_note_along_the_margin(degrees):
    page = printed(TEXT, (420, 200))
    page.paste(printed("Form 88213", (160, 36), (4, 2)).rotate(degrees, expand=True), (370, 20))
    assert set(" ".join(texts(page)).split()) == {*TEXT.split(), "Form", "88213"}


def test_only_the_smudged_word_is_unsure():
    page = printed("Total due 8,365.98")
    smudge = (150, 10, 185, 50)
    page.paste(page.crop(smudge).filter(ImageFilter.GaussianBlur(3.5)), smudge)
    total, due, *amount = scan(page).words
    assert min(total.confidence, due.confidence) > 0.9
    assert min(word.confidence for word in amount) < 0.8


def test_an_unknown_script_is_named_and_not_turned():
    page = Image.new("RGB", (420, 130), "white")
    draw = ImageDraw.Draw(page)
    rng = random.Random(0)
    for top in (15, 50, 85):
        for left in range(20, 380, 20):
            for _ in range(2):
                corners = [(left + rng.randrange(15), top + rng.randrange(22)) for _ in range(3)]
                draw.line(corners, "black", 2)
    document = read(page)
    [warning] = document.warnings
    assert "unsure of most of page 1" in warning
    assert "reader=" in warning
    assert opened(document.image(1)).tobytes() == page.tobytes()


@pytest.mark.parametrize("size", [(1, 1), (3, 400), (2000, 3000)])
def test_a_blank_page_has_no_words(size):
    assert texts(Image.new("RGB", size, "white")) == []


def test_pages_that_are_read_at_once_do_not_mix():
    numbers = [str(number) for number in range(48210, 48216)]
    pages = [printed(number, (120, 50)) for number in numbers]
    with ThreadPoolExecutor(len(pages)) as threads:
        assert list(threads.map(texts, pages)) == [[number] for number in numbers]


PROGRAM = """
import os, signal, sys, threading
from pathlib import Path
from axar.documents._ocr import recognise
from axar.documents._readers.image import Frame

def refuse_network(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), event

def show():
    scan = recognise(Frame(Path(sys.argv[1]).read_bytes()), None)
    print(*sorted(word.text for word in scan.words), flush=True)

def after_the_main_thread():
    threading.main_thread().join()
    show()

sys.addaudithook(refuse_network)
show()
if os.fork() == 0:
    signal.alarm(50)
    show()
    sys.exit()
assert os.wait()[1] == 0
threading.Thread(target=after_the_main_thread).start()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_it_is_silent_and_offline_and_works_after_a_fork_and_after_the_main_thread(tmp_path):
    file = tmp_path / "scan.png"
    printed("Total\n48210", (120, 90)).save(file)
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PROGRAM, file]
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.stdout, done.stderr) == ("48210 Total\n" * 3, "")
