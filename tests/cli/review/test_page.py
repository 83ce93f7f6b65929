"""The review page in Chromium, served by the real command."""

import csv
import signal
from pathlib import Path

import pytest

from tests.support import pictures

pytestmark = pytest.mark.browser

TEXT = "Acme Ltd\nTea 1.50\nCake 2.00\nTotal 3.50"
LINES = [{"item": "Tea", "price": "1.50"}, {"item": "Cake", "price": "2.00"}]
WRONG_TOTAL = {"shop": "Acme Ltd", "total": "77.77", "lines": LINES}


@pytest.fixture
def page(browser, start_review):
    """The browser, with a way to press keys and wait until the page has answered each."""

    def settle():
        browser.wait_for("document.body.ariaBusy === 'false'")

    def keys(*chords):
        for chord in chords:
            browser.press(chord)
            settle()

    def start():
        process = start_review()
        browser.open(process.address)
        settle()
        return process

    browser.settle = settle
    browser.keys = keys
    browser.start = start
    return browser


def table():
    return {row["id"]: row for row in csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines(keepends=True))}


def stop(process):
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0


def middle(edges):
    return edges["x"] + edges["width"] / 2, edges["y"] + edges["height"] / 2


def test_the_keyboard_alone_corrects_adds_removes_and_undoes(run, page, labels):
    run({"a.txt": (TEXT, WRONG_TOTAL)})
    process = page.start()
    assert page.texts(":focus .name") == ["total"]
    assert page.texts(".reasons li.on") == ["total It was not found in the document."]

    page.keys(*"-3", "Enter")
    assert page.texts(".editor .problem") == ["It should be greater than or equal to 0."]
    page.keys("Control+a", *"3,50", "Enter")
    assert labels()[0]["output"] == {"total": "3.50"}

    # The only document is also the one that is drawn at random.
    assert "Drawn at random" in page.texts(".reasons li")[0]
    page.keys("Down", "Down", "Down", "Down", "Down", "Down", "Down", "Down")
    assert page.texts(":focus .value") == ["Tea"]
    page.keys("Control+Enter", *"Jam", "Enter", *"4", "Enter")
    assert [line["item"] for line in labels()[0]["output"]["lines"]] == ["Tea", "Jam", "Cake"]
    page.keys("Control+z")
    assert labels()[0]["output"]["lines"][1] == {"item": "Jam"}
    page.keys("Control+Delete")
    assert labels()[0]["output"]["lines"] == LINES
    page.keys("Control+z", "Control+Shift+z", "Shift+Enter")
    assert page.texts(".ending h2") == ["All checked"]
    assert page.texts("#measure b") == ["Wrong among accepted: 0.0%"]

    stop(process)
    assert (table()["docs/a.txt"]["total"], labels()[0]["random"]) == ("3.50", True)


def test_a_failed_row_is_filled_in(run, page):
    run({"a.txt": (TEXT, "I cannot read this.")})
    process = page.start()
    page.keys(*"Acme Ltd", "Enter", *"3.5", "Enter")
    stop(process)
    row = table()["docs/a.txt"]
    assert (row["shop"], row["total"], row["error"]) == ("Acme Ltd", "3.5", "")


def test_a_value_is_picked_from_a_scan(run, page, write, labels):
    write("docs/Acme.png", pictures.saved(pictures.printed("Acme Tools Ltd\nTotal 13.50", (600, 200), points=36)))
    run({"Acme.png": (None, {"shop": "Acme Tools Ltd", "total": "13.60"})})
    page.start()
    page.wait_for("document.querySelector('figure img').naturalWidth")
    close_text = middle(page.edges("rect.near-miss.on"))
    page.drag(close_text, close_text)
    page.wait_for("document.querySelector('.editor textarea')?.value === '13.50'")
    page.keys("Enter")
    assert labels()[0]["sources"]["total"]["text"] == "13.50"

    assert page.texts(":focus .name") == ["shop"]
    name = page.edges("rect.on")
    page.drag((name["left"], name["top"]), (name["left"] + name["width"] * 0.6, name["bottom"]))
    page.wait_for("document.querySelector('.editor textarea')?.value === 'Acme Tools'")
    page.keys("Enter")
    assert labels()[0]["output"] == {"total": "13.50", "shop": "Acme Tools"}

    width = page.edges("figure")["width"]
    page.keys(">")
    assert page.edges("figure")["width"] == pytest.approx(1.5 * width, rel=0.05)


def test_another_tab_and_a_kill_lose_nothing_that_was_typed(run, page, open_tab, labels):
    run({"a.txt": (TEXT, WRONG_TOTAL)})
    process = page.start()
    page.keys(*"3.50")
    open_tab().type("Acme", "shop")
    page.keys("Enter")
    assert "changed elsewhere" in page.texts(".editor .problem")[0]
    page.keys("Enter")
    assert labels()[0]["output"] == {"shop": "Acme", "total": "3.50"}

    process.kill()
    process.wait()
    page.keys(*"USD", "Enter")
    assert "Not saved" in page.texts(".editor .problem")[0]
    assert page.evaluate("document.querySelector('.editor textarea').value") == "USD"
    assert all("ERR_CONNECTION_REFUSED" in complaint for complaint in page.complaints())
    stop(page.start())
    assert table()["docs/a.txt"]["total"] == "3.50"


def test_the_filter_outlasts_a_reload_and_a_phone_has_room(run, page):
    sound = {"shop": "MR. D.I.Y.", "total": "9.00"}
    run({"a.txt": (TEXT, WRONG_TOTAL), "b.txt": ("Sale MR. D.I.Y. 9.00", sound)})
    page.start()
    page.click("nav .flagged")
    page.keys("/", *"mr diy")
    page.reload()
    page.settle()
    assert page.texts("#elsewhere button") == ["1 under OK"]

    page.show_as(390, 760, phone=True, dark=True)
    page.click("#elsewhere button")
    page.settle()
    assert page.texts("article h2 bdi") == ["docs/b.txt"]
    assert page.is_in_view("mark.on") and page.is_in_view("footer .main")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_late_answer_does_not_take_the_focus_from_the_filter(run, page):
    run({"a.txt": (TEXT, WRONG_TOTAL)})
    page.start()
    page.evaluate("[document.querySelector('nav .flagged').click(), filter.box.focus()].length")
    page.settle()
    assert page.evaluate("document.activeElement === filter.box")
