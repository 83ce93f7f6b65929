"""The made-up job in `released/reviewed-1`, and the evaluation in `released/evaluated-1`. Never write them anew.

`python -m tests.formats.review_sample` wrote both.
"""

import io
import json
import os
from contextlib import chdir, contextmanager
from email.message import EmailMessage
from pathlib import Path
from unittest.mock import patch

from click.testing import CliRunner
from PIL import Image

from axar import Agent, evaluate, guard, output, system_prompt, tool, using
from axar.cli import main
from axar.documents import _ocr
from axar.documents._ocr._user_reader import read_with
from axar.testing import ScriptedModel, call
from tests.formats.learned_sample import Order
from tests.formats.record import RELEASED
from tests.support.pdfs import Pdf, text
from tests.support.reviewing import Tab
from tests.support.scans import Pages

REVIEWED = RELEASED / "reviewed-1"
EVALUATED = RELEASED / "evaluated-1"

# What OCR finds on the page of each shade of grey.
SCANS = {10: "Oak Tools\nRope 4.00", 20: "Total 5.00\nPaid", 30: "Vale Books\nInk 2.00\nTotal 3.00\nPaid"}


def answer(shop, item, price, total):
    return {"shop": shop, "due": None, "lines": [{"item": item, "price": price}], "total": total, "paid": True}


ANSWERS = [
    answer("Oak Tools", "Rope", "4.00", "5.00"),
    answer("Vale Books", "Ink", "2.00", "3.00"),
    answer("Vale Foods", "Soap", "6.00", "7.00"),
    answer("Müller Foods", "Tee", "1.50", "2.50") | {"due": "2024-05-06"},
    {"shop": "Søren Books"},
]


@system_prompt("Read the order.")
@output(uncited="flag", reasks=0)
class Reader(Agent[str, Order]):
    checked = []

    @guard("output")
    def is_not_free(self, order):
        self.checked.append(order.shop)
        return order.total > 0


def extract(replies, scans):
    """Run the job in the working folder, with a stand-in for the built-in OCR, and give the model."""
    model = ScriptedModel(replies)
    arguments = ["extract", "tests.formats.review_sample:Reader", "docs", "-o", "out.jsonl", "--concurrency", "1"]
    arguments += ["--learned", str(RELEASED / "learned-1.json")]
    with using(model=model), _ocr_that_finds(scans):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert "5 rows, 1 error" in result.stderr, result.stderr
    return model


@contextmanager
def _ocr_that_finds(scans):
    def recognise(picture, _):
        if picture.index == 1:
            return read_with(Pages(scans, confidence=0.2), picture)._replace(turn=180, tilt=0.25)
        return read_with(Pages(scans), picture)

    with patch.object(_ocr, "recognise", recognise):
        yield


@system_prompt("Answer from the stock.")
class Stockist(Agent[str, str]):
    @tool
    def stock(self, item: str) -> int:
        """How many there are."""
        return 7


@system_prompt("Say whether the output answers the input.")
class Helpful(Agent[str, bool]):
    pass


def evaluation(replies):
    """Evaluate in the working folder, and give the report."""
    with using(model=ScriptedModel(replies), nested=True):
        return evaluate(Stockist(), [("Any rope?", "Seven.")], [Helpful()], checkpoint="job.db")


def _write_documents():
    def picture(format, *shades, **options):
        first, *others = (Image.new("L", (60, 80), shade) for shade in shades)
        file = io.BytesIO()
        first.save(file, format, save_all=bool(others), append_images=others, **options)
        return file.getvalue()

    mail = EmailMessage()
    mail["From"] = "shop@example.com"
    mail["Subject"] = "Your order"
    mail.set_content("It is attached.")
    mail.add_attachment(picture("PNG", 30), "image", "png", filename="order.png")
    lines = ["Vale Foods", "Soap 6.00", "Total 7.00", "Paid"]
    pdf = Pdf().page("".join(text(50, 700 - 20 * at, line) for at, line in enumerate(lines)))

    os.mkdir("docs")
    Path("docs/1.tif").write_bytes(picture("TIFF", 10, 20, compression="tiff_lzw"))
    Path("docs/2.eml").write_bytes(bytes(mail))
    Path("docs/3.pdf").write_bytes(bytes(pdf))
    Path("docs/4.txt").write_text("Müller Foods\nTea 1.50\nTotal 2.50\nPaid", "utf-8")
    Path("docs/5.txt").write_text("Søren Books\nThank you", "utf-8")


def _write():
    REVIEWED.mkdir()
    with chdir(REVIEWED):
        _write_documents()
        extract(map(json.dumps, ANSWERS), SCANS)
        tab = Tab("out.jsonl")
        tab.look(stop=(3, False))
        tab.type("Tea", "lines", 0, "item")
        tab.publish()
        for lock in Path().glob(".*.lock"):
            lock.unlink()
    EVALUATED.mkdir()
    with chdir(EVALUATED):
        evaluation([call("stock", item="rope"), "Seven.", True])


if __name__ == "__main__":
    _write()
