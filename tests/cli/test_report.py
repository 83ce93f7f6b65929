import json
import os
import re
import shutil
import subprocess
import urllib.request
from collections import Counter
from pathlib import Path

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st

from axar import Span
from axar.cli._report import CONTEXT, pieces, render
from axar.cli._results import Result

MARKUP = '</div></script><script>document.title="run"</script><img src=x onerror="document.title=1">{{ 7*7 }}'


def cited(id, text, **values):
    spans = {name: Span(at := text.index(value), at + len(value), value) for name, value in values.items()}
    return Result(id, None, values, spans, text=text)


def page(*rows):
    return "".join(render(lambda: iter(rows), Counter(row.status for row in rows), "Receipt", "summary"))


@given(st.text("ab😀\n"), st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)).map(sorted)))
def test_each_span_is_exactly_the_pieces_that_name_it(text, bounds):
    spans = {number: Span(a, b, text[a:b]) for number, (a, b) in enumerate(bounds) if b <= len(text)}
    cut = list(pieces(text, spans))
    assert "".join(piece.text for piece in cut) == text
    for number, span in spans.items():
        assert "".join(piece.text for piece in cut if number in piece.spans) == span.text


def test_a_long_document_is_whole_with_its_far_parts_folded():
    text = "a" * 100_000 + "9.50" + "b" * 100_000
    (pane,) = lxml.html.fromstring(page(cited("long", text, total="9.50"))).find_class("text")
    assert [fold.text for fold in pane.iter("summary")] == [f"{100_000 - 2 * CONTEXT:,} more characters"] * 2
    assert re.sub(r"97,000 more characters", "", pane.text_content()) == text


def test_what_needs_a_look_comes_first(extract, write):
    texts = ["😀 Acme: 1.50", "Wrong: 2", "", "Crème brûlée à côté: 4 été".encode("cp1252")]
    names = [write(f"{at}.txt", text) for at, text in enumerate(texts)]
    extract(*names, "--uncited", "flag", "--report", "r.html")
    cards = lxml.html.fromstring(Path("r.html").read_bytes()).findall(".//article")
    order = [(card.findtext(".//bdi"), card.get("class")) for card in cards]
    assert order == [("2.txt", "error"), ("1.txt", "flagged"), ("3.txt", "warned"), ("0.txt", "ok")]
    assert "is empty" in cards[0].text_content()
    assert cards[1].find_class("missing")[0].text_content().split() == ["total", "not", "in", "the", "document77.77"]
    assert [mark.text for mark in cards[3].iter("mark")] == ["Acme", "1.50"]


def test_text_stays_text():
    rows = [
        Result(MARKUP, MARKUP, text=MARKUP + "\x00\u202e\udcff"),
        Result(
            "b", None, {MARKUP: [MARKUP, None, {}]}, {f"{MARKUP}.0": Span(0, 20, MARKUP[:20], 3)}, [MARKUP], text=MARKUP
        ),
    ]
    tree = lxml.html.fromstring(page(*rows).encode())
    assert (len(tree.findall(".//script")), tree.xpath("//*[@src or @href or @onerror]")) == (1, [])
    assert [pane.text_content() for pane in tree.find_class("text")] == [MARKUP + r"\u0000\u202e\udcff", MARKUP]
    assert [cell.text_content() for cell in tree.iter("td")] == ["page 3" + MARKUP, "none", "{}"]


class Browser:
    """The little of the WebDriver protocol that these tests need."""

    def __init__(self, url):
        self.url = url

    def send(self, path, method="POST", **body):
        request = urllib.request.Request(self.url + path, json.dumps(body).encode(), method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)["value"]

    def open(self, html):
        Path("report.html").write_text(html, "utf-8")
        self.send("/url", url=Path("report.html").resolve().as_uri())

    def evaluate(self, expression):
        return self.send("/execute/sync", script=f"return {expression}", args=[])

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(item => item.textContent)")

    def use(self, selector, keys=None):
        (element,) = self.send("/element", using="css selector", value=selector).values()
        self.send(f"/element/{element}/{'value' if keys else 'click'}", text=keys)


@pytest.fixture
def browser(folder):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += f" disable-sync window-size=1200,900 user-data-dir={folder / 'profile'}"
    flags += " no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    options = {"binary": shutil.which("chromium"), "args": flags.split()}
    wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
    with subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            port = next(found[1] for line in driver.stdout if (found := re.search(r"successfully on port (\d+)", line)))
            browser = Browser(f"http://127.0.0.1:{port}/session")
            browser.url += "/" + browser.send("", capabilities={"alwaysMatch": wanted})["sessionId"]
            yield browser
            browser.send("", "DELETE")
        finally:
            driver.terminate()


@pytest.mark.browser
def test_reviewing_a_thousand_documents(browser):
    rows = [cited(f"r{n}", f"Shop {n}\n" + "item\n" * 200 + f"{n}.50", total=f"{n}.50") for n in range(998)]
    overlap = cited("overlap", "😀 Acme Tools Ltd", company="Acme Tools", kind="Tools Ltd")
    browser.open(page(overlap, *rows, Result("bad", MARKUP, text=MARKUP)))
    shown = "article:not([hidden]) bdi"
    assert browser.texts(shown) == ["bad", "overlap", *(row.id for row in rows)]
    assert browser.evaluate("document.title") == "Receipt: results to review"

    assert browser.evaluate("getComputedStyle(document.querySelector('mark')).backgroundColor").endswith("/ 0.26)")
    browser.use("article.ok tr")
    assert browser.texts("mark.on") == ["Acme ", "Tools"]
    browser.use("mark[data-n='0 1']")
    assert browser.texts("tr.on th") == ["company", "kind"]

    browser.use("button.error")
    assert browser.texts(shown) == ["bad"]
    browser.use("nav button")
    browser.use("nav button", "jj")
    assert browser.texts(":focus bdi") == ["overlap"]
    browser.use("input", "SHOP 997")
    assert (browser.texts(shown), browser.texts("output")) == (["r997"], ["1"])

    browser.use("article:not([hidden]) tr")
    box = "document.querySelector('mark.on').getBoundingClientRect()"
    assert browser.evaluate(f"document.elementFromPoint({box}.x + 3, {box}.y + 3).textContent") == "997.50"
    assert browser.send("/se/log", type="browser") == []
    assert browser.evaluate("performance.getEntriesByType('resource').length") == 0
    browser.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert browser.evaluate("window.ran") is None
