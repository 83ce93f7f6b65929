"""From the recogniser's chances to words, with a stand-in for the model."""

import string
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from axar.documents._ocr import _recognition
from axar.documents._ocr._models import LINE_HEIGHT, STEP

ALPHABET = ["", *string.ascii_letters, *string.digits, ".", "：", "税", " "]
CELL = 3


@pytest.fixture
def read(monkeypatch):
    def read(cells, doubts=None):
        """In `cells`, `_` is bare paper and `#` is print that the model passes over. `doubts` has second choices."""
        chances = np.zeros((len(cells) * CELL, len(ALPHABET)), np.float32)
        chances[:, 0] = 1
        paper = Image.new("RGB", (len(chances) * STEP, LINE_HEIGHT), "white")
        for index, cell in enumerate(cells):
            other, chance = (doubts or {}).get(index, ("", 0))
            step = chances[index * CELL + 1]
            step[0] = 0
            step[ALPHABET.index(cell.strip("_#"))] = 1 - chance
            step[ALPHABET.index(other)] += chance
            if cell not in "_ ":
                left = index * CELL * STEP
                paper.paste("black", (left + 7, 10, left + 17, 38))
        model = SimpleNamespace(alphabet=ALPHABET, recognise=lambda pixels: chances)
        monkeypatch.setattr(_recognition, "models", lambda: model)
        return _recognition._read(paper, SimpleNamespace(cut_from=np.asarray))

    return read


@pytest.mark.parametrize(
    ("cells", "doubts", "text"),
    [
        ("Total 100", {}, "Total 100"),
        ("12_345", {2: (" ", 0.2)}, "12 345"),
        ("12_345", {}, "12345"),
        ("12345", {2: (" ", 0.2)}, "12345"),
        ("12__345", {}, "12 345"),
        ("T__A__X__I", {}, "TAXI"),
        ("12._50", {3: (" ", 0.2)}, "12.50"),
        ("12_.50", {2: (" ", 0.2)}, "12.50"),
        ("456OO", {3: ("0", 0.3), 4: ("0", 0.2)}, "45600"),
        ("456O", {}, "456O"),
        ("SO12", {1: ("0", 0.3)}, "SO12"),
        ("No：1", {}, "No:1"),
        ("税：1", {}, "税：1"),
        ("12 ######## 34", {}, "12 \ufffd 34"),
        ("12 ________ 34", {}, "12 34"),
    ],
)
def test_words(read, cells, doubts, text):
    assert read(cells, doubts).text == text


def test_a_word_has_its_own_place_and_the_confidence_of_its_least_sure_character(read):
    total, amount = read("Total 1250", {8: ("6", 0.4)}).words
    assert total[1:] == pytest.approx((5 / 240, 117 / 240, 1.0))
    assert amount[1:] == pytest.approx((147 / 240, 235 / 240, 0.6))
