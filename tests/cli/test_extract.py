import csv
import json
import os
import shutil
import sqlite3
import sys
from pathlib import Path

import pytest

from axar.cli import _target
from axar.cli._outputs import write_output
from axar.cli._review.job_file import JobFile
from axar.errors import InputError
from tests.support.server import error


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def saved(name="out.jsonl"):
    return lines(Path(name).read_text("utf-8"))


@pytest.fixture
def docs(write):
    for name, text in {"docs/10.txt": "Zoë: 9.50", "docs/2.txt": "Acme: -12.00", "docs/sub/a.md": "Bolt: 3"}.items():
        write(name, text)


def test_rows_come_in_order_with_digits_and_sources(extract, docs):
    result = extract("docs", "-o", "out.jsonl")
    assert (result.exit_code, result.stdout) == (0, "")
    assert result.stderr == "3 rows, 0 errors, 0 flagged; 30 input and 15 output tokens; cost $0.000013\n"
    assert [row["id"] for row in saved()] == ["docs/2.txt", "docs/10.txt", "docs/sub/a.md"]
    assert saved()[1] == {
        "id": "docs/10.txt",
        "error": None,
        "output": {"company": "Zoë", "total": "9.50"},
        "sources": {
            "company": {"start": 0, "end": 3, "text": "Zoë", "page": None},
            "total": {"start": 5, "end": 9, "text": "9.50", "page": None},
        },
        "warnings": [],
    }


def test_globs_and_repeats_give_each_file_once_on_stdout(extract, docs, write):
    write("odd[1].txt", "Odd: 1")
    ids = [row["id"] for row in lines(extract("odd[1].txt", "docs/**/*.md", "docs").stdout)]
    assert ids == ["odd[1].txt", "docs/sub/a.md", "docs/2.txt", "docs/10.txt"]


def test_a_failed_or_unreadable_row_stops_no_other(extract, write):
    names = [write("a.pdf", "no PDF"), write("b.txt", "Wrong: 1.00"), write("c.txt", "Acme: 2"), write("d.txt", "")]
    result = extract(*names, "-o", "out.jsonl", "--report", "r.html")
    assert "{&#34;company&#34;: &#34;Wrong&#34;" in Path("r.html").read_text("utf-8")
    assert result.exit_code == 1
    assert [row["error"] and row["error"].split(":")[0] for row in saved()] == [
        *("InputError", "OutputError", None, "InputError")
    ]
    assert "b.txt: OutputError" in result.stderr
    assert "4 rows, 3 errors" in result.stderr


def test_flagging_keeps_a_value_and_instructions_reach_the_model(extract, write, server):
    result = extract(write("b.txt", "Wrong: 1.00"), "--uncited", "flag", "--instructions", "Totals include tax.")
    (row,) = lines(result.stdout)
    assert (result.exit_code, row["output"]["total"], row["sources"]["total"]) == (0, "77.77", None)
    assert "1 flagged" in result.stderr
    assert "Totals include tax." in server.requests[0].text


def test_it_resumes_by_default_and_skips_its_own_files(extract, docs, write, server):
    command = ("docs", "-o", "docs/out.csv", "--report", "docs/out.html")
    extract(*command)
    for name in ("docs/.DS_Store", "docs/~$a.docx", "docs/.git/x.txt", "docs/table.csv", "docs/out.csv.axar.db-shm"):
        write(name, "x")
    write("docs/1.txt", "New: 1")
    os.symlink("..", "docs/loop")
    result = extract(*command)
    assert (result.exit_code, len(server.requests)) == (0, 4)
    assert "From the checkpoint: 3 rows; spent now: 10 input" in result.stderr
    for said in ("(hidden): docs/.DS_Store, docs/.git", "lock files): docs/~$a.docx", "--column): docs/table.csv"):
        assert said in result.stderr
    ours = ("out.csv", "out.csv.axar-review.db", "out.csv.axar.db", "out.csv.axar.db-shm", "out.html")
    assert f"(written by axar): {', '.join(f'docs/{name}' for name in ours)}" in result.stderr
    assert extract(*command, "--fresh").exit_code == 0
    assert len(server.requests) == 8


def test_an_earlier_output_among_tables_is_no_input(extract, write):
    write("data/t.jsonl", '{"id": 7, "text": "Acme: 1"}')
    for name in ("data/a.jsonl", "data/b.csv", "data/a.jsonl"):
        assert extract("data", "--column", "text", "-o", name).exit_code == 0
    assert [row["id"] for row in saved("data/a.jsonl")] == [7]


@pytest.mark.parametrize("option", ["-o", "--report", "--checkpoint"])
@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("given", ["data", "data/t.csv", "data/*.csv"])
def test_an_input_is_never_overwritten(extract, write, refused, option, link, given):
    target = write("data/t.csv", "text\nAcme: 1\n")
    if link:
        link(target, target := "link.csv")
    refused(extract(given, "--column", "text", option, target, "--fresh"), "would overwrite the input data/t.csv")
    assert Path("data/t.csv").read_text() == "text\nAcme: 1\n"


def test_a_table_that_resembles_our_output_is_an_input(extract, write, refused):
    write("data/log.jsonl", '{"id": 1, "error": null, "output": "Acme: 1"}')
    refused(extract("data", "--column", "output", "-o", "data/log.jsonl"), "would overwrite")


def test_starting_afresh_deletes_only_a_checkpoint(extract, docs):
    db = sqlite3.connect("mine.db")
    db.execute("CREATE TABLE mine (a)")
    db.close()
    result = extract("docs", "--checkpoint", "mine.db", "--fresh")
    assert (result.exit_code, Path("mine.db").exists()) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["docs", "--report", "receipt.py"], "would overwrite"),
        (["docs", "-o", "a.csv", "--report", "./a.csv"], "would overwrite"),
        (["docs", "-o", "a.xls"], ".jsonl or .csv"),
        (["docs", "-o", "no/a.csv"], "folder does not exist"),
        (["docs", "--report", "pipe"], "not a file that can be written"),
        (["docs", "--id-column", "n"], "Give --column"),
        (["docs", "--concurrency", "0"], "--concurrency"),
        (["docs", "--column", "text"], "nothing to read"),
        (["receipt.py"], "nothing to read"),
        (["docs", "gone*"], "gone*: no file"),
        (["t.csv"], "is a table"),
        (["pipe", "--column", "text"], "cannot be a pipe"),
        (["t.csv", "--column", "text"], "no rows"),
        (["late.csv", "--column", "text"], "late.csv:3"),
    ],
)
def test_a_mistake_costs_nothing(extract, docs, write, refused, server, arguments, said):
    write("t.csv", "id,text\n")
    write("late.csv", "id,text\n1,Acme: 1\n2,a,b\n")
    os.mkfifo("pipe")
    refused(extract(*arguments), said)
    assert not server.requests


def test_ids_of_tables(extract, write):
    write("a.csv", "Nr;text\n007;Acme: 1\n008;\n")
    write("b.tsv", "text\nBolt: 2\n")
    rows = lines(extract("a.csv", "--column", "text", "--id-column", "nr").stdout)
    assert [row["id"] for row in rows] == ["007", "008"]
    assert "a.csv:3: 'text' is empty" in rows[1]["error"]
    ids = [row["id"] for row in lines(extract("a.csv", "b.tsv", "--column", "text").stdout)]
    assert ids == ["a.csv:1", "a.csv:2", "b.tsv:1"]


def test_csv_stays_text_in_a_spreadsheet(axar, server, write):
    answer = {"id": "=1+1", "error": " @SUM(A1)", "n": -1.5, "m": "-2+3", "who": "Zoë\x1b[2J", "tags": ["a", None]}
    server.queue({**answer, "output.id": True})
    write(
        "schema.json",
        "\ufeff" + json.dumps({"type": "object", "properties": {"absent": {}}, "additionalProperties": True}),
    )
    assert axar("extract", "schema.json", write("+a.txt", "x"), "-o", "out.csv").exit_code == 0
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    (row,) = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert row == {
        "id": "'+a.txt",
        "absent": "",
        "output.id": "'=1+1",
        "output.error": "' @SUM(A1)",
        "n": "-1.5",
        "m": "'-2+3",
        "who": "Zoë\\u001b[2J",
        "tags": '["a", null]',
        "output.output.id": "true",
        "error": "",
        "warnings": "",
    }


@pytest.mark.parametrize(
    ("content", "said"), [("{", "s.json:1: is not JSON"), ('{"total": "number"}', "not a JSON Schema")]
)
def test_a_bad_schema_file(axar, write, refused, content, said):
    refused(axar("extract", write("s.json", content), write("a.txt", "x")), said)


def test_an_agent_can_stand_for_the_schema(axar, write, server, refused):
    write("app.py", "from axar import Agent\nclass Count(Agent[str, int]): ...")
    server.queue("3")
    assert axar("extract", "app.py:Count", write("a.txt", "x"), "-o", "out.csv").exit_code == 0
    assert Path("out.csv").read_text("utf-8-sig") == "id,value,error,warnings\na.txt,3,,\n"
    refused(axar("extract", "app.py:Count", "a.txt", "--instructions", "x"), "is an agent")


def test_a_bad_key_leaves_the_old_output_and_keeps_finished_rows(extract, docs, write, server):
    write("out.jsonl", "old")
    server.queue({"company": "Acme", "total": "-12.00"}, error(401))
    result = extract("docs", "-o", "out.jsonl", "--concurrency", "1")
    assert (result.exit_code, Path("out.jsonl").read_text()) == (2, "old")
    assert "1 row kept in out.jsonl.axar.db" in result.stderr
    assert extract("docs", "-o", "out.jsonl").exit_code == 0
    assert len(server.requests) == 4


@pytest.mark.parametrize("budget", [("--budget-tokens", "15"), ("--budget-usd", "0.000004")])
def test_a_spent_budget_writes_what_it_paid_for(extract, docs, budget):
    result = extract("docs", "-o", "out.jsonl", "--concurrency", "1", *budget)
    assert result.exit_code == 2
    assert [row["error"] and row["error"][:7] for row in saved()] == [None, "Not run", "Not run"]


def test_file_names_are_harmless_in_the_terminal(extract, write):
    result = extract(write("\x1b]0;x\x07\udcff.txt", ""))
    assert "\\u001b]0;x\\u0007\\udcff.txt" in result.stderr
    assert lines(result.stdout)[0]["id"] == "\x1b]0;x\x07\udcff.txt"


def test_a_failed_write_leaves_the_old_file_and_a_good_one_keeps_its_link_and_mode(write, folder):
    def fills_the_disk():
        yield "new"
        raise OSError(28, "No space left on device")

    os.symlink(write("real.csv", "old"), "link.csv")
    os.chmod("real.csv", 0o600)
    with pytest.raises(InputError, match="No space left"):
        write_output(Path("link.csv"), fills_the_disk())
    assert (Path("real.csv").read_text(), len(list(folder.iterdir()))) == ("old", 2)
    write_output(Path("link.csv"), ["new"])
    assert (Path("real.csv").read_text(), os.stat("real.csv").st_mode & 0o777) == ("new", 0o600)


def test_ray_sends_modules_that_its_workers_cannot_import(write):
    cloudpickle = pytest.importorskip("ray.cloudpickle")
    write("s/parts.py", "class Part:\n    price = 3")
    found, file = _target.load(write("s/email.py", "import parts\nclass Order(parts.Part): ...") + ":Order")
    _target.send_by_value(file.parent)
    sent = cloudpickle.dumps(found)
    for name in ("parts", found.__module__):
        cloudpickle.unregister_pickle_by_value(sys.modules[name])
        del sys.modules[name]
    shutil.rmtree("s")
    assert cloudpickle.loads(sent).price == 3


def test_no_report_takes_the_place_of_the_corrections(extract, write, refused):
    write("a.txt", "Aldi: 4.10")
    write("out.labels.jsonl", '{"id": "a.txt", "output": {"total": "4.20"}}')
    refused(extract("a.txt", "-o", "out.csv", "--report", "out.labels.jsonl"), "would overwrite")


def test_an_output_whose_name_starts_with_a_tilde(extract, write):
    assert extract(write("a.txt", "Aldi: 4.10"), "-o", "~draft.csv").exit_code == 0
    assert Path("~draft.csv.axar.db").exists()


def test_an_output_on_another_drive(extract, write, monkeypatch):
    def as_on_windows(path, start):
        raise ValueError("path is on mount 'C:', start on mount 'D:'")

    with monkeypatch.context() as patch:
        patch.setattr("os.path.relpath", as_on_windows)
        assert extract(write("a.txt", "Aldi: 4.10"), "-o", "out.csv").exit_code == 0
    assert JobFile.beside(Path("out.csv")).about().folder == Path.cwd().as_posix()


def test_an_error_of_the_users_own_may_have_any_attributes(axar, write):
    source = """
from http.client import IncompleteRead
from axar import Agent, guard

class Checked(Agent):
    @guard("input")
    def look_up(self, text):
        raise IncompleteRead(b"\\xff")  # It keeps these bytes as `partial`.
"""
    result = axar("extract", write("checked.py", source) + ":Checked", write("a.txt", "Hello"), "-o", "out.csv")
    assert result.exit_code == 1
    assert "IncompleteRead" in Path("out.csv").read_text("utf-8")
