import json
from dataclasses import replace
from pathlib import Path

import pytest

from axar.cli._job import shape_of
from axar.cli._results import Result
from axar.cli._review.answers import AnswerType
from axar.cli._review.job_file import About, Entry
from axar.cli._review.kept import pack
from axar.cli._review.publishing import Publisher
from axar.cli._review.worklist import Worklist
from axar.documents import Document


@pytest.fixture
def publish(extract):
    """Writes a job of 100 receipts, of which every fourth has a doubtful total."""

    def publish(**about):
        entries = []
        for number in range(100):
            company = {7: "MR. D.I.Y.", 8: "Crème Brûlée"}.get(number, "Acme")
            result = Result(f"r{number}", None, {"company": company, "total": "1.00"})
            if number % 4 == 0:
                result = replace(result, doubtful={"total": "Unsure."}, confidence={"total": (100 - number) / 200})
            entries.append(Entry(result, f"digest {number}", pack(Document(f"Text-{number}"), None, "")))
        publisher = Publisher(Path("out.csv"), AnswerType(shape_of("receipt.py:Receipt")), print)
        publisher.publish_run(About("receipt.py:Receipt", ".", "", **about), entries)

    return publish


def drawn_in(tab):
    return [stop for stop in Worklist(tab.job).queue() if stop.is_drawn]


def test_the_least_sure_come_first_with_a_sample_among_them(publish, open_tab):
    publish()
    queue = Worklist(open_tab().job).queue()
    assert [stop.position for stop in queue if not stop.is_drawn] == list(range(96, -1, -4))
    assert [at for at, stop in enumerate(queue) if stop.is_drawn] == list(range(2, 30, 3))
    assert any(stop.position % 4 for stop in queue)


def test_one_key_leads_through_all_of_it(publish, open_tab, labels):
    publish()
    tab = open_tab()
    while tab.seen["stop"]:
        for path in tab.texts("card", "//*[@data-turn]/@data-path") or ['["total"]']:
            tab.change("accept", path.strip('["]'))
        tab.look(move="open")
    assert tab.texts("card", "//h2") == ["All checked"]
    assert tab.texts("progress", "//b")[0] == "35 of 35 checked"
    assert {len(label["output"]) for label in labels() if label["random"]} == {2}
    assert {len(label["output"]) for label in labels() if not label["random"]} == {1}
    assert sum(label["random"] for label in labels()) == 10

    assert tab.look(move="open", draws_more=True)["counts"]["queue"] == 10


def test_only_a_drawn_document_that_is_checked_in_full_is_random(publish, open_tab, labels):
    publish()
    tab = open_tab()
    drawn = drawn_in(tab)
    not_drawn = next(at for at in range(100) if (at, True) not in drawn)
    for stop in [(drawn[0].position, False), (not_drawn, True)]:
        tab.look(stop=stop)
        tab.change("accept_all")
    tab.look(stop=drawn[1])
    tab.change("accept", "total")
    assert [label["random"] for label in labels()] == [False, False, False]
    tab.change("accept", "company")
    assert labels()[2]["random"] is True


def test_the_measured_error_counts_only_accepted_values(publish, open_tab):
    publish(learned="first", max_error=0.02)
    tab = open_tab()
    drawn = drawn_in(tab)
    for stop in drawn:
        tab.look(stop=stop)
        tab.type("2.00", "total")
        tab.type("ACME", "company")  # The same value, as `eval` counts.
    sure = sum(stop.position % 4 > 0 for stop in drawn)
    measure = Worklist(tab.job).sample.measure()
    assert 0 < sure < 10 and not {7, 8} & {stop.position for stop in drawn}
    assert (measure.wrong, measure.values) == (sure, 10 + sure)
    assert 0.02 < measure.interval[0] < measure.error < measure.interval[1]
    assert tab.texts("progress", "//*[@id='promise']") == ["Promised: at most 2.0% It does not hold. Learn again."]

    # The next learned file may have learned from these, so it is tested on others.
    publish(learned="second", max_error=0.02)
    tab.look()
    assert "not yet measured" in tab.seen["progress"]
    assert len(drawn_in(tab)) == 10 and not set(drawn) & set(drawn_in(tab))


def test_the_values_of_an_object_that_was_missing_and_in_doubt_were_not_accepted(extract, write, open_tab):
    place = {"type": ["object", "null"], "properties": {"city": {"type": "string"}}}
    write("shop.json", json.dumps({"type": "object", "properties": {"name": {"type": "string"}, "place": place}}))
    result = Result("r", None, {"name": "Acme", "place": None}, doubtful={"place": "Unsure."})
    entry = Entry(result, "digest", pack(Document("Acme, Oslo"), None, ""))
    Publisher(Path("out.csv"), AnswerType(shape_of("shop.json")), print).publish_run(
        About("shop.json", ".", ""), [entry]
    )
    tab = open_tab()
    tab.look(stop=(0, True))
    tab.change("add", "place")
    tab.type("Oslo", "place", "city")
    tab.change("accept_all")
    assert Worklist(tab.job).sample.measure()[:3] == (1, 1, 0)


@pytest.mark.parametrize(
    ("words", "view", "hits", "counts"),
    [
        ("mr diy", "all", ["r7"], {"ok": 1}),
        ("CREMEBRULEE", "ok", [], {"flagged": 1}),
        ("text 42", "all", ["r42"], {"ok": 1}),
        ("R-99", "ok", ["r99"], {"ok": 1}),
        ("zebra", "all", ["r96"], {"flagged": 1}),
        ("%' OR 1 --", "all", [], {}),
    ],
)
def test_the_filter(publish, open_tab, words, view, hits, counts):
    publish()
    tab = open_tab()
    tab.type("Zebra", "company")
    tab.look(stop=None, words=words, view=view)
    assert tab.texts("list", "//button/bdi") == hits
    assert {status: tab.seen["counts"][status] for status in ("ok", "flagged") if tab.seen["counts"][status]} == counts


def test_a_list_is_walked_also_when_a_row_leaves_it(publish, open_tab):
    publish()
    tab = open_tab()
    assert [tab.look(view="flagged", stop=(4, False), move=move)["stop"][0] for move in ("previous", "next")] == [0, 8]
    tab.change("accept", "total")
    assert [tab.look(view="flagged", stop=(8, False), move=move)["stop"][0] for move in ("previous", "next")] == [4, 12]
    tab.look(view="all", stop=(50, False))
    assert tab.texts("list", "//*[@class='more']") == ["20 earlier", "19 more"]
