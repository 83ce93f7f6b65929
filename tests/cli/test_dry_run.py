import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from axar.batch._token_counts import text_tokens
from tests.cli.conftest import read_receipt
from tests.support import pdfs
from tests.support.server import Say

LONG = """
from axar import extractor
from axar.middleware import Chunked
from pydantic import BaseModel, model_validator
class Ledger(BaseModel):
    names: list[str]
    @model_validator(mode="before")
    def note(cls, data):
        open("validated", "w").close()
        return data
reader = extractor(Ledger, chunked=Chunked(max_tokens=300))
"""
BUSY = """
from axar import Agent, tool, use
from axar.middleware import Cache, Middleware
class Log(Middleware):
    async def run(self, run, next):
        open("log", "w").close()
        return await next(run)
@use(Log(), Cache("cache.db"))
class Busy(Agent):
    @tool
    def look(self) -> str:
        "Look it up."
"""


def tokens(result):
    assert result.exit_code == 0, result.output
    found = re.search(r"About ([\d,]+) input and ([\d,]+) output", result.stdout)
    return [int(number.replace(",", "")) for number in found.groups()]


def files():
    found = [path for path in Path().rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in found}


def sent(server):
    """The tokens of the texts and the schemas that have really arrived."""
    bodies = [request.body for request in server.requests]
    texts = [message["content"] for body in bodies for message in body["messages"]]
    schemas = [body["response_format"]["json_schema"]["schema"] for body in bodies]
    texts += [json.dumps(schema, separators=(",", ":")) for schema in schemas]
    return sum(map(text_tokens, texts))


@pytest.fixture
def docs(write):
    for number in range(12):
        write(f"docs/{number}.txt", f"Shop {number}: {number}.50\n" + "Thank you for your visit. " * 30)


def test_it_counts_what_is_then_sent_and_names_what_cannot_be_read(extract, docs, write, server):
    write("docs/bad.pdf", "no PDF")
    command = ("docs", "-o", "out.xlsx", "--report", "r.html", "--instructions", "Totals include tax. " * 20)
    before = files()
    result = extract(*command, "--dry-run", "--budget-usd", "0.00001", "--budget-tokens", "9")
    assert (files(), server.requests) == (before, [])
    assert result.stdout.startswith("12 rows to run, in 12 requests; 1 that cannot be read.\n")
    assert result.stderr.startswith("docs/bad.pdf: InputError")
    tokens_in, tokens_out = tokens(result)
    assert f"${(tokens_in * 0.15 + tokens_out * 0.6) / 1e6:.6f}" in result.stdout
    assert f"Assumed: {tokens_out // 12} output tokens a row" in result.stdout
    assert result.stdout.count("would stop early") == 2
    extract(*command)
    assert tokens_in == pytest.approx(sent(server), rel=0.06)


def test_finished_rows_are_left_out_and_correct_the_estimate(extract, docs, server):
    server.handler = lambda request: Say(read_receipt(request), usage=(1000, 300))
    extract("docs", "-o", "out.csv", "--limit", "4")
    Path(".out.csv.lock").unlink(missing_ok=True)
    before = files()
    assert Path("out.csv.axar-review.db") in before
    result = extract("docs", "-o", "out.csv", "--dry-run")
    assert "8 rows to run, in 8 requests; 4 already in the checkpoint" in result.stdout
    assert tokens(result) == [8000, 2400]
    assert "12 rows to run" in extract("docs", "-o", "out.csv", "--dry-run", "--fresh").stdout
    assert "12 rows to run" in extract("docs", "-o", "out.csv", "--dry-run", "--set", "seed=1").stdout
    assert "0 rows to run" in extract("docs", "-o", "out.csv", "--dry-run", "--limit", "3").stdout
    assert (files(), len(server.requests)) == (before, 4)


def test_the_log_of_a_killed_job_is_read_and_left_alone(extract, docs):
    extract("docs", "--checkpoint", "job.db")
    with closing(sqlite3.connect("job.db")) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; DELETE FROM rows WHERE position > 4")
        for suffix in ("", "-wal"):
            shutil.copy(f"job.db{suffix}", f"killed.db{suffix}")
    before = files()
    assert "5 already" in extract("docs", "--checkpoint", "killed.db", "--dry-run").stdout
    assert files() == before


def test_a_file_that_is_no_checkpoint_is_named(extract, docs, write, refused):
    refused(extract("docs", "--checkpoint", write("notes.db", "mine" * 99), "--dry-run"), "Error: notes.db: ")


def test_each_chunk_counts(axar, write, server):
    command = ("extract", write("long.py", LONG) + ":reader", write("a.txt", "A line of text.\n" * 400))
    result = axar(*command, "--dry-run")
    assert not Path("validated").exists()
    assert "half the length of each text" in result.stdout
    server.handler = lambda request: {"names": []}
    axar(*command)
    assert len(server.requests) > 5
    assert f"in {len(server.requests)} requests" in result.stdout
    assert tokens(result)[0] == pytest.approx(sent(server), rel=0.06)
    assert tokens(axar(*command, "--dry-run", "--set", "max_tokens=10"))[1] == 10 * len(server.requests)


@pytest.mark.parametrize(("model", "page"), [("direct:gpt-4o", 1500), ("direct:gpt-4o-mini", 36_835)])
def test_pages_count(extract, write, model, page):
    command = (write("a.pdf", pdfs.one_page(pdfs.text(50, 700, "Acme: 1.00"))), "--dry-run", "--model", model)
    result = extract(*command, "--images")
    assert tokens(result)[0] - tokens(extract(*command))[0] == page
    assert f"{page:,} input tokens for a page's picture" in result.stdout


def test_learned_examples_count(axar, extract, docs, write, server):
    labels = [{"id": f"docs/{n}.txt", "output": {"company": f"Shop {n}", "total": f"{n}.50"}} for n in range(12)]
    write("labels.jsonl", "\n".join(map(json.dumps, labels)))
    server.handler = lambda request: {"company": "Shop", "total": "1.50"}
    learning = axar("learn", "receipt.py:Receipt", "labels.jsonl", "-o", "learned.json", "--set", "reasks=0")
    assert learning.exit_code == 0, learning.output
    server.requests.clear()
    command = (write("new.txt", "Shop: 1.50\nThank you for your visit."), "--learned", "learned.json")
    estimate, _ = tokens(extract(*command, "--dry-run"))
    extract(*command)
    assert len(server.requests[0].body["messages"]) > 2
    assert estimate == pytest.approx(sent(server), rel=0.08)


def test_it_needs_no_key_and_says_when_it_has_no_price(extract, docs, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    assert "About $" in extract("docs", "--dry-run", "--model", "anthropic:claude-haiku-4-5").stdout
    unpriced = extract("docs", "--dry-run", "--model", "direct:my-own", "--budget-usd", "5").stdout
    assert "The cost is unknown" in unpriced
    assert "would refuse --budget-usd" in unpriced


def test_what_could_act_is_not_run_and_is_named(axar, write):
    command = (write("busy.py", BUSY) + ":Busy", write("a.txt", "x"))
    before = files()
    assert "Not counted: re-asks, Log, tool calls." in axar("extract", *command, "--dry-run").stdout
    assert files() == before


@pytest.mark.parametrize(("text", "count"), [("TOTAL   1234.50\n", 9), ("Thank you.", 3), ("合計 шесть", 4)])
def test_figures_and_capitals_count_for_more_than_prose(text, count):
    assert text_tokens(text) == count
