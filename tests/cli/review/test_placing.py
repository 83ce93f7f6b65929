"""A line of the labels file stays with its document."""

import json
from pathlib import Path

import pytest

from tests.cli.review.test_corrections import DOCUMENTS, table


@pytest.fixture
def tab(run, open_tab):
    run(DOCUMENTS)
    tab = open_tab()
    tab.look(stop=(0, False))
    tab.type("9.50", "total")
    return tab


@pytest.fixture
def run_rows(run, axar, write):
    run(DOCUMENTS, output="other.csv")

    def run_rows(*texts, output="out.csv"):
        write("rows.csv", "\n".join(["text", *texts]))
        axar("extract", "invoice.py:Invoice", "rows.csv", "--column", "text", "-o", output, "--uncited", "flag")

    return run_rows


def measured(axar, *inputs):
    result = axar("eval", "invoice.py:Invoice", "out.labels.jsonl", *inputs, "--uncited", "flag", "--json")
    return json.loads(result.stdout)["total"]


def test_when_a_row_is_put_in_above_it(run_rows, open_tab, axar):
    run_rows("Acme 1", "Acme 2")
    tab = open_tab()
    for position in (0, 1):
        tab.look(stop=(position, False))
        tab.type(str(position + 1), "total")
    run_rows("Łódź 5", "Acme 1", "Acme 2")
    assert [row["total"] for row in table().values()] == ["5", "1", "2"]
    assert "has changed" not in str(table())
    assert measured(axar, "rows.csv", "--column", "text") == 2

    tab.look(stop=(0, False))
    tab.type("6", "total")
    tab.publish()
    assert [row["total"] for row in table().values()] == ["6", "1", "2"]


def test_eval_finds_a_renamed_file(tab, run, axar, labels):
    Path("docs/a.txt").rename("docs/z.txt")
    assert measured(axar, "docs") == 1
    run({})
    assert (labels()[0]["id"], measured(axar)) == ("docs/z.txt", 1)


def test_a_copy_does_not_take_it_from_a_file_that_is_left_out(tab, run, labels):
    run({"0.txt": DOCUMENTS["a.txt"]}, "--limit", "1")
    run({})
    assert table()["docs/a.txt"]["total"] == "9.50"


def test_when_a_new_version_takes_its_name(tab, run):
    Path("docs/a.txt").rename("docs/old.txt")
    run({"a.txt": ("Acme Total 11.00", DOCUMENTS["a.txt"][1])})
    assert "The document has changed" in table()["docs/a.txt"]["warnings"]
    tab.look()
    tab.type("11.00", "total")
    tab.publish()
    assert [table()[name]["total"] for name in ("docs/a.txt", "docs/old.txt")] == ["11.00", "9.50"]


def test_two_jobs_whose_outputs_have_one_stem(run_rows, open_tab):
    for text, output in [("Acme 1", "out.csv"), ("Acme 2", "out.jsonl")]:
        run_rows(text, output=output)
        open_tab(output).type(text[-1], "total")
    run_rows("Acme 1")
    assert table()["1"]["total"] == "1"


def test_a_line_that_is_added_for_the_same_document(tab, run, labels, axar):
    with open("out.labels.jsonl", "a") as file:
        file.write('{"id": "docs/a.txt", "output": {"currency": "USD"}}\n')
    run({})
    assert [table()["docs/a.txt"][name] for name in ("total", "currency", "warnings")] == ["9.50", "USD", ""]
    assert (len(labels()), measured(axar)) == (1, 2)


def test_slips_in_lines_are_named(run, write):
    write("out.labels.jsonl", '{"id": "docs/a.txt", "output": {"totl": 1}}\n{"id": "a.text", "output": {"total": 1}}')
    said = run(DOCUMENTS).stderr
    assert "no row has the id: a.text." in said and "Invoice has no such field: totl." in said


def test_rows_that_share_an_id_and_a_line_each_keep_their_own_correction(run, axar, write, open_tab):
    run(DOCUMENTS, output="other.csv")
    write("rows.csv", "id,text\nx,Acme 1\nx,Acme 2")
    extract = ("extract", "invoice.py:Invoice", "rows.csv", "--column", "text", "-o", "out.csv", "--uncited", "flag")
    axar(*extract)
    tab = open_tab()
    for position in (0, 1):
        tab.look(stop=(position, False))
        tab.type(str(position + 1), "total")
    for_both = '{"id": "x", "output": {"currency": "USD"}}\n'
    write("out.labels.jsonl", for_both + Path("out.labels.jsonl").read_text("utf-8"))
    axar(*extract)
    outputs = [result.output for result in open_tab().job.results()]
    assert [(output["total"], output["currency"]) for output in outputs] == [("1", "USD"), ("2", "USD")]
