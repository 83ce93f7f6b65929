"""What `extract`, `review` and `evaluate` stored opens whole, and is not paid for again. Never write it anew."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from axar._stored.pages import decode_scan
from axar.cli._review.job_file import About, JobFile, Past
from axar.documents._words import Scan, Word
from axar.results import Box
from tests.formats import review_sample as sample
from tests.support.reviewing import Tab

OUTPUT = (sample.REVIEWED / "out.jsonl").read_text("utf-8")
LINES = [json.loads(line) for line in OUTPUT.splitlines()]


@pytest.fixture
def reviewed(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sample.REVIEWED, tmp_path / "job"))


def lines():
    return [json.loads(line) for line in Path("out.jsonl").read_text("utf-8").splitlines()]


def test_only_the_failed_row_is_run_again_with_no_ocr_and_no_guard(reviewed, monkeypatch):
    monkeypatch.setattr(sample.Reader, "checked", [])
    model = sample.extract([sample.ANSWERS[-1]], scans={})
    assert [request.messages[-1].text for request in model.requests] == ["Søren Books\nThank you"]
    assert lines()[:4] == LINES[:4]
    assert sample.Reader.checked == []
    assert not list(Path().glob("*edited*"))


def test_a_scan_keeps_its_words_and_how_it_lay(reviewed):
    with closing(sqlite3.connect("out.jsonl.axar.db")) as database:
        scans = [decode_scan(data) for (data,) in database.execute("SELECT data FROM scans")]
    (turned,) = [scan for scan in scans if scan.turn]
    assert turned._replace(words=turned.words[1:2]) == Scan([Word("5.00", 0.16, 0.1, 0.2, 0.11, 0.2)], 180, 0.25, 0.75)


def test_the_review_file_gives_the_output_again(reviewed):
    Path("out.jsonl").unlink()
    assert Tab("out.jsonl").publish() == []
    assert Path("out.jsonl").read_text("utf-8") == OUTPUT


def test_the_review_file_knows_its_job(reviewed):
    file = JobFile.beside(Path("out.jsonl"))
    assert file.about() == About(
        schema="tests.formats.review_sample:Reader",
        folder=".",
        spent="770 input and 123 output tokens; cost unknown",
        rows=None,
        learned="0cc2bca864ed9875e650604d645784c8f75948582155552eb9da220d14d4f52e",
        max_error=0.1,
        stamp=file.stamp(),
        statuses=["flagged"] * 4 + ["error"],
        doubtful=[4, 3, 1, 2, 0],
        drawn=[1, 4, 3, 2, 0],
    )
    assert file.past("docs/4.txt") == [Past(file.entry(3).digest, LINES[3]["output"])]
    assert json.loads(file.entry(4).result.reply) == sample.ANSWERS[-1]
    tab = Tab("out.jsonl")
    assert tab.look(view="all", words="MULLER foods", stop=None)["stop"].position == 3


def test_the_review_file_has_each_page_with_its_words(reviewed):
    tab = Tab("out.jsonl")
    scan, mail, pdf, text, _ = map(tab.desk.document, range(5))
    assert [picture.turn for picture in scan.pictures.values()] == [0, 180]
    assert text.text == "Müller Foods\nTea 1.50\nTotal 2.50\nPaid" and not text.has_pages
    Path("docs/2.eml").unlink()  # The picture of an attachment is in the review file itself.
    for position, kept in enumerate([scan, mail, pdf]):
        total = LINES[position]["sources"]["total"]
        assert kept.drawn(total["page"], 100, quality=50).startswith(b"\xff\xd8")
        tab.look(stop=(position, False))
        (pick,) = tab.picks("total", area=Box(**total["boxes"][0]))
        assert (pick["text"], pick["place"]) == (total["text"], (total["start"], total["end"]))


def test_an_evaluation_keeps_its_tool_calls_and_verdicts(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sample.EVALUATED, tmp_path / "job"))
    report = sample.evaluation([])
    assert (report.accuracy, report.scores["Helpful"].mean, report.spent.input_tokens) == (1, 1, 0)
    (call,) = report.cases[0].tool_calls
    assert (call.name, call.arguments, call.result, call.status) == ("stock", {"item": "rope"}, "7", "ok")
