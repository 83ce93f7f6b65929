"""What is typed into an output is told from what a spreadsheet, or a copy that stayed open, has changed."""

import json
import unicodedata
from pathlib import Path

import openpyxl
import pytest

from axar.cli._review.respelling import is_respelt
from tests.cli.review.test_corrections import DOCUMENTS, TEA, edit, table

TWO_LINES = {"a.txt": ("Acme Tea 1.50 Total 3.00", {"shop": "Acme", "total": "3.10", "lines": [TEA, TEA]})}


def outputs(labels):
    return [label["output"] for label in labels()]


@pytest.mark.parametrize(
    ("written", "saved"),
    [
        ("007", "7"),
        ("9.00", "9"),
        ("9.50", "9,5"),
        ("+4420794611", "4420794611"),
        ("1,234.50", "1234.5"),
        ("(12.00)", "-12"),
        ("$9", "$9.00"),
        ("15%", "15.00%"),
        ("1E5", "1.00E+05"),
        ("1e-09", "0.000000001"),
        ("12345678901234567890", "1.23456789012346E+019"),
        ("12345678901234567890", "1.23457E+19"),
        ("12345678901234567890", "12345678901234500000"),
        ("0.30000000000000004", "0.3"),
        ("1234.56789012345", "1234.56789"),
        ("12:30", "12:30:00 PM"),
        ("25/12/2018 8:13 PM", "25/12/2018 20:13"),
        ("2025-03-04T10:11:12.345678", "2025-03-04T10:11:12.346"),
        ("03/04/2025", "3/4/25"),
        ("5 Jan 2018", "05-Jan-18"),
        ("Mar 2025", "03/01/25"),
        ("Mar 2025", "Mar-25"),
        ("1/2", "2-Jan"),
        ("true", "TRUE"),
        ("Łódź", "?ód?"),
    ],
)
def test_what_spreadsheets_do(written, saved):
    assert is_respelt(written, saved)


@pytest.mark.parametrize(
    ("written", "saved"),
    [
        ("123", "00123"),
        ("1.234", "1234"),
        ("12.00", "-12"),
        ("9.004", "9"),
        ("9.00", "$9.00"),
        ("15", "15%"),
        ("12345678901234567890", "12345678901234567891"),
        ("1234567.891", "1234567.893"),
        ("03/04/2025", "04/03/2025"),
        ("8:13", "8:13 PM"),
        ("1/2", "2/1"),
        ("Mar 2025", "Apr-25"),
        ("Box 12", "Bag 12"),
        ("7", "?"),
    ],
)
def test_what_only_a_person_does(written, saved):
    assert not is_respelt(written, saved)


def test_a_text_cell_of_a_workbook_is_taken_as_it_is(run, labels):
    run(DOCUMENTS, output="out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    book.active["B3"] = "7"
    book.save("out.xlsx")
    run({}, output="out.xlsx")
    assert outputs(labels) == [{"shop": "7"}]


def test_a_cell_that_cannot_be_read_costs_no_other_edit(run, labels):
    run(DOCUMENTS | {"e.txt": ("12345678901234567890 4", {"shop": "12345678901234567890", "total": "4"})})
    edit("12345678901234567890", "1.23457E+19")
    edit("2025-03-04", "5/6/2025")
    edit("9.60", "9.50")
    said = run({}).stderr
    assert "Not taken over: docs/a.txt: day: '5/6/2025' may be" in said and "e.txt" not in said
    assert outputs(labels) == [{"total": "9.50"}]


@pytest.mark.parametrize(("written", "saved"), [("1.234", "1234"), ("1234.567", "1234567")])
def test_a_point_that_a_german_spreadsheet_drops_is_named(run, written, saved):
    run({"a.txt": (f"Acme {written}", {"shop": "Acme", "total": written})})
    edit(written, saved)
    edit(",", ";")
    assert f"may have read {written} as {saved}" in run({}).stderr
    edit(written, saved)
    run({})
    assert table()["docs/a.txt"]["total"] == saved


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize("number", [0, 1])
def test_a_repeated_field_is_changed_in_any_one_of_its_rows(run, labels, output, number):
    run(TWO_LINES, "--rows", "lines", output=output)
    parts = Path(output).read_text("utf-8").split("3.10")
    parts[number : number + 2] = ["3.00".join(parts[number : number + 2])]
    Path(output).write_text("3.10".join(parts), "utf-8")
    run({}, "--rows", "lines", output=output)
    assert outputs(labels) == [{"total": "3.00"}]


def test_rows_that_were_changed_in_different_ways_are_named(run, labels):
    run(TWO_LINES, "--rows", "lines")
    edit("3.10,,EUR,[],1", "3.00,,USD,[],1")
    edit("3.10", "3.20")
    assert "total: The rows of that document give it different values" in run({}, "--rows", "lines").stderr
    assert outputs(labels) == [{"currency": "USD"}]


def test_an_open_table_does_not_bring_back_an_earlier_correction(run, open_tab):
    run(DOCUMENTS)
    tab = open_tab()
    tab.look(stop=(0, False))
    tab.type("9.40", "total")
    tab.publish()
    as_opened = Path("out.csv").read_bytes()
    tab.type("9.50", "total")
    run({})
    Path("out.csv").write_bytes(as_opened)
    assert "total: It is an earlier value" in run({}).stderr
    assert table()["docs/a.txt"]["total"] == "9.50"


def test_the_page_wins_over_an_edit_that_was_saved_before(run, open_tab):
    run(DOCUMENTS)
    tab = open_tab()
    tab.look(stop=(0, False))
    edit("9.60", "9.40")
    tab.type("9.50", "total")
    assert "It has been corrected since" in tab.publish()[0]
    assert table()["docs/a.txt"]["total"] == "9.50"


def test_a_correction_can_be_corrected_in_the_table(run):
    run(DOCUMENTS)
    for old, new in [("9.60", "9.40"), ("9.40", "9.45")]:
        edit(old, new)
        run({})
        assert table()["docs/a.txt"]["total"] == new


@pytest.mark.parametrize(("text", "options"), [("Acme Total 11.00", ()), (DOCUMENTS["a.txt"][0], ("--fresh",))])
def test_answers_of_an_earlier_run_do_not_become_corrections(run, labels, text, options):
    run(DOCUMENTS)
    as_opened = Path("out.csv").read_bytes()
    run({"a.txt": (text, {"shop": "Acme", "total": "11.00"})}, *options)
    run({})
    Path("out.csv").write_bytes(as_opened.replace(b"20.00", b"21.00"))
    assert "Not taken over: docs/a.txt" in run({}).stderr
    assert (outputs(labels), table()["docs/a.txt"]["total"]) == ([{"total": "21.00"}], "11.00")


def test_rows_that_share_an_id_or_have_none_of_the_jobs(run, axar, write):
    run(DOCUMENTS)
    write("rows.csv", "id,text\n1,Acme one\n1,Łódź 5\n007,007 a\n7,Acme two\n")
    command = ("extract", "invoice.py:Invoice", "rows.csv", "--column", "text", "-o", "t.jsonl", "--uncited", "flag")
    axar(*command)
    rows = [json.loads(line) for line in Path("t.jsonl").read_text("utf-8").splitlines()]
    rows[1]["output"]["total"] = "6"
    rows[2]["output"]["total"] = "8"
    write("t.jsonl", "\n".join(map(json.dumps, [*rows, rows[0] | {"id": "new"}])))
    assert "new: The job has no row with this id" in axar(*command).stderr
    totals = [json.loads(line)["output"]["total"] for line in Path("t.jsonl").read_text("utf-8").splitlines()]
    assert totals == ["9.60", "6", "8", "9.60"]


def test_cells_that_were_cleared(run, labels):
    run(DOCUMENTS)
    edit("9.60", "")
    edit('"[{""item"": ""Tea"", ""price"": ""1.50""}]"', "")
    edit("Łódź", unicodedata.normalize("NFD", "Łódź"))
    assert "Not taken over: docs/a.txt: total: It needs a value." in run({}).stderr
    assert outputs(labels) == [{"lines": []}]


@pytest.mark.parametrize("number", ["45720", "86400"])
def test_a_number_is_not_taken_for_a_date_of_1970(run, number):
    run(DOCUMENTS)
    edit("2025-03-04", number)
    assert f"day: '{number}' is a number, and not a date" in run({}).stderr


def test_an_edited_table_that_cannot_be_replaced_is_copied_once(run, open_tab, labels, monkeypatch):
    def as_while_excel_has_it(*arguments):
        raise PermissionError

    run(DOCUMENTS)
    edit("9.60", "9.50")
    tab = open_tab()
    with monkeypatch.context() as patch:
        patch.setattr("axar.cli._review.publishing.write_results", as_while_excel_has_it)
        for _ in range(2):
            with pytest.raises(PermissionError):
                tab.publish()
    tab.publish()
    assert [path.name for path in Path().glob("*edited*")] == ["out.edited-1.csv"]
    assert outputs(labels) == [{"total": "9.50"}] and table()["docs/a.txt"]["total"] == "9.50"
