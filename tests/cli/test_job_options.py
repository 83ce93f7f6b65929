"""--limit, --rows, --set and --uncited, and the words of a failed row."""

import csv
import json
import re
from pathlib import Path

import pytest

from axar.cli import _failures
from axar.cli._check import command as check_command
from tests.support.server import Say, call, error

SECRET = "sk-live-0123456789abcdefghijklmnopqrstuv"
ORDER = {"type": "object", "properties": {"shop": {"type": "string"}, "lines": {"type": "array"}}}


def table():
    return list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines(True)))


@pytest.fixture
def docs(write):
    for number in range(1, 12):
        write(f"docs/{number}.txt", f"Shop {number}: {number}.50")


def test_a_trial_on_a_few_inputs_is_not_paid_for_again(extract, docs, server):
    assert extract("docs", "-o", "out.csv", "--limit", "2").exit_code == 0
    assert [row["id"] for row in table()] == ["docs/1.txt", "docs/2.txt"]
    assert "From the checkpoint: 2 rows" in extract("docs", "-o", "out.csv").stderr
    extract("docs", "-o", "out.csv", "--limit", "1")
    extract("docs", "-o", "out.csv", "--limit", "99")
    assert (len(table()), len(server.requests)) == (11, 11)


def test_the_limit_counts_rows_across_tables(extract, write, refused):
    tables = [write("a.csv", "text\nA: 1\n"), write("b.csv", "text\nB: 2\nC: 3\n")]
    lines = extract(*tables, "--column", "text", "--limit", "2").stdout.splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["a.csv:1", "b.csv:1"]
    refused(extract(*tables, "--limit", "0"), "--limit")


def test_rows_on_stdout_and_in_a_workbook_that_eval_reads(axar, write, server):
    server.handler = lambda request: {"shop": "A", "lines": [{"n": 1}, {"n": 2}]}
    command = (write("s.json", json.dumps(ORDER)), write("docs/a.txt", "x"), write("docs/b.txt", ""))
    result = axar("extract", *command, "--rows", "lines")
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(record["id"], record["output"]) for record in records] == [
        ("docs/a.txt", {"shop": "A", "lines": {"n": 1}}),
        ("docs/a.txt", {"shop": "A", "lines": {"n": 2}}),
        ("docs/b.txt", None),
    ]
    for _ in range(2):
        result = axar("extract", "s.json", "docs", "--rows", "lines", "-o", "docs/out.xlsx")
    assert "(written by axar): docs/out.xlsx" in result.stderr
    report = json.loads(axar("eval", "s.json", "docs/out.xlsx", "--json").stdout)
    assert (report["right"], report["total"]) == (3, 3)


@pytest.mark.parametrize(("field", "said"), [("line", "Did you mean 'lines'"), ("shop", "Choose from lines")])
def test_a_wrong_field_costs_nothing(axar, write, server, refused, field, said):
    schema = write("s.json", json.dumps(ORDER))
    refused(axar("extract", schema, write("a.txt", "x"), "--rows", field), "is not a list", said)
    assert not server.requests


def test_a_type_without_lists_has_no_rows(extract, docs, refused):
    refused(extract("docs", "--rows", "lines"), "It has none")


def test_changing_uncited_pays_only_for_the_row_that_it_affects(extract, docs, write, server):
    write("docs/wrong.txt", "Wrong: 1.00")
    for uncited, code, requests in [("error", 1, 14), ("flag", 0, 17), ("error", 1, 20), ("flag", 0, 20)]:
        result = extract("docs", "-o", "out.csv", "--uncited", uncited)
        assert (result.exit_code, len(server.requests)) == (code, requests)


def test_settings_reach_the_request(extract, write, server):
    pairs = ["temperature=1", "temperature=.5", "max-tokens=99", "stop=7", "extra.min_p=0.1", "extra.user=ann"]
    assert extract(write("a.txt", "A: 1"), *(f"--set={pair}" for pair in pairs)).exit_code == 0
    body = server.requests[0].body
    assert (body["temperature"], body["min_p"], body["user"]) == (0.5, 0.1, "ann")
    assert body["stop"] in ("7", ["7"])
    assert 99 in (body.get("max_tokens"), body.get("max_completion_tokens"))


def test_reasks_can_be_set_without_losing_the_checkpoint(extract, write, server):
    command = (write("a.txt", "A: 1"), write("b.txt", "Wrong: 1"), "-o", "out.csv")
    extract(*command, "--set", "reasks=0")
    assert len(server.requests) == 2
    extract(*command, "--set", "reasks=4")
    assert len(server.requests) == 7


@pytest.mark.parametrize("target", ["app.py:Count", "app.py:plain", "app.py:frozen"])
@pytest.mark.parametrize("command", ["run", "chat"])
def test_an_agent_keeps_all_but_its_reasks(axar, write, server, command, target):
    source = """
from dataclasses import dataclass
from axar import Agent, output, system_prompt
@output(reasks=5)
@system_prompt("Count.")
class Count(Agent[str, int]): ...
@dataclass(frozen=True)
class Frozen(Count):
    word: str
    @system_prompt
    def more(self): return self.word
plain = Agent[str, int]()
frozen = Frozen("Twice.")
"""
    write("app.py", source)
    server.queue("3", "many")
    assert axar(command, target, "--set", "seed=3", input="x").exit_code == 0
    result = axar(command, target, "--set", "seed=3", "--set", "reasks=0", input="x")
    first, second = server.requests
    assert (result.exit_code, second.body, second.body["seed"]) == (1, first.body, 3)
    assert "after one try" in result.stderr
    assert "--set reasks=N" in result.stderr
    assert ".raw" not in result.stderr


def test_eval_and_show_take_settings(axar, extract, write, server):
    write("a.txt", "Wrong: 1")
    labels = write("l.jsonl", '{"id": "a.txt", "output": {"total": 1}}')
    axar("eval", "receipt.py:Receipt", labels, "--set", "reasks=0", "--set", "seed=3")
    assert [request.body["seed"] for request in server.requests] == [3]
    write("app.py", "from axar import Agent\nclass Count(Agent[str, int]): ...")
    assert axar("show", "app.py:Count", "--set", "thinking=False").exit_code == 0


@pytest.mark.parametrize(
    ("pair", "said"),
    [
        ("temprature=0", "Did you mean 'temperature'"),
        ("reask=1", "Did you mean 'reasks'"),
        ("reasoning_effort=high", "Did you mean 'thinking'"),
        ("model=x", "Use --model"),
        ("min_p=1", "extra.NAME=VALUE"),
        ("top_p=2", "Give a number from 0 to 1"),
        ("temperature=NaN", "Give a number"),
        ("reasks=-1", "a whole number from 0 up"),
        ("extra=1", "a JSON object"),
        ("seed.x=1", "has no parts"),
        ("seed", "NAME=VALUE"),
    ],
)
def test_a_bad_setting_costs_nothing(extract, docs, refused, server, pair, said):
    refused(extract("docs", "--set", pair), "--set", said)
    assert not server.requests


@pytest.mark.parametrize(
    ("arguments", "is_known_for_a_key"),
    [
        ([f"api_key={SECRET}"], True),
        ([f"OPENAI_API_KEY={SECRET}"], True),
        ([f"key={SECRET}"], True),
        (["api-key", SECRET], True),
        ([f"extra.aws_secret_access_key={SECRET}"], True),
        ([f'extra={{"extra_headers": {{"X": "{SECRET}"}}}}'], True),
        ([f"api_base=http://ann:{SECRET}@127.0.0.1:1"], True),
        ([SECRET], False),
        ([f"{SECRET}=="], False),
        ([f"api_kye={SECRET}"], False),
        ([f"seed={SECRET}"], False),
    ],
)
def test_a_key_is_refused_and_never_repeated(axar, refused, arguments, is_known_for_a_key):
    result = axar("run", "app.py:Agent", "hello", "--set", *arguments)
    refused(result, "in the environment" if is_known_for_a_key else "--set")
    assert "0123456789" not in result.output


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"company": "A", "total": "7"}, "gave for total was not found in the document. Check the document and enter"),
        ({}, "no usable answer in 3 tries (it left out company, total). Check that"),
        ({"total": "many"}, "(it left out company; total: Input should be"),
        (Say("{", finish="length"), "too long, and was cut off. Give a higher --set max_tokens"),
        (Say("No.", finish="refusal"), "refused to read this document"),
        (call("nothing"), "could not use its tools in 3 tries"),
        (error(500), "and run the same command again"),
        (error(400, "too long", code="context_length_exceeded"), "Split the document"),
    ],
)
def test_a_failed_row_says_what_to_do_in_plain_words(extract, write, server, reply, said):
    server.handler = lambda request: reply
    result = extract(write("a.txt", "A: 1"), "-o", "out.csv", "--set", "max_retries=0")
    for text in (table()[0]["error"], result.stderr):
        assert said in text
        assert not any(jargon in text for jargon in (".raw", "prompt", "@output", "Extractor"))


@pytest.mark.parametrize(
    ("reply", "said"),
    [({"company": "A"}, "no usable answer from the parts of this long"), (Say("", finish="refusal"), "was not read")],
)
def test_so_does_a_long_document(axar, extract, write, server, reply, said):
    source = "from axar import extractor\nfrom axar.middleware import Chunked\nfrom receipt import Receipt\n"
    write("long.py", f"{source}reader = extractor(Receipt, chunked=Chunked(max_tokens=200))")
    server.queue({"company": "A"})
    server.handler = lambda request: reply
    axar("extract", "long.py:reader", write("a.txt", "A line of text.\n" * 80), "-o", "out.csv")
    assert said in table()[0]["error"]
    assert not re.search(r"\.raw|\.partial|Extractor", table()[0]["error"])


@pytest.mark.parametrize(
    ("options", "reply", "said"),
    [
        (["--budget-tokens", "5"], {}, "the budget of 5 tokens is spent. Raise it"),
        (["--budget-usd", "5", "--model", "direct:my-own"], {}, "cannot be kept. Use --budget-tokens."),
        ([], error(401), "Name an agent that has this server's key"),
    ],
)
def test_so_does_a_job_that_stops(extract, docs, server, options, reply, said):
    server.handler = lambda request: reply
    result = extract("docs", *options)
    assert result.exit_code == 2
    assert said in result.stderr.splitlines()[-1]


def test_so_does_a_warning(axar, write, server):
    write("app.py", "from axar import Agent\nclass Summary(Agent[str, str]): ...")
    server.queue(Say("It was", finish="length"))
    axar("extract", "app.py:Summary", write("a.txt", "x"), "-o", "out.csv")
    assert "Give a higher --set max_tokens=N" in table()[0]["warnings"]


def test_each_piece_of_advice_that_is_reworded_is_still_given():
    """If an error's text changes, its advice would reach the shell in Python's terms."""
    package = Path(_failures.__file__).parents[1]
    sources = (file.read_text("utf-8") for file in package.rglob("*.py") if not file.is_relative_to(package / "cli"))
    # A long message is written as several strings, one to a line.
    texts = re.sub(r"""["']\s*\n\s*f?["']""", "", "".join(sources)).replace('\\"', '"')
    # Some are put together from clauses.
    clauses = [part for advice in (*_failures._OPTIONS, *check_command._OPTIONS) for part in advice.split(", ")]
    assert [clause for clause in clauses if clause.rstrip(".") not in texts] == []
