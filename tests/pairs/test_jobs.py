"""Scans, learned files, guards and the review, each together with checkpoints, caches, budgets and output formats."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from axar import Document, evaluate, guard, run_batch, using
from axar.cli._review import publishing
from axar.documents import _ocr
from axar.documents._ocr._user_reader import read_with
from axar.middleware import Cache, Learned
from tests.cli.conftest import axar, folder  # noqa: F401
from tests.formats import review_sample as sample
from tests.formats.record import RELEASED
from tests.support.reviewing import Tab
from tests.support.scans import Pages
from tests.support.server import stall

SCHEMA = "tests.formats.learned_sample:Order"
LEARNED = str(RELEASED / "learned-1.json")
ANSWERS = sample.ANSWERS[:4]
FILES = [Path("docs", name) for name in ("1.tif", "2.eml", "3.pdf", "4.txt")]


def answer(request):
    text = json.dumps(request.body["messages"][-1]["content"], ensure_ascii=False)
    return next(each for each in ANSWERS if each["shop"] in text)


@pytest.fixture(autouse=True)
def ocr(folder, server, monkeypatch):  # noqa: F811
    """A scan, a mail with a scan attached, a PDF and a text, for which the model gives "Tee" in place of "Tea"."""
    shutil.copytree(sample.REVIEWED / "docs", "docs", ignore=shutil.ignore_patterns("5.txt"))
    reader = Pages(sample.SCANS)
    monkeypatch.setattr(_ocr, "recognise", lambda picture, _: read_with(reader, picture))
    server.handler = answer
    return reader


@pytest.fixture
def command(axar):  # noqa: F811
    options = ("--uncited", "flag", "--set", "reasks=0", "--concurrency", "1")
    return lambda name, *arguments: axar(name, SCHEMA, *arguments, *options)


@pytest.fixture
def served(server):
    with using(model="direct:gpt-4o-mini", **server.settings):
        yield


def correct(output, position, text, *path):
    tab = Tab(output)
    tab.look(stop=(position, False))
    tab.type(text, *path)
    assert tab.publish() == []


def results(output):
    return list(Tab(output).job.results())


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv", "out.xlsx"])
def test_a_reviewed_table_of_items_is_labels_for_the_job_that_wrote_it(command, server, ocr, output):
    extract = ("extract", "docs", "-o", output, "--rows", "lines", "--learned", LEARNED)
    assert command(*extract).exit_code == 0
    correct(output, 3, "Tea", "lines", 0, "item")
    assert "changed by hand" not in command(*extract).stderr

    measured = command("eval", output, "--learned", LEARNED, "--checkpoint", f"{output}.axar.db", "--json")
    mistakes = json.loads(measured.stdout)["mistakes"]
    assert [(each["id"], each["expected"], each["got"]) for each in mistakes] == [("docs/4.txt", "Tea", "Tee")]
    assert (len(server.requests), sorted(ocr.read)) == (4, [10, 20, 30])


def test_a_job_is_reviewed_between_two_budgets(command, server):
    assert command("extract", "docs", "-o", "out.xlsx", "--budget-tokens", "20").exit_code == 2
    assert [result.status for result in results("out.xlsx")] == ["ok", "ok", "error", "error"]
    correct("out.xlsx", 0, "Oak", "shop")

    assert "3 rows kept" in command("extract", "docs", "-o", "out.xlsx", "--budget-tokens", "1").stderr
    assert command("extract", "docs", "-o", "out.xlsx").exit_code == 0
    first = results("out.xlsx")[0]
    assert (first.output["shop"], first.sources["shop"].boxes[0].right) == ("Oak", 0.13)
    assert len(server.requests) == 4 and not list(Path().glob("*edited*"))


def test_ctrl_c_leaves_a_reviewed_output_and_keeps_rows_and_scans(command, server, ocr):
    command("extract", "docs", "-o", "out.csv", "--limit", "1")
    correct("out.csv", 0, "Oak", "shop")
    before = Path("out.csv").read_bytes()

    def interrupt(request):
        os.kill(os.getpid(), signal.SIGINT)
        return stall()

    server.handler = lambda request: interrupt(request) if len(server.requests) == 3 else answer(request)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.
    stopped = command("extract", "docs", "-o", "out.csv")
    assert stopped.exit_code == 130 and "2 rows kept" in stopped.stderr
    assert Path("out.csv").read_bytes() == before

    assert command("extract", "docs", "-o", "out.csv").exit_code == 0
    assert [result.output["shop"] for result in results("out.csv")][:3] == ["Oak", "Vale Books", "Vale Foods"]
    assert (len(server.requests), sorted(ocr.read)) == (5, [10, 20, 30])


def test_ctrl_c_before_the_output_is_replaced_is_not_taken_for_an_edit(command, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    command("extract", "docs", "-o", "out.csv", "--limit", "1")
    with monkeypatch.context() as patch:
        patch.setattr(publishing, "write_results", interrupt)
        assert command("extract", "docs", "-o", "out.csv").exit_code == 130
    assert Tab("out.csv").publish() == []
    assert "docs/4.txt" in Path("out.csv").read_text("utf-8") and not list(Path().glob("*edited*"))


def test_a_dry_run_uses_the_checkpoints_scans(command, ocr):
    options = ("docs", "-o", "out.csv", "--learned", LEARNED, "--images")
    command("extract", *options, "--limit", "2")
    estimate = command("extract", *options, "--dry-run")
    assert "2 rows to run, in 2 requests; 2 already in the checkpoint" in estimate.stdout
    assert sorted(ocr.read) == [10, 20, 30]


def facts(batch):
    return [(row.error, row.output, row.sources, row.doubtful, row.confidence) for row in batch]


def test_boxes_doubts_and_confidences_are_the_same_from_a_cache_and_a_checkpoint(served, server):
    with using(Learned.load(LEARNED), Cache("cache.db")):
        fresh, cached, reused = (
            run_batch(sample.Reader(), FILES, checkpoint=path) for path in (None, "job.db", "job.db")
        )
    assert facts(fresh) == facts(cached) == facts(reused)
    assert fresh[0].sources["total"].boxes and fresh[3].doubtful and fresh[3].confidence
    assert (len(server.requests), reused.reused) == (4, 4)


def test_a_new_guard_checks_rows_that_a_learned_file_has_judged_for_nothing(served, server):
    class Stricter(sample.Reader):
        @guard("output")
        def has_lines(self, order):
            return bool(order.lines)

    with using(Learned.load(LEARNED)):
        first = run_batch(sample.Reader(), FILES, checkpoint="job.db")
        second = run_batch(Stricter(), FILES, checkpoint="job.db")
    assert facts(second) == facts(first)
    assert (second.reused, len(server.requests)) == (4, 4)


def test_an_evaluation_of_files_and_a_batch_of_documents_share_a_checkpoint(served, server):
    reader = sample.Reader()
    with using(Learned.load(LEARNED)):
        run_batch(reader, (Document.load(file) for file in FILES[:2]), checkpoint="job.db")
        first, second = (evaluate(reader, zip(FILES, ANSWERS, strict=True), checkpoint="job.db") for _ in range(2))
    assert first.accepted.total and (first.accepted, first.fields) == (second.accepted, second.fields)
    assert len(server.requests) == 4
