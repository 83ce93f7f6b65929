import re
from pathlib import Path

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st

from axar import Document, Span
from axar._output.shape import Shape
from axar.cli._results import Result
from axar.cli._review import report
from axar.cli._review.answers import AnswerType
from axar.cli._review.corrections import CorrectionsFile
from axar.cli._review.excerpts import CONTEXT, excerpts
from axar.cli._review.job import Job
from axar.cli._review.job_file import About, Entry, JobFile
from axar.cli._review.kept import pack
from tests.support import pdfs

MARKUP = '</div></script><script>document.title="run"</script><img src=x onerror="document.title=1">{{ 7*7 }}'


def entry(text, *fields, **more):
    return Entry(Result(*fields, **more), "", pack(Document(text), None, ""))


def cited(id, text, doubtful=(), **values):
    spans = {name: Span(at := text.index(value), at + len(value), value) for name, value in values.items()}
    return entry(text, id, None, values, spans, doubtful=dict.fromkeys(doubtful, "It is unsure."))


@pytest.fixture
def page(folder):
    def page(*entries):
        file = JobFile(folder / "job")
        file.fill(About("", ".", "no cost"), entries)
        html = "".join(
            report.render(
                Job(file, CorrectionsFile(file.path), AnswerType(Shape({"title": "Receipt", "type": "object"}, "")))
            )
        )
        Path("report.html").write_text(html, "utf-8")
        return lxml.html.fromstring(html.encode())

    return page


@given(st.text("ab😀\n"), st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)).map(sorted)))
def test_each_span_is_exactly_the_excerpts_that_name_it(text, bounds):
    spans = {number: Span(a, b, text[a:b]) for number, (a, b) in enumerate(bounds) if b <= len(text)}
    cut = list(excerpts(text, spans))
    assert "".join(piece.text for piece in cut) == text
    assert all(text.startswith(piece.text, piece.start) for piece in cut)
    for number, span in spans.items():
        assert "".join(piece.text for piece in cut if number in piece.spans) == span.text


def test_a_long_document_is_whole_with_its_far_parts_folded(page):
    text = "a" * 100_000 + "9.50" + "b" * 100_000
    (pane,) = page(cited("long", text, total="9.50")).find_class("text")
    assert [fold.text for fold in pane.iter("summary")] == [f"{100_000 - 2 * CONTEXT:,} more characters"] * 2
    assert re.sub(r"97,000 more characters", "", pane.text_content()) == text


@pytest.mark.parametrize("output", [(), ("-o", "out.csv")])
def test_what_needs_a_look_comes_first(extract, write, output):
    texts = ["😀 Acme: 1.50", "Wrong: 2", "", "Crème brûlée à côté: 4 été".encode("cp1252")]
    names = [write(f"{at}.txt", text) for at, text in enumerate(texts)]
    extract(*names, "--uncited", "flag", "--report", "r.html", *output)
    cards = lxml.html.fromstring(Path("r.html").read_bytes()).findall(".//article")
    order = [(card.findtext(".//bdi"), card.get("class")) for card in cards]
    assert order == [("2.txt", "error"), ("1.txt", "flagged"), ("3.txt", "warned"), ("0.txt", "ok")]
    assert cards[0].findtext(".//li") == "2.txt: is empty."
    assert "InputError" in cards[0].find(".//details").text_content()
    assert " ".join(cards[1].find(".//li").text_content().split()) == "total It was not found in the document."
    assert [mark.text for mark in cards[3].iter("mark")] == ["Acme", "1.50"]


def test_pages_have_boxes_until_there_is_no_more_room(extract, write, monkeypatch):
    monkeypatch.setattr(report, "PICTURE_BYTES", 1)
    for name, text in [("a.pdf", "Acme: 1.50"), ("b.pdf", "Wrong: 77.78")]:
        write(name, pdfs.one_page(pdfs.text(72, 700, text)))
    extract("a.pdf", "b.pdf", "--uncited", "flag", "--report", "r.html")
    flagged, sound = lxml.html.fromstring(Path("r.html").read_bytes()).findall(".//article")
    assert flagged.find(".//img").get("src").startswith("data:image/jpeg;base64,")
    assert [box.get("class") for box in flagged.iter("rect")] == ["", "doubtful near-miss"]
    assert sound.find(".//img") is None and "left out" in sound.text_content()


def test_the_top_of_a_card_has_only_what_a_person_needs(page):
    failure = "OutputError: The model gave no answer (No JSON. Send one). Run again."
    warnings = ["Page 2 was not read.", "Repaired the answer: left out a key"]
    failed, flagged = page(
        entry("Text", "a", failure), entry("Text", "b", None, {"n": 1}, {}, warnings, doubtful={"n": "Unsure."})
    ).findall(".//article")
    assert failed.findtext(".//li") == "The model gave no answer."
    assert [item.text_content().split()[-1] for item in flagged.iter("li")] == ["Unsure.", "read."]
    assert warnings[1] in flagged.find(".//details").text_content()


def test_text_stays_text(page):
    sources = {f"{MARKUP}.0": Span(0, 20, MARKUP[:20], 3)}
    tree = page(
        entry(MARKUP + "\x00\u202e\udcff", MARKUP, MARKUP, reply=MARKUP),
        entry(MARKUP, "b", None, {MARKUP: [MARKUP, None]}, sources, [MARKUP], doubtful={MARKUP: MARKUP}),
    )
    assert (len(tree.findall(".//script")), tree.xpath("//main//*[@src or @href or @onerror]")) == (1, [])
    assert [pane.text_content() for pane in tree.find_class("text")] == [MARKUP + r"\u0000\u202e\udcff", MARKUP]
    assert [value.text for value in tree.find_class("value")] == [MARKUP]


@pytest.mark.browser
def test_a_thousand_documents(page, browser):
    rows = [cited(f"r{n}", f"Shop {n}\n" + "item\n" * 200 + f"{n}.50", total=f"{n}.50") for n in range(997)]
    shop = cited("shop", "😀 MR. D.I.Y. Crème", ["kind"], company="MR. D.I.Y.", kind="D.I.Y. Crème")
    hebrew = cited("hebrew", "חשבונית מס 123.\nTotal 5", ["name"], name="חשבונית מס 123.")
    page(shop, hebrew, *rows, entry(MARKUP, "bad", MARKUP))
    browser.open(Path("report.html").resolve().as_uri())
    shown = "article:not([hidden]) h2 bdi"
    assert browser.texts(shown) == ["bad", "shop", "hebrew", *(row.result.id for row in rows)]
    assert browser.evaluate("document.title") == "Receipt: results to review"
    assert browser.is_in_view("footer kbd")

    browser.click("article.flagged .row")
    assert browser.texts("mark.on") == ["MR.", "D.I.Y."]
    browser.press("Tab")
    assert browser.texts(":focus .name") == ["kind"]
    browser.press("Tab")
    assert browser.evaluate("getComputedStyle(document.querySelector(':focus .value')).direction") == "rtl"
    assert browser.edges("mark.on")["right"] > browser.edges("article.flagged .text")["right"] - 40
    browser.press("j")
    assert browser.texts(":focus .value") == ["0.50"]

    browser.click("nav .ok")
    browser.press("/", *"mr diy creme")
    assert (browser.texts(shown), browser.texts("#elsewhere")) == ([], ["No hits here, but1 under Flagged"])
    browser.reload()
    browser.click("#elsewhere button")
    assert browser.texts(shown) == ["shop"]

    browser.click("nav [value=all]")
    browser.press("/", "Control+a", *"SHOP996")
    browser.show_as(390, 760, phone=True, dark=True)
    browser.click("article:not([hidden]) .row")
    assert (browser.texts("mark.on"), browser.is_in_view("mark.on")) == (["996.50"], True)
    assert browser.evaluate("document.documentElement.scrollWidth") == 390
    assert browser.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 23, 27)"
    assert browser.evaluate("performance.getEntriesByType('resource').length") == 0

    browser.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert browser.evaluate("window.ran") is None
    assert "Content Security Policy" in browser.complaints()[0]
